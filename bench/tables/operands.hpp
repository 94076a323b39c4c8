// Creates the operands whose shapes a statement's name lists. A letter after a shape selects double (d), complex (c),
// column-major (t), positive definite (p), scaled by 1/8 (s), uniform in [0, 1) (u), or integers below a bound (iN).
#pragma once

#include "tables/shapes.hpp"
#include "tables/table.hpp"

namespace table {

template <class T>
Tensor<T> load_operand(bench::BenchmarkContext& context, const shapes::Operand& spec) {
  if (spec.sizes.empty()) return {};
  const Tensor numbers = tensor::empty(spec.sizes);
  context.read_operand(numbers.data_ptr(), numbers.numel());
  if constexpr (std::is_integral_v<T>) {
    return ((numbers.to(kFloat64) - 0.5) * 0.999 * std::stoi(spec.text.substr(spec.text.find('i') + 1))).to(Dtype<T>());
  } else {
    Tensor<T> x = ((numbers - (spec.has_flag('u') ? 0.5 : 1)) / (spec.has_flag('s') ? 8 : 1)).to(Dtype<T>());
    if (spec.has_flag('p')) x = clone((x + x.transpose(-2, -1)) / 2 + eye(x.size(-1)) * std::sqrt(x.size(-1)));
    return spec.has_flag('t') ? x.transpose(-2, -1).contiguous().transpose(-2, -1) : x;
  }
}

}  // namespace table
