// The CUDA matmul engine: cuBLAS, and a naive kernel for integers, which cuBLAS does not support.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "tensor/cuda/elementwise/engine.hpp"
#include "tensor/cuda/linalg/blas.hpp"
#include "tensor/cuda/offset_calculator.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The sizes and strides of the last two dimensions of a view. The strides are in elements.
struct MatrixLayout {
  std::int64_t rows, columns, row_stride, column_stride;

  static MatrixLayout from_view(const View& view) {
    return {get_row_count(view), get_column_count(view), view.strides()[view.rank - 2], view.strides()[view.rank - 1]};
  }
  MatrixLayout transposed() const { return {columns, rows, column_stride, row_stride}; }

  /// cuBLAS's layout: column-major, with a leading dimension of at least `rows`.
  bool is_column_major() const { return (rows == 1 || row_stride == 1) && (columns == 1 || column_stride >= rows); }
  bool is_blas_compatible() const { return is_column_major() || transposed().is_column_major(); }
  cublasOperation_t operation() const { return is_column_major() ? CUBLAS_OP_N : CUBLAS_OP_T; }
  std::int64_t leading_dimension() const {
    return !is_column_major() ? transposed().leading_dimension() : columns == 1 ? rows : column_stride;
  }

  /// Folds `count` matrices, `stride` elements apart, into the rows of this one. Returns whether the result is
  /// equivalent and valid for cuBLAS. Modifies this object in either case.
  bool fold_batch(std::int64_t stride, std::int64_t count) {
    const bool is_uniform = rows == 1 || stride == rows * row_stride;
    if (rows == 1) row_stride = stride;
    rows *= count;
    return is_uniform && is_blas_compatible();
  }
};

template <class T>
struct IntegerMatmulKernel {
  using V = lane::Vec<T, 1>;
  OffsetCalculator<3> batch;
  std::byte* data[3];
  MatrixLayout out, a, b;
  T alpha;
  bool adds;

  TENSOR_LANE void operator()(std::int64_t id) const {
    const std::int64_t column = id % out.columns, row = id / out.columns % out.rows;
    const auto offsets = batch.get_offsets(id / out.columns / out.rows);
    const auto get_matrix = [&](int k) { return reinterpret_cast<T*>(data[k] + offsets.values[k]); };
    const T *const left = get_matrix(1) + row * a.row_stride, *const right = get_matrix(2) + column * b.column_stride;
    V sum = 0;
    for (std::int64_t k = 0; k < a.columns; ++k) sum += V(left[k * a.column_stride]) * right[k * b.row_stride];
    T& result = get_matrix(0)[row * out.row_stride + column * out.column_stride];
    result = (sum * alpha + (adds ? result : 0)).raw;
  }
};

/// The batch dimensions of a matmul. Level `inner` becomes cuBLAS's batch or is folded into the rows. The host loops
/// over the other levels.
struct MatmulBatch {
  Loops loops{3};
  int inner = -1;

  MatmulBatch(const View& out, const View& a, const View& b) {
    push_batch_loops(loops, out, {&out, &a, &b});
    for (int level = 0; level < loops.levels; ++level) {
      const std::int64_t* const strides = loops.strides(level);
      if (min_int64(strides[0], min_int64(strides[1], strides[2])) >= 0 && loops.size(level) > count()) inner = level;
    }
  }

  std::int64_t count() const { return inner < 0 ? 1 : loops.size(inner); }
  std::int64_t call_count() const { return loops.count_iterations_from(0) / count(); }
  std::int64_t stride(int k) const { return inner < 0 ? 0 : loops.strides(inner)[k]; }

  std::int64_t get_offset(int k, std::int64_t call) const {
    std::int64_t bytes = 0;
    for (int level = 0; level < loops.levels; ++level) {
      if (level != inner) bytes += call % loops.size(level) * loops.strides(level)[k], call /= loops.size(level);
    }
    return bytes;
  }
};

template <class T>
void run_gemm(const Context& context, const MatmulJob<T>& job, const View& left, const View& right) {
  constexpr std::int64_t kSize = sizeof(T);
  const MatmulBatch batch(job.out, left, right);
  MatrixLayout matrices[] = {MatrixLayout::from_view(job.out), MatrixLayout::from_view(left),
                             MatrixLayout::from_view(right)};
  std::byte* const data[] = {job.out.data, left.data, right.data};
  std::int64_t count = batch.count();
  if (MatrixLayout out = matrices[0], a = matrices[1]; count > 1 && batch.stride(2) == 0 &&
                                                       out.fold_batch(batch.stride(0) / kSize, count) &&
                                                       a.fold_batch(batch.stride(1) / kSize, count))
    matrices[0] = out, matrices[1] = a, count = 1;
  // For a row-major output, compute the transposed product in column-major order.
  int a = 1, b = 2;
  if (!matrices[0].is_column_major()) {
    for (MatrixLayout& matrix : matrices) matrix = matrix.transposed();
    std::swap(a, b);
  }
  const cublasComputeType_t compute_type = sizeof(RealOf<T>) == 8                    ? CUBLAS_COMPUTE_64F
                                           : sizeof(RealOf<T>) == 4 && allows_tf32() ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                                     : CUBLAS_COMPUTE_32F;
  alignas(kPacketBytes) const MathType<T> alpha = job.alpha;
  alignas(kPacketBytes) const MathType<T> beta(job.accumulates ? 1 : 0);
  const CublasHandle blas(context);
  for (std::int64_t call = 0; call < batch.call_count(); ++call) {
    const auto get_address = [&](int k) { return data[k] + batch.get_offset(k, call); };
    blas.check_status(cublasGemmStridedBatchedEx_64(
        blas, matrices[a].operation(), matrices[b].operation(), matrices[0].rows, matrices[0].columns,
        matrices[a].columns, &alpha, get_address(a), kDataType<T>, matrices[a].leading_dimension(),
        batch.stride(a) / kSize, get_address(b), kDataType<T>, matrices[b].leading_dimension(), batch.stride(b) / kSize,
        &beta, get_address(0), kDataType<T>, matrices[0].leading_dimension(), batch.stride(0) / kSize, count,
        compute_type, CUBLAS_GEMM_DEFAULT));
  }
}

template <class T>
void launch_product(const Context& context, const MatmulJob<T>& job) {
  const int rank = job.out.rank;
  if constexpr (kIsInteger<T>) {
    const View views[] = {job.out, job.a, job.b};
    launch_per_index(
        context, job.out.numel,
        IntegerMatmulKernel<T>{{views, job.out.size_list(), context.op_name(), (DimSet{1} << (rank - 2)) - 1},
                               {job.out.data, job.a.data, job.b.data},
                               MatrixLayout::from_view(job.out),
                               MatrixLayout::from_view(job.a),
                               MatrixLayout::from_view(job.b),
                               job.alpha,
                               job.accumulates});
  } else {
    // If the batch would need more than kMaxCalls calls, copy the operands so that it needs one.
    constexpr std::int64_t kMaxCalls = 16;
    const bool has_too_many_calls = job.out.contiguous && MatmulBatch(job.out, job.a, job.b).call_count() > kMaxCalls;
    const auto prepare_operand = [&](const View& operand) {
      const bool is_single = operand.numel == get_row_count(operand) * get_column_count(operand),
                 must_expand = has_too_many_calls && !is_single;
      Shape sizes = (must_expand ? job.out : operand).size_list();
      sizes[sizes.size() - 2] = get_row_count(operand), sizes[sizes.size() - 1] = get_column_count(operand);
      const bool is_usable = must_expand ? operand.contiguous && operand.size_list() == sizes
                                         : MatrixLayout::from_view(operand).is_blas_compatible();
      return is_usable ? Handle(operand) : make_dense_copy<T>(context, operand, sizes);
    };
    run_gemm(context, job, prepare_operand(job.a), prepare_operand(job.b));
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
