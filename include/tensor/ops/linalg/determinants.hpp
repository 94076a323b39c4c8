// Determinants from LU factors, without intermediate overflow or underflow.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "tensor/ops/linalg/binary_exponents.hpp"
#include "tensor/ops/linalg/systems.hpp"

namespace tensor {

template <class T, class Backend = Cpu>
struct SignLogDet {
  Tensor<T, Backend> sign;
  Tensor<detail::RealOf<T>, Backend> logabsdet;
};

namespace detail::inline TENSOR_ISA {

/// A product as a mantissa and a base-2 exponent, so that no partial product leaves the range.
struct ScaledProduct : Reducer {
  static constexpr Description description{.name = "linalg.det", .arguments = ops::kReductionArguments, .cost = 16};
  template <class T>
  using Accumulated = Widened<T>;

  template <class V>
  struct Partial {
    V mantissa;
    lane::Vec<typename V::value_type, V::size> exponent;
    TENSOR_MEMBERS(mantissa, exponent)
  };
  template <class V>
  TENSOR_LANE static Partial<V> normalize(V x) {
    const auto exponent = BinaryExponent()(x), finite_exponent = lane::select(lane::isinf(exponent), 0, exponent);
    return {ScaleByPowerOfTwo()(x, -finite_exponent), finite_exponent};
  }
  template <class V>
  TENSOR_LANE static Partial<V> start() {
    return {V(1), 0};
  }
  template <class V>
  TENSOR_LANE static Partial<V> step(Partial<V> partial, V x) {
    return merge(partial, normalize(x));
  }
  template <class V>
  TENSOR_LANE static Partial<V> merge(Partial<V> a, Partial<V> b) {
    const Partial<V> product = normalize(a.mantissa * b.mantissa);
    return {product.mantissa, product.exponent + a.exponent + b.exponent};
  }
  template <class V>
  TENSOR_LANE static auto finish(Partial<V> partial, std::int64_t /*count*/) {
    return Pair<V, decltype(partial.exponent)>{partial.mantissa, partial.exponent};
  }
};

/// Returns the pivots along the last dimension, with signs such that their product is the determinant.
template <class X>
X compute_signed_pivots(const X& a, std::string_view op_name) {
  const X pivots = new_empty(a, append_to_batch_sizes(a.sizes(), {1, a.size(-1)}));
  factorize_and_solve<BackendOf<X>>(
      EliminationJob<ValueOf<X>>{
          .a = a.handle(), .factorization = Factorization::Lu, .diagonal = &pivots.get_shape_view()},
      op_name);
  return select(pivots, -2, 0);
}

/// The determinant of each matrix is the product of its `pivots`, times 2^`exponent` if `is_rescaled`.
template <class T, class Backend>
class DeterminantFactors {
  using Real = RealOf<T>;

 public:
  template <class X>
  DeterminantFactors(const X& input, std::string_view op_name) {
    const Tensor<T, Backend> a = to_square_matrices<T>(input, op_name);
    pivots = compute_signed_pivots(a, op_name);
    if (pivots.numel() != 0) max_pivot_exponent = item(amax(abs(elementwise(BinaryExponent(), pivots))));
    if (max_pivot_exponent > kMaxSafeExponent) rescale_matrices(a, op_name);
  }

  Tensor<T, Backend> pivots;
  Tensor<double, Backend> exponent;
  bool is_rescaled = false;
  /// The largest magnitude of a pivot's `BinaryExponent` in the batch, before any rescaling.
  double max_pivot_exponent = 0;

 private:
  static constexpr int kMaxSafeExponent = std::numeric_limits<Real>::max_exponent * 3 / 8;

  using Exponents = Tensor<Real, Backend>;

  /// Scaling by powers of two that brings the largest element along `first_dim`, and then along `second_dim`, near 1.
  struct Equilibration {
    /// Each element is divided by 2^shift.
    Exponents shifts;
    /// The determinant is divided by 2^total. It is ∞ if an element is not finite or would be rounded.
    Tensor<double, Backend> total;

    Equilibration(const Exponents& exponents, int first_dim, int second_dim) {
      const Exponents first = find_max_exponent(exponents, first_dim);
      shifts = first + find_max_exponent(Exponents(exponents - first), second_dim);
      const Tensor<bool, Backend> is_exact =
          all((exponents == -std::numeric_limits<Real>::infinity()) |
                  (abs(exponents - shifts) < -std::numeric_limits<Real>::min_exponent),
              {-2, -1});
      total =
          where(is_exact, sum(to(diagonal(shifts, 0, -2, -1), kFloat64), -1), std::numeric_limits<double>::infinity());
    }
  };

  static Exponents find_max_exponent(const Exponents& exponents, int dim) {
    const Exponents largest = amax(exponents, dim, true);
    return where(isinf(largest), 0, largest);
  }

  static Tensor<bool, Backend> exceeds_safe_range(const Exponents& exponents) {
    return any(abs(exponents) > kMaxSafeExponent, {-2, -1});
  }

  /// Elimination overflows on elements near the maximum, and its multipliers underflow if rows differ enough in scale.
  /// Matrices with extreme pivots and extreme rows or columns are factorized again with both scaled to magnitude 1,
  /// unless that scaling would round an element.
  void rescale_matrices(const Tensor<T, Backend>& a, std::string_view op_name) {
    const Exponents exponents = elementwise(BinaryExponent(), a);
    const Equilibration rows_first(exponents, -1, -2);
    if (!item(any(exceeds_safe_range(rows_first.shifts)))) return;
    // The order with the smaller total leaves the larger determinant, and so the better conditioned matrix.
    const Equilibration columns_first(exponents, -2, -1);
    const Tensor<bool, Backend> prefers_rows = rows_first.total <= columns_first.total;
    const Exponents shifts = where(unsqueeze(unsqueeze(prefers_rows, -1), -1), rows_first.shifts, columns_first.shifts);
    const Tensor<double, Backend> total = where(prefers_rows, rows_first.total, columns_first.total);
    const Tensor<bool, Backend> is_selected =
        isfinite(total) & exceeds_safe_range(rows_first.shifts) &
        exceeds_safe_range(unsqueeze(Exponents(elementwise(BinaryExponent(), pivots)), -1));
    const Tensor<T, Backend> scaled = elementwise(ScaleByPowerOfTwo(), a, -shifts);
    pivots = where(unsqueeze(is_selected, -1), compute_signed_pivots(scaled, op_name), pivots);
    exponent = where(is_selected, total, 0);
    is_rescaled = true;
  }
};

}  // namespace detail::inline TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

template <TensorLike X>
auto det(const X& A) {
  using namespace detail;
  using T = ValueOf<X>;
  using Result = Tensor<T, BackendOf<X>>;
  const DeterminantFactors<T, BackendOf<X>> factors(A, "linalg.det");
  // `prod` accumulates in double.
  const double exponent_bound = (factors.max_pivot_exponent + 2) * static_cast<double>(A.size(-1));
  if (!factors.is_rescaled && exponent_bound < -std::numeric_limits<double>::min_exponent)
    return Result(prod(factors.pivots, -1));
  auto [mantissa, exponent] =
      run_reduction<T, Widened<T>, double>(ScaledProduct(), factors.pivots, -1, false, "linalg.det");
  if (factors.is_rescaled) exponent += factors.exponent;
  return Result(to(elementwise(ScaleByPowerOfTwo(), mantissa, exponent), Dtype<T>()));
}

/// The determinant's sign and the logarithm of its magnitude, which do not overflow.
template <TensorLike X>
auto slogdet(const X& A) {
  using namespace detail;
  using T = ValueOf<X>;
  const DeterminantFactors<T, BackendOf<X>> factors(A, "linalg.slogdet");
  SignLogDet<T, BackendOf<X>> result{prod(sgn(factors.pivots), -1) + 0, sum(log(abs(factors.pivots)), -1)};
  if (factors.is_rescaled) result.logabsdet += factors.exponent * std::numbers::ln2;
  return result;
}

TENSOR_OUT_FORM(det)
TENSOR_TWO_OUT_FORM(slogdet)

}  // namespace linalg::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The logarithm of the determinant. It is NaN where a real determinant is negative.
template <TensorLike X>
auto logdet(const X& input) {
  const auto parts = linalg::slogdet(input);
  return clone(log(parts.sign) + parts.logabsdet);
}

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(linalg, det, linalg::det)
TENSOR_HOOK(linalg, slogdet, linalg::slogdet)
TENSOR_HOOK(linalg, logdet, logdet)
