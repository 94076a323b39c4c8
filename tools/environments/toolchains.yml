# The other compilers and tools, for the checks headers, fuzz, aarch64, cuda-code, lapack and gdb.
channels: [conda-forge, nodefaults]
dependencies:
  - clangxx=22
  - compiler-rt=22 # libFuzzer
  - llvm-openmp
  - gxx_impl_linux-aarch64
  - sysroot_linux-aarch64>=2.28
  - qemu-execve-aarch64
  - cuda-cuobjdump
  - cuda-nvdisasm
  - cuda-version=13
  - liblapacke
  - libopenblas=*=*openmp*
  - gdb
  - pytest
  - pip
  - pip:
      # The newest nvcc, which installs into site-packages/nvidia/cu13/.
      - nvidia-cuda-nvcc==13.5.*
      - nvidia-cuda-cccl
