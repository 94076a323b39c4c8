// Evenly spaced values. They are computed in double, or in int64 for integers, and rounded once.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>

#include "tensor/lane/math.hpp"
#include "tensor/ops/creation/copy.hpp"
#include "tensor/ops/creation/factories.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

template <class T>
concept RealNumber = kIsInteger<T> || kIsFloating<T>;

/// Sets element i of the new vector `result` to `op.apply(i, parameters...)`, computed in the type `Computed`.
template <class Computed, class T, class Backend, class Op, class... Parameters>
Tensor<T, Backend> fill_from_index(Tensor<T, Backend>&& result, Op op, Parameters... parameters) {
  const auto values = make_apply_node<Computed>(op, make_cast_node<RealOf<Computed>>(Position()),
                                                Constant<Parameters>::from_scalar(parameters)...);
  return fill_with_kernel(std::move(result), make_cast_node<T>(values), Op::description.name);
}

struct Arange {
  static constexpr Description description{.name = "arange", .cost = 4};
  template <class V>
  TENSOR_LANE static V apply(V i, V start, V step) {
    return start + step * i;
  }
};

/// Computes each value from the nearer endpoint, so that both endpoints are exact.
struct Linspace {
  static constexpr Description description{.name = "linspace", .cost = 8};
  template <class Real, class V>
  TENSOR_LANE static V apply(Real i, V start, V end, V step, Real middle, Real last) {
    const auto is_first_half = i < middle;
    return lane::select(is_first_half, start, end) + step * V(lane::select(is_first_half, i, i - last));
  }
};

/// Exact linspace for 64-bit integers that a double cannot hold: start + i * (quotient + remainder / divisor), rounded
/// toward zero, with `remainder` in [0, divisor]. Intermediate products may wrap.
struct IntegerLinspace {
  static constexpr Description description{.name = "linspace", .cost = 16};
  /// remainder / divisor
  double fraction;
  bool is_signed;

  template <class V>
  TENSOR_LANE V apply(V i, V start, V quotient, V remainder, V divisor) const {
    // The estimate of floor(i * fraction) is off by at most 1, which the exact residual reveals.
    const V estimate = lane::convert<std::int64_t>(lane::convert<double>(i) * fraction);
    const V residual = i * remainder - estimate * divisor;
    const V correction = lane::select(residual < 0, V(-1), lane::select(residual >= divisor, V(1), 0));
    const V floor = start + i * quotient + estimate + correction;
    return is_signed ? lane::select((floor < 0) & (residual != correction * divisor), floor + 1, floor) : floor;
  }
};

/// Fills `result`, which has at least one element, with linspace(start, end) in exact arithmetic.
template <class T, class Backend>
Tensor<T, Backend> fill_integer_linspace(Tensor<T, Backend>&& result, T start, T end) {
  const auto from = static_cast<std::uint64_t>(start), to = static_cast<std::uint64_t>(end);
  const auto divisor = static_cast<std::uint64_t>(max_int64(result.numel() - 1, 1)),
             span = start < end ? to - from : from - to;
  std::uint64_t quotient = span / divisor, remainder = span % divisor;
  if (end < start) quotient = ~quotient, remainder = divisor - remainder;
  const IntegerLinspace op{static_cast<double>(remainder) / static_cast<double>(divisor), std::is_signed_v<T>};
  return fill_from_index<std::int64_t>(std::move(result), op, static_cast<std::int64_t>(from),
                                       static_cast<std::int64_t>(quotient), static_cast<std::int64_t>(remainder),
                                       static_cast<std::int64_t>(divisor));
}

/// Returns (to - from) / interval_count, even if the difference overflows. Returns 0 for `interval_count` <= 1.
inline double compute_step(double from, double to, double interval_count) {
  if (interval_count <= 1) return 0;
  return is_finite(to - from) ? (to - from) / interval_count : to / interval_count - from / interval_count;
}

inline std::complex<double> compute_step(std::complex<double> from, std::complex<double> to, double interval_count) {
  return {compute_step(from.real(), to.real(), interval_count), compute_step(from.imag(), to.imag(), interval_count)};
}

struct Logspace {
  static constexpr Description description{.name = "logspace", .cost = 48};
  template <class Real, class V>
  TENSOR_LANE static V apply(Real i, V start, V end, V step, Real middle, Real last, V base) {
    return lane::pow(base, Linspace::apply(i, start, end, step, middle, last));
  }
};

template <class Number>
void check_range(Number start, Number end, Number step, std::string_view op_name) {
  if (!(step > 0 || step < 0)) throw_error(op_name, "expected step > 0 or step < 0, got ", step);
  if (!lane::isfinite(lane::Vec<Number, 1>(start)).raw) throw_error(op_name, "expected a finite start, got ", start);
  if (!lane::isfinite(lane::Vec<Number, 1>(end)).raw) throw_error(op_name, "expected a finite end, got ", end);
  if (step > 0 ? end < start : end > start)
    throw_error(op_name, "expected step to have the sign of end - start, got start ", start, ", end ", end, ", step ",
                step);
}

inline std::int64_t check_element_count(double count, std::string_view op_name) {
  if (!(count < 0x1p63)) throw_error(op_name, "expected fewer than 2^63 elements in the range, got ", count);
  return static_cast<std::int64_t>(count);
}

/// Returns the number of values in [start, end), or in [start, end] if `includes_end`, independent of the result dtype.
template <class Number>
std::int64_t count_range(Number start, Number end, Number step, std::string_view op_name, bool includes_end = false) {
  check_range(start, end, step, op_name);
  if constexpr (std::is_integral_v<Number>) {
    const auto distance = [](Number from, Number to) {
      return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
    };
    const std::uint64_t span = step > 0 ? distance(start, end) : distance(end, start);
    const std::uint64_t stride = step > 0 ? distance(0, step) : distance(step, 0), step_count = span / stride;
    const int extra_count = includes_end || span % stride != 0 ? 1 : 0;
    check_element_count(static_cast<double>(step_count) + extra_count, op_name);
    return static_cast<std::int64_t>(step_count) + extra_count;
  } else {
    const double step_count = (end - start) / step;
    return check_element_count(includes_end ? step_count + 1 : std::ceil(step_count), op_name);
  }
}

template <class DefaultType, class Number, class... O>
auto create_arange(std::string_view op_name, std::int64_t count, Number start, Number step, O... options) {
  using T = typename Options<DefaultType, Cpu, O...>::type;
  static_assert(RealNumber<T>, "tensor: a range must have an integer or floating-point dtype.");
  using Computed = std::conditional_t<kIsInteger<T>, std::int64_t, double>;
  return fill_from_index<Computed>(create_tensor<DefaultType>(op_name, Shape(count), {}, options...), Arange(),
                                   cast_scalar_checked<Computed>(start, op_name),
                                   cast_scalar_checked<Computed>(step, op_name));
}

/// Returns the value of the endpoint `end`, which is a scalar or a 0-d tensor.
template <class End>
auto get_endpoint_value(const End& end, [[maybe_unused]] std::string_view op_name) {
  if constexpr (TensorLike<End>) {
    if (end.dim() != 0)
      throw_error(op_name, "expected start and end to be scalars or 0-d tensors, got shape ", end.sizes());
    return item(end);
  } else {
    return end;
  }
}

/// Returns a callable that takes the options and creates a linspace or logspace tensor. `extra_arguments` are passed
/// to `Op::apply` after the arguments of `Linspace::apply`.
template <class Op, class Start, class End, class... Extra>
auto make_linspace_factory(Start start, End end, std::int64_t steps, Extra... extra_arguments) {
  static constexpr std::string_view kName = Op::description.name;
  if (steps < 0) throw_error(kName, "expected steps >= 0, got ", steps);
  return [=]<class... O>(O... options) {
    constexpr bool kComplex = kIsComplex<Start> || kIsComplex<End>;
    using Default = std::conditional_t<kComplex, std::complex<float>, float>;
    using T = typename Options<Default, Cpu, O...>::type;
    static_assert(!kIsBool<T> && (kIsComplex<T> || !kComplex),
                  "tensor: linspace and logspace require a dtype that can represent start and end.");
    using Computed =
        std::conditional_t<kComplex || (kIsComplex<T> && sizeof...(Extra) > 0), std::complex<double>, double>;
    // As in PyTorch, the endpoints of an integer range are truncated first.
    using Exact =
        std::conditional_t<kIsInteger<T>, std::conditional_t<sizeof...(Extra) == 0, T, std::int64_t>, Computed>;
    const auto exact_start = cast_scalar_checked<Exact>(start, kName),
               exact_end = cast_scalar_checked<Exact>(end, kName);
    const auto from = static_cast<Computed>(exact_start), to = static_cast<Computed>(exact_end);
    auto result = create_tensor<Default>(kName, Shape(steps), {}, options...);
    if constexpr (kIsInteger<T> && sizeof(T) == 8 && sizeof...(Extra) == 0) {
      if (steps > 0 && std::fabs(from) + std::fabs(to) >= 0x1p53)
        return fill_integer_linspace(std::move(result), exact_start, exact_end);
    }
    const auto last = static_cast<double>(steps - 1);
    return fill_from_index<Computed>(std::move(result), Op(), from, to, compute_step(from, to, last),
                                     static_cast<double>(steps > 1 ? steps / 2 : 1), last,
                                     Computed(extra_arguments)...);
  };
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Returns start, start + step, ... up to and excluding `end`. The default dtype is int64 if all three are integers,
/// and otherwise float32.
template <detail::RealNumber Start, detail::RealNumber End, detail::RealNumber Step, detail::Option... O>
auto arange(Start start, End end, Step step, O... options) {
  constexpr bool kAllIntegral = std::is_integral_v<Start> && std::is_integral_v<End> && std::is_integral_v<Step>;
  using Number = std::conditional_t<kAllIntegral, std::int64_t, double>;
  const auto to_number = [](auto value) { return detail::cast_scalar_checked<Number>(value, "arange"); };
  const std::int64_t count = detail::count_range(to_number(start), to_number(end), to_number(step), "arange");
  return detail::create_arange<detail::DefaultElementType<Number>>("arange", count, to_number(start), to_number(step),
                                                                   options...);
}
template <detail::RealNumber Start, detail::RealNumber End, detail::Option... O>
auto arange(Start start, End end, O... options) {
  return arange(start, end, 1, options...);
}
template <detail::RealNumber End, detail::Option... O>
auto arange(End end, O... options) {
  return arange(0, end, 1, options...);
}

/// Like `arange`, but includes `end` if a step reaches it. The default dtype is float32.
template <detail::RealNumber Start, detail::RealNumber End, detail::RealNumber Step, detail::Option... O>
auto range(Start start, End end, Step step, O... options) {
  using Number = std::conditional_t<std::is_integral_v<Start> && std::is_integral_v<Step>, std::int64_t, double>;
  using Counted = std::conditional_t<std::is_integral_v<End>, Number, double>;
  const auto convert = [](auto value) { return detail::cast_scalar_checked<Counted>(value, "range"); };
  return detail::create_arange<float>("range",
                                      detail::count_range(convert(start), convert(end), convert(step), "range", true),
                                      detail::cast_scalar_checked<Number>(start, "range"),
                                      detail::cast_scalar_checked<Number>(step, "range"), options...);
}

template <detail::RealNumber Start, detail::RealNumber End, detail::Option... O>
auto range(Start start, End end, O... options) {
  return range(start, end, 1, options...);
}

/// Returns `steps` evenly spaced values from `start` to `end`, inclusive. The default dtype is float32 or complex64.
template <detail::TensorOrScalar Start, detail::TensorOrScalar End, detail::Option... O>
auto linspace(const Start& start, const End& end, Index steps, O... options) {
  return detail::make_linspace_factory<detail::Linspace>(
      detail::get_endpoint_value(start, "linspace"), detail::get_endpoint_value(end, "linspace"), steps)(options...);
}

/// Returns `base` raised to the powers `linspace(start, end, steps)`.
template <detail::TensorOrScalar Start, detail::TensorOrScalar End, detail::RealNumber Base, detail::Option... O>
auto logspace(const Start& start, const End& end, Index steps, Base base, O... options) {
  return detail::make_linspace_factory<detail::Logspace>(detail::get_endpoint_value(start, "logspace"),
                                                         detail::get_endpoint_value(end, "logspace"), steps,
                                                         static_cast<double>(base))(options...);
}

template <detail::TensorOrScalar Start, detail::TensorOrScalar End, detail::Option... O>
auto logspace(const Start& start, const End& end, Index steps, O... options) {
  return logspace(start, end, steps, 10, options...);
}

TENSOR_FACTORY_OUT_FORM(arange)
TENSOR_FACTORY_OUT_FORM(range)
TENSOR_FACTORY_OUT_FORM(linspace)
TENSOR_FACTORY_OUT_FORM(logspace)

}  // namespace TENSOR_ISA
}  // namespace tensor
