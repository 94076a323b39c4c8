# The suites cuda-host and, for the test programs that call NVIDIA's libraries, cuda-host-libraries.
# Only the toolkit's headers and cuDNN's descriptor functions are used.
emulator_flags = strict + native + sanitizers + ['-g1', '-DTENSOR_CUDA_KERNELS', '-DTENSOR_EMULATOR', '-DTENSOR_NO_SIMD']
# This directory precedes include/ in the search path, so that its tensor/cuda/device_primitives.hpp is used.
emulator_deps = [test_dep, precompiled_dep, cuda_headers, cudnn_headers]
emulator = static_library(
  'emulator',
  ['blas.cpp', 'dnn.cpp', 'fft.cpp', 'runtime.cpp', 'solver.cpp', 'sparse.cpp', 'threads.cpp'],
  dependencies: emulator_deps,
  cpp_args: emulator_flags + ['-O1'],
  build_by_default: false,
)

host_programs = {'grid': files('../grid.cpp'), 'docs': custom_target(output: 'docs.cpp', kwargs: docs_page)}
foreach name, libraries : cuda_test_programs
  host_programs += {name: files('test_program.cpp')}
endforeach
foreach name, source : host_programs
  exe = executable(
    f'@name@-host',
    source,
    dependencies: emulator_deps + (name == 'convolution' ? [cuda_libraries['cudnn']] : []),
    link_with: [emulator] + (name == 'runtime' ? [host_compiler] : []),
    cpp_args: emulator_flags + ['-O0', f'-DTEST_SOURCE="cuda/@name@.cu"'],
    link_args: sanitizers,
    build_by_default: false,
  )
  suite = cuda_test_programs.get(name, []) == [] ? 'cuda-host' : 'cuda-host-libraries'
  test(name, exe, suite: suite, timeout: timeout)
endforeach
