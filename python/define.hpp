// Helpers that add a non-pointwise op to the module. `P...` are the op's parameters after the tensor, and `f` is a
// generic lambda that calls the op on a typed tensor.
#pragma once

#include "casters.hpp"
#include "pointwise.hpp"

/// Wraps the overload set `tensor::name` in a generic lambda.
#define AS_LAMBDA(name) [](auto&&... args) { return tensor::name(args...); }

namespace binding {

using namespace nb::literals;

/// Returns `result` with the read-only and lazy flags of `source`. If `is_view` is false, `result` is a copy: the lazy
/// flags are applied to it, and it is writable.
Array inherit_flags(const Array& source, Array result, bool is_view = true);

/// Makes `self` refer to `x`. Another library's tensor cannot be rebound, so for one it returns a new handle to `x`.
nb::object rebind(nb::handle self, const Array& x);

/// Adds an overload of `name` that accepts its list parameter as `*args`, as in `x.view(2, 3)`.
void allow_star_arguments(nb::module_& module, const char* name);

/// Throws a TypeError unless the dtype of `x` is `type`.
void require_dtype(const Array& x, ScalarType type, std::string_view op);

/// Throws a TypeError unless `out` is null or has dtype `type`, for the ops where PyTorch requires that.
void require_dtype(const Array* out, ScalarType type, std::string_view op);

/// Accepts a sequence of tensors, which may be wrapped in the tuple of `*args`.
std::vector<Array> parse_arrays(nb::handle list, std::string_view op);

/// Calls `f` on the typed tensor in `x`, whose dtype must be in `Allowed`.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class F>
Array dispatch_array(const Array& x, std::string_view op, const F& f) {
  return dispatch<Allowed>(op, x.dtype(), [&]<class T>(tensor::Dtype<T>) { return f(x.as<T>()); });
}

template <class... P, class F, class... Keywords>
void define_view(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](nb::handle input, P... parameters) {
        const Array x = parse_lazy_array(input, name);
        const Array result = dispatch_array(x, name, [&](const auto& typed) { return f(typed, parameters...); });
        return inherit_flags(x, result, result.shares_storage_with(x));
      },
      "input"_a, keywords...);
  define_method(module, name);
}

/// Defines `name`_, which rebinds the tensor to the result of the view op `name`.
void define_in_place_view(nb::module_& module, const char* name);
/// Defines `name`_, which calls `name` with the tensor as `out`.
void define_in_place_by_out(nb::module_& module, const char* name);

template <class... P, class F, class... Keywords>
void define_copy(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](const Input& x, P... parameters) {
        return without_gil(
            [&] { return dispatch_array(x, name, [&](const auto& typed) { return f(typed, parameters...); }); });
      },
      "input"_a, keywords...);
  define_method(module, name);
}

/// Returns `*out` if it is present and has dtype T, and otherwise an empty tensor that the out form will resize.
template <class T>
tensor::Tensor<T> get_destination(const Array* out) {
  return out != nullptr && out->dtype() == tensor::scalar_type_of<T> ? out->as<T>() : tensor::Tensor<T>();
}

/// `f` is the op's out form. `Result` is its element type, or void for the input's. As in PyTorch, `out` must have it.
template <class Result = void, class... P, class F, class... Keywords>
void define_copy_with_out(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](const Input& x, P... parameters, nb::handle target) {
        return compute_into(target, true, name, [&](const Array* out) {
          return dispatch_array(x, name, [&]<class T>(const tensor::Tensor<T>& typed) {
            using U = std::conditional_t<std::is_void_v<Result>, T, Result>;
            require_dtype(out, tensor::scalar_type_of<U>, name);
            auto result = get_destination<U>(out);
            return f(result, typed, parameters...);
          });
        });
      },
      "input"_a, keywords..., "out"_a = nb::none());
  define_method(module, name);
}

/// `f` modifies the tensor, and the binding returns it.
template <class... P, class F, class... Keywords>
void define_in_place(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](nb::handle self, P... parameters) {
        const Array x = require_writable(parse_array(self, name), name);
        without_gil([&] { x.visit([&](const auto& typed) { f(typed, parameters...); }); });
        return nb::borrow(self);
      },
      "input"_a, keywords...);
  define_method(module, name);
}

/// `f(typed, parameters...)` returns a new tensor, which is copied to `out` if that is passed.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class... P, class F, class... Keywords>
void define_result(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](const Input& x, P... parameters, nb::handle target) {
        return compute_into(target, true, name, [&](const Array* out) {
          Array result = dispatch_array<Allowed>(x, name, [&](const auto& typed) { return f(typed, parameters...); });
          require_dtype(out, result.dtype(), name);
          return result;
        });
      },
      "input"_a, keywords..., "out"_a = nb::none());
  define_method(module, name);
}

/// Two results, converted from any struct of two tensors.
struct ArrayPair {
  Array first, second;

  template <class Results>
  static ArrayPair from_struct(const Results& results) {
    const auto& [first, second] = results;
    return {first, second};
  }
};

/// Returns `results` as a named tuple with `fields`, such as "values indices". If `out` is not None, stores the results
/// in its tensors and returns those.
nb::object make_named_tuple(nb::handle module, const char* name, const char* fields, const std::vector<Array>& results,
                            nb::handle out);

inline nb::object make_named_pair(nb::handle module, const char* name, const char* fields, const ArrayPair& results,
                                  nb::handle out) {
  return make_named_tuple(module, name, fields, {results.first, results.second}, out);
}

/// `f(typed, parameters...)` returns a struct of two tensors.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class... P, class F, class... Keywords>
void define_pair_result(nb::module_& module, const char* name, const char* fields, F f, Keywords... keywords) {
  module.def(
      name,
      [=, scope = nb::handle(module)](const Input& x, P... parameters, nb::handle out) {
        const ArrayPair results = without_gil([&] {
          return dispatch_as<Allowed, ArrayPair>(name, x.dtype(), [&]<class T>(tensor::Dtype<T>) {
            return ArrayPair::from_struct(f(x.as<T>(), parameters...));
          });
        });
        return make_named_pair(scope, name, fields, results, out);
      },
      "input"_a, keywords..., "out"_a = nb::none());
  define_method(module, name);
}

/// Calls `f` on `a` and `b` as typed tensors, cast to their promoted dtype.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class F>
Array dispatch_promoted(const Array& a, const Array& b, std::string_view op, const F& f) {
  const ScalarType type = promote_types(a.dtype(), b.dtype());
  return dispatch<Allowed>(op, type,
                           [&]<class T>(tensor::Dtype<T>) { return f(cast(a, type).as<T>(), cast(b, type).as<T>()); });
}

inline constexpr const char* kValuesIndices = "values indices";

/// Returns `operand` as a typed tensor. Throws unless it has the dtype of `like`.
template <class X>
const X& require_same_dtype(const X& like, const Array& operand) {
  require_dtype(operand, like.scalar_type(), "source");
  return operand.as<typename X::value_type>();
}

/// Returns the enumerator for the string `text`. `choices` lists the valid strings in enumerator order.
template <class Enum>
Enum parse_enum(std::string_view text, std::string_view choices, const char* argument, std::string_view op) {
  return static_cast<Enum>(find_choice_index(tensor::Argument(argument).with_choices(choices), text, op));
}

}  // namespace binding
