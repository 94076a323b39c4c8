// Discrete Fourier transforms over any dimensions.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>

#include "tensor/ops/reduction/reductions.hpp"
#include "tensor/ops/shape/pad.hpp"
#include "tensor/ops/shape/rearrange.hpp"
#include "tensor/plan/fft.hpp"

namespace tensor {
namespace fft {

/// The direction that is scaled by 1 / n. With `Ortho`, both are scaled by 1 / √n.
enum class Norm : std::uint8_t { Backward, Forward, Ortho };

// All threads share an LRU cache of plans, which holds at most `plan_cache_max_size()` plans and at most 256 MiB.
inline std::int64_t plan_cache_size() { return static_cast<std::int64_t>(detail::PlanCache::instance().size()); }
inline std::int64_t plan_cache_max_size() {
  return static_cast<std::int64_t>(detail::PlanCache::instance().max_size());
}
inline void set_plan_cache_max_size(Index count) {
  if (count < 0) detail::throw_error("set_plan_cache_max_size", "expected count >= 0, got ", count.value);
  detail::PlanCache::instance().set_max_size(static_cast<std::size_t>(count.value));
}
inline void clear_plan_cache() { detail::PlanCache::instance().clear(); }

}  // namespace fft

namespace detail::inline TENSOR_ISA {

/// The dimensions to transform, and the length of the signal along each. A real transform halves the last.
struct FourierAxes {
  Shape dims, lengths;

  /// A -1 in `requested_lengths` selects the input's length.
  FourierAxes(const View& input, const Shape& requested_lengths, const Dims& requested_dims, Domain domain,
              std::string_view op_name) {
    requested_dims.resolve(input, op_name);
    for (const Dim dim : requested_dims) dims.push_back(resolve_existing_dim(input, dim, op_name));
    const auto count = static_cast<int>(requested_lengths.size());
    for (int d = count != 0 ? input.rank - count : 0; requested_dims.size() == 0 && d >= 0 && d < input.rank; ++d)
      dims.push_back(d);
    if (dims.empty())
      throw_error(op_name, "expected at least ", max_int64(count, 1), " dimensions to transform, got shape ",
                  input.size_list());
    if (count != 0 && requested_lengths.size() != dims.size())
      throw_error(op_name, "expected s with one length for each of the ", dims.size(), " dimensions in dim, got ",
                  requested_lengths);
    for (std::size_t i = 0; i < dims.size(); ++i) {
      const std::int64_t input_size = input.sizes()[dims[i]];
      lengths.push_back(count != 0 && requested_lengths[i] != -1           ? requested_lengths[i]
                        : domain == Domain::ToReal && i + 1 == dims.size() ? 2 * (input_size - 1)
                                                                           : input_size);
      if (lengths.back() < 1)
        throw_error(op_name, "expected a transform length >= 1 in dimension ", dims[i], ", got ", lengths.back());
    }
  }

  int get_last_dim() const { return static_cast<int>(dims.back()); }

  /// Returns `sizes` with `lengths` in `dims`. If `is_onesided`, the last transformed size is length / 2 + 1.
  Shape get_resized_shape(Shape sizes, bool is_onesided) const {
    for (std::size_t i = 0; i < dims.size(); ++i) sizes[dims[i]] = lengths[i];
    if (is_onesided) sizes[get_last_dim()] = lengths.back() / 2 + 1;
    return sizes;
  }

  double get_scale(fft::Norm norm, bool inverse) const {
    double count = 1;
    for (const std::int64_t length : lengths) count *= static_cast<double>(length);
    return norm == fft::Norm::Ortho ? 1 / std::sqrt(count) : (norm == fft::Norm::Backward) == inverse ? 1 / count : 1;
  }
};

/// Returns `x` truncated or zero-padded to `sizes`.
template <class X>
X truncate_or_pad(X x, const Shape& sizes) {
  const auto narrow_to_sizes = [](X source, IntArrayRef limits) {
    for (int d = 0; d < source.dim(); ++d) narrow_view(source.handle(), d, 0, min_int64(source.size(d), limits[d]));
    return source;
  };
  if (x.sizes() != sizes) x = narrow_to_sizes(x, sizes);
  if (x.sizes() == sizes) return x;
  X padded = new_zeros(x, sizes);
  copy_(narrow_to_sizes(padded, x.sizes()), x);
  return padded;
}

/// Transforms `x` into `out`, which may alias it, along the first `count` of `axes`.
template <class X>
void transform_complex(const X& out, const X& x, const FourierAxes& axes, std::size_t count, bool inverse, double scale,
                       std::string_view op_name) {
  using Real = RealOf<ValueOf<X>>;
  for (std::size_t i = count; i-- > 0;) {
    Engine<BackendOf<X>>::transform(
        FftJob<Real>{out.handle(), (i + 1 == count ? x : out).handle(), static_cast<int>(axes.dims[i]), axes.lengths[i],
                     Domain::Complex, inverse, static_cast<Real>(i == 0 ? scale : 1)},
        op_name);
  }
}

/// `Kind` is the op's domain. A complex op on a real input still starts with a real transform.
template <Domain Kind, class T, class Backend>
TENSOR_OUTLINE auto compute_fft(OptionalOutput optional_output, const Tensor<T, Backend>& input,
                                const FourierAxes& axes, bool inverse, fft::Norm norm, std::string_view op_name) {
  using Real = RealOf<T>;
  using Result = Tensor<std::conditional_t<Kind == Domain::ToReal, Real, std::complex<Real>>, Backend>;
  const auto x = truncate_or_pad(input, axes.get_resized_shape(input.sizes(), Kind == Domain::ToReal));
  Result result(make_output_allocator<Result>(op_name, optional_output)
                    .result(axes.get_resized_shape(input.sizes(), Kind == Domain::FromReal), input.handle()));
  copy_names(result.handle(), input.handle());
  if (result.numel() == 0) return result;
  const std::size_t count = axes.dims.size();
  const std::int64_t length = axes.lengths.back(), half = length / 2 + 1;
  const double scale = axes.get_scale(norm, inverse);
  const auto transform_last_dim = [&](const View& out, const View& from, Domain domain) {
    Engine<Backend>::transform(
        FftJob<Real>{out, from, axes.get_last_dim(), length, domain, inverse, static_cast<Real>(scale)}, op_name);
  };

  if constexpr (Kind == Domain::ToReal) {
    const auto spectrum = count > 1 ? new_empty(x, x.sizes()) : x;
    transform_complex(spectrum, x, axes, count - 1, inverse, 1, op_name);
    transform_last_dim(result.handle(), spectrum.handle(), Kind);
  } else if constexpr (kIsComplex<T>) {
    transform_complex(result, x, axes, count, inverse, scale, op_name);
  } else {
    const Result front = narrow(result, axes.get_last_dim(), 0, half);
    transform_last_dim(front.handle(), x.handle(), Domain::FromReal);
    if constexpr (Kind == Domain::Complex) {
      // The second half is the conjugate mirror of `front`. The two interleave in memory, but share no element.
      const auto mirrored = conj_physical(slice(front, axes.get_last_dim(), length - half, 0, -1));
      make_statement<Backend>(mirrored.kernel, get_statement_inputs(mirrored, op_name), op_name)
          .run(narrow(result, axes.get_last_dim(), half, length - half).handle());
    }
    transform_complex(result, result, axes, count - 1, inverse, 1, op_name);
  }
  return result;
}

template <Domain Kind, class X>
auto prepare_and_compute_fft(OptionalOutput optional_output, const X& input, const Shape& lengths, const Dims& dims,
                             bool inverse, fft::Norm norm, std::string_view op_name) {
  using ComputeType = MathType<FloatResultType<X>>;
  using T = std::conditional_t<Kind == Domain::ToReal, std::complex<RealOf<ComputeType>>, ComputeType>;
  static_assert(Kind != Domain::FromReal || !kIsComplex<T>,
                "tensor: a real transform takes no complex numbers; use fft.");
  const FourierAxes axes(input.get_shape_view(), lengths, dims, Kind, op_name);
  return compute_fft<Kind>(optional_output,
                           Tensor<T, BackendOf<X>>(materialize(to(input, Dtype<T>()), op_name).handle()), axes, inverse,
                           norm, op_name);
}

template <class X>
auto roll_by_half(const X& input, const Dims& dims, bool inverse, std::string_view op_name) {
  const DimSet listed = dims.resolve_or_all(input.get_shape_view(), op_name);
  Shape shifts, shifted_dims;
  for (int d = 0; d < input.dim(); ++d) {
    if (contains(listed, d)) shifts.push_back((input.size(d) + (inverse ? 1 : 0)) / 2), shifted_dims.push_back(d);
  }
  return shifted_dims.empty() ? clone(input) : roll(input, shifts, shifted_dims);
}

}  // namespace detail::inline TENSOR_ISA

// Defines `name` along one dimension, `name`2 along two and `name`n along any number, with their out forms. `n` and `s`
// are the signal lengths, to which the input is truncated or zero-padded.
#define TENSOR_FOURIER(name, domain, inverse)                                                                          \
  namespace detail::inline TENSOR_ISA {                                                                                \
  template <class X>                                                                                                   \
  auto name##_into(OptionalOutput optional_output, const X& input, Bound n, Dim dim, fft::Norm norm) {                 \
    if (n && *n < 1) throw_error("fft." #name, "expected n >= 1, got ", *n);                                           \
    return prepare_and_compute_fft<Domain::domain>(optional_output, input, Shape(n ? *n : -1), dim, inverse, norm,     \
                                                   "fft." #name);                                                      \
  }                                                                                                                    \
  template <class X>                                                                                                   \
  auto name##n_into(OptionalOutput optional_output, const X& input, const Shape& s, const Dims& dim, fft::Norm norm) { \
    return prepare_and_compute_fft<Domain::domain>(optional_output, input, s, dim, inverse, norm, "fft." #name "n");   \
  }                                                                                                                    \
  template <class X>                                                                                                   \
  auto name##2_into(OptionalOutput optional_output, const X& input, const Shape& s, const Dims& dim, fft::Norm norm) { \
    return prepare_and_compute_fft<Domain::domain>(optional_output, input, s, dim, inverse, norm, "fft." #name "2");   \
  }                                                                                                                    \
  }                                                                                                                    \
  namespace fft::inline TENSOR_ISA {                                                                                   \
  TENSOR_STRUCTURED_OP((TensorLike X), name, (const X& input, Bound n = {}, Dim dim = -1, Norm norm = Norm::Backward), \
                       input, n, dim, norm)                                                                            \
  TENSOR_STRUCTURED_OP((TensorLike X), name##2,                                                                        \
                       (const X& input, const Shape& s = {}, const Dims& dim = {-2, -1}, Norm norm = Norm::Backward),  \
                       input, s, dim, norm)                                                                            \
  TENSOR_STRUCTURED_OP((TensorLike X), name##n,                                                                        \
                       (const X& input, const Shape& s = {}, const Dims& dim = {}, Norm norm = Norm::Backward), input, \
                       s, dim, norm)                                                                                   \
  }
TENSOR_FOURIER(fft, Complex, false)
TENSOR_FOURIER(ifft, Complex, true)
TENSOR_FOURIER(rfft, FromReal, false)
TENSOR_FOURIER(irfft, ToReal, true)
#undef TENSOR_FOURIER

namespace fft::inline TENSOR_ISA {

/// Moves the zero frequency to the center of each dimension in `dim`.
template <TensorLike X>
auto fftshift(const X& input, const Dims& dim = {}) {
  return detail::roll_by_half(input, dim, false, "fft.fftshift");
}

/// The inverse of `fftshift`.
template <TensorLike X>
auto ifftshift(const X& input, const Dims& dim = {}) {
  return detail::roll_by_half(input, dim, true, "fft.ifftshift");
}

}  // namespace fft::inline TENSOR_ISA
}  // namespace tensor
