// Matrix products, contractions and distances.
#include <tensor/linalg.hpp>

#include "families.hpp"
#include "promoted.hpp"

namespace binding {
namespace {

using TensorArg = const Input&;
using tensor::Dim, tensor::Dims, tensor::Tensor;

template <class F>
void define_product(nb::module_& module, const char* name, const char* second, F f) {
  define_promoted<kMatmulTypes, TensorArg, TensorArg>(module, name, widen_dtype, f, "input"_a, nb::arg(second),
                                                      nb::kw_only());
  define_method(module, name);
}

template <const tensor::TypeSet& Allowed = kMatmulTypes, class F>
void define_scaled_add_product(nb::module_& module, const char* name, const char* first, const char* second, F f) {
  define_promoted<Allowed, TensorArg, TensorArg, TensorArg, Number, Number>(
      module, name, widen_dtype, f, "input"_a, nb::arg(first), nb::arg(second), nb::kw_only(), "beta"_a = nb::int_(1),
      "alpha"_a = nb::int_(1));
  define_method(module, name);
  define_in_place_by_out(module, name);
}

/// Calls `f` with the tensors of `list` as a vector of typed tensors of their promoted dtype.
template <class F>
nb::object call_on_list(const char* name, nb::handle list, nb::handle out, const F& f) {
  const std::vector<Array> arrays = parse_arrays(list, name);
  if (arrays.empty()) throw_type_error(name, "expected at least one tensor");
  Array widest = arrays[0];
  for (const Array& x : arrays) {
    if (const ScalarType type = promote_argument_dtypes(widest, x); type != widest.dtype()) widest = cast(x, type);
  }
  const auto call_typed = [&]<class T>(const Array* /*out*/, const Tensor<T>& /*widest*/) {
    std::vector<Tensor<T>> typed;
    typed.reserve(arrays.size());
    for (const Array& x : arrays) typed.push_back(cast_argument<T>(x));
    return f(typed);
  };
  return call_promoted<kMatmulTypes>(name, widen_dtype, call_typed, out, widest);
}

void bind_contractions(nb::module_& module) {
  module.def("einsum", [](std::string_view equation, const nb::args& operands) {
    return call_on_list("einsum", operands, nb::none(),
                        [&](const auto& typed) { return tensor::einsum(equation, typed); });
  });
  module.def(
      "chain_matmul",
      [](const nb::args& matrices, nb::handle out) {
        return call_on_list("chain_matmul", matrices, out, AS_LAMBDA(chain_matmul));
      },
      "matrices"_a, "out"_a = nb::none());
  module.def(
      "tensordot",
      [](TensorArg a, TensorArg b, nb::handle dims, nb::handle out) {
        if (!is_tuple_or_list(dims))
          return call_promoted<kMatmulTypes>("tensordot", widen_dtype, NO_OUT_LAMBDA(tensordot), out, a, b,
                                             parse_integer(dims, "tensordot"));
        if (nb::len(dims) != 2)
          throw_type_error("tensordot", "expected dims to be an integer or 2 lists, got a sequence of length " +
                                            std::to_string(nb::len(dims)));
        return call_promoted<kMatmulTypes>("tensordot", widen_dtype, NO_OUT_LAMBDA(tensordot), out, a, b,
                                           parse_dims(dims[0]), parse_dims(dims[1]));
      },
      "a"_a, "b"_a, "dims"_a = 2, "out"_a = nb::none());
  module.def(
      "linear",
      [](TensorArg input, TensorArg weight, nb::handle bias, nb::handle out) {
        if (bias.is_none())
          return call_promoted<kMatmulTypes>("linear", widen_dtype, OUT_FORM_LAMBDA(linear), out, input, weight);
        return call_promoted<kMatmulTypes>("linear", widen_dtype, OUT_FORM_LAMBDA(linear), out, input, weight,
                                           Input(bias));
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "out"_a = nb::none());
  module.def(
      "bilinear",
      [](TensorArg first, TensorArg second, TensorArg weight, nb::handle bias) {
        if (bias.is_none())
          return call_promoted<kMatmulTypes>("bilinear", widen_dtype, NO_OUT_LAMBDA(bilinear), nb::none(), first,
                                             second, weight);
        return call_promoted<kMatmulTypes>("bilinear", widen_dtype, NO_OUT_LAMBDA(bilinear), nb::none(), first, second,
                                           weight, Input(bias));
      },
      "input1"_a, "input2"_a, "weight"_a, "bias"_a = nb::none());
  define_promoted<kMatmulTypes, TensorArg, std::int64_t>(module, "matrix_power", widen_dtype,
                                                         NO_OUT_LAMBDA(matrix_power), "input"_a, "n"_a, nb::kw_only());
  define_method(module, "matrix_power");
}

void bind_distances(nb::module_& module) {
  static constexpr tensor::TypeSet kReal{tensor::kFloat32, tensor::kFloat64};
  const auto cdist = [](const Array* /*out*/, const auto& x1, const auto& x2, double p, std::string_view mode) {
    constexpr std::string_view kModes =
        "use_mm_for_euclid_dist_if_necessary use_mm_for_euclid_dist donot_use_mm_for_euclid_dist";
    return tensor::cdist(x1, x2, p, parse_enum<tensor::ComputeMode>(mode, kModes, "compute_mode", "cdist"));
  };
  define_promoted<kReal, TensorArg, TensorArg, double, std::string_view>(
      module, "cdist", widen_dtype, cdist, "x1"_a, "x2"_a, "p"_a = 2,
      "compute_mode"_a = "use_mm_for_euclid_dist_if_necessary", nb::kw_only());
  define_promoted<kReal, TensorArg, double>(module, "pdist", widen_dtype, NO_OUT_LAMBDA(pdist), "input"_a, "p"_a = 2,
                                            nb::kw_only());
  define_promoted<kReal, TensorArg, TensorArg, Dim, double>(module, "cosine_similarity", widen_dtype,
                                                            NO_OUT_LAMBDA(cosine_similarity), "x1"_a, "x2"_a,
                                                            "dim"_a = 1, "eps"_a = 1e-8, nb::kw_only());
  module.def(
      "pairwise_distance",
      [scope = nb::handle(module)](nb::handle x1, nb::handle x2, double p, double eps, bool keepdim) {
        return scope.attr("norm")(scope.attr("add")(scope.attr("sub")(x1, x2), eps), p, -1, keepdim);
      },
      "x1"_a, "x2"_a, "p"_a = 2, "eps"_a = 1e-6, "keepdim"_a = false);
}

}  // namespace

void bind_products(nb::module_& module) {
  define_product(module, "matmul", "other", OUT_FORM_LAMBDA(matmul));
  define_product(module, "mm", "mat2", OUT_FORM_LAMBDA(mm));
  define_product(module, "mv", "vec", OUT_FORM_LAMBDA(mv));
  define_product(module, "bmm", "mat2", OUT_FORM_LAMBDA(bmm));
  define_scaled_add_product(module, "addmm", "mat1", "mat2", OUT_FORM_LAMBDA(addmm));
  define_scaled_add_product(module, "addmv", "mat", "vec", OUT_FORM_LAMBDA(addmv));
  define_scaled_add_product(module, "baddbmm", "batch1", "batch2", OUT_FORM_LAMBDA(baddbmm));
  define_scaled_add_product(module, "addbmm", "batch1", "batch2", OUT_FORM_LAMBDA(addbmm));

  static constexpr tensor::TypeSet kWithBool = kMatmulTypes | tensor::TypeSet{tensor::kBool};
  define_scaled_add_product<kWithBool>(module, "addr", "vec1", "vec2", OUT_FORM_LAMBDA(addr));
  define_promoted<kWithBool, TensorArg, TensorArg>(module, "outer", widen_dtype, OUT_FORM_LAMBDA(outer), "input"_a,
                                                   "vec2"_a, nb::kw_only());
  define_promoted<kWithBool, TensorArg, TensorArg>(module, "kron", widen_dtype, OUT_FORM_LAMBDA(kron), "input"_a,
                                                   "other"_a, nb::kw_only());
  const auto cross = [](const Array* out, const auto& a, const auto& b, const Dims& dim) {
    return OUT_FORM_LAMBDA(cross)(out, a, b, get_optional_dim(dim));
  };
  define_promoted<kMatmulTypes, TensorArg, TensorArg, const Dims&>(module, "cross", widen_dtype, cross, "input"_a,
                                                                   "other"_a, "dim"_a = nb::none(), nb::kw_only());
  for (const char* name : {"outer", "kron", "cross"}) define_method(module, name);
  bind_contractions(module);
  bind_distances(module);
}

}  // namespace binding
