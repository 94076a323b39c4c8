// The interface between ops and backends.
#pragma once

#include <bit>
#include <concepts>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "tensor/core/integers.hpp"
#include "tensor/core/tensor.hpp"
#include "tensor/lane/horizontal.hpp"
#include "tensor/plan/indexed.hpp"
#include "tensor/plan/sort.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns the lane count for an expression, given the bitwise OR of its element sizes. Small integers fill a register
/// unless mixed with wider types; 8-byte types mixed with narrower ones use two registers.
constexpr int choose_lane_count(unsigned lane_sizes) {
  if (lane::kRegisterBytes == 0) return 1;
  if (lane_sizes == 0) return lane::kRegisterBytes;
  const auto widest = static_cast<int>(std::bit_floor(lane_sizes));
  return lane::kRegisterBytes / (lane_sizes == 8 || widest < 4 ? widest : 4);
}

/// A view, a tensor, an optional tensor, or a pointer to a view that may be null.
struct AnyView {
  const View* view;

  AnyView(const View* source) : view(source) {}
  AnyView(const View& source) : view(&source) {}
  template <MaterializedTensor X>
  AnyView(const X& x) : view(&x.get_shape_view()) {}
  template <MaterializedTensor X>
  AnyView(const std::optional<X>& x) : view(x ? &x->get_shape_view() : nullptr) {}
};

/// The tensors behind a job's raw pointers, by which a backend finds its device and orders its streams. The first
/// entry of `written` is not null.
struct TensorAccessList {
  std::string_view op_name;
  std::initializer_list<AnyView> written, read;
};

/// Stands for the kernel, job or functor that an op passes to a member template.
struct Archetype {};

/// The static members of an Engine. `op_name` is the prefix of error messages. Every output has at least one element.
template <class E>
concept BackendEngine = requires(std::string_view op_name, const View& view, const View* outputs, const Inputs& inputs,
                                 const TensorAccessList& tensors, const Archetype& job, const void* kernel,
                                 const SortJob& sort_job, const IndexedAccess& indexed, const MaskedAccess& masked,
                                 Placement placement, DimSet reduced, std::int64_t count, int dim, int cost) {
  { E::allocate(std::size_t{}, placement, op_name) } -> std::same_as<Storage*>;
  // Whether `view = expression` may write to the memory of `view`.
  { E::may_reuse(view, op_name) } -> std::same_as<bool>;

  // Stores the kernel's value in each element of `view`. The inputs broadcast to it, and overlap it only element for
  // element. The kernel is untyped so that the code around the call is not a template.
  E::template elementwise<Archetype>(kernel, view, inputs, op_name);
  // With a reduction and a kernel: reduces the kernel's values into one or two contiguous outputs of the source types.
  E::template reduce<float>(job, job, outputs, inputs, reduced, op_name);
  // With a scan and a kernel whose one leaf reads `view`: stores every prefix along `dim`. The outputs have the shape
  // of `view`, and overlap it only element for element.
  E::template scan<float>(job, job, outputs, view, dim);
  E::template sort<float>(sort_job, op_name);
  // With a distribution and a PhiloxState: fills the contiguous `view`, as plan/random.hpp specifies.
  E::template random<float>(job, job, view, op_name);

  // plan/linalg.hpp and plan/fft.hpp define these jobs.
  E::multiply(job, op_name);
  { E::factorize_and_solve(job, op_name) } -> std::same_as<std::int64_t>;
  { E::decompose(job, tensors) } -> std::same_as<std::int64_t>;
  E::transform(job, op_name);
  // plan/convolution.hpp, plan/window.hpp and plan/attention.hpp define these.
  E::convolve(job, tensors);
  E::run_window_op(job, tensors);
  E::run_attention_op(job, op_name);
  // With a row count, the CPU cycles per row and a body: calls `body.apply<N>(row, group)` for each row, in any order.
  // N lanes of the source type fill a register, and lane/horizontal.hpp describes `group`.
  E::template for_each_row<float>(count, count, job, tensors);

  // These copy the indexed elements to the dense ones, update them from the dense ones, and only check the indices. An
  // index out of range is an error. If a scatter's kernel has two leaves, the first is the old element. Updates of one
  // element apply in index order.
  E::template gather<Archetype>(indexed);
  E::template scatter<Archetype>(kernel, indexed);
  E::check_indices(indexed);
  // The first kernel computes the mask, and the second copies an element.
  E::template masked<Archetype, Archetype>(masked);

  // It is an error if the one bool in `view` is false.
  E::require(view, "message", op_name);
  // A device reports such errors asynchronously. An op calls this before it relies on a check.
  E::throw_pending_errors(view, op_name);

  // With a slice count, the bytes per slice and a body: calls `body(begin, end)` on parts of [0, count), so that an op
  // of several passes keeps its data in cache. Ops partition their views only if `kUsesCacheBlocking`.
  E::for_each_slab(count, count, cost, job);
  { E::kUsesCacheBlocking } -> std::convertible_to<bool>;
};

/// The engine of a backend with memory of its own. `transfer` copies the `to.numel` elements that start at `from.data`
/// to `to.data`. Its template arguments are the backends of `to` and `from`.
template <class E>
concept DeviceEngine = BackendEngine<E> && requires(const View& to, const View& from, bool non_blocking) {
  E::template transfer<Archetype, Archetype>(to, from, std::string_view(), non_blocking);
};

/// cpu/backend.hpp and cuda/backend.hpp specialize it.
template <class Backend>
struct Engine {
  static_assert(kNever<Backend>,
                "tensor: CUDA tensors need nvcc, or <tensor/cuda.hpp> for storage and transfers alone.");
};

using ElementwiseFunction = void (*)(const void* kernel, const View& out, const Inputs& inputs,
                                     std::string_view op_name);

}  // namespace tensor::detail::inline TENSOR_ISA
