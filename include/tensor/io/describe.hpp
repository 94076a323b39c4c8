// An op's arguments as text, for docstrings and the reference.
#pragma once

#include <ostream>

#include "tensor/expr/description.hpp"

namespace tensor {

/// As in a Python signature: `input`, `min=None`, `beta=1`, `approximate='none'`.
inline std::ostream& operator<<(std::ostream& out, const Argument& argument) {
  out << argument.name;
  if (!argument.choices.empty()) return out << "='" << argument.choices.substr(0, argument.choices.find(' ')) << '\'';
  if (argument.has_default) return out << '=' << argument.default_value;
  return out << (argument.is_optional ? "=None" : "");
}

}  // namespace tensor
