// Embedding lookups, with or without a reduction over bags of indices.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/creation/ranges.hpp"
#include "tensor/ops/nn/arguments.hpp"
#include "tensor/ops/reduction/norms.hpp"

namespace tensor {

enum class BagMode : std::uint8_t { Sum, Mean, Max };

namespace detail::inline TENSOR_ISA {

template <class T>
struct EmbeddingBagKernel {
  const T* table;
  std::int64_t row_stride, width, padding_index;
  /// Bag i is the range [`bounds[i]`, `bounds[i + 1]`) of `indices`.
  const std::int64_t *indices, *bounds;
  const MathType<T>* sample_weights;
  T* out;
  BagMode mode;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t bag, const ThreadGroupType& thread_group) const {
    lane::for_each_chunk<N, 4>(
        width,
        [&]<class Piece>(Piece piece) {
          using V = lane::Lanes<T, Piece::lanes>;
          V total = mode == BagMode::Max ? -V::infinity() : V(0);
          std::int64_t count = 0;
          for (std::int64_t i = bounds[bag]; i < bounds[bag + 1]; ++i) {
            if (indices[i] == padding_index) continue;
            const V row = piece.load(table + indices[i] * row_stride);
            total = mode == BagMode::Max ? lane::maximum(total, row)
                                         : lane::fma(row, sample_weights != nullptr ? sample_weights[i] : 1, total);
            ++count;
          }
          piece.store(out + bag * width, count == 0 ? V(0) : mode == BagMode::Mean ? total / count : total);
        },
        thread_group);
  }
};

/// Checks that `weight` is a matrix. Returns `padding_idx` as a non-negative row index, or -1 if it is absent.
inline std::int64_t check_embedding_weight(const View& weight, Bound padding_idx, std::string_view op_name) {
  if (weight.rank != 2) throw_error(op_name, "expected weight with 2 dimensions, got shape ", weight.size_list());
  return padding_idx ? normalize_index(*padding_idx, weight.sizes()[0], 0, op_name) : -1;
}

template <class W, class I>
void renorm_embedding_rows(const W& weight, const I& indices, std::optional<double> max_norm, double norm_type,
                           std::string_view op_name) {
  if (!max_norm) return;
  if constexpr (MaterializedTensor<W> && kIsFloating<ValueOf<W>> && !std::is_const_v<typename W::element_type>) {
    const auto table = to_compute_tensor<ValueOf<W>>(weight, op_name);
    // Duplicate indices are harmless: each writes the same values.
    const auto rows = flatten(indices);
    index_copy_(table, 0, rows, renorm(index_select(table, 0, rows), norm_type, 0, *max_norm));
  } else {
    throw_error(op_name, "expected a writable floating-point weight, because max_norm rescales it in place");
  }
}

/// Returns the start offset of each bag, followed by the end of the last bag.
template <class Backend>
TENSOR_OUTLINE Tensor<std::int64_t, Backend> compute_bag_bounds(const Tensor<std::int64_t, Backend>& indices,
                                                                const OptionalTensor<std::int64_t, Backend>& offsets,
                                                                bool include_last_offset, std::string_view op_name) {
  if (indices.dim() != (offsets ? 1 : 2))
    throw_error(op_name, "expected a 1-d input with offsets or a 2-d input without, got shape ", indices.sizes());
  if (offsets && offsets->dim() != 1) throw_error(op_name, "expected 1-d offsets, got shape ", offsets->sizes());
  if (!offsets) return arange(indices.size(0) + 1, indices.device()) * indices.size(1);
  const auto bounds = include_last_offset ? contiguous(*offsets) : constant_pad_nd(*offsets, {0, 1}, indices.numel());
  if (bounds.numel() == 0) throw_error(op_name, "expected at least 1 offset with include_last_offset, got 0");
  if (bounds.numel() > 1) {
    if (const std::int64_t first = item(select(bounds, 0, 0)); first != 0)
      throw_error(op_name, "expected offsets[0] == 0, got ", first);
    if (const std::int64_t last = item(select(bounds, 0, -1)); last > indices.numel())
      throw_error(op_name, "expected offsets[-1] <= input.numel() = ", indices.numel(), ", got ", last);
    if (item(any(slice(bounds, 0, 1) < slice(bounds, 0, 0, -1))))
      throw_error(op_name, "expected non-decreasing offsets of at most input.numel() = ", indices.numel());
  }
  return bounds;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Rescales each row in `indices` whose norm exceeds `max_norm` to have that norm.
template <TensorLike Self, TensorLike I>
Self embedding_renorm_(Self&& self, const I& indices, double max_norm, double norm_type) {
  using namespace detail;
  constexpr std::string_view kOpName = "embedding_renorm_";
  if constexpr (check_writable<Self>()) {
    check_embedding_weight(self.handle(), {}, kOpName);
    const auto rows = to_int64_indices(indices, kOpName);
    check_index_range(rows, self.size(0), kOpName, true);
    renorm_embedding_rows(self, clone(where(rows < 0, rows + self.size(0), rows)), max_norm, norm_type, kOpName);
  }
  return static_cast<Self&&>(self);
}

/// Returns the row of `weight` for each index in `input`. `padding_idx` and the last two flags affect only gradients.
template <TensorLike I, TensorLike W>
auto embedding(const I& input, const W& weight, Bound padding_idx = {}, ::std::optional<double> max_norm = {},
               double norm_type = 2, Flag /*scale_grad_by_freq*/ = false, Flag /*sparse*/ = false) {
  using namespace detail;
  constexpr std::string_view kOpName = "embedding";
  check_embedding_weight(weight.get_shape_view(), padding_idx, kOpName);
  const auto indices = to_int64_indices(input, kOpName);
  check_index_range(indices, weight.size(0), kOpName);
  renorm_embedding_rows(weight, indices, max_norm, norm_type, kOpName);
  Shape sizes = indices.sizes();
  sizes.push_back(weight.size(1));
  return view(index_select(to_compute_tensor<ValueOf<W>>(weight, kOpName), 0, flatten(indices)), sizes);
}

/// Reduces the rows of `weight` over each bag of indices. A bag is a row of `input`, or starts at one of `offsets`.
/// Indices equal to `padding_idx` are skipped, and an empty bag yields zeros.
template <TensorLike I, TensorLike W>
auto embedding_bag(const I& input, const W& weight,
                   const detail::OptionalTensor<std::int64_t, detail::BackendOf<W>>& offsets = {},
                   ::std::optional<double> max_norm = {}, double norm_type = 2, Flag /*scale_grad_by_freq*/ = false,
                   BagMode mode = BagMode::Mean, Flag /*sparse*/ = false,
                   const detail::OptionalTensorFor<W>& per_sample_weights = {}, Flag include_last_offset = false,
                   Bound padding_idx = {}) {
  using namespace detail;
  using T = ValueOf<W>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(embedding_bag));
  constexpr std::string_view kOpName = "embedding_bag";
  const std::int64_t padding_index = check_embedding_weight(weight.get_shape_view(), padding_idx, kOpName);
  if (per_sample_weights && mode != BagMode::Sum) throw_error(kOpName, "per_sample_weights requires mode sum");
  const auto sample_weights = per_sample_weights.get_checked(input.sizes(), "per_sample_weights", kOpName);
  const auto indices = to_int64_indices(input, kOpName),
             bounds = compute_bag_bounds(indices, offsets, include_last_offset, kOpName);
  check_index_range_sync(indices, weight.size(0), kOpName);
  renorm_embedding_rows(weight, indices, max_norm, norm_type, kOpName);

  auto table = to_compute_tensor<T>(weight, kOpName);
  if (table.stride(1) != 1) table = contiguous(table);
  const std::int64_t bag_count = bounds.numel() - 1, width = table.size(1);
  auto result = create_on_same_device(kOpName, table, Shape{bag_count, width});
  Engine<BackendOf<W>>::template for_each_row<MathType<T>>(
      bag_count, (indices.numel() / max_int64(bag_count, 1) + 1) * (8 + width / 4),
      EmbeddingBagKernel<T>{table.data_ptr(), table.stride(0), width, padding_index, indices.data_ptr(),
                            bounds.data_ptr(), sample_weights.data(), result.data_ptr(), mode},
      TensorAccessList{kOpName, {result}, {table, indices, bounds, sample_weights}});
  return result;
}

}  // namespace TENSOR_ISA
}  // namespace tensor
