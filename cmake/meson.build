# What find_package(tensor) reads after `meson install`.
fs = import('fs')
prefix = get_option('prefix')
cmake_directory = prefix / get_option('datadir') / 'cmake/tensor'
settings = {
  'includedir': get_option('includedir'),
  'to_prefix': fs.relative_to(prefix, cmake_directory),
  'version': meson.project_version(),
}
foreach name : ['tensorConfig.cmake', 'tensorConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: settings, install_dir: cmake_directory)
endforeach
install_data('tensorTarget.cmake', install_dir: cmake_directory)
