# One test program per engine, test/cuda/NAME.cu, with the libraries that it may link. Each is in two suites:
#   cuda       nvcc builds it for sm_80 and sm_90. Without a GPU, its tests are skipped.
#   cuda-host  the host compiler builds it against emulator/, with AddressSanitizer and UBSan. Programs that link
#              libraries are in cuda-host-libraries instead.
cuda_test_programs = {
  'linalg': ['linalg'],
  'autodiff': [],
  'convolution': ['linalg', 'cudnn'],
  'elementwise': [],
  'fft': ['fft'],
  'indexing': [],
  'layers': ['linalg'],
  'nested': ['linalg'],
  'numeric_range': ['linalg'],
  'random': [],
  'reductions': [],
  'runtime': [],
  'sorting': [],
  'sparse': ['sparse'],
}

if not have_nvcc
  foreach suite : ['cuda', 'cuda-host', 'cuda-host-libraries', 'cuda-dtypes']
    test('needs-nvcc', python, args: skip, suite: suite)
  endforeach
  subdir_done()
endif

# nn.hpp includes cuDNN's header.
have_cudnn = cuda_libraries['cudnn'].found()
host_compiler = static_library('host_compiler', 'host_compiler.cpp', dependencies: [tensor_dep, cuda_headers], cpp_args: strict)
docs_page = {
  'input': meson.project_source_root() / 'docs/guide/cuda.md',
  'command': [python, files('../../tools/check_docs.py'), '--print', '@INPUT@'],
  'capture': true,
}

# The CPU reference needs no SIMD, and builds faster without it.
programs = {}
foreach name, libraries : cuda_test_programs
  programs += {name: {'source': files(name + '.cu'), 'libraries': libraries, 'flags': ['-DTENSOR_NO_SIMD']}}
endforeach
programs += {'docs': {'source': custom_target(output: 'docs.cu', kwargs: docs_page), 'arguments': []}}
foreach name : cuda_examples
  programs += {f'example-@name@': {'source': fs.copyfile(f'../../examples/@name@.cpp', name + '.cu'), 'arguments': ['--cuda']}}
endforeach
programs += {'own_kernels': {'source': files('own_kernels.cu'), 'flags': ['-DTENSOR_NO_SIMD']}}
programs += {'cpu_engines': {'source': files('cpu_engines.cu'), 'uses_eigen': true}}

builds = {'cuda': programs, 'cuda-dtypes': {}}
foreach dtype : ['Bool', 'Int8', 'Int64', 'Float16', 'BFloat16', 'Float32', 'Float64', 'Complex64', 'Complex128']
  dtype_program = {f'elementwise-@dtype@': {'source': files('elementwise.cu'), 'flags': ['-DTENSOR_NO_SIMD', f'-DTENSOR_TEST_DTYPE=@dtype@']}}
  builds += {'cuda-dtypes': builds['cuda-dtypes'] + dtype_program}
endforeach

foreach suite, suite_programs : builds
  foreach name, program : suite_programs
    deps = [test_dep, cuda_runtime, cudnn_headers]
    foreach library : program.get('libraries', [])
      deps += cuda_libraries[library]
    endforeach
    if not have_cudnn and name in ['convolution', 'layers', 'nested', 'numeric_range', 'cpu_engines']
      test(name, python, args: skip, suite: suite)
      continue
    endif
    exe = executable(
      f'@name@-@suite@',
      program['source'],
      include_directories: '../../examples',
      dependencies: deps + ('linalg' in program.get('libraries', []) or 'uses_eigen' in program ? [precompiled_dep] : []),
      link_with: name == 'runtime' ? host_compiler : [],
      cuda_args: nvcc_flags + program.get('flags', []) + ['-arch=compute_80', '-code=sm_80,sm_90'],
      override_options: ['optimization=1'],
      build_by_default: false,
    )
    if 'arguments' in program
      test(name, python, args: [files('run_or_skip.py'), exe, program['arguments']], suite: suite, timeout: timeout)
    else
      test(name, exe, suite: suite, timeout: timeout)
    endif
  endforeach
endforeach

if have_cudnn
  subdir('emulator')
else
  test('needs-cudnn', python, args: skip, suite: ['cuda-host', 'cuda-host-libraries'])
endif
