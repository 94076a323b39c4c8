// Packed weights, and the linear layers that use them. As in PyTorch, they run only on the CPU.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <type_traits>

#include "tensor/cpu/linalg/packed_product.hpp"
#include "tensor/ops/nn/arguments.hpp"
#include "tensor/quantized/quantized_tensor.hpp"

namespace tensor {
namespace quantized {

/// An int8 or Half weight and its bias, in the layout that `pack_weight` produces. The members are internal.
template <class W = std::int8_t>
struct PackedWeight {
  template <class T>
  using Vector = Tensor<std::conditional_t<sizeof(W) != 0, T, W>>;

  Shape sizes{0, 0};
  /// One matrix per group, in the layout of cpu/linalg/packed_product.hpp. A kernel's channels are innermost.
  Tensor<W> panels;
  /// One element per output channel. `level_sums` is the sum of (level - zero point) over the channel's weights.
  Vector<float> bias, scales;
  Vector<std::int32_t> zero_points, level_sums;
  bool is_symmetric = true;

  Extents stride, padding, dilation;
  std::int64_t groups = 1;
  /// The levels minus the zero points. Replaces `panels` if a group has too few outputs to fill a panel.
  Vector<float> unpacked_levels;
};

/// Whether `linear_dynamic` computes the minimum and maximum over its whole input or per row.
enum class Range : std::uint8_t { PerTensor, PerRow };

}  // namespace quantized

namespace detail::inline TENSOR_ISA {

template <class X>
constexpr bool check_on_cpu() {
  static_assert(std::is_same_v<BackendOf<X>, Cpu>, "tensor: layers on packed weights run only on the CPU.");
  return true;
}

/// Packs `rows`, of shape {groups, outputs, depth}, into zero-padded panels.
template <class W>
Tensor<W> pack_weight_panels(const Tensor<W>& rows) {
  const std::int64_t outputs = round_up(rows.size(1), kPanelColumns), depth = round_up(rows.size(2), kStepDepth<W>);
  const Tensor<W> padded = outputs == rows.size(1) && depth == rows.size(2)
                               ? rows
                               : constant_pad_nd(rows, {0, depth - rows.size(2), 0, outputs - rows.size(1)}, 0);
  const Shape panel_shape{rows.size(0), outputs / kPanelColumns, kPanelColumns, depth / kStepDepth<W>, kStepDepth<W>};
  return clone(transpose(reshape(padded, panel_shape), 2, 3), MemoryFormat::Contiguous);
}

template <class W>
PackedProduct<W> make_packed_product(const quantized::PackedWeight<W>& weight, std::int64_t rows,
                                     std::int64_t group = 0) {
  if (weight.panels.numel() == 0) return {nullptr, rows, weight.sizes[0] / weight.groups, 0};
  return {weight.panels.data_ptr() + group * weight.panels.stride(0), rows, weight.sizes[0] / weight.groups,
          weight.panels.size(2) * kStepDepth<W>};
}

template <class Weight>
auto make_packed_bias(const Weight& weight, const OptionalTensor<float, BackendOf<Weight>>& bias,
                      std::string_view op_name) {
  return bias ? clone(*bias.get_channel_vector(weight.size(0), "bias", op_name))
              : new_zeros(weight, {weight.size(0)}, kFloat32);
}

/// The quantization parameters of an input row. `level_sum` is computed only if the weight has nonzero zero points.
struct RowScheme {
  float scale;
  std::int32_t zero_point, level_sum;
};

/// Converts int32 accumulators to real values, for the output channels from `first` on.
struct Dequantizer {
  const float *bias, *scales;
  const std::int32_t *zero_points, *level_sums;

  template <class W>
  explicit Dequantizer(const quantized::PackedWeight<W>& weight, std::int64_t first = 0)
      : bias(weight.bias.data_ptr() + first),
        scales(weight.scales.data_ptr() + first),
        zero_points(weight.is_symmetric ? nullptr : weight.zero_points.data_ptr() + first),
        level_sums(weight.level_sums.data_ptr() + first) {}

  /// Returns `scheme` with its `level_sum`, if that is needed. `levels` is zero-padded to a multiple of 4.
  TENSOR_INLINE RowScheme add_level_sum(RowScheme scheme, [[maybe_unused]] const std::uint8_t* levels,
                                        [[maybe_unused]] std::int64_t depth) const {
#ifndef __CUDA_ARCH__
    if (zero_points == nullptr) return scheme;
    using Words = lane::Vec<std::int32_t, choose_lane_count(4)>;
    scheme.level_sum = lane::reduce_sum(lane::sum_chunks<Words>(ceil_div(depth, 4), [&](auto piece) {
      return lane::dot_bytes(Words(0), piece.load(reinterpret_cast<const std::int32_t*>(levels)), Words(0x01010101));
    }));
#endif
    return scheme;
  }

  /// Returns a function that dequantizes a row's accumulators for the outputs in `piece`. Intermediate terms may wrap
  /// around, but their sum is in range.
  template <int N>
  TENSOR_INLINE auto make_dequantizer(lane::VectorChunk<N> piece) const {
    using Sums = lane::Vec<std::int32_t, N>;
    return [is_asymmetric = zero_points != nullptr,
            weight_zero_points = zero_points != nullptr ? piece.load(zero_points) : Sums(0),
            weight_sums = piece.load(level_sums), weight_scales = piece.load(scales),
            bias_values = piece.load(bias)](RowScheme row, Sums sums) {
      sums -= weight_sums * row.zero_point;
      if (is_asymmetric) sums -= weight_zero_points * row.level_sum;
      return lane::fma(lane::convert<float>(sums), weight_scales * row.scale, bias_values);
    };
  }
};

template <int N>
TENSOR_INLINE void store_levels(lane::VectorChunk<N> piece, std::uint8_t* to, lane::Vec<float, N> x, float inverse,
                                float zero_point, float max_level = 255) {
  using V = lane::Vec<float, N>;
  const V level = round_to_level<V>(x * inverse, zero_point, 0, max_level);
  piece.store(to, lane::convert<std::uint8_t>(lane::convert<std::int32_t>(level)));
}

/// Multiplies the panels of `group` by the rows that `stage` writes, which are quantized with `input_scheme`. Writes
/// levels in `output_scheme` to `out`, whose row stride is the total number of output channels.
template <class Stage>
void multiply_levels(const quantized::PackedWeight<>& weight, std::int64_t group, std::int64_t rows, std::int64_t depth,
                     PerTensor input_scheme, const Stage& stage, PerTensor output_scheme, std::uint8_t* out) {
  const auto job = make_packed_product(weight, rows, group);
  const Dequantizer dequantizer(weight, group * job.columns);
  const RowScheme scheme{static_cast<float>(input_scheme.scale), static_cast<std::int32_t>(input_scheme.zero_point), 0};
  const auto affine = get_affine_params<float>(output_scheme, 0);
  multiply_packed(
      job,
      [=](std::int64_t first, std::int64_t count, std::uint8_t* levels) { stage(first, count, levels, job.pitch); },
      [=](std::int64_t /*row*/, const std::uint8_t* levels) {
        return dequantizer.add_level_sum(scheme, levels, depth);
      },
      [=, first = out + group * job.columns, pitch = weight.sizes[0]](auto piece) {
        return [=, dequantize_sums = dequantizer.make_dequantizer(piece)](std::int64_t row, RowScheme row_scheme,
                                                                          auto sums) {
          store_levels(piece, first + row * pitch, dequantize_sums(row_scheme, sums), affine.inverse,
                       affine.zero_point);
        };
      });
}

/// Returns a scheme whose levels [0, `max_level`] cover `min_value`, `max_value` and 0. If either value is not finite,
/// the scale is NaN.
inline RowScheme choose_row_scheme(float min_value, float max_value, float max_level) {
  using Number = lane::Vec<float, 1>;
  if (!(lane::isfinite(Number(min_value)) & lane::isfinite(Number(max_value))).raw) return {Number::nan().raw, 0, 0};
  const double low = std::fmin(min_value, 0), high = std::fmax(max_value, 0);
  const double scale = std::fmax((high - low) / max_level, kMinScale);
  return {static_cast<float>(scale), static_cast<std::int32_t>(std::nearbyint(-low / scale)), 0};
}

template <class X, class W>
Shape get_linear_output_shape(const X& input, const quantized::PackedWeight<W>& weight, std::string_view op_name) {
  static_assert(check_on_cpu<X>());
  if (input.dim() == 0) throw_error(op_name, "expected input with at least 1 dimension, got a 0-d tensor");
  if (weight.sizes.size() != 2) throw_error(op_name, "expected weight with 2 dimensions, got shape ", weight.sizes);
  if (input.size(-1) != weight.sizes[1])
    throw_error(op_name, "expected input.size(-1) == weight.size(1) = ", weight.sizes[1], ", got ", input.size(-1));
  Shape sizes = input.sizes();
  sizes[input.dim() - 1] = weight.sizes[0];
  return sizes;
}

/// `out` and `x` must be contiguous.
template <class FloatTensor>
void multiply_dynamic(const FloatTensor& out, const FloatTensor& x, const quantized::PackedWeight<>& weight,
                      bool reduce_range, quantized::Range range) {
  if (out.numel() == 0) return;
  [[maybe_unused]] constexpr int N = PanelTiles<Deferred<std::int8_t, FloatTensor>>::N;
  const std::int64_t depth = weight.sizes[1], width = weight.sizes[0];
  const float max_level = reduce_range ? 127 : 255;
  const bool is_per_row = range == quantized::Range::PerRow || x.numel() <= depth;
  RowScheme tensor_scheme{};
  if (!is_per_row) {
    const auto extremes = aminmax(x);
    tensor_scheme = choose_row_scheme(item(extremes.min), item(extremes.max), max_level);
  }
  const Dequantizer dequantizer(weight);
  const auto stage = [=, first = x.data_ptr()]([[maybe_unused]] std::int64_t row, std::uint8_t* levels) {
    RowScheme scheme = tensor_scheme;
#ifndef __CUDA_ARCH__
    const float* const row_values = first + row * depth;
    if (is_per_row) {
      lane::Vec<float, N> low(0), high(0);
      lane::for_each_chunk<N>(depth, [&](auto piece) {
        low = lane::minimum(low, piece.load(row_values)), high = lane::maximum(high, piece.load(row_values));
      });
      scheme = choose_row_scheme(-lane::reduce_max(-low), lane::reduce_max(high), max_level);
    }
    const float inverse = 1 / scheme.scale, zero_point = static_cast<float>(scheme.zero_point);
    lane::for_each_chunk<N>(depth, [&](auto piece) {
      store_levels(piece, levels, piece.load(row_values), inverse, zero_point, max_level);
    });
#endif
    return dequantizer.add_level_sum(scheme, levels, depth);
  };
  multiply_packed(make_packed_product(weight, out.numel() / width), kNoOpBlockStage, stage,
                  [=, first = out.data_ptr()](auto piece) {
                    return [=, dequantize_sums = dequantizer.make_dequantizer(piece)](std::int64_t row,
                                                                                      RowScheme row_scheme, auto sums) {
                      piece.store(first + row * width, dequantize_sums(row_scheme, sums));
                    };
                  });
}

template <class FloatTensor>
void multiply_dynamic(const FloatTensor& out, const FloatTensor& x,
                      const quantized::PackedWeight<Deferred<Half, FloatTensor>>& weight, bool /*reduce_range*/,
                      quantized::Range /*range*/) {
  if (out.numel() == 0) return;
  const std::int64_t depth = weight.sizes[1], width = weight.sizes[0];
  multiply_packed(
      make_packed_product(weight, out.numel() / width), kNoOpBlockStage,
      [=, first = x.data_ptr()](std::int64_t row, float* to) { return std::copy_n(first + row * depth, depth, to); },
      [=, first = out.data_ptr(), bias = weight.bias.data_ptr()](auto piece) {
        return [=, bias_values = piece.load(bias)](std::int64_t row, float* /*row_metadata*/, auto sums) {
          piece.store(first + row * width, sums + bias_values);
        };
      });
}

template <class X, class W>
auto run_dynamic_linear(const X& input, const quantized::PackedWeight<W>& weight, bool reduce_range,
                        quantized::Range range, std::string_view op_name) {
  static_assert(std::is_same_v<MathOf<X>, float>,
                "tensor: this layer needs float32 or a half type; convert with to(dtype).");
  const auto x = contiguous(to_compute_tensor<float>(input, op_name));
  auto out = new_empty(x, get_linear_output_shape(input, weight, op_name));
  multiply_dynamic(out, x, weight, reduce_range, range);
  return out;
}

template <class X>
constexpr bool check_activations() {
  static_assert(std::is_same_v<ValueOf<X>, std::uint8_t>,
                "tensor: the input of a quantized layer must have the dtype kQUInt8.");
  return check_on_cpu<X>();
}

}  // namespace detail::inline TENSOR_ISA

namespace quantized::inline TENSOR_ISA {

/// Packs a `weight` of shape {out, in} for the linear layers, or of shape {out, in / groups, height, width} with the
/// parameters of `conv2d`. `weight` has the dtype kQInt8, and is quantized per tensor or per output channel.
template <Quantized X>
auto pack_weight(const X& weight, const detail::OptionalTensor<float, detail::BackendOf<X>>& bias = {},
                 const Extents& stride = 1, const Extents& padding = 0, const Extents& dilation = 1, Index groups = 1) {
  using namespace detail;
  constexpr std::string_view kOpName = "quantized.pack_weight";
  static_assert(check_on_cpu<X>());
  static_assert(std::is_same_v<ValueOf<X>, std::int8_t>, "tensor: a quantized weight must have the dtype kQInt8.");
  if (weight.dim() != 2 && weight.dim() != 4)
    throw_error(kOpName, "expected weight with 2 or 4 dimensions, got shape ", weight.sizes());
  if (groups < 1) throw_error(kOpName, "expected groups >= 1, got ", groups.value);
  if (weight.size(0) % groups != 0)
    throw_error(kOpName, "expected weight.size(0) divisible by groups = ", groups.value, ", got ", weight.size(0));
  if (weight.dim() == 2 && groups != 1)
    throw_error(kOpName, "expected groups == 1 for a 2-d weight, got ", groups.value);
  const auto levels = to_compute_tensor<std::int8_t>(weight.levels(), kOpName);
  const std::int64_t outputs = weight.size(0);
  PackedWeight<ValueOf<X>> packed;
  packed.sizes = weight.sizes(), packed.bias = make_packed_bias(levels, bias, kOpName);
  packed.stride = stride, packed.padding = padding, packed.dilation = dilation, packed.groups = groups;
  if constexpr (X::is_per_channel) {
    if (weight.qscheme().axis != 0)
      throw_error(kOpName, "expected a weight quantized along axis 0, got axis ", weight.qscheme().axis);
    packed.scales = to(weight.qscheme().scales, kFloat32),
    packed.zero_points = to(weight.qscheme().zero_points, kInt32);
  } else {
    packed.scales = full({outputs}, q_scale(weight)),
    packed.zero_points = full({outputs}, q_zero_point(weight), kInt32);
  }
  packed.is_symmetric = !item(any(packed.zero_points));

  const auto rows = weight.dim() == 2 ? levels : flatten(permute(levels, {0, 2, 3, 1}), 1);
  const auto centered_levels = to(rows, kInt32) - unsqueeze(packed.zero_points, 1);
  packed.level_sums = to(sum(centered_levels, 1), kInt32);
  const std::int64_t max_accumulator = outputs == 0 ? 0 : 255 * item(amax(sum(abs(centered_levels), 1)));
  if (max_accumulator > INT32_MAX)
    throw_error(kOpName, "the accumulator for ", rows.size(1), " input features could overflow int32; split the layer");
  // Float32 represents sums up to 2²⁴ exactly.
  if (groups > 1 && outputs / groups < 8 && max_accumulator <= 1 << 24)
    packed.unpacked_levels = to(levels - view(packed.zero_points, {outputs, 1, 1, 1}), kFloat32);
  else
    packed.panels = pack_weight_panels(unflatten(rows, 0, {groups, outputs / groups}));
  return packed;
}

/// Quantizes and packs a floating-point matrix. Each output channel's scale maps its largest magnitude to 127.
template <TensorLike X>
auto pack_weight(const X& weight, const detail::OptionalTensor<float, detail::BackendOf<X>>& bias,
                 QDtype<std::int8_t> dtype) {
  using namespace detail;
  const auto matrix = to_compute_type(weight, "quantized.pack_weight");
  if (matrix.dim() != 2)
    throw_error("quantized.pack_weight", "expected weight with 2 dimensions, got shape ", matrix.sizes());
  if (!item(all(isfinite(matrix))))
    throw_error("quantized.pack_weight", "expected a finite weight, got NaN or infinity");
  const auto max_magnitudes = matrix.size(1) == 0 ? new_zeros(matrix, {matrix.size(0)}) : amax(abs(matrix), 1);
  return pack_weight(quantize_per_channel(matrix, clamp_min(max_magnitudes / 127, kMinScale),
                                          zeros_like(max_magnitudes, kInt64), 0, dtype),
                     bias);
}

/// Packs a floating-point matrix for `linear_fp16`. Weights outside the range of float16 saturate.
template <TensorLike X>
auto pack_weight(const X& weight, const detail::OptionalTensor<float, detail::BackendOf<X>>& bias, Dtype<Half> dtype) {
  using namespace detail;
  constexpr std::string_view kOpName = "quantized.pack_weight";
  static_assert(check_on_cpu<X>());
  if (weight.dim() != 2) throw_error(kOpName, "expected weight with 2 dimensions, got shape ", weight.sizes());
  PackedWeight<Deferred<Half, X>> packed;
  packed.sizes = weight.sizes(), packed.bias = make_packed_bias(weight, bias, kOpName);
  packed.panels =
      pack_weight_panels(unsqueeze(clone(to(clamp(to_compute_type(weight, kOpName), -65504, 65504), dtype)), 0));
  return packed;
}

/// Accumulates in int32, and quantizes the result with `scale` and `zero_point`.
template <Quantized X>
auto linear(const X& input, const PackedWeight<>& weight, double scale, Index zero_point) {
  using namespace detail;
  static_assert(check_activations<X>());
  constexpr std::string_view kOpName = "quantized.linear";
  const PerTensor scheme = make_per_tensor_scheme<std::uint8_t>(scale, zero_point, kOpName);
  const auto x = contiguous(input.levels()), out = new_empty(x, get_linear_output_shape(x, weight, kOpName));
  const auto stage = [first = x.data_ptr(), depth = x.size(-1)](std::int64_t row, std::int64_t count, std::uint8_t* to,
                                                                std::int64_t pitch) {
    for (; count > 0; --count, ++row, to += pitch) std::copy_n(first + row * depth, depth, to);
  };
  multiply_levels(weight, 0, out.numel() / max_int64(out.size(-1), 1), x.size(-1), get_per_tensor_scheme(input), stage,
                  scheme, out.data_ptr());
  return QuantizedTensor(out, scheme);
}

/// Quantizes `input` to 8 bits, or with `reduce_range` to 7, accumulates in int32, and returns float32.
template <TensorLike X>
auto linear_dynamic(const X& input, const PackedWeight<>& weight, Flag reduce_range = false,
                    Range range = Range::PerTensor) {
  return detail::run_dynamic_linear(input, weight, reduce_range, range, "quantized.linear_dynamic");
}

/// Multiplies by a float16 weight, computing in float32.
template <TensorLike X>
auto linear_fp16(const X& input, const PackedWeight<detail::Deferred<Half, X>>& weight) {
  return detail::run_dynamic_linear(input, weight, false, {}, "quantized.linear_fp16");
}

}  // namespace quantized::inline TENSOR_ISA
}  // namespace tensor
