# A peer in the benchmarks. It needs xsimd 13, so it cannot share build.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - xtensor=0.27
  - xsimd=13.2
