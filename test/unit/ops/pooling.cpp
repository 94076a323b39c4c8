// Pooling and resampling against plain loops.
#include <catch2/catch_template_test_macros.hpp>

#include "support/layers.hpp"

using namespace tensor;
using namespace support;

namespace {

Sizes make_image_shape(Random& random) {
  return {1 + random.draw_below(2), choose_random(random, {1, 3, 9, 37}), 5 + random.draw_below(12),
          choose_random(random, {5, 9, 33, 70, 301})};
}

/// Returns element (`y`, `x`) of the plane that `index` selects, with coordinates clamped to the edges.
double get_pixel(const DoubleArray& input, const Sizes& index, std::int64_t y, std::int64_t x) {
  return input[{index[0], index[1], std::clamp<std::int64_t>(y, 0, input.sizes[2] - 1),
                std::clamp<std::int64_t>(x, 0, input.sizes[3] - 1)}];
}

double sample_bilinear(const DoubleArray& input, const Sizes& index, double y, double x) {
  const auto row = static_cast<std::int64_t>(std::floor(y)), column = static_cast<std::int64_t>(std::floor(x));
  const auto interpolate_row = [&](std::int64_t r) {
    return std::lerp(get_pixel(input, index, r, column), get_pixel(input, index, r, column + 1), x - std::floor(x));
  };
  return std::lerp(interpolate_row(row), interpolate_row(row + 1), y - std::floor(y));
}

}  // namespace

TEMPLATE_TEST_CASE("sliding windows", "", float, double) {
  Random random(3);
  for (int trial = 0; trial < 60; ++trial) {
    const Tensor x = make_random_images<TestType>(random, make_image_shape(random)).trunc_();
    const std::int64_t kernel = 1 + random.draw_below(4), stride = 1 + random.draw_below(4),
                       padding = random.draw_below(kernel / 2 + 1);
    const bool ceil_mode = random.draw_one_in(2);
    CAPTURE(trial, x.sizes(), x.strides(), kernel, stride, padding, ceil_mode);
    const ScopedThreadCount threads(1 + trial % 3);
    const auto [maxima, indices] = max_pool2d_with_indices(x, kernel, stride, padding, 1, ceil_mode);
    const DoubleArray input = to_double_array(x);
    DoubleArray expected_maxima(maxima.sizes().vec()), expected_means = expected_maxima;
    Array<std::int64_t> expected_indices(expected_maxima.sizes);
    for_each_index(expected_maxima.sizes, [&](const Sizes& o) {
      double total = 0, count = 0;
      for_each_index({kernel, kernel}, [&](const Sizes& tap) {
        const std::int64_t row = o[2] * stride - padding + tap[0], column = o[3] * stride - padding + tap[1];
        if (row < 0 || column < 0 || row >= x.size(2) || column >= x.size(3)) return;
        const double value = get_pixel(input, o, row, column);
        if (count++ == 0 || value > expected_maxima[o])
          expected_maxima[o] = value, expected_indices[o] = row * x.size(3) + column;
        total += value;
      });
      expected_means[o] = total / count;
    });
    CHECK(compute_error_in_eps(maxima, expected_maxima) == 0);
    CHECK(expected_indices.is_identical_to(indices));
    CHECK(equal(max_pool2d(x, kernel, stride, padding, 1, ceil_mode), maxima));
    CHECK(compute_error_in_eps(avg_pool2d(x, kernel, stride, padding, ceil_mode, false), expected_means) <= 0.5);
  }
}

TEST_CASE("long rows are processed in strips") {
  const Tensor x = arange(20000.F).view({1, 1, -1});
  CHECK(equal(max_pool1d(x, 3, 2, 0, 2), x.slice(2, 4, {}, 2)));
  CHECK(equal(adaptive_avg_pool1d(x, 10000), x.slice(2, 0, {}, 2) + 0.5));
}

TEST_CASE("a dilated window as long as the row skips elements") {
  CHECK(max_pool1d(tensor::tensor({{1.F, 9.F, 2.F}}), 3, 3, 0, 2, true).item() == 2);
}

TEST_CASE("NaN propagates, and unpooling restores the maxima") {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Tensor x = tensor::tensor({1.F, nan, 5.F, 2.F, 3.F, 3.F}).view({1, 1, 6});
  const auto [maxima, indices] = max_pool2d_with_indices(x, {1, 2});
  CHECK(get_values(indices) == Sizes{1, 2, 4});
  CHECK(get_values(nan_to_num(max_unpool2d(maxima, indices, {1, 2}), 9)) == Floats{0, 9, 5, 0, 3, 0});
  CHECK(get_values(nan_to_num(adaptive_max_pool2d(x, {std::nullopt, 2}), 9)) == Floats{9, 3});
  CHECK_ERROR(max_unpool2d(maxima, indices + 2, {1, 2}), "max_unpool2d: index 6 is out of range");
  CHECK_ERROR(max_pool2d(x, 2), "too small for a window of 2");
}

TEST_CASE("fractional windows start where PyTorch's do") {
  const Tensor x = arange(9.F).view({1, 1, 1, 9});
  CHECK(get_values(fractional_max_pool2d(x, {1, 2}, {1, 4}, {}, full({1, 1, 2}, 0.7F))) == Floats{1, 3, 6, 8});
}

TEMPLATE_TEST_CASE("resizing and sampling", "", float, double) {
  Random random(4);
  for (int trial = 0; trial < 30; ++trial) {
    const Tensor x = make_random_images<TestType>(random, make_image_shape(random));
    const Sizes sizes{x.size(0), x.size(1), 2 + random.draw_below(30), 2 + random.draw_below(100)};
    CAPTURE(trial, x.sizes(), x.strides(), sizes);
    const DoubleArray input = to_double_array(x);
    const auto get_coordinate = [&](const Sizes& o, std::size_t d) {
      return (static_cast<double>(o[d]) + 0.5) * static_cast<double>(input.sizes[d]) / static_cast<double>(sizes[d]) -
             0.5;
    };
    const DoubleArray expected = tabulate(
        sizes, [&](const Sizes& o) { return sample_bilinear(input, o, get_coordinate(o, 2), get_coordinate(o, 3)); });
    // A coordinate is rounded to about an epsilon of the width, and the gradient is up to twice the largest value.
    const auto tolerance = static_cast<double>(4 * x.size(3));
    CHECK(compute_error_in_eps(interpolate(x, {sizes[2], sizes[3]}, {}, InterpolationMode::Bilinear), expected) <
          tolerance);
    const Tensor grid = affine_grid(eye(2, 3, x.dtype()).expand({x.size(0), 2, 3}), sizes);
    CHECK(compute_error_in_eps(grid_sample(x, grid, InterpolationMode::Bilinear, GridPadding::Border), expected) <
          tolerance);
    CHECK(equal(interpolate(x, {}, 3), repeat_interleave(repeat_interleave(x, 3, 2), 3, 3)));
  }
}

TEST_CASE("infinite, huge and NaN grid coordinates do not read out of bounds") {
  const float infinity = std::numeric_limits<float>::infinity();
  const Tensor x = arange(1.F, 7.F).view({1, 1, 2, 3});
  const Tensor grid = tensor::tensor({infinity, -1.F, -1e30F, 1.F, std::nanf(""), 1.F}).view({1, 1, 3, 2});
  CHECK(get_values(grid_sample(x, grid, InterpolationMode::Bilinear, GridPadding::Zeros, true)) == Floats{0, 0, 4});
  CHECK(get_values(grid_sample(x, grid, InterpolationMode::Nearest, GridPadding::Border, true)) == Floats{3, 4, 4});
}

TEST_CASE("shuffles") {
  const Tensor x = arange(8.F).view({1, 4, 1, 2});
  CHECK(get_values(pixel_shuffle(x, 2)) == Floats{0, 2, 1, 3, 4, 6, 5, 7});
  CHECK(equal(pixel_unshuffle(pixel_shuffle(x, 2), 2), x));
  CHECK(get_values(channel_shuffle(x, 2)) == Floats{0, 1, 4, 5, 2, 3, 6, 7});
  const Tensor deep = arange(2 * 84 * 15.F).view({2, 84, 3, 5});
  CHECK(equal(pixel_shuffle(deep.contiguous(MemoryFormat::ChannelsLast), 2), pixel_shuffle(deep, 2)));
  CHECK_ERROR(pixel_shuffle(x, 3), "divisible by upscale_factor^2 = 9");
}
