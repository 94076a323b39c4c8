// Concatenation and stacking. An expression among the inputs is evaluated directly into its slice of the result.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/dispatch/cache_blocking.hpp"
#include "tensor/dispatch/structured.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// One input, and its range along the concatenated dimension of the result.
struct JoinPart {
  const Statement* statement;
  std::int64_t start, length;

  const View& view() const { return statement->inputs.views[0]; }
};

template <class Backend>
class Concatenation {
 public:
  /// Inputs of rank below `min_rank` get leading dimensions of size 1. If `is_stack`, `dim` is a new dimension.
  template <class Items>
  Concatenation(const Items& items, int min_rank, bool is_stack, std::string_view op_name)
      : min_rank_(min_rank), is_stack_(is_stack), op_name_(op_name) {
    parts_.reserve(items.size());
    for (const auto& item : items) parts_.push_back({&item.statement, 0, 1});
  }

  TENSOR_OUTLINE Handle run(const OutputAllocator<Backend>& allocator, Dim dim) {
    if (!is_stack_ && min_rank_ == 0) skip_empty_vectors();
    // Carries the result's rank and names. Its elements are not used.
    Handle prototype(parts_.front().view());
    while (prototype.rank < min_rank_) unsqueeze_view(prototype, 0);
    for (const JoinPart& part : parts_) {
      if (get_rank(part) != prototype.rank) throw_incompatible_shape(part, "the same number of dimensions");
      if (part.view().named) unify_names(prototype, part.view(), op_name_);
    }
    if (!is_stack_ && prototype.rank == 0) throw_error(op_name_, "0-d tensors cannot be concatenated; use stack");
    if (parts_.size() == 1 && is_empty_vector(prototype) && !is_stack_) dim = 0;
    dim_ = is_stack_ ? dim.resolve(prototype.rank + 1, op_name_) : dim.resolve(prototype, op_name_);
    const std::int64_t length = assign_ranges(prototype);
    if (is_stack_) unsqueeze_view(prototype, dim_);

    Shape sizes = prototype.size_list();
    sizes[dim_] = length;
    Handle result = allocator.result(sizes, prototype, choose_memory_format());
    if (result.numel != 0) write_result(result);
    copy_names(result, prototype);
    return result;
  }

 private:
  static bool is_empty_vector(const View& view) { return view.rank == 1 && view.numel == 0; }
  int get_rank(const JoinPart& part) const { return static_cast<int>(max_int64(part.view().rank, min_rank_)); }

  [[noreturn]] void throw_incompatible_shape(const JoinPart& part, std::string_view requirement) const {
    throw_error(op_name_, "expected tensors with ", requirement, ", got shapes ", parts_.front().view().size_list(),
                " and ", part.view().size_list());
  }

  /// As in PyTorch, an empty 1-d tensor is compatible with any shape, so that it can be an accumulator's initial value.
  void skip_empty_vectors() {
    const JoinPart first = parts_.front();
    std::erase_if(parts_, [](const JoinPart& part) { return is_empty_vector(part.view()); });
    if (parts_.empty()) parts_.push_back(first);
  }

  /// Checks the shapes, sets `start` and `length` of each part, and returns the total length.
  std::int64_t assign_ranges(const View& prototype) {
    std::int64_t length = 0;
    for (JoinPart& part : parts_) {
      for (int d = 0, part_dim = part.view().rank - prototype.rank; d < prototype.rank; ++d, ++part_dim) {
        const std::int64_t size = part_dim >= 0 ? part.view().sizes()[part_dim] : 1;
        if (d == dim_ && !is_stack_)
          part.length = size;
        else if (size != prototype.sizes()[d])
          throw_incompatible_shape(part, is_stack_ ? "the same shape" : "the same sizes in all other dimensions");
      }
      part.start = length;
      if (__builtin_add_overflow(length, part.length, &length))
        throw_error(op_name_, "the result is too large: the size of dimension ", dim_, " overflows int64");
    }
    return length;
  }

  MemoryFormat choose_memory_format() const {
    MemoryFormat format = is_stack_ ? MemoryFormat::Contiguous : suggest_memory_format(parts_.front().view());
    for (const JoinPart& part : parts_)
      format = is_contiguous_in(part.view(), format) ? format : MemoryFormat::Contiguous;
    return format;
  }

  Handle get_destination(const View& result, const JoinPart& part) const {
    Handle destination(result);
    is_stack_ ? select_view(destination, dim_, part.start) : narrow_view(destination, dim_, part.start, part.length);
    return destination;
  }

  void write_result(const View& result) const {
    constexpr int kCost = 4;
    constexpr std::int64_t kShortRunBytes = 1024;
    const auto count = static_cast<std::int64_t>(parts_.size());
    const std::int64_t bytes = result.numel * result.element_size;
    int outer = 0;
    while (outer < dim_ && result.sizes()[outer] == 1) ++outer;
    std::int64_t max_length = 0;
    for (const JoinPart& part : parts_) max_length = max_int64(max_length, part.length);

    if (Engine<Backend>::kUsesCacheBlocking && outer < dim_ && !result.has_heap_shape() &&
        max_length * result.strides()[dim_] * result.element_size < kShortRunBytes) {
      // The parts share cache lines, so each slab receives all of its parts before the next slab starts.
      const std::int64_t slice_count = result.sizes()[outer];
      Engine<Backend>::for_each_slab(slice_count, bytes / slice_count, kCost,
                                     [&](std::int64_t begin, std::int64_t end) {
                                       const View slab = borrow_slab(result, outer, result.rank, begin, end);
                                       for (const JoinPart& part : parts_)
                                         run_on_slab(*part.statement, get_destination(slab, part), outer, begin, end);
                                     });
    } else {
      const auto write_parts = [&](std::int64_t begin, std::int64_t end) {
        for (const JoinPart& part : std::span(parts_.data() + begin, parts_.data() + end))
          part.statement->run(get_destination(result, part));
      };
      // Many small parts are distributed over the threads. Otherwise, each part is parallelized on its own.
      const bool has_small_parts = 16 * max_length <= result.sizes()[dim_] && bytes >= count;
      has_small_parts ? Engine<Backend>::for_each_slab(count, bytes / count, kCost, write_parts)
                      : write_parts(0, count);
    }
  }

  int min_rank_, dim_ = 0;
  bool is_stack_;
  std::string_view op_name_;
  std::vector<JoinPart> parts_;
};

template <class List>
auto join_tensors(OptionalOutput optional_output, const List& tensors, Dim dim, int min_rank, bool is_stack,
                  std::string_view op_name) {
  return visit_list_items(tensors, op_name, [&]<class Item>(std::span<const Item> items) {
    return ResultLike<Item>(Concatenation<BackendOf<Item>>(items, min_rank, is_stack, op_name)
                                .run(make_output_allocator<Item>(op_name, optional_output), dim));
  });
}

template <class List>
auto cat_into(OptionalOutput optional_output, const List& tensors, Dim dim) {
  return join_tensors(optional_output, tensors, dim, 0, false, "cat");
}

template <class List>
auto stack_into(OptionalOutput optional_output, const List& tensors, Dim dim) {
  return join_tensors(optional_output, tensors, dim, 0, true, "stack");
}

template <class List>
auto hstack_into(OptionalOutput optional_output, const List& tensors) {
  const int rank =
      visit_list_items(tensors, "hstack", [](auto items) { return items[0].statement.inputs.views[0].rank; });
  return join_tensors(optional_output, tensors, rank > 1 ? 1 : 0, 1, false, "hstack");
}

template <class List>
auto vstack_into(OptionalOutput optional_output, const List& tensors) {
  return join_tensors(optional_output, tensors, 0, 2, false, "vstack");
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

#define TENSOR_JOINING_OP(name, parameters, ...)                                 \
  TENSOR_STRUCTURED_OP((detail::TensorList List), name, parameters, __VA_ARGS__) \
  TENSOR_LIST_FORMS(name)                                                        \
  TENSOR_ALL_BRACES(TENSOR_BRACED_OUT_FUNCTION, name##_out)

/// Concatenates `tensors` along the existing dimension `dim`.
TENSOR_JOINING_OP(cat, (const List& tensors, Dim dim = 0), tensors, dim)
/// Concatenates `tensors`, which have equal shapes, along the new dimension `dim`.
TENSOR_JOINING_OP(stack, (const List& tensors, Dim dim = 0), tensors, dim)
/// Concatenates along dimension 1, or along dimension 0 for 0-d and 1-d tensors.
TENSOR_JOINING_OP(hstack, (const List& tensors), tensors)
/// Concatenates along dimension 0. A 0-d or 1-d tensor is one row.
TENSOR_JOINING_OP(vstack, (const List& tensors), tensors)

#undef TENSOR_JOINING_OP

}  // namespace TENSOR_ISA
}  // namespace tensor
