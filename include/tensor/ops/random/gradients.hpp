// Implicit reparameterization gradients of gamma and beta samples: -(∂F/∂α) / (∂F/∂x), where F is the cumulative
// distribution function. The series and continued fractions of F are differentiated term by term.
#pragma once

#include "tensor/lane/special.hpp"
#include "tensor/ops/creation/copy.hpp"

namespace tensor {
namespace ops::inline TENSOR_ISA {

/// A value and its derivative.
template <class V>
struct DualNumber {
  V value, derivative;

  TENSOR_LANE friend DualNumber operator+(DualNumber a, DualNumber b) {
    return {a.value + b.value, a.derivative + b.derivative};
  }
  TENSOR_LANE friend DualNumber operator+(DualNumber a, V b) { return {a.value + b, a.derivative}; }
  TENSOR_LANE friend DualNumber operator*(DualNumber a, DualNumber b) {
    return {a.value * b.value, a.derivative * b.value + a.value * b.derivative};
  }
  TENSOR_LANE friend DualNumber operator*(DualNumber a, V b) { return {a.value * b, a.derivative * b}; }
  TENSOR_LANE DualNumber inverse() const {
    const V result = 1 / value;
    return {result, -derivative * result * result};
  }
};

/// Evaluates a₁ / (b₁ + a₂ / (b₂ + ...)) one term at a time. A lane stops changing once it has converged.
template <class V>
struct ContinuedFraction {
  static constexpr int kMaxTerms = 100000;
  // The last two numerators and the second-to-last denominator, each divided by the last denominator.
  DualNumber<V> sum{0, 0}, previous{1, 0}, ratio{0, 0};
  typename V::mask_type is_active;

  TENSOR_LANE explicit ContinuedFraction(typename V::mask_type lanes) : is_active(lanes) {}

  TENSOR_LANE void add(DualNumber<V> a, DualNumber<V> b) {
    const DualNumber<V> scale = (b + a * ratio).inverse(), next = (b * sum + a * previous) * scale;
    const auto has_changed = lane::abs(next.value - sum.value) + lane::abs(next.derivative - sum.derivative) >
                             1e-15 * (lane::abs(next.value) + lane::abs(next.derivative));
    previous = sum * scale;
    ratio = scale;
    sum = {lane::select(is_active, next.value, sum.value), lane::select(is_active, next.derivative, sum.derivative)};
    is_active = is_active & has_changed;
  }
};

struct StandardGammaGrad {
  static constexpr Description description{
      .name = "_standard_gamma_grad", .arguments = {"input", "output"}, .accepts = kFloatTypes, .cost = 400};

  template <class V>
  TENSOR_LANE static V apply(V alpha, V x) {
    const auto is_huge = alpha > 1e6, is_valid = (alpha > 0) & (x > 0), is_low = x < alpha + 1;
    const V log_x = lane::log(x), log_derivative = log_x - lane::digamma(alpha + 1);

    // Below the mean, F is x^α e^-x / Γ(α) times the sum of x^k / (α (α + 1) ... (α + k)).
    V term = 1 / alpha, term_log_derivative = log_derivative, series_sum = 0;
    auto is_active = is_valid & is_low & !is_huge;
    for (V k = alpha + 1; lane::any(is_active); k += 1) {
      series_sum = lane::select(is_active, series_sum - term * term_log_derivative, series_sum);
      is_active = is_active & (term * (1 + lane::abs(term_log_derivative)) > 1e-16 * lane::abs(series_sum));
      const V inverse = 1 / k;
      term *= x * inverse;
      term_log_derivative -= inverse;
    }

    // Above it, 1 - F is the same factor times Legendre's continued fraction.
    ContinuedFraction<V> upper_fraction(is_valid & !is_low & !is_huge);
    for (int k = 0; k < upper_fraction.kMaxTerms && lane::any(upper_fraction.is_active); ++k)
      upper_fraction.add(k == 0 ? DualNumber<V>{1, 0} : DualNumber<V>{(alpha - k) * k, k},
                         {x - alpha + (2 * k + 1), -1});
    V result =
        x * lane::select(is_low, series_sum,
                         upper_fraction.sum.value * (log_derivative + 1 / alpha) + upper_fraction.sum.derivative);

    // For a huge alpha, both expansions need thousands of terms, but two terms of the normal approximation suffice.
    const V excess = (x - alpha) / alpha;
    if (lane::any(is_huge))
      result = lane::select(
          is_huge, lane::select(excess == 0, 1, (1 + excess) * lane::log1p(excess) / excess) * (1 + 1 / (6 * alpha)),
          result);
    return lane::select(is_valid, result, lane::select(x == 0, 0, V::nan()));
  }
};

struct DirichletGrad {
  static constexpr Description description{
      .name = "_dirichlet_grad", .arguments = {"x", "alpha", "total"}, .accepts = kFloatTypes, .cost = 600};

  template <class V>
  TENSOR_LANE static V apply(V x, V alpha, V total) {
    // F is x^α (1 - x)^β / (α B(α, β)) times a continued fraction, which converges below the mean. Above it, so does
    // that of 1 - F, with α and β swapped.
    const V beta = total - alpha;
    const auto is_valid = (x > 0) & (x < 1) & (alpha > 0) & (beta > 0), is_low = x * (total + 2) < alpha + 1;
    const V y = lane::select(is_low, x, 1 - x), a_derivative = lane::select(is_low, V(1), 0);
    const DualNumber<V> a{lane::select(is_low, alpha, beta), a_derivative},
        b{lane::select(is_low, beta, alpha), 1 - a_derivative}, one{1, 0};
    ContinuedFraction<V> fraction(is_valid);
    fraction.add(one, one);
    for (int m = 0; m < fraction.kMaxTerms && lane::any(fraction.is_active); ++m) {
      const auto was_active = fraction.is_active;
      const DualNumber<V> middle = a + V(2 * m + 1);
      fraction.add((a + V(m)) * (a + b + V(m)) * ((a + V(2 * m)) * middle).inverse() * -y, one);
      // Convergence is tested on a pair of terms, because either one may be tiny or 0.
      const auto first_term_changed = fraction.is_active;
      fraction.is_active = was_active;
      fraction.add((b + V(-m - 1)) * (middle * (middle + V(1))).inverse() * (y * (m + 1)), one);
      fraction.is_active = fraction.is_active | first_term_changed;
    }
    const V log_derivative = lane::log(x) - lane::digamma(alpha + a_derivative) + lane::digamma(total);
    const V result =
        lane::select(is_low, -x, x) / a.value * (fraction.sum.value * log_derivative + fraction.sum.derivative);
    return lane::select(
        is_valid, result,
        lane::select(x == 0, 0, lane::select(x == 1, (lane::digamma(total) - lane::digamma(alpha)) / beta, V::nan())));
  }
};

}  // namespace ops::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns the derivative of the gamma sample `output` with respect to its shape parameter, `input`.
template <TensorLike A, TensorLike X>
auto _standard_gamma_grad(const A& input, const X& output) {
  static_assert(detail::kIsFloating<detail::ValueOf<A>>, TENSOR_UNSUPPORTED_DTYPE(_standard_gamma_grad));
  return clone(to(call<ops::StandardGammaGrad>(to(input, kFloat64), output), input.dtype()));
}

/// Returns the derivative of the element `x` of a Dirichlet sample with respect to its concentration `alpha`, divided
/// by 1 - x. `total` is the sum of the concentrations.
template <TensorLike X, TensorLike A, TensorLike Total>
auto _dirichlet_grad(const X& x, const A& alpha, const Total& total) {
  static_assert(detail::kIsFloating<detail::ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(_dirichlet_grad));
  return clone(to(call<ops::DirichletGrad>(to(x, kFloat64), alpha, total), x.dtype()));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
