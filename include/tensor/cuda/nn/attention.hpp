// The CUDA attention engine. For each chunk of queries whose scores fit in a fixed amount of memory, cuBLAS computes
// the scores, a thread group applies softmax to each row, and cuBLAS multiplies the weights by the values.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cuda/linalg/product.hpp"
#include "tensor/cuda/random/engine.hpp"
#include "tensor/cuda/thread_group.hpp"
#include "tensor/lane/math.hpp"
#include "tensor/plan/attention.hpp"
#include "tensor/plan/views.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Applies the mask, softmax and dropout to `scores` in place. In each head, `scores` has a row for each query in
/// [first, first + count), and a column for each of the first `visible_keys` keys.
template <class T>
struct AttentionSoftmaxKernel {
  T* scores;
  std::int64_t first, count, query_count, visible_keys, key_count;
  /// The mask row of query `first`, or null.
  const std::byte* mask;
  OffsetCalculator<1> mask_rows;
  std::int64_t mask_stride;
  bool mask_is_bool, is_causal;
  double dropout;
  PhiloxState stream;

  template <int N>
  TENSOR_HOST_DEVICE void apply(std::int64_t row, const ThreadGroup& group) const {
    using V = lane::Vec<T, 1>;
    const std::int64_t query = first + row % count, mask_start = mask_rows.get_offsets(row).values[0];
    T* const row_scores = scores + row * visible_keys;
    V max_score = -V::infinity();
    for (std::int64_t key = group.thread_rank; key < visible_keys; key += group.size) {
      V score = row_scores[key];
      if (is_causal && key > query) {
        score = -V::infinity();
      } else if (mask != nullptr) {
        const std::byte* const mask_element = mask + (mask_start + key * mask_stride);
        score = mask_is_bool ? lane::select(lane::load<bool, 1>(mask_element), score, -V::infinity())
                             : score + lane::load<T, 1>(mask_element);
      }
      row_scores[key] = score.raw;
      max_score = lane::maximum(max_score, score);
    }
    max_score = group.reduce_max(max_score.raw);
    const V shift = lane::select(max_score == -V::infinity(), 0, max_score);
    V sum = 0;
    for (std::int64_t key = group.thread_rank; key < visible_keys; key += group.size) {
      const V weight = lane::exp(row_scores[key] - shift);
      row_scores[key] = weight.raw, sum += weight;
    }
    sum = group.reduce_sum(sum.raw);
    const V scale = lane::select(sum == 0, 0, 1 / sum);
    for (std::int64_t key = group.thread_rank; key < visible_keys; key += group.size) {
      const V weight = row_scores[key] * scale;
      row_scores[key] =
          (dropout == 0 ? weight
                        : drop_attention_weights<V>(weight, (row / count * query_count + query) * key_count + key,
                                                    dropout, stream))
              .raw;
    }
  }
};

template <class T>
void launch_attention(const Context& context, const Attention<T>& job, std::int64_t max_score_count = 64 << 20) {
  if (job.dropout != 0) context.throw_if_capturing(kRandomCaptureReason);
  const std::int64_t query_count = get_row_count(job.out), key_count = get_row_count(job.key),
                     head_count = job.out.numel / (query_count * get_column_count(job.out));
  const auto slice_rows = [](const View& view, std::int64_t first, std::int64_t count) {
    Handle slice(view);
    narrow_view(slice, slice.rank - 2, first, count);
    return slice;
  };
  const std::int64_t chunk_size = max_int64(1, max_score_count / head_count / key_count);
  for (std::int64_t first = 0; first < query_count; first += chunk_size) {
    const std::int64_t count = min_int64(chunk_size, query_count - first),
                       visible_keys = job.is_causal ? min_int64(key_count, first + count) : key_count;
    const Handle out = slice_rows(job.out, first, count);
    Shape sizes = out.size_list();
    sizes[out.rank - 1] = visible_keys;
    const Handle scores = allocate_temporary(context, sizeof(T), sizes);
    Handle key = slice_rows(job.key, 0, visible_keys);
    transpose_view(key, -2, -1);
    launch_product(context, MatmulJob<T>{scores, slice_rows(job.query, first, count), key, job.scale, false});
    const Handle mask = job.mask != nullptr ? slice_rows(*job.mask, first, count) : scores;
    launch_rows(context, head_count * count, visible_keys,
                AttentionSoftmaxKernel<T>{reinterpret_cast<T*>(scores.data),
                                          first,
                                          count,
                                          query_count,
                                          visible_keys,
                                          key_count,
                                          job.mask != nullptr ? mask.data : nullptr,
                                          {&mask, sizes, context.op_name(), ~(DimSet{1} << (out.rank - 1))},
                                          mask.strides()[mask.rank - 1] * mask.element_size,
                                          mask.element_size == 1,
                                          job.is_causal,
                                          job.dropout,
                                          job.stream});
    launch_product(context, MatmulJob<T>{out, scores, slice_rows(job.value, 0, visible_keys), T(1), false});
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
