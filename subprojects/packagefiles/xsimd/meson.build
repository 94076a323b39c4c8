project('xsimd', 'cpp', version: '14.2.0', license: 'BSD-3-Clause')

meson.override_dependency('xsimd', declare_dependency(include_directories: 'include'))

install_subdir('include/xsimd', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'xsimd',
  description: 'C++ wrappers for SIMD intrinsics',
  install_dir: get_option('datadir') / 'pkgconfig',
)
