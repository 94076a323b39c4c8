# The reference implementations, for the Python package, the comparisons with PyTorch and the benchmarks.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - numpy
  - matplotlib-base
  - mpmath
  - safetensors
  - scipy
  - statsmodels # NIST's Longley data
  - huggingface_hub
  - transformers
  - pytest
  - pip
  - pip:
      - nanobind==3.*
      - pytest-xdist
      - expecttest # imported by PyTorch's OpInfo database
