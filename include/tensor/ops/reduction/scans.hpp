// Prefix scans along a dimension, and their inverse, `diff`.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "tensor/ops/indexing/indexed.hpp"
#include "tensor/ops/reduction/reductions.hpp"
#include "tensor/ops/shape/join.hpp"

namespace tensor {
namespace ops::inline TENSOR_ISA {

// A scan is a stateless reducer whose `has_blocks` says whether a sequence may be partitioned into blocks.

/// Floats accumulate in double.
struct Cumsum : Sum {
  static constexpr Description description{.name = "cumsum", .promotion = Promotion::ToInt64};
  static constexpr bool has_blocks = true;
  template <class T>
  using Accumulated = detail::Widened<T>;
};

/// It uses no blocks: the product of one block could overflow although the cumulative product is small.
struct Cumprod : detail::Reducer {
  static constexpr Description description{.name = "cumprod", .promotion = Promotion::ToInt64};
  static constexpr bool has_blocks = false;
  template <class T>
  using Accumulated = detail::Widened<T>;

  template <class V>
  TENSOR_LANE static V start() {
    return V(1);
  }
  template <class V>
  TENSOR_LANE static V step(V partial, V x) {
    return partial * x;
  }
  template <class V>
  TENSOR_LANE static V merge(V a, V b) {
    return a * b;
  }
};

template <bool Largest>
struct CumulativeExtremum : ArgExtremum<Largest, true> {
  static constexpr Description description =
      Description{.name = Largest ? "cummax" : "cummin", .accepts = kRealTypes, .cost = 8};
  static constexpr bool has_blocks = true;
};

struct Logcumsumexp : detail::Reducer {
  static constexpr Description description{.name = "logcumsumexp", .accepts = kInexactTypes, .cost = 200};
  static constexpr bool has_blocks = true;
  template <class T>
  using Accumulated = detail::Widened<T>;

  template <class V>
  TENSOR_LANE static V start() {
    return V(-lane::Vec<double, V::size>::infinity());
  }
  template <class V>
  TENSOR_LANE static V step(V partial, V x) {
    return Logaddexp::apply(partial, x);
  }
  template <class V>
  TENSOR_LANE static V merge(V a, V b) {
    // Most sequences have a single block, so `a` is usually the identity.
    if constexpr (!lane::kIsComplex<V>) {
      if (lane::all(a == start<V>())) return b + 0;
    }
    return step(a, b);
  }
};

}  // namespace ops::inline TENSOR_ISA

namespace detail::inline TENSOR_ISA {

/// Scans `input`, cast to T, along dimension `d` into `outs`, which have its shape.
template <class Scan, class T, class X, class... Out>
void run_scan(const X& input, int d, const Out&... outs) {
  if (input.numel() == 0) return;
  const Handle source = unsqueeze_if_0d(input.handle()), results[] = {unsqueeze_if_0d(outs.handle())...};
  View views[sizeof...(Out)];
  for (std::size_t k = 0; k < sizeof...(Out); ++k) views[k] = results[k];
  Engine<BackendOf<X>>::template scan<ValueOf<Out>...>(
      Scan(), make_cast_node<AccumulatedBy<Scan, T>>(make_cast_node<T>(get_kernel(input))), views, source, d);
}

template <class Scan, class T, class X>
auto scan_into(OptionalOutput optional_output, const X& input, Dim dim) {
  constexpr std::string_view kOpName = Scan::description.name;
  const int d = dim.resolve(input.get_shape_view(), kOpName);
  if constexpr (MaterializedTensor<X>) {
    auto result = allocate_result_like<T>(optional_output, input, kOpName);
    run_scan<Scan, T>(input, d, result);
    return result;
  } else {
    get_statement_inputs(input, kOpName);
    auto result = allocate_result_like<T>(optional_output, input, kOpName);
    write(result, input, kOpName);
    run_scan<Scan, T>(result, d, result);
    return result;
  }
}

template <bool Largest, class X>
auto compute_cumulative_extremum(const X& input, Dim dim) {
  using Scan = ops::CumulativeExtremum<Largest>;
  using T = ValueOf<X>;
  constexpr std::string_view kOpName = Scan::description.name;
  const int d = dim.resolve(input.get_shape_view(), kOpName);
  ValuesIndices<T, BackendOf<X>> results{allocate_result_like<T>({}, input, kOpName),
                                         allocate_result_like<std::int64_t>({}, input, kOpName)};
  run_scan<Scan, T>(materialize(input, kOpName), d, results.indices, results.values);
  return results;
}

template <class X>
auto logcumsumexp_into(OptionalOutput optional_output, const X& input, Dim dim) {
  TENSOR_CHECK_REDUCES(Logcumsumexp, logcumsumexp, ValueOf<X>);
  return scan_into<ops::Logcumsumexp, ValueOf<X>>(optional_output, input, dim);
}

template <class X>
auto make_first_difference(const X& x, int d) {
  if constexpr (kIsBool<ValueOf<X>>)
    return drop_first_slice(x, d, "diff") != drop_last_slice(x, d, "diff");
  else
    return drop_first_slice(x, d, "diff") - drop_last_slice(x, d, "diff");
}

/// Returns a tuple that references `x` if it is a tensor, and otherwise an empty tuple.
template <class X>
auto tie_if_tensor([[maybe_unused]] const X& x) {
  if constexpr (TensorLike<X>)
    return std::tie(x);
  else
    return std::tuple();
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// Defines name, name_ and name_out. Integers accumulate in int64, unless `dtype` or the destination has another dtype.
#define TENSOR_SCAN(Op, name)                                                                                     \
  template <TensorLike X, class T = TypeOf<ops::Op::description.computed_type(X::scalar_type())>>                 \
  auto name(const X& input, Dim dim, Dtype<T> /*dtype*/ = {}) {                                                   \
    return detail::scan_into<ops::Op, T>({}, input, dim);                                                         \
  }                                                                                                               \
  template <TensorLike Out, TensorLike X, class T = detail::ValueOf<Out>>                                         \
  Out name##_out(Out&& out, const X& input, Dim dim, Dtype<T> /*dtype*/ = {}) {                                   \
    const auto compute = [&](detail::OptionalOutput optional_output) {                                            \
      return detail::scan_into<ops::Op, T>(optional_output, input, dim);                                          \
    };                                                                                                            \
    detail::run_out_form(out, #name "_out", compute, input);                                                      \
    return static_cast<Out&&>(out);                                                                               \
  }                                                                                                               \
  template <TensorLike Self>                                                                                      \
  Self name##_(Self&& self, Dim dim) {                                                                            \
    if constexpr (detail::check_writable<Self>())                                                                 \
      detail::scan_into<ops::Op, detail::ValueOf<Self>>({&self.get_shape_view(), self.scalar_type()}, self, dim); \
    return static_cast<Self&&>(self);                                                                             \
  }
TENSOR_SCAN(Cumsum, cumsum)
TENSOR_SCAN(Cumprod, cumprod)
#undef TENSOR_SCAN

/// log(cumsum(exp(input))), without overflow.
TENSOR_STRUCTURED_OP((TensorLike X), logcumsumexp, (const X& input, Dim dim), input, dim)

/// Returns the cumulative maximum along `dim` and its index. NaN propagates. Ties return the highest index.
template <TensorLike X>
auto cummax(const X& input, Dim dim) {
  TENSOR_CHECK_REDUCES(Amax, cummax, detail::ValueOf<X>);
  return detail::compute_cumulative_extremum<true>(input, dim);
}

template <TensorLike X>
auto cummin(const X& input, Dim dim) {
  TENSOR_CHECK_REDUCES(Amin, cummin, detail::ValueOf<X>);
  return detail::compute_cumulative_extremum<false>(input, dim);
}
TENSOR_TWO_OUT_FORM(cummax)
TENSOR_TWO_OUT_FORM(cummin)

/// Returns the `n`-th forward difference along `dim`. The tensors `prepend` and `append`, unless `std::nullopt`, are
/// first concatenated to `input`.
template <TensorLike X, class Prepend = std::nullopt_t, class Append = std::nullopt_t>
auto diff(const X& input, Index n = 1, Dim dim = -1, const Prepend& prepend = std::nullopt,
          const Append& append = std::nullopt) {
  const int d = detail::resolve_existing_dim(input.get_shape_view(), dim, "diff");
  if (n < 0) detail::throw_error("diff", "expected n >= 0, got ", n.value);
  if constexpr (TensorLike<Prepend> || TensorLike<Append>) {
    const auto extended =
        cat(std::tuple_cat(detail::tie_if_tensor(prepend), std::tie(input), detail::tie_if_tensor(append)), d);
    return n == 0 ? clone(to(input, extended.dtype())) : diff(extended, n, d);  // as in PyTorch
  } else {
    if (n == 0) return clone(input);
    auto result = clone(detail::make_first_difference(input, d));
    for (std::int64_t order = 1; order < n && result.size(d) != 0; ++order)
      result = detail::make_first_difference(result, d);
    return result;
  }
}

template <TensorLike Out, TensorLike X, class... Ends>
Out diff_out(Out&& out, const X& input, Index n = 1, Dim dim = -1, const Ends&... ends) {
  if (n == 1 && sizeof...(Ends) == 0)
    detail::write_out(
        out, detail::make_first_difference(input, detail::resolve_existing_dim(input.get_shape_view(), dim, "diff")),
        "diff_out");
  else
    detail::move_out(out, diff(input, n, dim, ends...), "diff_out");
  return std::forward<Out>(out);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
