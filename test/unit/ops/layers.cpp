// Normalizations, attention, recurrent networks, embeddings and dropout, compared with reference loops.
#include <array>
#include <map>

#include "support/layers.hpp"

using namespace tensor;
using namespace support;

namespace {

/// Normalizes each group of elements, where `get_group` maps an index to its group number.
template <class Group>
DoubleArray compute_reference_norm(const DoubleArray& x, const Group& get_group) {
  std::map<std::int64_t, std::array<double, 3>> moments;
  for_each_index(x.sizes, [&](const Sizes& i) { moments[get_group(i)][0] += 1, moments[get_group(i)][1] += x[i]; });
  const auto subtract_mean = [&](const Sizes& i) { return x[i] - moments[get_group(i)][1] / moments[get_group(i)][0]; };
  for_each_index(x.sizes, [&](const Sizes& i) { moments[get_group(i)][2] += subtract_mean(i) * subtract_mean(i); });
  return tabulate(x.sizes, [&](const Sizes& i) {
    return subtract_mean(i) / std::sqrt(moments[get_group(i)][2] / moments[get_group(i)][0] + 1e-5);
  });
}

double dot_rows(const DoubleArray& a, std::int64_t i, const DoubleArray& b, std::int64_t j) {
  double total = 0;
  for (std::int64_t k = 0; k < a.sizes[1]; ++k) total += a[{i, k}] * b[{j, k}];
  return total;
}

double reference_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

TEST_CASE("normalizations stay accurate when the mean is much larger than the standard deviation") {
  Random random(5);
  for (int trial = 0; trial < 12; ++trial) {
    const Tensor x =
        make_random_images<float>(random, {2, 6, choose_random(random, {2, 7, 50}), choose_random(random, {3, 16, 37})})
            .add_(30000);
    CAPTURE(x.sizes(), x.strides());
    const DoubleArray input_values = to_double_array(x);
    CHECK(compute_error_in_eps(layer_norm(x, {x.size(2), x.size(3)}),
                               compute_reference_norm(input_values, [](const Sizes& i) { return i[0] * 6 + i[1]; })) <
          4);
    CHECK(compute_error_in_eps(group_norm(x, 2), compute_reference_norm(input_values, [](const Sizes& i) {
                                 return i[0] * 2 + i[1] / 3;
                               })) < 4);
    CHECK(compute_error_in_eps(batch_norm(x, {}, {}, {}, {}, true),
                               compute_reference_norm(input_values, [](const Sizes& i) { return i[1]; })) < 4);
  }
  CHECK(allclose(layer_norm(tensor::tensor({30000.F, 30000.25F, 30001.F, 30002.5F}), {4}),
                 tensor::tensor({-0.962245405F, -0.705646634F, 0.0641496927F, 1.60374224F}), 0, 1e-6));
  CHECK(get_values(rms_norm(tensor::tensor({1e30F, -1e30F}), 2, tensor::tensor({2.F, 3.F}))) == Floats{2, -3});
}

TEST_CASE("batch_norm updates and validates the running statistics") {
  const Tensor x = tensor::tensor({{1.F}, {3.F}}), mean = zeros({1}), var = ones({1});
  batch_norm(x, mean, var, {}, {}, true, 0.5);
  CHECK((mean.item() == 1 && var.item() == 1.5));
  CHECK(get_values(batch_norm(x, mean, var * 2, full({1}, 4.F), ones({1}), false, 0.1, 1)) == Floats{1, 5});
  CHECK_ERROR(batch_norm(x, mean, var * 2, {}, {}, true), "cannot be read-only or an expression");
  CHECK_ERROR(batch_norm(x, mean, var, ones({2}), {}, true), "expected weight of shape [1]");
  CHECK(mean.item() == 1);
  CHECK_ERROR(batch_norm(x, {}, {}), "expected running_mean and running_var");
}

TEST_CASE("the gradient of layer_norm matches a central finite difference") {
  const Generator generator(2);
  const auto make_random = [&](const Shape& sizes) { return randn(sizes, kFloat64, generator); };
  const Tensor x = make_random({3, 21}), weight = make_random({21}), grad = make_random({3, 21}),
               direction = make_random({3, 21});
  const auto [y, mean, rstd] = native_layer_norm(x, 21, weight, {}, 1e-5);
  const auto actual = native_layer_norm_backward(grad, x, 21, mean, rstd, weight, {}, {true, true, true});
  const auto compute_loss = [&](double step) {
    return sum(layer_norm(x + direction * step, 21, weight) * grad).item();
  };
  CHECK(std::abs(sum(actual.grad_input * direction).item() - (compute_loss(1e-6) - compute_loss(-1e-6)) / 2e-6) < 1e-7);
  CHECK(allclose(actual.grad_weight * weight, sum(grad * y, 0)));
}

TEST_CASE("attention with any lengths, strides, masks and threads") {
  Random random(6);
  for (int trial = 0; trial < 40; ++trial) {
    const std::int64_t queries = choose_random(random, {1, 2, 5, 33, 70}),
                       keys = choose_random(random, {1, 17, 96, 200});
    const std::int64_t depth = choose_random(random, {1, 16, 25}), width = choose_random(random, {1, 9, 70});
    const Tensor q = random.draw_strided<float>({queries, depth}), k = random.draw_strided<float>({keys, depth}),
                 v = random.draw_strided<float>({keys, width});
    const Tensor mask = random.draw_strided<bool>({queries, keys});
    const bool is_causal = trial % 2 == 0;
    CAPTURE(trial, queries, keys, depth, width);
    const DoubleArray qs = to_double_array(q), ks = to_double_array(k), vs = to_double_array(v);
    DoubleArray expected({queries, width});
    for (std::int64_t i = 0; i < queries; ++i) {
      double total = 0;
      for (std::int64_t j = 0; j < (is_causal ? std::min(i + 1, keys) : keys); ++j) {
        const double weight = mask(i, j) ? std::exp(dot_rows(qs, i, ks, j) / 64) : 0;
        total += weight;
        for (std::int64_t c = 0; c < width; ++c) expected[{i, c}] += weight * vs[{j, c}];
      }
      for (std::int64_t c = 0; c < width && total > 0; ++c) expected[{i, c}] /= total;
    }
    const ScopedThreadCount threads(1 + trial % 3);
    const Tensor actual = scaled_dot_product_attention(q.expand({3, -1, -1}), k, v, mask, 0, is_causal, 1.0 / 64);
    CHECK(compute_error_in_eps(actual[2], expected) < 8);
    CHECK(equal(scaled_dot_product_attention(q, k, v, log(mask.to(kFloat32)), 0, is_causal, 1.0 / 64), actual[0]));
  }
  CHECK(isnan(scaled_dot_product_attention(full({9, 2}, std::nanf("")), ones({3, 2}), ones({3, 1}))).all().item());
  CHECK_ERROR(scaled_dot_product_attention(ones({2, 3}), ones({2, 4}), ones({2, 4})),
              "expected key.size(-1) == query.size(-1) = 3, got 4");
}

TEST_CASE("an LSTM over packed sequences in both directions") {
  constexpr std::int64_t kSize = 16;
  const Generator generator(3);
  const auto make_random = [&](const Shape& sizes) -> Tensor<float> { return randn(sizes, generator) / 3; };
  const Tensor x = make_random({6, 3, 5}), h0 = make_random({2, 3, kSize}), c0 = make_random({2, 3, kSize});
  const std::vector params{make_random({4 * kSize, 5}), make_random({4 * kSize, kSize}), make_random({4 * kSize, 5}),
                           make_random({4 * kSize, kSize})};
  const Sizes lengths{2, 6, 4};
  const auto [packed, h_n, c_n] =
      lstm(pack_padded_sequence(x, lengths, false, false), {h0, c0}, params, false, 1, 0, false, true);
  const auto [output, actual_lengths] = pad_packed_sequence(packed);
  CHECK(get_values(actual_lengths) == lengths);

  DoubleArray expected({6, 3, 2 * kSize}), expected_cell_states({2, 3, kSize});
  for_each_index({2, 3}, [&](const Sizes& run) {
    const auto [direction_index, sample] = std::pair(run[0], run[1]);
    const auto first = static_cast<std::size_t>(2 * direction_index);
    const DoubleArray steps = to_double_array(x.select(1, sample)), w_ih = to_double_array(params[first]),
                      w_hh = to_double_array(params[first + 1]);
    DoubleArray h = to_double_array(h0[direction_index].narrow(0, sample, 1)),
                c = to_double_array(c0[direction_index][sample]);
    for (std::int64_t remaining = lengths[static_cast<std::size_t>(sample)], step_count = 0; remaining > 0;
         --remaining, ++step_count) {
      const std::int64_t t = direction_index == 0 ? step_count : remaining - 1;
      h = tabulate(h.sizes, [&](const Sizes& index) {
        const std::int64_t j = index[1];
        const auto gate = [&](int g) {
          return dot_rows(steps, t, w_ih, g * kSize + j) + dot_rows(h, 0, w_hh, g * kSize + j);
        };
        expected_cell_states[{direction_index, sample, j}] = c[{j}] =
            reference_sigmoid(gate(1)) * c[{j}] + reference_sigmoid(gate(0)) * std::tanh(gate(2));
        return expected[{t, sample, direction_index * kSize + j}] = reference_sigmoid(gate(3)) * std::tanh(c[{j}]);
      });
    }
  });
  CHECK(compute_error_in_eps(output, expected) < 8);
  CHECK(compute_error_in_eps(c_n, expected_cell_states) < 8);
  CHECK(equal(h_n[1], output[0].slice(1, kSize)));
  CHECK(allclose(lstm_cell(x[0], {h0[0], c0[0]}, params[0], params[1]).h, output[0].slice(1, 0, kSize), 0, 1e-6));
  CHECK_ERROR(gru(x, h0, params, false, 1, 0, false, true), "gru: expected w_ih of shape [48, 5], got [64, 5]");
}

TEST_CASE("embedding and embedding_bag look up rows and validate indices") {
  const Tensor table = arange(4.F).view({4, 1}).expand({4, 70});
  const Tensor indices = tensor::tensor({3, 1, 2, 0, 2});
  CHECK(get_values(embedding(indices, table).select(1, 69)) == Floats{3, 1, 2, 0, 2});
  const Tensor bags =
      embedding_bag(indices, table, tensor::tensor({0, 2, 2}), {}, 2, false, BagMode::Mean, false, {}, false, 0);
  CHECK(equal(bags, tensor::tensor({{2.F}, {0.F}, {2.F}}).expand({3, 70})));
  CHECK_ERROR(embedding(indices + 1, table), "embedding: index 4 is out of range for the size 4");
  CHECK_ERROR(embedding_bag(indices, table, tensor::tensor({0, 6})),
              "expected non-decreasing offsets of at most input.numel() = 5");
}

TEST_CASE("dropout is reproducible from its generator and preserves the mean") {
  const Tensor x = ones({300, 300}), y = dropout(x, 0.75, true, Generator(1));
  CHECK(all((y == 0) | (y == 4)).item());
  CHECK(std::abs(mean(y).item() - 1) < 0.02);
  CHECK(equal(dropout_(clone(x), 0.75, true, Generator(1)), y));
  CHECK(dropout(x, 0.75, false).is_alias_of(x));
  CHECK_ERROR(dropout(x, 1.5), "expected a probability in [0, 1], got 1.5");
}
