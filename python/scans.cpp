// Scans and differences.
#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using tensor::Dim;

/// `f` is the out form, which accumulates in the dtype of its destination.
template <class F>
void define_scan(nb::module_& module, const char* name, F f) {
  module.def(
      name,
      [=](const Input& x, Dim dim, std::optional<ScalarType> dtype, nb::handle target) {
        return compute_into(target, true, name, [&](const Array* out) {
          const ScalarType type =
              dtype.value_or(out != nullptr ? out->dtype() : tensor::ops::Cumsum::description.computed_type(x.dtype()));
          const bool widens = type == tensor::kInt64 && tensor::can_cast(x.dtype(), type);
          return dispatch_array(widens ? Array(x) : cast(x, type), name,
                                [&]<class T>(const tensor::Tensor<T>& typed) -> Array {
                                  if constexpr (std::is_integral_v<T>) {
                                    if (auto int64_result = get_destination<std::int64_t>(out); widens)
                                      return f(int64_result, typed, dim);
                                  }
                                  auto result = get_destination<T>(out);
                                  return f(result, typed, dim);
                                });
        });
      },
      "input"_a, "dim"_a, nb::kw_only(), "dtype"_a = nb::none(), "out"_a = nb::none());
  define_method(module, name);
  define_in_place_by_out(module, name);
}

}  // namespace

void bind_scans(nb::module_& module) {
  define_scan(module, "cumsum", AS_LAMBDA(cumsum_out));
  define_scan(module, "cumprod", AS_LAMBDA(cumprod_out));
  define_pair_result<tensor::kRealTypes, Dim>(module, "cummax", kValuesIndices, AS_LAMBDA(cummax), "dim"_a,
                                              nb::kw_only());
  define_pair_result<tensor::kRealTypes, Dim>(module, "cummin", kValuesIndices, AS_LAMBDA(cummin), "dim"_a,
                                              nb::kw_only());
  define_result<tensor::kInexactTypes, Dim>(module, "logcumsumexp", AS_LAMBDA(logcumsumexp), "dim"_a, nb::kw_only());
  module.def(
      "diff",
      [scope = nb::handle(module)](nb::handle input, std::int64_t n, nb::handle dim_object, nb::handle prepend,
                                   nb::handle append, nb::handle target) {
        Array x = parse_array(input, "diff");
        nb::list parts;
        for (const nb::handle part : {prepend, input, append}) {
          if (!part.is_none()) parts.append(part);
        }
        if (parts.size() > 1 && n != 0) x = parse_array(scope.attr("cat")(parts, dim_object), "diff");
        const Dim dim = parse_dim(dim_object);
        return compute_into(target, true, "diff", [&](const Array* out) {
          return dispatch_array(x, "diff", [&]<class T>(const tensor::Tensor<T>& typed) {
            auto result = get_destination<T>(out);
            return diff_out(result, typed, n, dim);
          });
        });
      },
      "input"_a, "n"_a = 1, "dim"_a = -1, "prepend"_a = nb::none(), "append"_a = nb::none(), nb::kw_only(),
      "out"_a = nb::none());
  define_method(module, "diff");
}

}  // namespace binding
