// Runs an op that is composed of several passes a slab at a time, so that the later passes find their data in cache.
#pragma once

#include <cstdint>

#include "tensor/dispatch/statement.hpp"
#include "tensor/plan/views.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A view of low rank that holds no reference, which avoids contention on the count between threads.
inline View borrowed(View view) {
  view.owner = nullptr;
  view.named = false;
  return view;
}

/// Returns the slice [begin, end) of `source` along dimension `d` of the broadcast shape, which has `rank` dimensions.
inline View borrow_slab(const View& source, int d, int rank, std::int64_t begin, std::int64_t end) {
  View view = borrowed(source);
  d -= rank - view.rank;
  if (d >= 0 && view.sizes()[d] != 1) narrow_view(view, d, begin, end - begin);
  return view;
}

/// Runs the slice [begin, end) of `statement` along dimension `d` into `slab`.
inline void run_on_slab(Statement statement, const View& slab, int d, std::int64_t begin, std::int64_t end) {
  View views[kMaxOperands];
  for (int k = 0; k < statement.inputs.count; ++k) {
    views[k] = borrow_slab(statement.inputs.views[k], d, slab.rank, begin, end);
    statement.inputs.flat &= views[k].contiguous;
  }
  statement.inputs.views = views;
  statement.run(slab);
}

template <class X>
auto borrow_slab(const X& x, int d, std::int64_t begin, std::int64_t end) {
  const int rank = x.get_shape_view().rank;
  if constexpr (MaterializedTensor<X>) {
    return X(Handle(borrow_slab(x.handle(), d, rank, begin, end)));
  } else {
    X slab(x.kernel);
    const Inputs inputs = get_statement_inputs(x, "slab");
    slab.operands.initialize();
    slab.operands.flat = inputs.flat;
    for (int k = 0; k < inputs.count; ++k) slab.operands.views[k] = borrow_slab(inputs.views[k], d, rank, begin, end);
    return slab;
  }
}

/// Calls `body(x, out)` on matching slabs of `x` and `out`, which have one shape, partitioning only dimensions in [d,
/// end_dim). `cost` is that of all the passes together, as in a Description.
template <class X, class Out, class Body>
void for_each_slab(const X& x, const Out& out, int d, int end_dim, int cost, const Body& body) {
  const View& source = out.handle();
  while (d < end_dim && source.sizes()[d] == 1) ++d;
  if (d == end_dim || source.has_heap_shape()) return body(x, out);
  const std::int64_t count = source.sizes()[d];
  Engine<BackendOf<X>>::for_each_slab(count, source.numel / count * source.element_size, cost,
                                      [&](std::int64_t begin, std::int64_t end) {
                                        if (end - begin == count) return body(x, out);
                                        // A single slice may still be too large.
                                        for_each_slab(borrow_slab(x, d, begin, end), borrow_slab(out, d, begin, end),
                                                      end - begin == 1 ? d + 1 : end_dim, end_dim, cost, body);
                                      });
}

}  // namespace tensor::detail::inline TENSOR_ISA
