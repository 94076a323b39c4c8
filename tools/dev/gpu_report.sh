# ./dev gpu-report: everything that needs a GPU, with a log per part in build/gpu-report/.

report_tests() { "$root/dev" test cuda; }

report_sanitizer() {
  configure_tests
  # The tests provoke API errors on purpose. Exit status 9 cannot be mistaken for a skipped test's.
  meson test -C "$build/tests" --suite cuda --logbase sanitizer --print-errorlogs \
    --wrapper 'compute-sanitizer --target-processes all --report-api-errors no --error-exitcode 9'
}

report_bench() { "$root/dev" bench cuda; }

run_gpu_report() {
  local part failed= directory=$build/gpu-report
  (($#)) || set -- tests sanitizer bench
  for part; do
    [[ $part =~ ^(tests|sanitizer|bench)$ ]] ||
      exit_with_error "no part named '$part'; there are: tests sanitizer bench"
  done
  mkdir -p "$directory"
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader | tee "$directory/device.log" ||
    exit_with_error "gpu-report needs an NVIDIA GPU and its driver"
  if [[ -z ${CUDNN_ROOT:-} ]] && CUDNN_ROOT=$(python3 -c 'import nvidia.cudnn as m; print(*m.__path__)' 2>/dev/null); then
    export CUDNN_ROOT
  fi
  # The benchmark compiles beside the tests, and nothing is timed until both have finished.
  if [[ " $* " == *" bench "* ]]; then
    (configure_cuda_benchmark && ninja -C "$build/bench-cuda" bench/cuda-tensor) >"$directory/build.log" 2>&1 &
  fi
  for part; do
    [[ $part != bench ]] || wait
    ("report_$part") 2>&1 | tee "$directory/$part.log" || failed+=" $part"
    log_message "$part ended after $SECONDS s"
  done
  [[ -z $failed ]] || exit_with_error "failed:$failed"
}
