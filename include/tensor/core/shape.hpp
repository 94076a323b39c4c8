// The parameter types for sizes, indices and flags.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <ostream>
#include <vector>

#include "tensor/core/error.hpp"

namespace tensor {

inline constexpr int kMaxRank = 64;

namespace detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// A tensor has iterators, but is never treated as a list of sizes or dimensions.
template <class Range>
concept PlainRange = !requires { Range::is_lazy; };

template <class Range>
concept IntegerRange = PlainRange<Range> && requires(const Range& range) {
  requires Integer<std::remove_cvref_t<decltype(*range.begin())>>;
  range.end();
};

}  // namespace detail

/// A size, stride or index given as any integer type, so that `{v.size(), 3}` is not a narrowing error.
struct Index {
  std::int64_t value;
  template <detail::Integer T>
  constexpr Index(T number) : value(static_cast<std::int64_t>(number)) {}
  constexpr operator std::int64_t() const { return value; }
};

/// A bool parameter that rejects numbers, so that `0` is always a dimension.
struct Flag {
  bool value;
  template <std::same_as<bool> T>
  constexpr Flag(T flag) : value(flag) {}
  constexpr operator bool() const { return value; }
};

namespace detail {

/// The read-only interface that Shape and IntArrayRef share.
template <class Self>
class IntList {
 public:
  static constexpr bool is_int_list = true;

  const std::int64_t* begin() const { return self().data(); }
  const std::int64_t* end() const { return begin() + self().size(); }
  bool empty() const { return self().size() == 0; }
  std::int64_t operator[](Index i) const { return begin()[i.value]; }
  std::int64_t front() const { return *begin(); }
  std::int64_t back() const { return end()[-1]; }
  std::vector<std::int64_t> vec() const { return {begin(), end()}; }

  friend std::ostream& operator<<(std::ostream& out, const Self& list) {
    std::string text;
    append(text, list);
    return out << text;
  }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

/// One template for both orders, which C++20 would otherwise find ambiguous between two kinds of list.
template <IntegerRange A, IntegerRange B>
  requires(
      requires { A::is_int_list; } || requires { B::is_int_list; })
bool operator==(const A& list, const B& other) {
  auto position = list.begin();
  for (const auto item : other) {
    if (position == list.end() || static_cast<std::int64_t>(*position) != static_cast<std::int64_t>(item)) return false;
    ++position;
  }
  return position == list.end();
}

/// Sizes or strides that are stored elsewhere, for parameters.
class IntArrayRef : public IntList<IntArrayRef> {
 public:
  IntArrayRef(const std::int64_t* values, std::size_t count) : values_(values), count_(count) {}
  const std::int64_t* data() const { return values_; }
  std::size_t size() const { return count_; }

 private:
  const std::int64_t* values_;
  std::size_t count_;
};

}  // namespace detail

/// Up to `kMaxRank` sizes or strides, held by value and never on the heap. Made from braces, one number or a range.
class Shape : public detail::IntList<Shape> {
 public:
  Shape() {}  // NOLINT(modernize-use-equals-default): `{}` must not clear the whole array
  Shape(std::initializer_list<Index> values) { extend(values); }
  template <detail::Integer T>
  Shape(T value) {
    push_back(static_cast<std::int64_t>(value));
  }
  template <detail::IntegerRange Range>
  Shape(const Range& values) {
    extend(values);
  }
  Shape(const Shape& other) : IntList() { extend(other); }
  Shape& operator=(const Shape& other) {
    if (this == &other) return *this;
    count_ = other.count_;
    for (std::size_t i = 0; i < count_; ++i) values_[i] = other.values_[i];
    return *this;
  }
  ~Shape() = default;

  const std::int64_t* data() const& { return values_; }
  /// The pointer would dangle.
  void data() const&& = delete;
  std::size_t size() const { return count_; }

  const std::int64_t* begin() const& { return values_; }
  const std::int64_t* end() const& { return values_ + count_; }
  // These compare by index, so that `x.sizes().begin()` and `x.sizes().end()` form a range across two temporaries.
  auto begin() const&& { return std::counted_iterator(begin(), end() - begin()); }
  auto end() const&& { return std::counted_iterator(end(), 0); }

  std::int64_t operator[](Index i) const& { return values_[i.value]; }
  std::int64_t& operator[](Index i) & { return values_[i.value]; }
  operator detail::IntArrayRef() const { return {values_, count_}; }

  void push_back(std::int64_t value) {
    if (count_ == kMaxRank) detail::throw_error("shape", "a tensor has at most ", kMaxRank, " dimensions");
    values_[count_++] = value;
  }

 private:
  template <class Range>
  void extend(const Range& values) {
    for (const auto value : values) push_back(static_cast<std::int64_t>(value));
  }

  std::size_t count_ = 0;
  std::int64_t values_[kMaxRank];
};

/// Any number of integers, such as the sizes of pieces. Made from braces or a range.
class IntVector : public detail::IntList<IntVector> {
 public:
  IntVector() = default;
  IntVector(std::initializer_list<Index> values) : values_(values.begin(), values.end()) {}
  template <detail::IntegerRange Range>
  IntVector(const Range& values) : values_(values.begin(), values.end()) {}

  const std::int64_t* data() const { return values_.data(); }
  std::size_t size() const { return values_.size(); }
  operator detail::IntArrayRef() const { return {data(), size()}; }

 private:
  std::vector<std::int64_t> values_;
};

/// The start or the end of a slice; `{}` and `std::nullopt` leave that end open.
using Bound = std::optional<std::int64_t>;

}  // namespace tensor
