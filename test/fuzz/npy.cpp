// A .npy file either loads, with at most as many elements as it has bytes, or throws an Error.
#include "fuzz/bytes.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace tensor;
  using T = std::complex<double>;
  FuzzBytes bytes(data, size);
  const Tensor<T> x(detail::read_npy(bytes, scalar_type_of<T>, detail::get_converter<T>));
  if (std::cmp_greater(x.numel(), size)) __builtin_trap();
  x.clone(MemoryFormat::Contiguous);
  return 0;
} catch (const tensor::Error&) {
  return 0;
}
