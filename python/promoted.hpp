// Helpers that add an op whose `Input` parameters are all cast to their promoted dtype.
#pragma once

#include <nanobind/stl/string_view.h>

#include "define.hpp"

/// Wraps `tensor::name` in a lambda that calls its out form.
#define OUT_FORM_LAMBDA(name)                                                                 \
  [](const Array* out, const auto&... args) {                                                 \
    auto result = get_destination<typename decltype(tensor::name(args...))::value_type>(out); \
    return tensor::name##_out(result, args...);                                               \
  }
/// The same for an op without an out form: `out` is ignored.
#define NO_OUT_LAMBDA(name) [](const Array* /*out*/, const auto&... args) { return tensor::name(args...); }

namespace binding {

inline constexpr tensor::TypeSet kLinalgTypes{tensor::kFloat32, tensor::kFloat64, tensor::kComplex64,
                                              tensor::kComplex128};
inline constexpr tensor::TypeSet kMatmulTypes = kLinalgTypes | tensor::TypeSet{tensor::kInt32, tensor::kInt64};

/// The dtype to compute in, and the dtype that a result of `compute_type` is cast to.
struct ComputeTypes {
  ScalarType compute_type, result_type;
};
inline ComputeTypes keep_dtype(ScalarType type) { return {type, type}; }
/// Widens half types to float32 and small integers to int32, as the library does, so that each op has fewer
/// instantiations.
inline ComputeTypes widen_dtype(ScalarType type) {
  if (type == tensor::kFloat16 || type == tensor::kBFloat16) return {tensor::kFloat32, type};
  return {type == tensor::kUInt8 || type == tensor::kInt8 || type == tensor::kInt16 ? ScalarType::Int32 : type, type};
}

template <class... P>
ScalarType promote_argument_dtypes(const P&... parameters) {
  ScalarType type = tensor::kBool;
  const auto add = [&]<class Parameter>([[maybe_unused]] const Parameter& x) {
    if constexpr (std::is_base_of_v<Array, Parameter>) type = promote_types(type, x.dtype());
  };
  (add(parameters), ...);
  return type;
}

/// Casts a tensor or a number to element type T, and returns any other `parameter` unchanged.
template <class T, class P>
auto cast_argument(const P& parameter) {
  if constexpr (std::is_base_of_v<Array, P>)
    return cast(parameter, tensor::scalar_type_of<T>).template as<T>();
  else if constexpr (std::is_same_v<P, Number>)
    return std::get<tensor::Tensor<T>>(cast_number(parameter, tensor::scalar_type_of<T>, "scale factor").variant)
        .item();
  else
    return parameter;
}

/// Calls `f(out, typed...)`, which returns one tensor, in the compute type that `rule` selects.
template <const tensor::TypeSet& Allowed, class F, class... P>
nb::object call_promoted(const char* name, ComputeTypes (*rule)(ScalarType), const F& f, nb::handle target,
                         const P&... parameters) {
  const ComputeTypes types = rule(promote_argument_dtypes(parameters...));
  return compute_into(target, true, name, [&](const Array* out) {
    const Array computed = dispatch<Allowed>(name, types.compute_type, [&]<class T>(tensor::Dtype<T>) {
      return f(types.compute_type == types.result_type ? out : nullptr, cast_argument<T>(parameters)...);
    });
    return computed.dtype() == types.compute_type ? cast(computed, types.result_type) : computed;
  });
}

template <const tensor::TypeSet& Allowed, class... P, class F, class... Keywords>
void define_promoted(nb::module_& module, const char* name, ComputeTypes (*rule)(ScalarType), F f,
                     Keywords... keywords) {
  module.def(
      name, [=](P... parameters, nb::handle out) { return call_promoted<Allowed>(name, rule, f, out, parameters...); },
      keywords..., "out"_a = nb::none());
}

/// `f(typed...)` returns a vector of results, which becomes a named tuple.
template <class... P, class F, class... Keywords>
void define_tuple_result(nb::module_& module, const char* name, const char* fields, F f, Keywords... keywords) {
  module.def(
      name,
      [=, scope = nb::handle(module)](P... parameters, nb::handle out) {
        const std::vector<Array> results = without_gil([&] {
          return dispatch_as<kLinalgTypes, std::vector<Array>>(
              name, promote_argument_dtypes(parameters...),
              [&]<class T>(tensor::Dtype<T>) { return f(cast_argument<T>(parameters)...); });
        });
        return make_named_tuple(scope, name, fields, results, out);
      },
      keywords..., "out"_a = nb::none());
}

inline Number parse_scale_factor(nb::handle object) { return parse_number(object, "scale factor"); }

}  // namespace binding

BINDING_CASTER(binding::Number, binding::parse_scale_factor);
