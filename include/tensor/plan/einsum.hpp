// Parses an einsum equation, and chooses the order of its contractions.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/core/handle.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A label is a letter's ASCII code, or `kEllipsisLabel` plus a dimension's index from the end of the ellipsis.
inline constexpr int kEllipsisLabel = 128, kLabelCount = kEllipsisLabel + kMaxRank;
using Labels = std::vector<int>;
using LabelSet = std::bitset<kLabelCount>;

inline LabelSet make_label_set(const Labels& labels) {
  LabelSet set;
  for (const int label : labels) set.set(static_cast<std::size_t>(label));
  return set;
}

struct Equation {
  /// A label for each dimension.
  std::vector<Labels> inputs;
  Labels output;
  std::int64_t sizes[kLabelCount];

  Equation(std::string_view text, const std::vector<Handle>& operands) : text_(text) {
    std::fill_n(sizes, kLabelCount, 1);
    const std::size_t arrow = text.find("->");
    const std::string_view input_text = text.substr(0, arrow);
    if (const auto term_count = std::count(input_text.begin(), input_text.end(), ',') + 1;
        term_count != std::ssize(operands))
      throw_invalid_equation("expected one term per operand (", operands.size(), "), got ", term_count);
    int use_counts[kLabelCount] = {}, max_ellipsis_rank = 0;
    for (std::size_t start = 0; const View& operand : operands) {
      const std::string_view term = input_text.substr(start, input_text.find(',', start) - start);
      start += term.size() + 1;
      const int letter_count = static_cast<int>(parse_term(term, 0).size()),
                ellipsis_rank = operand.rank - letter_count;
      if (ellipsis_rank < 0 || (ellipsis_rank > 0 && term.find('.') == std::string_view::npos))
        throw_invalid_equation("expected ", operand.rank, " letters for operand ", inputs.size(), " of shape ",
                               operand.size_list(), ", got ", letter_count);
      max_ellipsis_rank = std::max(max_ellipsis_rank, ellipsis_rank);
      record_sizes(inputs.emplace_back(parse_term(term, ellipsis_rank)), operand);
      for (const int label : inputs.back()) ++use_counts[label];
    }
    output = parse_term(arrow != std::string_view::npos ? text.substr(arrow + 2) : "...", max_ellipsis_rank);
    for (int label = 0; arrow == std::string_view::npos && label < kEllipsisLabel; ++label) {
      if (use_counts[label] == 1) output.push_back(label);
    }
    for (const int label : output) {
      if (std::exchange(use_counts[label], 0) != 0) continue;
      const bool is_repeated = std::count(output.begin(), output.end(), label) > 1;
      throw_invalid_equation(format_label(label),
                             is_repeated ? " appears twice in the output" : " appears in the output but in no input");
    }
  }

  /// From labels whose sizes are already validated.
  Equation(std::vector<Labels> input_labels, Labels output_labels, const std::vector<Handle>& operands)
      : inputs(std::move(input_labels)), output(std::move(output_labels)) {
    std::fill_n(sizes, kLabelCount, 1);
    for (std::size_t k = 0; k < inputs.size(); ++k) record_sizes(inputs[k], operands[k]);
  }

  /// Returns the product of the sizes of `labels`.
  double count_elements(const LabelSet& labels) const {
    double product = 1;
    for (const int label : non_unit_labels_)
      product *= labels[static_cast<std::size_t>(label)] ? static_cast<double>(sizes[label]) : 1;
    return product;
  }

 private:
  template <class... Parts>
  [[noreturn]] void throw_invalid_equation(Parts... parts) const {
    throw_error("einsum", "invalid equation '", text_, "': ", parts...);
  }

  static std::string format_label(int label) {
    return label < kEllipsisLabel ? std::string{'\'', static_cast<char>(label), '\''} : "the ellipsis";
  }

  /// Returns the labels of `term`, in which an ellipsis expands to `ellipsis_rank` dimensions.
  Labels parse_term(std::string_view term, int ellipsis_rank) const {
    Labels labels;
    bool has_ellipsis = false;
    for (std::size_t i = 0; i < term.size(); ++i) {
      if ((term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z')) {
        labels.push_back(term[i]);
      } else if (term.substr(i, 3) == "..." && !std::exchange(has_ellipsis, true)) {
        for (int index = ellipsis_rank; index-- > 0;) labels.push_back(kEllipsisLabel + index);
        i += 2;
      } else if (term[i] != ' ') {
        throw_invalid_equation("expected only the letters a-z and A-Z and at most one '...' in a term, got '", term,
                               "'");
      }
    }
    return labels;
  }

  /// A size of 1 broadcasts between operands, but not within one.
  void record_sizes(const Labels& labels, const View& operand) {
    for (std::size_t d = 0; d < labels.size(); ++d) {
      const std::int64_t size = operand.sizes()[d],
                         first_size =
                             operand.sizes()[std::find(labels.begin(), labels.end(), labels[d]) - labels.begin()];
      std::int64_t& recorded_size = sizes[labels[d]];
      if (size != first_size || (size != 1 && recorded_size != 1 && size != recorded_size))
        throw_invalid_equation("expected one size for ", format_label(labels[d]), ", got ",
                               size != first_size ? first_size : recorded_size, " and ", size);
      if (size != 1 && std::exchange(recorded_size, size) == 1) non_unit_labels_.push_back(labels[d]);
    }
  }

  std::string_view text_;
  /// The labels whose size is not 1.
  Labels non_unit_labels_;
};

/// Returns the labels that occur in `output` or in a term other than `first` and `second`.
inline LabelSet get_remaining_labels(const std::vector<LabelSet>& terms, LabelSet output, std::size_t first,
                                     std::size_t second) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (k != first && k != second) output |= terms[k];
  }
  return output;
}

struct Contraction {
  /// Indices of terms. The result replaces `first`, and `second` is removed.
  std::size_t first, second;
  /// The multiplication count of this contraction and all later ones.
  double cost;
};

/// Returns the next contraction: by exhaustive search for up to `kMaxExhaustiveTermCount` terms, and otherwise
/// greedily, as the one that reduces the total element count most.
inline Contraction choose_next_contraction(const Equation& equation, const std::vector<LabelSet>& terms,
                                           const LabelSet& output) {
  constexpr std::size_t kMaxExhaustiveTermCount = 5;
  if (terms.size() == 2) return {0, 1, equation.count_elements(terms[0] | terms[1])};
  LabelSet once, twice, thrice;
  for (const LabelSet& term : terms) thrice |= twice & term, twice |= once & term, once |= term;
  Contraction best{0, 0, 0};
  for (std::size_t j = 1; j < terms.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const LabelSet pair_labels = terms[i] | terms[j],
                     result = pair_labels & (output | thrice | (twice & (terms[i] ^ terms[j])));
      double cost =
          equation.count_elements(result) - equation.count_elements(terms[i]) - equation.count_elements(terms[j]);
      if (terms.size() <= kMaxExhaustiveTermCount) {
        std::vector<LabelSet> remaining_terms = terms;
        remaining_terms[i] = result;
        remaining_terms.erase(remaining_terms.begin() + static_cast<std::ptrdiff_t>(j));
        cost = equation.count_elements(pair_labels) + choose_next_contraction(equation, remaining_terms, output).cost;
      }
      if (best.second == 0 || cost < best.cost) best = {i, j, cost};
    }
  }
  return best;
}

}  // namespace tensor::detail::inline TENSOR_ISA
