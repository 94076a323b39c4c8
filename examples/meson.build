# Each is examples/NAME.cpp. The tests build them too, and run them with no arguments.
examples = [
  'heat',
  'hillshade',
  'monte_carlo',
  'poisson',
  'spectrogram',
]
# These also accept --cuda when nvcc builds them.
cuda_examples = ['heat', 'hillshade']

if get_option('examples')
  foreach name : examples
    executable(name, name + '.cpp', dependencies: tensor_dep, cpp_args: warnings + native)
  endforeach
  foreach name : have_nvcc ? cuda_examples : []
    executable(
      name + '-cuda',
      fs.copyfile(name + '.cpp', name + '.cu'),
      dependencies: [tensor_dep, cuda_runtime],
      cuda_args: nvcc_flags + ['-arch=sm_80'],
      build_by_default: false,
    )
  endforeach
  # These need weights, so test/integration/example_models.cpp generates random ones and tests their headers.
  foreach name : json.found() and eigen.found() ? ['gpt2', 'resnet'] : []
    executable(name, name + '.cpp', dependencies: [tensor_dep, json], cpp_args: warnings + native)
  endforeach
endif
