// Window functions for spectral analysis. A periodic window of length n is the first n points of the symmetric window
// of length n + 1.
#pragma once

#include <numbers>

#include "tensor/lane/math.hpp"
#include "tensor/lane/special/bessel.hpp"
#include "tensor/ops/creation/ranges.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Evaluates `WindowFunction::evaluate(x, parameters...)`, with x from 0 at either end of the window to 1/2 at its
/// center.
template <class WindowFunction>
struct SampleWindow {
  static constexpr Description description = Description{.name = "window", .cost = 40};
  template <class V, class... Parameters>
  TENSOR_LANE static V apply(V i, V period, Parameters... parameters) {
    return lane::select(period == 0, 1,
                        WindowFunction::evaluate(lane::min_lanes(i, period - i) / period, parameters...));
  }
};

/// Returns a callable that takes the options and creates the window.
template <class WindowFunction, class... Parameters>
auto make_window_factory(std::string_view op_name, std::int64_t length, bool periodic, Parameters... parameters) {
  if (length < 0) throw_error(op_name, "expected window_length >= 0, got ", length);
  const auto period = static_cast<double>(periodic && length > 1 ? length : length - 1);
  return [=](auto... options) {
    auto result = create_tensor<float>(op_name, Shape(length), {}, options...);
    static_assert(kIsFloating<ValueOf<decltype(result)>>, "tensor: a window must have a floating-point dtype.");
    return fill_from_index<double>(std::move(result), SampleWindow<WindowFunction>(), period, parameters...);
  };
}

struct Bartlett {
  template <class V>
  TENSOR_LANE static V evaluate(V x) {
    return x * 2;
  }
};

/// 0.5 - 0.5 cos(2πx), in a form without cancellation near the ends. The other cosine-sum windows build on it.
struct Hann {
  template <class V>
  TENSOR_LANE static V evaluate(V x) {
    const V sine = lane::sinpi(x);
    return sine * sine;
  }
};

/// alpha - beta cos(2πx)
struct Hamming {
  template <class V>
  TENSOR_LANE static V evaluate(V x, V alpha, V beta) {
    return lane::fma(Hann::evaluate(x), beta * 2, alpha - beta);
  }
};

/// 0.42 - 0.5 cos(2πx) + 0.08 cos(4πx)
struct Blackman {
  template <class V>
  TENSOR_LANE static V evaluate(V x) {
    const V hann = Hann::evaluate(x);
    return hann * lane::fma(hann, 0.64, 0.36);
  }
};

/// i0(beta √(1 - (2x - 1)²)) / i0(beta). Both are scaled by e^-beta, since i0 overflows from about 714.
struct Kaiser {
  template <class V>
  TENSOR_LANE static V evaluate(V x, V beta, V scaled_i0_beta) {
    return lane::exp_scaled_i0(beta * lane::sqrt(4 * x * (1 - x)), beta) / scaled_i0_beta;
  }
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

template <detail::Option... O>
auto bartlett_window(Index window_length, Flag periodic, O... options) {
  return detail::make_window_factory<detail::Bartlett>("bartlett_window", window_length, periodic)(options...);
}

template <detail::Option... O>
auto blackman_window(Index window_length, Flag periodic, O... options) {
  return detail::make_window_factory<detail::Blackman>("blackman_window", window_length, periodic)(options...);
}

template <detail::Option... O>
auto hann_window(Index window_length, Flag periodic, O... options) {
  return detail::make_window_factory<detail::Hann>("hann_window", window_length, periodic)(options...);
}

template <detail::RealNumber Alpha, detail::RealNumber Beta, detail::Option... O>
auto hamming_window(Index window_length, Flag periodic, Alpha alpha, Beta beta, O... options) {
  return detail::make_window_factory<detail::Hamming>(
      "hamming_window", window_length, periodic, static_cast<double>(alpha), static_cast<double>(beta))(options...);
}

template <detail::RealNumber Alpha, detail::Option... O>
auto hamming_window(Index window_length, Flag periodic, Alpha alpha, O... options) {
  return hamming_window(window_length, periodic, alpha, 0.46, options...);
}

template <detail::Option... O>
auto hamming_window(Index window_length, Flag periodic, O... options) {
  return hamming_window(window_length, periodic, 0.54, options...);
}

template <detail::RealNumber Beta, detail::Option... O>
auto kaiser_window(Index window_length, Flag periodic, Beta beta, O... options) {
  const auto abs_beta = lane::abs(lane::Vec<double, 1>(static_cast<double>(beta)));
  return detail::make_window_factory<detail::Kaiser>("kaiser_window", window_length, periodic, abs_beta.raw,
                                                     lane::exp_scaled_i0(abs_beta, abs_beta).raw)(options...);
}

template <detail::Option... O>
auto kaiser_window(Index window_length, Flag periodic, O... options) {
  return kaiser_window(window_length, periodic, 12, options...);
}

#define TENSOR_PERIODIC_BY_DEFAULT(name)          \
  template <class... O>                           \
    requires detail::OptionList<O...>             \
  auto name(Index window_length, O... options) {  \
    return name(window_length, true, options...); \
  }

TENSOR_PERIODIC_BY_DEFAULT(bartlett_window)
TENSOR_PERIODIC_BY_DEFAULT(blackman_window)
TENSOR_PERIODIC_BY_DEFAULT(hamming_window)
TENSOR_PERIODIC_BY_DEFAULT(hann_window)
TENSOR_PERIODIC_BY_DEFAULT(kaiser_window)
#undef TENSOR_PERIODIC_BY_DEFAULT

}  // namespace TENSOR_ISA
}  // namespace tensor
