// Copies a region of any tensor or expression to the host, without evaluating the elements outside of it.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "tensor/dispatch/statement.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A strided subset of a tensor's elements.
struct TensorRegion {
  /// The index of the first element, in each of the tensor's dimensions.
  Shape start;
  /// Axis i of the region has `sizes[i]` elements, at a step of `steps[i]` along the tensor's dimension `dims[i]`.
  Shape sizes, dims, steps;

  static TensorRegion cover_view(const View& view) {
    TensorRegion region;
    for (int d = 0; d < view.rank; ++d) region.start.push_back(0), region.add_axis(d, view.sizes()[d]);
    return region;
  }

  void add_axis(int dim, std::int64_t size, std::int64_t step = 1) {
    if (size == 1) return;  // so that even two axes per dimension stay within kMaxRank
    sizes.push_back(size);
    dims.push_back(dim);
    steps.push_back(step);
  }
};

/// Returns `region` of `view`, which is broadcast to the shape of the tensor that `region` refers to.
inline Handle get_region_view(const View& view, const TensorRegion& region) {
  const int rank = static_cast<int>(region.start.size());
  Handle result(view);
  for (int d = 0; d < rank; ++d)
    result.data += region.start[d] * get_broadcast_stride(view, d, rank) * view.element_size;
  std::int64_t strides[kMaxRank];
  for (std::size_t i = 0; i < region.sizes.size(); ++i)
    strides[i] = region.steps[i] * get_broadcast_stride(view, static_cast<int>(region.dims[i]), rank);
  set_geometry(result, region.sizes, strides);
  return result;
}

/// Evaluates `region` of `statement` into contiguous host memory. `region` must not be empty.
template <class Backend>
TENSOR_COLD Handle evaluate_region(Statement statement, const TensorRegion& region) {
  std::vector<Handle> owners;
  View views[kMaxOperands];
  for (int k = 0; k < statement.inputs.count; ++k)
    views[k] = owners.emplace_back(get_region_view(statement.inputs.views[k], region));
  statement.inputs = {views, statement.inputs.count, false};
  Handle result = run_into_new<Backend>(statement, MemoryFormat::Contiguous, get_placement(views[0]));
  if constexpr (std::is_same_v<Backend, Cpu>) {
    return result;
  } else {
    Handle host = allocate<Cpu>(statement.element_size, region.sizes, MemoryFormat::Contiguous, {}, statement.op_name);
    Engine<Backend>::template transfer<Cpu, Backend>(host, result, statement.op_name);
    return host;
  }
}

/// A tensor or an expression with its type erased.
struct AnyTensor {
  ScalarType type;
  Statement statement;
  Handle (*evaluate)(Statement, const TensorRegion&);
  /// Points to the elements if they are already contiguous in host memory, and is otherwise null.
  const std::byte* contiguous_host_data;

  const View& get_shape_view() const { return statement.inputs.views[0]; }
  Handle read(const TensorRegion& region) const { return evaluate(statement, region); }
};

/// Calls `callback` with `x` as an AnyTensor, which is valid only during the call.
template <class X, class Callback>
void with_type_erased(const X& x, std::string_view op_name, const Callback& callback) {
  const View& view = x.get_shape_view();
  callback(AnyTensor{
      x.scalar_type(),
      make_statement<BackendOf<X>>(get_cast_kernel<ValueOf<X>>(x), get_statement_inputs(x, op_name), op_name),
      evaluate_region<BackendOf<X>>, MaterializedTensor<X> && !X::is_cuda() && view.contiguous ? view.data : nullptr});
}

}  // namespace tensor::detail::inline TENSOR_ISA
