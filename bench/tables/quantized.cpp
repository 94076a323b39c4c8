// Quantized ops. A statement's name lists the shapes of the input and of any weight.
#include <tensor/quantized.hpp>

#include "tables/operands.hpp"

using namespace table;

namespace {

/// As in quantized.py.
struct Layer {
  Tensor<float> x, w, h;
  QuantizedTensor<> q;
  quantized::PackedWeight<> packed;
  quantized::PackedWeight<Half> packed_half;
  std::vector<quantized::CellParams<>> params;

  explicit Layer(bench::BenchmarkContext& context) {
    const auto [first, second] = shapes::parse_operand_pair(context.statement);
    x = load_operand<float>(context, first), w = load_operand<float>(context, second);
    if (x.dim() == 4) x = x.contiguous(MemoryFormat::ChannelsLast);
    q = quantize_per_tensor(x, 0.01, 64, kQUInt8);
    if (w.numel() == 0) return;
    const std::int64_t outputs = w.size(0), groups = w.dim() == 4 ? x.size(1) / w.size(1) : 1;
    const auto quantized_weight = quantize_per_channel(w, full({outputs}, 0.004), zeros({outputs}, kInt64), 0, kQInt8);
    packed = quantized::pack_weight(quantized_weight, ones({outputs}), 1, w.size(-1) / 2, 1, groups);
    if (w.dim() == 2) packed_half = quantized::pack_weight(w, ones({outputs}), kFloat16);
    if (x.dim() == 3) h = zeros({1, x.size(1), x.size(2)}), params = {{packed, packed}};
  }
};

/// Each `float32_variant` runs the same layer in float32.
template <class Compute, class... Float32Variant>
void time_layer(bench::BenchmarkContext& context, const Compute& compute, const Float32Variant&... float32_variant) {
  context.add_variant("new", compute);
  (context.add_variant("float32", float32_variant), ...);
  context.serve_floats([] { return nullptr; }, 0);
}

#define FLOAT32(...) , [&] { return __VA_ARGS__; }
#define ADD_EACH(op, torch, names, expression, ...)                                                     \
  for (const char* name : std::initializer_list<const char*>{TENSOR_UNWRAP names}) {                    \
    cases[std::string(op "/") + name] = {family, torch, "", [](bench::BenchmarkContext& context) {      \
                                           const Layer a(context);                                      \
                                           time_layer(context, [&] { return expression; } __VA_ARGS__); \
                                         }};                                                            \
  }
#define LINEAR                                                                                       \
  ("1x768,3072x768", "1x2900,2900x2900", "16x1024,1024x1024", "128x768,3072x768", "333x517,271x517", \
   "2048x1024,1024x1024")

// clang-format off
void add_all() {
  family = "int8-linear";
  ADD_EACH("linear", "Q.linear(q, packed, 0.1, 128)", LINEAR, quantized::linear(a.q, a.packed, 0.1, 128), FLOAT32(linear(a.x, a.w, a.packed.bias)))
  ADD_EACH("linear_dynamic", "Q.linear_dynamic(x, packed)", LINEAR, quantized::linear_dynamic(a.x, a.packed), FLOAT32(linear(a.x, a.w, a.packed.bias)))
  family = "layers";
  ADD_EACH("linear_fp16", "linear_fp16(x, halves)", ("1x2900,2900x2900", "128x768,3072x768"), quantized::linear_fp16(a.x, a.packed_half), FLOAT32(linear(a.x, a.w, a.packed_half.bias)))
  ADD_EACH("conv2d", "Q.conv2d(q, packed, 0.1, 128)", ("8x64x56x56,64x64x3x3", "8x256x14x14,1024x256x1x1", "1x3x224x224,32x3x3x3", "8x144x28x28,144x1x3x3"), quantized::conv2d(a.q, a.packed, 0.1, 128))
  ADD_EACH("lstm", "lib.quantized_lstm(x, (h, h), params, True, 1, 0.0, False, False, False)", ("50x8x256,1024x256"), quantized_lstm(a.x, {a.h, a.h}, a.params, true, 1))
  family = "elementwise";
  ADD_EACH("quantize", "lib.quantize_per_tensor(x, 0.01, 64, lib.quint8)", ("100x100", "2000x2000"), quantize_per_tensor(a.x, 0.01, 64, kQUInt8))
  ADD_EACH("dequantize", "q.dequantize()", ("100x100", "2000x2000"), Tensor(a.q.dequantize()))
  ADD_EACH("fake_quantize", "lib.fake_quantize_per_tensor_affine(x, 0.01, 64, 0, 255)", ("2000x2000"), Tensor(fake_quantize_per_tensor_affine(a.x, 0.01, 64, 0, 255)))
  ADD_EACH("add", "Q.add(q, q, 0.02, 64)", ("2000x2000"), quantized::add(a.q, a.q, 0.02, 64))
  ADD_EACH("max_pool2d", "lib.quantized_max_pool2d(q, [3, 3], [2, 2], [1, 1])", ("8x64x112x112"), quantized_max_pool2d(a.q, 3, 2, 1))
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_all();
  return run_main(argc > 1);
}
