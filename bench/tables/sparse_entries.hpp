// The matrix that a statement's name specifies, as in "mm/power,50000/32": its kind, its row count, and the width of
// the dense operand. sparse.py generates the same matrices.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/harness.hpp"

/// Unsorted COO entries, with some duplicates.
struct SparseEntries {
  std::int64_t size, width = 1;
  std::vector<std::int64_t> rows, columns;
  std::vector<float> values, dense;

  explicit SparseEntries(bench::BenchmarkContext& context) {
    const std::string& name = context.statement;
    const std::size_t comma = name.find(','), slash = name.find('/', comma);
    size = std::stoll(name.substr(comma + 1));
    if (slash != std::string::npos) width = std::stoll(name.substr(slash + 1));
    const auto load_numbers = [&](std::int64_t count) {
      std::vector<float> numbers(static_cast<std::size_t>(count));
      context.read_operand(numbers.data(), count);
      return numbers;
    };
    const bool is_band = name.find("band") != std::string::npos, is_power = name.find("power") != std::string::npos;
    const std::int64_t count = size * (is_band ? 5 : 16);
    const std::vector<float> first = load_numbers(count), second = load_numbers(count);
    values = load_numbers(count), dense = load_numbers(size * width);
    // Cubing gives row i a share of the entries of about i^(-2/3), and a prime stride scatters the long rows.
    const auto to_index = [&](float number, std::int64_t stride) {
      const double u = (number - 0.5) * 0.999;
      return static_cast<std::int64_t>((is_power ? u * u * u : u) * static_cast<double>(size)) * stride % size;
    };
    const std::int64_t shifts[] = {-300, -1, 0, 1, 299};
    for (std::int64_t k = 0; k < count; ++k) {
      rows.push_back(is_band ? k / 5 : is_power ? to_index(first.begin()[k], 7919) : k % size);
      columns.push_back(is_band ? (k / 5 + shifts[k % 5] + size) % size : to_index(second.begin()[k], 104729));
    }
  }
};
