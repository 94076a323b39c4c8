// The sample frequencies of a discrete Fourier transform.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/ops/creation/ranges.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

struct Frequency {
  static constexpr Description description{.name = "fftfreq", .cost = 4};
  template <class V>
  TENSOR_LANE static V apply(V i, V first_negative, V n, V step) {
    return lane::select(i < first_negative, i, i - n) * step;
  }
};

template <class... O>
auto make_frequencies(std::string_view op_name, bool one_sided, std::int64_t n, double spacing, O... options) {
  if (n < 0) throw_error(op_name, "expected n >= 0, got ", n);
  auto result = create_tensor<float>(op_name, Shape(one_sided ? n / 2 + 1 : n), {}, options...);
  static_assert(kInexactTypes.contains(decltype(result)::scalar_type()),
                "tensor: frequencies have a floating-point or complex dtype.");
  const auto length = static_cast<double>(n);
  return fill_from_index<double>(std::move(result), Frequency(), one_sided ? length : length / 2, length,
                                 1 / (length * spacing));
}

}  // namespace detail::inline TENSOR_ISA

namespace fft::inline TENSOR_ISA {

// For `n` samples with spacing `d`. `rfftfreq` omits the negative frequencies.
#define TENSOR_FREQUENCIES(name, one_sided)                                                   \
  template <detail::RealNumber Spacing, detail::Option... O>                                  \
  auto name(Index n, Spacing d, O... options) {                                               \
    return detail::make_frequencies(#name, one_sided, n, static_cast<double>(d), options...); \
  }                                                                                           \
  template <detail::Option... O>                                                              \
  auto name(Index n, O... options) {                                                          \
    return name(n, 1, options...);                                                            \
  }                                                                                           \
  TENSOR_FACTORY_OUT_FORM(name)

TENSOR_FREQUENCIES(fftfreq, false)
TENSOR_FREQUENCIES(rfftfreq, true)
#undef TENSOR_FREQUENCIES

}  // namespace fft::inline TENSOR_ISA
}  // namespace tensor
