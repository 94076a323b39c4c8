// A test is written once, as a function template that records its results. It runs on the CPU, which the other tests
// check against reference loops and PyTorch, and then on CUDA, whose results must match.
#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <string>
#include <tensor/cuda.hpp>
#include <vector>

#include "support/arrays.hpp"

namespace support {

inline void skip_without_devices(int count = 1) {
  if (tensor::cuda::device_count() < count) SKIP("needs " << count << " GPU(s)");
}

struct RecordedResult {
  using Number = std::complex<long double>;
  std::string label;
  Sizes sizes;
  std::vector<Number> elements;
  /// Relative to the largest finite magnitude in `elements`.
  double tolerance;

  /// Returns the index of the first element that differs by more than the tolerance, or -1.
  std::int64_t find_first_mismatch(const RecordedResult& other) const {
    long double scale = 0;
    for (const Number x : elements) scale = std::isfinite(std::abs(x)) ? std::max(scale, std::abs(x)) : scale;
    const auto is_close = [&](long double a, long double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance * scale;
    };
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (!is_close(elements[i].real(), other.elements[i].real()) ||
          !is_close(elements[i].imag(), other.elements[i].imag()))
        return static_cast<std::int64_t>(i);
    }
    return -1;
  }
};

/// Each backend gets the same seeded inputs, in the same layouts.
template <class Backend>
struct BackendFixture {
  template <class T>
  using Tensor = tensor::Tensor<T, Backend>;
  Backend device;
  Random random{1};
  std::vector<RecordedResult> results{};

  /// Copies `x` to `device`, preserving its strides and its alignment.
  template <class T>
  Tensor<T> copy_to_device(const tensor::Tensor<T>& x) const {
    const auto extent = tensor::detail::compute_byte_range(x.sizes(), x.strides(), 1, "copy_to_device");
    const auto shift =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(x.data_ptr() + extent.begin) % 16 / sizeof(T));
    const Tensor<T> buffer = tensor::empty({shift + extent.end - extent.begin}, x.dtype(), device);
    buffer.slice(0, shift).copy_(tensor::from_blob(x.data_ptr() + extent.begin, {extent.end - extent.begin}));
    Tensor<T> result = buffer;
    if (x.numel() != 0) result.handle().data += (shift - extent.begin) * std::int64_t{sizeof(T)};
    tensor::detail::set_geometry(result.handle(), x.sizes(), x.handle().strides());
    return result;
  }

  /// Returns random multiples of 1/8 up to 12.5, or integers up to 100, in a random layout.
  template <class T = float>
  Tensor<T> make_random(const Sizes& sizes) {
    return copy_to_device(random.draw_strided<T>(sizes));
  }

  template <class T = std::int64_t>
  Tensor<T> make_indices(const Sizes& sizes, std::int64_t low, std::int64_t high) {
    return copy_to_device(draw_strided_indices<T>(random, sizes, low, high));
  }

  /// Records `x`: a tensor, a scalar, or a struct or vector of tensors. The tolerance is `epsilon_count` times the
  /// dtype's epsilon; for float16 and bfloat16, `epsilon_count` is capped at 2.
  template <class X>
  void record(const std::string& label, double epsilon_count, const X& x) {
    if constexpr (tensor::TensorLike<X>) {
      record_tensor(label, epsilon_count, tensor::Tensor<typename X::value_type>(tensor::clone(x).to(tensor::kCPU)));
    } else if constexpr (std::is_arithmetic_v<X>) {
      record_tensor(label, epsilon_count, tensor::tensor(x));
    } else if constexpr (requires { x.begin(); }) {
      for (const auto& item : x) record(label, epsilon_count, item);
    } else if constexpr (sizeof(X) == 2 * sizeof(Tensor<float>)) {
      const auto& [a, b] = x;
      record(label, epsilon_count, a), record(label, epsilon_count, b);
    } else if constexpr (sizeof(X) == 3 * sizeof(Tensor<float>)) {
      const auto& [a, b, c] = x;
      record(label, epsilon_count, a), record(label, epsilon_count, b), record(label, epsilon_count, c);
    } else {
      const auto& [a, b, c, d] = x;
      record(label, epsilon_count, a), record(label, epsilon_count, b), record(label, epsilon_count, c),
          record(label, epsilon_count, d);
    }
  }

  void synchronize() const {
    if constexpr (Tensor<float>::is_cuda()) tensor::cuda::synchronize(device);
  }

 private:
  template <class T>
  __attribute__((noinline)) void record_tensor(const std::string& label, double epsilon_count,
                                               const tensor::Tensor<T>& x) {
    using Real = tensor::detail::RealOf<T>;
    const double epsilon = static_cast<double>(std::numeric_limits<Real>::epsilon());
    RecordedResult& recorded = results.emplace_back(RecordedResult{
        label, x.sizes().vec(), {}, (sizeof(T) == 2 ? std::min(epsilon_count, 2.0) : epsilon_count) * epsilon});
    for (const T number : get_values(x))
      recorded.elements.emplace_back(static_cast<tensor::detail::MathType<T>>(number));
  }
};

inline void compare_backends(void (*on_cpu)(BackendFixture<tensor::Cpu>&),
                             void (*on_cuda)(BackendFixture<tensor::Cuda>&)) {
  skip_without_devices();
  BackendFixture<tensor::Cpu> expected{};
  // Use the last device, so that code that ignores its tensors' device fails.
  BackendFixture<tensor::Cuda> actual{{tensor::cuda::device_count() - 1}};
  on_cpu(expected), on_cuda(actual);
  REQUIRE(actual.results.size() == expected.results.size());
  for (std::size_t i = 0; i < actual.results.size(); ++i) {
    const RecordedResult &cpu = expected.results[i], &cuda = actual.results[i];
    CAPTURE(i, cpu.label, cpu.sizes);
    REQUIRE(cuda.sizes == cpu.sizes);
    const std::int64_t mismatch_index = cpu.find_first_mismatch(cuda);
    if (mismatch_index >= 0)
      UNSCOPED_INFO(cuda.elements[static_cast<std::size_t>(mismatch_index)]
                    << " != expected " << cpu.elements[static_cast<std::size_t>(mismatch_index)]);
    CHECK(mismatch_index == -1);
  }
}

}  // namespace support

/// Defines a test whose body runs on both backends, with a BackendFixture named `fixture`.
#define TEST_ON_BOTH_BACKENDS(function, description)                                                   \
  template <class Backend>                                                                             \
  static void function(support::BackendFixture<Backend>& fixture);                                     \
  TEST_CASE(description) { support::compare_backends(function<tensor::Cpu>, function<tensor::Cuda>); } \
  template <class Backend>                                                                             \
  static void function(support::BackendFixture<Backend>& fixture)

#define CHECK_BACKENDS_WITHIN_EPS(epsilon_count, ...) fixture.record(#__VA_ARGS__, epsilon_count, (__VA_ARGS__))
/// For results that are exact, or that both backends round identically.
#define CHECK_BACKENDS_EQUAL(...) CHECK_BACKENDS_WITHIN_EPS(0, __VA_ARGS__)
/// For elementary functions and sums, which each backend computes within a few ULP of the exact value.
#define CHECK_BACKENDS_CLOSE(...) CHECK_BACKENDS_WITHIN_EPS(16, __VA_ARGS__)
/// Checks that `statement` throws, either eagerly or at the next synchronization.
#define CHECK_THROWS_ON_SYNC(statement, text) CHECK_ERROR((static_cast<void>(statement), fixture.synchronize()), text)
