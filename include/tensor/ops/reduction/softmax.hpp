// softmax and log_softmax, composed of the reduce and elementwise engines.
#pragma once

#include <type_traits>

#include "tensor/dispatch/cache_blocking.hpp"
#include "tensor/dispatch/structured.hpp"
#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/reduction/reductions.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <bool Log, class X, class Out>
TENSOR_OUTLINE void compute_softmax_slab(const X& x, const Out& out, int d) {
  using T = ValueOf<Out>;
  if constexpr (!MaterializedTensor<X> || !std::is_same_v<ValueOf<X>, T>) {
    write(out, x, "softmax");  // Evaluated once, since it is read twice.
    compute_softmax_slab<Log>(out, out, d);
  } else if constexpr (kIsReducedFloat<T>) {
    const Tensor<float, BackendOf<X>> wide = to(x, kFloat32);
    compute_softmax_slab<Log>(wide, wide, d);
    write(out, wide, "softmax");
  } else if constexpr (Log) {
    const Tensor max_value = amax(x, d, true);
    Tensor total = sum(exp(x - max_value), d, true);
    total = log(std::move(total));
    write(out, x - max_value - std::move(total), "softmax");
  } else {
    write(out, exp(x - amax(x, d, true)), "softmax");
    Tensor scale = sum(out, d, true);
    scale = 1 / std::move(scale);
    out *= std::move(scale);
  }
}

/// Runs all three passes (maximum, sum, normalization) on one contiguous row while it is in cache.
template <bool Log, class T>
struct SoftmaxRows {
  const T* input;
  T* out;
  std::int64_t length;
  /// The number of vectors per partial sum.
  static constexpr std::int64_t kVectorsPerBlock = 32;

  template <int N>
  TENSOR_HOST_DEVICE void apply(std::int64_t row, lane::SingleThreadGroup /*group*/) const {
    using V = lane::Vec<T, N>;
    const T* const x = input + row * length;
    T* const y = out + row * length;
    const std::int64_t vectorized_length = length / N * N;
    const lane::VectorChunk<N> tail{vectorized_length, static_cast<int>(length - vectorized_length)};
    // This maximum may drop a NaN, which still propagates through the sum.
    V max_value = tail.count == 0 ? -V::infinity() : lane::select_first_lanes(tail.load(x), tail.count, -V::infinity());
    for (std::int64_t i = 0; i < vectorized_length; i += N)
      max_value = lane::max_lanes(lane::load<T, N>(x + i), max_value);
    const T shift = lane::fold<N>(max_value, [](auto a, auto b) { return lane::max_lanes(a, b); });

    V totals = 0;
    for (std::int64_t block = 0; block < length; block += kVectorsPerBlock * N) {
      V sums = 0;
      lane::for_each_chunk<N, 2>(min_int64(kVectorsPerBlock * N, length - block), [&](auto chunk) {
        chunk.first += block;
        chunk.prefetch(x + length), chunk.prefetch(y + length);
        const auto weight = lane::exp(chunk.load(x) - shift);
        if constexpr (!Log) chunk.store(y, weight);
        if constexpr (decltype(chunk)::lanes > N)
          sums += weight.raw.low + weight.raw.high;
        else
          sums += lane::select_first_lanes(weight, chunk.count, 0);
      });
      totals += sums;
    }
    const lane::Vec<T, 1> total = lane::reduce_sum(totals);
    const V normalizer = (Log ? lane::log(total) : 1 / total).raw;
    lane::for_each_chunk<N>(length, [&](auto chunk) {
      chunk.store(y, Log ? chunk.load(x) - shift - normalizer : chunk.load(y) * normalizer);
    });
  }

  /// On CUDA, a thread group shares the row, and recomputing the exponential is cheaper than loading it.
  template <int N, class ThreadGroup>
  TENSOR_HOST_DEVICE void apply(std::int64_t row, const ThreadGroup& group) const {
    using V = lane::Lanes<T, 1>;
    const T* const x = input + row * length;
    V max_value = -V::infinity(), total = 0;
    group.read(x, length, [&](V element) { max_value = lane::maximum(max_value, element); });
    max_value = group.reduce_max(max_value.raw);
    group.read(x, length, [&](V element) { total += lane::exp(element - max_value); });
    total = group.reduce_sum(total.raw);
    const V normalizer = Log ? lane::log(total) : 1 / total;
    group.transform(x, out + row * length, length, [&](V element) {
      return Log ? element - max_value - normalizer : lane::exp(element - max_value) * normalizer;
    });
  }
};

template <bool Log, class X, class Out>
TENSOR_OUTLINE void compute_softmax_by_rows(const X& input, const Out& out, int d, std::string_view op_name) {
  using T = ValueOf<Out>;
  const auto view_as_rows = [&](auto x) {
    drop_names(x.handle());
    if (d != x.dim() - 1) transpose_view(x.handle(), d, -1);
    return x;
  };
  const auto source = view_as_rows(materialize(to(input, Dtype<T>()), op_name));
  const Out target = view_as_rows(out),
            rows = target.is_contiguous() ? target : create_on_same_device(op_name, out, target.sizes());
  if (!source.is_contiguous()) write(rows, source, op_name);
  const std::int64_t length = rows.size(-1);
  const SoftmaxRows<Log, T> body{source.is_contiguous() ? source.data_ptr() : rows.data_ptr(), rows.data_ptr(), length};
  Engine<BackendOf<X>>::template for_each_row<T>(rows.numel() / length, 2 * length, body,
                                                 TensorAccessList{op_name, {rows}, {source}});
  if (!target.is_contiguous()) write(target, rows, op_name);
}

template <bool Log, class T, class X>
auto compute_softmax(OptionalOutput optional_output, const X& input, Dim dim, std::string_view op_name) {
  const int d = dim.resolve(get_statement_inputs(input, op_name).views[0], op_name);
  auto result = allocate_result_like<T>(optional_output, input, op_name);
  if constexpr (kIsFloating<T>) {
    if (result.numel() == 0) return result;
    // The choice of algorithm ignores the strides, so that the result is bitwise independent of them. A row longer than
    // `kMaxCpuRowLength` needs pairwise summation.
    constexpr std::int64_t kMinRowLength = 16, kMaxCpuRowLength = 2048 * choose_lane_count(sizeof(T));
    if constexpr (X::is_cuda() || !kIsReducedFloat<T>) {
      if (result.dim() > 0 && result.size(d) >= kMinRowLength &&
          (X::is_cuda() || (d == result.dim() - 1 && result.size(d) <= kMaxCpuRowLength)))
        return compute_softmax_by_rows<Log>(input, result, d, op_name), result;
    }
    constexpr int kCost = 25;
    const auto body = [d](const auto& x, const auto& out) { compute_softmax_slab<Log>(x, out, d); };
    if constexpr (MaterializedTensor<X>)
      for_each_slab(Tensor<typename X::element_type, BackendOf<X>>(input), result, 0, d, kCost, body);
    else
      for_each_slab(input, result, 0, d, kCost, body);
  }
  return result;
}

template <class X, class T>
auto softmax_into(OptionalOutput optional_output, const X& input, Dim dim, Dtype<T> /*dtype*/) {
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(softmax));
  return compute_softmax<false, T>(optional_output, input, dim, "softmax");
}

template <class X, class T>
auto log_softmax_into(OptionalOutput optional_output, const X& input, Dim dim, Dtype<T> /*dtype*/) {
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(log_softmax));
  return compute_softmax<true, T>(optional_output, input, dim, "log_softmax");
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// exp(input) / sum(exp(input), dim), without overflow. `input` is first cast to `dtype`.
TENSOR_STRUCTURED_OP((TensorLike X, class T = detail::ValueOf<X>), softmax,
                     (const X& input, Dim dim, Dtype<T> dtype = {}), input, dim, dtype)
/// Returns log(softmax(input)), which stays finite where `softmax` would underflow.
TENSOR_STRUCTURED_OP((TensorLike X, class T = detail::ValueOf<X>), log_softmax,
                     (const X& input, Dim dim, Dtype<T> dtype = {}), input, dim, dtype)

}  // namespace TENSOR_ISA
}  // namespace tensor
