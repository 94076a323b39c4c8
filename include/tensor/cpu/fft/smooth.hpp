// Complex FFTs of a smooth length (no large prime factor). They vectorize across several sequences, or within one by
// the four-step algorithm, which views it as a matrix: transform the columns, twiddle, transpose, and transform again.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "tensor/cpu/fft/stockham.hpp"
#include "tensor/cpu/scratch.hpp"

namespace tensor::detail::inline TENSOR_ISA {

inline bool is_smooth(std::int64_t length) {
  for (int factor = 2; factor <= kMaxRadix && length > 1; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

template <class Real>
class SmoothTransform {
 public:
  static constexpr std::int64_t kElementSize = 2 * sizeof(Real), kCount = ComplexPack<Real>::kCount;
  /// The number of complex elements in a cache line.
  static constexpr std::int64_t kElementsPerLine = kCacheLine / kElementSize;

  /// Uses the four-step algorithm if `prefers_four_step` and `length` has two factors of at least `kElementsPerLine`.
  SmoothTransform(std::int64_t length, bool prefers_four_step) {
    std::int64_t rows = 0, min_cost = INT64_MAX;
    for (std::int64_t candidate_rows = kElementsPerLine; prefers_four_step && candidate_rows * candidate_rows <= length;
         ++candidate_rows) {
      if (length % candidate_rows != 0) continue;
      // The overlap of a partial strip is computed twice, and a long side exceeds the cache.
      const std::int64_t cost =
          round_up(candidate_rows, kElementsPerLine) * round_up(length / candidate_rows, kElementsPerLine) +
          length / candidate_rows / 2 + length / candidate_rows * (length / candidate_rows) / 64;
      if (cost < min_cost) min_cost = cost, rows = candidate_rows;
    }
    first_ = Stockham<Real>(rows != 0 ? rows : length);
    if (rows == 0) return;
    const std::int64_t columns = length / rows;
    second_ = Stockham<Real>(columns);
    widths_[0] = choose_strip_width(rows, columns, length);
    widths_[1] = choose_strip_width(columns, rows, length);
    const RootsOfUnity roots(length);
    twiddles_.reserve(static_cast<std::size_t>(rows * round_up(columns, widths_[0])));
    for_each_strip(columns, widths_[0], 0, columns / widths_[0], [&](std::int64_t /*index*/, std::int64_t first) {
      for (std::int64_t i = 0; i < rows * widths_[0]; ++i)
        twiddles_.push_back(roots.at<Real>(i / widths_[0] * (first + i % widths_[0])));
    });
  }

  bool is_four_step() const { return !twiddles_.empty(); }
  std::int64_t length() const { return is_four_step() ? first_.length() * second_.length() : first_.length(); }
  std::size_t get_table_bytes() const {
    return first_.get_table_bytes() + second_.get_table_bytes() + twiddles_.size() * kElementSize;
  }
  std::int64_t get_workspace_bytes(std::int64_t row_bytes) const {
    return is_four_step() ? second_.length() * get_transposed_pitch() : first_.get_workspace_bytes(row_bytes);
  }

  /// With the four-step algorithm, a row is one element, and the rows are contiguous. `out` may alias `input`.
  void run(Strip out, Strip input, std::int64_t row_bytes, bool inverse, Real scale, std::byte* workspace,
           int threads) const {
    if (!is_four_step()) return first_.run(out, input, row_bytes, inverse, scale, workspace);
    const std::int64_t rows = first_.length(), columns = second_.length();
    parallel_for(columns / widths_[0], threads, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t bytes = widths_[0] * kElementSize;
      Scratch scratch(rows * bytes + first_.get_workspace_bytes(bytes));
      const Strip transformed{scratch.data(), bytes};
      for_each_strip(columns, widths_[0], begin, end, [&](std::int64_t index, std::int64_t first) {
        first_.run(transformed, {input.data + first * kElementSize, columns * kElementSize}, bytes, inverse, 1,
                   transformed.data + rows * bytes);
        twiddle_and_transpose({workspace + first * get_transposed_pitch(), get_transposed_pitch()}, transformed,
                              twiddles_.data() + index * rows * widths_[0], inverse);
      });
    });
    parallel_for(rows / widths_[1], threads, [&](std::int64_t begin, std::int64_t end) {
      Scratch scratch(second_.get_workspace_bytes(widths_[1] * kElementSize));
      for_each_strip(rows, widths_[1], begin, end, [&](std::int64_t /*index*/, std::int64_t first) {
        second_.run({out.data + first * kElementSize, rows * kElementSize},
                    {workspace + first * kElementSize, get_transposed_pitch()}, widths_[1] * kElementSize, inverse,
                    scale, scratch.data());
      });
    });
  }

 private:
  using P = ComplexPack<Real>;

  /// A strip fits in L1 where possible. For a sequence that is read from memory, wider strips stream faster.
  static std::int64_t choose_strip_width(std::int64_t height, std::int64_t columns, std::int64_t length) {
    std::int64_t width = kElementsPerLine;
    const std::int64_t max_strip_bytes = length * kElementSize > 512 << 10 ? 128 << 10 : 4 << 10;
    while (width < 4 * kElementsPerLine && 2 * width * height * kElementSize <= max_strip_bytes &&
           (columns % (2 * width) == 0 || columns > 32 * width))
      width *= 2;
    return width;
  }

  /// Returns the row stride in bytes of the transposed matrix.
  std::int64_t get_transposed_pitch() const {
    return (ceil_div(first_.length(), kElementsPerLine) | (first_.length() > 8 * kElementsPerLine ? 1 : 0)) *
           std::int64_t{kCacheLine};
  }

  /// Calls `f(index, first_column)` for strips [begin, end). The range with the last full strip also covers the
  /// remaining columns, with one more strip that overlaps it.
  template <class F>
  static void for_each_strip(std::int64_t columns, std::int64_t width, std::int64_t begin, std::int64_t end,
                             const F& f) {
    for (end += end == columns / width && columns % width != 0 ? 1 : 0; begin < end; ++begin)
      f(begin, min_int64(begin * width, columns - width));
  }

  __attribute__((noinline, flatten)) void twiddle_and_transpose(Strip out, Strip input, const std::complex<Real>* roots,
                                                                bool inverse) const {
    const auto signs = P::make_signs(inverse);
    const std::int64_t rows = first_.length(), width = widths_[0];
    const auto process_square = [&]<int... Row>(std::int64_t row, std::int64_t column,
                                                std::integer_sequence<int, Row...> row_indices) {
      typename P::V x[] = {
          P::multiply_by_twiddle(P::load(input.data + (row + Row) * input.pitch + column * kElementSize),
                                 P::load(roots + (row + Row) * width + column), signs)...};
      P::transpose(x, row_indices);
      (P::store(out.data + (column + Row) * out.pitch + row * kElementSize, x[Row]), ...);
    };
    for (std::int64_t column = 0; column < width; column += kCount) {
      for (std::int64_t row = 0; row < rows; row += kCount)
        process_square(min_int64(row, rows - kCount), column, std::make_integer_sequence<int, kCount>());
    }
  }

  Stockham<Real> first_, second_;
  /// The strip widths, in columns, of `first_` and `second_`.
  std::int64_t widths_[2] = {};
  /// The twiddle factors between `first_` and `second_`, ordered by strip.
  std::vector<std::complex<Real>> twiddles_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
