project('eigen', 'cpp', version: '5.0.1', license: 'MPL-2.0')

meson.override_dependency('eigen3', declare_dependency(include_directories: '.'))
