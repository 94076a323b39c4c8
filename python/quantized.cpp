// The class QuantizedTensor, packed weights, and their ops.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>
#include <tensor/quantized.hpp>

#include "layers.hpp"

namespace binding {
namespace {

using std::int64_t, tensor::Dim, tensor::Half, tensor::QuantizedTensor, tensor::Shape, tensor::Tensor;
namespace layers = tensor::quantized;

enum class QType { QUInt8, QInt8, QInt32 };
constexpr tensor::TypeSet kIntReprTypes{tensor::kUInt8, tensor::kInt8, tensor::kInt32};

template <class... T>
using AnyScheme = std::variant<QuantizedTensor<T>..., QuantizedTensor<T, tensor::PerChannel<>>...>;

struct Quantized {
  AnyScheme<std::uint8_t, std::int8_t, std::int32_t> variant;

  template <tensor::Quantized X>
  Quantized(const X& x) : variant(x) {}

  /// Calls `f(typed)` without the GIL. Throws unless the quantization scheme matches `PerChannel`.
  template <bool PerChannel, class Result, class F>
  Result visit_without_gil(const F& f) const {
    const auto checked = [&]<class X>(const X& x) -> Result {
      if constexpr (X::is_per_channel == PerChannel)
        return f(x);
      else
        throw_type_error("input", PerChannel ? "expected per-channel quantization, got per-tensor"
                                             : "expected per-tensor quantization, got per-channel");
    };
    return without_gil([&] { return std::visit(checked, variant); });
  }

  const QuantizedTensor<>& get_quint8_tensor() const {
    if (variant.index() != 0) throw_type_error("input", "expected dtype quint8 with per-tensor quantization");
    return std::get<0>(variant);
  }
};

template <class F>
Quantized dispatch_qtype(QType type, const F& f) {
  return without_gil([&] {
    return type == QType::QUInt8  ? Quantized(f(tensor::kQUInt8))
           : type == QType::QInt8 ? Quantized(f(tensor::kQInt8))
                                  : Quantized(f(tensor::kQInt32));
  });
}

template <class F>
Quantized dispatch_int_repr(const Array& x, const F& f) {
  return dispatch_as<kIntReprTypes, Quantized>("int_repr", x.dtype(),
                                               [&]<class T>(tensor::Dtype<T>) { return f(x.as<T>()); });
}

Tensor<float> require_float32(const Array& x) { return require_dtype(x, tensor::kFloat32, "input"), x.as<float>(); }
std::optional<Tensor<float>> require_float32(OptionalArg x) {
  return x ? std::optional(require_float32(*x)) : std::nullopt;
}

#define ON_ANY(Result, ...) \
  without_gil([&] { return std::visit([&](const auto& a) -> Result { return __VA_ARGS__; }, x.variant); })
#define PER_TENSOR(Result, ...) x.visit_without_gil<false, Result>([&](const auto& a) { return __VA_ARGS__; })
#define PER_CHANNEL(Result, ...) x.visit_without_gil<true, Result>([&](const auto& a) { return __VA_ARGS__; })
#define METHOD(name, ON, Result) def(#name, [](const Quantized& x) { return ON(Result, a.name()); })

void bind_tensors(nb::module_& module) {
  nb::enum_<QType>(module, "qdtype")
      .value("quint8", QType::QUInt8)
      .value("qint8", QType::QInt8)
      .value("qint32", QType::QInt32)
      .export_values();
  nb::class_<Quantized>(module, "QuantizedTensor")
      .def_prop_ro("dtype", [](const Quantized& x) { return QType(x.variant.index() % 3); })
      .def_prop_ro("shape", [](const Quantized& x) { return to_tuple(ON_ANY(Shape, a.sizes())); })
      .def("__repr__", [](const Quantized& x) { return ON_ANY(std::string, (std::ostringstream() << a).str()); })
      .def("dequantize", [](const Quantized& x) { return ON_ANY(Array, Tensor(a.dequantize())); })
      .METHOD(int_repr, ON_ANY, Array)
      .METHOD(q_scale, PER_TENSOR, double)
      .METHOD(q_zero_point, PER_TENSOR, int64_t)
      .METHOD(q_per_channel_scales, PER_CHANNEL, Array)
      .METHOD(q_per_channel_zero_points, PER_CHANNEL, Array)
      .METHOD(q_per_channel_axis, PER_CHANNEL, int64_t);

  module.def(
      "quantize_per_tensor",
      [](TensorArg x, double scale, int64_t zero_point, QType type) {
        return dispatch_qtype(
            type, [&](auto dtype) { return quantize_per_tensor(require_float32(x), scale, zero_point, dtype); });
      },
      "input"_a, "scale"_a, "zero_point"_a, "dtype"_a);
  module.def(
      "quantize_per_channel",
      [](TensorArg x, TensorArg scales, const IntegerInput& zero_points, Dim axis, QType type) {
        return dispatch_qtype(type, [&](auto dtype) {
          return quantize_per_channel(require_float32(x), cast_argument<double>(scales), zero_points.values, axis,
                                      dtype);
        });
      },
      "input"_a, "scales"_a, "zero_points"_a, "axis"_a, "dtype"_a);
  module.def("_make_per_tensor_quantized_tensor", [](TensorArg x, double scale, int64_t zero_point) {
    return dispatch_int_repr(
        x, [&](const auto& integers) { return _make_per_tensor_quantized_tensor(integers, scale, zero_point); });
  });
  module.def("_make_per_channel_quantized_tensor", [](TensorArg x, TensorArg scales, const IntegerInput& zero_points,
                                                      Dim axis) {
    return dispatch_int_repr(x, [&](const auto& integers) {
      return _make_per_channel_quantized_tensor(integers, cast_argument<double>(scales), zero_points.values, axis);
    });
  });
  module.def(
      "_empty_affine_quantized",
      [](const Shape& size, QType type, double scale, int64_t zero_point) {
        return dispatch_qtype(type,
                              [&](auto dtype) { return _empty_affine_quantized(size, dtype, scale, zero_point); });
      },
      "size"_a, "dtype"_a, "scale"_a = 1, "zero_point"_a = 0);
  module.def(
      "_empty_per_channel_affine_quantized",
      [](const Shape& size, TensorArg scales, const IntegerInput& zero_points, Dim axis, QType type) {
        return dispatch_qtype(type, [&](auto dtype) {
          return _empty_per_channel_affine_quantized(size, cast_argument<double>(scales), zero_points.values, axis,
                                                     dtype);
        });
      },
      "size"_a, "scales"_a, "zero_points"_a, "axis"_a, "dtype"_a);

  Layer<TensorArg, double, int64_t, int64_t, int64_t>::define(
      module, "fake_quantize_per_tensor_affine",
      [](const auto&... args) { return Tensor(tensor::fake_quantize_per_tensor_affine(args...)); }, "input"_a,
      "scale"_a, "zero_point"_a, "quant_min"_a, "quant_max"_a);
  Layer<TensorArg, AuxiliaryArg, const IntegerInput&, Dim, int64_t, int64_t>::define(
      module, "fake_quantize_per_channel_affine",
      [](const auto&... args) { return Tensor(tensor::fake_quantize_per_channel_affine(args...)); }, "input"_a,
      "scale"_a, "zero_point"_a, "axis"_a, "quant_min"_a, "quant_max"_a);
  module.def(
      "quantized_max_pool2d",
      [](const Quantized& x, Sizes kernel, Sizes stride, Sizes padding, Sizes dilation, bool ceil_mode) {
        return PER_TENSOR(Quantized, quantized_max_pool2d(a, kernel, stride, padding, dilation, ceil_mode));
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1, "ceil_mode"_a = false);
}

using Packed = layers::PackedWeight<>;

void bind_layers(nb::module_& module) {
  module.def(
      "pack_weight",
      [](const Quantized& weight, OptionalArg bias, Sizes stride, Sizes padding, Sizes dilation, int64_t groups) {
        const auto pack = [&]<class X>(const X& typed) -> Packed {
          if constexpr (std::is_same_v<typename X::value_type, std::int8_t>)
            return layers::pack_weight(typed, require_float32(bias), stride, padding, dilation, groups);
          else
            throw_type_error("pack_weight", "expected a weight of dtype qint8");
        };
        return without_gil([&] { return std::visit(pack, weight.variant); });
      },
      "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1);
  module.def(
      "pack_weight",
      [](TensorArg weight, OptionalArg bias, nb::handle dtype) {
        if (dtype.is(nb::cast(QType::QInt8)))
          return nb::cast(layers::pack_weight(require_float32(weight), require_float32(bias), tensor::kQInt8));
        if (!dtype.is(nb::cast(ScalarType::Float16)))
          throw_type_error("pack_weight",
                           std::string("expected dtype qint8 or float16, got ") + nb::repr(dtype).c_str());
        return nb::cast(layers::pack_weight(require_float32(weight), require_float32(bias), tensor::kFloat16));
      },
      "weight"_a, "bias"_a.none(), "dtype"_a);

  const nb::call_guard<nb::gil_scoped_release> no_gil;
  module.def("add", [](const Quantized& x, const Quantized& y, double scale, int64_t zero_point) {
    return PER_TENSOR(
        Quantized,
        y.variant.index() == x.variant.index()
            ? layers::add(a, std::get<std::remove_cvref_t<decltype(a)>>(y.variant), scale, zero_point)
            : (throw_type_error("add", "expected both tensors to have the same dtype and quantization scheme"), a));
  });
  module.def(
      "linear",
      [](const Quantized& x, const Packed& weight, double scale, int64_t zero_point) -> Quantized {
        return layers::linear(x.get_quint8_tensor(), weight, scale, zero_point);
      },
      no_gil);
  module.def(
      "conv2d",
      [](const Quantized& x, const Packed& weight, double scale, int64_t zero_point) -> Quantized {
        return layers::conv2d(x.get_quint8_tensor(), weight, scale, zero_point);
      },
      no_gil);
  module.def(
      "linear_dynamic",
      [](TensorArg x, const Packed& weight, bool reduce_range, bool per_row) {
        return without_gil([&]() -> Array {
          return layers::linear_dynamic(require_float32(x), weight, reduce_range, layers::Range(per_row));
        });
      },
      "input"_a, "weight"_a, "reduce_range"_a = false, "per_row"_a = false);
  module.def("linear_fp16", [](TensorArg x, const layers::PackedWeight<Half>& weight) {
    return without_gil([&]() -> Array { return layers::linear_fp16(require_float32(x), weight); });
  });
}

tensor::LstmState<float> parse_lstm_state(nb::handle hx) {
  const std::vector<Array> states = parse_arrays(hx, "hx");
  return {require_float32(states.at(0)), require_float32(states.at(1))};
}

#define CELL(name)                                                                                      \
  module.def(#name, [](TensorArg x, TensorArg hx, const Weight& w, const Weight& u) {                   \
    return without_gil([&]() -> Array { return name(require_float32(x), require_float32(hx), w, u); }); \
  })
#define NETWORK(name, State, state, ...)                                                                               \
  module.def(#name, [](TensorArg x, State hx, const std::vector<Params>& params, bool has_biases, int64_t layer_count, \
                       double dropout, bool train, bool bidirectional, bool batch_first) {                             \
    const auto [__VA_ARGS__] = without_gil([&, initial_state = state(hx)] {                                            \
      return name(require_float32(x), initial_state, params, has_biases, layer_count, dropout, train, bidirectional,   \
                  batch_first);                                                                                        \
    });                                                                                                                \
    return to_python(ResultTuple{__VA_ARGS__});                                                                        \
  })

template <class W>
void bind_recurrent(nb::module_& module, nb::module_& scope, const char* weight_name, const char* params_name) {
  using Weight = layers::PackedWeight<W>;
  using Params = layers::CellParams<W>;
  [[maybe_unused]] const nb::class_<Weight> weight(scope, weight_name);
  [[maybe_unused]] const nb::class_<Params> cell_params(scope, params_name);
  scope.def(
      "cell_params", [](const Weight& w, const Weight& u, bool reduce_range) { return Params{w, u, reduce_range}; },
      "w_ih"_a, "w_hh"_a, "reduce_range"_a = false);
  CELL(quantized_rnn_relu_cell);
  CELL(quantized_rnn_tanh_cell);
  CELL(quantized_gru_cell);
  module.def("quantized_lstm_cell", [](TensorArg x, nb::handle hx, const Weight& w, const Weight& u) {
    const auto [h, c] = without_gil([&, initial_state = parse_lstm_state(hx)] {
      return quantized_lstm_cell(require_float32(x), initial_state, w, u);
    });
    return to_python(ResultTuple{h, c});
  });
  NETWORK(quantized_gru, TensorArg, require_float32, output, h);
  NETWORK(quantized_lstm, nb::handle, parse_lstm_state, output, h, c);
}

}  // namespace

void bind_quantized(nb::module_& module) {
  nb::module_ scope = module.def_submodule("quantized");
  bind_tensors(module);
  bind_recurrent<std::int8_t>(module, scope, "PackedWeight", "CellParams");
  bind_recurrent<Half>(module, scope, "PackedWeightFp16", "CellParamsFp16");
  bind_layers(scope);
}

}  // namespace binding
