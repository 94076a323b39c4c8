// Solves the heat equation on the unit square and checks the result: in arrays that the program owns, or with --cuda on
// a GPU.
#include <iostream>
#include <string>
#include <tensor/tensor.hpp>
#include <vector>

#include "heat.hpp"
#include "options.hpp"

using namespace tensor;
using heat::kPoints, heat::solve;

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool use_cuda = pop_flag(arguments, "--cuda");
  if (!arguments.empty()) {
    std::cerr << "usage: heat [--cuda]\n";
    return 2;
  }
  if (use_cuda) {
    return run_on_cuda([](auto device) {
      const Tensor buffers = zeros({2, kPoints, kPoints}, kFloat64, device);
      return solve(Ref(buffers[0]), Ref(buffers[1])) ? 0 : 1;
    });
  }
  std::vector<double> field(kPoints * kPoints), next_field(field.size());
  return solve<Cpu>(from_blob(field.data(), {kPoints, kPoints}), from_blob(next_field.data(), {kPoints, kPoints})) ? 0
                                                                                                                   : 1;
} catch (const std::exception& error) {
  std::cerr << "heat: " << error.what() << '\n';
  return 1;
}
