// QuantizedTensor: integer levels, each of which represents (level - zero_point) * scale.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "tensor/ops/indexing/segment_loops.hpp"
#include "tensor/ops/pointwise/elementwise.hpp"

namespace tensor {

/// A quantized element type, whose levels are of type T.
template <class T>
struct QDtype {
  using type = T;
  bool operator==(const QDtype&) const = default;
};
inline constexpr QDtype<std::uint8_t> kQUInt8{};
inline constexpr QDtype<std::int8_t> kQInt8{};
inline constexpr QDtype<std::int32_t> kQInt32{};

/// One scale and zero point for a whole tensor.
struct PerTensor {
  double scale = 1;
  std::int64_t zero_point = 0;
};

/// One scale and zero point per index of dimension `axis`. Both tensors are immutable.
template <class Backend = Cpu>
struct PerChannel {
  Tensor<double, Backend> scales;
  Tensor<std::int64_t, Backend> zero_points;
  std::int64_t axis = 0;
};

namespace detail {
template <class Self>
class QuantizedMethods;
}  // namespace detail

/// Copies share the levels.
template <class T = std::uint8_t, class Scheme = PerTensor, class Backend = Cpu>
class QuantizedTensor : public detail::QuantizedMethods<QuantizedTensor<T, Scheme, Backend>> {
 public:
  using value_type = T;
  using backend_type = Backend;
  static constexpr bool is_per_channel = !std::is_same_v<Scheme, PerTensor>;

  QuantizedTensor() = default;

  static constexpr QDtype<T> dtype() { return {}; }
  Backend device() const { return levels_.device(); }
  Shape sizes() const { return levels_.sizes(); }
  std::int64_t size(Dim dim) const { return levels_.size(dim); }
  std::int64_t dim() const { return levels_.dim(); }
  std::int64_t numel() const { return levels_.numel(); }
  /// Returns a writable view of the integer levels.
  Tensor<T, Backend> levels() const { return levels_; }
  const Scheme& qscheme() const { return scheme_; }

  // Internal interface.
  QuantizedTensor(Tensor<T, Backend> levels, Scheme validated)
      : levels_(std::move(levels)), scheme_(std::move(validated)) {}

 private:
  Tensor<T, Backend> levels_;
  Scheme scheme_;
};

template <class X>
concept Quantized = requires { std::remove_cvref_t<X>::is_per_channel; };

namespace detail::inline TENSOR_ISA {

template <class T>
inline constexpr std::int64_t kMinLevel = std::numeric_limits<T>::min();
template <class T>
inline constexpr std::int64_t kMaxLevel = std::numeric_limits<T>::max();

/// Ops compute with a scale and its inverse in float32.
inline constexpr double kMinScale = std::numeric_limits<float>::min(), kMaxScale = std::numeric_limits<float>::max();

inline PerTensor make_per_tensor_scheme(double scale, std::int64_t zero_point, std::int64_t min_level,
                                        std::int64_t max_level, std::string_view op_name) {
  if (!(scale >= kMinScale && scale <= kMaxScale))
    throw_error(op_name, "expected scale to be a positive, normal float32, got ", scale);
  if (zero_point < min_level || zero_point > max_level)
    throw_error(op_name, "expected zero_point in [", min_level, ", ", max_level, "], got ", zero_point);
  return {scale, zero_point};
}

template <class T>
PerTensor make_per_tensor_scheme(double scale, std::int64_t zero_point, std::string_view op_name) {
  return make_per_tensor_scheme(scale, zero_point, kMinLevel<T>, kMaxLevel<T>, op_name);
}

template <class X, class Scales, class ZeroPoints>
PerChannel<BackendOf<X>> make_per_channel_scheme(const X& x, const Scales& scales, const ZeroPoints& zero_points,
                                                 Dim axis, std::int64_t min_level, std::int64_t max_level,
                                                 std::string_view op_name) {
  static_assert(kIsFloating<ValueOf<Scales>> && kIsInteger<ValueOf<ZeroPoints>>,
                "tensor: scales must have a floating-point dtype, and zero points an integer dtype.");
  const int d = resolve_existing_dim(x.get_shape_view(), axis, op_name);
  if (scales.sizes() != Shape(x.size(d)))
    throw_error(op_name, "expected scales of shape ", Shape(x.size(d)), ", got ", scales.sizes());
  if (zero_points.sizes() != scales.sizes())
    throw_error(op_name, "expected zero_points of shape ", scales.sizes(), ", got ", zero_points.sizes());
  const auto scale_values = clone(to_compute_tensor<double>(to(scales, x.device()), op_name));
  const auto zero_point_values = clone(to_compute_tensor<std::int64_t>(to(zero_points, x.device()), op_name));
  const std::int64_t invalid_index = find_first_true(~((scale_values >= kMinScale) & (scale_values <= kMaxScale)) |
                                                     (zero_point_values < min_level) | (zero_point_values > max_level));
  if (invalid_index >= 0)
    make_per_tensor_scheme(item(select(scale_values, 0, invalid_index)),
                           item(select(zero_point_values, 0, invalid_index)), min_level, max_level, op_name);
  return {scale_values, zero_point_values, d};
}

/// The scale, inverse scale and zero point of a scheme, as scalars or as broadcastable tensors.
template <class Scale, class ZeroPoint>
struct AffineParams {
  Scale scale, inverse;
  ZeroPoint zero_point;
};

/// The floating-point type that exactly represents every level of T, and the difference of any two.
template <class T>
using LevelFloat = std::conditional_t<sizeof(T) == 1, float, double>;

template <class Wide>
AffineParams<float, Wide> get_affine_params(PerTensor scheme, std::int64_t /*rank*/) {
  return {static_cast<float>(scheme.scale), 1 / static_cast<float>(scheme.scale), static_cast<Wide>(scheme.zero_point)};
}

template <class Wide, class Backend>
AffineParams<Tensor<float, Backend>, Tensor<Wide, Backend>> get_affine_params(const PerChannel<Backend>& scheme,
                                                                              std::int64_t rank) {
  Shape sizes(scheme.scales.numel());
  while (std::ssize(sizes) < rank - scheme.axis) sizes.push_back(1);
  const Tensor<float, Backend> scale = to(view(scheme.scales, sizes), kFloat32);
  return {scale, reciprocal(scale), to(view(scheme.zero_points, sizes), Dtype<Wide>())};
}

/// Returns round(`scaled`) + `zero_point`, clamped to [`min_level`, `max_level`]. Ties round to even, and NaN maps to
/// `zero_point`.
template <class V>
TENSOR_LANE V round_to_level(V scaled, V zero_point, V min_level, V max_level) {
  const V level = lane::select(lane::isnan(scaled), zero_point, lane::round(scaled) + zero_point);
  return lane::min_lanes(lane::max_lanes(level, min_level), max_level);
}

template <class T>
struct ToLevel {
  template <class V>
  TENSOR_LANE V operator()(V scaled, V zero_point) const {
    return round_to_level(scaled, zero_point, V(kMinLevel<T>), V(kMaxLevel<T>));
  }
};

/// Returns the quantized levels of `x` as a lazy expression.
template <class T, class X, class Scheme>
auto quantize_to_levels(const X& x, const Scheme& scheme) {
  static_assert(kIsFloating<ValueOf<X>>, "tensor: only floating-point tensors can be quantized.");
  const auto affine = get_affine_params<LevelFloat<T>>(scheme, x.dim());
  const auto scaled = to(to(x, Dtype<MathType<ValueOf<X>>>()) * affine.inverse, Dtype<LevelFloat<T>>());
  return to(elementwise(ToLevel<T>(), scaled, affine.zero_point), Dtype<T>());
}

template <class T, class X, class Scheme>
QuantizedTensor<T, Scheme, BackendOf<X>> quantize_with_scheme(const X& x, const Scheme& scheme) {
  return {quantize_to_levels<T>(x, scheme), scheme};
}

template <class X, class Scheme>
auto fake_quantize(const X& x, const Scheme& scheme, std::int64_t min_level, std::int64_t max_level) {
  static_assert(kIsFloating<ValueOf<X>>, "tensor: only floating-point tensors can be quantized.");
  using Wide = MathType<ValueOf<X>>;
  const auto affine = get_affine_params<Wide>(scheme, x.dim());
  // As in PyTorch, NaN becomes the lowest level.
  const auto level = round(to(x, Dtype<Wide>()) * affine.inverse) + affine.zero_point;
  const auto clamped = clamp_max(fmax(level, static_cast<Wide>(min_level)), static_cast<Wide>(max_level));
  return to((clamped - affine.zero_point) * affine.scale, x.dtype());
}

template <class T>
constexpr bool check_level_type() {
  static_assert(std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int8_t> || std::is_same_v<T, std::int32_t>,
                "tensor: the levels of a quantized tensor must have the dtype uint8, int8 or int32.");
  return true;
}

template <class X>
const auto& get_per_tensor_scheme(const X& x) {
  static_assert(!X::is_per_channel, "tensor: this op needs a tensor that is quantized per tensor, not per channel.");
  return x.qscheme();
}

template <class X>
const auto& get_per_channel_scheme(const X& x) {
  static_assert(X::is_per_channel, "tensor: this op needs a tensor that is quantized per channel, not per tensor.");
  return x.qscheme();
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <TensorLike X, class T>
auto quantize_per_tensor(const X& input, double scale, Index zero_point, QDtype<T> /*dtype*/) {
  return detail::quantize_with_scheme<T>(input,
                                         detail::make_per_tensor_scheme<T>(scale, zero_point, "quantize_per_tensor"));
}

template <TensorLike X, TensorLike Scale, TensorLike ZeroPoint, class T>
auto quantize_per_tensor(const X& input, const Scale& scale, const ZeroPoint& zero_point, QDtype<T> dtype) {
  return quantize_per_tensor(input, item<double>(scale), item<std::int64_t>(zero_point), dtype);
}

template <TensorLike X, TensorLike Scales, TensorLike ZeroPoints, class T>
auto quantize_per_channel(const X& input, const Scales& scales, const ZeroPoints& zero_points, Dim axis,
                          QDtype<T> /*dtype*/) {
  using namespace detail;
  return quantize_with_scheme<T>(input, make_per_channel_scheme(input, scales, zero_points, axis, kMinLevel<T>,
                                                                kMaxLevel<T>, "quantize_per_channel"));
}

/// Returns a lazy float32 expression.
template <Quantized X>
auto dequantize(const X& input) {
  using Wide = detail::LevelFloat<detail::ValueOf<X>>;
  const auto affine = detail::get_affine_params<Wide>(input.qscheme(), input.dim());
  return to(to(input.levels(), Dtype<Wide>()) - affine.zero_point, kFloat32) * affine.scale;
}

/// Returns a copy of the levels.
template <Quantized X>
auto int_repr(const X& input) {
  return clone(input.levels());
}

template <Quantized X>
double q_scale(const X& input) {
  return detail::get_per_tensor_scheme(input).scale;
}
template <Quantized X>
std::int64_t q_zero_point(const X& input) {
  return detail::get_per_tensor_scheme(input).zero_point;
}
template <Quantized X>
auto q_per_channel_scales(const X& input) {
  return clone(detail::get_per_channel_scheme(input).scales);
}
template <Quantized X>
auto q_per_channel_zero_points(const X& input) {
  return clone(detail::get_per_channel_scheme(input).zero_points);
}
template <Quantized X>
std::int64_t q_per_channel_axis(const X& input) {
  return detail::get_per_channel_scheme(input).axis;
}

// These copy the levels from `self`.

template <TensorLike X>
auto _make_per_tensor_quantized_tensor(const X& self, double scale, Index zero_point) {
  using T = detail::ValueOf<X>;
  static_assert(detail::check_level_type<T>());
  return QuantizedTensor(clone(self),
                         detail::make_per_tensor_scheme<T>(scale, zero_point, "_make_per_tensor_quantized_tensor"));
}

template <TensorLike X, TensorLike Scales, TensorLike ZeroPoints>
auto _make_per_channel_quantized_tensor(const X& self, const Scales& scale, const ZeroPoints& zero_point, Dim axis) {
  using namespace detail;
  using T = ValueOf<X>;
  static_assert(check_level_type<T>());
  return QuantizedTensor(clone(self), make_per_channel_scheme(self, scale, zero_point, axis, kMinLevel<T>, kMaxLevel<T>,
                                                              "_make_per_channel_quantized_tensor"));
}

// The options are a device, pinned memory and a memory format.

template <class T, detail::Option... O>
auto _empty_affine_quantized(const Shape& size, QDtype<T> /*dtype*/, double scale = 1, Index zero_point = 0,
                             O... options) {
  constexpr std::string_view kOpName = "_empty_affine_quantized";
  return QuantizedTensor(detail::create_tensor<T>(kOpName, size, {}, Dtype<T>(), options...),
                         detail::make_per_tensor_scheme<T>(scale, zero_point, kOpName));
}

template <TensorLike Scales, TensorLike ZeroPoints, class T, detail::Option... O>
auto _empty_per_channel_affine_quantized(const Shape& size, const Scales& scales, const ZeroPoints& zero_points,
                                         Dim axis, QDtype<T> /*dtype*/, O... options) {
  using namespace detail;
  constexpr std::string_view kOpName = "_empty_per_channel_affine_quantized";
  const auto levels = create_tensor<T>(kOpName, size, {}, Dtype<T>(), options...);
  return QuantizedTensor(
      levels, make_per_channel_scheme(levels, scales, zero_points, axis, kMinLevel<T>, kMaxLevel<T>, kOpName));
}

// These return lazy expressions that quantize to levels in [`quant_min`, `quant_max`] and dequantize again.

template <TensorLike X>
auto fake_quantize_per_tensor_affine(const X& input, double scale, Index zero_point, Index quant_min, Index quant_max) {
  return detail::fake_quantize(
      input, detail::make_per_tensor_scheme(scale, zero_point, quant_min, quant_max, "fake_quantize_per_tensor_affine"),
      quant_min, quant_max);
}

template <TensorLike X, TensorLike Scale, TensorLike ZeroPoint>
auto fake_quantize_per_tensor_affine(const X& input, const Scale& scale, const ZeroPoint& zero_point, Index quant_min,
                                     Index quant_max) {
  return fake_quantize_per_tensor_affine(input, item<double>(scale), item<std::int64_t>(zero_point), quant_min,
                                         quant_max);
}

template <TensorLike X, TensorLike Scales, TensorLike ZeroPoints>
auto fake_quantize_per_channel_affine(const X& input, const Scales& scale, const ZeroPoints& zero_point, Dim axis,
                                      Index quant_min, Index quant_max) {
  const auto scheme = detail::make_per_channel_scheme(input, scale, zero_point, axis, quant_min, quant_max,
                                                      "fake_quantize_per_channel_affine");
  return detail::fake_quantize(input, scheme, quant_min, quant_max);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
