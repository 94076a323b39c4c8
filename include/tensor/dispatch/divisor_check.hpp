// The check that makes an integer division by zero an error.
#pragma once

#include <string_view>

#include "tensor/dispatch/reduction.hpp"
#include "tensor/expr/extremum.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Throws `message` if any element of `x` is 0. A device reports that at the next synchronization.
template <class X>
void require_all(const X& x, const char* message, std::string_view op_name) {
  Engine<BackendOf<X>>::require(run_reduction<bool, bool>(ops::All(), x, {}, false, op_name).handle(), message,
                                op_name);
}

/// Throws if the divisor of an op that computes in the integer type T is, or holds, a zero. It is a separate pass that
/// runs eagerly, so that the error comes before anything is written.
template <class T, class Divisor>
void check_divisor(const Divisor& divisor, std::string_view op_name) {
  if constexpr (!TensorLike<Divisor>) {
    if (cast_scalar<T>(divisor) == 0) throw_error(op_name, "integer division by zero");
  } else {
    require_all(divisor, "integer division by zero", op_name);
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA
