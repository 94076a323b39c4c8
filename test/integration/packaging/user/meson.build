project('user', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain'])
executable('hillshade', 'hillshade.cpp', dependencies: dependency('tensor'))
