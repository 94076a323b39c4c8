// Tensor contractions and matrix chain products, in an order that minimizes their cost.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <vector>

#include "tensor/ops/linalg/products.hpp"
#include "tensor/plan/einsum.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// A tensor with a distinct label for each dimension.
template <class T, class Backend>
struct LabeledTensor {
  Tensor<T, Backend> x;
  Labels labels;

  /// Returns a view with one dimension for each label of `order`: of size 1 if `labels` lacks it, and a diagonal if
  /// `labels` repeats it. Dimensions whose label is not in `order` must have size 1.
  Tensor<T, Backend> permute_to_labels(const Labels& order) const {
    Tensor<T, Backend> result = x;
    View& view = result.handle();
    Geometry next(view, "einsum");
    for (const int label : order) {
      std::int64_t size = 1, stride = 0;
      for (std::size_t d = 0; d < labels.size(); ++d) {
        if (labels[d] == label) size = view.sizes()[d], stride += view.strides()[d];
      }
      next.add(size, stride);
    }
    next.commit();
    return result;
  }

  /// Returns the labels that are in `set`, by decreasing stride magnitude.
  Labels select_labels(const LabelSet& set) const {
    std::vector<std::pair<std::int64_t, int>> strides_and_labels;
    for (std::size_t d = 0; d < labels.size(); ++d) {
      if (set[static_cast<std::size_t>(labels[d])]) strides_and_labels.emplace_back(-std::abs(x.stride(d)), labels[d]);
    }
    std::sort(strides_and_labels.begin(), strides_and_labels.end());
    Labels selected;
    for (const auto& entry : strides_and_labels) selected.push_back(entry.second);
    return selected;
  }

  void sum_except(const LabelSet& kept) {
    Shape summed;
    for (std::size_t d = 0; d < labels.size(); ++d) {
      if (!kept[static_cast<std::size_t>(labels[d])]) summed.push_back(static_cast<std::int64_t>(d));
    }
    if (summed.empty()) return;
    x = sum(x, summed, Dtype<T>());
    std::erase_if(labels, [&](int label) { return !kept[static_cast<std::size_t>(label)]; });
  }
};

inline Labels operator+(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Contracts `a` and `b` over the labels that are not in `kept`, with one batched matmul.
template <class T, class Backend>
LabeledTensor<T, Backend> contract_pair(const LabeledTensor<T, Backend>& a, const LabeledTensor<T, Backend>& b,
                                        const LabelSet& kept, const Equation& equation) {
  const LabelSet left = make_label_set(a.labels), right = make_label_set(b.labels);
  const Labels batch = a.select_labels(right & kept), rows = a.select_labels(~right), columns = b.select_labels(~left);
  const Labels inner = (a.x.numel() >= b.x.numel() ? a : b).select_labels(left & right & ~kept),
               result_labels = batch + rows + columns;
  if (inner.empty()) return {a.permute_to_labels(result_labels) * b.permute_to_labels(result_labels), result_labels};
  const auto get_sizes = [&](const Labels& labels) {
    Shape sizes;
    for (const int label : labels) sizes.push_back(equation.sizes[label]);
    return sizes;
  };
  const auto reshape_to_matrices = [&](const LabeledTensor<T, Backend>& term, const Labels& row_labels,
                                       const Labels& column_labels) {
    Shape sizes = get_sizes(batch);
    for (const Labels* group : {&row_labels, &column_labels})
      sizes.push_back(checked_numel(get_sizes(*group), 1, "einsum"));
    return reshape(term.permute_to_labels(batch + row_labels + column_labels), sizes);
  };
  return {view(matmul(reshape_to_matrices(a, rows, inner), reshape_to_matrices(b, inner, columns)),
               get_sizes(result_labels)),
          result_labels};
}

template <class T, class Backend>
TENSOR_OUTLINE Tensor<T, Backend> contract_all(const Equation& equation, const std::vector<Handle>& operands) {
  std::vector<LabeledTensor<T, Backend>> terms;
  std::vector<LabelSet> sets;
  for (const Handle& operand : operands) {
    const LabeledTensor<T, Backend> input{Tensor<T, Backend>(operand), equation.inputs[terms.size()]};
    // Dimensions of size 1 broadcast, and are dropped.
    Labels unique_labels;
    for (std::size_t d = 0; d < input.labels.size(); ++d) {
      if (operand.sizes()[d] != 1 &&
          std::find(unique_labels.begin(), unique_labels.end(), input.labels[d]) == unique_labels.end())
        unique_labels.push_back(input.labels[d]);
    }
    terms.push_back({input.permute_to_labels(unique_labels), unique_labels});
    sets.push_back(make_label_set(unique_labels));
  }
  const LabelSet output = make_label_set(equation.output);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    terms[k].sum_except(get_remaining_labels(sets, output, k, k));
    sets[k] = make_label_set(terms[k].labels);
  }
  while (terms.size() > 1) {
    const auto [first, second, cost] = choose_next_contraction(equation, sets, output);
    terms[first] =
        contract_pair(terms[first], terms[second], get_remaining_labels(sets, output, first, second), equation);
    sets[first] = make_label_set(terms[first].labels);
    terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(second));
    sets.erase(sets.begin() + static_cast<std::ptrdiff_t>(second));
  }
  auto result = terms[0].permute_to_labels(equation.output);
  return result.handle().storage() == operands[0].storage() ? clone(result) : result;
}

/// Converts the tensors of `list` to their `ProductType`, and calls `compute(Dtype<ProductType>, Backend, handles)`.
template <class List, class Compute>
auto compute_in_product_type(const List& list, std::string_view op_name, const Compute& compute) {
  return visit_list_items(list, op_name, [&]<class Item>(std::span<const Item> items) {
    using T = ValueOf<Item>;
    using Backend = BackendOf<Item>;
    static_assert(!kIsBool<T>, "tensor: matrices of bool cannot be multiplied; convert them with to(dtype).");
    std::vector<Handle> handles;
    for (const Item& item : items) {
      const View& view = item.statement.inputs.views[0];
      const bool is_stored = item.statement.function == kCopy<Item>;
      const Tensor<T, Backend> x(
          is_stored ? Handle(view)
                    : run_into_new<Backend>(item.statement, MemoryFormat::Preserve, get_placement(view)));
      handles.push_back(materialize_as<ProductType<T>>(x, op_name));
    }
    return cast_to_result_type<T>(compute(Dtype<ProductType<T>>(), Backend(), handles));
  });
}

template <class List>
auto compute_einsum(std::string_view equation, const List& operands) {
  return compute_in_product_type(operands, "einsum",
                                 [&]<class T, class Backend>(Dtype<T>, Backend, const std::vector<Handle>& handles) {
                                   return contract_all<T, Backend>(Equation(equation, handles), handles);
                                 });
}

/// Returns the product of matrices [first, last], parenthesized according to `splits`.
template <class T, class Backend>
Handle multiply_chain(const std::vector<Handle>& matrices, const std::vector<std::size_t>& splits, std::size_t first,
                      std::size_t last) {
  if (first == last) return matrices[first];
  const std::size_t split = splits[first * matrices.size() + last];
  return compute_matmul<T, Backend>(nullptr, multiply_chain<T, Backend>(matrices, splits, first, split),
                                    multiply_chain<T, Backend>(matrices, splits, split + 1, last), "chain_matmul");
}

/// Returns a table whose entry `first * count + last` is the index of the last matrix in the left factor of the range
/// [first, last], for the parenthesization with the fewest multiplications.
inline std::vector<std::size_t> find_optimal_splits(const std::vector<Handle>& matrices) {
  const std::size_t count = matrices.size();
  for (const Handle& matrix : matrices) {
    if (matrix.rank != 2) throw_error("chain_matmul", "expected 2-D matrices, got shape ", matrix.size_list());
  }
  const auto get_chain_size = [&](std::size_t i) {
    return static_cast<double>(i < count ? get_row_count(matrices[i]) : get_column_count(matrices.back()));
  };
  std::vector<std::size_t> splits(count * count);
  std::vector<double> costs(count * count);
  for (std::size_t last = 1; last < count; ++last) {
    for (std::size_t first = last; first-- > 0;) {
      for (std::size_t split = first; split < last; ++split) {
        const double cost = costs[first * count + split] + costs[(split + 1) * count + last] +
                            get_chain_size(first) * get_chain_size(split + 1) * get_chain_size(last + 1);
        if (split == first || cost < costs[first * count + last])
          costs[first * count + last] = cost, splits[first * count + last] = split;
      }
    }
  }
  return splits;
}

template <class List>
auto compute_chain_matmul(const List& matrices) {
  return compute_in_product_type(
      matrices, "chain_matmul", [&]<class T, class Backend>(Dtype<T>, Backend, const std::vector<Handle>& handles) {
        Tensor<T, Backend> result(
            multiply_chain<T, Backend>(handles, find_optimal_splits(handles), 0, handles.size() - 1));
        return handles.size() == 1 ? clone(result) : result;
      });
}

/// `bilinear` without the bias. The intermediate product has a matrix per sample, so the batch is processed in blocks
/// whose intermediate has at most `max_scratch_count` elements, or as many as one sample needs.
template <class T, class Backend>
Tensor<T, Backend> compute_bilinear(const Tensor<T, Backend>& input1, const Tensor<T, Backend>& input2,
                                    const Tensor<T, Backend>& weight, std::int64_t max_scratch_count = 1 << 24) {
  const std::int64_t out_count = weight.size(0), size1 = weight.size(1), size2 = weight.size(2);
  const std::int64_t block_size = max_int64(max_scratch_count / max_int64(out_count * size1, 1), 1);
  if (weight.numel() == 0 || input1.numel() / size1 <= block_size)
    return compute_einsum("...i,oij,...j->...o", std::vector{input1, weight, input2});

  const auto left = reshape(input1, {-1, size1, 1}), right = reshape(input2, {-1, size2});
  const auto matrix = transpose(reshape(weight, {-1, size2}), 0, 1);
  Shape sizes = input1.sizes();
  sizes[input1.dim() - 1] = out_count;
  const auto result = create_on_same_device("bilinear", input1, sizes), rows = view(result, {-1, out_count, 1});
  for (std::int64_t first = 0; first < rows.size(0); first += block_size) {
    const auto get_block = [&](const auto& x) { return slice(x, 0, first, first + block_size); };
    write(get_block(rows), matmul(view(matmul(get_block(right), matrix), {-1, out_count, size1}), get_block(left)),
          "bilinear");
  }
  return result;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// `einsum` and `chain_matmul` accept their operands as separate arguments, or as one list, as `cat` does.

/// The contraction that `equation` specifies, such as "ij,jk->ik". The result has no dimension names.
template <TensorLike... X>
auto einsum(std::string_view equation, const X&... operands) {
  return detail::compute_einsum(equation, std::tie(operands...));
}
template <detail::TensorList List>
auto einsum(std::string_view equation, const List& operands) {
  return detail::compute_einsum(equation, operands);
}
template <TensorLike X>
auto einsum(std::string_view equation, std::initializer_list<X> operands) {
  return detail::compute_einsum(equation, operands);
}

/// The product of matrices, in the order with the fewest multiplications.
template <TensorLike... X>
auto chain_matmul(const X&... matrices) {
  return detail::compute_chain_matmul(std::tie(matrices...));
}
template <detail::TensorList List>
auto chain_matmul(const List& matrices) {
  return detail::compute_chain_matmul(matrices);
}
template <TensorLike X>
auto chain_matmul(std::initializer_list<X> matrices) {
  return detail::compute_chain_matmul(matrices);
}

/// Contracts dimensions `dims_a` of `a` with `dims_b` of `b`. The result has the other dimensions of `a`, then of `b`.
template <TensorLike A, TensorLike B>
auto tensordot(const A& a, const B& b, const Dims& dims_a, const Dims& dims_b) {
  using namespace detail;
  if (dims_a.size() != dims_b.size())
    throw_error("tensordot", "expected dims_a and dims_b of equal length, got ", dims_a.size(), " and ", dims_b.size());
  const DimSet summed[] = {dims_a.resolve(a.get_shape_view(), "tensordot"),
                           dims_b.resolve(b.get_shape_view(), "tensordot")};
  std::vector<Labels> inputs(2);
  Labels output;
  for (std::size_t k = 0; k < 2; ++k) {
    for (int d = 0; d < (k == 0 ? a.dim() : b.dim()); ++d) {
      inputs[k].push_back(static_cast<int>(k) * kMaxRank + d);
      if (!contains(summed[k], d)) output.push_back(inputs[k].back());
    }
  }
  for (int i = 0; i < dims_a.size(); ++i) {
    const int first = resolve_existing_dim(a.get_shape_view(), dims_a[i], "tensordot"),
              second = resolve_existing_dim(b.get_shape_view(), dims_b[i], "tensordot");
    if (a.size(first) != b.size(second) && a.size(first) != 1 && b.size(second) != 1)
      throw_error("tensordot", "expected a.size(", first, ") and b.size(", second, ") to be equal or 1, got shapes ",
                  a.sizes(), " and ", b.sizes());
    inputs[1][static_cast<std::size_t>(second)] = first;
  }
  return compute_in_product_type(std::tie(a, b), "tensordot",
                                 [&]<class T, class Backend>(Dtype<T>, Backend, const std::vector<Handle>& handles) {
                                   return contract_all<T, Backend>(Equation(inputs, output, handles), handles);
                                 });
}

/// Contracts the last `dims` dimensions of `a` with the first `dims` of `b`.
template <TensorLike A, TensorLike B>
auto tensordot(const A& a, const B& b, Index dims = 2) {
  if (dims < 0 || dims > a.dim() || dims > b.dim())
    detail::throw_error("tensordot", "expected dims in [0, min(a.dim(), b.dim())], got ", dims.value, " for shapes ",
                        a.sizes(), " and ", b.sizes());
  Shape last, first;
  for (std::int64_t d = 0; d < dims; ++d) last.push_back(d - dims), first.push_back(d);
  return tensordot(a, b, last, first);
}

template <TensorLike Out, TensorLike A, TensorLike B>
Out tensordot_out(Out&& out, const A& a, const B& b, const Dims& dims_a, const Dims& dims_b) {
  detail::move_out(out, tensordot(a, b, dims_a, dims_b), "tensordot_out");
  return std::forward<Out>(out);
}
TENSOR_OUT_FORM_WITH_DIMS(tensordot)
TENSOR_OUT_FORM(chain_matmul)

/// For each output feature o, input1 @ weight[o] @ input2 + bias[o].
template <TensorLike A, TensorLike B, TensorLike Weight, class Bias = std::nullopt_t>
auto bilinear(const A& input1, const B& input2, const Weight& weight,
              [[maybe_unused]] const Bias& bias = std::nullopt) {
  const auto get_batch_sizes = [](const auto& x) {
    return Shape(detail::IntArrayRef(x.get_shape_view().sizes(), static_cast<std::size_t>(x.dim() - 1)));
  };
  if (input1.dim() == 0 || input2.dim() == 0)
    detail::throw_error("bilinear", "expected inputs with at least 1 dimension, got shapes ", input1.sizes(), " and ",
                        input2.sizes());
  if (weight.dim() != 3) detail::throw_error("bilinear", "expected a 3-D weight, got shape ", weight.sizes());
  if (get_batch_sizes(input1) != get_batch_sizes(input2))
    detail::throw_error("bilinear", "expected input1 and input2 with equal batch sizes, got shapes ", input1.sizes(),
                        " and ", input2.sizes());
  if (input1.size(-1) != weight.size(1))
    detail::throw_error("bilinear", "expected input1.size(-1) == weight.size(1) = ", weight.size(1), ", got ",
                        input1.size(-1));
  if (input2.size(-1) != weight.size(2))
    detail::throw_error("bilinear", "expected input2.size(-1) == weight.size(2) = ", weight.size(2), ", got ",
                        input2.size(-1));
  using T = detail::CommonElementType<A, B, Weight>;
  using Wide = detail::ProductType<T>;
  auto result = detail::compute_bilinear(detail::to_compute_tensor<Wide>(input1, "bilinear"),
                                         detail::to_compute_tensor<Wide>(input2, "bilinear"),
                                         detail::to_compute_tensor<Wide>(weight, "bilinear"));
  if constexpr (TensorLike<Bias>) {
    if (bias.dim() != 1 || bias.size(0) != weight.size(0))
      detail::throw_error("bilinear", "expected bias of shape [", weight.size(0), "], got ", bias.sizes());
    result += to(bias, result.dtype());
  }
  return detail::cast_to_result_type<T>(std::move(result));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
