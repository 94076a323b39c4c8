// Helpers that add an op of tensor/nn.hpp. Its `Input` parameters determine the dtype, and its optional tensors are
// cast to that dtype.
#pragma once

#include <nanobind/stl/array.h>

#include <tensor/nn.hpp>

#include "families.hpp"
#include "promoted.hpp"

/// Wraps `tensor::name`, which returns a struct of two or three tensors, in a lambda that returns a ResultTuple.
#define PAIR_LAMBDA(name)                \
  [](auto&&... args) {                   \
    auto [a, b] = tensor::name(args...); \
    return ResultTuple{a, b};            \
  }
#define TRIPLE_LAMBDA(name)                 \
  [](auto&&... args) {                      \
    auto [a, b, c] = tensor::name(args...); \
    return ResultTuple{a, b, c};            \
  }

/// The same for a backward op, whose last argument is the mask of the gradients to return.
#define GRADIENTS_LAMBDA(name)                                                                        \
  [](auto&&... args) {                                                                                \
    return select_gradients(tensor::name(args...), std::get<sizeof...(args) - 1>(std::tie(args...))); \
  }

namespace binding {

inline constexpr tensor::TypeSet kFloat32And64{tensor::kFloat32, tensor::kFloat64};

using TensorArg = const Input&;
/// The results of an op. One that was not requested becomes None.
using ResultTuple = std::vector<std::optional<Array>>;

struct OptionalInput : std::optional<Array> {
  explicit OptionalInput(nb::handle object) {
    if (!object.is_none()) emplace(parse_array(object, "tensor"));
  }
};
using OptionalArg = const OptionalInput&;

/// A required tensor argument that does not take part in type promotion.
struct AuxiliaryInput : OptionalInput {
  explicit AuxiliaryInput(nb::handle object) : OptionalInput(object) {
    if (!*this) throw_type_error("tensor", "expected a tensor, got None");
  }
};
using AuxiliaryArg = const AuxiliaryInput&;

/// A tensor argument of any integer dtype, converted to int64.
struct IntegerInput {
  tensor::Tensor<std::int64_t> values;
  explicit IntegerInput(nb::handle object) {
    const Array array = parse_array(object, "indices");
    if (!tensor::kIntegerTypes.contains(array.dtype())) throw_unsupported_dtype("indices", array.dtype());
    values = cast(array, tensor::kInt64).as<std::int64_t>();
  }
};

/// Accepts one number, a sequence of numbers and None, or None.
template <class Number>
tensor::PerDimension<Number> parse_per_dimension(nb::handle object) {
  tensor::PerDimension<Number> numbers;
  const auto add = [&](nb::handle item) {
    if (item.is_none())
      numbers.push_back(std::nullopt);
    else if constexpr (std::is_integral_v<Number>)
      numbers.push_back(parse_integer(item, "size"));
    else
      numbers.push_back(to_complex(parse_number(item, "ratio")).real());
  };
  if (is_tuple_or_list(object)) {
    for (const nb::handle item : object) add(item);
  } else if (!object.is_none()) {
    add(object);
  }
  return numbers;
}
using Sizes = const tensor::Extents&;

inline tensor::Lengths parse_lengths(nb::handle object) {
  return try_parse_array(object) ? tensor::Lengths(IntegerInput(object).values)
                                 : tensor::Lengths(parse_integers(object).vec());
}

/// Returns the enumerator for the string `object`. `Choices` lists the valid strings in enumerator order.
template <class Enum, const std::string_view& Choices>
Enum parse_enum_object(nb::handle object) {
  if (!nb::isinstance<nb::str>(object)) throw_type_error("mode", "expected a string, got " + get_type_name(object));
  return parse_enum<Enum>(nb::cast<std::string_view>(object), Choices, "the value", "mode");
}

template <class T, class P>
auto to_layer_argument(const P& parameter) {
  if constexpr (std::is_base_of_v<OptionalInput, P>) {
    if (parameter && !tensor::can_cast(parameter->dtype(), tensor::scalar_type_of<T>))
      throw_unsupported_dtype("auxiliary tensor argument", parameter->dtype());
    if constexpr (std::is_same_v<P, AuxiliaryInput>)
      return cast_argument<T>(*parameter);
    else
      return parameter ? std::optional(cast_argument<T>(*parameter)) : std::nullopt;
  } else if constexpr (std::is_same_v<P, IntegerInput>) {
    return parameter.values;
  } else {
    return cast_argument<T>(parameter);
  }
}

inline ResultTuple to_result_tuple(ResultTuple results) { return results; }
inline ResultTuple to_result_tuple(const Array& result) { return {result}; }

/// Calls `f(typed...)`, which returns a tensor or a ResultTuple, in the compute type that `rule` selects. Results of
/// that type are cast to the rule's result type.
template <const tensor::TypeSet& Allowed = kFloat32And64, class F, class... P>
ResultTuple compute_layer(const char* name, ComputeTypes (*rule)(ScalarType), const F& f, const P&... parameters) {
  return without_gil([&] {
    const ComputeTypes types = rule(promote_argument_dtypes(parameters...));
    ResultTuple results = dispatch_as<Allowed, ResultTuple>(name, types.compute_type, [&]<class T>(tensor::Dtype<T>) {
      return to_result_tuple(f(to_layer_argument<T>(parameters)...));
    });
    for (auto& result : results) {
      if (result && result->dtype() == types.compute_type) result = cast(*result, types.result_type);
    }
    return results;
  });
}

inline nb::object to_python(const ResultTuple& results) {
  if (results.size() == 1) return nb::cast(results[0]);
  nb::list items;
  for (const auto& result : results) items.append(result);
  return nb::tuple(items);
}

template <const tensor::TypeSet& Allowed = kFloat32And64, class F, class... P>
nb::object call_layer(const char* name, const F& f, const P&... parameters) {
  return to_python(compute_layer<Allowed>(name, widen_dtype, f, parameters...));
}

/// Like `call_layer`, for an op that is also compiled for the half types, which are therefore not widened.
template <const tensor::TypeSet& Allowed, class F, class... P>
nb::object call_layer_unwidened(const char* name, const F& f, const P&... parameters) {
  return to_python(compute_layer<Allowed>(name, keep_dtype, f, parameters...));
}

template <class... P>
struct Layer {
  template <const tensor::TypeSet& Allowed = kFloat32And64, ComputeTypes (*Rule)(ScalarType) = widen_dtype, class F,
            class... Keywords>
  static void define(nb::module_& module, const char* name, F f, Keywords... keywords) {
    module.def(
        name, [=](P... parameters) { return to_python(compute_layer<Allowed>(name, Rule, f, parameters...)); },
        keywords...);
  }

  /// Like `define`, with the keyword `out`.
  template <const tensor::TypeSet& Allowed = kFloat32And64, class F, class... Keywords>
  static void define_with_out(nb::module_& module, const char* name, F f, Keywords... keywords) {
    module.def(
        name,
        [=](P... parameters, nb::handle out) {
          Array result = compute_layer<Allowed>(name, widen_dtype, f, parameters...)[0].value();
          return compute_into(out, true, name, [&](const Array* /*out*/) { return result; });
        },
        keywords..., "out"_a = nb::none());
  }
};

/// Returns `gradients`, with None for each one that is false in `output_mask`.
template <class T>
ResultTuple select_gradients(const tensor::Gradients<T>& gradients, std::array<bool, 3> output_mask) {
  ResultTuple results{gradients.grad_input, gradients.grad_weight, gradients.grad_bias};
  for (std::size_t i = 0; i < output_mask.size(); ++i) {
    if (!output_mask[i]) results[i].reset();
  }
  return results;
}

}  // namespace binding

BINDING_CASTER(binding::OptionalInput, binding::construct_from<binding::OptionalInput>);
BINDING_CASTER(binding::AuxiliaryInput, binding::construct_from<binding::AuxiliaryInput>);
BINDING_CASTER(binding::IntegerInput, binding::construct_from<binding::IntegerInput>);
BINDING_CASTER(tensor::Extents, binding::parse_per_dimension<std::int64_t>);
BINDING_CASTER(tensor::Ratios, binding::parse_per_dimension<double>);
BINDING_CASTER(tensor::Lengths, binding::parse_lengths);
