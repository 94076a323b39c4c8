// PyTorch's rules for mixing element types.
#pragma once

#include <initializer_list>

#include "tensor/core/dtype.hpp"

namespace tensor {
namespace detail {

/// Promotion never lowers the category. A C++ scalar affects it only if its category is above that of every tensor.
enum class Category : std::uint8_t { Boolean, Integer, Floating, ComplexFloating };

constexpr Category get_category(ScalarType type) {
  if (is_complex(type)) return Category::ComplexFloating;
  if (is_floating_point(type)) return Category::Floating;
  return is_integral(type) ? Category::Integer : Category::Boolean;
}

}  // namespace detail

/// The type that two tensors compute in. `Undefined` for uint16, uint32 or uint64 with another integer type.
constexpr ScalarType promote_types(ScalarType a, ScalarType b) {
  using enum ScalarType;
  if (a == b) return a;
  if (a > b) return promote_types(b, a);
  if (a == Bool || b == Undefined) return b;
  if (b == Complex64) return a == Float64 ? Complex128 : Complex64;
  if (a == Float16 && b == BFloat16) return Float32;
  if (!detail::is_integral(b)) return b;
  if (detail::is_unsigned(b) || (detail::is_unsigned(a) && a != UInt8)) return Undefined;
  return a == UInt8 && b == Int8 ? Int16 : b;
}

/// Whether an in-place or out form may store a result of type `from` in a tensor of type `to`.
constexpr bool can_cast(ScalarType from, ScalarType to) {
  return detail::get_category(from) <= detail::get_category(to);
}

namespace detail {

/// An argument's contribution to promotion. One whose type is `Undefined` is ignored.
struct PromotionOperand {
  ScalarType type = ScalarType::Undefined;
  bool is_scalar = false;
};

constexpr ScalarType get_default_type(Category category) {
  constexpr ScalarType kDefaults[] = {ScalarType::Bool, ScalarType::Int64, ScalarType::Float32, ScalarType::Complex64};
  return kDefaults[static_cast<int>(category)];
}

}  // namespace detail

/// Accumulates the promoted type of several tensors and scalars.
class CommonType {
 public:
  constexpr void add(detail::PromotionOperand operand) {
    if (operand.type == ScalarType::Undefined) return;
    if (!operand.is_scalar)
      tensors_ = promote_types(tensors_, operand.type);
    else if (detail::get_category(operand.type) > scalars_)
      scalars_ = detail::get_category(operand.type);
  }

  constexpr ScalarType type() const {
    return scalars_ > detail::get_category(tensors_) ? promote_types(tensors_, detail::get_default_type(scalars_))
                                                     : tensors_;
  }

 private:
  ScalarType tensors_ = ScalarType::Bool;
  detail::Category scalars_ = detail::Category::Boolean;
};

namespace detail {

constexpr ScalarType common_type(std::initializer_list<PromotionOperand> operands) {
  CommonType common;
  for (const PromotionOperand operand : operands) common.add(operand);
  return common.type();
}

}  // namespace detail
}  // namespace tensor
