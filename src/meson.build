# The dependency tensor-precompiled. Its users never include Eigen, which is compiled here, once per element type.
own_build = not meson.is_subproject() and not get_option('precompiled')
# Eigen's eigensolvers are half again as fast with -O3, which the tests and an unoptimized package do not wait for.
level = '3'
if get_option('tests')
  level = '1'
elif own_build and get_option('optimization') == '0'
  level = '0'
endif
precompiled = []
elements = {
  'complex128': 'std::complex<double>',
  'complex64': 'std::complex<float>',
  'float64': 'double',
  'float32': 'float',
}
foreach name, element : elements
  precompiled += static_library(
    'tensor-' + name,
    'precompiled.cpp',
    dependencies: tensor_dep,
    cpp_args: ['-DTENSOR_PRECOMPILED', '-DTENSOR_ELEMENT=' + element] + (own_build ? native + warnings : []),
    override_options: ['optimization=' + level],
    build_by_default: false,
  )
endforeach

precompiled_dep = declare_dependency(compile_args: '-DTENSOR_PRECOMPILED', link_with: precompiled, dependencies: tensor_dep)
meson.override_dependency('tensor-precompiled', precompiled_dep)
