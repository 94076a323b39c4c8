// Neural network layers, and quantized tensors.
#include <tensor/quantized.hpp>

#include "robustness/driver.hpp"

using namespace tensor;

namespace {

auto make_quantized(const Tensor<float>& x) { return quantize_per_tensor(x, 0.05, 100, kQUInt8); }
auto make_packed_weight(const Tensor<float>& weight) { return quantized::pack_weight(weight, {}, kQInt8); }

const robustness::CaseRegistrar kLayers([] {
  OP(convolution(F(2, k, n, m), F(4, k, 3, 3), F(4), {2, 1}, {1, 1}, {1, 2}, false, {0, 0}, 1));
  OP(conv1d(F(n, k, m), F(4, k, 3), F(4)));
  OP(conv2d(F(2, k, n, m), F(k, 1, 3, 2), F(k), 1, 1, 1, k));
  OP(conv3d(F(1, 2, k, n, m), F(3, 2, 2, 2, 2)));
  OP(conv_tbc(F(m, n, k), F(3, k, 2), F(2)));
  OP(conv_transpose1d(F(n, k, m), F(k, 2, 3), F(2), 2));
  OP(conv_transpose2d(F(2, k, n, m), F(k, 2, 2, 3)));
  OP(conv_transpose3d(F(1, 2, k, n, m), F(2, 1, 2, 2, 2)));
  OP(convolution_backward(F(2, 4, n, m), F(2, k, n, m), F(4, k, 3, 3), {4}, {1, 1}, {1, 1}, {1, 1}, false, {0, 0}, 1,
                          {true, true, true}));
  OP(adaptive_avg_pool1d(F(n, m), k));
  OP(adaptive_avg_pool2d(F(2, n, m), k));
  OP(adaptive_avg_pool3d(F(2, k, n, m), 2));
  OP(adaptive_max_pool1d(F(n, m), k));
  OP(adaptive_max_pool2d(F(2, n, m), k));
  OP(adaptive_max_pool3d(F(2, k, n, m), 2));
  OP(avg_pool1d(F(n, m), k));
  OP(avg_pool2d(F(2, k, n, m), 3, 2, 1));
  OP(avg_pool3d(F(2, k, n, m), 2));
  OP(fractional_max_pool2d(F(1, k, n, m), 2, {2, 4}, {}, full({1, k, 2}, 0.3, kFloat64)));
  OP(fractional_max_pool3d(F(1, 2, k, n, m), 1, 2, {}, full({1, 2, 3}, 0.6, kFloat64)));
  OP(max_pool1d(F(n, m), k));
  OP(max_pool2d(F(2, k, n, m), 3, 2, 1));
  OP(max_pool3d(F(2, k, n, m), 2));
  OP(max_pool1d_with_indices(F(n, m), k));
  OP(max_pool2d_with_indices(F(2, k, n, m), 2));
  OP(max_pool3d_with_indices(F(2, k, n, m), 2));
  OP(max_unpool2d(F(k, n, m), K(n * m, k, n, m), 2));
  OP(max_unpool3d(F(1, k, n, m), K(n * m, 1, k, n, m), 2));
  OP(affine_grid(F(k, 2, 3), {k, 1, n, m}));
  OP(channel_shuffle(F(n, 2 * k, m), 2));
  OP(grid_sample(F(2, k, n, m), F(2, k, 4, 2)));
  OP(interpolate(F(2, k, n, m), {7, 9}));
  OP(interpolate(F(2, k, n, m), {m, n}, {}, InterpolationMode::Bicubic));
  OP(pixel_shuffle(F(4 * k, n, m), 2));
  OP(pixel_unshuffle(F(k, 2 * n, 2 * m), 2));
  OP(batch_norm(F(n, k, m), F(k), P(k), F(k), F(k)));
  OP(native_batch_norm(F(n, k, m), F(k), F(k), W(k), W(k), true, 0.1, 1e-5));
  OP(batch_norm_stats(F(n, k, m), 1e-5));
  OP(batch_norm_elemt(F(n, k, m), F(k), F(k), F(k), P(k), 1e-5));
  OP(batch_norm_gather_stats_with_counts(F(n, k), F(n, k), P(n, k), W(k), W(k), 0.1, 1e-5, P(n) + 2));
  OP(batch_norm_update_stats(F(n, k, m), W(k), W(k), 0.1));
  OP(batch_norm_backward_reduce(F(n, k, m), F(n, k, m), F(k), P(k), F(k), true, true, true));
  OP(batch_norm_backward_elemt(F(n, k, m), F(n, k, m), F(k), P(k), F(k), F(k), F(k), N(2)));
  OP(group_norm(F(n, 2 * k, m), 2, F(2 * k)));
  OP(instance_norm(F(n, k, m), W(k), W(k)));
  OP(layer_norm(F(n, m), {m}, F(m), F(m)));
  OP(normalize(F(n, m)));
  OP(rms_norm(F(n, m), {m}, F(m)));
  OP(_weight_norm(F(n, m), F(n, 1)));
  OP(native_layer_norm(F(n, k, m), {k, m}, {}, {}, 1e-5));
  OP(native_group_norm(F(n, k, m), F(k), F(k), n, k, m, 1, 1e-5));
  OP(native_layer_norm_backward(F(n, m), F(n, m), {m}, F(n, 1), P(n, 1), F(m), F(m), {true, true, true}));
  OP(native_group_norm_backward(F(n, k, m), F(n, k, m), F(n, 1), P(n, 1), F(k), n, k, m, 1, {true, true, true}));
  OP(gelu_backward(F(n, m), F(n, m)));
  OP(_softmax_backward_data(F(n, m), P(n, m), 1));
  OP(_log_softmax_backward_data(F(n, m), F(n, m), 0));
  OP(binary_cross_entropy(P(n, m), P(n, m)));
  OP(binary_cross_entropy_with_logits(F(n, m), P(n, m), P(m)));
  OP(cosine_embedding_loss(F(n, m), F(n, m), sign(F(n))));
  OP(cross_entropy(F(n, m), K(m, n)));
  OP(cross_entropy(F(n, m, k), P(n, m, k)));
  OP(ctc_loss(F(m, n, 4), K(3, n, k) + 1, K(1, n) + m, K(k, n)));
  OP(hinge_embedding_loss(F(n, m), sign(F(n, m))));
  OP(huber_loss(F(n, m), F(n, m)));
  OP(kl_div(F(n, m), P(n, m)));
  OP(l1_loss(F(n, m), F(n, m)));
  OP(margin_ranking_loss(F(m), F(m), sign(F(m))));
  OP(mse_loss(F(n, m), F(n, m)));
  OP(multi_margin_loss(F(n, m), K(m, n)));
  OP(multilabel_margin_loss(F(n, m), K(m, n, m) - 1));
  OP(nll_loss(F(n, m, k), K(m, n, k), P(m)));
  OP(poisson_nll_loss(F(n, m), P(n, m)));
  OP(smooth_l1_loss(F(n, m), F(n, m)));
  OP(soft_margin_loss(F(n, m), F(n, m)));
  OP(triplet_margin_loss(F(n, m), F(n, m), F(n, m)));
  OP(embedding(K(n, k, 2), F(n, m)));
  OP(embedding_bag(K(n, k, 4), F(n, m)));
  OP(embedding_renorm_(W(n, m), K(n, k), 1, 2));
  OP(gru(F(2, n, m), F(1, n, k), {F(3 * k, m), F(3 * k, k)}, false, 1));
  OP(gru_cell(F(n, m), F(n, k), F(3 * k, m), F(3 * k, k), F(3 * k), F(3 * k)));
  OP(lstm(F(n, 2, m), {F(1, 2, k), F(1, 2, k)}, {F(4 * k, m), F(4 * k, k)}, false, 1));
  OP(lstm_cell(F(n, m), {F(n, k), F(n, k)}, F(4 * k, m), F(4 * k, k)));
  OP(rnn_relu(F(2, n, m), F(1, n, k), {F(k, m), F(k, k)}, false, 1));
  OP(rnn_relu_cell(F(n, m), F(n, k), F(k, m), F(k, k)));
  OP(rnn_tanh(F(2, n, m), F(1, n, k), {F(k, m), F(k, k)}, false, 1));
  OP(rnn_tanh_cell(F(n, m), F(n, k), F(k, m), F(k, k)));
  OP(pad_packed_sequence(pack_padded_sequence(F(m, n, k), K(m, n) + 1, false, false)));
  OP(scaled_dot_product_attention(F(2, n, k), F(2, m, k), F(2, m, 4), B(n, m)));
  RANDOM_OP(alpha_dropout(F(n, m), 0.3, true));
  RANDOM_OP(dropout(F(n, m), 0.3, true));
  RANDOM_OP(dropout_(W(n, m), 0.3, true));
  RANDOM_OP(feature_alpha_dropout(F(n, k, m), 0.3, true));
  RANDOM_OP(feature_dropout(F(n, k, m), 0.3, true));
  RANDOM_OP(native_dropout(F(n, m), 0.3));
  RANDOM_OP(rrelu(F(n, m), 0.1, 0.3, true));
  OP(int_repr(make_quantized(F(n, m))));
  OP(q_scale(make_quantized(F(n))));
  OP(q_zero_point(make_quantized(F(n))));
  OP(quantize_per_channel(F(n, m), P(n), K(9, n), 0, kQInt8));
  OP(q_per_channel_scales(quantize_per_channel(F(n, m), P(m), K(9, m), 1, kQInt8)));
  OP(q_per_channel_zero_points(_make_per_channel_quantized_tensor(N(n, m), P(n), K(9, n), 0)));
  OP(q_per_channel_axis(_empty_per_channel_affine_quantized({n, m}, P(n), K(9, n), 0, kQInt8)));
  OP(_make_per_tensor_quantized_tensor(N(n, m), 0.5, 1));
  OP(_empty_affine_quantized({n, m}, kQInt8).sizes());
  OP(fake_quantize_per_tensor_affine(F(n, m), 0.1, 0, -9, 9));
  OP(fake_quantize_per_channel_affine(F(n, m), P(n), N(n), 0, -9, 9));
  OP(quantized::add(make_quantized(F(n, m)), make_quantized(F(m)), 0.1, 100));
  OP(quantized::conv2d(make_quantized(F(2, k, n, m)),
                       quantized::pack_weight(quantize_per_tensor(F(4, k, 3, 3), 0.1, 0, kQInt8), F(4), 1, 1, 1, 1),
                       0.5, 100));
  OP(quantized::linear(make_quantized(F(n, m)), make_packed_weight(F(k, m)), 0.5, 100));
  OP(quantized::linear_dynamic(F(n, m), make_packed_weight(F(k, m))));
  OP(quantized::linear_fp16(F(n, m), quantized::pack_weight(F(k, m), F(k), kFloat16)));
  OP(quantized_max_pool2d(make_quantized(F(2, k, n, m)), 2));
  OP(quantized_lstm(F(2, n, m), {F(1, n, k), F(1, n, k)},
                    {{make_packed_weight(F(4 * k, m)), make_packed_weight(F(4 * k, k))}}, true, 1));
  OP(quantized_gru(F(2, n, m), F(1, n, k), {{make_packed_weight(F(3 * k, m)), make_packed_weight(F(3 * k, k))}}, true,
                   1));
  OP(quantized_lstm_cell(F(n, m), {F(n, k), F(n, k)}, make_packed_weight(F(4 * k, m)),
                         make_packed_weight(F(4 * k, k))));
  OP(quantized_gru_cell(F(n, m), F(n, k), make_packed_weight(F(3 * k, m)), make_packed_weight(F(3 * k, k))));
  OP(quantized_rnn_relu_cell(F(n, m), F(n, k), make_packed_weight(F(k, m)), make_packed_weight(F(k, k))));
  OP(quantized_rnn_tanh_cell(F(n, m), F(n, k), make_packed_weight(F(k, m)), make_packed_weight(F(k, k))));
});

}  // namespace
