// The view ops.
#include <vector>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using std::int64_t;
using tensor::Bound, tensor::Dim, tensor::Dims, tensor::IntVector, tensor::Shape;

template <class... P, class F, class... Keywords>
void define_split(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](nb::handle input, P... parameters, Dim dim) {
        const Array x = parse_lazy_array(input, name);
        nb::list chunks;
        x.visit([&](const auto& typed) {
          for (const auto& chunk_view : f(typed, parameters..., dim)) chunks.append(inherit_flags(x, chunk_view));
        });
        return nb::tuple(chunks);
      },
      "input"_a, keywords..., "dim"_a = 0);
  define_method(module, name);
}

void bind_splits(nb::module_& module) {
  define_split<int64_t>(module, "split", AS_LAMBDA(split), "split_size_or_sections"_a);
  define_split<const IntVector&>(module, "split", AS_LAMBDA(split), "split_size_or_sections"_a);
  define_split<const IntVector&>(module, "split_with_sizes", AS_LAMBDA(split_with_sizes), "split_sizes"_a);
  define_split<int64_t>(module, "chunk", AS_LAMBDA(chunk), "chunks"_a);
  define_split<const Indices&>(
      module, "tensor_split",
      [](const auto& x, const Indices& split_indices, Dim dim) { return tensor_split(x, split_indices.get(), dim); },
      "tensor_indices_or_sections"_a);
  define_split<int64_t>(module, "tensor_split", AS_LAMBDA(tensor_split), "sections"_a);
  define_split<const IntVector&>(module, "tensor_split", AS_LAMBDA(tensor_split), "indices"_a);
  define_split(module, "unbind", AS_LAMBDA(unbind));
}

/// Returns the view `f(typed)`, whose dtype differs from that of `x`.
template <const tensor::TypeSet& Allowed = SupportedTypes::set, class F>
Array reinterpret_view(const Array& x, const char* name, const F& f) {
  return inherit_flags(x, dispatch_array<Allowed>(x, name, f));
}

Array view_as_dtype(const Input& x, ScalarType type) {
  return reinterpret_view(x, "view_dtype", [&](const auto& typed) {
    return dispatch("view_dtype", type, [&](auto dtype) { return view_dtype(typed, dtype); });
  });
}

void bind_reinterpretations(nb::module_& module) {
  static constexpr tensor::TypeSet kComponentTypes{tensor::kFloat32, tensor::kFloat64};
  for (const char* name : {"view", "view_dtype"}) {
    module.def(name, view_as_dtype, "input"_a, "dtype"_a.noconvert());
    define_method(module, name);
  }
  module.def(
      "view_as_real",
      [](const Input& x) {
        return reinterpret_view<tensor::kComplexTypes>(x, "view_as_real", AS_LAMBDA(view_as_real));
      },
      "input"_a);
  module.def(
      "view_as_complex",
      [](const Input& x) {
        return reinterpret_view<kComponentTypes>(x, "view_as_complex", AS_LAMBDA(view_as_complex));
      },
      "input"_a);

  const auto get_component = [](nb::handle input, bool imaginary) {
    const Array x = parse_lazy_array(input, imaginary ? "imag" : "real");
    Array result = imaginary ? reinterpret_view<tensor::kComplexTypes>(x, "imag", AS_LAMBDA(imag))
                             : reinterpret_view(x, "real", AS_LAMBDA(real));
    result.negated = result.negated != (std::exchange(result.conjugated, false) && imaginary);
    return result;
  };
  auto type = nb::borrow<nb::class_<Array>>(module.attr("Tensor"));
  for (const bool imaginary : {false, true}) {
    const auto get = [=](nb::handle input) { return get_component(input, imaginary); };
    module.def(imaginary ? "imag" : "real", get, "input"_a);
    type.def_prop_ro(imaginary ? "imag" : "real", get);
  }
}

void bind_lazy_conj_neg(nb::module_& module) {
  const auto define = [&](const char* name, Array (*transform)(Array)) {
    module.def(name, [=](nb::handle input) { return transform(parse_lazy_array(input, name)); }, "input"_a);
    define_method(module, name);
  };
  define("conj", [](Array x) { return x.conjugated = !x.conjugated && tensor::is_complex(x.dtype()), x; });
  define("_neg_view", [](Array x) {
    if (x.dtype() == tensor::kBool) throw_unsupported_dtype("_neg_view", x.dtype());
    return x.negated = !x.negated, x;
  });
  for (const char* name : {"resolve_conj", "resolve_neg"})
    define(name, [](Array x) { return x.is_lazy() ? mark_writable(resolve_lazy_flags(x)) : x; });
}

void bind_inverses(nb::module_& module) {
  using enum tensor::InverseReturnMode;
  nb::enum_<tensor::InverseReturnMode>(module, "InverseReturnMode")
      .value("AlwaysView", AlwaysView)
      .value("NeverView", NeverView)
      .value("ViewOrScatterInverse", ViewOrScatterInverse);
  module.def(
      "view_inverse",
      [](nb::handle base_object, nb::handle view_object, const Input& updated, tensor::InverseReturnMode mode) {
        const Array base = parse_lazy_array(base_object, "view_inverse"),
                    view = parse_lazy_array(view_object, "view_inverse");
        require_dtype(updated, view.dtype(), "view_inverse");
        return without_gil([&] {
          // The inverse operates on the stored values, so undo the view's lazy flags here and restore the base's below.
          const Array values = resolve_lazy_flags(inherit_flags(view, updated));
          Array result = std::visit(
              [&]<class TypedView>(const auto& typed_base, const TypedView& typed_view) -> Array {
                return view_inverse(typed_base, typed_view, std::get<TypedView>(values.variant), mode);
              },
              base.variant, view.variant);
          result = inherit_flags(base, result);
          result.read_only = updated.read_only && result.shares_storage_with(updated);
          return result;
        });
      },
      "base"_a, "view"_a, "updated"_a, "mode"_a = ViewOrScatterInverse);

#define SCATTER(name)                                                                                         \
  [](const auto& x, const Array& src, const auto&... args) {                                                  \
    return name(x, cast(src, x.dtype()).template as<typename std::remove_cvref_t<decltype(x)>::value_type>(), \
                args...);                                                                                     \
  }
  define_copy<const Input&, Dim, int64_t>(module, "select_scatter", SCATTER(select_scatter), "src"_a, "dim"_a,
                                          "index"_a);
  define_copy<const Input&, int64_t, Dim, Dim>(module, "diagonal_scatter", SCATTER(diagonal_scatter), "src"_a,
                                               "offset"_a = 0, "dim1"_a = 0, "dim2"_a = 1);
  define_copy<const Input&, const Shape&, const Shape&, Bound>(module, "as_strided_scatter",
                                                               SCATTER(as_strided_scatter), "src"_a, "size"_a,
                                                               "stride"_a, "storage_offset"_a = nb::none());
  define_copy_with_out<void, const Input&, Dim, Bound, Bound, int64_t>(
      module, "slice_scatter",
      []<class T>(tensor::Tensor<T>& out, const auto& x, const Array& src, const auto&... args) {
        return slice_scatter_out(out, x, cast(src, x.dtype()).template as<T>(), args...);
      },
      "src"_a, "dim"_a = 0, "start"_a = nb::none(), "end"_a = nb::none(), "step"_a = 1);
}

}  // namespace

void bind_views(nb::module_& module) {
  bind_reinterpretations(module);
  bind_lazy_conj_neg(module);
  bind_splits(module);
  bind_inverses(module);
#define VIEW(name) module, #name, AS_LAMBDA(name)
  define_view(VIEW(alias));
  define_view(VIEW(detach));
  define_view(VIEW(t));
  define_view<Dim, Bound, Bound, int64_t>(VIEW(slice), "dim"_a = 0, "start"_a = nb::none(), "end"_a = nb::none(),
                                          "step"_a = 1);
  define_view<Dim, const Indices&, int64_t>(
      module, "narrow",
      [](const auto& x, Dim dim, const Indices& start, int64_t length) { return narrow(x, dim, start.get(), length); },
      "dim"_a, "start"_a, "length"_a);
  define_view<Dim, int64_t, int64_t>(VIEW(narrow), "dim"_a, "start"_a, "length"_a);
  define_view<Dim, int64_t>(VIEW(select), "dim"_a, "index"_a);
  define_view<Dim, Dim>(VIEW(transpose), "dim0"_a, "dim1"_a);
  define_view<const Dims&>(VIEW(permute), "dims"_a);
  define_view<const Dims&, const Dims&>(VIEW(movedim), "source"_a, "destination"_a);
  define_view<Dim>(VIEW(unsqueeze), "dim"_a);
  define_view<const Dims&>(VIEW(squeeze), "dim"_a = nb::none());
  define_view<const Shape&>(VIEW(expand), "size"_a);
  define_view<const Shape&>(VIEW(broadcast_to), "size"_a);
  define_view<const Input&>(
      module, "expand_as", [](const auto& x, const Array& other) { return expand(x, other.sizes()); }, "other"_a);
  define_view<int64_t, Dim, Dim>(VIEW(diagonal), "offset"_a = 0, "dim1"_a = 0, "dim2"_a = 1);
  define_view<Dim, int64_t, int64_t>(VIEW(unfold), "dimension"_a, "size"_a, "step"_a);
  define_view<const Shape&, const Shape&, Bound>(VIEW(as_strided), "size"_a, "stride"_a,
                                                 "storage_offset"_a = nb::none());
  define_view<const Shape&>(VIEW(view), "size"_a);
  define_view<const Shape&>(VIEW(reshape), "shape"_a);
  define_view<Dim, Dim>(VIEW(flatten), "start_dim"_a = 0, "end_dim"_a = -1);
  define_view<Dim, const Shape&>(VIEW(unflatten), "dim"_a, "sizes"_a);
  for (const char* name : {"permute", "squeeze", "expand", "broadcast_to", "view", "reshape"})
    allow_star_arguments(module, name);
  for (const char* name : {"as_strided", "detach", "squeeze", "t", "transpose", "unsqueeze"})
    define_in_place_view(module, name);
}

}  // namespace binding
