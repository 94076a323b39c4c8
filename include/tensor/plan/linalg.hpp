// The job descriptions that the ops pass to the matrix engines. A view holds matrices in its last two dimensions, and
// its batch dimensions broadcast to those of the results. Results are not empty, and overlap no input.
#pragma once

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <limits>

#include "tensor/lane/basic.hpp"
#include "tensor/lane/element.hpp"
#include "tensor/plan/loops.hpp"

namespace tensor::detail {

inline std::int64_t get_row_count(const View& view) { return view.sizes()[view.rank - 2]; }
inline std::int64_t get_column_count(const View& view) { return view.sizes()[view.rank - 1]; }

/// An engine returns this if no matrix failed, and otherwise the batch index of the first matrix that failed.
inline constexpr std::int64_t kNoFailure = INT64_MAX;

// Decompositions of `count` non-empty matrices of `rows` × `columns`. Inputs and results are contiguous and
// column-major. The results for a matrix with a non-finite element are NaN.

/// Overwrites `a` with R and the Householder vectors, as LAPACK's geqrf does.
template <class T>
struct HouseholderJob {
  std::int64_t count, rows, columns;
  T *a, *tau;
};

/// Multiplies `b`, of `rows` × `rhs_count`, by the product of the first `columns` reflectors, or by its adjoint.
template <class T>
struct ReflectionJob {
  std::int64_t count, rows, columns, rhs_count;
  const T *vectors, *tau;
  T* b;
  bool adjoint;
  /// `b` starts as the leading columns of the identity, whose zeros are skipped.
  bool is_identity;
};

/// `u` and `vh` are null, thin, or square if `is_full`.
template <class T>
struct SvdJob {
  std::int64_t count, rows, columns;
  const T* a;
  RealOf<T>* values;
  T *u, *vh;
  bool is_full;
};

/// Reads the lower triangle. `vectors` may be null.
template <class T>
struct HermitianEigenJob {
  std::int64_t count, rows, columns;
  const T* a;
  RealOf<T>* values;
  T* vectors;
};

/// `vectors` may be null.
template <class T>
struct EigenJob {
  std::int64_t count, rows, columns;
  const T* a;
  std::complex<RealOf<T>>*values, *vectors;
};

/// Computes minimum-norm solutions for `rhs_count` right-hand sides. The rank is the size of the largest leading block
/// of the pivoted R factor whose estimated condition number is below 1 / `rcond`.
template <class T>
struct LeastSquaresJob {
  std::int64_t count, rows, columns, rhs_count;
  const T *a, *b;
  T* x;
  std::int64_t* ranks;
  double rcond;
};

inline namespace TENSOR_ISA {

/// out = alpha * a @ b, or out += alpha * a @ b if `accumulates`. The inner dimension is not empty. `out` has
/// contiguous rows, or contiguous columns if T is real, and no negative stride. Only CUDA accepts the half types.
template <class T>
struct MatmulJob {
  const View &out, &a, &b;
  MathType<T> alpha;
  bool accumulates;
};

enum class Factorization : std::uint8_t { Precomputed, Lu, Cholesky };
enum class Triangle : std::uint8_t { Unused, NonUnit, Unit };
/// When an LU factorization fails: never, at a zero pivot, or also at a pivot smaller than its own rounding error.
enum class SingularityCheck : std::uint8_t { None, ZeroPivot, NegligiblePivot };

/// Factorizes `a`, unless it already holds the factors, and solves with the triangular factors. Null views are skipped.
template <class T>
struct EliminationJob {
  const View& a;
  Factorization factorization;
  SingularityCheck singularity_check = SingularityCheck::None;
  Triangle lower = Triangle::Unused, upper = Triangle::Unused;
  /// The right-hand sides (the identity if `b` is null), and the solutions.
  const View *b = nullptr, *x = nullptr;
  const View* factors = nullptr;
  /// A row of int32, 1-based as in LAPACK. With precomputed factors it is an input, whose values are in range.
  const View* pivots = nullptr;
  /// The factors are those of the transposed matrix, so the row swaps are undone after the triangular solves.
  bool is_transposed = false;
  /// Receives a row of the pivots' values, each negated if it required a row swap.
  const View* diagonal = nullptr;
};

/// Pushes the batch dimensions of `batch_view` onto `loops` in row-major order, as at least one level. A null operand
/// gets stride 0.
TENSOR_OUTLINE void push_batch_loops(Loops& loops, const View& batch_view,
                                     std::initializer_list<const View*> operands) {
  for (int d = batch_view.rank - 3; d >= 0; --d) {
    if (batch_view.sizes()[d] == 1) continue;
    std::int64_t* stride = loops.strides(loops.levels);
    for (const View* view : operands)
      *stride++ = view != nullptr ? get_broadcast_stride(*view, d, batch_view.rank) * view->element_size : 0;
    loops.push(batch_view.sizes()[d]);
  }
  loops.pad(1);
}

template <class V>
TENSOR_LANE V multiply_add(V a, V b, V sum) {
  if constexpr (lane::kIsComplex<V>)
    return {lane::fma(-a.imag, b.imag, lane::fma(a.real, b.real, sum.real)),
            lane::fma(a.imag, b.real, lane::fma(a.real, b.imag, sum.imag))};
  else
    return lane::fma(a, b, sum);
}

/// Returns |real| + |imag|, the magnitude by which LAPACK selects pivots.
template <class V>
TENSOR_LANE auto get_pivot_magnitude(V x) {
  if constexpr (lane::kIsComplex<V>)
    return lane::abs(x.real) + lane::abs(x.imag);
  else
    return lane::abs(x);
}

template <class V>
TENSOR_LANE auto get_real_part(V x) {
  if constexpr (lane::kIsComplex<V>)
    return x.real;
  else
    return x;
}

template <class Real>
inline constexpr Real kEpsilon = std::numeric_limits<Real>::epsilon();

/// Returns whether pivot `k` of the factors, whose elements are `a(row, column)`, makes the job fail.
template <class Elements>
TENSOR_LANE auto is_failed_pivot(const Elements& a, std::int64_t k, Factorization factorization,
                                 SingularityCheck singularity_check) {
  const auto magnitude = get_pivot_magnitude(a(k, k));
  using Real = std::remove_const_t<decltype(magnitude)>;
  if (factorization == Factorization::Cholesky) return !(get_real_part(a(k, k)) > 0);
  if (singularity_check == SingularityCheck::None) return typename Real::mask_type(false);
  Real cancelled_magnitude = 0;
  for (std::int64_t j = 0; j < k && singularity_check == SingularityCheck::NegligiblePivot; ++j)
    cancelled_magnitude = lane::fma(get_pivot_magnitude(a(k, j)), get_pivot_magnitude(a(j, k)), cancelled_magnitude);
  return (magnitude == 0) | (magnitude < cancelled_magnitude * kEpsilon<typename Real::value_type>);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
