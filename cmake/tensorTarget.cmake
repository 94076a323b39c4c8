# Defines tensor::tensor from TENSOR_INCLUDE_DIR and TENSOR_XSIMD_INCLUDE_DIR.
if(NOT TARGET tensor::tensor)
  add_library(tensor::tensor INTERFACE IMPORTED GLOBAL)
  target_include_directories(tensor::tensor INTERFACE ${TENSOR_INCLUDE_DIR} ${TENSOR_XSIMD_INCLUDE_DIR})
  target_compile_features(tensor::tensor INTERFACE cxx_std_20)

  # Optional, as in the Meson dependency: only some headers need it. Eigen has had this file since version 5.
  find_path(TENSOR_EIGEN_INCLUDE_DIR Eigen/Version PATH_SUFFIXES eigen3)
  if(TENSOR_EIGEN_INCLUDE_DIR)
    target_include_directories(tensor::tensor INTERFACE ${TENSOR_EIGEN_INCLUDE_DIR})
  endif()

  find_package(OpenMP QUIET COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(tensor::tensor INTERFACE OpenMP::OpenMP_CXX)
  endif()
endif()
