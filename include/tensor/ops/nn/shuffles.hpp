// pixel_shuffle, pixel_unshuffle and channel_shuffle.
#pragma once

#include <cstdint>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/nn/arguments.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Row kernel for pixel_shuffle by 2 on channels-last input. A strided copy would get tiles of only two rows.
template <class Bits>
struct PixelShuffleKernel {
  const std::byte* input;
  std::byte* out;
  std::int64_t width, channels;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    const std::int64_t count = channels, output_row_length = 2 * width * count;
    const Bits* from = reinterpret_cast<const Bits*>(input) + 2 * row * output_row_length;
    Bits* to = reinterpret_cast<Bits*>(out) + 2 * row * output_row_length;
    for (const Bits* const end = to + output_row_length; to != end; to += 2 * count, from += 4 * count) {
      for (std::int64_t first = thread_group.thread_rank; first < count; first += N * thread_group.size) {
        const lane::VectorChunk<N> piece{first + N <= count ? first : count - N, N};
        const auto load = [&](int i) { return lane::load<Bits, N>(from + 4 * piece.first + i * N); };
        const auto a = load(0), b = load(1), c = load(2), d = load(3);
        const auto store = [&](Bits* pixel, auto low, auto high) {
          piece.store(pixel, lane::unzip<0>(low, high)),
              piece.store(pixel + output_row_length, lane::unzip<1>(low, high));
        };
        store(to, lane::unzip<0>(a, b), lane::unzip<0>(c, d));
        store(to + count, lane::unzip<1>(a, b), lane::unzip<1>(c, d));
      }
    }
  }
};

/// Implements pixel_shuffle, or with `is_unshuffle` its inverse.
template <class X>
auto run_pixel_shuffle(const X& input, std::int64_t factor, bool is_unshuffle, std::string_view op_name) {
  check_input_min_rank(input.get_shape_view(), 3, op_name);
  const auto x = to_compute_tensor<ValueOf<X>>(input, op_name);
  const std::int64_t channels = x.size(-3), height = x.size(-2), width = x.size(-1);
  if (factor < 1 || factor > INT32_MAX) throw_error(op_name, "expected a factor in [1, 2^31 - 1], got ", factor);
  if (is_unshuffle && (height % factor != 0 || width % factor != 0))
    throw_error(op_name, "expected height and width divisible by downscale_factor = ", factor, ", got shape ",
                x.sizes());
  if (!is_unshuffle && channels % (factor * factor) != 0)
    throw_error(op_name, "expected input.size(-3) divisible by upscale_factor^2 = ", factor * factor, ", got ",
                channels);
  checked_numel(is_unshuffle ? Shape{channels, factor, factor} : Shape{max_int64(height, width), factor}, 1, op_name);
  Shape sizes = x.sizes();
  const std::int64_t last = x.dim() - 1;
  sizes[last - 2] = is_unshuffle ? channels * factor * factor : channels / (factor * factor);
  for (const std::int64_t d : {last - 1, last}) sizes[d] = is_unshuffle ? sizes[d] / factor : sizes[d] * factor;
  const auto result = create_on_same_device(
      op_name, x, sizes, x.dim() == 4 ? suggest_memory_format(x.handle()) : MemoryFormat::Contiguous);
  if constexpr (sizeof(ValueOf<X>) == 4 || sizeof(ValueOf<X>) == 8) {
    using Bits = UnsignedOfSize<sizeof(ValueOf<X>)>;
    constexpr std::int64_t kMaxLaneCount = 16;
    if (!is_unshuffle && factor == 2 && !result.is_contiguous() && sizes[1] >= kMaxLaneCount) {
      Engine<BackendOf<X>>::template for_each_row<Bits>(
          sizes[0] * height, width * channels / 4,
          PixelShuffleKernel<Bits>{x.handle().data, result.handle().data, width, sizes[1]},
          TensorAccessList{op_name, {result}, {x}});
      return to_result_type(result, input);
    }
  }
  if (result.numel() != 0) {
    const auto channel_view = unflatten(is_unshuffle ? result : x, -3, {-1, factor, factor});
    const auto spatial_view = movedim(
        unflatten(unflatten(is_unshuffle ? x : result, -1, {-1, factor}), -3, {-1, factor}), {-3, -1}, {-4, -3});
    write(is_unshuffle ? channel_view : spatial_view, is_unshuffle ? spatial_view : channel_view, op_name);
  }
  return to_result_type(result, input);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Rearranges {..., C * r * r, H, W} into {..., C, H * r, W * r}, where r is `upscale_factor`.
template <TensorLike X>
auto pixel_shuffle(const X& input, Index upscale_factor) {
  return detail::run_pixel_shuffle(input, upscale_factor, false, "pixel_shuffle");
}

template <TensorLike X>
auto pixel_unshuffle(const X& input, Index downscale_factor) {
  return detail::run_pixel_shuffle(input, downscale_factor, true, "pixel_unshuffle");
}

/// Interleaves the groups of channels.
template <TensorLike X>
auto channel_shuffle(const X& input, Index groups) {
  using namespace detail;
  constexpr std::string_view kOpName = "channel_shuffle";
  check_input_min_rank(input.get_shape_view(), 3, kOpName);
  const auto x = to_compute_tensor<ValueOf<X>>(input, kOpName);
  if (groups < 1) throw_error(kOpName, "expected groups >= 1, got ", groups.value);
  if (x.size(1) % groups != 0)
    throw_error(kOpName, "expected input.size(1) divisible by groups = ", groups.value, ", got ", x.size(1));
  const auto result = create_on_same_device(kOpName, x, x.sizes(), suggest_memory_format(x.handle()));
  const std::int64_t group_size = x.size(1) / groups;
  write(unflatten(result, 1, {group_size, groups}), transpose(unflatten(x, 1, {groups, group_size}), 1, 2), kOpName);
  return to_result_type(result, input);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
