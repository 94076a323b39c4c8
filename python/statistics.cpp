// Variances, norms, softmax and logsumexp.
#include <nanobind/stl/string_view.h>

#include <tensor/linalg.hpp>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using tensor::Dim, tensor::Dims, tensor::kFloatTypes, tensor::kInexactTypes;
using OptionalDtype = std::optional<ScalarType>;

Array cast_if_requested(const Array& x, OptionalDtype dtype) { return cast(x, dtype.value_or(x.dtype())); }
Array cast_to_inexact(const Array& x) { return kInexactTypes.contains(x.dtype()) ? x : cast(x, tensor::kFloat32); }

template <class F, class WithMean>
void define_variance(nb::module_& module, const char* name, const char* with_mean_name, const char* fields, F f,
                     WithMean with_mean) {
  const auto wrap_correction = [](auto op) {
    return [=](const auto& x, const Dims& dim, std::optional<bool> unbiased, bool keepdim,
               std::optional<double> correction) {
      return op(x, dim, correction.value_or(unbiased.value_or(true) ? 1 : 0), keepdim);
    };
  };
#define VARIANCE kInexactTypes, const Dims&, std::optional<bool>, bool, std::optional<double>
#define KEYWORDS \
  "dim"_a = nb::none(), "unbiased"_a = nb::none(), "keepdim"_a = false, nb::kw_only(), "correction"_a = nb::none()
  define_result<VARIANCE>(module, name, wrap_correction(f), KEYWORDS);
  define_pair_result<VARIANCE>(module, with_mean_name, fields, wrap_correction(with_mean), KEYWORDS);
  for (const char* function_name : {name, with_mean_name})
    module.def(function_name,
               [=, scope = nb::handle(module)](nb::handle input, bool unbiased, const nb::kwargs& keywords) {
                 return scope.attr(function_name)(input, nb::none(), unbiased, **keywords);
               });
}

nb::object compute_p_norm(const Array& x, double p, const Dims& dim, bool keepdim, OptionalDtype dtype,
                          nb::handle target) {
  return compute_into(target, true, "norm", [&](const Array* /*out*/) {
    return dispatch_array<kInexactTypes>(cast_if_requested(x, dtype), "norm",
                                         [&](const auto& typed) { return norm(typed, p, dim, keepdim); });
  });
}

void bind_vector_norms(nb::module_& module) {
  module.def(
      "norm",
      [scope = nb::handle(module)](const Input& x, nb::handle p, nb::handle dim_object, bool keepdim, nb::handle target,
                                   OptionalDtype dtype) {
        const Dims dim = parse_dims(dim_object);
        if (!nb::isinstance<nb::str>(p))
          return compute_p_norm(x, p.is_none() ? 2 : to_complex(parse_number(p, "norm")).real(), dim, keepdim, dtype,
                                target);
        const auto kind = parse_enum<tensor::MatrixNorm>(nb::cast<std::string_view>(p), "fro nuc", "p", "norm");
        if (kind == tensor::MatrixNorm::Fro) return compute_p_norm(x, 2, dim, keepdim, dtype, target);
        return scope.attr("nuclear_norm")(cast_if_requested(x, dtype), dim_object, keepdim, "out"_a = target);
      },
      "input"_a, "p"_a = nb::none(), "dim"_a = nb::none(), "keepdim"_a = false, "out"_a = nb::none(),
      "dtype"_a = nb::none());
  define_method(module, "norm");
  module.def_submodule("linalg").def(
      "vector_norm",
      [](const Input& x, double ord, const Dims& dim, bool keepdim, OptionalDtype dtype, nb::handle out) {
        return compute_p_norm(x, ord, dim, keepdim, dtype, out);
      },
      "x"_a, "ord"_a = 2, "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only(), "dtype"_a = nb::none(),
      "out"_a = nb::none());
  define_result<kInexactTypes, const Dims&, bool>(module, "frobenius_norm", AS_LAMBDA(frobenius_norm),
                                                  "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only());
  define_result<kInexactTypes, double, Dim>(module, "norm_except_dim", AS_LAMBDA(norm_except_dim), "pow"_a = 2,
                                            "dim"_a = 0, nb::kw_only());
  module.def(
      "dist",
      [scope = nb::handle(module)](nb::handle input, nb::handle other, double p) {
        return scope.attr("norm")(scope.attr("sub")(input, other), p);
      },
      "input"_a, "other"_a, "p"_a = 2);
  define_method(module, "dist");
  define_result<kInexactTypes, double, Dim, double>(module, "renorm", AS_LAMBDA(renorm), "p"_a, "dim"_a, "maxnorm"_a,
                                                    nb::kw_only());
  define_in_place_by_out(module, "renorm");
}

template <class F>
void define_softmax(nb::module_& module, const char* name, F f) {
  module.def(
      name,
      [=](const Input& x, Dim dim, OptionalDtype dtype, nb::handle target) {
        return compute_into(target, true, name, [&](const Array* out) {
          return dispatch_array<kFloatTypes>(cast_if_requested(x, dtype), name,
                                             [&]<class T>(const tensor::Tensor<T>& typed) {
                                               auto result = get_destination<T>(out);
                                               return f(result, typed, dim);
                                             });
        });
      },
      "input"_a, "dim"_a, "dtype"_a = nb::none(), nb::kw_only(), "out"_a = nb::none());
  define_method(module, name);
}

}  // namespace

void bind_statistics(nb::module_& module) {
  define_variance(module, "var", "var_mean", "var mean", AS_LAMBDA(var), AS_LAMBDA(var_mean));
  define_variance(module, "std", "std_mean", "std mean", AS_LAMBDA(std), AS_LAMBDA(std_mean));
  bind_vector_norms(module);
  define_softmax(module, "softmax", AS_LAMBDA(softmax_out));
  define_softmax(module, "log_softmax", AS_LAMBDA(log_softmax_out));
  module.def(
      "logsumexp",
      [](const Input& x, const Dims& dim, bool keepdim, nb::handle target) {
        return compute_into(target, true, "logsumexp", [&](const Array* /*out*/) {
          return dispatch_array<kInexactTypes>(cast_to_inexact(x), "logsumexp",
                                               [&](const auto& typed) { return logsumexp(typed, dim, keepdim); });
        });
      },
      "input"_a, "dim"_a, "keepdim"_a = false, nb::kw_only(), "out"_a = nb::none());
  define_method(module, "logsumexp");
  module.def(
      "trapz",
      [](const Input& y, nb::handle x, double dx, Dim dim) {
        if (y.dtype() == tensor::kBool) throw_unsupported_dtype("trapz", y.dtype());
        const auto points = x.is_none() ? std::nullopt : std::optional(parse_array(x, "trapz"));
        return without_gil([&] {
          if (!points)
            return dispatch_array<kInexactTypes>(cast_to_inexact(y), "trapz",
                                                 [&](const auto& typed_y) { return trapz(typed_y, dx, dim); });
          return dispatch_promoted<kInexactTypes>(
              cast_to_inexact(cast(y, promote_types(y.dtype(), points->dtype()))), *points, "trapz",
              [&](const auto& typed_y, const auto& typed_x) { return trapz(typed_y, typed_x, dim); });
        });
      },
      "y"_a, "x"_a = nb::none(), nb::kw_only(), "dx"_a = 1, "dim"_a = -1);
}

}  // namespace binding
