project(
  'tensor',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.3',
  # nvcc 13.0 accepts no later standard than C++20.
  default_options: ['cpp_std=c++23', 'cuda_std=c++20', 'buildtype=release'],
)

if get_option('bundle') != ''
  subdir('tools/bundle')
endif

xsimd = dependency('xsimd', version: '>=14.2', include_type: 'system')
openmp = dependency('openmp', required: false)

# Only tensor/io/safetensors.hpp needs this, and only tensor/linalg.hpp and tensor/nn.hpp need Eigen.
json = dependency('nlohmann_json', include_type: 'system', required: get_option('bench'))
precompiles = get_option('precompiled') or get_option('tests') or get_option('bench') or get_option('bindings')
eigen = dependency('eigen3', version: '>=5', include_type: 'system', required: precompiles or get_option('lapack'))
lapack = []
if get_option('lapack')
  lapacke = meson.get_compiler('cpp').find_library('lapacke')
  lapack = declare_dependency(compile_args: '-DTENSOR_LAPACK', dependencies: lapacke)
endif

tensor_dep = declare_dependency(include_directories: 'include', dependencies: [xsimd, openmp, eigen, lapack])
meson.override_dependency('tensor', tensor_dep)

install_subdir('include/tensor', install_dir: get_option('includedir'))
install_data('tools/gdb/tensor_printers.py', install_dir: get_option('datadir') / 'tensor')
subdir('cmake')
import('pkgconfig').generate(
  name: 'tensor',
  description: 'PyTorch\'s operators for C++, fused at compile time',
  requires: ['xsimd >= 14.2'] + (eigen.found() ? ['eigen3 >= 5'] : []),
  libraries: [openmp, lapack],
  extra_cflags: get_option('lapack') ? '-DTENSOR_LAPACK' : [],
  install_dir: get_option('datadir') / 'pkgconfig',
)

# A cross build takes the newest cross compiler that exists, and a bundle takes nvcc's host compiler.
cpp = meson.get_compiler('cpp')
builds_programs = get_option('tests') or get_option('bench') or get_option('examples') or get_option('bindings')
if builds_programs and not meson.is_cross_build() and get_option('bundle') == ''
  if cpp.get_id() == 'gcc' and cpp.version().version_compare('<16')
    error('the tests, examples and benchmarks need GCC 16 or later, got', cpp.version())
  endif
endif

# Flags for this project's own programs. Users of tensor_dep get none of them.
warnings = ['-Wall', '-Wextra', '-Wpedantic', '-Wconversion']
native = meson.is_cross_build() ? [] : ['-march=' + get_option('march')]

if get_option('tests') or get_option('bench') or get_option('examples')
  subdir('tools/cuda')
endif
if precompiles
  subdir('src')
endif
subdir('examples')
if get_option('tests')
  subdir('test')
endif
if get_option('bench')
  subdir('bench')
endif
if get_option('bindings')
  subdir('python')
endif
