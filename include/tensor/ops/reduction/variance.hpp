// The variance and the standard deviation, in one pass.
#pragma once

#include <type_traits>
#include <utility>

#include "tensor/dispatch/reduction.hpp"
#include "tensor/ops/reduction/variance_reducers.hpp"

namespace tensor {

/// The variance's divisor is the element count minus this value. An `unbiased` flag converts to 1 or 0.
struct Correction {
  double value;
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr Correction(T number) : value(static_cast<double>(number)) {}
  constexpr Correction(std::nullopt_t) : value(1) {}
};

template <class T, class Backend = Cpu>
struct VarMean {
  Tensor<detail::RealOf<T>, Backend> var;
  Tensor<T, Backend> mean;
};

template <class T, class Backend = Cpu>
struct StdMean {
  Tensor<detail::RealOf<T>, Backend> std;
  Tensor<T, Backend> mean;
};

// Defines name and name_mean, each with an overload for dimensions and one for `unbiased` alone.
#define TENSOR_VARIANCE(name, WithMean, takes_sqrt)                                                         \
  template <TensorLike X>                                                                                   \
  auto name(const X& input, const Dims& dim = {}, Correction correction = 1, Flag keepdim = false) {        \
    using T = detail::ValueOf<X>;                                                                           \
    TENSOR_CHECK_REDUCES(Mean, name, T);                                                                    \
    const ops::Variance<sizeof(detail::RealOf<T>) == 8> variance{{}, correction.value, takes_sqrt};         \
    return detail::run_reduction<T, detail::RealOf<T>>(variance, input, dim, keepdim, #name);               \
  }                                                                                                         \
  template <TensorLike X>                                                                                   \
  auto name##_mean(const X& input, const Dims& dim = {}, Correction correction = 1, Flag keepdim = false) { \
    using T = detail::ValueOf<X>;                                                                           \
    TENSOR_CHECK_REDUCES(Mean, name##_mean, T);                                                             \
    const ops::Variance<sizeof(detail::RealOf<T>) == 8> variance{{}, correction.value, takes_sqrt};         \
    auto [dispersion, mean] =                                                                               \
        detail::run_reduction<T, detail::RealOf<T>, T>(variance, input, dim, keepdim, #name "_mean");       \
    return WithMean<T, detail::BackendOf<X>>{::std::move(dispersion), ::std::move(mean)};                   \
  }                                                                                                         \
  template <TensorLike X>                                                                                   \
  auto name(const X& input, Flag unbiased) {                                                                \
    return name(input, {}, unbiased.value);                                                                 \
  }                                                                                                         \
  template <TensorLike X>                                                                                   \
  auto name##_mean(const X& input, Flag unbiased) {                                                         \
    return name##_mean(input, {}, unbiased.value);                                                          \
  }                                                                                                         \
  TENSOR_OUT_FORM_WITH_DIMS(name)

inline namespace TENSOR_ISA {

TENSOR_VARIANCE(var, VarMean, false)
TENSOR_VARIANCE(std, StdMean, true)

}  // namespace TENSOR_ISA
}  // namespace tensor

#undef TENSOR_VARIANCE
