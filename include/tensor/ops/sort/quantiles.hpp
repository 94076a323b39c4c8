// Quantiles, interpolated between two selected order statistics, without a full sort.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/ops/creation/from_data.hpp"
#include "tensor/ops/sort/sorting.hpp"

namespace tensor {

/// How a quantile between two elements is computed.
enum class Interpolation : std::uint8_t { Linear, Lower, Higher, Midpoint, Nearest };

namespace detail::inline TENSOR_ISA {

/// For each quantile, the ranks below and above it and the interpolation weight between them.
template <class T>
struct QuantileRanks {
  std::vector<std::int64_t> below, above, ranks;
  std::vector<T> weights;

  void add_quantile(T q, std::int64_t length, Interpolation interpolation) {
    if (!(q >= 0 && q <= 1)) throw_error("quantile", "expected q in [0, 1], got ", q);
    // As in PyTorch, the rank is rounded to T, so that 0.1F * 10 is exactly 1, as long as T can represent all ranks.
    const double exact = static_cast<double>(q) * static_cast<double>(length - 1);
    double position = length <= std::int64_t{1} << 24 ? static_cast<T>(exact) : exact;
    if (interpolation == Interpolation::Lower) position = std::floor(position);
    if (interpolation == Interpolation::Higher) position = std::ceil(position);
    if (interpolation == Interpolation::Nearest) position = std::nearbyint(position);
    ranks.push_back(below.emplace_back(static_cast<std::int64_t>(position)));
    ranks.push_back(above.emplace_back(static_cast<std::int64_t>(std::ceil(position))));
    weights.push_back(static_cast<T>(interpolation == Interpolation::Midpoint ? 0.5 : position - std::floor(position)));
  }

  /// Sorts and deduplicates `ranks`, and replaces the entries of `below` and `above` with indices into it.
  void deduplicate_ranks() {
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    for (auto* list : {&below, &above}) {
      for (std::int64_t& rank : *list) rank = std::lower_bound(ranks.begin(), ranks.end(), rank) - ranks.begin();
    }
  }
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// `q` is a scalar in [0, 1], or a vector of them, which becomes the result's first dimension. NaN propagates.
template <TensorLike X, detail::TensorOrScalar Q>
auto quantile(const X& input, const Q& q, std::optional<Dim> dim = {}, Flag keepdim = false,
              Interpolation interpolation = Interpolation::Linear) {
  using namespace detail;
  using T = ValueOf<X>;
  constexpr std::string_view kOpName = "quantile";
  static_assert(std::is_floating_point_v<T>, TENSOR_UNSUPPORTED_DTYPE(quantile));
  Tensor<T> fractions;
  if constexpr (TensorLike<Q>)
    fractions = to(q, Dtype<T>(), kCPU);
  else
    fractions = scalar_tensor(q, Dtype<T>());
  if (fractions.dim() > 1) throw_error(kOpName, "expected a 0-d or 1-d q, got shape ", fractions.sizes());
  const auto source = dim ? materialize(input, kOpName) : flatten_in_memory_order(input, kOpName);
  const int d = resolve_nonempty_dim(source.handle(), dim.value_or(0), kOpName);

  QuantileRanks<T> quantile_ranks;
  for (std::int64_t i = 0; i < fractions.numel(); ++i)
    quantile_ranks.add_quantile(fractions.dim() == 0 ? fractions() : fractions(i), get_dim_size(source.handle(), d),
                                interpolation);
  quantile_ranks.deduplicate_ranks();
  auto selected = select_by_rank(source,
                                 {d,
                                  {0, std::ssize(quantile_ranks.ranks), quantile_ranks.ranks.data()},
                                  SortOutputs::Values,
                                  false,
                                  NanRule::First},
                                 kOpName)
                      .values;
  selected = selected.dim() == 0 ? unsqueeze(selected, 0) : movedim(selected, d, 0);
  if (keepdim && dim && input.dim() > 0) unsqueeze_(selected, d + 1);
  while (keepdim && selected.dim() <= input.dim()) unsqueeze_(selected, -1);

  const auto to_tensor = [&](const auto& host_values) { return tensor::tensor(host_values, input.device()); };
  const Tensor low = index_select(selected, 0, to_tensor(quantile_ranks.below)),
               high = index_select(selected, 0, to_tensor(quantile_ranks.above));
  Tensor weights = to_tensor(quantile_ranks.weights);
  while (weights.dim() < selected.dim()) unsqueeze_(weights, -1);
  // Interpolating between equal infinities would give NaN.
  Tensor<T, BackendOf<X>> result = where(low == high, low, lerp(low, high, weights));
  if (result.has_names()) result.rename_({std::nullopt, "..."});
  return fractions.dim() == 0 ? squeeze(result, 0) : result;
}
TENSOR_OUT_FORM_WITH_DIMS(quantile)

}  // namespace TENSOR_ISA
}  // namespace tensor
