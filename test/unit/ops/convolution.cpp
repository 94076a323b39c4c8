// Convolutions against a plain loop.
#include <catch2/catch_template_test_macros.hpp>

#include "support/layers.hpp"

using namespace tensor;
using namespace support;

namespace {

/// The shapes and parameters of a random convolution. The output and both gradients are sums over the same terms.
struct ConvolutionCase {
  Sizes input_shape, weight, output_shape, stride, padding, dilation, output_padding;
  std::int64_t groups;

  ConvolutionCase(Random& random, std::size_t rank) : groups(choose_random(random, {1, 1, 1, 2, 21, 70})) {
    const Sizes channels = groups > 2 ? Sizes{1, 1, 2} : Sizes{1, 3, 17, 70};
    weight = {groups * choose_random(random, channels), choose_random(random, channels)};
    input_shape = {1 + random.draw_below(2), groups * weight[1]};
    output_shape = {input_shape[0], weight[0]};
    const auto max_length = static_cast<std::int64_t>(
        std::pow(3e5 / static_cast<double>(count_shape_elements(weight)), 1.0 / static_cast<double>(rank)) / 2);
    for (std::size_t d = 0; d < rank; ++d) {
      weight.push_back(choose_random(random, {1, 2, 3}));
      stride.push_back(choose_random(random, {1, 1, 2, 3}));
      dilation.push_back(choose_random(random, {1, 1, 2, 7}));
      padding.push_back(random.draw_below(3));
      const std::int64_t kernel_extent = (weight.back() - 1) * dilation[d];
      input_shape.push_back(1 + random.draw_below(std::min<std::int64_t>(max_length + 1, 9000)) +
                            std::max<std::int64_t>(kernel_extent - padding[d], 0));
      output_shape.push_back((input_shape.back() + 2 * padding[d] - kernel_extent - 1) / stride[d] + 1);
      output_padding.push_back((input_shape.back() + 2 * padding[d] - kernel_extent - 1) % stride[d]);
    }
  }

  /// Calls `f` with the flat input, weight and output indices of each term.
  template <class F>
  void for_each_term(const F& f) const {
    const DoubleArray inputs(input_shape);
    const std::int64_t per_channel = count_shape_elements(weight) / weight[0];
    Sizes taps = replace_at(weight, 0, 1), input_index = input_shape;
    std::size_t output = 0;
    for_each_index(output_shape, [&](const Sizes& o) {
      auto tap = static_cast<std::size_t>(o[1] * per_channel);
      for_each_index(taps, [&](const Sizes& t) {
        input_index[0] = o[0], input_index[1] = o[1] / (weight[0] / groups) * weight[1] + t[1];
        bool is_inside = true;
        for (std::size_t d = 2; d < input_index.size(); ++d) {
          input_index[d] = o[d] * stride[d - 2] + t[d] * dilation[d - 2] - padding[d - 2];
          is_inside = is_inside && input_index[d] >= 0 && input_index[d] < input_shape[d];
        }
        if (is_inside) f(inputs.get_offset(input_index), tap, output);
        ++tap;
      });
      ++output;
    });
  }
};

}  // namespace

TEMPLATE_TEST_CASE("any parameters, strides and threads, transposed and backward", "", float, double) {
  Random random(7);
  for (int trial = 0; trial < 150; ++trial) {
    const ConvolutionCase s(random, 1 + static_cast<std::size_t>(trial % 3));
    CAPTURE(trial, s.input_shape, s.weight, s.stride, s.padding, s.dilation, s.groups);
    // Sums of these integers are exact in any order.
    const auto make_integers = [&](const Sizes& sizes) { return make_random_images<TestType>(random, sizes).trunc_(); };
    const Tensor x = make_integers(s.input_shape), weight = make_integers(s.weight),
                 grad = make_integers(s.output_shape), bias = make_integers({s.weight[0]});
    const DoubleArray xs = to_double_array(x), weights = to_double_array(weight), grads = to_double_array(grad);
    DoubleArray y = to_double_array(
                    bias.view(replace_at(Sizes(s.output_shape.size(), 1), 1, -1)).expand(s.output_shape)),
                expected_grad_input(s.input_shape), expected_grad_weight(s.weight);
    s.for_each_term([&](std::size_t i, std::size_t t, std::size_t o) {
      y.elements[o] += xs.elements[i] * weights.elements[t];
      expected_grad_input.elements[i] += grads.elements[o] * weights.elements[t];
      expected_grad_weight.elements[t] += xs.elements[i] * grads.elements[o];
    });
    const ScopedThreadCount threads(static_cast<int>(choose_random(random, {1, 2, 5})));
    CHECK(compute_error_in_eps(convolution(x, weight, bias, s.stride, s.padding, s.dilation, false, 0, s.groups), y) ==
          0);
    CHECK(compute_error_in_eps(
              convolution(grad, weight, {}, s.stride, s.padding, s.dilation, true, s.output_padding, s.groups),
              expected_grad_input) == 0);
    const auto actual = convolution_backward(grad, x, weight, {}, s.stride, s.padding, s.dilation, false, 0, s.groups,
                                             {true, true, false});
    CHECK(compute_error_in_eps(actual.grad_input, expected_grad_input) == 0);
    CHECK(compute_error_in_eps(actual.grad_weight, expected_grad_weight) == 0);
    CHECK(actual.grad_bias.numel() == 0);
  }
}

TEST_CASE("results are bitwise identical for any memory format, batch size and thread count") {
  const Generator generator(1);
  for (const int groups : {1, 96}) {
    const Tensor x = randn({5, 96, 13, 15}, generator), weight = randn({96, 96 / groups, 3, 3}, generator);
    const Tensor y = conv2d(x, weight, {}, 1, 1, 1, groups);
    const ScopedThreadCount threads(5);
    const Tensor channels_last =
        conv2d(x.contiguous(MemoryFormat::ChannelsLast), weight, std::nullopt, 1, Padding::Same, 1, groups);
    CHECK(channels_last.is_contiguous(MemoryFormat::ChannelsLast));
    CHECK(equal(channels_last, y));
    CHECK(equal(conv2d(x[2], weight, {}, 1, 1, 1, groups), y[2]));
  }
}

TEST_CASE("an infinity propagates only to the outputs whose windows contain it") {
  const Tensor x = ones({1, 1, 9, 9});
  x(0, 0, 4, 8) = std::numeric_limits<float>::infinity();
  CHECK(sum(~isfinite(conv2d(x, ones({1, 1, 3, 3}), {}, 1, 1))).item() == 6);
}

TEST_CASE("the strides of dimensions of size 1 are ignored") {
  const Tensor weight = arange(8.F).view({2, 1, 2, 2}).to(kFloat32, MemoryFormat::ChannelsLast);
  CHECK(get_values(conv2d(arange(6.F).view({1, 1, 3, 2}).transpose(2, 3), weight)) == Floats{13, 25, 37, 81});
}

TEST_CASE("empty and invalid shapes") {
  CHECK(conv2d(ones({0, 2, 5, 5}), ones({3, 2, 2, 2})).sizes() == Sizes{0, 3, 4, 4});
  CHECK(get_values(conv1d(ones({1, 0, 3}), ones({1, 0, 2}), full({1}, 7.F))) == Floats{7, 7});
  CHECK_ERROR(conv2d(ones({1, 2, 5, 5}), ones({3, 4, 2, 2})),
              "conv2d: expected input.size(1) == weight.size(1) * groups = 4, got 2");
  CHECK_ERROR(conv1d(ones({2, 3}), ones({1, 2, 4})), "output size must be at least 1");
  CHECK_ERROR(conv1d(ones({2, 9}), ones({1, 2, 4}), ones({2})), "expected bias of shape [1]");
  CHECK_ERROR(conv1d(ones({2, 9}), ones({1, 2, 4}), {}, 2, Padding::Same), "expected stride 1 with Padding::Same");
  CHECK_ERROR(conv1d(ones({2, 9}), ones({1, 2, 4}), {}, {1, 1}), "expected stride to have 1 value");
  CHECK_ERROR(conv_transpose1d(ones({2, 9}), ones({2, 2, 4}), {}, 2, 0, 2),
              "expected output_padding < max(stride, dilation)");
}
