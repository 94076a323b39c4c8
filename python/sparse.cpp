// The class SparseTensor and its ops, in four dtypes.
#include <nanobind/stl/string.h>

#include <sstream>
#include <tensor/sparse.hpp>

#include "families.hpp"
#include "options.hpp"
#include "promoted.hpp"

namespace binding {
namespace {

using tensor::Shape, tensor::SparseCoo, tensor::SparseCsc, tensor::SparseCsr, tensor::SparseTensor;

template <class... T>
using AnyLayout =
    std::variant<SparseTensor<T, SparseCoo>..., SparseTensor<T, SparseCsr>..., SparseTensor<T, SparseCsc>...>;
constexpr tensor::TypeSet kSparseTypes{tensor::kInt64, tensor::kFloat32, tensor::kFloat64, tensor::kComplex128};

struct Sparse {
  AnyLayout<std::int64_t, float, double, std::complex<double>> variant;

  template <class T, class Layout>
  Sparse(const SparseTensor<T, Layout>& x) : variant(x) {}

  /// Calls `f(typed)` without the GIL.
  template <class Result, class F>
  Result visit_without_gil(const F& f) const {
    return without_gil([&] { return std::visit([&](const auto& x) -> Result { return f(x); }, variant); });
  }
  Array values() const {
    return std::visit([](const auto& x) -> Array { return x._values(); }, variant);
  }
};

template <class F>
Sparse create_sparse(const Array& x, const char* op, const F& f) {
  return without_gil([&] {
    return dispatch_as<kSparseTypes, Sparse>(op, x.dtype(), [&]<class T>(tensor::Dtype<T>) { return f(x.as<T>()); });
  });
}

/// Returns `operand` as a typed tensor. Throws unless it has the dtype of `like`.
template <class X>
const auto& get_dense_operand(const X& like, const Array& operand) {
  require_dtype(operand, like.scalar_type(), "dense operand");
  return operand.as<typename X::value_type>();
}

template <class T, class Layout>
SparseTensor<T, Layout> convert_sparse_operand(const SparseTensor<T, Layout>& like, const Sparse& operand) {
  require_dtype(operand.values(), like.scalar_type(), "sparse operand");
  const auto convert_layout = [](const auto& x) {
    if constexpr (std::is_same_v<Layout, SparseCoo>)
      return x.to_sparse();
    else if constexpr (std::is_same_v<Layout, SparseCsr>)
      return x.to_sparse_csr();
    else
      return x.to_sparse_csc();
  };
  if (const auto* coo = std::get_if<SparseTensor<T>>(&operand.variant)) return convert_layout(*coo);
  if (const auto* csr = std::get_if<SparseTensor<T, SparseCsr>>(&operand.variant)) return convert_layout(*csr);
  return convert_layout(std::get<SparseTensor<T, SparseCsc>>(operand.variant));
}

/// Calls `f` on `x` converted to COO, for the ops that support only that layout.
template <class F>
Sparse apply_to_coo(const Sparse& x, const F& f) {
  return x.visit_without_gil<Sparse>([&](const auto& typed) { return f(typed.to_sparse()); });
}

template <class X>
auto parse_factor_like(const X& /*like*/, nb::handle number) {
  const nb::gil_scoped_acquire gil;
  return cast_argument<typename X::value_type>(parse_number(number, "scale factor"));
}

template <class Layout, class F>
auto make_component_getter(const char* name, F f) {
  return [=](const Sparse& x) {
    return std::visit(
        [&]<class X>(const X& typed) -> Array {
          if constexpr (std::is_same_v<typename X::layout_type, Layout>)
            return clone(f(typed));  // Copy it: another library could write through a read-only view.
          else
            throw_type_error(name, "not defined for this sparse layout");
        },
        x.variant);
  };
}

#define ON_SPARSE(Result, ...) x.visit_without_gil<Result>([&](const auto& a) { return __VA_ARGS__; })
#define UNARY(name, Result) def(#name, [](const Sparse& x) { return ON_SPARSE(Result, a.name()); })
#define QUERY(name) \
  def(#name, [](const Sparse& x) { return std::visit([](const auto& a) { return a.name(); }, x.variant); })
#define COMPONENT(name, Layout) def(#name, make_component_getter<Layout>(#name, AS_LAMBDA(name)))
#define WITH_SPARSE(method, name) \
  def(method, [](const Sparse& x, const Sparse& y) { return ON_SPARSE(Sparse, name(a, convert_sparse_operand(a, y))); })

void bind_class(nb::module_& module) {
  nb::class_<Sparse>(module, "SparseTensor")
      .def_prop_ro("dtype", [](const Sparse& x) { return x.values().dtype(); })
      .def_prop_ro("shape", [](const Sparse& x) { return to_tuple(ON_SPARSE(Shape, a.sizes())); })
      .def_prop_ro(
          "layout",
          [](const Sparse& x) { return Layout(1 + 3 * x.variant.index() / std::variant_size_v<decltype(x.variant)>); })
      .def("__repr__", [](const Sparse& x) { return ON_SPARSE(std::string, (std::ostringstream() << a).str()); })
      .QUERY(_nnz)
      .QUERY(sparse_dim)
      .QUERY(dense_dim)
      .QUERY(is_coalesced)
      .COMPONENT(indices, SparseCoo)
      .COMPONENT(_indices, SparseCoo)
      .COMPONENT(crow_indices, SparseCsr)
      .COMPONENT(col_indices, SparseCsr)
      .COMPONENT(ccol_indices, SparseCsc)
      .COMPONENT(row_indices, SparseCsc)
      .UNARY(values, Array)
      .UNARY(_values, Array)
      .UNARY(to_dense, Array)
      .UNARY(coalesce, Sparse)
      .UNARY(clone, Sparse)
      .UNARY(t, Sparse)
      .UNARY(to_sparse, Sparse)
      .UNARY(to_sparse_csr, Sparse)
      .UNARY(to_sparse_csc, Sparse)
      .def("with_values",
           [](const Sparse& x, const Input& values) {
             return ON_SPARSE(Sparse, a.with_values(get_dense_operand(a, values)));
           })
      .WITH_SPARSE("__add__", add)
      .WITH_SPARSE("__sub__", sub)
      .WITH_SPARSE("__mul__", mul)
      .WITH_SPARSE("__matmul__", mm)
      .def("__mul__", [](const Sparse& x, const Input& y) { return ON_SPARSE(Sparse, a * get_dense_operand(a, y)); })
      .def("__matmul__",
           [](const Sparse& x, const Input& y) { return ON_SPARSE(Array, matmul(a, get_dense_operand(a, y))); })
      .def("__rmatmul__",
           [](const Sparse& x, const Input& y) { return ON_SPARSE(Array, matmul(get_dense_operand(a, y), a)); });
}

#define COMPRESSED_FACTORY(name, offsets, indices)                                                             \
  module.def(                                                                                                  \
      #name,                                                                                                   \
      [](const Indices& first, const Indices& second, const Input& values, const std::optional<Shape>& size) { \
        return create_sparse(values, #name, [&](const auto& typed) {                                           \
          return size ? tensor::name(first.get(), second.get(), typed, *size)                                  \
                      : tensor::name(first.get(), second.get(), typed);                                        \
        });                                                                                                    \
      },                                                                                                       \
      nb::arg(#offsets), nb::arg(#indices), "values"_a, "size"_a = nb::none())

void bind_conversions(nb::module_& module) {
  module.def(
      "sparse_coo_tensor",
      [](const Indices& indices, const Input& values, const std::optional<Shape>& size) {
        return create_sparse(values, "sparse_coo_tensor", [&](const auto& typed) {
          return size ? sparse_coo_tensor(indices.get(), typed, *size) : sparse_coo_tensor(indices.get(), typed);
        });
      },
      "indices"_a, "values"_a, "size"_a = nb::none());
  COMPRESSED_FACTORY(sparse_csr_tensor, crow_indices, col_indices);
  COMPRESSED_FACTORY(sparse_csc_tensor, ccol_indices, row_indices);
  module.def(
      "to_sparse",
      [](const Input& x, tensor::Bound sparse_dim) {
        return create_sparse(x, "to_sparse", [&](const auto& typed) { return to_sparse(typed, sparse_dim); });
      },
      "input"_a, "sparse_dim"_a = nb::none());
  module.def("to_sparse_csr",
             [](const Input& x) { return create_sparse(x, "to_sparse_csr", AS_LAMBDA(to_sparse_csr)); });
  module.def("to_sparse_csc",
             [](const Input& x) { return create_sparse(x, "to_sparse_csc", AS_LAMBDA(to_sparse_csc)); });
  for (const char* name : {"to_sparse", "to_sparse_csr", "to_sparse_csc"}) define_method(module, name);
  module.def("_sparse_broadcast_to", [](const Sparse& x, const Shape& size) {
    return apply_to_coo(x, [&](const auto& a) { return _sparse_broadcast_to(a, size); });
  });
}

#define WITH_DENSE(name)                                                                     \
  module.def(#name, [](const Sparse& x, const Input& y) {                                    \
    return apply_to_coo(x, [&](const auto& a) { return name(a, get_dense_operand(a, y)); }); \
  })

void bind_sums_and_products(nb::module_& module) {
  WITH_DENSE(hspmm);
  WITH_DENSE(smm);
  module.def(
      "sspaddmm",
      [](const Sparse& input, const Sparse& x, const Input& y, nb::handle beta, nb::handle alpha) {
        return apply_to_coo(x, [&](const auto& a) {
          return sspaddmm(convert_sparse_operand(a, input), a, get_dense_operand(a, y), parse_factor_like(a, beta),
                          parse_factor_like(a, alpha));
        });
      },
      "input"_a, "mat1"_a, "mat2"_a, "beta"_a = 1, "alpha"_a = 1);

  nb::module_ sparse = module.def_submodule("sparse");
  sparse.def("mm", [](nb::handle a, nb::handle b) {
    return nb::isinstance<Sparse>(a) ? a.attr("__matmul__")(b) : b.attr("__rmatmul__")(a);
  });
  sparse.def(
      "addmm",
      [](const Input& input, const Sparse& x, const Input& y, nb::handle beta, nb::handle alpha) {
        return ON_SPARSE(Array, addmm(get_dense_operand(a, input), a, get_dense_operand(a, y),
                                      parse_factor_like(a, beta), parse_factor_like(a, alpha)));
      },
      "mat"_a, "mat1"_a, "mat2"_a, "beta"_a = 1, "alpha"_a = 1);
  sparse.def(
      "sum",
      [](const Sparse& x, const tensor::Dims& dim) {
        if (dim.size() == 0) return nb::cast(ON_SPARSE(Array, sum(a)));
        const nb::object result = nb::cast(ON_SPARSE(Sparse, sum(a, dim)));
        return nb::cast<int>(result.attr("sparse_dim")()) == 0 ? result.attr("to_dense")() : result;
      },
      "input"_a, "dim"_a = nb::none());
}

}  // namespace

std::optional<nb::object> try_sparse_zeros(std::string_view op, const Shape& sizes, nb::kwargs& keywords) {
  Layout layout = Layout::Strided;
  if (op == "ones" || !keywords.contains("layout") || !nb::try_cast(keywords["layout"], layout) ||
      layout == Layout::Strided)
    return {};
  pop_keyword(keywords, "layout");
  const ScalarType type = Options(op, keywords).dtype.value_or(tensor::kFloat32);
  return nb::cast(dispatch_as<kSparseTypes, Sparse>(op, type, [&](auto dtype) -> Sparse {
    if (layout == Layout::SparseCoo) return zeros(sizes, dtype, tensor::kSparse);
    if (layout == Layout::SparseCsr) return zeros(sizes, dtype, tensor::kSparseCsr);
    return zeros(sizes, dtype, tensor::kSparseCsc);
  }));
}

void bind_sparse(nb::module_& module) {
  bind_class(module);
  bind_conversions(module);
  bind_sums_and_products(module);
}

}  // namespace binding
