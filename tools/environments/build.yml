# The build tools and C++ libraries. The compiler and CMake are the system's.
channels: [conda-forge, nodefaults]
dependencies:
  - meson>=1.12
  - ninja
  - pkg-config
  - ccache
  - xsimd>=14.2
  - catch2>=3.16
  - eigen=5
  - libzip
  - nlohmann_json
  - dlpack
