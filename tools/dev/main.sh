# The command line of ./dev.
set -euo pipefail

print_usage() {
  cat <<'TEXT'
usage: ./dev run [example [args]]    build and run an example (hillshade by default)
       ./dev test [suite] [filters]  run the tests whose names contain one of the filters
       ./dev bench [filter]          time the library against the baselines (--help lists the filters)
       ./dev python                  build the Python package into build/python
       ./dev parity [filter]         compare an unoptimized build of it with PyTorch; pytest options may follow
       ./dev lint                    clang-format, clang-tidy, ruff and mypy
       ./dev check-all [part]        lint, every suite and the slower checks, or one of them
       ./dev bundle DIRECTORY        copy the dependencies there, for a machine with no network
       ./dev gpu-report [part ...]   on a GPU: tests, sanitizer and bench, or the given parts

suites:         native (the default), sse2, avx2, serial (without OpenMP), sanitize, sanitize-engines,
                robustness, threads (every op, under the sanitizers), cuda, cuda-dtypes (with nvcc),
                cuda-host, cuda-host-libraries (the CUDA backend, run on the host)
slower checks:  parity, derivatives, models, examples, formats, accuracy, tables, lapack, cuda-code,
                packaging, mpi, gdb, headers, aarch64, fuzz (docs/internals/testing.md describes each)

CXX           the compiler
BENCH_AVX2    if set, `bench` limits the C++ programs and the baselines to AVX2
BENCH_FLOAT64 if set, the twelve statements run in float64
TENSOR_BUILD  the directory for builds and environments, instead of build/
TENSOR_ENV    a prefix that already holds every tool and library, so that none is fetched
TENSOR_BUNDLE a directory from ./dev bundle; with it, the CUDA tests and benchmarks need only nvcc and Meson
CUDNN_ROOT    the directory with cuDNN's include/ and lib/, if they are not in the CUDA Toolkit
TEXT
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${TENSOR_BUILD:-$root/build}
[[ $build == /* ]] || build=$PWD/$build

log_message() { echo "dev: $*" >&2; }
exit_with_error() { log_message "$@" && exit 1; }

# Runs a command, and prints its output only if it fails.
run_quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

for script in dependencies builds lint checks gpu_report; do source "$root/tools/dev/$script.sh"; done

case ${1:-} in
  run) run_example "${@:2}" ;;
  test) run_tests "${@:2}" ;;
  bench) run_benchmarks "${@:2}" ;;
  python) build_python_package python 2 && log_message "built $build/python for $prefix/bin/python" ;;
  parity) build_python_package python-debug 0 && run_parity "${@:2}" ;;
  lint) run_linters ;;
  bundle) create_bundle "${2:-}" ;;
  gpu-report) run_gpu_report "${@:2}" ;;
  check) run_check "${@:2}" ;;
  check-all) run_all_checks "${@:2}" ;;
  help | -h | --help) print_usage ;;
  *) print_usage >&2 && exit 2 ;;
esac
