# ./dev lint

# Prints the files that match the patterns and that git does not ignore, each followed by a null byte.
list_sources() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -f $file ]]; then printf '%s\0' "$file"; fi
  done
}

# Runs clang-tidy with the given compiler flags on each file of the standard input.
run_clang_tidy() { xargs -0 -r -P "$(getconf _NPROCESSORS_ONLN)" -I FILE clang-tidy --quiet FILE -- "$@"; }

# The same, with the library as precompiled system headers, which clang-tidy neither parses nor checks.
run_clang_tidy_without_library() {
  local header=$build/lint.hpp.pch
  clang++-22 "$@" -isystem include -fpch-instantiate-templates -xc++-header test/pch/lint.hpp -o "$header" &&
    run_clang_tidy "$@" -isystem include -include-pch "$header"
}

run_linters() {
  local status=0 flags=(-march=native -fopenmp -DTENSOR_PRECOMPILED -DTENSOR_LAPACK -Itest -Ibench) toolkit
  create_environment xtensor
  local xtensor=$prefix/include
  activate_environment lint
  flags+=(-idirafter "$prefix/include" -isystem "$prefix/include/python3.13")
  flags+=(-isystem "$(python -m nanobind --include_dir)")
  provide_libraries "${test_libraries[@]}"
  flags+=($(print_include_flags))
  # clang reads the standard library of the project's compiler.
  flags+=("--gcc-install-dir=$(dirname "$("${CXX:-c++}" -print-libgcc-file-name)")")
  cd "$root"
  mkdir -p "$build"

  list_sources '*.hpp' '*.cpp' '*.cuh' '*.cu' | xargs -0 clang-format --dry-run --Werror || status=1
  python tools/check_layers.py || status=1
  ruff check || status=1
  ruff format --check || status=1
  list_sources '*.py' ':!test' | xargs -0 mypy || status=1

  # Most of clang-tidy's time goes to the library's headers. They are checked in the units that between them include
  # every header and instantiate every op.
  local library_units=('test/robustness/*.cpp' 'src/*.cpp' test/unit/{autodiff,fixed,interop,io/archives,nested,quantized}.cpp)
  library_units+=(test/integration/{fast_math,mpi/collectives,name_clashes}.cpp)
  list_sources "${library_units[@]}" | run_clang_tidy -std=c++23 -Iinclude "${flags[@]}" || status=1
  list_sources '*.cpp' "${library_units[@]/#/:!}" ':!test/cuda' ':!*/xtensor.cpp' |
    run_clang_tidy_without_library -std=c++23 "${flags[@]}" || status=1
  list_sources '*/xtensor.cpp' | run_clang_tidy -std=c++23 -isystem "$xtensor" "${flags[@]}" || status=1

  if toolkit=$(type -P nvcc); then
    toolkit=${toolkit%/bin/*}/include
    # As CUDA, for the code that the host emulator replaces, and then as plain C++ on that emulator.
    list_sources test/cuda/own_kernels.cu 'test/integration/compilers/*.cu' | run_clang_tidy -std=c++20 -Iinclude "${flags[@]}" -DTENSOR_NO_SIMD \
      --cuda-host-only --cuda-gpu-arch=sm_80 -Wno-unknown-cuda-version -isystem "$toolkit/cccl" \
      "--gcc-install-dir=$(dirname "$(/usr/bin/g++ -print-libgcc-file-name)")" || status=1
    flags=(-std=c++20 -xc++ -Itest/cuda/emulator "${flags[@]}" -isystem "$toolkit" -DTENSOR_NO_SIMD)
    list_sources test/cuda/host_compiler.cpp | run_clang_tidy "${flags[@]}" -Iinclude || status=1
    flags+=(-DTENSOR_CUDA_KERNELS -DTENSOR_EMULATOR)
    library_units=(test/cuda/{convolution,fft,linalg,sparse}.cu)
    list_sources "${library_units[@]}" | run_clang_tidy "${flags[@]}" -Iinclude || status=1
    list_sources '*.cu' 'test/cuda/*.cpp' "${library_units[@]/#/:!}" ':!*/host_compiler.cpp' ':!*/own_kernels.cu' \
      ':!test/integration/compilers' | run_clang_tidy_without_library "${flags[@]}" || status=1
  fi
  return $status
}
