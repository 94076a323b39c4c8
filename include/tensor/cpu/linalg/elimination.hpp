// The CPU engine for LU, Cholesky and triangular systems. It copies matrices to a workspace, either one small matrix
// per SIMD lane or one large matrix at a time, runs the steps that the job specifies, and copies the results out.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

#include "tensor/cpu/linalg/blocked_solve.hpp"
#include "tensor/lane/cofactors.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class T, class Steps>
class EliminationPass {
 public:
  explicit EliminationPass(const EliminationJob<T>& job)
      : job_(job),
        views_{&job.a, job.b, job.x, job.factors, job.pivots, job.diagonal},
        rows_(get_row_count(job.a)),
        columns_(get_column_count(job.a)),
        rhs_count_(job.x != nullptr ? get_column_count(*job.x) : 0),
        batch_(kOperandCount) {
    push_batch_loops(batch_, job.x != nullptr ? *job.x : job.a,
                     {views_[0], views_[1], views_[2], views_[3], views_[4], views_[5]});
  }

  std::int64_t run() const {
    const std::int64_t count = batch_.count_iterations_from(0), group_count = ceil_div(count, N);
    const double multiply_adds_per_group = static_cast<double>(rows_ * (columns_ + rhs_count_)) *
                                           static_cast<double>(N > 1 ? (rows_ + 8) * N * 2 : columns_ + 64);
    const int threads =
        choose_thread_count(estimate_matmul_cycles<T>(multiply_adds_per_group * static_cast<double>(group_count)));
    const bool is_batch_parallel = N > 1 || count >= 8 * threads || count % threads == 0;
    std::int64_t failure = kNoFailure;
    parallel_for(group_count, is_batch_parallel ? threads : 1, [&](std::int64_t begin, std::int64_t end) {
      record_failure(failure, run_range(begin * N, min_int64(count, end * N), is_batch_parallel ? 1 : threads));
    });
    return failure;
  }

 private:
  static constexpr int N = Steps::N, kOperandCount = 6;
  enum Operand : std::uint8_t { kA, kB, kX, kFactors, kPivots, kDiagonal };
  using Matrix = LaneMatrix<T, N>;
  using V = typename Matrix::V;
  using Real = lane::Vec<RealOf<T>, N>;
  using Mask = typename Real::mask_type;
  using Pivot = typename Steps::Pivot;

  /// The `count` matrices that start at index `first` of the run at `offsets`.
  struct Group {
    const std::int64_t* offsets;
    std::int64_t first, count;
  };

  static std::int64_t get_matrix_bytes(std::int64_t rows, std::int64_t columns) {
    const Matrix shape = Steps::make_matrix_view(nullptr, rows, columns);
    return round_up(max_int64(rows * shape.row_stride, columns * shape.column_stride) * std::int64_t{sizeof(V)},
                    kCacheLine);
  }

  TENSOR_OUTLINE std::int64_t run_range(std::int64_t begin, std::int64_t end, int threads) const {
    const std::int64_t a_bytes = get_matrix_bytes(rows_, columns_), b_bytes = get_matrix_bytes(rows_, rhs_count_);
    Scratch scratch(a_bytes + b_bytes + rows_ * std::int64_t{sizeof(Pivot)});
    const Matrix a = Steps::make_matrix_view(scratch.data(), rows_, columns_),
                 b = Steps::make_matrix_view(scratch.data() + a_bytes, rows_, rhs_count_);
    auto* const pivots = reinterpret_cast<Pivot*>(scratch.data() + a_bytes + b_bytes);
    std::int64_t failure = kNoFailure;
    for_each_run(batch_, begin, end, [&](const std::int64_t* offsets, std::int64_t index, std::int64_t count) {
      for (std::int64_t first = 0; first < count && failure == kNoFailure; first += N) {
        // Lanes without a matrix compute on zeros.
        if (count - first < N)
          std::memset(scratch.data(), 0,
                      static_cast<std::size_t>(a_bytes + b_bytes + rows_ * std::int64_t{sizeof(Pivot)}));
        const Group group{offsets, first, min_int64(N, count - first)};
        if (const int lane = dispatch_by_size(group, a, b, pivots, threads); lane >= 0) failure = index + first + lane;
      }
    });
    return failure;
  }

  /// Real inverses of 2×2 to 4×4 use unrolled code, since the loop overhead would exceed their arithmetic.
  int dispatch_by_size(const Group& group, const Matrix& a, const Matrix& b, Pivot* pivots, int threads) const {
    if constexpr (N > 1 && !kIsComplex<T>) {
      if (job_.singularity_check == SingularityCheck::NegligiblePivot && job_.b == nullptr && rows_ >= 2 && rows_ <= 4)
        return rows_ == 2   ? invert_unrolled<2>(group)
               : rows_ == 3 ? invert_unrolled<3>(group)
                            : invert_unrolled<4>(group);
    }
    return run_group(group, a, b, pivots, threads);
  }

  template <int Size>
  TENSOR_UNROLLED int invert_unrolled(const Group& group) const {
    V input[Size * Size], inverse[Size * Size];
    copy_square_matrices<true, Size>(group, kA, input);
    Mask is_done(false), failed(false);
    if constexpr (lane::kHasCofactors<T, Size>) is_done = lane::Cofactors<V, Size>(input).invert(inverse);
    if (!lane::all(is_done)) failed = invert_with_pivoting<Size>(input, is_done, inverse);
    copy_square_matrices<false, Size>(group, kX, inverse);
    return find_first_failed_lane(failed, group);
  }

  /// Copies square matrices from operand `k` to `buffer` if `IsLoad`, and otherwise from `buffer` to the operand.
  template <bool IsLoad, int Size>
  TENSOR_INLINE void copy_square_matrices(const Group& group, Operand k, V* buffer) const {
    constexpr int kCount = Size * Size, kBytes = sizeof(T);
    const std::int64_t step = batch_.strides(0)[k];
    const Tile operand_tile = get_first_matrix_tile(*views_[k]);
    if (group.count < N || operand_tile.column_stride != kBytes || operand_tile.row_stride != Size * kBytes)
      return copy_square_matrices_strided<IsLoad>(group, k, {buffer, Size, Size, Size, 1});
    const Tile matrices{operand_tile.data + group.offsets[k] + group.first * step, step, kBytes};
    const Tile lanes{reinterpret_cast<std::byte*>(buffer), sizeof(V), kBytes};
    if constexpr (IsLoad)
      transpose_fixed_size_tile<kBytes, kCount, N>(lanes, matrices.transposed());
    else
      transpose_fixed_size_tile<kBytes, N, kCount>(matrices, lanes.transposed());
  }

  /// As `copy_square_matrices`, for a partial group or non-contiguous matrices.
  template <bool IsLoad>
  __attribute__((noinline)) void copy_square_matrices_strided(const Group& group, Operand k,
                                                              const Matrix& buffer) const {
    if (IsLoad) std::memset(static_cast<void*>(buffer.data), 0, static_cast<std::size_t>(rows_ * rows_) * sizeof(V));
    copy_operand<IsLoad>(group, k, buffer);
  }

  /// Inverts the lanes outside `is_done` by LU with pivoting. Returns the mask of the lanes that fail.
  template <int Size>
  TENSOR_UNROLLED static Mask invert_with_pivoting(const V* input, Mask is_done, V* inverse) {
    V factors[Size * Size], solution[Size * Size];
    Pivot pivots[Size];
    const Matrix a{factors, Size, Size, Size, 1}, b{solution, Size, Size, Size, 1};
    for (int i = 0; i < Size * Size; ++i) factors[i] = input[i], solution[i] = i % (Size + 1) == 0 ? 1 : 0;
    Steps::factor_lu(a, pivots, 1);
    Steps::apply_row_swaps(b, pivots, false, false, 1);
    Steps::solve_triangle(a, b, true, true, 1);
    Steps::solve_triangle(a, b, false, false, 1);
    for (int i = 0; i < Size * Size; ++i)
      inverse[i] = lane::kHasCofactors<T, Size> ? lane::select(is_done, inverse[i], solution[i]) : solution[i];
    return find_failed_lanes(a, Factorization::Lu, SingularityCheck::NegligiblePivot) & !is_done;
  }

  /// Returns the index of the first lane of `group` that is set in `failed`, or -1.
  static int find_first_failed_lane(Mask failed, const Group& group) {
    if (!lane::any(failed)) return -1;
    bool flags[N];
    lane::store<bool, N>(flags, failed);
    for (int lane = 0; lane < group.count; ++lane) {
      if (flags[lane]) return lane;
    }
    return -1;
  }

  /// Returns the index of the first lane that failed, or -1.
  int run_group(const Group& group, const Matrix& a, const Matrix& b, Pivot* pivots, int threads) const {
    copy_operand<true>(group, kA, a);
    const std::int64_t rank = min_int64(rows_, columns_);
    if (job_.factorization == Factorization::Lu) Steps::factor_lu(a, pivots, threads);
    if (job_.factorization == Factorization::Cholesky) Steps::factor_cholesky(a, threads);
    if (const int lane =
            find_first_failed_lane(find_failed_lanes(a, job_.factorization, job_.singularity_check), group);
        lane >= 0)
      return lane;

    if (job_.pivots != nullptr) {
      const bool has_precomputed_pivots = job_.factorization == Factorization::Precomputed;
      for (std::int64_t k = 0; k < rank && !has_precomputed_pivots; ++k) pivots[k] += 1;
      copy_elements<4>(has_precomputed_pivots, group, kPivots,
                       {reinterpret_cast<std::byte*>(pivots), rank * std::int64_t{sizeof(Pivot)}, sizeof(Pivot)}, 1,
                       rank);
      for (std::int64_t k = 0; k < rank; ++k) pivots[k] -= 1;
    }
    if (job_.x != nullptr) solve(group, a, b, pivots, threads);
    for (std::int64_t j = 1; job_.factorization == Factorization::Cholesky && j < columns_; ++j) {
      for (std::int64_t i = 0; i < j; ++i) a(i, j) = V(0);
    }
    if (job_.factors != nullptr) copy_operand<false>(group, kFactors, a);
    if (job_.diagonal != nullptr) {
      for (std::int64_t k = 0; k < rank; ++k) a(0, k) = lane::select(pivots[k] == k, a(k, k), -a(k, k));
      copy_operand<false>(group, kDiagonal, {a.data, 1, rank, a.row_stride, a.column_stride});
    }
    return -1;
  }

  static auto find_failed_lanes(const Matrix& a, Factorization factorization, SingularityCheck singularity_check) {
    Mask failed(false);
    for (std::int64_t k = 0; k < min_int64(a.rows, a.columns); ++k)
      failed = failed | is_failed_pivot(a, k, factorization, singularity_check);
    return failed;
  }

  void solve(const Group& group, const Matrix& a, const Matrix& b, const Pivot* pivots, int threads) const {
    const bool has_precomputed_pivots = job_.factorization == Factorization::Precomputed,
               permutes = !has_precomputed_pivots || job_.pivots != nullptr;
    if (job_.b != nullptr) {
      copy_operand<true>(group, kB, b);
    } else {
      std::memset(static_cast<void*>(b.data), 0, static_cast<std::size_t>(get_matrix_bytes(rows_, rhs_count_)));
      for (std::int64_t k = 0; k < rows_; ++k) b(k, k) = V(1);
    }
    if (permutes && !job_.is_transposed) Steps::apply_row_swaps(b, pivots, false, has_precomputed_pivots, threads);
    if (job_.lower != Triangle::Unused) Steps::solve_triangle(a, b, true, job_.lower == Triangle::Unit, threads);
    if (job_.upper != Triangle::Unused) Steps::solve_triangle(a, b, false, job_.upper == Triangle::Unit, threads);
    if (permutes && job_.is_transposed) Steps::apply_row_swaps(b, pivots, true, has_precomputed_pivots, threads);
    copy_operand<false>(group, kX, b);
  }

  /// Copies operand `k` to `buffer` if `IsLoad`, and otherwise back. Complex lanes store real and imaginary parts in
  /// separate vectors, whereas the operand interleaves them.
  template <bool IsLoad>
  void copy_operand(const Group& group, Operand k, const Matrix& buffer) const {
    constexpr std::int64_t kBytes = sizeof(V);
    const std::int64_t converted_count = kIsComplex<T> && N > 1 ? buffer.rows * buffer.columns : 0;
    for (std::int64_t i = 0; i < converted_count && !IsLoad; ++i) lane::store<T, N>(buffer.data + i, buffer.data[i]);
    copy_elements<sizeof(T)>(
        IsLoad, group, k,
        {reinterpret_cast<std::byte*>(buffer.data), buffer.row_stride * kBytes, buffer.column_stride * kBytes},
        buffer.rows, buffer.columns);
    for (std::int64_t i = 0; i < converted_count && IsLoad; ++i) buffer.data[i] = lane::load<T, N>(buffer.data + i);
  }

  template <int Size>
  void copy_elements(bool is_load, const Group& group, Operand k, Tile buffer, std::int64_t rows,
                     std::int64_t columns) const {
    const std::int64_t step = batch_.strides(0)[k];
    Tile operand_tile = get_first_matrix_tile(*views_[k]);
    operand_tile.data += group.offsets[k] + group.first * step;
    const auto copy = [&](Tile buffer_tile, Tile tensor_tile, std::int64_t height, std::int64_t width) {
      is_load ? copy_matrix<Size>(buffer_tile, tensor_tile, height, width)
              : copy_matrix<Size>(tensor_tile, buffer_tile, height, width);
    };
    if (N == 1) return copy(buffer, operand_tile, rows, columns);
    if (columns == 1) operand_tile.column_stride = operand_tile.row_stride;
    if (operand_tile.row_stride == columns * operand_tile.column_stride) columns *= std::exchange(rows, 1);
    for (std::int64_t i = 0; i < rows; ++i)
      copy({buffer.at(i, 0), buffer.column_stride, Size}, {operand_tile.at(i, 0), operand_tile.column_stride, step},
           columns, group.count);
  }

  const EliminationJob<T>& job_;
  const View* views_[kOperandCount];
  std::int64_t rows_, columns_, rhs_count_;
  Loops batch_;
};

template <class T>
TENSOR_OUTLINE std::int64_t run_elimination([[maybe_unused]] const EliminationJob<T>& job) {
#ifdef __CUDA_ARCH__
  return kNoFailure;
#else
  // With many right-hand sides, vectorizing across them is faster than across matrices.
  const std::int64_t rhs_count = job.x != nullptr ? get_column_count(*job.x) : 0;
  if (max_int64(max_int64(get_row_count(job.a), get_column_count(job.a)), rhs_count / 2) <=
      BatchedSmallSolver<T>::kMaxSize)
    return EliminationPass<T, BatchedSmallSolver<T>>(job).run();
  return EliminationPass<T, BlockedSolver<T>>(job).run();
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
