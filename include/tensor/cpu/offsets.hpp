// Arrays of offsets, and the flag arrays that select among them. Flags are bytes that are 0 or 1, zero-padded to a
// multiple of kFlagBlock.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "tensor/cpu/source.hpp"

namespace tensor::detail::inline TENSOR_ISA {

inline constexpr std::int64_t kFlagBlock = 64;
inline constexpr int kOffsetLanes = choose_lane_count(sizeof(std::int64_t));

/// Sets offsets[i] = `first` + i * `step` for i < `count`. May write up to one vector past the end.
inline void fill_strided_offsets([[maybe_unused]] std::int64_t* offsets, [[maybe_unused]] std::int64_t count,
                                 [[maybe_unused]] std::int64_t first, [[maybe_unused]] std::int64_t step) {
#ifndef __CUDA_ARCH__
  constexpr int N = kOffsetLanes;
  auto next = lane::iota<N>() * step + first;
  for (std::int64_t i = 0; i < count; i += N, next += N * step) lane::store<std::int64_t, N>(offsets + i, next);
#endif
}

inline void pad_flags(std::byte* flags, std::int64_t count) { std::memset(flags + count, 0, kFlagBlock); }

inline std::int64_t count_flags([[maybe_unused]] const std::byte* flags, [[maybe_unused]] std::int64_t count) {
  std::uint64_t total = 0;
#ifndef __CUDA_ARCH__
  constexpr std::int64_t kStep = 8 * kOffsetLanes;
  for (std::int64_t i = 0; i < count;) {
    // Each byte of `sums` is a separate counter, so it can accumulate 255 flags.
    lane::Vec<std::uint64_t, kOffsetLanes> sums(0);
    for (const std::int64_t end = min_int64(count, i + 255 * kStep); i < end; i += kStep)
      sums += lane::load<std::uint64_t, kOffsetLanes>(flags + i);
    std::uint64_t words[kOffsetLanes];
    lane::store<std::uint64_t, kOffsetLanes>(words, (sums & 0x00ff00ff00ff00ffU) + ((sums >> 8) & 0x00ff00ff00ff00ffU));
    std::uint64_t packed_sums = 0;
    for (const std::uint64_t word : words) packed_sums += word;
    total += packed_sums * 0x0001000100010001U >> 48;
  }
#endif
  return static_cast<std::int64_t>(total);
}

/// Copies the `values` whose `flags` are set to `out`, in order, and returns their count. `out` may equal `values`.
/// Both need capacity up to the end of the last flag block.
inline std::int64_t compact_by_mask(const std::byte* flags, const std::int64_t* values, std::int64_t count,
                                    std::int64_t* out) {
  std::int64_t* end = out;
#if defined(TENSOR_SIMD) && TENSOR_REGISTER_BYTES == 64
  using Values = lane::native::Batch<std::int64_t>;
  for (std::int64_t first = 0; first < count; first += kFlagBlock) {
    const std::uint64_t bits = lane::load<bool, kFlagBlock>(flags + first).raw.mask();
    if (bits == 0) continue;
    for (int i = 0; i < kFlagBlock; i += 8) {
      const std::uint64_t part = bits >> i & 0xff;
      xsimd::compress(Values::load_unaligned(values + first + i), Values::batch_bool_type::from_mask(part))
          .store_unaligned(end);
      end += std::popcount(part);
    }
  }
#else
  // Only AVX-512 has a compress instruction. This fallback does not branch on individual flags.
  for (std::int64_t first = 0; first < count; first += 16) {
    std::uint64_t words[2];
    std::memcpy(words, flags + first, sizeof words);
    if ((words[0] | words[1]) == 0) continue;
    TENSOR_UNROLL(16)
    for (int i = 0; i < 16; ++i) {
      *end = values[first + i];
      end += static_cast<int>(flags[first + i]);
    }
  }
#endif
  return end - out;
}

}  // namespace tensor::detail::inline TENSOR_ISA
