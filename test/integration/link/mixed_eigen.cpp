// Eigen's templates cannot be mixed across instruction sets, and a program that does so gets an error.
#include "support/tensors.hpp"

#define DECLARE_UNIT(name)            \
  namespace name {                    \
  const char* get_instruction_sets(); \
  float multiply();                   \
  }
DECLARE_UNIT(baseline)
DECLARE_UNIT(native)

TEST_CASE("two builds of Eigen in one program are rejected") {
  if (std::string_view(baseline::get_instruction_sets()) == native::get_instruction_sets())
    SKIP("the machine has only the baseline");
  CHECK_ERROR(baseline::multiply(), "or the precompiled target");
  CHECK_ERROR(native::multiply(), "or the precompiled target");
}
