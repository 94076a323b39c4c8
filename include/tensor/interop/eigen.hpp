// Eigen's dense matrices and arrays as tensors, and tensors as Eigen's matrices, without a copy.
#pragma once

#include <type_traits>

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include "tensor/cpu/linalg/before_eigen.hpp"
#include <Eigen/Core>
#include "tensor/interop/export.hpp"
// clang-format on

namespace tensor {
namespace detail {

/// Maps type A to B and B to A, and any other T to itself.
template <class A, class B, class T>
using SwapTypes = std::conditional_t<std::is_same_v<T, A>, B, std::conditional_t<std::is_same_v<T, B>, A, T>>;
/// Converts an element type to or from Eigen's. Its half types have the same representation as Half and BFloat16.
template <class T>
using EigenEquivalent = SwapTypes<BFloat16, Eigen::bfloat16, SwapTypes<Half, Eigen::half, T>>;

}  // namespace detail

inline namespace TENSOR_ISA {

/// Borrows a matrix, an array, or a block, transpose or map of one. `=` on the result writes to `m`. The result is 1-d
/// for a compile-time vector type, and otherwise 2-d.
template <class M>
  requires requires(M& m) { m.derived(); }
auto from_eigen(M&& m) {
  using Dense = std::remove_cvref_t<M>;
  static_assert((Dense::Flags & Eigen::DirectAccessBit) != 0,
                "tensor: this Eigen expression has no elements in memory; store it in a matrix first.");
  static_assert(std::is_lvalue_reference_v<M> || !std::is_base_of_v<Eigen::PlainObjectBase<Dense>, Dense>,
                "tensor: from_eigen would outlive this temporary matrix; store it in a variable.");
  using T = detail::EigenEquivalent<typename Dense::Scalar>;
  auto* const data =
      reinterpret_cast<std::conditional_t<std::is_const_v<std::remove_pointer_t<decltype(m.data())>>, const T, T>*>(
          m.data());
  if constexpr (Dense::IsVectorAtCompileTime)
    return Ref(from_blob(data, {m.size()}, {Dense::ColsAtCompileTime == 1 ? m.rowStride() : m.colStride()}));
  else
    return Ref(from_blob(data, {m.rows(), m.cols()}, {m.rowStride(), m.colStride()}));
}

/// Returns an Eigen::Map of a matrix, or of a vector as one column. By default it accepts any strides. With
/// Eigen::RowMajor or Eigen::ColMajor, the inner stride must be 1, which lets Eigen vectorize.
template <int Order = Eigen::Dynamic, TensorLike X>
auto as_eigen(X&& x) {
  using namespace detail;
  static_assert(!std::remove_cvref_t<X>::is_cuda(), "tensor: Eigen maps only host memory; use x.to(kCPU).");
  check_exportable<X>(x, "as_eigen");
  if (x.dim() != 1) check_export_rank(x.handle(), 2, "as_eigen");
  constexpr bool kIsConst = std::is_const_v<typename std::remove_cvref_t<X>::element_type>;
  constexpr int kInnerDim = Order == Eigen::ColMajor ? 0 : 1;
  using T = EigenEquivalent<ValueOf<X>>;
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, kInnerDim == 0 ? Eigen::ColMajor : Eigen::RowMajor>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Order == Eigen::Dynamic ? Eigen::Dynamic : 1>;

  const auto matrix = x.dim() == 1 ? x.unsqueeze(1) : alias(x);
  const std::int64_t inner_stride = matrix.size(kInnerDim) > 1 && x.numel() != 0 ? matrix.stride(kInnerDim) : 1;
  if (Order != Eigen::Dynamic && inner_stride != 1)
    throw_error("as_eigen", "expected an inner stride of 1 for this storage order, got strides ", x.strides(),
                "; omit the order");
  return Eigen::Map<std::conditional_t<kIsConst, const Matrix, Matrix>, Eigen::Unaligned, Strides>(
      reinterpret_cast<std::conditional_t<kIsConst, const T, T>*>(x.data_ptr()), matrix.size(0), matrix.size(1),
      Strides(matrix.stride(1 - kInnerDim), inner_stride));
}

}  // namespace TENSOR_ISA
}  // namespace tensor

#include "tensor/core/restore_macros.hpp"
