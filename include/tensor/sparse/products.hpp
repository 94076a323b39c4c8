// Matrix multiplication with a sparse operand.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/cpu/sparse/gustavson.hpp"
#include "tensor/sparse/arithmetic.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class T, class I, bool IsVector>
struct MultiplyRows {
  static constexpr bool kUsesThreadGroup = !IsVector;
  SparseProduct<T, I> job;

  template <int N>
  TENSOR_LANE void apply(std::int64_t row) const {
    const auto& a = job.matrix;
    using V = lane::Lanes<T, 1>;
    const auto add = [&](V total, std::int64_t k) {
      return lane::fma(lane::load<T, 1>(a.values + k), lane::load<T, 1>(job.dense + a.indices[k]), total);
    };

    V total(0);
    std::int64_t k = a.offsets[row];
    const std::int64_t end = a.offsets[row + 1];
    // A long row needs several accumulators to hide the add latency. A short row is faster as a single loop, which has
    // only one branch to mispredict.
    if (end - k > 32) {
      V second(0), third(0), fourth(0);
      for (; k + 4 <= end; k += 4)
        total = add(total, k), second = add(second, k + 1), third = add(third, k + 2), fourth = add(fourth, k + 3);
      total = (total + second) + (third + fourth);
    }
    for (; k < end; ++k) total = add(total, k);
    lane::store<T, 1>(job.out + row, total);
  }

  template <int N, class ThreadGroupType>
  TENSOR_LANE void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    const auto& a = job.matrix;
    const std::int64_t begin = a.offsets[row], end = a.offsets[row + 1];
    for_each_wide_chunk<N>(
        job.width,
        [&]<class Piece>(Piece piece) {
          lane::Lanes<T, Piece::lanes> total(0);
          for (std::int64_t k = begin; k < end; ++k)
            total = lane::fma(piece.load(job.dense + a.indices[k] * job.width),
                              lane::load_broadcast<Piece::lanes>(a.values + k), total);
          piece.store(job.out + row * job.width, total);
        },
        thread_group);
  }
};

template <class T, class Backend, class I>
void multiply_rows(const Tensor<T, Backend>& out, const SparseParts<T, Backend, I>& a, const Tensor<T, Backend>& dense,
                   std::string_view op_name) {
  const std::int64_t width = out.numel() / a.sizes[0];
  const SparseProduct<T, I> job{get_compressed_rows(a, 0), dense.data_ptr(), out.data_ptr(), width};
  const auto run = [&](const TensorAccessList& tensors) {
    if constexpr (std::is_same_v<Backend, Cuda> && !kIsInteger<T>) {
      launch_sparse_product(typename Engine<Backend>::template ContextFor<T>(tensors), job);
    } else if (const auto rows = make_segment_list(a.offsets, a.values.numel()); width == 1) {
      for_each_segment<T, Backend>(rows, 2, MultiplyRows<T, I, true>{job}, tensors);
    } else {
      for_each_segment<T, Backend>(rows, 2 + width / 8, MultiplyRows<T, I, false>{job}, tensors);
    }
  };
  run({op_name, {out}, {a.offsets, a.indices, a.values, dense}});
}

/// Returns `x` with values of type T. The result may alias `x`, so it must not be modified.
template <class T, class X>
auto cast_sparse_values(const X& x, std::string_view op_name) {
  if constexpr (std::is_same_v<T, ValueOf<X>>)
    return x;
  else
    return replace_sparse_values(x, to(_values(x), Dtype<T>()), op_name);
}

/// out = x @ dense, where `out` and `dense` are contiguous vectors or matrices.
template <class T, class Backend, class X>
void multiply_sparse_into(const Tensor<T, Backend>& out, const X& x, const Tensor<T, Backend>& dense,
                          std::string_view op_name) {
  if (out.numel() == 0 || x._nnz() == 0) return void(zero_(out));
  if constexpr (std::is_same_v<Backend, Cpu> && !std::is_same_v<LayoutOf<X>, SparseCsr>) {
    const auto& a = x.get_parts();
    const std::int64_t width = out.numel() / a.sizes[0];
    if constexpr (X::is_compressed) {
      return multiply_transposed(get_compressed_rows(a, 1), dense.data_ptr(), out.data_ptr(), width);
    } else if (!a.is_coalesced || width == 1) {
      const CooEntries<T> transposed{
          a.indices.data_ptr() + x._nnz(), a.indices.data_ptr(), a.values.data_ptr(), a.sizes[1], a.sizes[0], x._nnz()};
      return multiply_transposed(transposed, dense.data_ptr(), out.data_ptr(), width);
    }
  }
  if constexpr (!std::is_same_v<Backend, Cpu> || !std::is_same_v<LayoutOf<X>, SparseCsc>)
    multiply_rows(out, convert_sparse_layout<SparseCsr, IndexOf<X>>(x, op_name).get_parts(), dense, op_name);
}

template <class A, class B>
void check_sparse_matmul_operands(const A& a, const B& b, std::string_view op_name) {
  static_assert(!kIsBool<CommonElementType<A, B>>,
                "tensor: matrices of bool cannot be multiplied; convert them with to(dtype).");
  check_same_backend<BackendOf<A>, BackendOf<B>>();
  if constexpr (SparseLike<A>) check_sparse_matrix_operand(a, op_name);
  if constexpr (SparseLike<B>) check_sparse_matrix_operand(b, op_name);
  if (a.dim() == 0 || b.dim() == 0)
    throw_error(op_name, "expected operands with at least 1 dimension, got shapes ", a.sizes(), " and ", b.sizes());
  if (a.size(-1) != b.size(b.dim() == 1 ? 0 : -2))
    throw_error(op_name, "expected equal inner dimensions, got shapes ", a.sizes(), " and ", b.sizes());
}

/// Contracts the columns of `a` with the first dimension of `dense`. The result keeps the other dimensions of `dense`.
template <class Common, class A, class T, class Backend>
Tensor<Common, Backend> multiply_sparse_dense(OptionalOutput optional_output, const A& a,
                                              const Tensor<T, Backend>& dense, std::string_view op_name) {
  Shape sizes = dense.sizes();
  sizes[0] = a.size(0);
  if (optional_output.out != nullptr && (!optional_output.out->contiguous || !std::is_same_v<T, Common>))
    optional_output = {};
  const auto factor = cast_sparse_values<T>(a, op_name);
  factor.get_parts();
  Tensor<T, Backend> out(
      make_output_allocator<Tensor<T, Backend>>(op_name, optional_output).result(sizes, dense.handle()));
  multiply_sparse_into(out, factor, contiguous(dense), op_name);
  return cast_to_result_type<Common>(std::move(out));
}

/// Multiplies two COO matrices by materializing every product of two entries and coalescing them. Supports any backend
/// and any shape.
template <class X>
X multiply_by_expansion(const X& a, const X& b, std::string_view op_name) {
  const auto get_indices = [](const X& x, int d) { return select(x.get_parts().indices, 0, d); };
  const Shape sizes{a.size(0), b.size(1)};
  checked_numel(sizes, 1, op_name);
  const Tensor row_starts = searchsorted(get_indices(b, 0), get_indices(a, 1));
  const Tensor counts = searchsorted(get_indices(b, 0), get_indices(a, 1), true) - row_starts;
  const Tensor a_entries = repeat_interleave(counts);
  const Tensor b_entries =
      arange(a_entries.numel(), a.device()) + index_select(row_starts + counts - cumsum(counts, 0), 0, a_entries);
  return coalesce_entries(
      stack({index_select(get_indices(a, 0), 0, a_entries), index_select(get_indices(b, 1), 0, b_entries)}),
      clone(index_select(_values(a), 0, a_entries) * index_select(_values(b), 0, b_entries)), sizes, op_name);
}

/// Returns a @ b in the layout of `a`.
template <class T, class Layout, class Backend, class I, class B>
SparseTensor<T, Layout, Backend, I> multiply_sparse_sparse(const SparseTensor<T, Layout, Backend, I>& a, const B& b,
                                                           std::string_view op_name) {
  if constexpr (std::is_same_v<Layout, SparseCsc>) {
    return t(multiply_sparse_sparse(t(convert_sparse_layout<Layout, I>(b, op_name)), t(a), op_name));
  } else {
    if constexpr (std::is_same_v<Backend, Cpu>) {
      // Gustavson's algorithm allocates per row and column, so it is used only if nnz is comparable to the sizes.
      if (max_int64(max_int64(a.size(0), a.size(1)), b.size(1)) <= 16 * (a._nnz() + b._nnz() + 1024)) {
        const auto left = convert_sparse_layout<SparseCsr, I>(a, op_name),
                   right = convert_sparse_layout<SparseCsr, I>(b, op_name);
        Gustavson<T, I> product(get_compressed_rows(left.get_parts(), 0), get_compressed_rows(right.get_parts(), 0));
        const Tensor offsets = new_empty(_values(a), {a.size(0) + 1}, kInt64);
        product.compute_offsets(offsets.data_ptr());
        const I count = cast_scalar_checked<I>(offsets(-1), op_name);
        SparseParts<T, Backend, I> parts{to_compute_tensor<I>(offsets, op_name),
                                         new_empty(offsets, {count}, Dtype<I>()),
                                         new_empty(_values(a), {count}),
                                         {a.size(0), b.size(1)},
                                         true};
        product.compute_entries(get_compressed_rows(parts, 0));
        return convert_sparse_layout<Layout, I>(make_sparse_tensor(kSparseCsr, std::move(parts)), op_name);
      }
    }
    return convert_sparse_layout<Layout, I>(
        multiply_by_expansion(as_coo(a, op_name), coalesce(as_coo(b, op_name)), op_name), op_name);
  }
}

template <class A, class B>
auto sparse_matmul(OptionalOutput optional_output, const A& a, const B& b, std::string_view op_name) {
  using Common = CommonElementType<A, B>;
  using T = ProductType<Common>;
  check_sparse_matmul_operands(a, b, op_name);
  if constexpr (SparseLike<A> && SparseLike<B>) {
    return to(multiply_sparse_sparse(cast_sparse_values<T>(a, op_name), cast_sparse_values<T>(b, op_name), op_name),
              Dtype<Common>());
  } else if constexpr (SparseLike<A>) {
    const auto dense = to_compute_tensor<T>(b, op_name);
    if (b.dim() <= 2) return multiply_sparse_dense<Common>(optional_output, a, dense, op_name);
    return contiguous(movedim(multiply_sparse_dense<Common>({}, a, movedim(dense, -2, 0), op_name), 0, -2));
  } else {
    return contiguous(movedim(
        multiply_sparse_dense<Common>({}, t(b), movedim(to_compute_tensor<T>(a, op_name), -1, 0), op_name), 0, -1));
  }
}

template <class A, class B>
concept SparseMatmulOperands =
    (SparseLike<A> || SparseLike<B>) && (SparseLike<A> || TensorLike<A>) && (SparseLike<B> || TensorLike<B>);

template <class A, class B>
auto sparse_matmul_with_rank(OptionalOutput optional_output, const A& a, const B& b, int rank,
                             std::string_view op_name) {
  if (rank != 0 && a.dim() != 2) throw_error(op_name, "expected a 2-d first operand, got shape ", a.sizes());
  if (rank != 0 && b.dim() != rank)
    throw_error(op_name, "expected a ", rank, "-d second operand, got shape ", b.sizes());
  return sparse_matmul(optional_output, a, b, op_name);
}

/// Returns what `run_out_form` checks for overlap: `x` itself if it is dense, and otherwise its components.
template <class X>
decltype(auto) get_overlap_operands(const X& x) {
  if constexpr (SparseLike<X>)
    return std::array{x.get_parts().values.handle(), x.get_parts().indices.handle(), x.get_parts().offsets.handle()};
  else
    return x;
}

inline bool reads_memory_range(const MemoryRange& out, const std::array<Handle, 3>& components) {
  return std::ranges::any_of(components, [&](const View& part) { return may_intersect(out, get_memory_range(part)); });
}

template <class X>
auto materialize_if_dense(const X& x) {
  if constexpr (SparseLike<X>)
    return x;
  else
    return to_dense(x);
}

/// Calls `consume(beta * input + alpha * product)`. If `beta` is 0, `input` is not read.
template <class X, class Product, class Beta, class Alpha, class Consumer>
auto add_scaled_product(const X& input, const Product& product, Beta beta, Alpha alpha, std::string_view op_name,
                        const Consumer& consume) {
  using T = CommonElementType<X, Product>;
  const auto beta_value = cast_scalar_checked<MathType<T>>(beta, op_name),
             alpha_value = cast_scalar_checked<MathType<T>>(alpha, op_name);
  const auto scaled = to(product, Dtype<T>()) * alpha_value;
  if constexpr (SparseLike<X>) {
    check_same_sparse_shape(input, product, op_name);
  } else if (!can_broadcast_to(input.get_shape_view(), product.sizes())) {
    throw_error(op_name, "expected input to broadcast to the result shape ", product.sizes(), ", got ", input.sizes());
  }
  if constexpr (SparseLike<X> && SparseLike<Product>) {
    return consume(beta_value == MathType<T>(0) ? convert_sparse_layout<LayoutOf<X>, IndexOf<X>>(scaled, op_name)
                                                : input * beta_value + scaled);
  } else {
    if (beta_value == MathType<T>(0)) return consume(to_dense(scaled));
    if constexpr (TensorLike<X> && TensorLike<Product>)
      return consume(input * beta_value + scaled);
    else
      return consume(to_dense(input) * beta_value + to_dense(scaled));
  }
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// With one dense operand the result is dense, and for `matmul` that operand may be batched. With two sparse operands,
// the result has the layout of the first.
#define TENSOR_SPARSE_PRODUCT(name, rank)                                                 \
  template <class A, class B>                                                             \
    requires detail::SparseMatmulOperands<A, B>                                           \
  auto name(const A& input, const B& other) {                                             \
    return detail::sparse_matmul_with_rank({}, input, other, rank, #name);                \
  }                                                                                       \
  template <TensorLike Out, class A, class B>                                             \
    requires detail::SparseMatmulOperands<A, B>                                           \
  Out name##_out(Out&& out, const A& input, const B& other) {                             \
    const auto compute = [&](detail::OptionalOutput optional_output) {                    \
      return detail::sparse_matmul_with_rank(optional_output, input, other, rank, #name); \
    };                                                                                    \
    detail::run_out_form(out, #name "_out", compute, detail::get_overlap_operands(input), \
                         detail::get_overlap_operands(other));                            \
    return static_cast<Out&&>(out);                                                       \
  }
TENSOR_SPARSE_PRODUCT(matmul, 0)
TENSOR_SPARSE_PRODUCT(mm, 2)
TENSOR_SPARSE_PRODUCT(mv, 1)
#undef TENSOR_SPARSE_PRODUCT

// beta * input + alpha * a @ b. The result is sparse if all three operands are.
#define TENSOR_SPARSE_ADDMM(name, rank)                                                                                \
  template <class X, class A, class B, Element Beta = int, Element Alpha = int>                                        \
    requires detail::SparseMatmulOperands<A, B>                                                                        \
  auto name(const X& input, const A& a, const B& b, Beta beta = 1, Alpha alpha = 1) {                                  \
    return detail::add_scaled_product(input, detail::sparse_matmul_with_rank({}, a, b, rank, #name), beta, alpha,      \
                                      #name, [](const auto& result) { return detail::materialize_if_dense(result); }); \
  }                                                                                                                    \
  template <TensorLike Out, TensorLike X, class A, class B, Element Beta = int, Element Alpha = int>                   \
    requires detail::SparseMatmulOperands<A, B>                                                                        \
  Out name##_out(Out&& out, const X& input, const A& a, const B& b, Beta beta = 1, Alpha alpha = 1) {                  \
    detail::add_scaled_product(input, detail::sparse_matmul_with_rank({}, a, b, rank, #name), beta, alpha, #name,      \
                               [&](const auto& result) { detail::write_out(out, result, #name "_out"); });             \
    return static_cast<Out&&>(out);                                                                                    \
  }
TENSOR_SPARSE_ADDMM(addmm, 2)
TENSOR_SPARSE_ADDMM(addmv, 1)
#undef TENSOR_SPARSE_ADDMM

/// Returns mat1 @ mat2 as COO with one sparse dimension, holding the rows in which `mat1` has entries.
template <SparseLike A, TensorLike B>
auto hspmm(const A& mat1, const B& mat2) {
  using namespace detail;
  constexpr std::string_view kOpName = "hspmm";
  check_sparse_matrix_operand(mat2, kOpName), check_sparse_matmul_operands(mat1, mat2, kOpName);
  const auto a = coalesce(as_coo(mat1, kOpName));
  const auto [rows, compact_row_indices] = unique_consecutive(select(a.get_parts().indices, 0, 0), kReturnInverse);
  const auto nonempty_rows = make_coo_tensor(stack({compact_row_indices, select(a.get_parts().indices, 0, 1)}),
                                             _values(a), Shape{rows.numel(), a.size(1)}, true);
  const Shape sizes{a.size(0), mat2.size(1)};
  checked_numel(sizes, 1, kOpName);
  return make_coo_tensor(unsqueeze(rows, 0), sparse_matmul({}, nonempty_rows, mat2, kOpName), sizes, true);
}

/// Like `hspmm`, but the result has two sparse dimensions.
template <SparseLike A, TensorLike B>
auto smm(const A& input, const B& mat) {
  const auto rows = hspmm(input, mat);
  const Tensor indices = new_empty(rows.get_parts().indices, {2, rows._nnz(), mat.size(1)});
  copy_(select(indices, 0, 0), t(rows.get_parts().indices)),
      copy_(select(indices, 0, 1), arange(mat.size(1), rows.device()));
  return detail::make_coo_tensor(flatten(indices, 1), flatten(_values(rows)), rows.sizes(), true);
}

/// beta * input + alpha * smm(mat1, mat2).
template <SparseLike X, SparseLike A, TensorLike B, Element Beta = int, Element Alpha = int>
auto sspaddmm(const X& input, const A& mat1, const B& mat2, Beta beta = 1, Alpha alpha = 1) {
  return detail::add_scaled_product(input, smm(mat1, mat2), beta, alpha, "sspaddmm",
                                    [](const auto& result) { return result; });
}

}  // namespace TENSOR_ISA

namespace sparse::inline TENSOR_ISA {

template <class A, class B>
auto mm(const A& mat1, const B& mat2) {
  return detail::sparse_matmul_with_rank({}, mat1, mat2, 2, "sparse.mm");
}

template <class X, class A, class B, Element Beta = int, Element Alpha = int>
auto addmm(const X& mat, const A& mat1, const B& mat2, Beta beta = 1, Alpha alpha = 1) {
  return tensor::addmm(mat, mat1, mat2, beta, alpha);
}

}  // namespace sparse::inline TENSOR_ISA
}  // namespace tensor

// The methods of a dense tensor, with a sparse argument.
#define TENSOR_SPARSE_HOOK(name)                                                                       \
  namespace tensor::detail::inline TENSOR_ISA {                                                        \
  template <class Self, class... A>                                                                    \
    requires(SparseLike<A> || ...)                                                                     \
  decltype(auto) include_tensor_linalg_hpp_for_##name(NativeIsa /*isa*/, Self&& self, const A&... a) { \
    return ::tensor::name(self, a...);                                                                 \
  }                                                                                                    \
  }
TENSOR_SPARSE_HOOK(matmul)
TENSOR_SPARSE_HOOK(mm)
TENSOR_SPARSE_HOOK(addmm)
TENSOR_SPARSE_HOOK(addmv)
#undef TENSOR_SPARSE_HOOK
