# Each group of cases is linked with the driver, unoptimized so that hundreds of ops build in minutes.
#   robustness  runs all tests under AddressSanitizer and UBSan;
#   threads     runs the [threads] test under ThreadSanitizer, which does not support OpenMP.
robustness_suites = {
  'robustness': {'link': sanitizers, 'flags': [], 'arguments': []},
  'threads': {'link': ['-fsanitize=thread'], 'flags': ['-fno-openmp'], 'arguments': ['[threads]']},
}
foreach suite, settings : robustness_suites
  flags = strict + native + settings['link'] + settings['flags'] + ['-O0', '-g1']
  driver = static_library('driver-' + suite, 'driver.cpp', dependencies: test_dep, cpp_args: flags, build_by_default: false)
  foreach family : ['data_movement', 'layers', 'linalg', 'pointwise', 'statistics']
    program = executable(
      f'@family@-@suite@',
      family + '.cpp',
      dependencies: [test_dep, precompiled_dep],
      link_whole: driver,
      cpp_args: flags,
      link_args: settings['link'],
      build_by_default: false,
    )
    test(family, program, args: settings['arguments'], suite: suite, timeout: timeout)
  endforeach
endforeach
