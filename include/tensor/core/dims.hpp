// The parameter types for dimensions, which accept indices or names.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "tensor/core/handle.hpp"
#include "tensor/core/names.hpp"

namespace tensor {

/// One dimension: its name, or its index, which counts from the end if it is negative. Like a
/// `std::string_view`, it refers to the name's text.
class Dim {
 public:
  template <detail::Integer T>
  constexpr Dim(T index) : name_(nullptr), number_(static_cast<std::int64_t>(index)) {}
  template <detail::Text T>
  constexpr Dim(const T& name)
      : name_(std::string_view(name).empty() ? "" : std::string_view(name).data()),
        number_(static_cast<std::int64_t>(std::string_view(name).size())) {}
  Dim(const Dimname& name) : Dim(name.str()) {}

  bool is_number(std::int64_t index) const { return name_ == nullptr && number_ == index; }

  /// Returns the dimension's index in `view`. As in PyTorch, a 0-d tensor accepts 0 and -1.
  int resolve(const detail::View& view, std::string_view op_name) const {
    return name_ == nullptr ? resolve(view.rank, op_name) : detail::find_dimension_by_name(view, name(), op_name);
  }

  /// Returns an index in [0, `rank`), for a dimension that does not exist yet.
  int resolve(int rank, std::string_view op_name) const {
    if (name_ != nullptr)
      detail::throw_error(op_name, "expected an index for a new dimension, got the name '", name(), "'");
    const std::int64_t bound = rank > 0 ? rank : 1;
    if (number_ < -bound || number_ >= bound) {
      detail::throw_error<IndexError>(op_name, "dimension ", number_, " is out of range [", -bound, ", ", bound - 1,
                                      "]");
    }
    return static_cast<int>(number_ < 0 ? number_ + bound : number_);
  }

 private:
  friend class Dims;
  Dim() = default;
  std::string_view name() const { return {name_, static_cast<std::size_t>(number_)}; }

  const char* name_;
  /// The index, or the length of the name.
  std::int64_t number_;
};

/// Bit d stands for dimension d.
using DimSet = std::uint64_t;

namespace detail {

constexpr bool contains(DimSet set, int d) { return (set >> d & 1) != 0; }
constexpr DimSet get_leading_dim_set(int count) { return count == kMaxRank ? ~DimSet{0} : (DimSet{1} << count) - 1; }

inline int resolve_existing_dim(const View& view, Dim dim, std::string_view op_name) {
  if (view.rank == 0) throw_error<IndexError>(op_name, "a 0-d tensor has no dimensions");
  return dim.resolve(view, op_name);
}

}  // namespace detail

/// Several dimensions: `1`, `{0, "C"}` or a range. `std::nullopt` means every one, as `{}` does in a reduction.
class Dims {
 public:
  Dims() {}  // NOLINT(modernize-use-equals-default): as for Shape
  Dims(std::nullopt_t) : is_absent_(true) {}
  Dims(std::initializer_list<Dim> dims) { extend(dims); }
  template <std::convertible_to<Dim> T>
  Dims(const T& dim) {
    push_back(dim);
  }
  template <detail::PlainRange Range>
    requires(!std::convertible_to<Range, Dim>) && requires(const Range& dims) { Dim(*dims.begin()); }
  Dims(const Range& dims) {
    extend(dims);
  }
  Dims(const Dims& other) : is_absent_(other.is_absent_) { extend(other); }
  Dims& operator=(const Dims&) = default;
  ~Dims() = default;

  int size() const { return count_; }
  bool is_empty_list() const { return count_ == 0 && !is_absent_; }
  Dim operator[](int i) const { return dims_[i]; }
  const Dim* begin() const { return dims_; }
  const Dim* end() const { return dims_ + count_; }

  /// Returns the listed dimensions of `view`. Throws if one is listed twice.
  DimSet resolve(const detail::View& view, std::string_view op_name) const {
    DimSet set = is_absent_ ? ~DimSet{0} : 0;
    for (const Dim dim : *this) {
      const int d = dim.resolve(view, op_name);
      if (detail::contains(set, d)) detail::throw_error(op_name, "dimension ", d, " appears twice");
      set |= DimSet{1} << d;
    }
    return set & detail::get_leading_dim_set(view.rank);
  }

  DimSet resolve_or_all(const detail::View& view, std::string_view op_name) const {
    return count_ == 0 ? detail::get_leading_dim_set(view.rank) : resolve(view, op_name);
  }

 private:
  void push_back(Dim dim) {
    if (count_ == kMaxRank) detail::throw_error("dims", "expected at most ", kMaxRank, " dimensions, got more");
    dims_[count_++] = dim;
  }
  template <class Range>
  void extend(const Range& dims) {
    for (const auto& dim : dims) push_back(dim);
  }

  int count_ = 0;
  bool is_absent_ = false;
  Dim dims_[kMaxRank];
};

}  // namespace tensor
