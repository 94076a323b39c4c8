# The parts of ./dev check-all.

run_parity() { python -m pytest -q -n auto "$root/test/parity" -k "${1:-}" "${@:2}"; }

build_test_program() {
  configure_tests
  ninja -C "$build/tests" --quiet "test/$1" >&2
}

check_accuracy() {
  build_python_package python 2
  python "$root/test/accuracy/against_mpmath.py"
  build_test_program exhaustive_ulp
  "$build/tests/test/exhaustive_ulp"
}

check_formats() {
  build_test_program copy_archive
  activate_environment python
  COPY_ARCHIVE=$build/tests/test/copy_archive python -m pytest -q "$root/test/integration/formats"
}

check_lapack() {
  create_environment toolchains
  export LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib"
  provide_libraries "${test_libraries[@]}"
  configure_build lapack -Dlapack=true -Dtests=true -Doptimization=1
  meson test -C "$build/lapack" --suite native --print-errorlogs ops_linalg ops_decompositions
}

# Runs pytest on test/PATH, whose tests compile programs of their own, with the tools of one more ENVIRONMENT.
run_program_tests() {
  local directory
  provide_libraries "${test_libraries[@]}"
  export TENSOR_INCLUDES TENSOR_CATCH2
  TENSOR_INCLUDES=$(print_include_flags)
  directory=$(pkg-config --variable=libdir catch2)
  TENSOR_CATCH2="-L$directory -Wl,-rpath,$directory -lCatch2"
  # The environment must not shadow the project's compiler.
  create_environment "$1"
  export CXX=${CXX:-$(type -P c++)} NVCC=${NVCC:-$(type -P nvcc || true)}
  PATH=$prefix/bin:$PATH python -m pytest -q "$root/test/$2" "${@:3}"
}

check_headers() {
  create_environment lint
  MPI_INCLUDE=$prefix/include run_program_tests toolchains integration/compilers "$@"
}

# Cross-compiles the tests of the core, lanes and engines, and runs them under qemu. Catch2 comes from its wrap.
check_aarch64() {
  provide_libraries "$eigen"
  create_environment toolchains
  PATH=$PATH:$prefix/bin
  QEMU_SET_ENV=LD_LIBRARY_PATH=$(dirname "$(aarch64-conda-linux-gnu-g++ -print-file-name=libstdc++.so.6)")
  export QEMU_SET_ENV QEMU_LD_PREFIX=$prefix/aarch64-conda-linux-gnu/sysroot
  configure_build aarch64 --cross-file "$root/test/integration/compilers/aarch64.ini" -Dtests=true -Doptimization=1 \
    --force-fallback-for=catch2 "-Dpkg_config_path=$(pkg-config --variable=pcfiledir xsimd)"
  meson test -C "$build/aarch64" --suite neon --print-errorlogs "$@"
}

run_check() {
  case $1 in
    lint) run_linters ;;
    examples) activate_environment python && python -m pytest -q "$root/test/integration/examples" ;;
    models) activate_environment python && PYTHONPATH=$root python -m pytest -q -rP "$root/test/integration/models" ;;
    tables) activate_environment python && python "$root/tools/fit_polynomials.py" --check ;;
    parity) build_python_package python 2 && run_parity ;;
    packaging | mpi) run_program_tests lint "integration/$1" "${@:2}" ;;
    gdb) run_program_tests toolchains integration/gdb "${@:2}" ;;
    fuzz) run_program_tests toolchains "$@" -rP ;;
    cuda-code) run_program_tests toolchains cuda "${@:2}" ;;
    derivatives) run_program_tests python integration/derivatives "${@:2}" ;;
    accuracy | formats | lapack | headers | aarch64) "check_$1" "${@:2}" ;;
    *) run_tests "$1" ;;
  esac
}

run_all_checks() {
  local parts=(lint "${suites[@]}" cuda-code examples formats lapack models parity derivatives accuracy tables)
  local part failed=
  parts+=(packaging mpi gdb headers aarch64 fuzz)
  [[ $# == 0 || " ${parts[*]} " == *" $1 "* ]] || exit_with_error "no part named '$1'; there are: ${parts[*]}"
  [[ $# == 0 ]] || parts=("$1")
  for part in "${parts[@]}"; do
    log_message "checking $part"
    "$root/dev" check "$part" || failed+=" $part"
  done
  [[ -z $failed ]] || exit_with_error "failed:$failed"
}
