// Compiled twice, with Eigen from the headers and different -march flags, into a namespace called UNIT.
#include <tensor/linalg.hpp>

#ifndef TENSOR_PRECOMPILED  // as it is for clang-tidy
namespace UNIT {

const char* get_instruction_sets() { return Eigen::SimdInstructionSetsInUse(); }
float multiply() { return mm(tensor::ones({512, 512}), tensor::ones({512, 512}))(0, 0); }

}  // namespace UNIT
#endif
