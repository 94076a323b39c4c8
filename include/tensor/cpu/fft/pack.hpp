// A register of complex numbers with interleaved real and imaginary parts, as in memory. Transforms then need no
// conversion on load or store, and a radix-8 butterfly fits in 16 registers.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "tensor/cpu/source.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class Real>
struct ComplexPack {
  static constexpr int kCount = static_cast<int>(max_int64(choose_lane_count(sizeof(Real)) / 2, 1)),
                       kBytes = 2 * kCount * sizeof(Real);
  using V = lane::Vec<Real, 2 * kCount>;

  TENSOR_INLINE static V load(const void* from) {
#ifdef TENSOR_SIMD
    return lane::load<Real, V::size>(from);
#else
    return V::from_raw({lane::load<Real, 1>(from), lane::load<Real, 1>(static_cast<const Real*>(from) + 1)});
#endif
  }
  TENSOR_INLINE static void store(void* to, V x) {
#ifdef TENSOR_SIMD
    lane::store<Real, V::size>(to, x);
#else
    lane::store<Real, 1>(to, x.raw.low), lane::store<Real, 1>(static_cast<Real*>(to) + 1, x.raw.high);
#endif
  }

  /// Returns 1 in the real lanes and -1 in the imaginary lanes, negated if `is_negated`.
  TENSOR_INLINE static V make_signs(bool is_negated) {
    return shuffle_lanes<Alternate>(is_negated ? -1 : 1, is_negated ? 1 : -1);
  }
  TENSOR_INLINE static V swap_parts(V x) { return shuffle_lanes<SelectPart<1, 1>>(x, x); }
  TENSOR_INLINE static V reverse_elements(V x) { return shuffle_lanes<Reverse>(x, x); }

  /// Returns x * (cos θ - i sin θ), or x * (cos θ + i sin θ) if `signs` is negated.
  TENSOR_INLINE static V multiply_by_twiddle(V x, V cosine, V sine, V signs) {
    return lane::fma(x, cosine, swap_parts(x) * (sine * signs));
  }
  /// As above, with the angles given as `roots` = cos θ + i sin θ.
  TENSOR_INLINE static V multiply_by_twiddle(V x, V roots, V signs) {
    return multiply_by_twiddle(x, shuffle_lanes<SelectPart<0, 0>>(roots, roots),
                               shuffle_lanes<SelectPart<0, 1>>(roots, roots), signs);
  }

  /// Transposes `kCount` × `kCount` complex numbers, by the method of cpu/copy_tile.hpp.
  template <int... Row>
  TENSOR_INLINE static void transpose(V (&rows)[kCount], std::integer_sequence<int, Row...> /*rows*/) {
    if constexpr (kCount > 1) {
      TENSOR_UNROLL(4)
      for (int width = 1; width < kCount; width *= 2) {
        const V zipped[] = {shuffle_lanes<Zip<Row % 2>>(rows[Row / 2], rows[Row / 2 + kCount / 2])...};
        ((rows[Row] = zipped[Row]), ...);
      }
    }
  }

 private:
  /// Selects part (i & Mask) ^ Flip of the same complex number, where 0 is the real part and 1 the imaginary part.
  template <int Mask, int Flip>
  struct SelectPart {
    static constexpr int source(int i, int /*n*/) { return i / 2 * 2 + ((i & Mask) ^ Flip); }
  };
  struct Alternate {
    static constexpr int source(int i, int n) { return i + i % 2 * n; }
  };
  struct Reverse {
    static constexpr int source(int i, int n) { return (n - 1 - i) ^ 1; }
  };
  template <int Part>
  struct Zip {
    static constexpr int source(int i, int n) { return Part * n / 2 + i / 4 * 2 + i % 2 + i / 2 % 2 * n; }
  };

  template <class Pattern>
  TENSOR_INLINE static V shuffle_lanes(V a, V b) {
#ifdef TENSOR_SIMD
    return V::from_raw(lane::native::shuffle<Pattern>(a.raw, b.raw));
#else
    const lane::Vec<Real, 1> lanes[] = {a.raw.low, a.raw.high, b.raw.low, b.raw.high};
    return V::from_raw({lanes[Pattern::source(0, 2)], lanes[Pattern::source(1, 2)]});
#endif
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
