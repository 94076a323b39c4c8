#include <tensor/tensor.hpp>

using namespace tensor;

void misuse(Tensor<float> x, [[maybe_unused]] Tensor<const float> read_only, [[maybe_unused]] Ref<float> ref) {
  [[maybe_unused]] auto lazy = x + 1;
#if CASE == 1
  // error: an expression cannot be written to
  lazy += 1;
#elif CASE == 2
  // error: cannot create a view of a named expression
  lazy[0] = 1;
#elif CASE == 3
  // error: a Tensor<const T> is read-only
  read_only.fill_(0);
#elif CASE == 4
  // error: a Tensor<const T> is read-only
  x = read_only;
#elif CASE == 5
  // error: `=` on a named Tensor rebinds it
  x = 0;
#elif CASE == 6
  // error: a Ref refers to an existing tensor
  Ref<float> other = x + 1;
#elif CASE == 7
  // error: no matching function for call to
  std::swap(ref, ref);
#elif CASE == 8
  // error: nor can a struct with a Ref member be assigned
  struct Field {
    Ref<> data;
  };
  std::vector<Field> fields{{x}, {x}};
  fields.erase(fields.begin());
#endif
}
