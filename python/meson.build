# The Python package. `./dev python` builds it.
interpreter = import('python').find_installation(get_option('interpreter'), modules: ['nanobind'])
nanobind_root = run_command(
  interpreter,
  '-c',
  'import nanobind; print(nanobind.__path__[0])',
  check: true,
).stdout().strip()

nanobind_headers = declare_dependency(
  compile_args: ['-isystem' + nanobind_root / 'include', '-isystem' + nanobind_root / 'ext/robin_map/include'],
  dependencies: interpreter.dependency().as_system(),
)
nanobind = static_library(
  'nanobind',
  nanobind_root / 'src/nb_combined.cpp',
  dependencies: nanobind_headers,
  cpp_args: ['-fno-strict-aliasing'],
  gnu_symbol_visibility: 'hidden',
)

interpreter.extension_module(
  'tensor',
  # The slowest to compile come first.
  [
    'functions.cpp',
    'exact_ops.cpp',
    'sparse.cpp',
    'products.cpp',
    'quantized.cpp',
    'linalg.cpp',
    'sorting.cpp',
    'fft.cpp',
    'losses.cpp',
    'norms.cpp',
    'convolutions.cpp',
    'windows.cpp',
    'sequences.cpp',
    'nested.cpp',
    'reductions.cpp',
    'statistics.cpp',
    'random.cpp',
    'scans.cpp',
    'scatter.cpp',
    'factories.cpp',
    'views.cpp',
    'shapes.cpp',
    'indexing.cpp',
    'names.cpp',
    'activations.cpp',
    'array.cpp',
    'copies.cpp',
    'casters.cpp',
    'convert.cpp',
    'define.cpp',
    'module.cpp',
    'options.cpp',
    'pointwise.cpp',
    'queries.cpp',
    'tensor_class.cpp',
  ],
  dependencies: [precompiled_dep, nanobind_headers],
  link_with: nanobind,
  cpp_pch: 'pch/bindings.hpp',
  cpp_args: warnings + native,
)
