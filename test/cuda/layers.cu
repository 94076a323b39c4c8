// Normalizations, dropout, losses and sequence ops.
#include <tensor/nn.hpp>

#include "graph.hpp"

using namespace tensor;
using namespace support;

TEST_ON_BOTH_BACKENDS(norms, "normalizations and their gradients") {
  for (const std::int64_t length : {3, 50, 2500}) {
    const auto x = fixture.make_random({2, 4, length}), grad = fixture.make_random({2, 4, length}),
               row = fixture.make_random({length}), per_channel = fixture.make_random({4});
    const auto layer = native_layer_norm(x + 100, {length}, row, row, 1e-5),
               group = native_group_norm(x, per_channel, per_channel, 2, 4, length, 2, 1e-5);
    CHECK_BACKENDS_CLOSE(layer), CHECK_BACKENDS_CLOSE(group), CHECK_BACKENDS_CLOSE(layer_norm(x * 1e25, {4, length})),
        CHECK_BACKENDS_CLOSE(rms_norm(x, {length}, row)), CHECK_BACKENDS_CLOSE(group_norm(x, 1));
    CHECK_BACKENDS_CLOSE(instance_norm(x)), CHECK_BACKENDS_CLOSE(normalize(x)),
        CHECK_BACKENDS_CLOSE(_weight_norm(x[0], per_channel.unsqueeze(1)));
    CHECK_BACKENDS_CLOSE(native_layer_norm_backward(grad, x, {length}, x.slice(2, 0, 1), abs(x.slice(2, 1, 2)), row,
                                                    row, {true, true, true}));
    CHECK_BACKENDS_CLOSE(
        native_group_norm_backward(grad, x, group.mean, group.rstd, per_channel, 2, 4, length, 2, {true, true, true}));
    CHECK_BACKENDS_CLOSE(gelu_backward(grad, x)),
        CHECK_BACKENDS_CLOSE(_softmax_backward_data(grad.contiguous(), softmax(x, 2), 2));
    CHECK_BACKENDS_CLOSE(_log_softmax_backward_data(grad, log_softmax(x, 1), 1));
  }
}

TEST_ON_BOTH_BACKENDS(batch_norms, "batch normalization and its component ops") {
  const auto x = fixture.make_random({5, 4, 9}), grad = fixture.make_random({5, 4, 9}),
             per_channel = fixture.make_random({4}), mean = zeros({4}, fixture.device), var = ones({4}, fixture.device);
  const auto counts = full({1}, 45, fixture.device);
  CHECK_BACKENDS_CLOSE(batch_norm(x, mean, var, per_channel, per_channel, true)),
      CHECK_BACKENDS_CLOSE(batch_norm(x, mean, var)),
      CHECK_BACKENDS_CLOSE(native_batch_norm(x, {}, {}, mean, var, true, 0.1, 1e-5));
  CHECK_BACKENDS_CLOSE(batch_norm_update_stats(x, mean, var, 0.1)), CHECK_BACKENDS_CLOSE(mean),
      CHECK_BACKENDS_CLOSE(var), CHECK_BACKENDS_CLOSE(batch_norm_stats(x, 1e-5)),
      CHECK_BACKENDS_CLOSE(batch_norm_elemt(x, per_channel, {}, mean, var, 0));
  CHECK_BACKENDS_CLOSE(
      batch_norm_gather_stats_with_counts(x, mean.unsqueeze(0), var.unsqueeze(0), {}, {}, 0.1, 1e-5, counts));
  CHECK_BACKENDS_CLOSE(batch_norm_backward_reduce(grad, x, mean, var, per_channel, true, true, true)),
      CHECK_BACKENDS_CLOSE(
          batch_norm_backward_elemt(grad, x, mean, var, per_channel, per_channel, per_channel, counts));
}

TEST_ON_BOTH_BACKENDS(dropouts, "dropout") {
  manual_seed(2);
  const auto x = fixture.make_random({6, 10, 7});
  CHECK_BACKENDS_EQUAL(dropout(x)), CHECK_BACKENDS_EQUAL(feature_dropout(x)),
      CHECK_BACKENDS_EQUAL(alpha_dropout(x, 0.3, true)), CHECK_BACKENDS_EQUAL(feature_alpha_dropout(x, 0.3, true));
  CHECK_BACKENDS_EQUAL(native_dropout(x, 0.2)), CHECK_BACKENDS_EQUAL(rrelu(x, 0.1, 0.3, true));
}

TEST_ON_BOTH_BACKENDS(losses, "losses") {
  const auto x = fixture.make_random({6, 70}), y = fixture.make_random({6, 70}), p = clone(abs(y) / 13),
             signs = clone(sign(y)), weight = clone(p[0] + 1);
  const auto classes = fixture.make_indices({6}, 0, 70);
  CHECK_BACKENDS_CLOSE(l1_loss(x, y)), CHECK_BACKENDS_CLOSE(mse_loss(x, y)), CHECK_BACKENDS_CLOSE(huber_loss(x, y)),
      CHECK_BACKENDS_CLOSE(smooth_l1_loss(x, y)), CHECK_BACKENDS_CLOSE(kl_div(x, p));
  CHECK_BACKENDS_CLOSE(binary_cross_entropy(p, p.flip(0))),
      CHECK_BACKENDS_CLOSE(binary_cross_entropy_with_logits(x, p)), CHECK_BACKENDS_CLOSE(poisson_nll_loss(x, p));
  CHECK_BACKENDS_CLOSE(soft_margin_loss(x, signs)), CHECK_BACKENDS_CLOSE(hinge_embedding_loss(x, signs)),
      CHECK_BACKENDS_CLOSE(margin_ranking_loss(x, p, signs));
  CHECK_BACKENDS_CLOSE(cosine_embedding_loss(x, y, signs.select(1, 0))),
      CHECK_BACKENDS_CLOSE(triplet_margin_loss(x, y, p)), CHECK_BACKENDS_CLOSE(nll_loss(x, classes, weight));
  CHECK_BACKENDS_CLOSE(cross_entropy(x, classes)), CHECK_BACKENDS_CLOSE(cross_entropy(x, p)),
      CHECK_BACKENDS_CLOSE(multi_margin_loss(x, classes));
  CHECK_BACKENDS_CLOSE(multilabel_margin_loss(x, fixture.make_indices({6, 70}, -1, 9), Reduction::None));
  CHECK_BACKENDS_CLOSE(ctc_loss(log_softmax(fixture.make_random({120, 3, 6}), 2), fixture.make_indices({3, 40}, 1, 6),
                                {120, 50, 9}, {40, 7, 0}, 0, Reduction::None));
  CHECK_THROWS_ON_SYNC(cross_entropy(x, classes * 0 + 70), "cross_entropy: index 70 is out of range");
  CHECK_THROWS_ON_SYNC(multilabel_margin_loss(x[0], full({70}, 99, kInt64, fixture.device)),
                       "index 99 is out of range");
  CHECK_THROWS_ON_SYNC(binary_cross_entropy(x, p), "must be from 0 to 1");
}

TEST_ON_BOTH_BACKENDS(embeddings, "embeddings") {
  const auto table = fixture.make_random({20, 45});
  const auto rows = fixture.make_indices({4, 6}, 0, 20);
  CHECK_BACKENDS_EQUAL(embedding(rows, table)), CHECK_BACKENDS_CLOSE(embedding_bag(rows, table));
  CHECK_BACKENDS_EQUAL(
      embedding_bag(rows[0], table, tensor::tensor({0, 2, 2}, fixture.device), {}, 2, false, BagMode::Max));
  CHECK_BACKENDS_CLOSE(embedding_renorm_(table, rows, 5, 2));
  CHECK_THROWS_ON_SYNC(embedding(rows * 0 + 20, table), "embedding: index 20 is out of range");
  CHECK_THROWS_ON_SYNC(embedding_bag(rows * 0 - 1000, table), "embedding_bag: index -1000 is out of range");
}

TEST_ON_BOTH_BACKENDS(attention, "attention") {
  manual_seed(3);
  const auto q = clone(fixture.make_random({2, 4, 9, 8}) / 8), k = clone(fixture.make_random({2, 4, 150, 8}) / 8),
             v = fixture.make_random({4, 150, 5});
  const auto attention_mask = fixture.template make_random<bool>({9, 150});
  attention_mask[3].zero_();
  CHECK_BACKENDS_CLOSE(scaled_dot_product_attention(q, k, v)),
      CHECK_BACKENDS_CLOSE(scaled_dot_product_attention(q, k, v, attention_mask));
  CHECK_BACKENDS_CLOSE(scaled_dot_product_attention(q, k, v, fixture.make_random({2, 1, 1, 150}))),
      CHECK_BACKENDS_CLOSE(scaled_dot_product_attention(q, k, v, {}, 0.3, true));
  CHECK_BACKENDS_CLOSE(scaled_dot_product_attention(q, k.slice(1, 2), v.slice(0, 2), {}, 0, false, 0.5, true));
}

TEST_CASE("chunked attention matches unchunked attention") {
  skip_without_devices();
  const auto x = randn({2, 11, 8}, kCUDA, Generator(1)), mask = randn({11, 11}, kCUDA, Generator(2));
  const auto unchunked = empty_like(x), chunked = empty_like(x);
  for (const bool is_causal : {false, true}) {
    for (const auto& [out, max_score_count] : {std::pair(unchunked, 1000), std::pair(chunked, 70)})
      detail::gpu::launch_attention(
          detail::gpu::Context(0, "attention"),
          detail::Attention<float>{
              out.handle(), x.handle(), x.handle(), x.handle(), &mask.get_shape_view(), 0.5F, is_causal, 0.2, {1, 1}},
          max_score_count);
    CHECK(allclose(chunked, unchunked, 0, 1e-5));
  }
}

TEST_ON_BOTH_BACKENDS(recurrent, "recurrent layers") {
  const auto make_small = [&](const Sizes& sizes) { return clone(fixture.make_random(sizes) / 64); };
  const auto x = make_small({5, 3, 4}), h = make_small({2, 3, 40});
  const auto make_weights = [&](std::int64_t gate_count) {
    std::vector<Tensor<float, Backend>> parameters;
    for (int direction = 0; direction < 2; ++direction)
      parameters.insert(parameters.end(), {make_small({gate_count * 40, 4}), make_small({gate_count * 40, 40}),
                                           make_small({gate_count * 40}), make_small({gate_count * 40})});
    return parameters;
  };
  const auto rnn_weights = make_weights(1), gru_weights = make_weights(3), lstm_weights = make_weights(4);
  CHECK_BACKENDS_CLOSE(rnn_tanh(x, h, rnn_weights, true, 1, 0, false, true)),
      CHECK_BACKENDS_CLOSE(rnn_relu(x, h, rnn_weights, true, 1, 0, false, true)),
      CHECK_BACKENDS_CLOSE(gru(x, h, gru_weights, true, 1, 0, false, true));
  CHECK_BACKENDS_CLOSE(rnn_tanh_cell(x[0], h[0], rnn_weights[0], rnn_weights[1])),
      CHECK_BACKENDS_CLOSE(rnn_relu_cell(x[0], h[0], rnn_weights[0], rnn_weights[1])),
      CHECK_BACKENDS_CLOSE(gru_cell(x[0], h[0], gru_weights[0], gru_weights[1]));
  CHECK_BACKENDS_CLOSE(
      lstm_cell(x[0], {h[0], h[1]}, lstm_weights[0], lstm_weights[1], lstm_weights[2], lstm_weights[3]));
  const auto packed =
      lstm(pack_padded_sequence(x, {2, 5, 4}, false, false), {h, h}, lstm_weights, true, 1, 0, false, true);
  CHECK_BACKENDS_CLOSE(pad_packed_sequence(packed.output)), CHECK_BACKENDS_CLOSE(packed.c_n);
}

TEST_CASE("a transformer's layers are captured in a graph") {
  skip_without_devices();
  const Tensor table = randn({10, 32}, kCUDA, Generator(1)), out = zeros({4, 10}, kCUDA);
  const Tensor tokens = arange(4, kCUDA);
  const auto forward = [&]() -> Tensor<float, Cuda> {
    const Tensor x = layer_norm(embedding(tokens, table), {32});
    return linear(gelu(scaled_dot_product_attention(x, x, x, {}, 0, true)), table);
  };
  const Graph graph([&] { out.copy_(forward()); });
  tokens += 5;
  graph.launch();
  CHECK(equal(out, forward()));
}
