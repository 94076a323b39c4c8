// The mixed-radix Stockham FFT, along the columns of a strip. Each lane holds a separate sequence, so no pass shuffles
// across sequences.
#pragma once

#include <complex>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "tensor/cpu/fft/pack.hpp"
#include "tensor/cpu/fft/roots.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Rows of full vectors, `pitch` bytes apart.
struct Strip {
  std::byte* data;
  std::int64_t pitch;
};

/// The largest prime radix. The cost of a butterfly is quadratic in its radix.
inline constexpr int kMaxRadix = 61;

template <class Real>
class Stockham {
 public:
  Stockham() = default;

  /// No prime factor of `length` may exceed `kMaxRadix`.
  explicit Stockham(std::int64_t length) : length_(length) {
    const RootsOfUnity roots(length);
    for (std::int64_t sub_length = length, sequence_count = 1; sub_length > 1 || passes_.empty();) {
      int radix = sub_length == 1                                ? 1
                  : sub_length % 2 != 0                          ? 3
                  : sub_length % 4 != 0                          ? 2
                  : sub_length % 8 != 0 || sub_length % 32 == 16 ? 4
                                                                 : 8;
      while (sub_length % radix != 0) radix += 2;
      sub_length /= radix;
      passes_.push_back(
          {select_pass_function(radix, sub_length > 1), radix, sub_length, sequence_count, twiddles_.size()});
      for (int k = 0; k < radix; ++k) twiddles_.push_back(roots.at<Real>(k * sub_length * sequence_count));
      for (std::int64_t j = 0; j < sub_length && sub_length > 1; ++j) {
        for (int k = 1; k < radix; ++k) twiddles_.push_back(roots.at<Real>(j * k * sequence_count));
      }
      sequence_count *= radix;
    }
  }

  std::int64_t length() const { return length_; }
  std::size_t get_table_bytes() const { return twiddles_.size() * sizeof(Complex); }
  /// Two strips, whose distance is not a multiple of 4 KiB, to avoid 4K aliasing between loads and stores.
  std::int64_t get_workspace_bytes(std::int64_t row_bytes) const {
    return 2 * (length_ * row_bytes + 5 * std::int64_t{kCacheLine});
  }

  /// `out` may alias `input`.
  void run(Strip out, Strip input, std::int64_t row_bytes, bool inverse, Real scale, std::byte* workspace) const {
    Strip buffers[] = {{workspace, row_bytes}, {workspace + get_workspace_bytes(row_bytes) / 2, row_bytes}};
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = passes_[i];
      const Strip target = i + 1 == passes_.size() ? out : buffers[i % 2];
      pass.function(pass, twiddles_.data() + pass.table_offset, target, std::exchange(input, target), row_bytes,
                    inverse, scale);
    }
  }

 private:
  using Complex = std::complex<Real>;
  using P = ComplexPack<Real>;
  using V = typename P::V;

  /// Splits each of `sequence_count` interleaved transforms into `radix` transforms of length `sub_length`. Its table,
  /// at `table_offset`, holds the `radix` roots of unity and then the twiddle factors.
  struct Pass {
    void (*function)(const Pass&, const Complex* table, Strip out, Strip input, std::int64_t row_bytes, bool inverse,
                     Real scale);
    int radix;
    std::int64_t sub_length, sequence_count;
    std::size_t table_offset;
  };

  TENSOR_INLINE static void butterfly(V& a, V& b) { b = std::exchange(a, a + b) - b; }
  /// A butterfly in which `b` is first multiplied by ±i, according to `signs`.
  TENSOR_INLINE static void rotated_butterfly(V& a, V& b, V signs) {
    const V swapped_b = P::swap_parts(b);
    b = lane::fma(swapped_b, -signs, a);
    a = lane::fma(swapped_b, signs, a);
  }
  TENSOR_INLINE static void butterfly(V& a, V& b, V& c, V& d, V signs) {
    butterfly(a, c), butterfly(b, d), butterfly(a, b), rotated_butterfly(c, d, signs);
    std::swap(b, c);
  }

  /// Computes the DFT of `x`, and calls `store(k, y)` with each output. `Radix` = 0 selects the runtime, odd `radix`.
  template <int Radix, class Store>
  TENSOR_INLINE static void compute_dft(V* x, [[maybe_unused]] int radix, [[maybe_unused]] const Complex* roots,
                                        [[maybe_unused]] V signs, const Store& store) {
    if constexpr (Radix == 2) {
      store(0, x[0] + x[1]), store(1, x[0] - x[1]);
    } else if constexpr (Radix == 4) {
      butterfly(x[0], x[1], x[2], x[3], signs);
      store(0, x[0]), store(1, x[1]), store(2, x[2]), store(3, x[3]);
    } else if constexpr (Radix == 8) {
      butterfly(x[0], x[2], x[4], x[6], signs), butterfly(x[1], x[3], x[5], x[7], signs);
      const auto rotate_45_degrees = [&](V z) {
        return lane::fma(P::swap_parts(z), signs, z) * (1 / std::numbers::sqrt2);
      };
      x[3] = rotate_45_degrees(x[3]), x[7] = rotate_45_degrees(x[7]);
      butterfly(x[0], x[1]), butterfly(x[2], x[3]), rotated_butterfly(x[4], x[5], signs),
          rotated_butterfly(x[6], x[7], signs);
      store(0, x[0]), store(1, x[2]), store(2, x[4]), store(3, x[6]), store(4, x[1]), store(5, x[3]), store(6, x[5]),
          store(7, x[7]);
    } else {
      // Inputs j and radix - j share a cosine, and outputs k and radix - k share the `even` and `odd` sums.
      const int half = radix / 2;
      V total = x[0];
      TENSOR_UNROLL(3)
      for (int j = 1; j <= half; ++j) {
        butterfly(x[j], x[radix - j]);
        total += x[j];
      }
      store(0, total);
      TENSOR_UNROLL(3)
      for (int k = 1; k <= half; ++k) {
        V even = lane::fma(x[1], roots[k].real(), x[0]), odd = x[radix - 1] * roots[k].imag();
        int angle = k;
        TENSOR_UNROLL(2)
        for (int j = 2; j <= half; ++j) {
          angle += angle + k < radix ? k : k - radix;
          const Complex root = roots[angle];
          even = lane::fma(x[j], root.real(), even);
          odd = lane::fma(x[radix - j], root.imag(), odd);
        }
        rotated_butterfly(even, odd, signs);
        store(k, even), store(radix - k, odd);
      }
    }
  }

  /// Only the last pass has no twiddle factors. It applies `scale` instead.
  template <int Radix, bool HasTwiddles>
  __attribute__((flatten)) static void run_pass(const Pass& pass, const Complex* table, Strip out, Strip input,
                                                std::int64_t row_bytes, bool inverse, Real scale) {
    const int radix = Radix != 0 ? Radix : pass.radix;
    const V signs = P::make_signs(inverse);
    const std::int64_t sub_length = pass.sub_length, sequence_count = pass.sequence_count,
                       read_stride = sub_length * sequence_count * input.pitch,
                       write_stride = sequence_count * out.pitch;
    const bool is_contiguous = input.pitch == row_bytes && out.pitch == row_bytes;
    const std::int64_t rows = is_contiguous ? 1 : sequence_count,
                       bytes = is_contiguous ? sequence_count * row_bytes : row_bytes;
    for (std::int64_t j = 0; j < sub_length; ++j) {
      const Complex* const twiddles = table + radix + j * (radix - 1) - 1;
      for (std::int64_t row = 0; row < rows; ++row) {
        const std::byte* from = input.data + (j * sequence_count + row) * input.pitch;
        std::byte* to = out.data + (j * radix * sequence_count + row) * out.pitch;
        for (const std::byte* const end = from + bytes; from != end; from += P::kBytes, to += P::kBytes) {
          V x[Radix != 0 ? Radix : kMaxRadix];
          x[0] = P::load(from);
          TENSOR_UNROLL(8)
          for (int k = 1; k < radix; ++k) x[k] = P::load(from + k * read_stride);
          compute_dft<Radix>(x, radix, table, signs, [&](int k, V y) {
            P::store(to + k * write_stride,
                     !HasTwiddles ? y * scale
                     : k == 0     ? y
                                  : P::multiply_by_twiddle(y, twiddles[k].real(), twiddles[k].imag(), signs));
          });
        }
      }
    }
  }

  template <int Radix = 8>
  static decltype(Pass::function) select_pass_function(int radix, bool has_twiddles) {
    if constexpr (Radix > 0) {
      if (radix != Radix) return select_pass_function<Radix == 7 ? 5 : Radix == 2 ? 0 : Radix - 1>(radix, has_twiddles);
    }
    return has_twiddles ? run_pass<Radix, true> : run_pass<Radix, false>;
  }

  std::int64_t length_ = 0;
  std::vector<Pass> passes_;
  std::vector<Complex> twiddles_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
