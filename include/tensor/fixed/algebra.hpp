// Products, determinants and inverses of Fixed values, as pointwise ops on their rows.
#pragma once

#include <type_traits>

#include "tensor/fixed/reductions.hpp"
#include "tensor/lane/cofactors.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Returns the sum of `rows[k] * weights[k]`, computed with fused multiply-adds.
template <class T, int Count, int... Size>
TENSOR_FIXED auto compute_weighted_sum(const Fixed<T, Count>& weights, const Fixed<T, Count, Size...>& rows) {
  auto total = apply_op<ops::Mul>(rows.rows[0], weights.rows[0]);
  TENSOR_UNROLL(16)
  for (int k = 1; k < Count; ++k) total = apply_op<ops::Add>(total, rows.rows[k], weights.rows[k]);
  return total;
}

template <class T, int Rows, int Columns>
TENSOR_FIXED Fixed<T, Columns, Rows> transpose_fixed(const Fixed<T, Rows, Columns>& x) {
  Fixed<T, Columns, Rows> result;
  TENSOR_UNROLL(16)
  for (int i = 0; i < Rows * Columns; ++i) result.rows[i / Rows].rows[i % Rows] = x.rows[i % Rows].rows[i / Rows];
  return result;
}

#ifdef TENSOR_SIMD
/// Shuffle patterns for a register that holds rows of `Side` elements. `BroadcastColumn` fills each row with its
/// element `K`, and `BroadcastRow` fills each row with row `K`.
template <int Side, int K>
struct BroadcastColumn {
  static constexpr int source(int i, int /*n*/) { return i / Side * Side + K; }
};
template <int Side, int K>
struct BroadcastRow {
  static constexpr int source(int i, int n) { return K * Side % n + i % Side; }
};

/// Multiplies square matrices whose rows are shorter than a register, several rows per register.
template <class T, int Side, int... K>
TENSOR_INLINE Fixed<T, Side, Side> multiply_in_registers(const Fixed<T, Side, Side>& a, const Fixed<T, Side, Side>& b,
                                                         FixedSizes<0, K...> /*steps*/) {
  constexpr int N = choose_lane_count(sizeof(T));
  using V = lane::Vec<T, N>;
  const auto load_shuffled = []<class Pattern>(Pattern /*pattern*/, const T* elements) {
    const V x = lane::load<T, N>(elements);
    return V::from_raw(lane::native::shuffle<Pattern>(x.raw, x.raw));
  };
  Fixed<T, Side, Side> result;
  TENSOR_UNROLL(8)
  for (int i = 0; i < Side * Side; i += N) {
    V total = load_shuffled(BroadcastRow<Side, 0>(), b.data_ptr()) *
              load_shuffled(BroadcastColumn<Side, 0>(), a.data_ptr() + i);
    ((total = lane::fma(load_shuffled(BroadcastRow<Side, K>(), b.data_ptr() + K * Side / N * N),
                        load_shuffled(BroadcastColumn<Side, K>(), a.data_ptr() + i), total)),
     ...);
    lane::store<T, N>(result.data_ptr() + i, total);
  }
  return result;
}
#endif

template <class A, class B>
TENSOR_FIXED auto multiply_fixed(const A& a, const B& b) {
  using T = typename A::value_type;
  if constexpr (A::kRank == 1) {
    return compute_weighted_sum(a, b);
  } else if constexpr (B::kRank == 1 && A::kRows < 4) {
    Fixed<T, A::kRows> result;
    TENSOR_UNROLL(4)
    for (int i = 0; i < A::kRows; ++i) result.rows[i] = compute_weighted_sum(a.rows[i], b);
    return result;
  } else if constexpr (B::kRank == 1) {
    return compute_weighted_sum(b, transpose_fixed(a));
  } else {
#ifdef TENSOR_SIMD
    constexpr int kLanes = lane::kRegisterBytes / int{sizeof(T)};
    if constexpr (std::is_same_v<A, B> && std::is_floating_point_v<T> && A::kRows < kLanes && kLanes % A::kRows == 0 &&
                  A::kCount % kLanes == 0) {
      if (!__builtin_is_constant_evaluated())
        return multiply_in_registers(a, b, std::make_integer_sequence<int, A::kRows>());
    }
#endif
    Fixed<T, A::kRows, B::row_type::kRows> result;
    TENSOR_UNROLL(8)
    for (int i = 0; i < A::kRows; ++i) result.rows[i] = compute_weighted_sum(a.rows[i], b);
    return result;
  }
}

/// Gaussian elimination with partial pivoting on the square matrix `a`, augmented with the right-hand sides `b`.
template <class T, int N, class Rhs>
struct FixedElimination {
  Fixed<T, N, N> a;
  Rhs b;
  bool has_odd_swap_count = false, is_singular = false;

  /// Overwrites the upper triangle of `a` with U.
  TENSOR_FIXED void factorize() {
    TENSOR_UNROLL(8)
    for (int k = 0; k < N; ++k) {
      // Rows are swapped whenever a larger pivot is found, so that all indices are constants and rows stay in
      // registers.
      TENSOR_UNROLL(8)
      for (int i = k + 1; i < N; ++i) {
        if (get_magnitude(a.rows[i].rows[k]) <= get_magnitude(a.rows[k].rows[k])) continue;
        swap_rows(a, i, k, k), swap_rows(b, i, k);
        has_odd_swap_count = !has_odd_swap_count;
      }
      const T pivot = a.rows[k].rows[k];
      is_singular |= get_magnitude(pivot) == 0;
      if (get_magnitude(pivot) == 0) continue;
      TENSOR_UNROLL(8)
      for (int i = k + 1; i < N; ++i) {
        const T factor = apply_op<ops::Div>(a.rows[i].rows[k], pivot);
        subtract_row(a, i, k, factor, k + 1), subtract_row(b, i, k, factor);
      }
    }
  }

  TENSOR_FIXED Rhs solve(const char* op_name) {
    factorize();
    if (is_singular) throw_or_trap(op_name, "the matrix is singular");
    TENSOR_UNROLL(8)
    for (int i = N - 1; i >= 0; --i) {
      TENSOR_UNROLL(8)
      for (int k = N - 1; k > i; --k) subtract_row(b, i, k, a.rows[i].rows[k]);
      TENSOR_UNROLL(8)
      for (int j = i * kRhsCount; j < (i + 1) * kRhsCount; ++j)
        b.flat(j) = apply_op<ops::Div>(b.flat(j), a.rows[i].rows[i]);
    }
    return b;
  }

 private:
  static constexpr int kRhsCount = Rhs::kCount / N;

  TENSOR_FIXED static RealOf<T> get_magnitude(T x) {
    if constexpr (kIsComplex<T>)
      return apply_op<ops::Abs>(x);
    else
      return __builtin_is_constant_evaluated() ? (x < 0 ? -x : x) : apply_op<ops::Abs>(x);
  }

  // These work element by element: a vector load directly after scalar stores would stall store forwarding.

  template <class X>
  TENSOR_FIXED static void subtract_row(X& x, int i, int k, T factor, int first = 0) {
    constexpr int kColumns = X::kCount / N;
    TENSOR_UNROLL(8)
    for (int j = first; j < kColumns; ++j)
      x.flat(i * kColumns + j) = apply_op<ops::Sub>(x.flat(i * kColumns + j), x.flat(k * kColumns + j), factor);
  }
  template <class X>
  TENSOR_FIXED static void swap_rows(X& x, int i, int k, int first = 0) {
    constexpr int kColumns = X::kCount / N;
    TENSOR_UNROLL(8)
    for (int j = first; j < kColumns; ++j) {
      const T saved = x.flat(i * kColumns + j);
      x.flat(i * kColumns + j) = x.flat(k * kColumns + j), x.flat(k * kColumns + j) = saved;
    }
  }
};

// These two are not inlined, since they are rare fallbacks for the sizes that use cofactors.

template <class T, class Input, int N>
TENSOR_HOST_DEVICE __attribute__((noinline)) constexpr T compute_determinant_by_lu(const Fixed<Input, N, N>& a) {
  FixedElimination<T, N, Fixed<T, N>> elimination{cast_fixed<T>(a), {}};
  elimination.factorize();
  T product = elimination.a.rows[0].rows[0];
  for (int i = 1; i < N; ++i) product = apply_op<ops::Mul>(product, elimination.a.rows[i].rows[i]);
  return elimination.has_odd_swap_count ? apply_op<ops::Neg>(product) : product;
}

template <class T, class Input, int N>
TENSOR_HOST_DEVICE __attribute__((noinline)) constexpr Fixed<T, N, N> invert_by_lu(const Fixed<Input, N, N>& a) {
  return FixedElimination<T, N, Fixed<T, N, N>>{cast_fixed<T>(a), cast_fixed<T>(Fixed<RealOf<T>, N, N>::eye())}.solve(
      "linalg.inv");
}

template <class T, class Input, int N, int... I>
TENSOR_LANE T compute_determinant_by_cofactors(const Fixed<Input, N, N>& a, FixedSizes<I...> /*elements*/) {
  const lane::Vec<T, 1> elements[] = {static_cast<T>(a.flat(I))...};
  const lane::Cofactors<lane::Vec<T, 1>, N> cofactors(elements);
  return lane::all(cofactors.is_in_range()) ? cofactors.determinant().raw : compute_determinant_by_lu<T>(a);
}

template <class T, class Input, int N, int... I>
TENSOR_LANE Fixed<T, N, N> invert_by_cofactors(const Fixed<Input, N, N>& a, FixedSizes<I...> /*elements*/) {
  const lane::Vec<T, 1> elements[] = {static_cast<T>(a.flat(I))...};
  lane::Vec<T, 1> inverse[N * N];
  if (!lane::all(lane::Cofactors<lane::Vec<T, 1>, N>(elements).invert(inverse))) return invert_by_lu<T>(a);
  return {inverse[I].raw...};
}

template <class X>
struct FixedSquareTraits {
  static_assert(kNever<X>, "tensor: this op needs a square Fixed matrix.");
};
template <class T, int N>
struct FixedSquareTraits<Fixed<T, N, N>> {
  static_assert(kInexactTypes.contains(scalar_type_of<T>), TENSOR_UNSUPPORTED_DTYPE(the op_name));
  using type = MathType<T>;
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <FixedLike X>
TENSOR_FIXED auto t(const X& input) {
  static_assert(X::kRank <= 2, "tensor: t needs a matrix or a vector.");
  if constexpr (X::kRank == 1)
    return input;
  else
    return detail::transpose_fixed(input);
}

/// The product of matrices or vectors. The product of two vectors is a scalar.
template <FixedLike A, FixedLike B>
TENSOR_FIXED auto matmul(const A& input, const B& other) {
  using namespace detail;
  static_assert(A::kRank <= 2 && B::kRank <= 2 && (A::kRank == 1 ? A::kCount : A::kCount / A::kRows) == B::kRows,
                "tensor: the shapes of these Fixed values cannot be multiplied.");
  using T = CommonElementType<A, B>;
  return cast_value<T>(multiply_fixed(cast_fixed<MathType<T>>(input), cast_fixed<MathType<T>>(other)));
}

#define TENSOR_FIXED_PRODUCT(name, first_rank, second_rank, operands)                                          \
  template <FixedLike A, FixedLike B>                                                                          \
  TENSOR_FIXED auto name(const A& input, const B& other) {                                                     \
    static_assert(A::kRank == first_rank && B::kRank == second_rank, "tensor: " #name " needs " operands "."); \
    return matmul(input, other);                                                                               \
  }                                                                                                            \
  TENSOR_FIXED_MIXED_OVERLOAD(name)
TENSOR_FIXED_PRODUCT(mm, 2, 2, "two matrices")
TENSOR_FIXED_PRODUCT(mv, 2, 1, "a matrix and a vector")
TENSOR_FIXED_PRODUCT(dot, 1, 1, "two vectors")
#undef TENSOR_FIXED_PRODUCT
TENSOR_FIXED_MIXED_OVERLOAD(matmul)

template <class A, int Rows, class B, int Columns>
TENSOR_FIXED auto outer(const Fixed<A, Rows>& input, const Fixed<B, Columns>& vec2) {
  return t(Fixed<A, 1, Rows>(input)) * vec2;
}

template <class A, class B>
TENSOR_FIXED auto cross(const Fixed<A, 3>& input, const Fixed<B, 3>& other) {
  const auto &a = input.rows, &b = other.rows;
  return Fixed<A, 3>{a[1], a[2], a[0]} * Fixed<B, 3>{b[2], b[0], b[1]} -
         Fixed<A, 3>{a[2], a[0], a[1]} * Fixed<B, 3>{b[1], b[2], b[0]};
}

template <class T, int Rows, int Columns>
TENSOR_FIXED auto diagonal(const Fixed<T, Rows, Columns>& input) {
  Fixed<T, (Rows < Columns ? Rows : Columns)> result;
  for (int i = 0; i < result.kRows; ++i) result.rows[i] = input.rows[i].rows[i];
  return result;
}

template <FixedLike X>
TENSOR_FIXED auto trace(const X& input) {
  return sum(diagonal(input));
}

template <FixedLike X>
TENSOR_FIXED auto det(const X& input) {
  using namespace detail;
  using T = typename FixedSquareTraits<X>::type;
  if constexpr (lane::kHasCofactors<T, X::kRows>) {
    if (!__builtin_is_constant_evaluated())
      return cast_value<typename X::value_type>(
          compute_determinant_by_cofactors<T>(input, std::make_integer_sequence<int, X::kCount>()));
  }
  return cast_value<typename X::value_type>(compute_determinant_by_lu<T>(input));
}

}  // namespace TENSOR_ISA

namespace linalg::inline TENSOR_ISA {

template <FixedLike X>
TENSOR_FIXED auto det(const X& a) {
  return ::tensor::det(a);
}

/// `b` is a vector or a matrix. A singular `a` is an error.
template <FixedLike A, FixedLike B>
TENSOR_FIXED auto solve(const A& a, const B& b) {
  using namespace detail;
  static_assert(B::kRank <= 2 && A::kRows == B::kRows, "tensor: solve needs a vector or matrix with the rows of `a`.");
  using T = typename FixedSquareTraits<FixedOf<CommonElementType<A, B>, typename A::shape_type>>::type;
  FixedElimination<T, A::kRows, FixedOf<T, typename B::shape_type>> elimination{cast_fixed<T>(a), cast_fixed<T>(b)};
  return cast_fixed<CommonElementType<A, B>>(elimination.solve("linalg.solve"));
}

template <FixedLike X>
TENSOR_FIXED auto inv(const X& a) {
  using namespace detail;
  using T = typename FixedSquareTraits<X>::type;
  if constexpr (lane::kHasCofactors<T, X::kRows>) {
    if (!__builtin_is_constant_evaluated())
      return cast_fixed<typename X::value_type>(
          invert_by_cofactors<T>(a, std::make_integer_sequence<int, X::kCount>()));
  }
  return cast_fixed<typename X::value_type>(invert_by_lu<T>(a));
}

}  // namespace linalg::inline TENSOR_ISA
}  // namespace tensor
