// Binds pointwise ops from their descriptions. Operands are cast to the op's compute type before the call, so each op
// is compiled once per dtype, and the argument parsing is compiled only once.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <utility>

#include "convert.hpp"

namespace binding {

/// One argument of a call: a tensor, a number, or neither if it was omitted.
struct Value {
  std::optional<Array> array;
  std::optional<Number> number;
};

using Values = std::array<Value, tensor::Arguments::kMaxCount>;

struct PointwiseOp {
  /// Writes to `out` if that is not null and has the result's dtype and shape.
  using Function = Array (*)(const Values& values, const Array* out);

  const tensor::Description* description;
  /// Indexed by compute type.
  std::array<Function, static_cast<std::size_t>(ScalarType::Undefined)> functions;
  /// The functions of torch.nn.functional accept `inplace` after their own arguments.
  bool accepts_inplace = false;
};

/// Returns `value` in the C++ type that `Role` requires when the operands have type T.
template <class T, tensor::Role Role, bool IsChoice>
decltype(auto) get_typed_argument(const Value& value) {
  using enum tensor::Role;
  enum class Choice : std::int64_t {};
  if constexpr (is_tensor_role(Role))
    return value.array->as<std::conditional_t<is_mask_role(Role), bool, T>>();
  else if constexpr (IsChoice)
    return Choice{std::get<std::int64_t>(*value.number)};
  else if constexpr (Role == Setting || std::is_integral_v<T>)
    return std::get<std::int64_t>(*value.number);
  else if constexpr (Role == Factor && tensor::Tensor<T>::is_complex())
    return std::get<std::complex<double>>(*value.number);
  else
    return std::get<double>(*value.number);
}

template <class Expression>
Array evaluate(const Expression& result, const Array* out) {
  using Result = tensor::Tensor<typename Expression::value_type>;
  if (out == nullptr || out->dtype() != result.dtype() || out->sizes() != result.sizes()) return Result(result);
  return Result(std::get<Result>(out->variant)).copy_(result);
}

/// Converts the arguments recursively, then calls the op. `converted` holds those already converted. Each optional
/// argument without a default adds one branch.
template <class Op, class T, class... Converted>
Array convert_and_call(const Values& values, const Array* out, const Converted&... converted) {
  constexpr tensor::Description kOp = Op::description;
  constexpr int kNext = sizeof...(Converted);
  if constexpr (kNext < kOp.arguments.size()) {
    constexpr tensor::Argument kArgument = kOp.arguments[kNext];
    const Value& value = values[kNext];
    if constexpr (kArgument.is_optional && !kArgument.has_default) {
      if (!value.array && !value.number) return convert_and_call<Op, T>(values, out, converted..., std::nullopt);
    }
    // An op may have checks for a scalar operand: pow rejects a negative integer exponent for integer tensors.
    if constexpr (is_promoting_role(kOp.arguments[0].role) && is_promoting_role(kArgument.role) &&
                  requires { Op::check(converted..., std::int64_t{0}); }) {
      if (value.number && get_number_dtype(*value.number) == tensor::kInt64)
        Op::check(converted..., std::get<std::int64_t>(*value.number));
    }
    return convert_and_call<Op, T>(values, out, converted...,
                                   get_typed_argument<T, kArgument.role, !kArgument.choices.empty()>(value));
  } else if constexpr (kOp.requires_optional_argument &&
                       (!std::is_same_v<Converted, std::nullopt_t> + ...) == kOp.arguments.count_required()) {
    throw_type_error(kOp.name, "at least one of the optional arguments must not be None");
  } else {
    return evaluate(tensor::call<Op>(converted...), out);
  }
}

template <class Op, ScalarType Type>
constexpr PointwiseOp::Function select_function() {
  constexpr tensor::Description kOp = Op::description;
  constexpr bool kHasOperands = is_promoting_role(kOp.arguments[0].role) ||
                                (kOp.arguments.size() > 1 && is_promoting_role(kOp.arguments[1].role));
  if constexpr (SupportedTypes::set.contains(Type) && kOp.accepts.contains(Type) && kOp.computed_type(Type) == Type &&
                (kHasOperands || Type == tensor::kBool))
    return convert_and_call<Op, tensor::TypeOf<Type>>;
  else
    return nullptr;
}

template <class Op>
inline constexpr PointwiseOp kPointwise = []<std::size_t... Type>(std::index_sequence<Type...>) {
  return PointwiseOp{&Op::description, {select_function<Op, static_cast<ScalarType>(Type)>()...}};
}(std::make_index_sequence<static_cast<std::size_t>(ScalarType::Undefined)>());

/// The forms of an op, spelled as in the library's op list macros.
enum class Forms { FUNCTION, IN_PLACE_FUNCTION, METHOD, IN_PLACE };

/// Returns the index of `text_value` in `argument.choices`. Throws if it is absent.
std::int64_t find_choice_index(const tensor::Argument& argument, std::string_view text_value, std::string_view op);

/// Calls an op with Python's arguments. The in-place form writes to its first tensor.
nb::object call_pointwise(const PointwiseOp& bound, bool in_place, const nb::args& positional, nb::kwargs& keywords);

/// Adds the op's functions to the module, and its methods to Tensor.
void define_pointwise(nb::module_& module, PointwiseOp op, Forms forms);

/// Exposes the module's function `name` as a method of Tensor. It only marks the name for `link_methods`, because each
/// later overload replaces the function object.
void define_method(nb::module_& module, const char* name);

}  // namespace binding

/// The callback for the library's op list macros.
#define BIND_POINTWISE(Op, name, forms) define_pointwise(module, kPointwise<tensor::ops::Op>, Forms::forms);
