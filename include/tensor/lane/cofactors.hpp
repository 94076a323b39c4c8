// Determinants and inverses of real 2×2 and 3×3 matrices, one per lane, without the row swaps of pivoting.
//
// Naive cofactors lose precision where Gaussian elimination does not. Here each is accurate to 1.5 ULP despite
// cancellation, so the determinant is backward stable. This fails for 4×4, whose cofactors are sums of three terms.
#pragma once

#include <limits>
#include <type_traits>
#include <utility>

#include "tensor/lane/math/double_word.hpp"

namespace tensor::lane::inline TENSOR_ISA {

template <class T, int Size>
inline constexpr bool kHasCofactors = kHasFma && std::is_floating_point_v<T> && (Size == 2 || Size == 3);

/// `is_in_range` and `invert` return the mask of lanes with a valid result. Other lanes must fall back to elimination.
template <class V, int Size, class Indices = std::make_integer_sequence<int, Size * Size>>
class Cofactors;

template <class V, int Size, int... I>
class Cofactors<V, Size, std::integer_sequence<int, I...>> {
 public:
  using Mask = typename V::mask_type;

  /// `elements` is in row-major order.
  TENSOR_LANE explicit Cofactors(const V* elements)
      : a_{elements[I]...}, cofactors_{compute_cofactor(I / Size, I % Size)...} {}

  TENSOR_LANE V determinant() const {
    if constexpr (Size == 2)
      return compute_minor(0, 1, 0, 1);
    else
      return fma(a_[0], cofactors_[0], fma(a_[1], cofactors_[1], a_[2] * cofactors_[2]));
  }

  /// True for lanes with no overflow and no significant underflow.
  TENSOR_LANE Mask is_in_range() const {
    return ((abs(a_[I]) + ...) < kMaxElementSum) & (abs(determinant()) > kMinDeterminant);
  }

  /// Writes the inverse and returns its valid lanes. A numerically singular matrix is invalid: elimination reports it.
  TENSOR_LANE Mask invert(V* inverse) const {
    const V scale = 1 / determinant();
    ((inverse[I] = cofactors_[I % Size * Size + I / Size] * scale), ...);
    return is_in_range() & (abs(determinant()) > (abs(a_[I] * cofactors_[I]) + ...) * kSingularityTolerance);
  }

 private:
  using T = typename V::value_type;
  static constexpr T kMaxElementSum = approx::select_by_type<T>(0x1p30, 0x1p300);
  static constexpr T kMinDeterminant = approx::select_by_type<T>(0x1p-66, 0x1p-600);
  static constexpr T kSingularityTolerance = 64 * std::numeric_limits<T>::epsilon();

  TENSOR_LANE V at(int row, int column) const { return a_[row % Size * Size + column % Size]; }

  /// Computes a 2×2 minor with Kahan's difference of products.
  TENSOR_LANE V compute_minor(int top, int bottom, int left, int right) const {
    const auto [product, error] = approx::two_product(at(top, right), at(bottom, left));
    return fma(at(top, left), at(bottom, right), -product) - error;
  }

  TENSOR_LANE V compute_cofactor(int row, int column) const {
    if constexpr (Size == 2)
      return row == column ? at(row + 1, column + 1) : 0 - at(row + 1, column + 1);
    else
      return compute_minor(row + 1, row + 2, column + 1, column + 2);
  }

  V a_[Size * Size], cofactors_[Size * Size];
};

}  // namespace tensor::lane::inline TENSOR_ISA
