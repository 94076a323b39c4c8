// The rules for dimension names, following PyTorch's named tensors. Callers test `View::named` first, so that unnamed
// tensors never run this code.
#pragma once

#include <string>
#include <string_view>

#include "tensor/plan/geometry.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A temporary list of names, where an empty name is None. It does not own the strings.
struct NameList {
  int count = 0;
  std::string_view items[kMaxRank];

  NameList() = default;
  explicit NameList(const View& view) : count(view.rank) {
    for (int d = 0; d < count; ++d) items[d] = view.name(d);
  }
  template <std::same_as<Names> List>
  explicit NameList(const List& names) {
    for (const Dimname& name : names) push_back(name.str());
  }

  void push_back(std::string_view name) {
    if (count == kMaxRank) throw_error("names", "a tensor has at most ", kMaxRank, " dimensions");
    items[count++] = name;
  }
  /// Returns the index of `name`, or -1 if it is absent or None.
  int find(std::string_view name) const {
    for (int d = 0; d < count && !name.empty(); ++d) {
      if (items[d] == name) return d;
    }
    return -1;
  }
  std::string_view get_from_end(int reverse_index) const {
    return reverse_index <= count ? items[count - reverse_index] : std::string_view();
  }
  std::string text() const { return format_names(items, count); }
};

inline constexpr std::string_view kEllipsisName = "...";

TENSOR_COLD void set_names(View& view, const NameList& names, std::string_view op_name) {
  if (names.count != view.rank)
    throw_error(op_name, "expected one name per dimension of the shape ", view.size_list(), ", got the names ",
                names.text());
  if (names.find(kEllipsisName) >= 0) throw_error(op_name, "'...' is not a name");
  for (int d = 0; d < names.count; ++d) {
    if (!names.items[d].empty() && names.find(names.items[d]) != d)
      throw_error(op_name, "'", names.items[d], "' appears twice in the names ", names.text());
  }
  set_extended_geometry(view, view.size_list(), view.strides(), names.items);
}

TENSOR_COLD void replace_names(View& view, const View& source) { set_names(view, NameList(source), "names"); }

/// Copies the names of `source`, if it has any, to `result`, which has the same rank.
inline void copy_names(View& result, const View& source) {
  if (source.named) replace_names(result, source);
}

/// Unifies `a` and `b`, aligned at the last dimension as in broadcasting. Names match if they are equal or one is None.
TENSOR_COLD NameList unify_name_lists(const NameList& a, const NameList& b, std::string_view op_name) {
  NameList names;
  for (int reverse_index = a.count > b.count ? a.count : b.count; reverse_index > 0; --reverse_index) {
    const std::string_view first = a.get_from_end(reverse_index), second = b.get_from_end(reverse_index);
    const std::string_view name = first.empty() ? second : first;
    if (!second.empty() && second != name) {
      throw_error(op_name, "the names ", a.text(), " and ", b.text(), " do not match: '", first, "' != '", second,
                  "' in dimension ", -reverse_index);
    }
    if (names.find(name) >= 0) {
      throw_error(op_name, "the names ", a.text(), " and ", b.text(), " have '", name,
                  "' in different dimensions; use align_as");
    }
    names.push_back(name);
  }
  return names;
}

TENSOR_COLD void check_names_match(const View& a, const View& b, std::string_view op_name) {
  unify_name_lists(NameList(a), NameList(b), op_name);
}

/// Unifies the names of `view` with those of `other`, which broadcasts to it.
TENSOR_COLD void unify_names(View& view, const View& other, std::string_view op_name) {
  set_names(view, unify_name_lists(NameList(view), NameList(other), op_name), op_name);
}

/// Throws unless the named tensor `out` has the same names as `result`.
TENSOR_COLD void check_output_names(const View& out, const View& result, std::string_view op_name) {
  const std::string actual = NameList(out).text(), expected = NameList(result).text();
  if (actual != expected)
    throw_error(op_name, "the result has the names ", expected, ", but the destination has ", actual);
}

/// Copies the names of the dimensions of `input` that the reduction keeps to `result`.
TENSOR_COLD void copy_remaining_names(View& result, const View& input, DimSet reduced) {
  NameList names;
  for (int d = 0; d < input.rank; ++d) {
    if (result.rank == input.rank || !contains(reduced, d)) names.push_back(input.name(d));
  }
  set_names(result, names, "names");
}

/// Replaces a "..." in `requested` with the names that `view` has for the dimensions that it covers.
TENSOR_COLD NameList expand_name_ellipsis(const NameList& requested, const View& view) {
  const int ellipsis_index = requested.find(kEllipsisName);
  NameList names;
  for (int i = 0; i < requested.count; ++i) {
    if (i != ellipsis_index) names.push_back(requested.items[i]);
    for (int d = ellipsis_index; i == ellipsis_index && d <= ellipsis_index + view.rank - requested.count; ++d)
      names.push_back(view.name(d));
  }
  return names;
}

TENSOR_COLD void refine_view(View& view, const NameList& requested) {
  const NameList names = expand_name_ellipsis(requested, view);
  for (int d = 0; d < view.rank && names.count == view.rank; ++d) {
    if (!view.name(d).empty() && view.name(d) != names.items[d]) {
      throw_error("refine_names", "the names ", NameList(view).text(), " cannot be refined to ", names.text(),
                  ", since dimension ", d, " is already named '", view.name(d), "'; use rename");
    }
  }
  set_names(view, names, "refine_names");
}

/// Permutes `view` to the names in `order`, and inserts a dimension of size 1 for each new name. "..." stands for all
/// unlisted dimensions. Without it, an unnamed dimension must keep its index, counted from the last.
TENSOR_COLD void align_view(View& view, const NameList& order, std::string_view op_name) {
  const NameList current_names(view);
  const int ellipsis_index = order.find(kEllipsisName);
  Geometry next(view, op_name);
  NameList names;
  int kept_count = 0;
  const auto append_dim = [&](int d, std::string_view name) {
    d >= 0 ? next.keep(d) : next.add(1, 1);
    kept_count += d >= 0 ? 1 : 0;
    names.push_back(name);
  };
  for (int i = 0; i < order.count; ++i) {
    if (i == ellipsis_index) {
      for (int d = 0; d < view.rank; ++d) {
        if (order.find(current_names.items[d]) < 0) append_dim(d, current_names.items[d]);
      }
    } else if (!order.items[i].empty()) {
      append_dim(current_names.find(order.items[i]), order.items[i]);
    } else {
      if (ellipsis_index >= 0) throw_error(op_name, "the order ", order.text(), " cannot have both None and '...'");
      const int d = i + view.rank - order.count;
      append_dim(d >= 0 && current_names.items[d].empty() ? d : -1, {});
    }
  }
  if (kept_count < view.rank)
    throw_error(op_name, "the order ", order.text(), " omits some of the dimensions ", current_names.text());
  const Handle name_owner(view);
  next.commit();
  set_names(view, names, op_name);
}

}  // namespace tensor::detail::inline TENSOR_ISA
