# The driver builds the programs it needs, by name.
xtensor = disabler()
if get_option('xtensor') != ''
  xtensor = declare_dependency(compile_args: ['-DXTENSOR_USE_XSIMD', '-isystem', get_option('xtensor')])
endif
# The second macro makes xtensor parallelize assignments to views too.
xtensor_openmp = declare_dependency(
  compile_args: ['-DXTENSOR_USE_OPENMP', '-Dstrided_parallel_assign'],
  dependencies: [xtensor, openmp],
)

harness = static_library('harness', 'harness/harness.cpp', cpp_args: warnings)
executable('copy', 'harness/copy.cpp', link_with: harness, dependencies: openmp, cpp_args: native + warnings)

headline = static_library('headline', 'headline/main.cpp', link_with: harness, cpp_args: warnings)
libraries = {
  'tensor': ['headline/tensor.cpp', tensor_dep, warnings + ['-Werror']],
  'eigen': ['headline/eigen.cpp', eigen, ['-w']],
  'xtensor': ['headline/xtensor.cpp', xtensor, ['-w']],
  'xtensor-openmp': ['headline/xtensor.cpp', xtensor_openmp, ['-w']],
}
foreach name, parts : libraries
  foreach suffix, dtype : {'': [], '-float64': ['-DBENCH_FLOAT64']}
    executable(
      'headline-' + name + suffix,
      parts[0],
      link_with: headline,
      dependencies: parts[1],
      cpp_args: native + parts[2] + dtype,
    )
  endforeach
endforeach

foreach suite : ['algebra', 'layers', 'models', 'quantized', 'sparse']
  executable(
    suite + '-tensor',
    suite == 'models' ? 'models/tensor.cpp' : f'tables/@suite@.cpp',
    link_with: harness,
    dependencies: [precompiled_dep, suite == 'models' ? json : []],
    cpp_args: native + warnings,
  )
endforeach
foreach suite : ['algebra', 'sparse']
  executable(suite + '-eigen', f'tables/@suite@_eigen.cpp', link_with: harness, dependencies: [eigen, openmp], cpp_args: native + ['-w'])
endforeach

foreach suite, source : {'ops': 'ops/tensor.cpp', 'moves': 'tables/moves.cpp', 'statistics': 'tables/statistics.cpp', 'variety': 'tables/variety.cpp'}
  executable(suite + '-tensor', source, link_with: harness, dependencies: tensor_dep, cpp_args: native + warnings)
endforeach

foreach suite : ['autodiff', 'fixed']
  executable(suite, f'pairs/@suite@.cpp', link_with: harness, dependencies: tensor_dep, cpp_args: native + warnings)
endforeach

# Eigen's 3-vectors are faster without its explicit SIMD.
executable('fixed-scalar', 'pairs/fixed.cpp', link_with: harness, dependencies: tensor_dep, cpp_args: native + ['-DEIGEN_DONT_VECTORIZE'])

if have_nvcc
  executable(
    'cuda-tensor',
    ['cuda/tensor.cu', fs.copyfile('headline/tensor.cpp', 'headline.cu')],
    link_with: harness,
    dependencies: [tensor_dep, json, cuda_runtime, cuda_libraries['linalg'], cudnn_headers],
    cuda_args: nvcc_flags + ['-arch=native', '-DTENSOR_PRECOMPILED', '-DTENSOR_NO_SIMD'],
    build_by_default: false,
  )
endif
