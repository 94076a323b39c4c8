// The preconditions for exporting a pointer to a tensor's elements to another library.
#pragma once

#include <string_view>
#include <type_traits>

#include "tensor/dispatch/statement.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Throws if `x` is a temporary and the only handle to its storage. `X` is the type that a forwarding reference
/// deduces.
template <class X>
void check_exportable([[maybe_unused]] const std::remove_cvref_t<X>& x, [[maybe_unused]] std::string_view op_name) {
  static_assert(MaterializedTensor<X>, "tensor: an expression has no elements to export; store it in a Tensor first.");
  if constexpr (!std::is_lvalue_reference_v<X>) {
    const View& view = x.handle();
    if (view.numel != 0 && is_only_handle(view))
      throw_error(op_name,
                  "this temporary tensor is the only handle to its elements, so the result could dangle; store it in a "
                  "variable");
  }
}

inline void check_export_rank(const View& view, int rank, std::string_view op_name) {
  if (view.rank != rank) throw_error(op_name, "expected ", rank, " dimensions, got shape ", view.size_list());
}

}  // namespace tensor::detail::inline TENSOR_ISA
