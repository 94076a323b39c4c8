// The exception types, and the formatting of their messages.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "tensor/core/dtype.hpp"

namespace tensor {

/// Thrown for a bad shape, dimension, index, value or file. `what()` starts with the name of the op.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The Error for an index or a dimension that is out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

namespace detail::inline TENSOR_ISA {

// Every translation unit compiles these, so only `append_text` inlines the code of std::string.

TENSOR_COLD void append_text(std::string& text, std::string_view part) { text += part; }

template <class Part>
TENSOR_COLD void append(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view>) {
    append_text(text, part);
  } else if constexpr (std::is_convertible_v<Part, ScalarType>) {
    append_text(text, name_of(part));
  } else if constexpr (std::is_integral_v<Part>) {
    char digits[32];
    if constexpr (std::is_signed_v<Part>)
      std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(part));
    else
      std::snprintf(digits, sizeof digits, "%llu", static_cast<unsigned long long>(part));
    append_text(text, digits);
  } else if constexpr (kIsFloating<Part>) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.9g", static_cast<double>(part));
    append_text(text, digits);
  } else {
    append_text(text, "[");
    for (const auto& item : part) {
      if (text.back() != '[') append_text(text, ", ");
      append(text, item);
    }
    append_text(text, "]");
  }
}

/// Throws "op: " and the parts, which may be text, numbers, dtypes and lists of them. Parts are passed by value so that
/// all string literals share one instantiation.
template <class Exception = Error, class... Parts>
[[noreturn]] TENSOR_COLD void throw_error(std::string_view op_name, Parts... parts) {
  std::string text;
  append_text(text, op_name), append_text(text, ": ");
  (append(text, parts), ...);
  throw Exception(text);
}

}  // namespace detail::inline TENSOR_ISA

/// Calls `f` with the tag of a run-time dtype: `visit(type, [](auto dtype) { return zeros({3}, dtype).numel(); })`.
template <class F>
decltype(auto) visit(ScalarType type, F&& f) {
  switch (type) {
#define TENSOR_CASE(Name, Type, text) \
  case ScalarType::Name: return f(k##Name);
    TENSOR_ELEMENT_TYPES(TENSOR_CASE)
#undef TENSOR_CASE
    default: detail::throw_error("visit", "the dtype is undefined");
  }
}

}  // namespace tensor
