// Reads the bytes of a .npy file into a new tensor.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>

#include "tensor/dispatch/statement.hpp"
#include "tensor/io/conversion.hpp"
#include "tensor/io/npy_header.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Reverses each group of Size bytes. It processes full cache lines, which lets the compiler vectorize it at -O2, so
/// the buffer size must be a multiple of kCacheLine.
template <std::size_t Size>
void swap_bytes(std::byte* data, std::int64_t bytes) {
  for (const std::byte* const end = data + bytes; data < end; data += kCacheLine) {
    UnsignedOfSize<Size> numbers[kCacheLine / Size];
    std::memcpy(numbers, data, kCacheLine);
    for (auto& number : numbers) {
      if constexpr (Size == 2) number = __builtin_bswap16(number);
      if constexpr (Size == 4) number = __builtin_bswap32(number);
      if constexpr (Size == 8) number = __builtin_bswap64(number);
    }
    std::memcpy(data, numbers, kCacheLine);
  }
}

/// Converts the chunk's source from long doubles to doubles, packed at the start of the same memory. Throws on
/// overflow.
TENSOR_COLD void narrow_long_doubles(const ConversionChunk& chunk, NpyDtype dtype) {
  constexpr std::size_t kSize = sizeof(long double);
  const std::size_t part_count = is_complex(dtype.type) ? 2 : 1;
  for (std::size_t i = 0; i < static_cast<std::size_t>(chunk.count) * part_count; ++i) {
    std::byte ordered[kSize];
    for (std::size_t b = 0; b < kSize; ++b)
      ordered[b] = chunk.source[i * kSize + (dtype.is_byte_swapped ? kSize - 1 - b : b)];
    const auto value = bit_cast_value<long double>(ordered);
    const auto number = static_cast<double>(value);
    if (is_infinity(number)) {
      char digits[32];
      std::snprintf(digits, sizeof digits, "%.9Lg", value);
      // Only a finite value has an exponent. This holds under -ffast-math, which folds isinf.
      if (std::strchr(digits, 'e') != nullptr) {
        throw_error(chunk.label, "element ", chunk.first_index + static_cast<std::int64_t>(i / part_count),
                    " has the value ", +digits, ", which no dtype can represent");
      }
    }
    std::memcpy(chunk.source + i * sizeof number, &number, sizeof number);
  }
}

/// Converts the chunk's source from the file's representation to that of `dtype.type`, in place.
inline void convert_to_native(const ConversionChunk& chunk, NpyDtype dtype) {
  if (dtype.is_long_double) return narrow_long_doubles(chunk, dtype);
  if (!dtype.is_byte_swapped) return;
  const std::int64_t byte_count = chunk.count * dtype.size();
  if (dtype.get_component_size() == 2) swap_bytes<2>(chunk.source, byte_count);
  if (dtype.get_component_size() == 4) swap_bytes<4>(chunk.source, byte_count);
  if (dtype.get_component_size() == 8) swap_bytes<8>(chunk.source, byte_count);
}

inline void read_and_convert(ByteSource& source, NpyDtype dtype, Converter convert, const View& out) {
  constexpr std::int64_t kChunkBytes = std::int64_t{256} << 10;  // stays in L2 from the read to the conversion
  const std::int64_t chunk_size = min_int64(out.numel, kChunkBytes / dtype.size());
  Scratch scratch(round_up(chunk_size * dtype.size(), kCacheLine));
  for (std::int64_t done = 0; done < out.numel; done += chunk_size) {
    const ConversionChunk chunk{out.data + done * out.element_size, scratch.data(),
                                min_int64(chunk_size, out.numel - done), source.label(), done};
    source.read(chunk.source, chunk.count * dtype.size());
    convert_to_native(chunk, dtype);
    convert(chunk);
  }
}

/// Reads the elements that `header` describes into a CPU tensor of dtype `type`, in the file's memory order.
/// `find_converter` is `get_converter<T>` for that dtype.
TENSOR_OUTLINE Handle read_elements(ByteSource& source, const NpyHeader& header, ScalarType type,
                                    Converter (*find_converter)(ScalarType)) {
  const std::string_view label = source.label();
  const auto& [dtype, fortran_order, shape] = header;
  const Converter convert = find_converter(dtype.type);
  if (convert == nullptr) {
    throw_error(label, "the stored dtype is ", dtype.type, ", which cannot be cast to ", type, "; load it as ",
                dtype.type, " and convert it with to(dtype)");
  }
  const std::int64_t count = checked_numel(shape, max_int64(dtype.size(), NpyDtype{type}.size()), label);
  const std::int64_t bytes = count * dtype.size();
  if (bytes > source.get_remaining_bytes()) {
    throw_error(label, "the file is truncated: the shape ", IntArrayRef(shape), " of ", dtype.type, " needs ", bytes,
                " bytes, but only ", source.get_remaining_bytes(), " follow the header");
  }

  int column_major_order[kMaxRank];
  for (int d = 0; d < kMaxRank; ++d) column_major_order[d] = d;
  std::int64_t strides[kMaxRank];
  compute_dense_strides(shape, fortran_order ? column_major_order : nullptr, strides);
  Handle result = allocate_strided<Cpu>(element_size(type), shape, strides, count, {}, label);
  if (dtype.type == type && type != ScalarType::Bool && !dtype.is_byte_swapped && !dtype.is_long_double)
    source.read(result.data, bytes);
  else
    read_and_convert(source, dtype, convert, result);
  return result;
}

inline Handle read_npy(ByteSource& source, ScalarType type, Converter (*find_converter)(ScalarType)) {
  return read_elements(source, read_npy_header(source), type, find_converter);
}

}  // namespace tensor::detail::inline TENSOR_ISA
