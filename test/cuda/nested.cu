// Nested and quantized tensors on both backends.
#include <tensor/nested.hpp>
#include <tensor/quantized.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using support::Sizes;

TEST_ON_BOTH_BACKENDS(nested, "nested tensors") {
  const auto offsets = tensor::tensor({1, 4, 4, 700, 720});
  for (const Sizes& sizes : {Sizes{730}, Sizes{730, 5}}) {
    const auto a = nested_tensor_from_jagged(fixture.make_random(sizes), offsets);
    CHECK_BACKENDS_EQUAL(sum(a, 1)), CHECK_BACKENDS_CLOSE((a - mean(a, 1, true)).to_padded_tensor(-1));
    CHECK_BACKENDS_CLOSE(softmax(a, 1).unbind()), CHECK_BACKENDS_CLOSE(log_softmax(a, 1).values()),
        CHECK_BACKENDS_EQUAL(a.neg_().values());
  }
  const auto shapes = tensor::tensor({{2, 2}, {1, 2}}), strides = tensor::tensor({{3, 1}, {3, 1}});
  CHECK_BACKENDS_EQUAL(_nested_get_values(
      _nested_view_from_buffer(fixture.make_random({20}), shapes, strides, tensor::tensor({1, 13}))));
  const auto b = nested_tensor({fixture.make_random({2, 3}), fixture.make_random({5, 3})});
  CHECK_BACKENDS_EQUAL(linear(b, fixture.make_random({4, 3})).to(kCPU).unbind());
}

TEST_ON_BOTH_BACKENDS(quantization, "quantized tensors") {
  const auto x = fixture.make_random({2, 3, 6, 7});
  const auto scales = tensor::tensor({0.25, 0.07, 2.0});
  const auto zero_points = tensor::tensor({0, 9, -100});
  const auto q = quantize_per_tensor(x, 0.25, 30, kQUInt8);
  CHECK_BACKENDS_EQUAL(q.int_repr()), CHECK_BACKENDS_EQUAL(quantize_per_tensor(x, 1e-6, 0, kQInt32).dequantize());
  CHECK_BACKENDS_EQUAL(quantize_per_channel(x, scales, zero_points, 1, kQInt8).to(kCPU).dequantize());
  CHECK_BACKENDS_EQUAL(_make_per_tensor_quantized_tensor(q.int_repr(), 2, 1).dequantize());
  CHECK_BACKENDS_EQUAL(_make_per_channel_quantized_tensor(x.to(kInt8), scales, zero_points, 1).q_per_channel_scales());
  CHECK_BACKENDS_EQUAL(_empty_affine_quantized({3}, kQInt8, 2, 1, fixture.device).q_zero_point());
  CHECK_BACKENDS_EQUAL(_empty_per_channel_affine_quantized({3}, scales, zero_points, 0, kQInt8, fixture.device)
                           .q_per_channel_zero_points());
  CHECK_BACKENDS_EQUAL(fake_quantize_per_tensor_affine(x, 0.25, 3, 0, 15)), CHECK_BACKENDS_EQUAL(view_dtype(x, kInt32));
  CHECK_BACKENDS_EQUAL(fake_quantize_per_channel_affine(x, scales, zero_points, 1, -128, 127));
  CHECK_BACKENDS_EQUAL(quantized::add(q, q, 0.3, 7).int_repr()),
      CHECK_BACKENDS_EQUAL(quantized_max_pool2d(q, 2).int_repr());
  const auto many_channels =
      quantize_per_tensor(fixture.make_random({2, 40, 5, 4}), 0.25, 0, kQInt8).contiguous(MemoryFormat::ChannelsLast);
  CHECK_BACKENDS_EQUAL(max_pool2d(many_channels, 3, 2, 1).int_repr());
}
