// The CPU FFT engine. It parallelizes across sequences, or within each of a few long ones. A group of sequences is
// staged in a strip unless it already has that layout, transformed there by the plan's steps, and copied out.
#pragma once

#include <cstdint>
#include <cstring>

#include "tensor/cpu/fft/plan.hpp"
#include "tensor/cpu/linalg/batch.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Transforms groups of sequences, which are the columns of tiles.
template <class Real>
class GroupTransformer {
 public:
  static constexpr std::int64_t kElementSize = 2 * sizeof(Real);

  GroupTransformer(const FftJob<Real>& job, const FourierPlan<Real>& plan, std::int64_t width, int threads)
      : job_(job),
        plan_(plan),
        row_bytes_(width * kElementSize),
        threads_(threads),
        is_paired_(!plan.real_twiddles.empty()),
        buffer_bytes_(round_up((plan.smooth.length() + 1) * row_bytes_, kCacheLine) + 3 * kMargin),
        scratch_(kMargin + (is_paired_ ? 2 : 1) * buffer_bytes_ + plan.smooth.get_workspace_bytes(row_bytes_)),
        buffer_{scratch_.data() + kMargin, row_bytes_},
        spectrum_buffer_{buffer_.data + (is_paired_ ? buffer_bytes_ : 0), row_bytes_} {
    // Vector loads within a sequence read slightly beyond both of its ends.
    for (const Strip& strip : {buffer_, spectrum_buffer_}) {
      std::memset(strip.data - kMargin, 0, kMargin);
      std::memset(strip.data + plan.length * row_bytes_, 0, 2 * kMargin);
    }
  }

  void run(Tile out, Tile input, std::int64_t count) const {
    const std::int64_t length = plan_.length;
    const bool from_real = job_.domain == Domain::FromReal, to_real = job_.domain == Domain::ToReal;
    const bool is_smooth = plan_.chirp.empty();
    if (from_real) input = view_as_pairs(input);
    if (to_real) out = view_as_pairs(out);
    const auto has_strip_layout = [&](Tile tile, bool is_real) {
      if (!is_smooth || (is_real && (!is_paired_ || tile.row_stride != kElementSize))) return false;
      return plan_.smooth.is_four_step() ? tile.row_stride == kElementSize
                                         : tile.column_stride == kElementSize && count * kElementSize == row_bytes_;
    };
    Strip source = !to_real && has_strip_layout(input, from_real) ? Strip{input.data, input.row_stride} : buffer_;
    const Strip target = !from_real && has_strip_layout(out, to_real) ? Strip{out.data, out.row_stride} : buffer_;
    Real scale = job_.scale;

    if (source.data == buffer_.data && count * kElementSize < row_bytes_) zero_rows(buffer_, 0, length + 1);
    if (to_real) {
      scale *= stage_half_spectrum(input, count);
    } else if (source.data == buffer_.data) {
      if (from_real && !is_paired_) zero_rows(buffer_, 0, length);
      copy_strip(true, buffer_, input, from_real, length, count);
    }
    if (from_real && is_paired_) scale /= 2;
    is_smooth ? run_smooth_fft(target, source, job_.inverse, scale) : run_bluestein_fft(scale);

    if (from_real && is_paired_) {
      std::memcpy(buffer_.data + length * row_bytes_, buffer_.data, static_cast<std::size_t>(row_bytes_));
      convert_paired_spectrum(spectrum_buffer_, buffer_, length + 1);
    }
    if (target.data == buffer_.data)
      copy_strip(false, from_real ? spectrum_buffer_ : buffer_, out, to_real, from_real ? job_.length / 2 + 1 : length,
                 count);
  }

 private:
  using P = ComplexPack<Real>;
  using V = typename P::V;
  static constexpr std::int64_t kMargin = kCacheLine, kRealSize = sizeof(Real);

  Tile view_as_pairs(Tile reals) const {
    return {reals.data, reals.row_stride * (is_paired_ ? 2 : 1), reals.column_stride};
  }

  /// Calls `f(begin, end)` in parallel on ranges of [0, `rows`), split at multiples of 8 rows (full cache lines).
  template <class F>
  void parallel_for_rows(std::int64_t rows, const F& f) const {
    parallel_for(ceil_div(rows, 8), threads_,
                 [&](std::int64_t begin, std::int64_t end) { f(8 * begin, min_int64(rows, 8 * end)); });
  }

  void zero_rows(Strip strip, std::int64_t first, std::int64_t end) const {
    std::memset(strip.data + first * row_bytes_, 0, static_cast<std::size_t>((end - first) * row_bytes_));
  }

  /// Copies `tile` to `strip` if `is_load`, and otherwise back. If `is_real`, the elements map to the strip's real
  /// parts, or alternately to both parts if they are paired.
  TENSOR_OUTLINE void copy_strip(bool is_load, Strip strip, Tile tile, bool is_real, std::int64_t rows,
                                 std::int64_t count) const {
    const bool copies_both_parts = !is_real || (is_paired_ && tile.row_stride == kElementSize);
    parallel_for_rows(rows, [&](std::int64_t begin, std::int64_t end) {
      for (int part = 0; part < (copies_both_parts || !is_paired_ ? 1 : 2); ++part) {
        const Tile strip_part{strip.data + begin * row_bytes_ + part * kRealSize, row_bytes_, kElementSize};
        const Tile tile_part{tile.at(begin, 0) + part * tile.row_stride / 2, tile.row_stride, tile.column_stride};
        (copies_both_parts ? copy_matrix<kElementSize> : copy_matrix<kRealSize>)(is_load ? strip_part : tile_part,
                                                                                 is_load ? tile_part : strip_part,
                                                                                 end - begin, count);
      }
    });
  }

  /// Converts a half spectrum to the input of the complex transform, in `buffer_`. Returns a scale for its result.
  Real stage_half_spectrum(Tile input, std::int64_t count) const {
    const std::int64_t rows = job_.length / 2 + 1;
    if (count * kElementSize < row_bytes_) zero_rows(spectrum_buffer_, 0, rows);
    copy_strip(true, spectrum_buffer_, input, false, rows, count);
    auto* const first = reinterpret_cast<lane::Aliased<Real>*>(spectrum_buffer_.data);
    auto* const last = reinterpret_cast<lane::Aliased<Real>*>(spectrum_buffer_.data + (rows - 1) * row_bytes_);
    for (std::int64_t i = 0; i < count; ++i) {
      first[2 * i + 1].value = 0;
      is_paired_ ? last[2 * i + 1].value = 0 : first[2 * i].value /= 2;
    }
    // If the reals are not paired, the omitted conjugate half would only double the real part of the result.
    is_paired_ ? convert_paired_spectrum(buffer_, spectrum_buffer_, plan_.length)
               : zero_rows(buffer_, rows, plan_.length);
    return is_paired_ ? 1 : 2;
  }

  /// Stores `f(offset, twiddle, load_mirrored)` for each vector of `out`. For the vector of row r, `twiddle(x)`
  /// multiplies by `table[r]`, and `load_mirrored(last)` loads the vector r rows before `last`.
  template <class F>
  TENSOR_INLINE void for_each_vector(Strip out, std::int64_t rows, const std::complex<Real>* table, const F& f) const {
    parallel_for_rows(rows, [=, bytes = row_bytes_, is_four_step = plan_.smooth.is_four_step(), inverse = job_.inverse](
                                std::int64_t begin, std::int64_t end) __attribute__((flatten)) {
      const V signs = P::make_signs(inverse);
      for (std::int64_t row = begin; is_four_step && row < end; row += P::kCount) {
        P::store(out.data + row * kElementSize,
                 f(
                     row * kElementSize, [&](V x) { return P::multiply_by_twiddle(x, P::load(table + row), signs); },
                     [&](const std::byte* last) {
                       return P::reverse_elements(P::load(last - (row + P::kCount - 1) * kElementSize));
                     }));
      }
      for (std::int64_t row = begin; !is_four_step && row < end; ++row) {
        const V cosine = table[row].real(), sine = table[row].imag();
        for (std::int64_t i = 0; i < bytes; i += P::kBytes) {
          P::store(out.data + row * bytes + i,
                   f(
                       row * bytes + i, [&](V x) { return P::multiply_by_twiddle(x, cosine, sine, signs); },
                       [&](const std::byte* last) { return P::load(last - row * bytes + i); }));
        }
      }
    });
  }

  /// Converts between the complex FFT of paired reals and twice the spectrum of the reals, in either direction.
  TENSOR_OUTLINE void convert_paired_spectrum(Strip out, Strip input, std::int64_t rows) const {
    const std::byte* const last = input.data + plan_.length * row_bytes_;
    const Real direction = (job_.domain == Domain::FromReal) == job_.inverse ? -1 : 1;
    for_each_vector(out, rows, plan_.real_twiddles.data(),
                    [=](std::int64_t offset, const auto& twiddle, const auto& load_mirrored) {
                      const V x = P::load(input.data + offset), mirrored = load_mirrored(last);
                      return lane::fma(twiddle(lane::fma(mirrored, P::make_signs(true), x)), direction,
                                       lane::fma(mirrored, P::make_signs(false), x));
                    });
  }

  TENSOR_OUTLINE void multiply_by_table(const std::complex<Real>* table, std::int64_t rows) const {
    for_each_vector(buffer_, rows, table,
                    [data = buffer_.data](std::int64_t offset, const auto& twiddle, const auto& /*load_mirrored*/) {
                      return twiddle(P::load(data + offset));
                    });
  }

  void run_smooth_fft(Strip out, Strip input, bool inverse, Real scale) const {
    plan_.smooth.run(out, input, row_bytes_, inverse, scale, spectrum_buffer_.data + buffer_bytes_, threads_);
  }

  void run_bluestein_fft(Real scale) const {
    const std::int64_t padded = plan_.smooth.length();
    multiply_by_table(plan_.chirp.data(), plan_.length);
    zero_rows(buffer_, plan_.length, padded + 1);
    run_smooth_fft(buffer_, buffer_, job_.inverse, 1);
    multiply_by_table(plan_.spectrum.data(), padded);
    run_smooth_fft(buffer_, buffer_, !job_.inverse, scale);
    multiply_by_table(plan_.chirp.data(), plan_.length);
  }

  const FftJob<Real>& job_;
  const FourierPlan<Real>& plan_;
  std::int64_t row_bytes_;
  int threads_;
  bool is_paired_;
  std::int64_t buffer_bytes_;
  Scratch scratch_;
  /// Both refer to the same memory unless the reals are paired.
  Strip buffer_, spectrum_buffer_;
};

template <class Real>
TENSOR_OUTLINE void run_transform([[maybe_unused]] const FftJob<Real>& job) {
#ifndef __CUDA_ARCH__
  constexpr std::int64_t kElementSize = 2 * sizeof(Real), kElementsPerLine = kCacheLine / kElementSize;
  const View views[] = {job.input, job.out};
  Loops batch(3);
  push_other_dimensions(batch, {views, 2}, job.dim);
  for (int level = 1; level < batch.levels; ++level) {
    if (batch.size(0) < kElementsPerLine && batch.size(level) > batch.size(0)) batch.swap_levels(0, level);
  }
  const std::int64_t count = batch.count_iterations_from(0);
  const bool is_paired = job.domain != Domain::Complex && job.length % 2 == 0;
  const std::int64_t length = is_paired ? job.length / 2 : job.length;
  // The choice depends only on the shape, so that the result is bitwise identical for any strides.
  std::int64_t inner_size = 1;
  for (int d = job.dim + 1; d < job.out.rank; ++d) inner_size *= job.out.sizes()[d];
  const bool prefers_four_step = count < kElementsPerLine || length >= (inner_size < kElementsPerLine ? 512 : 8192);
  const auto plan = FourierPlan<Real>::find_or_create(length, is_paired, prefers_four_step);

  const std::int64_t padded = plan->smooth.length(), line_count = inner_size >= kElementsPerLine
                                                                      ? (padded > 256 ? 4 : 2)
                                                                  : padded <= 32 ? 4
                                                                                 : 1;
  const std::int64_t width =
      plan->smooth.is_four_step()
          ? 1
          : min_int64(line_count * kElementsPerLine, round_up(batch.size(0), ComplexPack<Real>::kCount));
  const std::int64_t group_count = ceil_div(count, width);
  const int threads = choose_thread_count(
      estimate_cycles(count * padded, 4 * static_cast<int>(std::bit_width(static_cast<std::uint64_t>(padded))),
                      2 * ComplexPack<Real>::kCount));
  const bool is_batch_parallel = width > 1 || group_count >= 8 * threads || group_count % threads == 0;
  parallel_for(group_count, is_batch_parallel ? threads : 1, [&](std::int64_t begin, std::int64_t end) {
    const GroupTransformer<Real> transformer(job, *plan, width, is_batch_parallel ? 1 : threads);
    for_each_run(batch, begin * width, min_int64(count, end * width),
                 [&](const std::int64_t* offsets, std::int64_t /*index*/, std::int64_t run_length) {
                   const auto get_tile = [&](int k, std::int64_t first) {
                     return Tile{views[k].data + offsets[k], views[k].strides()[job.dim] * views[k].element_size,
                                 batch.strides(0)[k]}
                         .from(0, first);
                   };
                   for (std::int64_t first = 0; first < run_length; first += width)
                     transformer.run(get_tile(1, first), get_tile(0, first), min_int64(width, run_length - first));
                 });
  });
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
