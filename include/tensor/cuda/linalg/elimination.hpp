// The CUDA engine for LU, Cholesky and triangular systems. It copies the matrices to temporaries, runs the steps that
// the job requests, and copies the results out. Batches of small matrices use the libraries' batched routines.
#pragma once

#include <cstdint>

#include "tensor/cuda/elementwise/engine.hpp"
#include "tensor/cuda/linalg/blas.hpp"
#include "tensor/cuda/linalg/solver.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

template <class T>
struct MatrixPointersKernel {
  ColumnMajorBatch<T> matrices;
  T** pointers;

  TENSOR_LANE void operator()(std::int64_t i) const { pointers[i] = matrices.matrix(i); }
};

template <class T>
struct HasBadPivot {
  ColumnMajorBatch<T> a;
  /// cuSOLVER's status per matrix. Null unless the factorization may have stopped early.
  const int* infos;
  Factorization factorization;
  SingularityCheck singularity_check;

  TENSOR_LANE bool operator()(std::int64_t i, std::int64_t k) const {
    const auto element = [&](std::int64_t row, std::int64_t column) { return a.get(i, row, column); };
    return (infos != nullptr && infos[i] != 0) || is_failed_pivot(element, k, factorization, singularity_check).raw;
  }
};

/// Writes the identity if `is_identity`, and otherwise zeroes the elements above the diagonal.
template <class T>
struct SetTriangleKernel {
  ColumnMajorBatch<T> a;
  bool is_identity;

  TENSOR_LANE void operator()(std::int64_t i, std::int64_t row, std::int64_t column) const {
    if (is_identity || row < column) a.set(i, row, column, row == column ? 1 : 0);
  }
};

template <class T>
struct SwapRowsKernel {
  ColumnMajorBatch<T> b;
  ColumnMajorBatch<int> pivots;
  bool is_reversed;

  TENSOR_LANE void operator()(std::int64_t i, std::int64_t /*row*/, std::int64_t column) const {
    for (std::int64_t swap_index = 0; swap_index < b.rows; ++swap_index) {
      // Clamp the pivot: the libraries leave it unspecified for a matrix with NaN.
      const std::int64_t k = is_reversed ? b.rows - 1 - swap_index : swap_index,
                         other = min_int64(max_int64(*pivots.get_address(i, 0, k), 1), b.rows) - 1;
      const auto saved = b.get(i, k, column);
      b.set(i, k, column, b.get(i, other, column)), b.set(i, other, column, saved);
    }
  }
};

/// Copies the diagonal of `a` to `out`, negated where a row was swapped.
template <class T>
struct SignedDiagonalKernel {
  ColumnMajorBatch<T> a, out;
  ColumnMajorBatch<int> pivots;

  TENSOR_LANE void operator()(std::int64_t i, std::int64_t /*row*/, std::int64_t k) const {
    out.set(i, 0, k, *pivots.get_address(i, 0, k) == k + 1 ? a.get(i, k, k) : -a.get(i, k, k));
  }
};

template <class T>
class LinearSystemSolver {
 public:
  LinearSystemSolver(const Context& context, const EliminationJob<T>& job)
      : context_(context),
        job_(job),
        batch_view_(job.x != nullptr ? *job.x : job.a),
        count_(batch_view_.numel / (get_row_count(batch_view_) * get_column_count(batch_view_))),
        rank_(min_int64(get_row_count(job.a), get_column_count(job.a))),
        is_shared_(job.factorization == Factorization::Precomputed &&
                   job.a.numel == get_row_count(job.a) * get_column_count(job.a)),
        a_(allocate_matrices<T>(get_row_count(job.a), get_column_count(job.a), is_shared_)),
        pivots_(allocate_matrices<int>(1, rank_, is_shared_)) {}

  std::int64_t run() const {
    // The routines use int for matrix indices and for the batch size.
    to_int_checked(
        context_,
        max_int64(count_, get_row_count(job_.a) * max_int64(get_column_count(job_.a), get_column_count(batch_view_))),
        "cuSOLVER");
    const bool is_factored = job_.factorization == Factorization::Precomputed;
    copy<T>(context_, a_.view, job_.a);
    if (is_factored && job_.pivots != nullptr) copy<int>(context_, pivots_.view, *job_.pivots);
    const Buffer<int> infos(context_, count_);
    if (job_.factorization == Factorization::Lu) factor_lu(infos.data());
    const bool is_cholesky = job_.factorization == Factorization::Cholesky;
    if (is_cholesky) factor_cholesky(infos.data());
    if (is_cholesky || job_.singularity_check != SingularityCheck::None) {
      const HasBadPivot<T> test{a_, is_cholesky ? infos.data() : nullptr, job_.factorization, job_.singularity_check};
      if (const std::int64_t failure = find_first_failure(context_, count_, rank_, test); failure != kNoFailure)
        return failure;
    }
    if (!is_factored && job_.pivots != nullptr) copy<int>(context_, *job_.pivots, pivots_.view);
    if (job_.x != nullptr) solve(!is_factored || job_.pivots != nullptr);
    if (is_cholesky) launch_per_element(context_, count_, rank_, rank_, SetTriangleKernel<T>{a_, false});
    if (job_.factors != nullptr) copy<T>(context_, *job_.factors, a_.view);
    if (job_.diagonal != nullptr) {
      const TemporaryMatrices<T> diagonal = allocate_matrices<T>(1, rank_);
      launch_per_element(context_, count_, 1, rank_, SignedDiagonalKernel<T>{a_, diagonal, pivots_});
      copy<T>(context_, *job_.diagonal, diagonal.view);
    }
    return kNoFailure;
  }

 private:
  /// The largest matrix size at which a batched routine is preferred to a loop of calls.
  static constexpr std::int64_t kMaxBatchedSize = 256;

  template <class U>
  struct TemporaryMatrices : ColumnMajorBatch<U> {
    Handle view;
  };

  /// Allocates column-major matrices: one per batch element, or one in all if `is_single`.
  template <class U>
  TemporaryMatrices<U> allocate_matrices(std::int64_t rows, std::int64_t columns, bool is_single = false) const {
    Shape sizes = batch_view_.size_list();
    const int rank = batch_view_.rank;
    int order[kMaxRank] = {rank - 2, rank - 1};
    for (int d = 0; d < rank - 2; ++d) order[rank - 1 - d] = d, sizes[d] = is_single ? 1 : sizes[d];
    sizes[rank - 2] = rows, sizes[rank - 1] = columns;
    Handle view = allocate_temporary(context_, sizeof(U), sizes, order);
    return {{reinterpret_cast<U*>(view.data), rows, columns, is_single ? 0 : rows * columns}, std::move(view)};
  }

  bool is_batched() const { return count_ > 1 && a_.rows == a_.columns && rank_ <= kMaxBatchedSize; }

  Buffer<NativeType<T>*> make_pointer_array(const ColumnMajorBatch<T>& matrices) const {
    const Buffer<NativeType<T>*> pointers(context_, count_);
    launch_per_index(context_, count_, MatrixPointersKernel<T>{matrices, reinterpret_cast<T**>(pointers.data())});
    return pointers;
  }

  void factor_lu(int* infos) const {
    const int rows = static_cast<int>(a_.rows), columns = static_cast<int>(a_.columns);
    if (is_batched()) {
      const auto getrf =
          select_routine<T>(cublasSgetrfBatched, cublasDgetrfBatched, cublasCgetrfBatched, cublasZgetrfBatched);
      const CublasHandle blas(context_);
      return blas.check_status(
          getrf(blas, rows, make_pointer_array(a_).data(), rows, pivots_.data, infos, static_cast<int>(count_)));
    }
    const auto query_size = select_routine<T>(cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize,
                                              cusolverDnCgetrf_bufferSize, cusolverDnZgetrf_bufferSize);
    const auto getrf = select_routine<T>(cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf);
    const CusolverHandle solver(context_);
    int workspace_size = 0;
    solver.check_status(query_size(solver, rows, columns, to_native(a_.data), rows, &workspace_size));
    const Buffer<T> workspace(context_, workspace_size);
    for (std::int64_t i = 0; i < count_; ++i)
      solver.check_status(getrf(solver, rows, columns, to_native(a_.matrix(i)), rows, to_native(workspace.data()),
                                pivots_.matrix(i), infos + i));
  }

  void factor_cholesky(int* infos) const {
    const CusolverHandle solver(context_);
    if (is_batched()) {
      const auto potrf = select_routine<T>(cusolverDnSpotrfBatched, cusolverDnDpotrfBatched, cusolverDnCpotrfBatched,
                                           cusolverDnZpotrfBatched);
      const int size = static_cast<int>(rank_);
      return solver.check_status(potrf(solver, CUBLAS_FILL_MODE_LOWER, size, make_pointer_array(a_).data(), size, infos,
                                       static_cast<int>(count_)));
    }
    solver.run(cusolverDnXpotrf_bufferSize, cusolverDnXpotrf, count_, infos, 1, [&](std::int64_t i, const auto& call) {
      call(CUBLAS_FILL_MODE_LOWER, rank_, kDataType<T>, a_.matrix(i), rank_, kDataType<T>);
    });
  }

  void solve(bool applies_pivots) const {
    const TemporaryMatrices<T> b = allocate_matrices<T>(rank_, get_column_count(batch_view_));
    if (job_.b != nullptr)
      copy<T>(context_, b.view, *job_.b);
    else
      launch_per_element(context_, count_, b.rows, b.columns, SetTriangleKernel<T>{b, true});
    const auto permute = [&] {
      launch_per_element(context_, count_, 1, b.columns, SwapRowsKernel<T>{b, pivots_, job_.is_transposed});
    };
    if (applies_pivots && !job_.is_transposed) permute();
    solve_triangular(b, CUBLAS_FILL_MODE_LOWER, job_.lower);
    solve_triangular(b, CUBLAS_FILL_MODE_UPPER, job_.upper);
    if (applies_pivots && job_.is_transposed) permute();
    copy<T>(context_, *job_.x, b.view);
  }

  void solve_triangular(const ColumnMajorBatch<T>& b, cublasFillMode_t fill_mode, Triangle triangle) const {
    if (triangle == Triangle::Unused) return;
    const cublasDiagType_t diagonal = triangle == Triangle::Unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    const int size = static_cast<int>(rank_), rhs_count = static_cast<int>(b.columns);
    alignas(kPacketBytes) const T one(1);
    const CublasHandle blas(context_);
    if (is_batched()) {
      const auto trsm =
          select_routine<T>(cublasStrsmBatched, cublasDtrsmBatched, cublasCtrsmBatched, cublasZtrsmBatched);
      return blas.check_status(trsm(blas, CUBLAS_SIDE_LEFT, fill_mode, CUBLAS_OP_N, diagonal, size, rhs_count,
                                    to_native(&one), make_pointer_array(a_).data(), size, make_pointer_array(b).data(),
                                    size, static_cast<int>(count_)));
    }
    const auto trsm = select_routine<T>(cublasStrsm, cublasDtrsm, cublasCtrsm, cublasZtrsm);
    for (std::int64_t i = 0; i < count_; ++i)
      blas.check_status(trsm(blas, CUBLAS_SIDE_LEFT, fill_mode, CUBLAS_OP_N, diagonal, size, rhs_count, to_native(&one),
                             to_native(a_.matrix(i)), size, to_native(b.matrix(i)), size));
  }

  const Context& context_;
  const EliminationJob<T>& job_;
  const View& batch_view_;
  std::int64_t count_, rank_;
  /// True if the whole batch shares one set of precomputed factors.
  bool is_shared_;
  TemporaryMatrices<T> a_;
  TemporaryMatrices<int> pivots_;
};

template <class T>
std::int64_t launch_elimination(const Context& context, const EliminationJob<T>& job) {
  return LinearSystemSolver<T>(context, job).run();
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
