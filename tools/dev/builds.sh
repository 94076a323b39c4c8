# The Meson builds: examples, tests, benchmarks and the Python package.

suites=(native sse2 avx2 sanitize sanitize-engines serial robustness threads)
suites+=(cuda cuda-host cuda-host-libraries cuda-dtypes)

# ccache needs these to cache units with a precompiled header, and to share results between clones.
export CCACHE_SLOPPINESS=${CCACHE_SLOPPINESS:-pch_defines,time_macros} CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

# Sets up build/NAME with the given Meson options, from scratch if they or the tools have changed.
configure_build() {
  local directory=$build/$1 settings
  # The machines that need a bundle have only nvcc's host compiler.
  [[ -z ${TENSOR_BUNDLE:-} ]] || set -- "$@" "-Dbundle=$(realpath "$TENSOR_BUNDLE")" -Dcpp_std=c++20
  [[ -z ${CUDNN_ROOT:-} ]] || set -- "$@" "-Dcudnn=$(realpath "$CUDNN_ROOT")"
  settings="$(type -P meson) ${CXX:-} ${PKG_CONFIG_PATH:-} $* $(cat "$root/tools/environments/build.yml")"
  if [[ ! -f $directory/made-with || $(<"$directory/made-with") != "$settings" ]]; then
    rm -rf "$directory"
    run_quietly meson setup "$directory" "$root" "${@:2}"
    echo "$settings" >"$directory/made-with"
  fi
}

configure_tests() {
  provide_libraries "${test_libraries[@]}"
  configure_build tests -Dtests=true -Doptimization=2
}

run_example() {
  local example=${1:-hillshade}
  [[ -f $root/examples/$example.cpp ]] ||
    exit_with_error "no example named '$example'; there are: $(basename -s .cpp "$root"/examples/*.cpp | xargs)"
  if [[ " $* " == *" --cuda "* && $example =~ ^(heat|hillshade)$ ]] && type -P nvcc >/dev/null; then example+=-cuda; fi
  provide_libraries "$eigen" nlohmann_json
  configure_build examples -Dexamples=true -Db_ndebug=true
  ninja -C "$build/examples" --quiet "examples/$example" >&2
  exec "$build/examples/examples/$example" "${@:2}"
}

run_tests() {
  local suite=native
  if [[ " ${suites[*]} " == *" ${1:-} "* ]]; then suite=$1 && shift; fi
  (($#)) || set -- ''
  local patterns=("${@/#/*}")
  patterns=("${patterns[@]/%/*}")
  configure_tests
  meson test -C "$build/tests" --suite "$suite" --logbase "$suite" --print-errorlogs "${patterns[@]}"
}

run_benchmarks() {
  if [[ ${1:-} == cuda ]]; then
    local python_on_path
    python_on_path=$(type -P python3)
    configure_cuda_benchmark
    PYTHONPATH=$root exec "$python_on_path" -m bench --build "$build/bench-cuda" "$@"
  fi
  if [[ ${BENCH_AVX2:-} ]]; then
    set -- "$@" --no-python
    export ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2 ONEDNN_MAX_CPU_ISA=AVX2
    export NPY_DISABLE_CPU_FEATURES='X86_V4 AVX512_ICL AVX512_SPR'
  fi
  if [[ ${1:-} =~ ^(ops|moves|statistics|variety|algebra|layers|sparse|quantized)$ && " $* " != *" --no-python "* ]]; then
    (build_python_package python 2)
  fi
  create_environment xtensor
  export XTENSOR_INCLUDE=$prefix/include
  provide_libraries "$eigen" nlohmann_json
  configure_build bench -Dbench=true -Db_ndebug=true "-Dxtensor=$XTENSOR_INCLUDE" ${BENCH_AVX2:+-Dmarch=x86-64-v3}
  activate_environment python
  PYTHONPATH=$build/python:$root exec python -P -m bench --build "$build/bench" "$@"
}

configure_cuda_benchmark() {
  type -P nvcc >/dev/null || exit_with_error "the CUDA benchmark needs nvcc on PATH"
  provide_libraries "$eigen" nlohmann_json
  configure_build bench-cuda -Dbench=true -Db_ndebug=true
}

# Builds the package into build/NAME at an optimization LEVEL. Leaves it on PYTHONPATH, and its Python on PATH.
build_python_package() {
  provide_libraries "$eigen"
  local build_tools=$PATH
  activate_environment python
  PATH=$build_tools configure_build "$1-objects" -Dbindings=true -Db_ndebug=true "-Doptimization=$2" \
    "-Dinterpreter=$prefix/bin/python"
  ninja -C "$build/$1-objects" >&2
  mkdir -p "$build/$1"
  cp --update --remove-destination "$build/$1-objects"/python/tensor.*.so "$build/$1"
  export PYTHONPATH=$build/$1:$root
}
