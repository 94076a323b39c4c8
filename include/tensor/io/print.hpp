// `out << x`, in the format of NumPy's print.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "tensor/io/float_text.hpp"
#include "tensor/io/part.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The text of each printed element, in order.
using Cells = std::vector<std::string>;

TENSOR_COLD Cells format_integer_cells(const View& values, ScalarType type, bool is_scalar) {
  Cells cells(static_cast<std::size_t>(values.numel));
  std::size_t width = type == ScalarType::Bool && !is_scalar ? 5 : 0;
  const std::byte* element = values.data;
  for (std::string& cell : cells) {
    visit(type, [&]<class T>(Dtype<T>) {
      if constexpr (kIsBool<T>) cell = *element != std::byte{0} ? "True" : "False";
      if constexpr (kIsInteger<T>) {
        using Widest = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
        cell = std::to_string(Widest{*reinterpret_cast<const T*>(element)});
      }
    });
    element += values.element_size;
    if (cell.size() > width) width = cell.size();
  }
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
  return cells;
}

TENSOR_COLD std::string format_complex_scalar(double real, double imag, ScalarType type) {
  std::string imag_text = format_float_scalar(imag, type, "") + 'j';
  if (bit_cast_value<std::uint64_t>(real) == 0) return imag_text;
  return '(' + format_float_scalar(real, type, "") + add_explicit_sign(imag_text) + ')';
}

/// Formats the elements of a real or complex floating-point dtype.
TENSOR_COLD Cells format_float_cells(const View& values, ScalarType element_type, bool is_scalar) {
  const ScalarType type = real_type(element_type);
  const std::size_t count = static_cast<std::size_t>(values.numel), component_count = is_complex(element_type) ? 2 : 1;
  std::vector<double> numbers(count * component_count);
  visit(type, [&]<class T>(Dtype<T>) {
    if constexpr (kIsFloating<T>) {
      for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = reinterpret_cast<const T*>(values.data)[i];
    }
  });

  Cells cells(count);
  if (is_scalar) {
    cells[0] = component_count == 1 ? format_float_scalar(numbers[0], type, ".0")
                                    : format_complex_scalar(numbers[0], numbers[1], type);
    return cells;
  }
  for (std::size_t component = 0; component < component_count; ++component) {
    const FloatFormatter formatter(&numbers[component], count, component_count, type, component == 1);
    for (std::size_t i = 0; i < count; ++i)
      cells[i] += formatter.format_value(numbers[i * component_count + component], component == 1 ? "j" : "");
  }
  return cells;
}

/// Selects the elements to print, and arranges their text in brackets and lines.
class PrintLayout {
 public:
  explicit PrintLayout(const View& view) : view_(view) {}

  TENSOR_COLD TensorRegion get_printed_region() const {
    TensorRegion region;
    for (int d = 0; d < view_.rank; ++d) {
      region.start.push_back(0);
      if (is_summarized(d)) region.add_axis(d, 2, view_.sizes()[d] - kEdgeItems);
      region.add_axis(d, is_summarized(d) ? kEdgeItems : view_.sizes()[d]);
    }
    return region;
  }

  /// Appends dimension `d` and the inner dimensions to `text`, and advances `cell` past their elements.
  TENSOR_COLD void append_block(std::string& text, int d, const std::string*& cell) const {
    const auto indent = static_cast<std::size_t>(d) + 1, rank = static_cast<std::size_t>(view_.rank);
    const std::int64_t item_count = is_summarized(d) ? 2 * kEdgeItems + 1 : view_.sizes()[d];
    text += '[';
    for (std::int64_t i = 0; i < item_count; ++i) {
      const bool is_ellipsis = is_summarized(d) && i == kEdgeItems;
      if (indent < rank) {
        if (i > 0) text.append(rank - indent, '\n').append(indent, ' ');
        if (is_ellipsis)
          text += kEllipsis;
        else
          append_block(text, d + 1, cell);
        continue;
      }
      const std::string_view word = is_ellipsis ? kEllipsis : std::string_view(*cell++);
      if (i > 0) text += ' ';
      // Every line reserves space for all the closing brackets.
      const std::size_t column = text.size() - (text.rfind('\n') + 1);
      if (i > 0 && column + word.size() + rank > kLineWidth) {
        text.resize(text.find_last_not_of(' ') + 1);
        text.append(1, '\n').append(indent, ' ');
      }
      text += word;
    }
    text += ']';
  }

 private:
  static constexpr std::int64_t kSummaryThreshold = 1000;
  static constexpr std::int64_t kEdgeItems = 3;
  static constexpr std::size_t kLineWidth = 75;
  static constexpr std::string_view kEllipsis = "...";

  bool is_summarized(int d) const { return view_.numel > kSummaryThreshold && view_.sizes()[d] > 2 * kEdgeItems; }

  const View& view_;
};

TENSOR_COLD std::string format_tensor(const AnyTensor& x) {
  const View& view = x.get_shape_view();
  if (view.numel == 0) return "[]";
  const PrintLayout layout(view);
  const Handle printed_values = x.read(layout.get_printed_region());
  const auto format_cells = get_category(x.type) >= Category::Floating ? format_float_cells : format_integer_cells;
  const Cells cells = format_cells(printed_values, x.type, view.rank == 0);
  if (view.rank == 0) return cells[0];
  std::string text;
  const std::string* cell = cells.data();
  layout.append_block(text, 0, cell);
  return text;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// For a large tensor or expression, only the printed elements are read or computed.
template <TensorLike X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  detail::with_type_erased(x, "operator<<",
                           [&](const detail::AnyTensor& erased) { out << detail::format_tensor(erased); });
  return out;
}

/// Prints the name of a dtype, such as "float32". It also accepts dtype tags.
inline std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << name_of(type); }

}  // namespace TENSOR_ISA
}  // namespace tensor
