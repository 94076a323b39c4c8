// The lazy result of a pointwise op.
#pragma once

#include "tensor/core/tensor.hpp"
#include "tensor/expr/kernel.hpp"
#include "tensor/expr/operands.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The kernel stands for a view of its one operand, as `conj` does in PyTorch, so it shows later writes.
template <class Kernel>
inline constexpr bool kIsViewKernel = false;
template <class T>
inline constexpr bool kIsViewKernel<Leaf<T>> = true;

}  // namespace tensor::detail::inline TENSOR_ISA

namespace tensor::inline TENSOR_ISA {

/// A kernel and the tensors that it reads. It owns them, so it may be kept in `auto` or returned; it runs when it is
/// assigned, stored in a Tensor or consumed by an op that is not pointwise.
template <class Kernel, class Backend>
class Expression : public detail::Queries<Expression<Kernel, Backend>, typename Kernel::value_type, Backend>,
                   public detail::Methods<Expression<Kernel, Backend>> {
 public:
  static constexpr bool is_lazy = true;

  TENSOR_INLINE Expression(const Expression& other) : Expression(other.kernel) {
    write_operands().put(0, other.operands);
  }
  TENSOR_INLINE Expression(Expression&& other) noexcept : Expression(other.kernel) {
    write_operands().put(0, std::move(other.operands));
  }
  // Only a named expression can be assigned to: `a + b = c` would write nothing.
  Expression& operator=(Expression other) & noexcept {
    operands.reset();
    kernel = other.kernel;
    write_operands().put(0, std::move(other.operands));
    return *this;
  }
  ~Expression() = default;

  // For the library's own use.
  TENSOR_INLINE explicit Expression(const Kernel& tree) : kernel(tree), operands(std::is_same_v<Backend, Cuda>) {}
  TENSOR_INLINE detail::OperandWriter<Kernel::traits.leaf_count> write_operands() {
    return {operands, !detail::kIsViewKernel<Kernel>};
  }
  TENSOR_INLINE void mark_expiring() { __atomic_store_n(&operands.is_expiring, true, __ATOMIC_RELAXED); }
  const detail::View& get_shape_view() const { return operands.views[0]; }

  Kernel kernel;
  detail::Operands<Kernel::traits.leaf_count> operands;
};

}  // namespace tensor::inline TENSOR_ISA
