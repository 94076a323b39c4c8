// Builds a view's new sizes and strides, dimension by dimension. Dimension names are propagated.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/core/dims.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class Geometry {
 public:
  static constexpr int kUnnamed = -1;

  /// `view` owns a storage reference, and is not modified until `commit`.
  Geometry(View& view, std::string_view op_name) : view_(view), op_name_(op_name) {}

  int rank() const { return rank_; }
  IntArrayRef sizes() const { return {sizes_, static_cast<std::size_t>(rank_)}; }

  void add(std::int64_t size, std::int64_t stride, int name_source_dim = kUnnamed) {
    if (rank_ == kMaxRank) throw_error(op_name_, "a tensor has at most ", kMaxRank, " dimensions");
    sizes_[rank_] = size;
    strides_[rank_] = stride;
    name_source_dims_[rank_++] = name_source_dim;
  }

  /// Appends a dimension of size 1, with the stride that PyTorch uses when it inserts one before dimension `d`.
  void add_unit_dim_before(int d) { add(1, d < view_.rank ? view_.sizes()[d] * view_.strides()[d] : 1); }

  void keep(int d) { add(view_.sizes()[d], view_.strides()[d], d); }
  void keep(int begin, int end) {
    for (int d = begin; d < end; ++d) keep(d);
  }

  void commit() {
    if (view_.named) return commit_with_names();
    set_geometry(view_, sizes(), strides_);
  }

 private:
  TENSOR_COLD void commit_with_names() {
    std::string_view names[kMaxRank];
    for (int d = 0; d < rank_; ++d) {
      if (name_source_dims_[d] != kUnnamed) names[d] = view_.name(name_source_dims_[d]);
    }
    set_extended_geometry(view_, sizes(), strides_, names);
  }

  View& view_;
  std::string_view op_name_;
  int rank_ = 0;
  std::int64_t sizes_[kMaxRank], strides_[kMaxRank];
  int name_source_dims_[kMaxRank];
};

}  // namespace tensor::detail::inline TENSOR_ISA
