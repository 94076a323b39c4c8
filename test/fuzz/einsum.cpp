// The input is an equation, followed for each operand by a semicolon and a digit for each size. On tensors of ones,
// every element of the result is the number of terms in its sum, so all are equal.
#include <cstdint>
#include <tensor/linalg.hpp>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace tensor;
  const std::string_view text(reinterpret_cast<const char*>(data), size), equation = text.substr(0, text.find(';'));
  std::vector<Shape> shapes;
  std::int64_t term_count = 1;
  for (const char c : text.substr(equation.size())) {
    if (c == ';') shapes.emplace_back();
    if (c != ';') shapes.back().push_back(c & 3), term_count *= std::max(c & 3, 1);
    if (term_count > 1 << 14 || shapes.size() > 12) return -1;
  }
  std::vector<Tensor<std::int32_t>> operands;
  for (const Shape& sizes : shapes) operands.push_back(ones(sizes, kInt32));
  const Tensor result = einsum(equation, operands);
  for (const std::int32_t count : result) {
    if (count != *result.begin() || count < 0 || count > term_count) __builtin_trap();
  }
  return 0;
} catch (const tensor::Error&) {
  return 0;
}
