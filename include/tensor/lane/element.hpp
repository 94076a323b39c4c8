// The lane representation of each element type: bool as a Mask, the half types as float, complex numbers as two Vecs.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "tensor/lane/complex.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// The integer type of which N lanes fill a register. Bool lanes are masks of this type, and are counted in it.
template <int N>
using BoolCarrier = detail::SignedOfSize<(N == 1 ? 4 : kRegisterBytes / N)>;

template <class T, int N>
struct LaneTraits {
  using type = Vec<detail::MathType<T>, N>;
};
template <int N>
struct LaneTraits<bool, N> {
  using type = Mask<BoolCarrier<N>, N>;
};
template <class T, int N>
struct LaneTraits<std::complex<T>, N> {
  using type = Complex<Vec<T, N>>;
};

/// N elements of type T.
template <class T, int N>
using Lanes = typename LaneTraits<T, N>::type;

template <int N>
TENSOR_LANE Vec<float, N> decode(Vec<std::uint16_t, N> codes, Half /*tag*/) {
#ifdef TENSOR_SIMD
  if constexpr (kIsSplit<std::uint16_t, N>) {
    return Vec<float, N>::from_raw({decode(codes.raw.low, Half()), decode(codes.raw.high, Half())});
  } else if constexpr (kIsSplit<float, N>) {
    using HalfCodes = Vec<std::uint16_t, N / 2>;
    const auto upper = native::shuffle<native::Rotate<N / 2>>(codes.raw, codes.raw);
    return Vec<float, N>::from_raw(
        {decode(HalfCodes::from_raw(codes.raw), Half()), decode(HalfCodes::from_raw(upper), Half())});
  } else if constexpr (N > 1)
    return Vec<float, N>::from_raw(native::decode_halves(codes.raw));
  else
#endif
    return detail::Binary16::decode(codes.raw);
}

template <int N>
TENSOR_LANE Vec<std::uint16_t, N> encode(Vec<float, N> values, Half /*tag*/) {
#ifdef TENSOR_SIMD
  if constexpr (kIsSplit<float, N>) {
    const auto low = encode(values.raw.low, Half()), high = encode(values.raw.high, Half());
    if constexpr (kIsSplit<std::uint16_t, N>)
      return Vec<std::uint16_t, N>::from_raw({low, high});
    else
      return Vec<std::uint16_t, N>::from_raw(native::shuffle<native::Concatenate>(low.raw, high.raw));
  } else if constexpr (N > 1)
    return Vec<std::uint16_t, N>::from_raw(native::encode_halves(values.raw));
  else
#endif
    return detail::Binary16::encode(values.raw);
}

/// Rounds `x` to the precision of T. Only the half types have more precision in lanes than in memory.
template <class T, class V>
TENSOR_LANE V round_to(V x) {
  if constexpr (std::is_same_v<T, Half>)
    return decode(encode(x, Half()), Half());
  else if constexpr (std::is_same_v<T, BFloat16>)
    return select(
        isnan(x), V::nan(),
        bit_cast<float>(detail::BFloat16Format::round_to_upper_half(bit_cast<std::uint32_t>(x)) & 0xffff0000U));
  else
    return x;
}

template <int N>
TENSOR_LANE Vec<float, N> decode(Vec<std::uint16_t, N> codes, BFloat16 /*tag*/) {
  return bit_cast<float>(convert<std::uint32_t>(codes) << 16);
}

template <int N>
TENSOR_LANE Vec<std::uint16_t, N> encode(Vec<float, N> values, BFloat16 /*tag*/) {
  const auto bits = bit_cast<std::uint32_t>(values);
  return convert<std::uint16_t>(select(isnan(values), 0x7fc0, detail::BFloat16Format::round_to_upper_half(bits) >> 16));
}

/// Converts lanes to those of element type To, as `Tensor::to` does, but leaves the half types unrounded.
template <class To, class V>
TENSOR_LANE Lanes<To, V::size> cast(V x) {
  using Result = Lanes<To, V::size>;
  if constexpr (std::is_same_v<Result, V>) {
    return x;
  } else if constexpr (detail::kIsBool<To>) {
    if constexpr (kIsMask<V>)
      return x;
    else
      return x != V(0);
  } else if constexpr (detail::kIsComplex<To>) {
    using Real = detail::RealOf<To>;
    if constexpr (kIsComplex<V>)
      return {cast<Real>(x.real), cast<Real>(x.imag)};
    else
      return cast<Real>(x);
  } else if constexpr (kIsComplex<V>) {
    return cast<To>(x.real);
  } else if constexpr (kIsMask<V>) {
    return select(x, Result(1), 0);
  } else {
    return convert<detail::MathType<To>>(x);
  }
}

}  // namespace tensor::lane::inline TENSOR_ISA
