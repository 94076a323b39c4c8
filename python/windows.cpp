// Pooling and resampling.
#include "layers.hpp"

namespace binding {
namespace {

constexpr std::string_view kModes = "nearest nearest-exact area linear bilinear trilinear bicubic lanczos";
constexpr std::string_view kPaddings = "zeros border reflection";
constexpr auto kParseMode = parse_enum_object<tensor::InterpolationMode, kModes>;
constexpr auto kParsePadding = parse_enum_object<tensor::GridPadding, kPaddings>;

}  // namespace
}  // namespace binding

BINDING_CASTER(tensor::InterpolationMode, binding::kParseMode);
BINDING_CASTER(tensor::GridPadding, binding::kParsePadding);

/// Wraps a max pooling op in a lambda that also returns the indices if `return_indices` is true.
#define MAX_POOL_LAMBDA(name)                                                \
  [](const auto& input, bool return_indices, const auto&... args) {          \
    return return_indices ? PAIR_LAMBDA(name##_with_indices)(input, args...) \
                          : ResultTuple{tensor::name(input, args...)};       \
  }

namespace binding {
namespace {

using tensor::Bound, tensor::InterpolationMode, tensor::Ratios;
using OptionalBool = std::optional<bool>;

constexpr tensor::TypeSet kPoolingTypes = kFloat32And64 | tensor::TypeSet{tensor::kInt32, tensor::kInt64};

template <class F>
void define_max_pool(nb::module_& module, const char* name, const char* with_indices, F f) {
  for (const bool always_returns_indices : {false, true}) {
    const auto pool = [=](const auto& x, Sizes kernel, Sizes stride, Sizes padding, Sizes dilation, bool ceil_mode,
                          bool indices) {
      return f(x, always_returns_indices || indices, kernel, stride, padding, dilation, ceil_mode);
    };
    Layer<TensorArg, Sizes, Sizes, Sizes, Sizes, bool, bool>::define<kPoolingTypes>(
        module, always_returns_indices ? with_indices : name, pool, "input"_a, "kernel_size"_a, "stride"_a = nb::none(),
        "padding"_a = 0, "dilation"_a = 1, "ceil_mode"_a = false, "return_indices"_a = false);
  }
}

template <class F>
void define_adaptive_max_pool(nb::module_& module, const char* name, F f) {
  Layer<TensorArg, Sizes, bool>::define<kPoolingTypes>(
      module, name, [=](const auto& x, Sizes size, bool indices) { return f(x, indices, size); }, "input"_a,
      "output_size"_a, "return_indices"_a = false);
}

template <class F>
void define_fractional_pool(nb::module_& module, const char* name, F f) {
  const auto pool = [=](const auto& x, Sizes kernel, Sizes size, const Ratios& ratio, bool indices,
                        const auto& samples) { return f(x, indices, kernel, size, ratio, samples); };
  Layer<TensorArg, Sizes, Sizes, const Ratios&, bool, OptionalArg>::define(
      module, name, pool, "input"_a, "kernel_size"_a, "output_size"_a = nb::none(), "output_ratio"_a = nb::none(),
      "return_indices"_a = false, "_random_samples"_a = nb::none());
}

template <class F>
void define_avg_pool(nb::module_& module, const char* name, F f) {
  Layer<TensorArg, Sizes, Sizes, Sizes, bool, bool, Bound>::define_with_out<kPoolingTypes>(
      module, name, f, "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "divisor_override"_a = nb::none(), nb::kw_only());
}

template <class F>
void define_unpool(nb::module_& module, const char* name, F f) {
  Layer<TensorArg, const IntegerInput&, Sizes, Sizes, Sizes, Sizes>::define(
      module, name, f, "input"_a, "indices"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0,
      "output_size"_a = nb::none());
}

ComputeTypes widen_dtype_except_uint8(ScalarType type) {
  return type == tensor::kUInt8 ? keep_dtype(type) : widen_dtype(type);
}

void bind_resampling(nb::module_& module) {
  static constexpr tensor::TypeSet kImageTypes = kFloat32And64 | tensor::TypeSet{tensor::kUInt8};
  Layer<TensorArg, Sizes, const Ratios&, InterpolationMode, OptionalBool, OptionalBool,
        bool>::define<kImageTypes, widen_dtype_except_uint8>(module, "interpolate", AS_LAMBDA(interpolate), "input"_a,
                                                             "size"_a = nb::none(), "scale_factor"_a = nb::none(),
                                                             "mode"_a = "nearest", "align_corners"_a = nb::none(),
                                                             "recompute_scale_factor"_a = nb::none(),
                                                             "antialias"_a = false);
  const auto sample = [](const auto& x, const auto& grid, auto mode, auto padding, OptionalBool align_corners) {
    return tensor::grid_sample(x, grid, mode, padding, align_corners.value_or(false));
  };
  Layer<TensorArg, TensorArg, InterpolationMode, tensor::GridPadding, OptionalBool>::define(
      module, "grid_sample", sample, "input"_a, "grid"_a, "mode"_a = "bilinear", "padding_mode"_a = "zeros",
      "align_corners"_a = nb::none());
  const auto grid = [](const auto& theta, const tensor::Shape& size, OptionalBool align_corners) {
    return tensor::affine_grid(theta, size, align_corners.value_or(false));
  };
  Layer<TensorArg, const tensor::Shape&, OptionalBool>::define(module, "affine_grid", grid, "theta"_a, "size"_a,
                                                               "align_corners"_a = nb::none());
}

}  // namespace

void bind_windows(nb::module_& module) {
#define BIND_POOLS(rank)                                                                                        \
  define_max_pool(module, "max_pool" #rank "d", "max_pool" #rank "d_with_indices",                              \
                  MAX_POOL_LAMBDA(max_pool##rank##d));                                                          \
  define_adaptive_max_pool(module, "adaptive_max_pool" #rank "d", MAX_POOL_LAMBDA(adaptive_max_pool##rank##d)); \
  define_avg_pool(module, "avg_pool" #rank "d", AS_LAMBDA(avg_pool##rank##d));                                  \
  define_unpool(module, "max_unpool" #rank "d", AS_LAMBDA(max_unpool##rank##d));                                \
  Layer<TensorArg, Sizes>::define(module, "adaptive_avg_pool" #rank "d", AS_LAMBDA(adaptive_avg_pool##rank##d), \
                                  "input"_a, "output_size"_a)
  BIND_POOLS(1);
  BIND_POOLS(2);
  BIND_POOLS(3);
  define_fractional_pool(module, "fractional_max_pool2d", MAX_POOL_LAMBDA(fractional_max_pool2d));
  define_fractional_pool(module, "fractional_max_pool3d", MAX_POOL_LAMBDA(fractional_max_pool3d));
  bind_resampling(module);
}

}  // namespace binding
