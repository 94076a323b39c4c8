// Convolutions, pooling and resampling.
#include <tensor/nn.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

template <class Backend>
static Tensor<float, Backend> make_images(BackendFixture<Backend>& fixture, const Sizes& sizes) {
  const auto x = fixture.make_random(sizes);
  return sizes.size() == 4 && fixture.random.draw_one_in(2) ? x.contiguous(MemoryFormat::ChannelsLast) : x;
}

TEST_ON_BOTH_BACKENDS(random_parameters, "convolutions and their gradients match the CPU for random parameters") {
  for (int round = 0; round < 60; ++round) {
    const auto random_size = [&](std::int64_t upper_bound) { return 1 + fixture.random.draw_below(upper_bound); };
    const std::int64_t groups = random_size(2), in_channels = random_size(3), out_channels = random_size(3);
    const bool transposed = round % 3 == 0;
    Sizes input{random_size(2), groups * in_channels},
        weight = transposed ? Sizes{groups * in_channels, out_channels} : Sizes{groups * out_channels, in_channels},
        stride, padding, dilation;
    for (std::int64_t d = random_size(3); d > 0; --d) {
      input.push_back(4 + random_size(4)), weight.push_back(random_size(3));
      stride.push_back(random_size(3)), padding.push_back(random_size(3) - 1), dilation.push_back(random_size(2));
    }
    const auto x = make_images(fixture, input), w = make_images(fixture, weight),
               bias = fixture.make_random({groups * out_channels});
    const auto y = convolution(x, w, bias, stride, padding, dilation, transposed, 0, groups);
    CHECK_BACKENDS_EQUAL(y), CHECK_BACKENDS_EQUAL(convolution(x.to(kInt32), w.to(kInt32), {}, stride, padding, dilation,
                                                              transposed, 0, groups));
    CHECK_BACKENDS_CLOSE(convolution_backward(make_images(fixture, y.sizes().vec()), x, w, {}, stride, padding,
                                              dilation, transposed, 0, groups, {true, true, true}));
  }
}

TEST_ON_BOTH_BACKENDS(named_ops, "each named convolution op matches the CPU") {
  const auto x = fixture.make_random({2, 3, 4, 5, 6}), w = fixture.make_random({3, 3, 2, 2, 2});
  const auto x2 = x.select(2, 0), w2 = w.select(2, 0), x1 = x2.select(2, 0), w1 = w2.select(2, 0);
  CHECK_BACKENDS_EQUAL(conv1d(x1, w1)), CHECK_BACKENDS_EQUAL(conv2d(x2, w2, {}, 1, Padding::Same)),
      CHECK_BACKENDS_EQUAL(conv3d(x.to(kFloat64), w.to(kFloat64)));
  CHECK_BACKENDS_EQUAL(conv_transpose1d(x1, w1, {}, 2)), CHECK_BACKENDS_EQUAL(conv_transpose2d(x2, w2, {}, 2, 0, 1)),
      CHECK_BACKENDS_EQUAL(conv_transpose3d(x, w));
  CHECK_BACKENDS_EQUAL(conv_tbc(x1.permute({2, 0, 1}), w1.permute({2, 1, 0}), {}, 1));
  CHECK_BACKENDS_EQUAL(conv2d(complex(x2, -x2), w2)), CHECK_BACKENDS_CLOSE(conv2d(x2.to(kFloat16), w2.to(kFloat16))),
      CHECK_BACKENDS_EQUAL(conv2d(x2.slice(0, 0, 0), w2));
}

TEST_ON_BOTH_BACKENDS(pooling, "pooling") {
  for (int round = 0; round < 4; ++round) {
    manual_seed(1);
    const auto x = make_images(fixture, {2, 3, 9, 11}), volume = fixture.make_random({1, 2, 6, 7, 8});
    x[0][1][4][4].fill_(std::numeric_limits<float>::quiet_NaN());
    const auto pooled_2d = max_pool2d_with_indices(x, 2), pooled_3d = max_pool3d_with_indices(volume, 2);
    CHECK_BACKENDS_EQUAL(pooled_2d), CHECK_BACKENDS_EQUAL(pooled_3d),
        CHECK_BACKENDS_EQUAL(max_pool1d_with_indices(x[0], 3, 1)), CHECK_BACKENDS_EQUAL(max_pool1d(x[0], 2)),
        CHECK_BACKENDS_EQUAL(max_pool3d(volume, 3, 2, 1));
    CHECK_BACKENDS_EQUAL(max_pool2d(x, {3, 2}, 2, 1, 2, true)),
        CHECK_BACKENDS_EQUAL(max_unpool2d(pooled_2d.values, pooled_2d.indices, 2, 2, 0, {9, 11})),
        CHECK_BACKENDS_EQUAL(max_unpool3d(pooled_3d.values, pooled_3d.indices, 2, 2, 0, {6, 7, 8}));
    CHECK_BACKENDS_EQUAL(adaptive_max_pool1d(x[0], 4)), CHECK_BACKENDS_EQUAL(adaptive_max_pool2d(x, {4, 5})),
        CHECK_BACKENDS_EQUAL(adaptive_max_pool3d(volume, 4));
    CHECK_BACKENDS_EQUAL(fractional_max_pool2d(x, 2, 5)), CHECK_BACKENDS_EQUAL(fractional_max_pool3d(volume, 2, 4));
    CHECK_BACKENDS_CLOSE(avg_pool1d(x[0], 3)), CHECK_BACKENDS_CLOSE(avg_pool2d(x, 3, 2, 1, true, false)),
        CHECK_BACKENDS_CLOSE(avg_pool3d(volume, 2, 2, 1, false, true, 3));
    CHECK_BACKENDS_CLOSE(adaptive_avg_pool1d(x[0], 4)), CHECK_BACKENDS_CLOSE(adaptive_avg_pool2d(x, {4, 1})),
        CHECK_BACKENDS_CLOSE(adaptive_avg_pool3d(volume, 1)), CHECK_BACKENDS_EQUAL(avg_pool2d(volume[0].to(kInt64), 2));
  }
}

TEST_ON_BOTH_BACKENDS(resampling, "resampling") {
  using enum InterpolationMode;
  for (int round = 0; round < 2; ++round) {
    const auto x = make_images(fixture, {2, 64, 9, 11}), volume = fixture.make_random({1, 2, 3, 4, 5});
    const auto grid = affine_grid(fixture.make_random({2, 2, 3}) / 12, {2, 3, 20, 15});
    CHECK_BACKENDS_EQUAL(interpolate(x, {}, 2)), CHECK_BACKENDS_CLOSE(interpolate(x, {13, 5}, {}, Bilinear, true)),
        CHECK_BACKENDS_CLOSE(interpolate(x, {20, 7}, {}, Bicubic));
    CHECK_BACKENDS_CLOSE(interpolate(x, {4, 3}, {}, Bicubic, {}, {}, true)),
        CHECK_BACKENDS_CLOSE(interpolate(volume, {}, 1.5, Trilinear)), CHECK_BACKENDS_CLOSE(grid);
    CHECK_BACKENDS_CLOSE(grid_sample(x.slice(1, 0, 3), grid)),
        CHECK_BACKENDS_CLOSE(grid_sample(x.slice(1, 0, 2), grid, Bicubic, GridPadding::Reflection));
    CHECK_BACKENDS_EQUAL(pixel_shuffle(x.contiguous(MemoryFormat::ChannelsLast), 2)),
        CHECK_BACKENDS_EQUAL(pixel_unshuffle(x.slice(3, 2), 3)), CHECK_BACKENDS_EQUAL(channel_shuffle(x, 4));
  }
}

TEST_CASE("convolutions do not use TF32 by default") {
  skip_without_devices();
  const Tensor x = ones({8, 64, 8, 8}, kCUDA), weight = eye(64, kCUDA).view({64, 64, 1, 1}) * (1 + 0x1p-20);
  CHECK(amin(conv2d(x, weight)).item() == 1 + 0x1p-20F);
#ifdef TENSOR_EMULATOR
  CHECK(emulator::get_counters().tf32_calls == 0);
#endif
}
