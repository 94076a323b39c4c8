// Loads and stores of any element type. `count` limits them to the first lanes; the other lanes load as zero.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/lane/element.hpp"

namespace tensor::lane::inline TENSOR_ISA {

/// A scalar that may alias any type: copies move floats as integers, and a complex number is read as its parts.
template <class T>
struct __attribute__((may_alias)) Aliased {
  T value;
};

template <class T, int N>
TENSOR_LANE Lanes<T, N> load(const void* source, int count = N);
template <class T, int N>
TENSOR_LANE void store(void* destination, Lanes<T, N> values, int count = N);

template <class T, int N>
TENSOR_LANE Vec<T, N> load_numbers(const void* source, [[maybe_unused]] int count) {
  if constexpr (N == 1) {
    return static_cast<const Aliased<T>*>(source)->value;
#ifdef TENSOR_SIMD
  } else if constexpr (kIsSplit<T, N>) {
    const int low = count < N / 2 ? count : N / 2;
    return Vec<T, N>::from_raw({load_numbers<T, N / 2>(source, low),
                                load_numbers<T, N / 2>(static_cast<const T*>(source) + low, count - low)});
  } else {
    constexpr int kSize = sizeof(T);
    return Vec<T, N>::from_raw(
        native::from_builtin<T>((native::Builtin<T>)native::load_bytes<N * kSize, kSize>(source, count * kSize)));
#endif
  }
}

template <class T, int N>
TENSOR_LANE void store_numbers(void* destination, Vec<T, N> values, [[maybe_unused]] int count) {
  if constexpr (N == 1) {
    static_cast<Aliased<T>*>(destination)->value = values.raw;
#ifdef TENSOR_SIMD
  } else if constexpr (kIsSplit<T, N>) {
    const int low = count < N / 2 ? count : N / 2;
    store_numbers(destination, values.raw.low, low);
    store_numbers(static_cast<T*>(destination) + low, values.raw.high, count - low);
  } else {
    constexpr int kSize = sizeof(T);
    native::store_bytes<N * kSize, kSize>(destination, (native::Bytes)values.raw.data, count * kSize);
#endif
  }
}

template <class T, int N>
TENSOR_LANE Complex<Vec<T, N>> load_complex(const void* source, [[maybe_unused]] int count) {
  using V [[maybe_unused]] = Vec<T, N>;
  if constexpr (N == 1) {
    return {load_numbers<T, 1>(source, 1), load_numbers<T, 1>(static_cast<const T*>(source) + 1, 1)};
#ifdef TENSOR_SIMD
  } else if constexpr (kIsSplit<T, N>) {
    const int first = count < N / 2 ? count : N / 2;
    const auto low = load_complex<T, N / 2>(source, first);
    const auto high = load_complex<T, N / 2>(static_cast<const T*>(source) + 2 * first, count - first);
    return {V::from_raw({low.real, high.real}), V::from_raw({low.imag, high.imag})};
  } else {
    const auto [a, b] = load_numbers<T, 2 * kRegisterBytes / int{sizeof(T)}>(source, 2 * count).raw;
    return {V::from_raw(native::shuffle<native::Unzip<0>>(a.raw, b.raw)),
            V::from_raw(native::shuffle<native::Unzip<1>>(a.raw, b.raw))};
#endif
  }
}

template <class T, int N>
TENSOR_LANE void store_complex(void* destination, Complex<Vec<T, N>> z, [[maybe_unused]] int count) {
  if constexpr (N == 1) {
    store_numbers(destination, z.real, 1);
    store_numbers(static_cast<T*>(destination) + 1, z.imag, 1);
#ifdef TENSOR_SIMD
  } else if constexpr (kIsSplit<T, N>) {
    const int first = count < N / 2 ? count : N / 2;
    store_complex<T, N / 2>(destination, {z.real.raw.low, z.imag.raw.low}, first);
    store_complex<T, N / 2>(static_cast<T*>(destination) + 2 * first, {z.real.raw.high, z.imag.raw.high},
                            count - first);
  } else {
    using Register = Vec<T, kRegisterBytes / int{sizeof(T)}>;
    const auto low = Register::from_raw(native::shuffle<native::Zip<0>>(z.real.raw, z.imag.raw));
    const auto high = Register::from_raw(native::shuffle<native::Zip<1>>(z.real.raw, z.imag.raw));
    store_numbers(destination, Vec<T, 2 * Register::size>::from_raw({low, high}), 2 * count);
#endif
  }
}

/// Any non-zero byte loads as true.
template <class T, int N>
TENSOR_LANE Lanes<T, N> load(const void* source, int count) {
  if constexpr (detail::kIsBool<T>)
    return load_numbers<std::int8_t, N>(source, count) != 0;
  else if constexpr (detail::kIsReducedFloat<T>)
    return decode(load_numbers<std::uint16_t, N>(source, count), T());
  else if constexpr (detail::kIsComplex<T>)
    return load_complex<detail::RealOf<T>, N>(source, count);
  else
    return load_numbers<T, N>(source, count);
}

template <int... Lane>
TENSOR_LANE auto iota(std::integer_sequence<int, Lane...> /*lanes*/) {
  const std::int64_t lane_indices[] = {Lane...};
  return load<std::int64_t, sizeof...(Lane)>(lane_indices);
}

/// Returns the lane indices 0, 1, ..., N - 1.
template <int N>
TENSOR_LANE Vec<std::int64_t, N> iota() {
  return iota(std::make_integer_sequence<int, N>());
}

/// Loads `table[offsets[i]]` into lane i. The offset of every lane must be in bounds.
template <class T, int N>
TENSOR_LANE Vec<T, N> gather(const T* table, Vec<std::int64_t, N> offsets) {
  if constexpr (N == 1) {
    return table[offsets.raw];
#if defined(TENSOR_SIMD) && defined(TENSOR_AVX512)
  } else if constexpr (N == 8) {
    return Vec<T, N>::from_raw(native::gather_eight(table, offsets.raw));
  } else if constexpr (N == 16 && sizeof(T) == 4) {
    return Vec<T, N>::from_raw(
        native::shuffle<native::Concatenate>(gather(table, offsets.raw.low).raw, gather(table, offsets.raw.high).raw));
#endif
  } else if constexpr (kIsSplit<T, N>) {
    return Vec<T, N>::from_raw({gather(table, offsets.raw.low), gather(table, offsets.raw.high)});
  } else {
    std::int64_t offset_array[N];
    T elements[N];
    store<std::int64_t, N>(offset_array, offsets);
    for (int i = 0; i < N; ++i) elements[i] = table[offset_array[i]];
    return load<T, N>(elements);
  }
}

/// As `gather`, for a table of any real element type.
template <class T, int N>
TENSOR_LANE Lanes<T, N> gather_elements(const T* table, Vec<std::int64_t, N> offsets) {
  if constexpr (sizeof(T) >= 4) {
    return gather(table, offsets);
  } else if constexpr (N == 1) {
    return load<T, 1>(table + offsets.raw, 1);
  } else {
    std::int64_t indices[N];
    T elements[N];
    store<std::int64_t, N>(indices, offsets);
    for (int i = 0; i < N; ++i) elements[i] = table[indices[i]];
    return load<T, N>(elements);
  }
}

template <int N>
TENSOR_LANE void store_bools(void* destination, Lanes<bool, N> values, int count) {
#ifdef TENSOR_SIMD
  if constexpr (N > 1 && native::kUsesMaskByteTable<BoolCarrier<N>>)
    return store_numbers(
        destination, load_numbers<std::int8_t, N>(native::kMaskByteTable<BoolCarrier<N>>.bytes[values.raw.mask()], N),
        count);
  else
#endif
    store_numbers(destination, cast<std::int8_t>(values), count);
}

/// Rounds `values` if T is a half type.
template <class T, int N>
TENSOR_LANE void store(void* destination, Lanes<T, N> values, int count) {
  if constexpr (detail::kIsBool<T>)
    store_bools<N>(destination, values, count);
  else if constexpr (detail::kIsReducedFloat<T>)
    store_numbers(destination, encode(values, T()), count);
  else if constexpr (detail::kIsComplex<T>)
    store_complex(destination, values, count);
  else
    store_numbers(destination, values, count);
}

}  // namespace tensor::lane::inline TENSOR_ISA
