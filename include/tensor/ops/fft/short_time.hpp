// The short-time Fourier transform, and its inverse.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "tensor/dispatch/method_dispatch.hpp"
#include "tensor/ops/fft/transforms.hpp"

namespace tensor {

/// Makes `istft` return a complex signal.
struct ReturnComplex {};
inline constexpr ReturnComplex kReturnComplex{};

namespace detail::inline TENSOR_ISA {

inline std::int64_t resolve_hop_length(std::int64_t n_fft, Bound hop_length, std::string_view op_name) {
  const std::int64_t hop = hop_length ? *hop_length : n_fft / 4;
  if (n_fft < 1) throw_error(op_name, "expected n_fft >= 1, got ", n_fft);
  if (hop < 1) throw_error(op_name, "expected hop_length >= 1 (by default n_fft / 4), got ", hop);
  return hop;
}

/// Returns `window`, or ones if it is std::nullopt, centered and zero-padded to length `n_fft`.
template <class Real, class X, class Window>
auto make_padded_window(const X& like, [[maybe_unused]] const Window& window, std::int64_t n_fft, Bound win_length,
                        std::string_view op_name) {
  const std::int64_t length = win_length ? *win_length : n_fft;
  if (length < 1 || length > n_fft)
    throw_error(op_name, "expected win_length in [1, n_fft = ", n_fft, "], got ", length);
  const IntVector margins{(n_fft - length) / 2, (n_fft - length + 1) / 2};
  if constexpr (TensorLike<Window>) {
    if (window.dim() != 1 || window.size(0) != length)
      throw_error(op_name, "expected window of shape [win_length = ", length, "], got ", window.sizes());
    return pad(rename(clone(to(window, Dtype<std::conditional_t<Window::is_complex(), std::complex<Real>, Real>>())),
                      std::nullopt),
               margins);
  } else {
    return pad(new_ones(like, {length}, Dtype<Real>()), margins);
  }
}

/// Sums the frames in the last two dimensions of `frames`, with frame t starting at sample t * `hop`.
template <class Frames>
auto overlap_and_add(const Frames& frames, std::int64_t hop) {
  const std::int64_t count = frames.size(-2), size = frames.size(-1), segment_count = ceil_div(size, hop);
  Shape sizes = frames.sizes();
  sizes[frames.dim() - 2] = count + segment_count - 1;
  sizes[frames.dim() - 1] = hop;
  const auto signal = new_zeros(frames, sizes);
  for (std::int64_t segment_index = 0; segment_index < segment_count; ++segment_index) {
    const int last = static_cast<int>(frames.dim()) - 1;
    const auto segment = transform_geometry(frames, "istft", [&](View& view) {
      slice_view(view, last, segment_index * hop, (segment_index + 1) * hop, 1);
    });
    narrow(narrow(signal, -2, segment_index, count), -1, 0, segment.size(-1)) += segment;
  }
  return narrow(flatten(signal, -2), -1, 0, size + hop * (count - 1));
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The complex spectra of the windowed frames of a signal or a batch of signals, as (frequency, frame). `hop_length`
/// defaults to `n_fft` / 4. If `center`, the signal is padded so that frame t is centered on sample t * `hop_length`.
template <TensorLike X, class Window = std::nullopt_t>
auto stft(const X& input, Index n_fft, Bound hop_length = {}, Bound win_length = {},
          const Window& window = std::nullopt, Flag center = true, PadMode pad_mode = PadMode::Reflect,
          Flag normalized = false, std::optional<bool> onesided = {}) {
  using namespace detail;
  TENSOR_CHECK_REDUCES(Mean, stft, ValueOf<X>);
  using T = MathType<ValueOf<X>>;
  const std::int64_t hop = resolve_hop_length(n_fft, hop_length, "stft"), margin = center ? n_fft / 2 : 0;
  if (input.dim() < 1 || input.dim() > 2) throw_error("stft", "expected a 1-D or 2-D input, got shape ", input.sizes());
  if (input.size(-1) + 2 * margin < n_fft)
    throw_error("stft", "expected a signal length, with padding, of at least n_fft = ", n_fft.value, ", got ",
                input.size(-1) + 2 * margin);
  auto signal = rename(materialize(to(input, Dtype<T>()), "stft"), std::nullopt);
  if (center) signal = pad(signal, {margin, margin}, pad_mode);
  const auto frames =
      clone(unfold(signal, -1, n_fft, hop) * make_padded_window<RealOf<T>>(input, window, n_fft, win_length, "stft"),
            MemoryFormat::Contiguous);
  const fft::Norm norm = normalized ? fft::Norm::Ortho : fft::Norm::Backward;
  if constexpr (!decltype(frames)::is_complex()) {
    if (onesided.value_or(true)) return transpose(fft::rfft(frames, {}, -1, norm), -2, -1);
  }
  if (onesided.value_or(false))
    throw_error("stft", "expected onesided = false for a complex input or window, got true");
  return transpose(fft::fft(frames, {}, -1, norm), -2, -1);
}

/// The signal whose `stft` is nearest to `input`, truncated or padded to `length` if that is given. It is real, unless
/// the last argument is `kReturnComplex`.
template <TensorLike X, class Window = std::nullopt_t, std::same_as<ReturnComplex>... Complex>
auto istft(const X& input, Index n_fft, Bound hop_length = {}, Bound win_length = {},
           const Window& window = std::nullopt, Flag center = true, Flag normalized = false,
           std::optional<bool> onesided = {}, Bound length = {}, Complex... /*tag*/) {
  using namespace detail;
  static_assert(X::is_complex(), TENSOR_UNSUPPORTED_DTYPE(istft));
  const std::int64_t hop = resolve_hop_length(n_fft, hop_length, "istft"), margin = center ? n_fft / 2 : 0;
  if (input.dim() < 2 || input.dim() > 3)
    throw_error("istft", "expected input of shape ([batch,] frequency, frame), got ", input.sizes());
  if (input.numel() == 0) throw_error("istft", "expected a non-empty input, got shape ", input.sizes());
  const bool is_onesided = onesided.value_or(input.size(-2) != n_fft);
  const std::int64_t frequency_count = is_onesided ? n_fft / 2 + 1 : n_fft.value;
  if (input.size(-2) != frequency_count)
    throw_error("istft", "expected input.size(-2) == ", frequency_count, " for n_fft = ", n_fft.value, ", got ",
                input.size(-2));
  if (is_onesided && sizeof...(Complex) != 0)
    throw_error("istft", "expected a two-sided input with kReturnComplex, got a one-sided one");
  const std::int64_t window_length = win_length ? *win_length : n_fft.value;
  if (hop > window_length) throw_error("istft", "expected hop_length <= win_length = ", window_length, ", got ", hop);
  if (length && *length < 0) throw_error("istft", "expected length >= 0, got ", *length);
  const auto weights = make_padded_window<RealOf<ValueOf<X>>>(input, window, n_fft, win_length, "istft");
  static_assert(sizeof...(Complex) != 0 || !decltype(weights)::is_complex(),
                "tensor: with a complex window, istft needs kReturnComplex.");

  const auto spectra = transpose(rename(materialize(input, "istft"), std::nullopt), -2, -1);
  const fft::Norm norm = normalized ? fft::Norm::Ortho : fft::Norm::Backward;
  const auto frames = [&] {
    if constexpr (sizeof...(Complex) != 0)
      return fft::ifft(spectra, {}, -1, norm);
    else
      return fft::irfft(spectra, n_fft.value, -1, norm);
  }();
  const Bound end = length ? Bound(margin + *length) : margin != 0 ? Bound(-margin) : Bound();
  const auto signal = slice(overlap_and_add(frames * weights, hop), -1, margin, end);
  const auto envelope =
      slice(overlap_and_add(expand(clone(square(weights)), {frames.size(-2), n_fft}), hop), -1, margin, end);
  if (!item(all(abs(envelope) >= 1e-11)))
    throw_error("istft", "expected the overlap-added squares of window to be at least 1e-11 at every sample");
  return pad(clone(signal / envelope), {0, length ? *length - signal.size(-1) : 0});
}

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(fft, stft, stft)
TENSOR_HOOK(fft, istft, istft)
