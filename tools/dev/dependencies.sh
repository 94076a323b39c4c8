# Finds or fetches the tools and libraries.

conda=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
eigen='eigen3 >= 5'
test_libraries=("$eigen" 'catch2 >= 3.4' 'libzip >= 1.10' nlohmann_json)

# Sets $prefix to the environment of tools/environments/NAME.yml, which is created if it is missing or out of date.
create_environment() {
  local file=$root/tools/environments/$1.yml
  prefix=${TENSOR_ENV:-$build/environments/$1}
  if [[ -z ${TENSOR_ENV:-} ]] && ! cmp -s "$file" "$prefix/made-from.yml"; then
    [[ $conda ]] || exit_with_error "micromamba, mamba or conda is required, to install the packages in $file"
    log_message "creating $prefix"
    rm -rf "$prefix"
    run_quietly "$conda" env create --yes --quiet --prefix "$prefix" --file "$file"
    cp "$file" "$prefix/made-from.yml"
  fi
}

activate_environment() {
  create_environment "$1"
  PATH=$prefix/bin:$PATH
}

has_meson() {
  local version
  type -P ninja >/dev/null && version=$(meson --version 2>/dev/null) && printf '1.3\n%s\n' "$version" | sort -CV
}

# Provides Meson, xsimd and the given pkg-config packages: those installed, else conda-forge's, else Meson's wraps.
provide_libraries() {
  if [[ ${TENSOR_BUNDLE:-} ]]; then
    LD_LIBRARY_PATH=$(realpath "$TENSOR_BUNDLE")/lib${CUDNN_ROOT:+:$CUDNN_ROOT/lib}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export LD_LIBRARY_PATH
  elif [[ -z ${TENSOR_ENV:-} ]] && has_meson && pkg-config --exists 'xsimd >= 14.2' "$@" 2>/dev/null; then
    return
  elif [[ ${TENSOR_ENV:-$conda} ]]; then
    activate_environment build
    export PKG_CONFIG_PATH=$prefix/share/pkgconfig:$prefix/lib/pkgconfig
  elif ! has_meson; then
    PATH=$build/venv/bin:$PATH
    has_meson || { python3 -m venv "$build/venv" && "$build/venv/bin/pip" install --quiet meson ninja; }
  fi
}

# Prints `-isystem DIRECTORY` for the headers of every library.
print_include_flags() {
  pkg-config --cflags-only-I xsimd eigen3 catch2 libzip nlohmann_json | sed 's/\(^\| \)-I/ -isystem /g'
}

# Catch2 is not header-only, so the bundle has its binary, and the C++ library that it was built for.
create_bundle() {
  local package directory
  [[ $1 ]] || exit_with_error "usage: ./dev bundle DIRECTORY"
  activate_environment build
  mkdir -p "$1/include" "$1/lib"
  for directory in xsimd catch2 dlpack nlohmann eigen3/Eigen; do cp -rL "$prefix/include/$directory" "$1/include"; done
  cp -P "$prefix"/lib/lib{Catch2,stdc++,gcc_s}.so* "$1/lib"
  find "$1/lib" -type f -name '*.so.*' -exec strip --strip-unneeded {} +
  for package in xsimd catch2 nlohmann_json eigen3; do
    echo "$package $(PKG_CONFIG_PATH=$prefix/share/pkgconfig:$prefix/lib/pkgconfig pkg-config --modversion "$package")"
  done >"$1/versions"
}
