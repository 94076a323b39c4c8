// The memory layout of partial results. A simple partial is one element. A compound one is stored as a struct of
// arrays: each member has its own plane and is widened to 8 bytes, so that one offset addresses all planes.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tensor/cpu/source.hpp"
#include "tensor/expr/reduction.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Calls `f` on each Vec of a partial.
template <class Partial, class F>
TENSOR_INLINE void visit_fields(Partial& partial, const F& f) {
  if constexpr (lane::kIsVec<Partial>) {
    f(partial);
  } else if constexpr (lane::kIsComplex<Partial>) {
    f(partial.real);
    f(partial.imag);
  } else {
    partial.for_each([&](auto& member) { visit_fields(member, f); });
  }
}

template <class Reduction, class V>
TENSOR_INLINE auto make_initial_partial() {
  if constexpr (requires { Reduction::template start_block<V>(); })
    return Reduction::template start_block<V>();
  else
    return Reduction::template start<V>();
}

template <class Reduction, class T, int N>
struct Partials {
  using Partial = decltype(make_initial_partial<Reduction, lane::Lanes<T, N>>());
  static constexpr int kLanes = N;
  static constexpr bool kIsCompound = !std::is_same_v<Partial, lane::Lanes<T, N>>;
  static constexpr int kSize = kIsCompound ? 8 : sizeof(T);

  TENSOR_INLINE static Partial start() { return make_initial_partial<Reduction, lane::Lanes<T, N>>(); }

  TENSOR_INLINE static Partial load(const std::byte* from, [[maybe_unused]] std::int64_t plane_stride, int count = N) {
    if constexpr (kIsCompound) {
      Partial partial;
      visit_fields(partial, [&]<class U>(lane::Vec<U, N>& field) {
        field = lane::convert<U>(lane::load<Widened<U>, N>(from, count));
        from += plane_stride;
      });
      return partial;
    } else {
      return lane::load<T, N>(from, count);
    }
  }

  TENSOR_INLINE static void store(std::byte* to, [[maybe_unused]] std::int64_t plane_stride, Partial partial,
                                  int count = N) {
    if constexpr (kIsCompound) {
      visit_fields(partial, [&]<class U>(lane::Vec<U, N>& field) {
        lane::store<Widened<U>, N>(to, lane::convert<Widened<U>>(field), count);
        to += plane_stride;
      });
    } else {
      lane::store<T, N>(to, partial, count);
    }
  }

  /// Stores the first lane without a masked store, which would stall the next load.
  TENSOR_INLINE static void store_first(std::byte* to, std::int64_t plane_stride, Partial partial) {
    constexpr int kCount = kIsCompound ? sizeof(typename Partials<Reduction, T, 1>::Partial) / kSize : 1;
    std::byte buffer[kCount][N * kSize];
    store(buffer[0], sizeof buffer[0], partial);
    for (int k = 0; k < kCount; ++k) std::memcpy(to + k * plane_stride, buffer[k], kSize);
  }
};

/// The lane type in which the partials of elements of type T are merged and finished.
template <class Reduction, class T>
using MergedType = std::conditional_t<Partials<Reduction, T, 1>::kIsCompound, Widened<T>, T>;

template <class Reduction, class T, class Layout = Partials<Reduction, MergedType<Reduction, T>, 1>>
inline constexpr int kPlanes = Layout::kIsCompound ? sizeof(typename Layout::Partial) / Layout::kSize : 1;

}  // namespace tensor::detail::inline TENSOR_ISA
