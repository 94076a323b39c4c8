// The parameter and result types that the ops of nn.hpp share. Those ops compute on materialized tensors of float or
// double, so each is compiled once per dtype, independent of the expression types of its arguments.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>

#include "tensor/ops/creation/factories.hpp"
#include "tensor/ops/indexing/indexed.hpp"
#include "tensor/ops/linalg/products.hpp"

namespace tensor {

/// One value per spatial dimension, or a single value for all of them. `{}` and `std::nullopt` omit the argument.
template <class Number>
class PerDimension {
 public:
  struct Item : std::optional<Number> {
    Item() = default;
    Item(std::nullopt_t) {}
    template <class Value>
      requires detail::Integer<Value> || (std::is_floating_point_v<Value> && std::is_floating_point_v<Number>)
    Item(Value value) : std::optional<Number>(static_cast<Number>(value)) {}
  };

  PerDimension() = default;
  PerDimension(std::nullopt_t) {}
  PerDimension(std::initializer_list<Item> items) { extend(items); }
  template <std::convertible_to<Item> Value>
  PerDimension(Value value) {
    push_back(value);
  }
  template <detail::PlainRange Range>
    requires requires(const Range& items) { Item(*items.begin()); }
  PerDimension(const Range& items) {
    extend(items);
  }

  int size() const { return count_; }
  bool empty() const { return count_ == 0; }
  void push_back(Item item) {
    if (count_ == kMaxCount) detail::throw_error("sizes", "expected at most ", kMaxCount, " dimensions, got more");
    items_[count_++] = item;
  }

  /// Returns the value for dimension `d` of `rank`, or `default_value` if it is omitted.
  Number at(int d, int rank, const char* name, std::string_view op_name,
            std::optional<Number> default_value = {}) const {
    if (count_ != 1 && count_ != rank && (count_ != 0 || !default_value))
      detail::throw_error(op_name, "expected ", name, " to have 1 value or one for each of ", rank, " dimensions, got ",
                          count_);
    const std::optional<Number>& item = items_[count_ == 1 ? 0 : d];
    if (item) return *item;
    if (!default_value) detail::throw_error(op_name, name, " has no value for dimension ", d);
    return *default_value;
  }

  /// Like `at`, but throws unless the value is in [`min_value`, INT32_MAX].
  Number get_checked(int d, int rank, Number min_value, const char* name, std::string_view op_name,
                     std::optional<Number> default_value = {}) const {
    const Number value = at(d, rank, name, op_name, default_value);
    if (!(value >= min_value && value <= INT32_MAX))
      detail::throw_error(op_name, "expected ", name, " in [", min_value, ", 2^31 - 1], got ", value);
    return value;
  }

 private:
  /// Includes the batch and channel dimensions, as in the output_size of max_unpool3d.
  static constexpr int kMaxCount = 5;

  template <class Range>
  void extend(const Range& items) {
    for (const auto& item : items) push_back(item);
  }

  Item items_[kMaxCount];
  int count_ = 0;
};

using Extents = PerDimension<std::int64_t>;
using Ratios = PerDimension<double>;

inline namespace TENSOR_ISA {

/// Sequence lengths, constructed from a braced list, a range or a tensor.
struct Lengths : IntVector {
  using IntVector::IntVector;
  template <TensorLike X>
  Lengths(const X& lengths) {
    static_assert(detail::kIsInteger<detail::ValueOf<X>>, "tensor: lengths must have an integer dtype.");
    if (lengths.dim() > 1) detail::throw_error("lengths", "expected at most 1 dimension, got shape ", lengths.sizes());
    const auto host = contiguous(to(lengths, kInt64, kCPU));
    IntVector::operator=(detail::IntArrayRef(host.data_ptr(), static_cast<std::size_t>(host.numel())));
  }
};

/// A gradient that `output_mask` does not request is empty.
template <class T, class Backend = Cpu>
struct Gradients {
  Tensor<T, Backend> grad_input, grad_weight, grad_bias;
};

}  // namespace TENSOR_ISA

namespace detail::inline TENSOR_ISA {

template <class X>
using MathOf = MathType<ValueOf<X>>;

template <class X>
auto to_compute_type(const X& x, std::string_view op_name) {
  static_assert(kIsFloating<ValueOf<X>>, "tensor: this op needs a floating-point dtype; convert it with to(dtype).");
  return to_compute_tensor<MathOf<X>>(x, op_name);
}

/// Casts `result` to the dtype T, and copies the dimension names of `input` if the ranks are equal.
template <class T, class Wide, class Backend, class X>
Tensor<T, Backend> cast_result_with_names(Tensor<Wide, Backend> result, const X& input) {
  auto converted = cast_to_result_type<T>(std::move(result));
  if (converted.dim() == input.dim()) copy_names(converted.handle(), input.get_shape_view());
  return converted;
}

template <class Wide, class Backend, class X>
auto to_result_type(Tensor<Wide, Backend> computed, const X& input) {
  return cast_result_with_names<ValueOf<X>>(std::move(computed), input);
}

template <class T, class Wide, class Backend, class X>
Gradients<T, Backend> cast_gradients(Gradients<Wide, Backend> computed, const X& input) {
  return {cast_result_with_names<T>(std::move(computed.grad_input), input),
          cast_to_result_type<T>(std::move(computed.grad_weight)),
          cast_to_result_type<T>(std::move(computed.grad_bias))};
}

/// An optional tensor argument, converted to the compute type T. Accepts a tensor, an expression, a `std::optional` of
/// either, `std::nullopt` or `{}`.
template <class T, class Backend>
struct OptionalTensor : std::optional<Tensor<T, Backend>> {
  OptionalTensor() = default;
  OptionalTensor(std::nullopt_t) {}
  template <TensorLike X>
  OptionalTensor(const X& x) {
    constexpr bool kIsLossless = promote_types(X::scalar_type(), scalar_type_of<T>) == scalar_type_of<T>;
    static_assert(kIsLossless, "tensor: this argument is wider than the input's dtype; convert one with to(dtype).");
    if constexpr (kIsLossless && check_same_backend<Backend, BackendOf<X>>())
      this->emplace(to_compute_tensor<T>(x, "argument"));
  }
  template <TensorLike X>
  OptionalTensor(const std::optional<X>& x) : OptionalTensor(x ? OptionalTensor(*x) : OptionalTensor()) {}

  /// Returns a contiguous tensor, or nothing if the argument is absent. Throws unless its shape is `sizes`.
  OptionalTensor get_checked(IntArrayRef sizes, const char* name, std::string_view op_name) const {
    if (!*this) return {};
    if ((*this)->sizes() != sizes)
      throw_error(op_name, "expected ", name, " of shape ", sizes, ", got ", (*this)->sizes());
    return contiguous(**this);
  }
  OptionalTensor get_channel_vector(std::int64_t channels, const char* name, std::string_view op_name) const {
    return get_checked(Shape(channels), name, op_name);
  }
  const T* data() const { return *this ? (*this)->data_ptr() : nullptr; }
};

/// An optional tensor argument with the compute type and backend of the input X.
template <class X>
using OptionalTensorFor = OptionalTensor<MathOf<X>, BackendOf<X>>;

/// Returns whether `x` has a batch dimension. Throws unless its shape is {[batch,] channels, `rank` spatial sizes}.
inline bool has_batch(const View& x, int rank, std::string_view op_name) {
  if (x.rank != rank + 1 && x.rank != rank + 2)
    throw_error(op_name, "expected ", rank + 1, " dimensions, or ", rank + 2, " with a batch, got shape ",
                x.size_list());
  return x.rank == rank + 2;
}

inline void check_input_min_rank(const View& x, int min_rank, std::string_view op_name) {
  if (x.rank < min_rank) throw_error(op_name, "expected at least ", min_rank, " dimensions, got shape ", x.size_list());
}

inline void check_same_shape(const View& a, const View& b, std::string_view op_name) {
  if (!has_same_sizes(a, b)) throw_error(op_name, "expected equal shapes, got ", a.size_list(), " and ", b.size_list());
}

inline void check_probability(double p, std::string_view op_name) {
  if (!(p >= 0 && p <= 1)) throw_error(op_name, "expected a probability in [0, 1], got ", p);
}

/// Appends dimensions of size 1 to the per-channel tensor `x`, so that it broadcasts along dimension 1 of `rank`.
template <class X>
X unsqueeze_spatial_dims(X x, std::int64_t rank) {
  for (; rank > 2; --rank) unsqueeze_view(x.handle(), -1);
  return x;
}

inline Dims get_non_channel_dims(std::int64_t rank) {
  Shape dims(0);
  for (int d = 2; d < rank; ++d) dims.push_back(d);
  return dims;
}

/// Checks that each index is in [0, `size`), or [-`size`, `size`) with `allow_negative`. A device reports the error at
/// the next synchronization.
template <class I>
void check_index_range(const I& indices, std::int64_t size, std::string_view op_name, bool allow_negative = false) {
  IndexAxis axis{indices.handle(), size, 0, IndexAxis::kAnySize};
  check_indices<BackendOf<I>>({indices.handle(), indices.handle(), {&axis, 1}, allow_negative, op_name});
}

/// Like `check_index_range`, but throws before it returns. For ops that then use `indices` without bounds checks.
template <class I>
void check_index_range_sync(const I& indices, std::int64_t size, std::string_view op_name) {
  check_index_range(indices, size, op_name);
  Engine<BackendOf<I>>::throw_pending_errors(indices.handle(), op_name);
}

template <class I>
auto to_int64_indices(const I& indices, std::string_view op_name) {
  static_assert(kIsInteger<ValueOf<I>>, "tensor: indices and classes have an integer dtype.");
  return contiguous(to_compute_tensor<std::int64_t>(indices, op_name));
}

}  // namespace detail::inline TENSOR_ISA
}  // namespace tensor
