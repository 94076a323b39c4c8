// Zero-copy conversions between tensors and spans, vectors and mdspans.
#pragma once

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>
#include <version>
#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif
#ifdef __CUDACC__
#include <cuda/std/mdspan>
#endif
#include "tensor/interop/export.hpp"
// clang-format on

namespace tensor::inline TENSOR_ISA {

/// Borrows a span, or an lvalue vector, array or other contiguous range. One of `sizes` may be -1.
template <std::ranges::contiguous_range Range>
auto from_span(Range&& elements, const Shape& sizes = -1) {
  static_assert(std::ranges::borrowed_range<Range>,
                "tensor: from_span would outlive this temporary container; use from_vector, which takes ownership.");
  return view(from_blob(std::ranges::data(elements), {std::ranges::size(elements)}), sizes);
}

/// Takes ownership of `elements`. If it throws, `elements` is unchanged.
template <class T, class Allocator>
auto from_vector(std::vector<T, Allocator>&& elements, const Shape& sizes = -1) {
  static_assert(!detail::kIsBool<T>, "tensor: std::vector<bool> is bit-packed; copy it with tensor::tensor(v).");
  const Shape resolved_sizes = from_span(elements, sizes).sizes();
  T* const data = elements.data();
  return from_blob(data, resolved_sizes, [owned = std::move(elements)](T* /*data*/) {});
}

/// Returns the elements of a contiguous tensor in host memory.
template <TensorLike X>
auto as_span(X&& x) {
  static_assert(!std::remove_cvref_t<X>::is_cuda(), "tensor: a std::span reads host memory; use x.to(kCPU).");
  detail::check_exportable<X>(x, "as_span");
  if (!x.is_contiguous())
    detail::throw_error("as_span", "expected a contiguous tensor, got shape ", x.sizes(), " with strides ", x.strides(),
                        "; call contiguous()");
  return std::span(x.data_ptr(), static_cast<std::size_t>(x.numel()));
}

/// Borrows any strided mdspan: the standard library's, CUDA's or Kokkos's. Pass kCUDA if `m` points to device memory.
template <class Mdspan, detail::Option... O>
  requires requires(const Mdspan& m) { m.data_handle(), m.mapping(); }
auto from_mdspan(const Mdspan& m, O... options) {
  static_assert(
      Mdspan::is_always_strided() && std::is_same_v<typename Mdspan::reference, typename Mdspan::element_type&>,
      "tensor: from_mdspan needs a strided layout and an accessor that returns references to the elements.");
  Shape sizes, strides;
  if constexpr (Mdspan::rank() > 0) {
    for (std::size_t d = 0; d < Mdspan::rank(); ++d) {
      sizes.push_back(static_cast<std::int64_t>(m.extent(d)));
      strides.push_back(static_cast<std::int64_t>(m.stride(d)));
    }
  }
  return from_blob(m.data_handle(), sizes, strides, options...);
}

/// Returns `x` as an `Mdspan`. Throws unless it matches that type's static extents and layout.
template <class Mdspan, TensorLike X>
Mdspan as_mdspan(X&& x) {
  using namespace detail;
  using Extents = typename Mdspan::extents_type;
  using Mapping = typename Mdspan::mapping_type;
  using IndexType = typename Mdspan::index_type;
  constexpr std::string_view kOpName = "as_mdspan";
  check_exportable<X>(x, kOpName);
  check_export_rank(x.handle(), Mdspan::rank(), kOpName);
  for (std::size_t d = 0; d < x.sizes().size(); ++d) {
    if (const std::size_t static_size = Extents::static_extent(d);
        static_size != std::dynamic_extent && std::cmp_not_equal(static_size, x.size(d)))
      throw_error(kOpName, "expected size ", static_size, " in dimension ", d, ", got shape ", x.sizes());
    if (x.numel() != 0 && x.size(d) > 1 && x.stride(d) < 0)
      throw_error(kOpName, "expected non-negative strides, got ", x.strides());
  }
  if (x.numel() != 0 && may_overlap_itself(x.handle()))
    throw_error(kOpName, "the elements of an mdspan cannot share memory, got shape ", x.sizes(), " with strides ",
                x.strides());
  const MemoryRange memory_range = get_memory_range(x.handle());
  const IndexType extent = cast_scalar_checked<IndexType>(
      max_int64(1, static_cast<std::int64_t>(memory_range.end - memory_range.begin) / x.element_size()), kOpName);

  const Mapping mapping = [&]<std::size_t... D>(std::index_sequence<D...>) {
    const Extents extents(cast_scalar_checked<IndexType>(x.size(D), kOpName)...);
    if constexpr (!requires { Mapping().strides(); })
      return Mapping(extents);
    else  // The stride of a dimension of size 0 or 1 must still be positive, and must not overlap the others.
      return Mapping(extents, decltype(Mapping().strides()){(
                                  x.numel() == 0 || x.size(D) == 1 ? extent : static_cast<IndexType>(x.stride(D)))...});
  }(std::make_index_sequence<Mdspan::rank()>());
  const Mdspan result(x.data_ptr(), mapping);
  if (x.numel() != 0 && !has_strides(x.handle(), from_mdspan(result).handle().strides()))
    throw_error(kOpName, "the strides ", x.strides(), " do not match the layout of the mdspan; use layout_stride");
  return result;
}

#ifdef __cpp_lib_mdspan
template <std::size_t Rank, TensorLike X>
auto as_mdspan(X&& x) {
  using T = typename std::remove_cvref_t<X>::element_type;
  return as_mdspan<std::mdspan<T, std::dextents<std::int64_t, Rank>, std::layout_stride>>(std::forward<X>(x));
}
#endif

#ifdef __CUDACC__
/// An mdspan that can be passed to a CUDA kernel.
template <class T, std::size_t Rank>
using CudaMdspan = ::cuda::std::mdspan<T, ::cuda::std::dextents<std::int64_t, Rank>, ::cuda::std::layout_stride>;

template <std::size_t Rank, TensorLike X>
auto as_cuda_mdspan(X&& x) {
  return as_mdspan<CudaMdspan<typename std::remove_cvref_t<X>::element_type, Rank>>(std::forward<X>(x));
}
#endif

}  // namespace tensor::inline TENSOR_ISA

#include "tensor/core/restore_macros.hpp"
