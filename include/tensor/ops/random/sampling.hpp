// The uniform, normal, exponential and Bernoulli ops, and random integers. All sample eagerly.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/method_dispatch.hpp"
#include "tensor/ops/indexing/gather.hpp"
#include "tensor/ops/indexing/masks.hpp"
#include "tensor/ops/indexing/scatter.hpp"
#include "tensor/ops/random/distributions.hpp"
#include "tensor/ops/random/generator.hpp"
#include "tensor/ops/sort/sorting.hpp"
#include "tensor/plan/random.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Fills `self` so that element i in row-major order is sample i of `distribution`, for any strides.
template <class Self, class Distribution>
void fill_with_samples(const Self& self, const Distribution& distribution, const Generator& generator,
                       std::string_view op_name) {
  if constexpr (check_writable<Self>()) {
    const View& out = self.handle();
    begin_write(out, op_name);
    const auto dense =
        out.contiguous ? ResultLike<Self>(self.handle()) : create_on_same_device(op_name, self, self.sizes());
    const PhiloxState philox_state = reserve_philox_state(generator);
    if (out.numel != 0)
      Engine<BackendOf<Self>>::template random<ValueOf<Self>>(distribution, philox_state, dense.handle(), op_name);
    if (!out.contiguous) write(self, dense, op_name);
  }
}

template <class Self>
void sample_uniform(const Self& self, double from, double to, const Generator& generator, std::string_view op_name) {
  using T = ValueOf<Self>;
  if constexpr (kIsComplex<T>) {
    sample_uniform(view_as_real(self), from, to, generator, op_name);
  } else {
    static_assert(kIsFloating<T>, "tensor: uniform sampling needs a floating-point or complex dtype.");
    using Real = MathType<T>;
    const T low = cast_scalar_checked<T>(from, op_name), high = cast_scalar_checked<T>(to, op_name);
    const Real width = Real(high) - Real(low);
    if (!(from <= to)) throw_error(op_name, "expected from <= to, got ", from, " and ", to);
    if (!is_finite(width)) throw_error(op_name, "to - from is not finite for from = ", from, " and to = ", to);
    const auto last = ops::Nextafter::apply(Dtype<T>(), lane::Vec<Real, 1>(Real(high)), lane::Vec<Real, 1>(Real(low)));
    fill_with_samples(self, Uniform<Real>{low, width, last.raw}, generator, op_name);
  }
}

template <class Self>
void sample_normal(const Self& self, double mean, double stddev, const Generator& generator, std::string_view op_name) {
  using T = ValueOf<Self>;
  if (!(stddev >= 0)) throw_error(op_name, "expected std >= 0, got ", stddev);
  if constexpr (kIsComplex<T>) {
    sample_normal(view_as_real(self), mean, stddev * std::sqrt(0.5), generator, op_name);
  } else {
    static_assert(kIsFloating<T>, "tensor: normal sampling needs a floating-point or complex dtype.");
    fill_with_samples(self, Normal<MathType<T>>{static_cast<MathType<T>>(mean), static_cast<MathType<T>>(stddev)},
                      generator, op_name);
  }
}

/// The range of consecutive integers that T represents exactly, limited to the range of int64.
template <class T>
struct ExactIntegerRange {
  static constexpr int kDigits = std::numeric_limits<T>::digits;
  static constexpr std::int64_t kLast = kDigits >= 63 ? std::numeric_limits<std::int64_t>::max()
                                                      : (std::int64_t{1} << (kDigits % 63)) - (kIsFloating<T> ? 0 : 1);
  static constexpr std::int64_t kFirst = kIsFloating<T> ? -kLast : std::is_signed_v<T> ? -kLast - 1 : 0;
};

/// Fills `self` with uniform integers in [`from`, `to`). Without `to`, the range ends at ExactIntegerRange<T>::kLast.
template <class Self>
void sample_integers(const Self& self, std::int64_t from, Bound to, const Generator& generator,
                     std::string_view op_name) {
  using T = ValueOf<Self>;
  using ExactRange = ExactIntegerRange<T>;
  static_assert(!kIsComplex<T>, "tensor: random integers need a real dtype.");
  if (to && *to <= from) throw_error(op_name, "expected a non-empty range, got [", from, ", ", *to, ")");
  const std::int64_t last = to ? *to - 1 : ExactRange::kLast;
  if (from < ExactRange::kFirst || last > ExactRange::kLast || from > last)
    throw_error(op_name, scalar_type_of<T>, " cannot represent every integer in [", from, ", ", last, "]");
  const auto first = static_cast<std::uint64_t>(from), count = static_cast<std::uint64_t>(last) - first + 1;
  if constexpr (ExactRange::kDigits > 21) {
    if (count == 0 || count > UniformIntegers<true>::kMaxSmallRange)
      return fill_with_samples(self, UniformIntegers<false>::from_range(first, count), generator, op_name);
  }
  fill_with_samples(self, UniformIntegers<true>::from_range(first, count), generator, op_name);
}

/// A factory option or a Generator.
template <class T>
concept RandomOption = Option<T> || std::is_same_v<T, Generator>;

inline const Generator& find_generator() { return default_generator(); }
template <class First, class... Rest>
const Generator& find_generator(const First& first, const Rest&... rest) {
  if constexpr (std::is_same_v<First, Generator>)
    return first;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the call
  else
    return find_generator(rest...);
}

/// Throws `message` unless every element of `condition` is true.
template <class Condition>
void check_parameter(const Condition& condition, std::string_view message, std::string_view op_name) {
  if (!item(all(condition))) throw_error(op_name, message);
}

/// Returns a new tensor whose element i is `op.apply(parameters[i], i)`, for samplers with one parameter per element.
template <class T, class Op, class X>
auto sample_per_element(const Op& op, const X& parameters) {
  constexpr std::string_view kName = Op::description.name;
  const auto source = contiguous(parameters);
  auto result = allocate_result_like<T>({}, source, kName);
  const auto values =
      make_apply_node<typename Op::Sample>(op, make_cast_node<typename Op::Parameter>(get_kernel(source)), Position());
  write_kernel(flatten(result), make_cast_node<T>(values), get_statement_inputs(flatten(source), kName), kName);
  return result;
}

/// Yields true with the probability `p` of each element.
template <class Real>
struct BernoulliSampler {
  static constexpr Description description = Description{.name = "bernoulli", .arguments = {}, .cost = 40};
  using Parameter = Real;
  using Sample = bool;
  PhiloxState philox_state;

  template <class V, class IndexVector>
  TENSOR_LANE auto apply(V p, IndexVector index) const {
    return to_half_open_uniform<double>(philox_state.draw(index), 0) < lane::convert<double>(p);
  }
};

template <class T, class P>
auto sample_bernoulli(const P& p, const Generator& generator) {
  static_assert(kIsFloating<ValueOf<P>>, "tensor: probabilities must have a floating-point dtype.");
  check_parameter((p >= 0) & (p <= 1), "every probability must be in [0, 1]", "bernoulli");
  return sample_per_element<T>(BernoulliSampler<MathType<ValueOf<P>>>{reserve_philox_state(generator)}, p);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Uniform in [from, to), even after rounding to the dtype.
template <TensorLike Self>
Self uniform_(Self&& self, double from = 0, double to = 1, const Generator& generator = default_generator()) {
  detail::sample_uniform(self, from, to, generator, "uniform_");
  return std::forward<Self>(self);
}

template <TensorLike Self>
Self normal_(Self&& self, double mean = 0, double std = 1, const Generator& generator = default_generator()) {
  detail::sample_normal(self, mean, std, generator, "normal_");
  return ::std::forward<Self>(self);
}

/// Fills `self` with exponential samples of mean 1 / `lambd`.
template <TensorLike Self>
Self exponential_(Self&& self, double lambd = 1, const Generator& generator = default_generator()) {
  using Real = detail::MathType<detail::ValueOf<Self>>;
  static_assert(detail::kIsFloating<Real>, TENSOR_UNSUPPORTED_DTYPE(exponential_));
  if (!(lambd > 0)) detail::throw_error("exponential_", "expected lambd > 0, got ", lambd);
  detail::fill_with_samples(self, detail::Exponential<Real>{static_cast<Real>(1 / lambd)}, generator, "exponential_");
  return std::forward<Self>(self);
}

/// Fills `self` with integers in [from, to). Without `to`, the range includes the largest integer up to which the dtype
/// represents all integers exactly.
template <TensorLike Self>
Self random_(Self&& self, Index from, Bound to, const Generator& generator = default_generator()) {
  detail::sample_integers(self, from, to, generator, "random_");
  return std::forward<Self>(self);
}
template <TensorLike Self>
Self random_(Self&& self, Index to, const Generator& generator = default_generator()) {
  return random_(std::forward<Self>(self), 0, to.value, generator);
}
template <TensorLike Self>
Self random_(Self&& self, const Generator& generator = default_generator()) {
  return random_(std::forward<Self>(self), 0, std::nullopt, generator);
}

/// Sets each element to 1 with probability `p`, and otherwise to 0. `p` is a scalar, or broadcasts to `self`.
template <TensorLike Self, detail::TensorOrScalar P = double>
Self bernoulli_(Self&& self, const P& p = 0.5, const Generator& generator = default_generator()) {
  if constexpr (TensorLike<P>) {
    detail::check_broadcasts_to(p.get_shape_view(), self.handle(), "bernoulli_");
    copy_(self, detail::sample_bernoulli<bool>(expand(detail::materialize(p, "bernoulli_"), self.sizes()), generator));
  } else {
    if (!(p >= 0 && p <= 1)) detail::throw_error("bernoulli_", "expected p in [0, 1], got ", p);
    detail::fill_with_samples(self, detail::Bernoulli{static_cast<std::uint64_t>(static_cast<double>(p) * 0x1p63)},
                              generator, "bernoulli_");
  }
  return std::forward<Self>(self);
}

/// Returns Bernoulli samples whose probabilities are the elements of `input`.
template <TensorLike X>
auto bernoulli(const X& input, const Generator& generator = default_generator()) {
  return detail::sample_bernoulli<detail::ValueOf<X>>(input, generator);
}
template <TensorLike X>
auto bernoulli(const X& input, double p, const Generator& generator = default_generator()) {
  return bernoulli_(empty_like(input), p, generator);
}
TENSOR_OUT_FORM_WITH_DIMS(bernoulli)

// Each factory accepts a Generator among its options.

template <detail::RandomOption... O>
auto rand(const Shape& size, const O&... options) {
  return uniform_(detail::create_tensor<float>("rand", size, {}, options...), 0, 1, detail::find_generator(options...));
}

template <detail::RandomOption... O>
auto randn(const Shape& size, const O&... options) {
  return normal_(detail::create_tensor<float>("randn", size, {}, options...), 0, 1, detail::find_generator(options...));
}

template <detail::RandomOption... O>
auto randint(Index low, Index high, const Shape& size, const O&... options) {
  auto result = detail::create_tensor<std::int64_t>("randint", size, {}, options...);
  detail::sample_integers(result, low, high.value, detail::find_generator(options...), "randint");
  return result;
}
template <detail::RandomOption... O>
auto randint(Index high, const Shape& size, const O&... options) {
  return randint(0, high, size, options...);
}

template <detail::RandomOption... O>
auto normal(double mean, double std, const Shape& size, const O&... options) {
  auto result = detail::create_tensor<float>("normal", size, {}, options...);
  detail::sample_normal(result, mean, std, detail::find_generator(options...), "normal");
  return result;
}

/// Returns normal samples with a per-element `mean`, `std` or both. The two broadcast.
template <detail::TensorOrScalar Mean, detail::TensorOrScalar Stddev>
  requires TensorLike<Mean> || TensorLike<Stddev>
auto normal(const Mean& mean, const Stddev& std, const Generator& generator = default_generator()) {
  if constexpr (TensorLike<Stddev>)
    detail::check_parameter(std >= 0, "every std must be at least 0", "normal");
  else if (!(std >= 0))
    detail::throw_error("normal", "expected std >= 0, got ", std);
  auto result = normal_(empty_like(mean + std, MemoryFormat::Contiguous), 0, 1, generator);
  return copy_(::std::move(result), result * std + mean);
}

/// Returns a random permutation of [0, `n`), obtained by sorting random 64-bit keys.
template <detail::RandomOption... O>
auto randperm(Index n, const O&... options) {
  using T = typename detail::Options<std::int64_t, Cpu, O...>::type;
  if (n - 1 > detail::ExactIntegerRange<T>::kLast)
    detail::throw_error("randperm", scalar_type_of<T>, " cannot represent every integer in [0, ", n.value, ")");
  auto result = detail::create_tensor<std::int64_t>("randperm", Shape(n.value), {}, options...);
  const auto sample_keys = [&](const auto& prototype) {
    return random_(empty_like(prototype, kInt32), std::numeric_limits<std::int32_t>::min(), std::nullopt,
                   detail::find_generator(options...));
  };
  // 32-bit keys sort twice as fast, so the lower 32 bits are sampled only where the upper 32 bits tie.
  const auto [keys, order] = sort(sample_keys(result));
  if (const auto ties = slice(keys, 0, 1) == slice(keys, 0, 0, -1); item(any(ties))) {
    const auto tied = zeros_like(keys, kBool);
    slice(tied, 0, 1) = ties;
    slice(tied, 0, 0, -1) |= ties;
    const auto tied_indices = flatten(nonzero(tied));
    const auto wide_keys = to(index_select(keys, 0, tied_indices), kInt64) * (std::int64_t{1} << 32) +
                           (to(sample_keys(tied_indices), kInt64) & 0xffffffff);
    index_copy_(order, 0, tied_indices, index_select(order, 0, index_select(tied_indices, 0, argsort(wide_keys))));
  }
  return copy_(std::move(result), order);
}

template <TensorLike X, detail::RandomOption... O>
auto rand_like(const X& input, const O&... options) {
  return uniform_(detail::create_like("rand_like", input, options...), 0, 1, detail::find_generator(options...));
}

template <TensorLike X, detail::RandomOption... O>
auto randn_like(const X& input, const O&... options) {
  return normal_(detail::create_like("randn_like", input, options...), 0, 1, detail::find_generator(options...));
}

template <TensorLike X, detail::RandomOption... O>
auto randint_like(const X& input, Index low, Index high, const O&... options) {
  auto result = detail::create_like("randint_like", input, options...);
  detail::sample_integers(result, low, high.value, detail::find_generator(options...), "randint_like");
  return result;
}
template <TensorLike X, detail::RandomOption... O>
auto randint_like(const X& input, Index high, const O&... options) {
  return randint_like(input, 0, high, options...);
}

TENSOR_FACTORY_OUT_FORM(rand)
TENSOR_FACTORY_OUT_FORM(randn)
TENSOR_FACTORY_OUT_FORM(randperm)

template <TensorLike Out, class... G>
Out randint_out(Out&& out, Index low, Index high, const Shape& size, const G&... generator) {
  randint(low, high, size, generator..., out.dtype(), out.device(), detail::make_destination(out));
  return std::forward<Out>(out);
}
template <TensorLike Out, std::same_as<Generator>... G>
Out randint_out(Out&& out, Index high, const Shape& size, const G&... generator) {
  return randint_out(std::forward<Out>(out), 0, high, size, generator...);
}

template <TensorLike Out, std::same_as<Generator>... G>
Out normal_out(Out&& out, double mean, double std, const Shape& size, const G&... generator) {
  normal(mean, std, size, generator..., out.dtype(), out.device(), detail::make_destination(out));
  return ::std::forward<Out>(out);
}
template <TensorLike Out, class Mean, class Stddev, std::same_as<Generator>... G>
Out normal_out(Out&& out, const Mean& mean, const Stddev& std, const G&... generator) {
  detail::move_out(out, normal(mean, std, generator...), "normal_out");
  return ::std::forward<Out>(out);
}

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(random, uniform_, uniform_)
TENSOR_HOOK(random, normal_, normal_)
TENSOR_HOOK(random, exponential_, exponential_)
TENSOR_HOOK(random, random_, random_)
TENSOR_HOOK(random, bernoulli_, bernoulli_)
TENSOR_HOOK(random, bernoulli, bernoulli)
