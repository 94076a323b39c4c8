// Helpers that read and create tensors with scalar loops, independently of the engines under test.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <tensor/tensor.hpp>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

/// Checks that `statement` throws a tensor::Error whose message contains `text`.
#define CHECK_ERROR(statement, text)             \
  CHECK_THROWS_MATCHES(statement, tensor::Error, \
                       Catch::Matchers::MessageMatches(Catch::Matchers::ContainsSubstring(text)))

namespace support {

using Sizes = std::vector<std::int64_t>;
using Floats = std::vector<float>;

inline std::int64_t count_shape_elements(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>());
}

/// Returns the offset of each element, in row-major order, of a view with `sizes` and `strides` broadcast to `shape`.
inline Sizes compute_element_offsets(const Sizes& sizes, const Sizes& strides, const Sizes& shape) {
  Sizes offsets{0};
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const std::size_t view_dim = d + sizes.size() - shape.size();
    const std::int64_t stride = view_dim < sizes.size() && sizes[view_dim] != 1 ? strides[view_dim] : 0;
    Sizes expanded_offsets;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < shape[d]; ++i) expanded_offsets.push_back(offset + i * stride);
    }
    offsets.swap(expanded_offsets);
  }
  return offsets;
}

/// Returns the elements of `x` in row-major order, after broadcasting to `shape`.
template <class X>
auto get_values(const X& x, const Sizes& shape) {
  const tensor::Tensor materialized = x;  // NOLINT(performance-unnecessary-copy-initialization): x may be an expression
  std::vector<typename X::value_type> result;
  for (const std::int64_t offset :
       compute_element_offsets(materialized.sizes().vec(), materialized.strides().vec(), shape)) {
    result.push_back(materialized.data_ptr()[offset]);
  }
  return result;
}

template <class X>
auto get_values(const X& x) {
  return get_values(x, x.sizes().vec());
}

template <class T>
bool are_bitwise_identical(const std::vector<T>& a, const std::vector<T>& b) {
  if constexpr (std::is_same_v<T, bool>)
    return a == b;
  else
    return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

template <class Expected, class X>
inline constexpr bool kHasType = std::is_same_v<typename std::remove_cvref_t<X>::value_type, Expected>;

/// Sets the number of threads until the end of the scope.
class ScopedThreadCount {
 public:
#ifdef _OPENMP
  explicit ScopedThreadCount(int count) : previous_count_(omp_get_max_threads()) { omp_set_num_threads(count); }
  ~ScopedThreadCount() { omp_set_num_threads(previous_count_); }
#else
  explicit ScopedThreadCount(int count) : previous_count_(count) {}
#endif
  ScopedThreadCount(const ScopedThreadCount&) = delete;
  ScopedThreadCount& operator=(const ScopedThreadCount&) = delete;

 private:
  [[maybe_unused]] int previous_count_;
};

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  std::int64_t draw_below(std::int64_t bound) {
    return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(bound));
  }
  bool draw_one_in(int n) { return draw_below(n) == 0; }

  /// Returns a shape with sizes near the vector and tile widths, and at most `max_numel` elements.
  Sizes draw_shape(std::int64_t max_numel) {
    static const Sizes kChoices{1,  1,  2,  3,  3,  4,  5,   7,   8,   15,  16,   17,   24,
                                31, 32, 33, 48, 63, 65, 100, 130, 257, 600, 1100, 2500, 9000};
    Sizes sizes;
    for (std::int64_t rank = draw_one_in(12) ? 8 : draw_below(5); rank > 0; --rank) {
      std::int64_t size = draw_one_in(150) ? 0 : kChoices[static_cast<std::size_t>(draw_below(std::ssize(kChoices)))];
      if (size > max_numel) size = 1 + draw_below(std::min<std::int64_t>(max_numel, 4));
      max_numel /= std::max<std::int64_t>(size, 1);
      sizes.push_back(size);
    }
    std::shuffle(sizes.begin(), sizes.end(), engine_);
    return sizes;
  }

  /// Returns a shape that broadcasts to `sizes`.
  Sizes draw_broadcastable_shape(Sizes sizes) {
    if (draw_one_in(2)) return sizes;
    for (std::int64_t& size : sizes) size = draw_one_in(3) ? 1 : size;
    if (draw_one_in(2)) sizes.erase(sizes.begin(), sizes.begin() + draw_below(std::ssize(sizes) + 1));
    return sizes;
  }

  struct Layout {
    Sizes strides;
    std::int64_t offset = 0, extent = 1;
  };

  /// Returns non-overlapping strides: contiguous, or with permuted, padded, strided and reversed dimensions.
  Layout draw_layout(const Sizes& sizes) {
    std::vector<std::size_t> order(sizes.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (draw_one_in(3)) std::shuffle(order.begin(), order.end(), engine_);
    const bool is_non_dense = draw_one_in(2);
    Layout result{Sizes(sizes.size()), draw_below(3)};
    for (const std::size_t d : order) {
      result.strides[d] = result.extent * (is_non_dense && sizes[d] > 1 && draw_one_in(5) ? 2 : 1);
      result.extent = result.strides[d] * std::max<std::int64_t>(sizes[d], 1) +
                      (is_non_dense && draw_one_in(3) ? draw_below(4) : 0);
      if (is_non_dense && draw_one_in(8) && sizes[d] > 0) {
        result.offset += result.strides[d] * (sizes[d] - 1);
        result.strides[d] *= -1;
      }
    }
    result.extent += 2;
    return result;
  }

  /// Returns a multiple of 1/8 in [-12.5, 12.5], which is exact in every floating-point type, or an integer in
  /// [-100, 100] for an integer T.
  template <class T>
  T draw_number() {
    if constexpr (std::is_same_v<T, bool>)
      return draw_one_in(2);
    else if constexpr (std::is_integral_v<T>)
      return static_cast<T>(draw_below(201) - 100);
    else if constexpr (tensor::is_complex(tensor::scalar_type_of<T>))
      return T(draw_number<float>(), draw_number<float>());
    else
      return static_cast<T>(static_cast<float>(draw_below(201) - 100) / 8);
  }

  /// Returns a tensor of random numbers in a random layout.
  template <class T>
  tensor::Tensor<T> draw_strided(const Sizes& sizes) {
    const auto [strides, offset, extent] = draw_layout(sizes);
    T* const memory = new T[static_cast<std::size_t>(extent)];
    std::generate_n(memory, extent, [this] { return draw_number<T>(); });
    return tensor::from_blob(memory + offset, sizes, strides, [memory](T* /*data*/) { delete[] memory; });
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace support
