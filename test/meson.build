# Without these two, what needs them is skipped.
formats = [
  dependency('libzip', version: '>=1.10', include_type: 'system', required: false),
  json,
]
has_formats = formats[0].found() and formats[1].found() and not meson.is_cross_build()

# One program per file, test/PATH.cpp, with the suites it joins besides `native`:
#   simd  is also built for SSE2 and AVX2;
#   core  is also built with AddressSanitizer and UBSan;
#   slow  is too, but takes so long that only `./dev check-all` does it.
simd = ['sse2', 'avx2']
core = ['sanitize']
slow = ['sanitize-engines']
test_paths = {
  'integration/example_models': [],
  'integration/fast_math': simd,
  'integration/linalg_headers': [],
  'integration/name_clashes': [],
  'regression/numeric_range': slow,
  'regression/reported_bugs': slow,
  'unit/autodiff': slow,
  'unit/core/allocation': [],
  'unit/core/dtypes': slow,
  'unit/core/process_state': core,
  'unit/core/threads': core,
  'unit/cpu/elementwise': simd + core,
  'unit/cpu/gather_scatter': simd + slow + ['serial'],
  'unit/cpu/reduce': simd + core,
  'unit/cpu/scan': simd + slow + ['serial'],
  'unit/dispatch/semantics': core,
  'unit/expr/fusion': [],
  'unit/expr/stored_expressions': core,
  'unit/fixed': simd + slow,
  'unit/interop': slow,
  'unit/io/archives': core,
  'unit/io/durable_save': core,
  'unit/io/npy': core,
  'unit/io/print': core,
  'unit/lane/basic': simd,
  'unit/lane/complex': simd,
  'unit/lane/convert': simd,
  'unit/lane/exp_log': simd,
  'unit/lane/power': simd,
  'unit/lane/special': simd,
  'unit/lane/trig': simd,
  'unit/nested': slow,
  'unit/ops/convolution': simd + slow,
  'unit/ops/decompositions': ['avx2'] + slow,
  'unit/ops/factories': core,
  'unit/ops/factory_forms': slow,
  'unit/ops/fft': simd + slow,
  'unit/ops/indexing': core,
  'unit/ops/integers': simd,
  'unit/ops/layers': ['avx2'] + slow,
  'unit/ops/linalg': ['avx2'] + slow,
  'unit/ops/losses': slow,
  'unit/ops/names': slow + ['serial'],
  'unit/ops/pointwise': simd,
  'unit/ops/pointwise_rules': simd,
  'unit/ops/pooling': simd + slow,
  'unit/ops/products': simd + slow,
  'unit/ops/random': simd,
  'unit/ops/shape': core,
  'unit/ops/softmax': simd,
  'unit/ops/sorting': simd + slow,
  'unit/ops/statistics': simd + slow,
  'unit/ops/view_inverse': core,
  'unit/ops/views': core,
  'unit/quantized': simd + slow,
  'unit/sparse': slow,
}
# The name of unit/lane/trig is lane_trig.
test_names = {}
foreach path, other_suites : test_paths
  test_names += {path: path.replace('unit/', '').underscorify()}
endforeach

# These check what happens around the first include, so they cannot use the precompiled header.
standalone_flags = {
  'integration/fast_math': ['-ffast-math'],
  'integration/linalg_headers': [],
  'integration/name_clashes': [],
}

# Compilation dominates the time of the tests, and -O2 takes half again as long as -O1 and three times as long as -O0.
# By default, a program without vector code of its own gets -O0, an engine -O1, and these -O2, where the compiler starts to
# contract and reorder arithmetic.
fully_optimized = [
  'unit/core/allocation',
  'unit/cpu/elementwise',
  'integration/fast_math',
  'unit/expr/fusion',
  'unit/lane/basic',
  'unit/lane/complex',
  'unit/lane/convert',
  'unit/lane/exp_log',
  'unit/lane/power',
  'unit/lane/special',
  'unit/lane/trig',
  'unit/ops/pointwise',
  'unit/ops/pointwise_rules',
]
slow_without_optimization = ['regression/reported_bugs']

# These link the precompiled target.
use_eigen = [
  'unit/autodiff',
  'unit/ops/convolution',
  'unit/ops/decompositions',
  'regression/reported_bugs',
  'unit/ops/layers',
  'unit/ops/linalg',
  'unit/ops/losses',
  'integration/example_models',
  'integration/name_clashes',
  'unit/nested',
  'regression/numeric_range',
  'unit/ops/pooling',
  'unit/ops/products',
  'unit/quantized',
  'unit/sparse',
  'unit/ops/statistics',
]
use_formats = ['unit/io/archives', 'unit/io/durable_save', 'integration/example_models']

python = import('python').find_installation()
catch2 = dependency('catch2', version: '>=3.4', include_type: 'system', default_options: ['tests=false'])
strict = warnings + ['-Werror']
timeout = 600

# A shared Catch2 may need the newer libstdc++ in its own directory, as conda-forge's does.
catch2_link_args = catch2.type_name() == 'pkgconfig' ? ['-L' + catch2.get_variable('libdir')] : []

main = static_library('main', 'support/main.cpp', dependencies: catch2, cpp_args: strict)
test_dep = declare_dependency(
  include_directories: '.',
  dependencies: [tensor_dep, catch2],
  link_args: catch2_link_args,
  link_with: main,
)

sanitizers = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
# A suite runs if the native build defines the macro `needs`. If it does not define `wider` too, the suite would repeat
# `native`, and is skipped. `level` overrides the programs' optimization levels.
suites = {
  'native': {'flags': native},
  'sse2': {'flags': ['-march=x86-64'], 'needs': '__SSE2__', 'wider': '__SSE3__'},
  'avx2': {'flags': ['-march=x86-64-v3'], 'level': '2', 'needs': '__AVX2__', 'wider': '__AVX512BW__'},
  'sanitize': {'flags': native + sanitizers + ['-g1'], 'level': '0', 'link': sanitizers},
}
# With the checks that are disabled here, Eigen takes more than three times as long to compile.
eigen_sanitizers = ['-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr', '-fno-sanitize-address-use-after-scope']
sanitized_precompiled = []
foreach name, element : elements
  sanitized_precompiled += static_library(
    'sanitized-' + name,
    '../src/precompiled.cpp',
    dependencies: tensor_dep,
    cpp_args: native + sanitizers + eigen_sanitizers + ['-O1', '-DTENSOR_PRECOMPILED', '-DTENSOR_ELEMENT=' + element],
    build_by_default: false,
  )
endforeach
sanitized_precompiled_dep = declare_dependency(compile_args: '-DTENSOR_PRECOMPILED', link_with: sanitized_precompiled)
suites += {'sanitize-engines': suites['sanitize'] + {'precompiled': sanitized_precompiled_dep}}
# These two take the programs of other suites. `neon` needs a cross build.
suites += {
  'serial': {'flags': native + ['-fno-openmp'], 'level': '0', 'like': core + ['serial']},
  'neon': {'flags': [], 'level': '1', 'needs': '__aarch64__', 'like': core + simd},
}
plugin = shared_module(
  'plugin',
  'integration/link/plugin.cpp',
  dependencies: tensor_dep,
  cpp_args: strict + ['-O0'],
  gnu_symbol_visibility: 'hidden',
  build_by_default: false,
)
skip = ['-c', 'raise SystemExit(77)']

foreach suite, settings : suites
  runs_here = 'needs' not in settings or cpp.has_define(settings['needs'], args: native)
  if 'wider' in settings and not cpp.has_define(settings['wider'], args: native)
    runs_here = false
  endif

  eigen_dep = settings.get('precompiled', precompiled_dep)
  groups = {'O0': [], 'O1': [], 'O2': []}
  foreach path, other_suites : test_paths
    joins = suite == 'native'
    foreach like : settings.get('like', [suite])
      joins = joins or like in other_suites
    endforeach
    if not joins
      continue
    elif not runs_here or (path in use_formats and not has_formats)
      test(test_names[path], python, args: skip, suite: suite)
      continue
    endif
    level = 'avx2' in other_suites or path in slow_without_optimization ? '1' : '0'
    group = 'O' + settings.get('level', path in fully_optimized ? '2' : level)
    groups += {group: groups[group] + [path]}
  endforeach

  foreach group, members : groups
    flags = strict + settings['flags'] + ['-' + group]
    sources = []
    foreach path : members
      sources += path in standalone_flags ? [] : [path + '.cpp']
    endforeach
    if sources == []
      continue
    endif
    # Meson precompiles a header once per target. The programs take their objects from this one, which is never linked.
    objects = static_library(
      f'@suite@-@group@',
      sources,
      cpp_pch: 'pch/tests.hpp',
      pic: false,
      dependencies: [test_dep, precompiled_dep.partial_dependency(compile_args: true), has_formats ? formats : []],
      cpp_args: flags,
      build_by_default: false,
    )
    if suite == 'native' and group == 'O0'
      native_unoptimized = objects
    endif
    foreach path : members
      is_standalone = path in standalone_flags
      program = executable(
        test_names[path] + '-' + suite,
        is_standalone ? path + '.cpp' : [],
        objects: is_standalone ? [] : objects.extract_objects(path + '.cpp'),
        dependencies: [test_dep, path in use_eigen ? eigen_dep : [], path in use_formats ? formats : []],
        cpp_args: flags + standalone_flags.get(path, []),
        link_args: settings.get('link', []),
        build_by_default: false,
      )
      plugins = path == 'unit/core/process_state' ? [plugin] : []
      test(test_names[path], program, suite: suite, timeout: timeout, depends: plugins, env: {'TENSOR_TEST_PLUGIN': plugin.full_path()})
    endforeach
  endforeach
endforeach

# Unoptimized, so that every function has a symbol that the linker could merge.
units = []
eigen_units = []
foreach unit, flags : {'baseline': [], 'native': native}
  unit_flags = strict + flags + ['-O0', f'-DUNIT=@unit@']
  units += static_library(unit, 'integration/link/kernels.cpp', dependencies: [test_dep, precompiled_dep], cpp_args: unit_flags)
  eigen_units += static_library(unit + '-eigen', 'integration/link/eigen_unit.cpp', dependencies: test_dep, cpp_args: unit_flags)
endforeach
foreach order, libraries : {'forward': units, 'backward': [units[1], units[0]]}
  program = executable(f'mixed_flags-@order@', 'integration/link/mixed_flags.cpp', dependencies: test_dep, link_whole: libraries)
  test(f'mixed_flags-@order@', program, suite: 'native')
endforeach

program = executable('mixed_eigen', 'integration/link/mixed_eigen.cpp', dependencies: test_dep, link_whole: eigen_units)
test('mixed_eigen', program, suite: 'native')

foreach name : examples
  program = executable(f'example-@name@', f'../examples/@name@.cpp', dependencies: tensor_dep, cpp_args: strict + native)
  test(f'example-@name@', program, suite: 'native', timeout: timeout)
endforeach

reference = executable('print_reference', '../tools/print_reference.cpp', dependencies: tensor_dep, cpp_args: strict + ['-O0'])
test('reference', reference, args: meson.project_source_root() / 'docs/reference/pointwise.md', suite: 'native')

docs_link_args = precompiled
if has_formats
  zip_directory = formats[0].get_variable('libdir')
  docs_link_args += [f'-L@zip_directory@', f'-Wl,-rpath,@zip_directory@', '-lzip']
  # For `./dev check-all formats`.
  executable(
    'copy_archive',
    'integration/formats/copy_archive.cpp',
    dependencies: [tensor_dep, formats],
    cpp_args: strict + ['-O1'],
    link_args: catch2_link_args,
    build_by_default: false,
  )
endif
foreach runner : ['compile_fail', 'docs']
  test(
    runner,
    python,
    args: [files(f'../tools/check_@runner@.py'), meson.project_build_root(), runner == 'docs' ? docs_link_args : []],
    depends: [precompiled, native_unoptimized],
    protocol: 'tap',
    suite: 'native',
    is_parallel: false,
    env: {'MALLOC_PERTURB_': '0'},  # Meson's heap poisoning slows the compiler.
    timeout: timeout,
  )
endforeach

subdir('cuda')
subdir('robustness')

# For `./dev check-all accuracy`.
executable(
  'exhaustive_ulp',
  'accuracy/exhaustive_ulp.cpp',
  dependencies: [tensor_dep, cpp.find_library('mvec', required: false, disabler: true)],
  cpp_args: native + ['-O3', '-fno-math-errno', '-fno-trapping-math'],
  build_by_default: false,
)
