// Quantized tensors and layers, compared with reference loops and with the float layers on dequantized values.
#include <tensor/quantized.hpp>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

namespace {

auto make_activations(Random& random, const Sizes& sizes) {
  return _make_per_tensor_quantized_tensor(draw_strided_indices<std::uint8_t>(random, sizes, 0, 256), 0.02, 100);
}

auto make_weights(Random& random, const Sizes& sizes, std::int64_t zero_point_bound) {
  return _make_per_channel_quantized_tensor(
      draw_strided_indices<std::int8_t>(random, sizes, -128, 128), linspace(0.001, 0.003, sizes[0]),
      draw_strided_indices<std::int64_t>(random, {sizes[0]}, 0, zero_point_bound), 0);
}

template <class X>
Tensor<double> dequantize_to_double(const X& x) {
  return x.dequantize().to(kFloat64);
}

/// Returns whether `actual` is `expected` rounded to the nearest level. A near-tie may round either way.
template <class Q>
bool matches_after_rounding(const Tensor<double>& expected, const Q& actual) {
  const Tensor level = clamp(expected / actual.q_scale() + actual.q_zero_point(), 0, 255);
  return actual.sizes() == expected.sizes() && all(abs(actual.int_repr() - level) <= 0.501).item();
}

}  // namespace

TEST_CASE("quantizing rounds ties to even and saturates") {
  const Tensor x = tensor::tensor({0.25f, 0.75f, -0.25f, 1.25f, 1e30f, -INFINITY, NAN});
  CHECK(get_values(quantize_per_tensor(x, 0.5, 3, kQUInt8).int_repr()) ==
        std::vector<std::uint8_t>{3, 5, 3, 5, 255, 0, 3});
  CHECK(get_values(quantize_per_tensor(x, 0.5, -3, kQInt8).int_repr()) ==
        std::vector<std::int8_t>{-3, -1, -3, -1, 127, -128, -3});
  const auto wide = quantize_per_tensor(x, 0.5, 16777217, kQInt32);
  CHECK(get_values(wide.int_repr().slice(0, 3, 6)) == std::vector<std::int32_t>{16777219, INT32_MAX, INT32_MIN});
  CHECK(get_values(wide.dequantize().slice(0, 0, 4)) == std::vector{0.f, 1.f, 0.f, 1.f});
  CHECK(get_values(fake_quantize_per_tensor_affine(x, 0.5, 1, 0, 7)) ==
        std::vector{0.f, 1.f, 0.f, 1.f, 3.f, -.5f, -.5f});
  STATIC_CHECK(decltype(wide.dequantize() + fake_quantize_per_tensor_affine(x, 1, 0, 0, 1))::is_lazy);

  CHECK_ERROR(quantize_per_tensor(x, 0, 0, kQUInt8), "expected scale to be a positive");
  CHECK_ERROR(quantize_per_tensor(x, 1, 128, kQInt8), "expected zero_point in [-128, 127], got 128");
  CHECK_ERROR(quantize_per_channel(x, ones({7}), arange(7) - 1, 0, kQUInt8), "got -1");
  CHECK_ERROR(quantize_per_channel(x, ones({6}), arange(6), 0, kQUInt8), "expected scales of shape [7]");
}

TEST_CASE("each channel has its own scheme") {
  Random random(1);
  const Tensor x = random.draw_strided<float>({5, 3, 37}), scales = tensor::tensor({0.25f, 0.0625f, 2.f});
  const Tensor zero_points = tensor::tensor({0, 9, -100});
  const auto q = quantize_per_channel(x, scales, zero_points, -2, kQInt8);
  const auto expected = tabulate({5, 3, 37}, [&](const Sizes& i) {
    const auto zero = static_cast<float>(zero_points(i[1]));
    return (std::clamp(std::nearbyint(x(i[0], i[1], i[2]) / scales(i[1])) + zero, -128.f, 127.f) - zero) * scales(i[1]);
  });
  CHECK(expected.is_identical_to(q.dequantize()));
  CHECK(expected.is_identical_to(fake_quantize_per_channel_affine(x, scales, zero_points, 1, -128, 127)));
  CHECK(q.q_per_channel_axis() == 1);
  CHECK(equal(q.q_per_channel_scales(), scales));
  CHECK(equal(_empty_per_channel_affine_quantized({3}, scales, zero_points, 0, kQInt8).q_per_channel_zero_points(),
              zero_points));
  CHECK(_empty_affine_quantized({2, 3}, kQUInt8, 0.5, 7).flatten().q_zero_point() == 7);
}

TEST_CASE("quantized sums and pooling") {
  Random random(2);
  const auto a = make_activations(random, {2, 3, 9, 11}), b = make_activations(random, {3, 1, 11});
  CHECK(matches_after_rounding(dequantize_to_double(a) + dequantize_to_double(b), quantized::add(a, b, 0.03, 90)));
  CHECK(matches_after_rounding(dequantize_to_double(a) + dequantize_to_double(b), quantized::add_out(a.clone(), a, b)));
  CHECK(matches_after_rounding(relu(dequantize_to_double(a)), a.relu()));
  CHECK(matches_after_rounding(max_pool2d(dequantize_to_double(a), 3, 2, 1), quantized_max_pool2d(a, 3, 2, 1)));
  const auto many_channels = make_activations(random, {2, 70, 9, 11}).contiguous(MemoryFormat::ChannelsLast);
  CHECK(matches_after_rounding(max_pool2d(dequantize_to_double(many_channels), {3, 2}, 2, 1, {1, 2}, true),
                               max_pool2d(many_channels, {3, 2}, 2, 1, {1, 2}, true)));
  CHECK(matches_after_rounding(avg_pool2d(dequantize_to_double(a), 3, 2, 1), avg_pool2d(a, 3, 2, 1)));
  CHECK(matches_after_rounding(adaptive_avg_pool2d(dequantize_to_double(a), {2, 1}), adaptive_avg_pool2d(a, {2, 1})));
}

TEST_CASE("linear layers on packed weights") {
  Random random(3);
  for (const Sizes& s : std::vector<Sizes>{{0, 5, 3},
                                           {2, 0, 3},
                                           {2, 5, 0},
                                           {1, 301, 130},
                                           {2, 7, 64},
                                           {3, 64, 1},
                                           {4, 33, 17},
                                           {5, 130, 200},
                                           {13, 2, 70},
                                           {14, 9, 20},
                                           {450, 99, 129}}) {
    for (const std::int64_t zero_point_bound : {1, 20}) {
      CAPTURE(s, zero_point_bound);
      const auto x = make_activations(random, {s[0], s[1]});
      const auto w = make_weights(random, {s[2], s[1]}, zero_point_bound);
      const Tensor bias = random.draw_strided<float>({s[2]}) / 8;
      const auto packed = quantized::pack_weight(w, bias);
      CHECK(matches_after_rounding(linear(dequantize_to_double(x), dequantize_to_double(w), bias),
                                   quantized::linear(x, packed, 0.05, 120)));
      if (s[0] == 0 || s[1] < 2) continue;

      // With the minimum and maximum level in every row, dynamic quantization reproduces the scheme of x.
      x.levels().select(1, 0).fill_(0), x.levels().select(1, 1).fill_(255);
      const Tensor expected = linear(dequantize_to_double(x), dequantize_to_double(w), bias);
      const Tensor sizes = arange(1, s[0] + 1).unsqueeze(1).to(kFloat32);
      CHECK(allclose(quantized::linear_dynamic(x.dequantize(), packed), expected, 1e-5, 1e-5));
      CHECK(allclose(quantized::linear_dynamic(x.dequantize() * sizes, quantized::pack_weight(w), false,
                                               quantized::Range::PerRow) /
                         sizes,
                     linear(dequantize_to_double(x), dequantize_to_double(w)), 1e-5, 1e-5));
      CHECK(allclose(quantized::linear_fp16(x.dequantize(), quantized::pack_weight(w.dequantize(), bias, kFloat16)),
                     linear(dequantize_to_double(x), w.dequantize().to(kFloat16).to(kFloat64), bias), 1e-5, 1e-5));
    }
  }
}

TEST_CASE("int32 accumulators do not saturate") {
  const auto make_packed_weight = [](std::int64_t depth) {
    return quantized::pack_weight(_make_per_tensor_quantized_tensor(full({1, depth}, -128, kInt8), 1, 0));
  };
  CHECK(quantized::linear_dynamic(full({65536}, 255.f), make_packed_weight(65536)).item() == -255.f * 128 * 65536);
  CHECK_ERROR(make_packed_weight(70000), "could overflow int32");
  CHECK(isnan(quantized::linear_dynamic(tensor::tensor({1.f, INFINITY}), make_packed_weight(2))).item());
  CHECK_ERROR(quantized::linear_dynamic(ones({3}), make_packed_weight(2)),
              "expected input.size(-1) == weight.size(1) = 2, got 3");
  const Tensor weight = tensor::tensor({{127.f, -3.f}, {0.f, 0.f}, {0.5f, 63.5f}});
  CHECK(
      get_values(quantized::linear_dynamic(tensor::tensor({255.f, 1.f}), quantized::pack_weight(weight, {}, kQInt8))) ==
      std::vector{32382.f, 0.f, 191.f});
}

TEST_CASE("quantized convolutions") {
  Random random(4);
  // {input channels, output channels, kernel size, stride, padding, dilation, groups}
  for (const Sizes& s : std::vector<Sizes>{{3, 70, 3, 1, 1, 1, 1},
                                           {5, 4, 1, 2, 0, 1, 1},
                                           {6, 18, 2, 1, 3, 2, 2},
                                           {20, 20, 3, 2, 1, 1, 20},
                                           {512, 4, 3, 1, 0, 1, 2}}) {
    CAPTURE(s);
    const auto x = make_activations(random, {2, s[0], 9, 12});
    const auto w = make_weights(random, {s[1], s[0] / s[6], s[2], s[2] + 1}, 9);
    const Tensor bias = random.draw_strided<float>({s[1]}) / 8;
    CHECK(matches_after_rounding(
        conv2d(dequantize_to_double(x), dequantize_to_double(w), bias, s[3], s[4], s[5], s[6]),
        quantized::conv2d(x, quantized::pack_weight(w, bias, s[3], s[4], s[5], s[6]), 0.06, 128)));
  }
}

TEST_CASE("quantized recurrent layers") {
  Random random(5);
  const auto make_small_values = [&](const Sizes& sizes) { return Tensor(random.draw_strided<float>(sizes) / 32); };
  const Tensor x = make_small_values({4, 3, 5}), h = make_small_values({2, 3, 6}), c = make_small_values({2, 3, 6});
  std::vector<Tensor<float>> float_params;
  std::vector<quantized::CellParams<Half>> half_params;
  std::vector<quantized::CellParams<>> int8_params;
  const auto generate_params = [&](std::int64_t gates) {
    float_params.clear(), half_params.clear(), int8_params.clear();
    for (int direction = 0; direction < 2; ++direction) {
      const Tensor w = make_small_values({6 * gates, 5}), u = make_small_values({6 * gates, 6}),
                   a = make_small_values({6 * gates}), b = make_small_values({6 * gates});
      float_params.insert(float_params.end(), {w, u, a, b});
      half_params.push_back({quantized::pack_weight(w, a, kFloat16), quantized::pack_weight(u, b, kFloat16)});
      int8_params.push_back({quantized::pack_weight(w, a, kQInt8), quantized::pack_weight(u, b, kQInt8)});
    }
  };
  // Float16 represents these weights exactly. With int8, each product has the quantization error of both factors.
  const auto check = [&](const Tensor<float>& expected, const auto& run) {
    CHECK(allclose(run(half_params), expected, 1e-5, 1e-6));
    CHECK(allclose(run(int8_params), expected, 0, 0.01));
  };
#define CHECK_CELL(name)                                                                      \
  check(name(x[0], h[0], float_params[0], float_params[1], float_params[2], float_params[3]), \
        [&](const auto& p) { return quantized_##name(x[0], h[0], p[0].w_ih, p[0].w_hh); })
  generate_params(1), CHECK_CELL(rnn_relu_cell), CHECK_CELL(rnn_tanh_cell);
  generate_params(3), CHECK_CELL(gru_cell);
  check(gru(x, h, float_params, true, 1, 0, false, true).output,
        [&](const auto& p) { return quantized_gru(x, h, p, true, 1, 0, false, true).output; });
  generate_params(4);
  check(lstm_cell(x[0], {h[0], c[0]}, float_params[0], float_params[1], float_params[2], float_params[3]).c,
        [&](const auto& p) { return quantized_lstm_cell(x[0], {h[0], c[0]}, p[0].w_ih, p[0].w_hh).c; });
  const auto steps = pack_padded_sequence(x, {4, 2, 1});
  check(lstm(steps, {h, c}, float_params, true, 1, 0, false, true).c_n,
        [&](const auto& p) { return quantized_lstm(steps, {h, c}, p, true, 1, 0, false, true).c_n; });
}
