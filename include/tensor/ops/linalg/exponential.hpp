// The exponential of a matrix, by scaling and squaring. It is computed in double, since each squaring may double the
// error.
#pragma once

#include <cstdint>

#include "tensor/ops/linalg/binary_exponents.hpp"
#include "tensor/ops/linalg/matrices.hpp"
#include "tensor/ops/reduction/norms.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns how often each matrix must be halved for a 1-norm of at most 1, or 0 if it is not finite.
template <class X>
Tensor<double, BackendOf<X>> count_halvings(const X& a) {
  // The factor keeps the sum of finite elements finite.
  const Tensor norm = amax(sum(abs(to(a, Dtype<Widened<ValueOf<X>>>()) * 0x1p-32), -2, true), -1, true);
  return where(isfinite(norm), clamp_min(ceil(log2(norm)) + 32, 0), 0);
}

/// Returns exp(a) - I by the first `TermCount` terms of Taylor's series: Horner's rule in a⁴, four terms at a time.
template <int TermCount, class Wide>
Wide sum_expm1_series(const Wide& a) {
  const Wide a2 = matmul(a, a), a3 = matmul(a2, a), a4 = matmul(a2, a2);
  const Wide identity = make_identity(new_empty(a, {a.size(-1), a.size(-1)}));
  double factors[TermCount] = {0, 1};
  for (int k = 2; k < TermCount; ++k) factors[k] = factors[k - 1] / k;
  const auto sum_terms = [&](int k) {
    return factors[k + 3] * a3 + factors[k + 2] * a2 + factors[k + 1] * a + factors[k] * identity;
  };
  Wide result = sum_terms(TermCount - 4);
  for (int k = TermCount - 8; k >= 0; k -= 4) result = matmul(result, a4) + sum_terms(k);
  return result;
}

/// Returns exp(input), given `count_halvings(input)` and its maximum.
///
/// One large element can require so many halvings that the diagonal of the exponential rounds to 1. All but the last
/// few squarings therefore keep the matrix as D + E with a diagonal D, and compute E² + DE + ED. An element of D is 1
/// until that of the sum is below 1/2 in magnitude. It is 0 from then on, so that decaying elements stay accurate too.
template <class X, class Counts>
auto scale_and_square(const X& input, const Counts& halvings, int max_halvings) {
  using Wide = Tensor<Widened<ValueOf<X>>, BackendOf<X>>;
  constexpr bool kIsDouble = sizeof(RealOf<ValueOf<X>>) == 8;
  constexpr int kPlainSquaringCount = kIsDouble ? 4 : 20;
  Wide result = sum_expm1_series<kIsDouble ? 20 : 12>(Wide(input * exp2(-halvings)));
  int remaining = max_halvings;
  Counts offsets = new_ones(halvings, append_to_batch_sizes(result.sizes(), {result.size(-1)}));
  for (; remaining > kPlainSquaringCount; --remaining) {
    const Counts transferred = where(abs(diagonal(result, 0, -2, -1) + offsets) < 0.5, offsets, 0);
    add_(diagonal(result, 0, -2, -1), transferred), sub_(offsets, transferred);
    result = where(halvings >= remaining,
                   matmul(result, result) + (unsqueeze(offsets, -1) + unsqueeze(offsets, -2)) * result, result);
  }
  add_(diagonal(result, 0, -2, -1), offsets);
  for (; remaining > 0; --remaining) result = where(halvings >= remaining, matmul(result, result), result);
  return result;
}

/// Returns exponents s[i] - s[j] such that dividing a[i][j] by their powers of two, which is a similarity
/// transformation, moves the largest exponents of each row and column together, where either exceeds `min_exponent`.
template <class X>
Tensor<double, BackendOf<X>> find_balancing_exponents(const X& a, int min_exponent) {
  using Exponents = Tensor<double, BackendOf<X>>;
  constexpr int kIterationCount = 32;
  const Exponents exponents = clamp(elementwise(BinaryExponent(), a), -1e9, 1024.0);
  Exponents shifts = zeros_like(exponents);
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    const Exponents balanced = clamp_min(exponents - shifts, min_exponent);
    // All indices move at once, so the full step of half the difference could oscillate.
    const Exponents step = round((amax(balanced, -1) - amax(balanced, -2)) / 3);
    shifts += unsqueeze(step, -1) - unsqueeze(step, -2);
  }
  return shifts;
}

}  // namespace tensor::detail::inline TENSOR_ISA

namespace tensor::linalg::inline TENSOR_ISA {

template <TensorLike X>
auto matrix_exp(const X& A) {
  using namespace detail;
  using T = ValueOf<X>;
  using Matrices = Tensor<T, BackendOf<X>>;
  const Matrices a = to_square_matrices<T>(A, "linalg.matrix_exp");
  if (a.numel() == 0) return clone(a);
  auto halvings = count_halvings(a);
  const int max_halvings = item<int>(amax(halvings));
  if constexpr (sizeof(RealOf<T>) == 8) {
    // More halvings could make the small elements of a badly scaled matrix underflow.
    constexpr int kMaxExponent = 128;
    if (max_halvings > kMaxExponent) {
      const auto shifts = find_balancing_exponents(a, kMaxExponent);
      const Matrices balanced = elementwise(ScaleByPowerOfTwo(), a, -shifts);
      halvings = count_halvings(balanced);
      return Matrices(
          elementwise(ScaleByPowerOfTwo(), scale_and_square(balanced, halvings, item<int>(amax(halvings))), shifts));
    }
  }
  return cast_to_result_type<T>(scale_and_square(a, halvings, max_halvings));
}

}  // namespace tensor::linalg::inline TENSOR_ISA

TENSOR_HOOK(linalg, matrix_exp, linalg::matrix_exp)
