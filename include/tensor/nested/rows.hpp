// Sums, means, softmax and linear layers of nested tensors, and their methods.
#pragma once

#include <cstdint>

#include "tensor/nested/components.hpp"
#include "tensor/ops/linalg/products.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class T, bool Log>
struct SoftmaxSegments {
  static constexpr bool kUsesThreadGroup = true;
  const std::int64_t *begins, *ends;
  const T* values;
  T* out;
  std::int64_t width;

  template <int N, class ThreadGroupType>
  TENSOR_LANE void apply(std::int64_t i, const ThreadGroupType& thread_group) const {
    using V = lane::Vec<T, N>;
    const T* const x = values + begins[i] * width;
    T* const y = out + begins[i] * width;
    const std::int64_t length = ends[i] - begins[i];
    // `out` temporarily stores the exponentials, or for log_softmax the shifted values.
    const auto exponentiate = [&](auto piece, std::int64_t offset, V max_value) {
      const V shifted = piece.load(x + offset) - max_value, weight = lane::exp(shifted);
      piece.store(y + offset, Log ? shifted : weight);
      return weight;
    };
    const auto normalize_chunk = [&](auto piece, std::int64_t offset, V normalizer) {
      piece.store(y + offset, Log ? piece.load(y + offset) - normalizer : piece.load(y + offset) * normalizer);
    };
    const auto compute_normalizer = [](V total) { return Log ? lane::log(total) : 1 / total; };
    if (width == 1) {
      V lane_maxima = -V::infinity();
      lane::for_each_chunk<N>(
          length,
          [&](auto piece) {
            lane_maxima = lane::maximum(lane_maxima, lane::select_first_lanes(piece.load(x), piece.count, lane_maxima));
          },
          thread_group);
      const V max_value = thread_group.reduce_max(lane::reduce_max(lane_maxima));
      const std::int64_t step = N * thread_group.size;
      const V totals =
          sum_in_blocks<T>(0, ceil_div(max_int64(length - thread_group.thread_rank, 0), step), [&](std::int64_t k) {
            const lane::VectorChunk<N> piece{thread_group.thread_rank + k * step,
                                             static_cast<int>(min_int64(N, length - k * step))};
            return lane::select_first_lanes(exponentiate(piece, 0, max_value), piece.count, 0);
          });
      const V normalizer = compute_normalizer(thread_group.reduce_sum(lane::reduce_sum(totals)));
      return lane::for_each_chunk<N>(length, [&](auto piece) { normalize_chunk(piece, 0, normalizer); }, thread_group);
    }
    lane::for_each_chunk<N>(
        width,
        [&](auto piece) {
          V max_value = -V::infinity();
          for (std::int64_t k = 0; k < length; ++k) max_value = lane::maximum(max_value, piece.load(x + k * width));
          const V normalizer = compute_normalizer(
              sum_in_blocks<T>(0, length, [&](std::int64_t k) { return exponentiate(piece, k * width, max_value); }));
          for (std::int64_t k = 0; k < length; ++k) normalize_chunk(piece, k * width, normalizer);
        },
        thread_group);
  }
};

template <bool Log, class X>
auto nested_softmax(const X& input, Dim dim, std::string_view op_name) {
  using T = MathType<ValueOf<X>>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(softmax));
  const auto& rows = input.rows();
  const int d = dim.resolve(static_cast<int>(input.dim()), op_name);
  if (d == 0) throw_error(op_name, "expected dim >= 1 for a nested tensor, got the batch dimension 0");
  if (d != rows.dim)
    return make_nested_tensor(compute_softmax<Log, ValueOf<X>>({}, input.values(), d - 1, op_name), rows);
  const auto values = to_jagged_dim_first<T>(input, op_name),
             out = rows.has_gaps ? zeros_like(values) : empty_like(values);
  if (const std::int64_t width = values.numel() / max_int64(values.size(0), 1); width != 0) {
    for_each_segment<T, BackendOf<X>>(make_segment_list(rows.offsets, values.size(0)), 2 * width,
                                      SoftmaxSegments<T, Log>{rows.offsets.data_ptr(), rows.ends.data_ptr(),
                                                              values.data_ptr(), out.data_ptr(), width},
                                      TensorAccessList{op_name, {out}, {rows.offsets, rows.ends, values}});
  }
  return make_nested_tensor(cast_to_result_type<ValueOf<X>>(movedim(out, 0, rows.dim - 1)), rows);
}

/// The dimensions of a nested tensor to reduce.
struct NestedDims {
  DimSet all = 0;
  /// The reduced dimensions other than the batch and the jagged dimension.
  Shape regular;

  NestedDims(const Dims& dims, std::int64_t rank, std::int64_t jagged, std::string_view op_name) {
    for (const Dim dim : dims) {
      const int d = dim.resolve(static_cast<int>(rank), op_name);
      if (contains(all, d)) throw_error(op_name, "dimension ", d, " appears twice in dim");
      all |= DimSet{1} << d;
    }
    if (dims.size() == 0) all = get_leading_dim_set(static_cast<int>(rank));
    for (int d = 1; d < rank; ++d) {
      if (contains(all, d) && d != jagged) regular.push_back(d);
    }
  }
};

template <bool Mean, class X>
auto reduce_to_dense(const X& input, const Dims& dims, bool keepdim, std::string_view op_name) {
  using T = SumAccumulatorType<ValueOf<X>>;
  static_assert(!Mean || !kIsInteger<T>, TENSOR_UNSUPPORTED_DTYPE(mean));
  const auto& rows = input.rows();
  const NestedDims reduced_dims(dims, input.dim(), rows.dim, op_name);
  if (!contains(reduced_dims.all, static_cast<int>(rows.dim)))
    throw_error(op_name, "expected dim to include the jagged dimension ", rows.dim,
                "; pass kJagged for a nested result");
  auto totals =
      unsqueeze(sum_segments(to_jagged_dim_first<T>(input, op_name), rows.offsets, rows.ends, op_name), rows.dim);
  Shape remaining_dims = reduced_dims.regular, count_sizes(input.size(0));
  if (contains(reduced_dims.all, 0)) remaining_dims.push_back(0);
  if (!remaining_dims.empty()) totals = sum(totals, remaining_dims, true);
  if constexpr (Mean) {
    while (std::ssize(count_sizes) < input.dim()) count_sizes.push_back(1);
    auto counts = view(lengths(input), count_sizes);
    if (contains(reduced_dims.all, 0)) counts = sum(counts, 0, true);
    for (const std::int64_t d : reduced_dims.regular) counts *= input.size(d);
    totals /= counts;
  }
  if (!keepdim) remove_dimensions(totals.handle(), reduced_dims.all);
  return cast_to_result_type<std::conditional_t<kIsInteger<T>, T, ValueOf<X>>>(std::move(totals));
}

template <class X, class Reduce>
auto reduce_to_nested(const X& input, const Dims& dims, bool keepdim, std::string_view op_name, const Reduce& reduce) {
  auto rows = input.rows();
  NestedDims reduced_dims(dims, input.dim(), rows.dim, op_name);
  if (contains(reduced_dims.all, 0) || contains(reduced_dims.all, static_cast<int>(rows.dim)))
    throw_error(op_name, "with kJagged, expected dim to exclude the batch dimension 0 and the jagged dimension ",
                rows.dim);
  for (std::size_t i = 0; i < reduced_dims.regular.size(); ++i)
    rows.dim -= reduced_dims.regular[i]-- < input.jagged_dim() && !keepdim;
  return make_nested_tensor(reduce(input.values(), reduced_dims.regular), rows);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// If `dim` includes the jagged dimension, the result is dense. Otherwise it is nested, and the caller passes kJagged.
#define TENSOR_NESTED_REDUCTION(name, mean)                                                                   \
  template <NestedLike X>                                                                                     \
  auto name(const X& input, const Dims& dim = {}, Flag keepdim = false) {                                     \
    return detail::reduce_to_dense<mean>(input, dim, keepdim, #name);                                         \
  }                                                                                                           \
  template <NestedLike X>                                                                                     \
  auto name(const X& input, const Dims& dim, Flag keepdim, Jagged /*layout*/) {                               \
    return detail::reduce_to_nested(input, dim, keepdim, #name,                                               \
                                    [&](const auto& x, const Dims& dims) { return name(x, dims, keepdim); }); \
  }                                                                                                           \
  template <NestedLike X>                                                                                     \
  auto name(const X& input, const Dims& dim, Jagged layout) {                                                 \
    return name(input, dim, false, layout);                                                                   \
  }
TENSOR_NESTED_REDUCTION(sum, false)
TENSOR_NESTED_REDUCTION(mean, true)
#undef TENSOR_NESTED_REDUCTION

template <NestedLike X>
auto softmax(const X& input, Dim dim) {
  return detail::nested_softmax<false>(input, dim, "softmax");
}

template <NestedLike X>
auto log_softmax(const X& input, Dim dim) {
  return detail::nested_softmax<true>(input, dim, "log_softmax");
}

template <NestedLike X, TensorLike Weight, class Bias = std::nullopt_t>
auto linear(const X& input, const Weight& weight, const Bias& bias = std::nullopt) {
  if (input.jagged_dim() == input.dim() - 1)
    detail::throw_error("linear", "expected a non-jagged last dimension, got jagged_dim() = ", input.jagged_dim());
  if constexpr (TensorLike<Bias>) {
    if (bias.dim() > 1)
      detail::throw_error("linear", "expected bias with at most 1 dimension, got shape ", bias.sizes());
  }
  return detail::make_nested_tensor(linear(input.values(), weight, bias), input.rows());
}

}  // namespace TENSOR_ISA

template <class Self>
class detail::NestedMethods : public WrapperMethods<Self> {
 public:
  // clang-format off
  TENSOR_PASSING_METHOD(lengths)
  TENSOR_PASSING_METHOD(with_values)
  TENSOR_PASSING_METHOD(clone)
  TENSOR_PASSING_METHOD(to)
  TENSOR_PASSING_METHOD(unbind)
  TENSOR_PASSING_METHOD(to_padded_tensor)
  TENSOR_READING_METHOD((template <class Scalar>), to_padded_tensor, (Scalar padding, const Shape& output_size), (, padding, output_size))
  TENSOR_REDUCTION_METHOD(sum)
  TENSOR_REDUCTION_METHOD(mean)
  TENSOR_PASSING_METHOD(softmax)
  TENSOR_PASSING_METHOD(log_softmax)
  // clang-format on
};

}  // namespace tensor
