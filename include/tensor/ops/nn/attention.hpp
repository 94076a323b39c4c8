// Scaled dot-product attention.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "tensor/ops/nn/arguments.hpp"
#include "tensor/ops/random/generator.hpp"
#include "tensor/plan/attention.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The optional `attn_mask`: a bool tensor, or an additive mask converted to T.
template <class T, class Backend>
struct AttentionMask {
  Handle elements{1};
  bool has_value = false;
  AttentionMask() = default;
  AttentionMask(std::nullopt_t) {}
  template <TensorLike X>
  AttentionMask(const X& mask) : has_value(true) {
    static_assert(!kIsInteger<ValueOf<X>>, "tensor: attn_mask must have a bool or floating-point dtype.");
    elements = OptionalTensor<std::conditional_t<kIsBool<ValueOf<X>>, bool, T>, Backend>(mask)->handle();
  }
  template <TensorLike X>
  AttentionMask(const std::optional<X>& mask) : AttentionMask(mask ? AttentionMask(*mask) : AttentionMask()) {}
};

/// Validates the shapes and returns that of the attention weights. With `enable_gqa`, `key` and `value` may have fewer
/// heads than `query`.
TENSOR_OUTLINE Shape get_attention_shape(const View& query, const View& key, const View& value, bool enable_gqa,
                                         std::string_view op_name) {
  for (const View* view : {&query, &key, &value}) check_input_min_rank(*view, enable_gqa ? 3 : 2, op_name);
  const std::int64_t head_count = enable_gqa ? query.sizes()[query.rank - 3] : 1;
  const auto get_head_count = [&](const View& view) { return enable_gqa ? view.sizes()[view.rank - 3] : 1; };
  if (get_column_count(query) != get_column_count(key))
    throw_error(op_name, "expected key.size(-1) == query.size(-1) = ", get_column_count(query), ", got ",
                get_column_count(key));
  if (get_row_count(key) != get_row_count(value))
    throw_error(op_name, "expected value.size(-2) == key.size(-2) = ", get_row_count(key), ", got ",
                get_row_count(value));
  if (get_head_count(key) == 0 || head_count % get_head_count(key) != 0)
    throw_error(op_name, "expected key.size(-3) to divide query.size(-3) = ", head_count, ", got ",
                get_head_count(key));
  if (get_head_count(value) == 0 || head_count % get_head_count(value) != 0)
    throw_error(op_name, "expected value.size(-3) to divide query.size(-3) = ", head_count, ", got ",
                get_head_count(value));
  Handle keys = make_unnamed_view(key, true), values(value), weights(1);
  if (enable_gqa) narrow_view(keys, key.rank - 3, 0, 1), narrow_view(values, value.rank - 3, 0, 1);
  Shape sizes = get_matmul_shape(query, keys, op_name);
  set_geometry(weights, sizes, sizes.data());
  sizes = get_matmul_shape(weights, values, op_name);
  sizes[sizes.size() - 1] = get_row_count(key);
  return sizes;
}

template <class T, class Backend>
TENSOR_OUTLINE Tensor<T, Backend> compute_attention(Tensor<T, Backend> query, Tensor<T, Backend> key,
                                                    Tensor<T, Backend> value, AttentionMask<T, Backend> attn_mask,
                                                    double dropout, bool is_causal, std::optional<double> scale,
                                                    bool enable_gqa, const Generator& generator,
                                                    std::string_view op_name) {
  check_probability(dropout, op_name);
  Shape sizes = get_attention_shape(query.handle(), key.handle(), value.handle(), enable_gqa, op_name);
  Handle* const mask = attn_mask.has_value ? &attn_mask.elements : nullptr;
  if (mask != nullptr) expand_to(*mask, sizes, op_name);
  sizes[sizes.size() - 1] = value.size(-1);
  auto result = create_on_same_device(op_name, query, sizes);
  if (result.numel() == 0 || key.size(-2) == 0 || dropout == 1) return zero_(result);
  if (query.size(-1) == 0) query = constant_pad_nd(query, {0, 1}), key = constant_pad_nd(key, {0, 1});

  // The engine's path for up to 4 queries requires contiguous rows, and the result must be bitwise identical for any
  // strides.
  for (auto* x : {&query, &key}) {
    if (query.size(-2) <= 4 && x->stride(-1) != 1) *x = clone(*x, MemoryFormat::Contiguous);
  }

  Handle out = result.handle();
  if (enable_gqa) {
    // Query heads that share a key and a value get their own dimension, along which `key` and `value` broadcast.
    const std::int64_t kv_head_count = std::lcm(key.size(-3), value.size(-3));
    for (auto* x : {&key, &value})
      *x = unsqueeze(x->size(-3) == kv_head_count ? *x : repeat_interleave(*x, kv_head_count / x->size(-3), -3), -3);
    for (Handle* view : {&out, &query.handle(), mask}) {
      if (view != nullptr) unflatten_view(*view, view->rank - 3, Shape{kv_head_count, -1});
    }
  }
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Engine<Backend>::run_attention_op(
      Attention<T>{out, query.handle(), key.handle(), value.handle(), mask, static_cast<T>(factor), is_causal, dropout,
                   dropout > 0 ? reserve_philox_state(generator) : PhiloxState{}},
      op_name);
  return result;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns softmax(query @ key.t() * scale + attn_mask) @ value, using memory linear in the sequence lengths. A bool
/// mask is true where a query attends to a key, and a fully masked query yields zeros. With `is_causal`, query i
/// attends to keys 0 to i.
template <TensorLike Q, TensorLike K, TensorLike V>
auto scaled_dot_product_attention(const Q& query, const K& key, const V& value,
                                  const detail::AttentionMask<detail::MathType<detail::CommonElementType<Q, K, V>>,
                                                              detail::BackendOf<Q>>& attn_mask = {},
                                  double dropout_p = 0, Flag is_causal = false, ::std::optional<double> scale = {},
                                  Flag enable_gqa = false, const Generator& generator = default_generator()) {
  using namespace detail;
  using T = MathType<CommonElementType<Q, K, V>>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(scaled_dot_product_attention));
  constexpr std::string_view kOpName = "scaled_dot_product_attention";
  return cast_result_with_names<CommonElementType<Q, K, V>>(
      compute_attention(to_compute_tensor<T>(query, kOpName), to_compute_tensor<T>(key, kOpName),
                        to_compute_tensor<T>(value, kOpName), attn_mask, dropout_p, is_causal, scale, enable_gqa,
                        generator, kOpName),
      query);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
