// The ops that join, rearrange and pad, and those on lists of tensors.
#include <nanobind/stl/string_view.h>

#include <vector>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using std::int64_t;
using tensor::Bound, tensor::Dim, tensor::Dims, tensor::IntVector, tensor::Shape;

/// Calls `f` with `arrays` as a vector of typed tensors of their promoted dtype.
template <class F>
Array dispatch_list(const std::vector<Array>& arrays, std::string_view op, const F& f) {
  tensor::CommonType common;
  for (const Array& x : arrays) common.add({x.dtype(), false});
  return dispatch(op, common.type(), [&]<class T>(tensor::Dtype<T> dtype) {
    std::vector<tensor::Tensor<T>> list;
    for (const Array& x : arrays) list.push_back(cast(x, dtype).template as<T>());
    return f(list);
  });
}

template <class... P, class F, class... Keywords>
void define_join(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](nb::handle tensors, P... parameters, nb::handle target) {
        const std::vector<Array> arrays = parse_arrays(tensors, name);
        return compute_into(target, true, name, [&](const Array* out) {
          return dispatch_list(arrays, name, [&]<class T>(const std::vector<tensor::Tensor<T>>& list) {
            auto result = get_destination<T>(out);
            return f(result, list, parameters...);
          });
        });
      },
      "tensors"_a, keywords..., nb::kw_only(), "out"_a = nb::none());
}

/// Implements an op that returns a view of each tensor. Their dtypes may differ, so `f` receives their shape views.
template <class F>
nb::tuple map_views(nb::handle tensors, std::string_view op, const F& f) {
  const std::vector<Array> arrays = parse_arrays(tensors, op);
  std::vector<Array::ShapeView> shape_views;
  for (const Array& x : arrays) shape_views.push_back(x.get_shape_view());
  nb::list results;
  for (std::size_t i = 0; const Array::ShapeView& result_view : f(shape_views)) {
    const Array& x = arrays[i++];
    const Array result = dispatch_array(
        x, op, [&](const auto& typed) { return as_strided(typed, result_view.sizes(), result_view.strides()); });
    results.append(inherit_flags(x, with_names(result, result_view.names())));
  }
  return nb::tuple(results);
}

void bind_lists(nb::module_& module) {
  define_join<Dim>(module, "cat", AS_LAMBDA(cat_out), "dim"_a = 0);
  define_join<Dim>(module, "stack", AS_LAMBDA(stack_out), "dim"_a = 0);
  define_join(module, "hstack", AS_LAMBDA(hstack_out));
  define_join(module, "vstack", AS_LAMBDA(vstack_out));
  module.def("cartesian_prod", [](const nb::args& tensors) {
    return without_gil([arrays = parse_arrays(tensors, "cartesian_prod")] {
      return dispatch_list(arrays, "cartesian_prod", AS_LAMBDA(cartesian_prod));
    });
  });
  module.def("broadcast_tensors", [](const nb::args& tensors) {
    return map_views(tensors, "broadcast_tensors", AS_LAMBDA(broadcast_tensors));
  });
  module.def("align_tensors",
             [](const nb::args& tensors) { return map_views(tensors, "align_tensors", AS_LAMBDA(align_tensors)); });
  module.def(
      "meshgrid",
      [](const nb::args& tensors, std::optional<std::string_view> indexing) {
        const auto order = parse_enum<tensor::GridIndexing>(indexing.value_or("ij"), "ij xy", "indexing", "meshgrid");
        return map_views(tensors, "meshgrid", [=](const auto& list) { return meshgrid(list, order); });
      },
      "tensors"_a, "indexing"_a = nb::none());
}

void bind_padding(nb::module_& module) {
  const auto apply_padding = [](nb::handle input, const IntVector& amounts, std::string_view mode, nb::handle value) {
    const Array x = parse_array(input, "pad");
    const Array fill_value = cast_number(value.is_none() ? false : parse_number(value, "pad"), x.dtype(), "pad");
    const auto pad_mode = parse_enum<tensor::PadMode>(mode, "constant reflect replicate circular", "mode", "pad");
    return without_gil([&] {
      return dispatch_array(x, "pad", [&](const auto& typed) {
        return pad(typed, amounts, pad_mode, require_same_dtype(typed, fill_value).item());
      });
    });
  };
  module.def("pad", apply_padding, "input"_a, "pad"_a, "mode"_a = "constant", "value"_a = nb::none());
  module.def(
      "constant_pad_nd",
      [=](nb::handle input, const IntVector& amounts, nb::handle value) {
        return apply_padding(input, amounts, "constant", value);
      },
      "input"_a, "pad"_a, "value"_a = 0);
}

}  // namespace

void bind_shapes(nb::module_& module) {
  bind_lists(module);
  bind_padding(module);
#define OP(name) module, #name, AS_LAMBDA(name)
  define_copy<const Dims&>(OP(flip), "dims"_a);
  define_copy<int64_t, const Dims&>(OP(rot90), "k"_a = 1, "dims"_a = nb::make_tuple(0, 1));
  define_copy<const Shape&, const Dims&>(OP(roll), "shifts"_a, "dims"_a = nb::none());
  define_copy<const Shape&>(OP(repeat), "repeats"_a);
  define_copy<const Shape&>(OP(tile), "dims"_a);
  for (const char* name : {"flip", "repeat", "tile"}) allow_star_arguments(module, name);
  define_copy<const Indices&, const Dims&, Bound>(
      module, "repeat_interleave",
      [](const auto& x, const Indices& repeats, const Dims& dim, Bound size) {
        return repeat_interleave(x, repeats.get(), get_optional_dim(dim), size);
      },
      "repeats"_a, "dim"_a = nb::none(), "output_size"_a = nb::none());
  define_copy<int64_t, const Dims&, Bound>(
      module, "repeat_interleave",
      [](const auto& x, int64_t repeats, const Dims& dim, Bound size) {
        return repeat_interleave(x, repeats, get_optional_dim(dim), size);
      },
      "repeats"_a, "dim"_a = nb::none(), "output_size"_a = nb::none());
  static constexpr tensor::TypeSet kCounts{tensor::kInt32, tensor::kInt64};
  module.def(
      "repeat_interleave",
      [](const Input& repeats) {
        return without_gil(
            [&] { return dispatch_array<kCounts>(repeats, "repeat_interleave", AS_LAMBDA(repeat_interleave)); });
      },
      "repeats"_a);
  define_copy<int64_t, bool>(OP(combinations), "r"_a = 2, "with_replacement"_a = false);

  define_copy<int64_t, Dim, Dim>(OP(diag_embed), "offset"_a = 0, "dim1"_a = -2, "dim2"_a = -1);
  define_copy<int64_t>(OP(diagflat), "offset"_a = 0);
  define_copy_with_out<void, int64_t>(module, "diag", AS_LAMBDA(diag_out), "diagonal"_a = 0);
  define_copy_with_out<void, int64_t>(module, "tril", AS_LAMBDA(tril_out), "diagonal"_a = 0);
  define_copy_with_out<void, int64_t>(module, "triu", AS_LAMBDA(triu_out), "diagonal"_a = 0);
  define_in_place<int64_t>(OP(tril_), "diagonal"_a = 0);
  define_in_place<int64_t>(OP(triu_), "diagonal"_a = 0);
}

}  // namespace binding
