// The macros that define the functions of a pointwise op.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "tensor/dispatch/pointwise.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Calls `f` with the last argument moved to the front.
template <class F, std::size_t... ArgumentIndex, class... A>
TENSOR_INLINE decltype(auto) call_with_last_argument_first(F f, std::index_sequence<ArgumentIndex...>,
                                                           A&&... arguments) {
  auto all = std::forward_as_tuple(std::forward<A>(arguments)...);
  // NOLINTNEXTLINE(bugprone-use-after-move): each element is taken once
  return f(std::get<sizeof...(ArgumentIndex)>(std::move(all)), std::get<ArgumentIndex>(std::move(all))...);
}

}  // namespace tensor::detail::inline TENSOR_ISA

// A family of ops ends with a list of OP(Struct, name, forms), where `forms` is
//   FUNCTION            name, name_out and name_outf;
//   IN_PLACE_FUNCTION   those, and the function name_;
//   METHOD              the first three, and a method of tensors and expressions;
//   IN_PLACE            all of these, and the method name_.

#define TENSOR_POINTWISE_FUNCTIONS(Op, name, forms)                                        \
  template <class... A>                                                                    \
    requires detail::CallOf<ops::Op, A...>                                                 \
  TENSOR_INLINE auto name(A&&... arguments) {                                              \
    static_assert(detail::SignatureOf<ops::Op, A...>::accepted ||                          \
                      detail::SignatureOf<ops::Op, A...>::common == ScalarType::Undefined, \
                  TENSOR_UNSUPPORTED_DTYPE(name));                                         \
    return detail::pointwise(ops::Op(), std::make_integer_sequence<int, sizeof...(A)>(),   \
                             static_cast<A&&>(arguments)...);                              \
  }                                                                                        \
  TENSOR_OUT_FORMS(name)                                                                   \
  TENSOR_IN_PLACE_FUNCTION_##forms(name)

#define TENSOR_OUT_FORMS(name)                                                                            \
  template <TensorLike Out, class... A>                                                                   \
  Out name##_out(Out&& out, A&&... arguments) {                                                           \
    detail::write_out(out, name(static_cast<A&&>(arguments)...), #name "_out");                           \
    return static_cast<Out&&>(out);                                                                       \
  }                                                                                                       \
  template <class... A>                                                                                   \
  decltype(auto) name##_outf(A&&... arguments) {                                                          \
    const auto out_first = []<class... B>(B&&... all) -> decltype(auto) {                                 \
      return name##_out(static_cast<B&&>(all)...);                                                        \
    };                                                                                                    \
    return detail::call_with_last_argument_first(out_first, std::make_index_sequence<sizeof...(A) - 1>(), \
                                                 static_cast<A&&>(arguments)...);                         \
  }

#define TENSOR_IN_PLACE_FUNCTION_FUNCTION(name)
#define TENSOR_IN_PLACE_FUNCTION_METHOD(name)
#define TENSOR_IN_PLACE_FUNCTION_IN_PLACE_FUNCTION(name) TENSOR_IN_PLACE_FUNCTION_IN_PLACE(name)
#define TENSOR_IN_PLACE_FUNCTION_IN_PLACE(name)                                          \
  template <TensorLike Self, class... A>                                                 \
  Self name##_(Self&& self, A&&... arguments) {                                          \
    detail::write_in_place(self, name(self, static_cast<A&&>(arguments)...), #name "_"); \
    return static_cast<Self&&>(self);                                                    \
  }
