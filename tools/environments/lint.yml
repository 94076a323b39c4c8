# The linters, the headers that they read, and the programs that the packaging and mpi checks run.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22
  - clang-22 # the compiler headers for clang-tidy
  - llvm-openmp # omp.h for clang-tidy
  - ruff=0.16
  - python=3.13
  - mpich
  - pytest
  # Type annotations for mypy.
  - numpy
  - matplotlib-base
  - pip
  - pip:
      - mypy==2.*
      - nanobind==3.*
