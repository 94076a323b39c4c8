// The public types for the names of dimensions.
#pragma once

#include <concepts>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/core/error.hpp"

namespace tensor {
namespace detail {

template <class T>
concept Text = std::convertible_to<const T&, std::string_view>;

}  // namespace detail

/// An identifier, or `std::nullopt` for a dimension without a name. Some ops also accept "...".
class Dimname {
 public:
  Dimname(std::nullopt_t = std::nullopt) {}
  template <detail::Text T>
  Dimname(const T& text) : text_(std::string_view(text)) {
    if (text_ != "..." && !is_identifier(text_))
      detail::throw_error("names", "expected a name of letters, digits and _ that does not start with a digit, got '",
                          text_, "'");
  }

  bool is_wildcard() const { return text_.empty(); }
  /// Empty for the wildcard.
  const std::string& str() const { return text_; }

  bool operator==(const Dimname&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Dimname& name) {
    return name.is_wildcard() ? out << "None" : out << name.text_;
  }

 private:
  /// Anything beyond ASCII counts as a letter.
  static bool is_identifier(std::string_view text) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    for (const char c : text) {
      if (!is_digit(c) && c != '_' && (c & 0x80) == 0 && ((c | 0x20) < 'a' || (c | 0x20) > 'z')) return false;
    }
    return !text.empty() && !is_digit(text.front());
  }

  std::string text_;
};

/// One name for each dimension. It is also an option of every factory: `zeros({2, 3}, Names{"N", "C"})`.
using Names = std::vector<Dimname>;

template <std::same_as<Names> List>
std::ostream& operator<<(std::ostream& out, const List& names) {
  out << '[';
  for (const Dimname& name : names) out << (&name == names.data() ? "" : ", ") << name;
  return out << ']';
}

}  // namespace tensor
