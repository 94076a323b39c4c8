// Parses the operand specifications in a statement name such as "matmul/10x3x3,3x3t".
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace shapes {

struct Operand {
  std::vector<std::int64_t> sizes;
  std::string text;

  explicit Operand(std::string spec) : text(std::move(spec)) {
    std::istringstream parts(text);
    for (std::string part; std::getline(parts, part, 'x');) sizes.push_back(std::stoll(part));
  }
  bool has_flag(char letter) const { return text.find(letter) != std::string::npos; }
};

/// Returns the operand at position `index`. Its `sizes` are empty if the name has too few operands.
inline Operand parse_operand(const std::string& statement, int index) {
  std::istringstream parts(statement.substr(statement.find('/') + 1));
  std::string list, text;
  std::getline(parts, list, '/');
  for (std::istringstream texts(list); index >= 0; --index) {
    if (!std::getline(texts, text, ',')) return Operand("");
  }
  return Operand(text);
}

inline std::pair<Operand, Operand> parse_operand_pair(const std::string& statement) {
  return {parse_operand(statement, 0), parse_operand(statement, 1)};
}

}  // namespace shapes
