// The ops of nn.hpp, on shapes from real networks and irregular ones. A statement's name ends in its operand shapes
// `a`, `b` and `c`, and then any integers `p`, `q` and `r`. Images are timed in both memory formats.
#include <tensor/nn.hpp>

#include "tables/operands.hpp"

using namespace table;

namespace {

struct LayerInputs {
  Tensor<float> a, b, c;
  /// `b`, if that holds integers.
  Tensor<std::int64_t> i;
  int p = 0, q = 0, r = 0;

  explicit LayerInputs(bench::BenchmarkContext& context)
      : a(load_operand<float>(context, shapes::parse_operand(context.statement, 0))) {
    const shapes::Operand second = shapes::parse_operand(context.statement, 1);
    if (second.has_flag('i'))
      i = load_operand<std::int64_t>(context, second);
    else
      b = load_operand<float>(context, second);
    c = load_operand<float>(context, shapes::parse_operand(context.statement, 2));
    char comma = 0;
    std::istringstream(context.statement.substr(context.statement.rfind('/') + 1)) >> p >> comma >> q >> comma >> r;
  }

  LayerInputs to_channels_last() const {
    LayerInputs copy = *this;
    for (Tensor<float>* x : {&copy.a, &copy.b, &copy.c}) {
      if (x->dim() >= 4) *x = x->contiguous(x->dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
    }
    return copy;
  }
};

void run_layer(bench::BenchmarkContext& context, Tensor<float> (*compute)(const LayerInputs&)) {
  const LayerInputs inputs(context), channels_last_inputs = inputs.to_channels_last();
  Tensor<float> result = compute(inputs);
  context.add_variant("new", [&] { result = {}, result = compute(inputs); });
  if (inputs.a.dim() >= 4 && !context.statement.starts_with("attention"))
    context.add_variant("last", [&] { result = {}, result = compute(channels_last_inputs); });
  context.serve_floats([&] { return (result = result.contiguous()).data_ptr(); }, result.numel());
}

#define LAYER(op, torch, expression, ...)                                                                      \
  for (const char* name : {__VA_ARGS__}) {                                                                     \
    cases[std::string(op "/") + name] = {family, torch, "", [](bench::BenchmarkContext& context) {             \
                                           run_layer(context, [](const LayerInputs& inputs) -> Tensor<float> { \
                                             [[maybe_unused]] const auto& [a, b, c, i, p, q, r] = inputs;      \
                                             return expression;                                                \
                                           });                                                                 \
                                         }};                                                                   \
  }

// clang-format off
void add_convolutions() {
  family = "convolution";
  LAYER("conv2d", "F.conv2d(a, b, None, p, q, 1, r)", conv2d(a, b, {}, p, q, 1, r),
        "1x3x224x224,64x3x7x7/2,3,1", "1x64x56x56,64x64x3x3/1,1,1", "1x128x28x28,256x128x3x3/2,1,1", "1x256x14x14,256x256x3x3/1,1,1",
        "1x512x7x7,512x512x3x3/1,1,1", "16x128x14x14,128x128x3x3/1,1,1", "1x256x56x56,64x256x1x1/1,0,1", "1x512x7x7,2048x512x1x1/1,0,1",
        "1x3x224x224,768x3x16x16/16,0,1", "1x32x112x112,32x1x3x3/1,1,32", "1x576x14x14,576x1x3x3/2,1,576", "1x96x56x56,96x1x7x7/1,3,96",
        "1x128x56x56,128x4x3x3/1,1,32", "1x1x1080x1920,1x1x5x5/1,2,1", "3x17x45x31,23x17x3x5/1,1,1", "64x1x28x28,6x1x5x5/1,0,1")
  LAYER("conv1d", "F.conv1d(a, b, None, p, q)", conv1d(a, b, {}, p, q), "1x80x3000,384x80x3/1,1", "1x1x500000,1x1x63/1,0")
  LAYER("conv3d", "F.conv3d(a, b, None, p, q)", conv3d(a, b, {}, p, q), "1x16x24x32x32,32x16x3x3x3/1,1")
  LAYER("conv_transpose2d", "F.conv_transpose2d(a, b, None, p, q)", conv_transpose2d(a, b, {}, p, q), "1x128x32x32,128x64x4x4/2,1", "4x64x32x32,64x3x4x4/2,1")
  LAYER("convolution_backward", "A.convolution_backward(c, a, b, None, [1, 1], [1, 1], [1, 1], False, [0, 0], p, [True, True, False])[1]",
        convolution_backward(c, a, b, {}, 1, 1, 1, false, 0, p, {true, true, false}).grad_weight, "8x64x28x28,64x64x3x3,8x64x28x28/1", "8x144x28x28,144x1x3x3,8x144x28x28/144")
}

void add_windows() {
  family = "pooling";
  LAYER("max_pool2d", "F.max_pool2d(a, p, q, r)", max_pool2d(a, p, q, r), "1x64x112x112/3,2,1", "8x256x28x28/2,2,0", "1x3x517x333/5,1,2")
  LAYER("max_pool2d_with_indices", "F.max_pool2d_with_indices(a, p, q, r)[0]", max_pool2d_with_indices(a, p, q, r).values, "2x64x90x120/2,2,0")
  LAYER("max_pool1d", "F.max_pool1d(a, p, q)", max_pool1d(a, p, q), "8x64x4000/3,2")
  LAYER("avg_pool2d", "F.avg_pool2d(a, p, q, r)", avg_pool2d(a, p, q, r), "1x128x56x56/2,2,0", "1x192x35x35/3,1,1")
  LAYER("avg_pool3d", "F.avg_pool3d(a, p)", avg_pool3d(a, p), "1x32x16x56x56/2")
  LAYER("adaptive_avg_pool2d", "F.adaptive_avg_pool2d(a, p)", adaptive_avg_pool2d(a, p), "8x2048x7x7/1", "1x256x50x38/7")
  family = "resampling";
  LAYER("nearest", "F.interpolate(a, None, p)", interpolate(a, {}, p), "1x256x40x40/2")
  LAYER("bilinear", "F.interpolate(a, (p, q), mode='bilinear')", interpolate(a, {p, q}, {}, InterpolationMode::Bilinear), "1x21x65x65/513,513", "1x3x480x640/224,224")
  LAYER("antialias", "F.interpolate(a, (p, q), mode='bicubic', antialias=True)", interpolate(a, {p, q}, {}, InterpolationMode::Bicubic, {}, {}, true), "1x3x1080x1920/224,224")
  LAYER("grid_sample", "F.grid_sample(a, b, align_corners=False)", grid_sample(a, b), "2x3x256x256,2x256x256x2", "2x64x60x80,2x60x80x2")
  LAYER("pixel_shuffle", "F.pixel_shuffle(a, p)", pixel_shuffle(a, p), "1x256x48x48/2", "1x27x180x320/3")
  LAYER("channel_shuffle", "F.channel_shuffle(a, p)", channel_shuffle(a, p), "4x116x28x28/2")
}

void add_norms() {
  family = "normalization";
  LAYER("batch_norm", "F.batch_norm(a, b, c, b, c)", batch_norm(a, b, c, b, c), "1x64x112x112,64,64u", "1x512x7x7,512,512u")
  LAYER("batch_norm_training", "F.batch_norm(a, None, None, b, c, True)", batch_norm(a, {}, {}, b, c, true), "16x64x28x28,64,64", "256x1000,1000,1000")
  LAYER("layer_norm", "F.layer_norm(a, (p,), b, c)", layer_norm(a, p, b, c), "512x768,768,768/768", "3136x96,96,96/96", "1x4096,4096,4096/4096")
  LAYER("rms_norm", "F.rms_norm(a, (p,), b)", rms_norm(a, p, b), "200x2048,2048/2048")
  LAYER("group_norm", "F.group_norm(a, p, b, c)", group_norm(a, p, b, c), "1x320x64x64,320,320/32")
  LAYER("instance_norm", "F.instance_norm(a)", instance_norm(a), "2x64x65x63")
  LAYER("normalize", "F.normalize(a)", normalize(a), "1000x384")
  LAYER("layer_norm_backward", "A.native_layer_norm_backward(a, a, [p], c, c, b, b, [True] * 3)[0]", native_layer_norm_backward(a, a, p, c, c, b, b, {true, true, true}).grad_input, "512x768,768,512x1/768")
  LAYER("gelu_backward", "A.gelu_backward(a, b)", gelu_backward(a, b), "128x3072,128x3072")
  LAYER("softmax_backward", "lib._softmax_backward_data(a, b, 1, lib.float32)", _softmax_backward_data(a, b, 1), "1536x128,1536x128u")
  family = "losses";
  LAYER("cross_entropy", "F.cross_entropy(a, b)", cross_entropy(a, i), "128x50257,128i50257", "256x1000,256i1000", "2x21x128x128,2x128x128i21")
  LAYER("mse_loss", "F.mse_loss(a, b)", mse_loss(a, b), "300x3001,300x3001")
  LAYER("smooth_l1_loss", "F.smooth_l1_loss(a, b)", smooth_l1_loss(a, b), "20000x4,20000x4")
  LAYER("binary_cross_entropy_with_logits", "F.binary_cross_entropy_with_logits(a, b)", binary_cross_entropy_with_logits(a, b), "8400x80,8400x80u")
  LAYER("triplet_margin_loss", "F.triplet_margin_loss(a, b, c)", triplet_margin_loss(a, b, c), "512x256,512x256,512x256")
  LAYER("ctc_loss", "F.ctc_loss(a, b, [p] * 16, [q] * 16, 31)", ctc_loss(a, i, std::vector(16, p), std::vector(16, q), 31), "300x16x32,16x60i31/300,60")
}

void add_sequences() {
  family = "sequence";
  LAYER("attention", "F.scaled_dot_product_attention(a, b, c, is_causal=p > 0)", scaled_dot_product_attention(a, b, c, {}, 0, p > 0),
        "1x12x1024x64,1x12x1024x64,1x12x1024x64/1", "4x12x197x64,4x12x197x64,4x12x197x64/0", "1x12x1x64,1x12x700x64,1x12x700x64/0",
        "64x3x49x32,64x3x49x32,64x3x49x32/0", "1x8x1000x40,1x8x77x40,1x8x77x40/0")
  LAYER("embedding", "F.embedding(b, a)", embedding(i, a), "10000x768,8x128i10000")
  LAYER("embedding_bag", "F.embedding_bag(b, a, mode='sum')", embedding_bag(i, a, {}, {}, 2, false, BagMode::Sum), "100000x64,512x40i100000")
  LAYER("lstm", "lib.lstm(a, [lib.zeros(1, p, q)] * 2, [b, c], False, 1, 0.0, False, False, False)[0]", lstm(a, {zeros({1, p, q}), zeros({1, p, q})}, {b, c}, false, 1).output,
        "100x1x128,1024x128s,1024x256s/1,256", "35x20x200,800x200s,800x200s/20,200", "50x64x256,2048x256s,2048x512s/64,512")
  LAYER("gru", "lib.gru(a, lib.zeros(1, p, q), [b, c], False, 1, 0.0, False, False, False)[0]", gru(a, zeros({1, p, q}), {b, c}, false, 1).output, "100x8x64,384x64s,384x128s/8,128")
  LAYER("lstm_cell", "lib.lstm_cell(a, [a, a], b, c)[0]", lstm_cell(a, {a, a}, b, c).h, "16x256,1024x256s,1024x256s")
  family = "dropout";
  LAYER("dropout", "F.dropout(a, 0.1)", dropout(a, 0.1), "512x768")
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_convolutions();
  add_windows();
  add_norms();
  add_sequences();
  return run_main(argc > 1);
}
