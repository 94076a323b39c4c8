// From a reduction's struct to its results: dtypes, shapes, and the macros that define its functions.
// expr/reduction.hpp describes the struct.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "tensor/dispatch/assign.hpp"
#include "tensor/expr/reduction.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <class Backend>
TENSOR_OUTLINE Handle allocate_reduced(std::size_t element_size, const View& input, DimSet reduced, bool keepdim,
                                       bool requires_nonempty_input, std::string_view op_name) {
  Shape sizes;
  for (int d = 0; d < input.rank; ++d) {
    const bool is_reduced = contains(reduced, d);
    if (is_reduced && requires_nonempty_input && input.sizes()[d] == 0) {
      throw_error(op_name, "has no value over dimension ", d, " of the shape ", input.size_list(), ", which is empty");
    }
    if (!is_reduced || keepdim) sizes.push_back(is_reduced ? 1 : input.sizes()[d]);
  }
  Handle result = allocate<Backend>(element_size, sizes, MemoryFormat::Contiguous, get_placement(input), op_name);
  if (input.named) copy_remaining_names(result, input, reduced);
  return result;
}

/// The type in which a reduction accumulates elements of type T.
template <class Reduction, class T>
using AccumulatedBy = typename Reduction::template Accumulated<T>;

/// Reduces `x`, cast to T, in the same pass that computes it, to a tensor of First, or a Pair with one of Second.
template <class T, class First, class Second = void, class Reduction, class X>
TENSOR_INLINE auto run_reduction(const Reduction& reduction, const X& x, const Dims& dims, bool keepdim,
                                 std::string_view op_name) {
  using Backend = BackendOf<X>;
  const Inputs inputs = get_statement_inputs(x, op_name);
  const DimSet reduced = dims.resolve_or_all(inputs.views[0], op_name);
  const auto kernel = make_cast_node<AccumulatedBy<Reduction, T>>(make_cast_node<T>(get_kernel(x)));
  const auto result = [&]<class Out>(Dtype<Out> /*dtype*/) {
    return Tensor<Out, Backend>(std::in_place, [&] {
      return allocate_reduced<Backend>(sizeof(Out), inputs.views[0], reduced, keepdim,
                                       Reduction::requires_nonempty_input, op_name);
    });
  };
  if constexpr (std::is_void_v<Second>) {
    auto output = result(Dtype<First>());
    if (output.numel() != 0)
      Engine<Backend>::template reduce<First>(reduction, kernel, &output.get_shape_view(), inputs, reduced, op_name);
    return output;
  } else {
    Pair<Tensor<First, Backend>, Tensor<Second, Backend>> outputs{result(Dtype<First>()), result(Dtype<Second>())};
    const View outs[] = {outputs.first.handle(), outputs.second.handle()};
    if (outs[0].numel != 0)
      Engine<Backend>::template reduce<First, Second>(reduction, kernel, outs, inputs, reduced, op_name);
    return outputs;
  }
}

/// For a reduction whose description gives its dtypes. `x` is cast to `Requested` if that is not void.
template <class Reduction, class Requested = void, class X>
TENSOR_INLINE auto reduce(const X& x, const Dims& dims, bool keepdim) {
  constexpr Description kDescription = Reduction::description;
  using T = std::conditional_t<std::is_void_v<Requested>, tensor::TypeOf<kDescription.computed_type(X::scalar_type())>,
                               Requested>;
  if constexpr (kIsBool<ValueOf<X>> && std::is_same_v<T, std::int64_t> && requires { typename Reduction::OfBools; })
    return run_reduction<bool, T>(typename Reduction::OfBools(), x, dims, keepdim, kDescription.name);
  else
    return run_reduction<T, T>(Reduction(), x, dims, keepdim, kDescription.name);
}

/// The last step of an out form with several results. Nothing is written unless every destination is valid.
template <class... Outs, class... Results>
void write_outputs(std::string_view op_name, std::tuple<Outs&...> outs, Results&... results) {
  const auto check = [&]<class Out>(Out& out, const auto& result) {
    if (out.sizes() != result.sizes() && !(kCanRebind<Out> && out.numel() == 0))
      throw_shape_mismatch(out.handle(), result.sizes(), op_name);
    if (out.has_names()) check_output_names(out.handle(), result.handle(), op_name);
    return begin_write(out.handle(), op_name);
  };
  std::apply(
      [&](auto&... out) {
        const MemoryRange written[] = {check(out, results)...};
        for (std::size_t i = 1; i < sizeof...(Outs); ++i) {
          for (std::size_t j = 0; j < i; ++j) {
            if (may_intersect(written[i], written[j])) throw_error(op_name, "two destinations overlap");
          }
        }
        (move_out(out, std::move(results), op_name), ...);
      },
      outs);
}

template <class First, class Second, class Results>
void write_two_outputs(First& first, Second& second, Results&& results, std::string_view op_name) {
  auto& [a, b] = results;
  write_outputs(op_name, std::tie(first, second), a, b);
}

template <class Reduction, class T>
inline constexpr bool kReduces = Reduction::description.accepts.contains(scalar_type_of<T>);

}  // namespace tensor::detail::inline TENSOR_ISA

#define TENSOR_CHECK_REDUCES(Op, name, T) static_assert(detail::kReduces<ops::Op, T>, TENSOR_UNSUPPORTED_DTYPE(name))

/// name(input, dim, keepdim) and name_out.
#define TENSOR_REDUCTION_FUNCTIONS(Op, name)                                                                 \
  template <TensorLike X>                                                                                    \
  TENSOR_INLINE auto name(const X& input, const Dims& dim = {}, Flag keepdim = false) {                      \
    TENSOR_CHECK_REDUCES(Op, name, detail::ValueOf<X>);                                                      \
    return detail::reduce<ops::Op>(input, dim, keepdim);                                                     \
  }                                                                                                          \
  template <TensorLike Out, TensorLike X, class... D>                                                        \
  Out name##_out(Out&& out, const X& input, const Dims& dim = {}, Flag keepdim = false, Dtype<D>... dtype) { \
    /* As in PyTorch, a reduction that takes a dtype computes in that of `out`. */                           \
    if constexpr (sizeof...(D) == 0 && requires { name(input, out.dtype()); } &&                             \
                  can_cast(X::scalar_type(), std::remove_cvref_t<Out>::scalar_type()))                       \
      detail::write_out(out, name(input, dim, keepdim, out.dtype()), #name "_out");                          \
    else                                                                                                     \
      detail::write_out(out, name(input, dim, keepdim, dtype...), #name "_out");                             \
    return static_cast<Out&&>(out);                                                                          \
  }

/// Those, and overloads whose last argument is the dtype to compute in.
#define TENSOR_REDUCTION_FUNCTIONS_WITH_DTYPE(Op, name)                          \
  template <TensorLike X, class T>                                               \
  auto name(const X& input, const Dims& dim, Flag keepdim, Dtype<T> /*dtype*/) { \
    TENSOR_CHECK_REDUCES(Op, name, T);                                           \
    return detail::reduce<ops::Op, T>(input, dim, keepdim);                      \
  }                                                                              \
  template <TensorLike X, class T>                                               \
  auto name(const X& input, const Dims& dim, Dtype<T> dtype) {                   \
    return name(input, dim, false, dtype);                                       \
  }                                                                              \
  template <TensorLike X, class T>                                               \
  auto name(const X& input, Dtype<T> dtype) {                                    \
    return name(input, {}, false, dtype);                                        \
  }                                                                              \
  TENSOR_REDUCTION_FUNCTIONS(Op, name)

/// name_out for any function that returns a tensor, from `name(arguments...)`. Braces may give its dimensions.
#define TENSOR_OUT_FORM_WITH_DIMS(name)                                               \
  template <TensorLike Out, TensorLike X, class D = Dims, class... A>                 \
  Out name##_out(Out&& out, const X& input, const D& second, const A&... arguments) { \
    detail::move_out(out, name(input, second, arguments...), #name "_out");           \
    return static_cast<Out&&>(out);                                                   \
  }                                                                                   \
  template <TensorLike Out, TensorLike X>                                             \
  Out name##_out(Out&& out, const X& input) {                                         \
    detail::move_out(out, name(input), #name "_out");                                 \
    return static_cast<Out&&>(out);                                                   \
  }

/// The same for a function without braced arguments.
#define TENSOR_OUT_FORM(name)                                \
  template <TensorLike Out, class... A>                      \
  Out name##_out(Out&& out, const A&... arguments) {         \
    detail::move_out(out, name(arguments...), #name "_out"); \
    return static_cast<Out&&>(out);                          \
  }

/// The same for a function with two results.
#define TENSOR_TWO_OUT_FORM(name)                                                          \
  template <TensorLike First, TensorLike Second, TensorLike X, class... A>                 \
  void name##_out(First&& first, Second&& second, const X& input, const A&... arguments) { \
    detail::write_two_outputs(first, second, name(input, arguments...), #name "_out");     \
  }
