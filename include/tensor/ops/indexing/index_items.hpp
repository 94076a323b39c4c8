// The elements of the index lists of `index` and `index_put_`, with libtorch's syntax.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "tensor/ops/indexing/indexed.hpp"

namespace tensor::indexing {

/// Adds a dimension of size 1, or leaves a bound of a slice open.
inline constexpr std::nullopt_t None = std::nullopt;

/// Stands for all dimensions that the other indices do not consume. The string "..." is equivalent.
struct EllipsisIndexType {};
inline constexpr EllipsisIndexType Ellipsis{};

/// Python's `start:stop:step`.
struct Slice {
  Bound start, stop;
  std::int64_t step;

  Slice(Bound first = {}, Bound end = {}, Bound stride = {}) : start(first), stop(end), step(stride.value_or(1)) {}
};

/// An index that produces a view.
struct BasicIndex {
  enum class Kind : std::uint8_t { NewAxis, Ellipsis, Integer, Slice, IndexTensor, Mask };

  Kind kind;
  /// For `Kind::Integer`, `slice.start` holds the index.
  Slice slice;

  BasicIndex(std::nullopt_t) : kind(Kind::NewAxis) {}
  BasicIndex(EllipsisIndexType) : kind(Kind::Ellipsis) {}
  template <detail::Text T>
  BasicIndex(const T& text) : kind(Kind::Ellipsis) {
    if (std::string_view(text) != "...")
      detail::throw_error("index", "expected '...' as a string index, got '", std::string_view(text), "'");
  }
  template <detail::Integer T>
  BasicIndex(T number) : kind(Kind::Integer), slice(Index(number).value) {}
  template <std::same_as<Slice> T>
  BasicIndex(const T& range) : kind(Kind::Slice), slice(range) {}

 protected:
  explicit BasicIndex(Kind index_kind) : kind(index_kind) {}
};

/// A basic index, a tensor of int32 or int64, a mask, `true` or `false`.
struct TensorIndex : BasicIndex {
  detail::Handle tensor{1};
  bool is_cuda = false;

  template <std::convertible_to<BasicIndex> T>
    requires(!std::is_same_v<T, TensorIndex>)
  TensorIndex(const T& basic) : BasicIndex(basic) {}

  template <TensorLike X, class Isa = detail::NativeIsa>
  TensorIndex(X&& x)
      : BasicIndex(detail::kIsBool<detail::ValueOf<X>> ? Kind::Mask : Kind::IndexTensor),
        tensor(detail::materialize_unnamed(x, "index")),
        is_cuda(x.is_cuda()) {
    if constexpr (!detail::kIsBool<detail::ValueOf<X>>) {
      static_assert(detail::kIsIndexType<detail::ValueOf<X>>,
                    "tensor: an index tensor must have dtype int32, int64 or bool.");
      // As in PyTorch, a 0-d tensor acts as an integer index.
      if (x.dim() == 0) static_cast<BasicIndex&>(*this) = ::tensor::item<std::int64_t>(x);
    }
    detail::mark_if_temporary<X>(x);
  }

  template <std::same_as<bool> T, class Isa = detail::NativeIsa>
  TensorIndex(T flag) : TensorIndex(full(Shape(), flag)) {}
};

/// A non-owning view of a braced list or `std::vector` of indices. It is valid only for the duration of the call.
struct IndexList : std::span<const TensorIndex> {
  IndexList(std::initializer_list<TensorIndex> items) : span(items.begin(), items.size()) {}
  template <std::same_as<std::vector<TensorIndex>> Items>
  IndexList(const Items& items) : span(items) {}
};

}  // namespace tensor::indexing
