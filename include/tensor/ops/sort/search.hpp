// Binary search in sorted rows, as a kernel of the elementwise engine.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/sort/sorting.hpp"

namespace tensor {

/// Which end of a run of equal elements a search returns. It converts from PyTorch's `right` flag, where true is Right.
struct Side {
  enum Value : std::uint8_t { Left, Right } value;
  constexpr Side(Value side) : value(side) {}
  template <std::same_as<bool> T>
  constexpr Side(T right) : value(right ? Right : Left) {}
};

/// Makes a search return int32 instead of int64.
struct OutInt32 {};
inline constexpr OutInt32 kOutInt32{};

namespace detail::inline TENSOR_ISA {

enum class Search : std::uint8_t { Left, Right, Member };

/// The type that elements of type T are compared in.
template <class T>
using ComparisonType = std::conditional_t<sizeof(T) < 4 && !kIsFloating<T>, std::int32_t, MathType<T>>;

/// Binary search in rows of `length` >= 1 elements that are `stride` apart. Only the elements that it reads are
/// converted to `Common`. The lanes search in lockstep, so the latencies of their loads overlap.
template <class Element, class Common, Search Kind>
struct SearchRows {
  static constexpr Description description = Description{.name = "searchsorted", .arguments = {}, .cost = 150};
  using T = ComparisonType<Common>;
  const Element* rows;
  std::int64_t length, stride;

  template <class V>
  TENSOR_LANE static auto is_before(V element, V value) {
    return Kind == Search::Right ? element <= value : element < value;
  }

  template <int N>
  TENSOR_LANE lane::Vec<T, N> load_elements(lane::Vec<std::int64_t, N> offsets) const {
    return lane::cast<T>(lane::round_to<Common>(lane::cast<Common>(lane::gather_elements(rows, offsets))));
  }

  /// `offset` holds the element offset of each value's row.
  template <int N>
  TENSOR_LANE auto apply(lane::Vec<T, N> values, lane::Vec<std::int64_t, N> offset) const {
    lane::Vec<std::int64_t, N> index = 0;
    for (std::int64_t remaining = length; remaining > 1; remaining -= remaining / 2) {
      const auto middle = offset + remaining / 2 * stride;
      const lane::Mask<std::int64_t, N> advances = is_before(load_elements(middle - stride), values);
      offset = lane::select(advances, middle, offset), index = lane::select(advances, index + remaining / 2, index);
    }
    const auto candidate = load_elements(offset);
    if constexpr (Kind == Search::Member)
      return candidate == values;
    else
      return lane::select(lane::isnan(values), length, lane::select(is_before(candidate, values), index + 1, index));
  }
};

/// Returns the element offset of each row of `rows`, in a shape that broadcasts along the last dimension.
template <class X>
auto compute_row_offsets(const X& rows) {
  if (rows.dim() == 1) return new_zeros(rows, {}, kInt64);
  const auto compute_offsets = [&](std::int64_t dim) {
    auto offsets = arange(rows.size(dim), rows.device());
    offsets *= rows.stride(dim);
    while (offsets.dim() < rows.dim() - dim) unsqueeze_(offsets, -1);
    return offsets;
  };
  auto offsets = compute_offsets(0);
  for (std::int64_t dim = 1; dim < rows.dim() - 1; ++dim) offsets = offsets + compute_offsets(dim);
  return offsets;
}

/// Searches the last dimension of `sequence` for `values`. Unless `sequence` is 1-d, their other dimensions must match.
template <Search Kind, class Out, class Sequence, class Values>
auto search_sorted_rows(OptionalOutput optional_output, const Sequence& sequence, const Values& values,
                        std::string_view op_name) {
  using Common = typename decltype(result_type(sequence, values))::type;
  using T = ComparisonType<Common>;
  static_assert(!kIsComplex<T>, "tensor: searching requires an ordered dtype, not a complex one.");
  const std::int64_t length = sequence.size(-1);
  Shape expected_sizes = sequence.sizes();
  expected_sizes[sequence.dim() - 1] = values.dim() > 0 ? values.size(-1) : 1;
  if (sequence.dim() > 1 && values.sizes() != expected_sizes)
    throw_error(op_name, "expected sorted_sequence and values to match in all dimensions except the last, got shapes ",
                sequence.sizes(), " and ", values.sizes());
  if constexpr (!kIsBool<Out>) cast_scalar_checked<Out>(length, op_name);

  Tensor<const ValueOf<Sequence>, BackendOf<Sequence>> rows = materialize(sequence, op_name);
  // A contiguous copy is faster to search, but pays off only with about as many values as sequence elements.
  if (values.numel() >= rows.numel()) rows = contiguous(rows);
  const auto queries = to(to(values, Dtype<Common>()), Dtype<T>());
  auto result = allocate_result_like<Out>(optional_output, values, op_name);
  if (length == 0 || result.numel() == 0) return fill_with_scalar(std::move(result), 0, op_name);
  const auto offsets = compute_row_offsets(rows);
  using Op = SearchRows<ValueOf<Sequence>, Common, Kind>;
  using Call = SignatureOf<Op, decltype(queries), decltype(offsets)>;
  const auto kernel =
      make_apply_node<Out>(Op{rows.data_ptr(), length, rows.stride(-1)}, get_kernel(queries), get_kernel(offsets));
  write(result, assemble_expression<Call>(kernel, op_name, std::make_integer_sequence<int, 2>(), queries, offsets),
        op_name);
  return result;
}

/// Converts a scalar `value` to a 0-d tensor on the device of `x`, with scalar promotion rules. A tensor is unchanged.
template <class X, class Value>
decltype(auto) wrap_scalar_operand(const X& x, const Value& value) {
  if constexpr (TensorLike<Value>)
    return (value);
  else  // An integer outside the range of the dtype must still compare above or below every element.
    return scalar_tensor(value,
                         std::conditional_t<kIsInteger<ValueOf<X>> && kIsInteger<Value> && X::scalar_type() != kUInt64,
                                            Dtype<std::int64_t>, decltype(result_type(x, value))>(),
                         x.device());
}

template <class Option>
concept SearchOption =
    std::convertible_to<const Option&, Side> || std::is_same_v<Option, OutInt32> || TensorLike<Option>;

template <class Sequence, class Values, class... O>
auto searchsorted_into(OptionalOutput optional_output, const Sequence& sequence, const Values& values,
                       const O&... options) {
  constexpr std::string_view kOpName = "searchsorted";
  using Out = std::conditional_t<(std::is_same_v<O, OutInt32> || ...), std::int32_t, std::int64_t>;
  if (sequence.dim() == 0) throw_error(kOpName, "expected sorted_sequence.dim() >= 1, got 0");
  Tensor<const ValueOf<Sequence>, BackendOf<Sequence>> rows = materialize(sequence, kOpName);
  Side side = Side::Left;
  [[maybe_unused]] const auto read_option = [&]<class OptionType>([[maybe_unused]] const OptionType& option) {
    if constexpr (std::convertible_to<const OptionType&, Side>) side = option;
    if constexpr (TensorLike<OptionType>) {
      if (option.sizes() != rows.sizes())
        throw_error(kOpName, "expected a sorter of the sequence's shape ", rows.sizes(), ", got ", option.sizes());
      rows = gather(rows, -1, option);
    }
  };
  (read_option(options), ...);
  const auto& queries = wrap_scalar_operand(sequence, values);
  return side.value == Side::Right ? search_sorted_rows<Search::Right, Out>(optional_output, rows, queries, kOpName)
                                   : search_sorted_rows<Search::Left, Out>(optional_output, rows, queries, kOpName);
}

template <class Values, class Boundaries, class... O>
auto bucketize_into(OptionalOutput optional_output, const Values& input, const Boundaries& boundaries,
                    const O&... options) {
  if (boundaries.dim() != 1) throw_error("bucketize", "expected 1-d boundaries, got shape ", boundaries.sizes());
  return searchsorted_into(optional_output, boundaries, input, options...);
}

/// Tests integers for membership in a lookup table with one entry per value in [`low`, `high`].
struct MembershipTable {
  static constexpr Description description{.name = "isin", .arguments = {}, .cost = 16};
  const std::int32_t* table;
  std::int64_t low, high;

  template <class V>
  TENSOR_LANE auto apply(V x) const {
    const auto is_inside = (x >= low) & (x <= high);
    return is_inside & decltype(is_inside)(lane::gather(table, lane::select(is_inside, x - low, 0)) != 0);
  }
};

/// Tests each of `elements` for membership in the sorted vector `members`. Integer members within a narrow range use a
/// lookup table instead of a binary search.
template <class Members, class Elements>
auto find_members(OptionalOutput optional_output, const Members& members, const Elements& elements) {
  constexpr ScalarType kCommon = decltype(result_type(members, elements))();
  if constexpr (kIsInteger<tensor::TypeOf<kCommon>> && kCommon != kUInt64) {
    const auto get_member = [&](int i) { return members.numel() == 0 ? 0 : item<std::int64_t>(select(members, 0, i)); };
    const std::int64_t low = get_member(0), high = get_member(-1);
    if (static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) <
        static_cast<std::uint64_t>(elements.numel() / 4)) {
      const auto table = index_fill_(new_zeros(members, {high - low + 1}, kInt32), 0, to(members, kInt64) - low, 1);
      auto result = allocate_result_like<bool>(optional_output, elements, "isin");
      const MembershipTable lookup{table.data_ptr(), low, high};
      write_kernel(result, make_apply_node<bool>(lookup, make_cast_node<std::int64_t>(get_kernel(elements))),
                   get_statement_inputs(elements, "isin"), "isin");
      return result;
    }
  }
  return search_sorted_rows<Search::Member, bool>(optional_output, members, elements, "isin");
}

template <class Elements, class TestElements>
auto isin_into(OptionalOutput optional_output, const Elements& elements, const TestElements& test_elements,
               Flag /*assume_unique*/, Flag invert) {
  if constexpr (!TensorLike<Elements>) {
    return isin_into(optional_output, wrap_scalar_operand(test_elements, elements), test_elements, false, invert);
  } else {
    const auto members = sort_along_dim(flatten_in_memory_order(wrap_scalar_operand(elements, test_elements), "isin"),
                                        0, false, SortOutputs::Values, "isin")
                             .values;
    auto result = find_members(optional_output, members, elements);
    if (invert) logical_not_(result);
    return result;
  }
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns the insertion index of each value in the last dimension of `sorted_sequence`. The options, in any order, are
/// a Side or `right`, kOutInt32, and a sorter: a tensor of the indices that sort the sequence.
TENSOR_STRUCTURED_OP((TensorLike Sequence, detail::TensorOrScalar Values, detail::SearchOption... O), searchsorted,
                     (const Sequence& sorted_sequence, const Values& values, const O&... options), sorted_sequence,
                     values, options...)

/// Like `searchsorted` with the arguments swapped, for 1-d `boundaries`.
TENSOR_STRUCTURED_OP((detail::TensorOrScalar Values, TensorLike Boundaries, detail::SearchOption... O), bucketize,
                     (const Values& input, const Boundaries& boundaries, const O&... options), input, boundaries,
                     options...)

/// Returns whether each of `elements` occurs in `test_elements`. One of the two may be a scalar.
TENSOR_STRUCTURED_OP((detail::TensorOrScalar Elements, detail::TensorOrScalar TestElements), isin,
                     (const Elements& elements, const TestElements& test_elements, Flag assume_unique = false,
                      Flag invert = false),
                     elements, test_elements, assume_unique, invert)

}  // namespace TENSOR_ISA
}  // namespace tensor
