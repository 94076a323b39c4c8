# Flags and dependencies for building this project's own programs with nvcc, if it is installed.
fs = import('fs')
have_nvcc = not meson.is_cross_build() and add_languages('cuda', required: false, native: false)
if not have_nvcc
  subdir_done()
endif

nvcc_flags = ['-Werror=all-warnings', '-Xcompiler=' + ','.join(native + ['-Wall', '-Wextra'])]
cuda_runtime = dependency('cuda', modules: ['cudart_static'])
cuda_root = fs.parent(fs.parent(find_program('nvcc').full_path()))
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_root / 'include'])

cudnn_root = get_option('cudnn') != '' ? get_option('cudnn') : cuda_root
cudnn_headers = declare_dependency(compile_args: ['-isystem', cudnn_root / 'include'])
cuda_libraries = {
  'linalg': dependency('cuda', modules: ['cublas', 'cusolver', 'cudart_static']),
  'fft': dependency('cuda', modules: ['cufft', 'cudart_static']),
  'sparse': dependency('cuda', modules: ['cusparse', 'cudart_static']),
  'cudnn': dependency('', required: false),
}
# Link by the versioned file name, which is the only one in NVIDIA's Python package.
foreach library : [cudnn_root / 'lib64/libcudnn.so.9', cudnn_root / 'lib/libcudnn.so.9']
  if fs.exists(library)
    cuda_libraries += {'cudnn': declare_dependency(link_args: ['-L' + fs.parent(library), '-l:libcudnn.so.9'])}
  endif
endforeach
