// Sums, products, extrema and logical reductions.
#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using tensor::Dims, tensor::kInexactTypes, tensor::kRealTypes;

/// Defines a reduction that first casts its input to `dtype`, or to the dtype of `out`.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class F>
void define_with_dtype(nb::module_& module, const char* name, F f) {
  module.def(
      name,
      [=](const Input& x, const Dims& dim, bool keepdim, std::optional<ScalarType> dtype, nb::handle target) {
        return compute_into(target, true, name, [&](const Array* out) {
          const auto type = dtype || out == nullptr ? dtype : out->dtype();
          const Array result = dispatch_array<Allowed>(cast(x, type.value_or(x.dtype())), name,
                                                       [&](const auto& typed) { return f(typed, dim, keepdim); });
          return cast(result, type.value_or(result.dtype()));
        });
      },
      "input"_a, "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only(), "dtype"_a = nb::none(),
      "out"_a = nb::none());
  define_method(module, name);
}

template <class ReduceAll, class ReduceDim>
void define_extremum(nb::module_& module, const char* name, const char* pointwise, ReduceAll reduce_all,
                     ReduceDim reduce_dim) {
  module.def(
      name,
      [=, scope = nb::handle(module)](nb::handle input, const Input& other, nb::handle out) {
        return scope.attr(pointwise)(input, Array(other), "out"_a = out);
      },
      "input"_a, "other"_a, nb::kw_only(), "out"_a = nb::none());
  define_pair_result<kRealTypes, tensor::Dim, bool>(module, name, kValuesIndices, reduce_dim, "dim"_a,
                                                    "keepdim"_a = false, nb::kw_only());
  define_result<kRealTypes>(module, name, reduce_all, nb::kw_only());
}

/// Unlike the other reductions, PyTorch's `any` and `all` reduce no dimension when `dim` is an empty list.
template <class F>
void define_logical_reduction(nb::module_& module, const char* name, F f) {
  define_result<SupportedTypes::set, const Dims&, bool>(
      module, name,
      [=](const auto& x, const Dims& dim, bool keepdim) {
        return dim.is_empty_list() ? f(unsqueeze(x, 0), 0, false) : f(x, dim, keepdim);
      },
      "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only());
}

}  // namespace

void bind_reductions(nb::module_& module) {
#define OP(name) module, #name, AS_LAMBDA(name)
#define DIMS "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only()
  define_with_dtype(OP(sum));
  define_with_dtype(OP(prod));
  define_with_dtype(module, "nansum", [](const auto& x, const Dims& dim, bool keepdim) {
    if constexpr (kInexactTypes.contains(std::remove_cvref_t<decltype(x)>::scalar_type()))
      return nansum(x, dim, keepdim);
    else
      return sum(x, dim, keepdim);
  });
  define_with_dtype<kInexactTypes>(OP(mean));
  define_with_dtype<kInexactTypes>(OP(nanmean));
  define_result<kRealTypes, const Dims&, bool>(OP(amax), DIMS);
  define_result<kRealTypes, const Dims&, bool>(OP(amin), DIMS);
  define_pair_result<kRealTypes, const Dims&, bool>(module, "aminmax", "min max", AS_LAMBDA(aminmax), DIMS);
#define ARG(name) \
  module, #name, [](const auto& x, const Dims& dim, bool keepdim) { return name(x, get_optional_dim(dim), keepdim); }
  define_result<kRealTypes, const Dims&, bool>(ARG(argmax), DIMS);
  define_result<kRealTypes, const Dims&, bool>(ARG(argmin), DIMS);
  define_extremum(module, "max", "maximum", AS_LAMBDA(amax), AS_LAMBDA(max));
  define_extremum(module, "min", "minimum", AS_LAMBDA(amin), AS_LAMBDA(min));
  define_logical_reduction(OP(all));
  define_logical_reduction(OP(any));
  define_copy<const Dims&>(OP(count_nonzero), "dim"_a = nb::none());
  define_copy(OP(trace));

  define_result<SupportedTypes::set, const Input&>(
      module, "dot", [](const auto& x, const Array& y) { return dot(x, require_same_dtype(x, y)); }, "tensor"_a,
      nb::kw_only());
  define_result<SupportedTypes::set, const Input&>(
      module, "vdot", [](const auto& x, const Array& y) { return vdot(x, require_same_dtype(x, y)); }, "other"_a,
      nb::kw_only());
  const auto call_predicate = [](const Array& a, const Array& b, const char* name, const auto& f) {
    const ScalarType type = promote_types(a.dtype(), b.dtype());
    return without_gil([&] {
      return dispatch_as<SupportedTypes::set, bool>(
          name, type, [&]<class T>(tensor::Dtype<T>) { return f(cast(a, type).as<T>(), cast(b, type).as<T>()); });
    });
  };
  module.def(
      "equal", [=](const Input& a, const Input& b) { return call_predicate(a, b, "equal", AS_LAMBDA(equal)); },
      "input"_a, "other"_a);
  module.def(
      "allclose",
      [=](const Input& a, const Input& b, double rtol, double atol, bool equal_nan) {
        return call_predicate(a, b, "allclose",
                              [=](const auto& x, const auto& y) { return allclose(x, y, rtol, atol, equal_nan); });
      },
      "input"_a, "other"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false);
  define_method(module, "equal");
  define_method(module, "allclose");
}

}  // namespace binding
