// Support for the examples' --cuda option.
#pragma once

#include <stdexcept>
#include <string>
#include <tensor/tensor.hpp>
#include <vector>

/// Removes `flag` from `arguments`, and returns whether it was present.
inline bool pop_flag(std::vector<std::string>& arguments, const std::string& flag) {
  return std::erase(arguments, flag) > 0;
}

/// Returns the exit status `run(kCUDA)`. Throws unless nvcc compiled the program.
template <class Run>
int run_on_cuda([[maybe_unused]] const Run& run) {
#ifdef TENSOR_CUDA_KERNELS
  return run(tensor::kCUDA);
#else
  throw std::runtime_error("--cuda needs a build with nvcc");
#endif
}
