// The CPU engine for pooling and resizing. Windows are separable: for each output row, the input rows of its windows
// are first reduced into a line buffer, and each window's columns are then reduced along that line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/cpu/source.hpp"
#include "tensor/lane/horizontal.hpp"
#include "tensor/plan/window.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// The spans of a range of outputs along one dimension, and their normalized weights if the mode has weights.
template <class T>
struct SpanTable {
  std::vector<Span> spans;
  std::int64_t max_taps = 0, begin = 0, end = 0;
  std::vector<T> weights;

  TENSOR_OUTLINE void fill(const WindowAxis& axis, std::int64_t first, std::int64_t count, std::int64_t plane,
                           bool has_weights) {
    spans.resize(static_cast<std::size_t>(count));
    max_taps = end = 0, begin = axis.size;
    for (std::int64_t o = first; Span& span : spans) {
      span = axis.span(o++, plane);
      max_taps = max_int64(max_taps, span.count);
      begin = min_int64(begin, span.first);
      end = max_int64(end, span.first + max_int64(span.count - 1, 0) * axis.dilation + 1);
    }
    if (!has_weights) return;
    weights.assign(static_cast<std::size_t>(count * max_taps), T(0));
    for (std::int64_t o = 0; o < count; ++o) {
      T* const span_weights = weights.data() + o * max_taps;
      double total = 0;
      for (std::int64_t tap = 0; tap < (*this)[o].count; ++tap)
        total +=
            static_cast<double>(span_weights[tap] = static_cast<T>(axis.weight(first + o, (*this)[o].first + tap)));
      for (std::int64_t tap = 0; total != 0 && tap < (*this)[o].count; ++tap)
        span_weights[tap] /= static_cast<T>(total);
    }
  }

  const Span& operator[](std::int64_t o) const { return spans.data()[o]; }
  T weight(std::int64_t o, std::int64_t tap) const {
    return weights.empty() ? T(1) : weights.data()[o * max_taps + tap];
  }
};

#ifndef __CUDA_ARCH__
/// Computes one thread's output rows, a strip of columns at a time.
template <WindowReduction Kind, class T>
class WindowWorker {
  static constexpr bool kHasIndices = Kind == WindowReduction::IndexedMaximum,
                        kHasWeights = Kind == WindowReduction::Weighted;
  static constexpr int N = choose_lane_count(sizeof(T)), kUnroll = kHasIndices ? 2 : 4;
  using V = lane::Vec<T, N>;
  using Index = SignedOfSize<sizeof(T)>;
  using Indices = lane::Vec<Index, N>;
  template <class Chunk>
  using PartialOf = WindowPartial<Kind, lane::Vec<T, Chunk::lanes>>;

 public:
  explicit WindowWorker(const WindowJob<Kind, T>& job) : job_(job), by_columns_(2 * job.inner < N) {}

  /// Builds the span tables and buffers for output columns [`first`, `first` + `count`) of `plane`.
  TENSOR_OUTLINE void prepare(std::int64_t first, std::int64_t count, std::int64_t plane) {
    for (int a = 0; a < 2; ++a) {
      if (tables_[a].spans.empty() || job_.axes[a].samples != nullptr)
        tables_[a].fill(job_.axes[a], 0, job_.axes[a].outputs, plane, kHasWeights);
    }
    tables_[2].fill(job_.axes[2], first, count, plane, kHasWeights);
    first_ = first, count_ = count;
    length_ = (tables_[2].end - tables_[2].begin) * job_.inner;
    if (constexpr std::int64_t kLimit = std::numeric_limits<Index>::max(); length_ >= kLimit)
      throw_error("pooling", "expected window width * channels < ", kLimit, ", got ", length_);
    else if (const std::int64_t row_count = job_.axes[0].size * job_.axes[1].size; row_count >= kLimit)
      throw_error("pooling", "expected depth * height < ", kLimit, ", got ", row_count);
    // Lanes with fewer taps than their neighbors read past the end of the line.
    const std::int64_t overread_count =
        by_columns_ ? min_int64(length_, tables_[2].max_taps * job_.axes[2].dilation * job_.inner) + 2 * N : N;
    line_.resize(static_cast<std::size_t>(length_ + overread_count));
    if (kHasIndices) line_rows_.resize(line_.size());
    taps_.resize(static_cast<std::size_t>(tables_[0].max_taps * tables_[1].max_taps));
    if (by_columns_) build_lane_windows();
  }

  TENSOR_OUTLINE void run_row(std::int64_t plane, std::int64_t z, std::int64_t y) {
    const WindowAxis* const axes = job_.axes;
    const Span depth = tables_[0][z], height = tables_[1][y];
    const T* const strip_origin =
        job_.input + (plane * axes[0].size * axes[1].size * axes[2].size + tables_[2].begin) * job_.inner;
    RowTap* end = taps_.data();
    for (std::int64_t i = 0; i < depth.count; ++i) {
      for (std::int64_t j = 0; j < height.count; ++j) {
        const std::int64_t row =
            (depth.first + i * axes[0].dilation) * axes[1].size + height.first + j * axes[1].dilation;
        *end++ = {strip_origin + row * axes[2].size * job_.inner, static_cast<Index>(row),
                  kHasWeights ? tables_[0].weight(z, i) * tables_[1].weight(y, j) : T(1)};
      }
    }
    // With many channels, windows with little overlap are faster to read in place.
    const std::int64_t rows = end - taps_.data(), reads = tables_[2].max_taps * count_ * job_.inner;
    const bool skips_line = !by_columns_ && (kHasIndices || rows * reads <= (rows + 1) * length_ + reads);
    if (!skips_line) combine_rows(taps_.data(), end);
    const std::int64_t out_offset =
        (((plane * axes[0].outputs + z) * axes[1].outputs + y) * axes[2].outputs + first_) * job_.inner;
    const T divisor = static_cast<T>(job_.divisor != 0 ? job_.divisor : depth.divisor * height.divisor);
    if (by_columns_)
      combine_by_columns(out_offset, divisor);
    else if (const RowTap line{line_.data(), 0, T(1)}; !skips_line)
      combine_by_channels(&line, &line + 1, out_offset, divisor);
    else
      combine_by_channels(taps_.data(), end, out_offset, divisor);
  }

 private:
  struct RowTap {
    const T* elements;
    Index row;
    T weight;
  };
  /// The windows of N consecutive elements of an output row.
  struct LaneWindows {
    /// `offsets` are relative to `base`, in the line buffer.
    Index offsets[N], counts[N], columns[N];
    T divisors[N];
    std::int64_t base, taps, first_weight;
    /// All `offsets` are within two vectors, so a permute can replace the gather.
    bool fits_two_vectors;
  };

  /// A local copy of members, since the compiler must assume that stores alias the originals.
  struct Results {
    T* values;
    std::int64_t *indices, width, first_column;
  };
  Results get_results() const { return {job_.out, job_.indices, job_.axes[2].size, tables_[2].begin}; }

  T get_divisor(const Span& span) const { return job_.divisor != 0 ? T(1) : static_cast<T>(span.divisor); }

  __attribute__((flatten, noinline)) void combine_rows(const RowTap* begin, const RowTap* end) {
    T* const line = line_.data();
    Index* const rows = line_rows_.data();
    lane::for_each_chunk<N, kUnroll>(length_, [&]<class Chunk>(Chunk chunk) {
      auto partial =
          begin == end ? PartialOf<Chunk>::empty()
                       : PartialOf<Chunk>::from_first_tap({chunk.load(begin->elements), begin->row, 0}, begin->weight);
      for (const RowTap* tap = begin + 1; tap < end; ++tap)
        partial = partial.template accumulate_tap<true>({chunk.load(tap->elements), tap->row, 0}, tap->weight);
      chunk.count = Chunk::lanes;  // full-width stores can be forwarded to the loads that follow
      chunk.store(line, partial.value);
      if constexpr (kHasIndices) chunk.store(rows, partial.row);
    });
  }

  template <class Chunk>
  TENSOR_INLINE static void store(const Results& out, Chunk chunk, std::int64_t out_offset, PartialOf<Chunk> partial,
                                  lane::Vec<T, Chunk::lanes> divisor) {
    chunk.store(out.values + out_offset, partial.finish(divisor));
    if constexpr (kHasIndices) {
      chunk.store(out.indices + out_offset, lane::convert<std::int64_t>(partial.row) * out.width +
                                                (lane::convert<std::int64_t>(partial.column) + out.first_column));
    }
  }

  __attribute__((flatten, noinline)) void combine_by_channels(const RowTap* begin, const RowTap* end,
                                                              std::int64_t out_offset, T divisor) const {
    const SpanTable<T>& table = tables_[2];
    const std::int64_t inner = job_.inner, dilation = job_.axes[2].dilation;
    const Results out = get_results();
    for (std::int64_t o = 0; o < count_; ++o, out_offset += inner) {
      const Span span = table[o];
      const T* const weights = kHasWeights ? table.weights.data() + o * table.max_taps : nullptr;
      const T total_divisor = divisor * get_divisor(span);
      lane::for_each_chunk<N, kUnroll>(inner, [&]<class Chunk>(Chunk chunk) {
        const auto load_tap = [&](const RowTap* row, std::int64_t tap) {
          const std::int64_t column = span.first - out.first_column + tap * dilation;
          return PartialOf<Chunk>{chunk.load(row->elements + column * inner), row->row, column};
        };
        const auto weight = [&](const RowTap* row, std::int64_t tap) {
          return kHasWeights ? row->weight * weights[tap] : T(1);
        };
        auto partial = span.count == 0 || begin == end
                           ? PartialOf<Chunk>::empty()
                           : PartialOf<Chunk>::from_first_tap(load_tap(begin, 0), weight(begin, 0));
        for (const RowTap* row = begin; row != end; ++row) {
          for (std::int64_t tap = row == begin ? 1 : 0; tap < span.count; ++tap)
            partial = partial.template accumulate_tap<true>(load_tap(row, tap), weight(row, tap));
        }
        store(out, chunk, out_offset, partial, total_divisor);
      });
    }
  }

  void build_lane_windows() {
    const SpanTable<T>& table = tables_[2];
    lanes_.assign(static_cast<std::size_t>(ceil_div(count_ * job_.inner, N)), {});
    lane_weights_.assign(kHasWeights ? lanes_.size() * static_cast<std::size_t>(table.max_taps * N) : 0, T(0));
    for (std::int64_t o = 0, channel = 0, first_weight = 0; LaneWindows& windows : lanes_) {
      std::int64_t offsets[N], max_offset = 0;
      int used = 0;
      windows.base = length_;
      windows.first_weight = std::exchange(first_weight, first_weight + table.max_taps * N);
      for (; used < N && o < count_; ++used) {
        const Span span = table[o];
        offsets[used] = (span.first - table.begin) * job_.inner + channel;
        windows.base = min_int64(windows.base, offsets[used]), max_offset = max_int64(max_offset, offsets[used]);
        windows.taps = max_int64(windows.taps, span.count);
        windows.counts[used] = static_cast<Index>(span.count);
        windows.columns[used] = static_cast<Index>(span.first - table.begin);
        windows.divisors[used] = get_divisor(span);
        for (std::int64_t tap = 0; kHasWeights && tap < span.count; ++tap)
          lane_weights_.data()[windows.first_weight + tap * N + used] = table.weight(o, tap);
        if (++channel == job_.inner) channel = 0, ++o;
      }
      for (int i = 0; i < used; ++i) windows.offsets[i] = static_cast<Index>(offsets[i] - windows.base);
      windows.fits_two_vectors = max_offset - windows.base < 2 * N;
    }
  }

  template <class U>
  TENSOR_INLINE static lane::Vec<U, N> gather_taps(const U* from, const LaneWindows& windows) {
#if defined(TENSOR_SIMD) && defined(__AVX2__)
    if constexpr (N >= 8) {
      if (windows.fits_two_vectors) {
        return lane::Vec<U, N>::from_raw(lane::native::permute_pair(
            lane::load<U, N>(from).raw, lane::load<U, N>(from + N).raw, lane::load<Index, N>(windows.offsets).raw));
      }
    }
#endif
    return lane::load_at_offsets<N>(from, windows.offsets);
  }

  __attribute__((flatten, noinline)) void combine_by_columns(std::int64_t out_offset, T divisor) const {
    const std::int64_t elements = count_ * job_.inner, dilation = job_.axes[2].dilation, step = dilation * job_.inner;
    const T* const line = line_.data();
    const LaneWindows* windows = lanes_.data();
    const Results out = get_results();
    for (std::int64_t first = 0; first < elements; first += N, ++windows) {
      const Indices counts = lane::load<Index, N>(windows->counts);
      auto partial = WindowPartial<Kind, V>::empty();
      for (std::int64_t tap = 0, at = windows->base; tap < windows->taps; ++tap, at += step) {
        const auto is_valid = counts > tap;
        WindowPartial<Kind, V> next{gather_taps(line + at, *windows), 0, 0};
        if constexpr (kHasIndices) {
          next.row = gather_taps(line_rows_.data() + at, *windows);
          next.column = lane::load<Index, N>(windows->columns) + tap * dilation;
        }
        const V weight = kHasWeights ? lane::load<T, N>(lane_weights_.data() + windows->first_weight + tap * N) : V(1);
        partial = partial.replace_where(is_valid, tap == 0 ? partial.from_first_tap(next, weight)
                                                           : partial.template accumulate_tap<false>(next, weight));
      }
      store(out, lane::VectorChunk<N>{first, static_cast<int>(min_int64(N, elements - first))}, out_offset, partial,
            lane::load<T, N>(windows->divisors) * divisor);
    }
  }

  const WindowJob<Kind, T> job_;
  /// With few channels, a vector spans several output columns.
  const bool by_columns_;
  SpanTable<T> tables_[3];
  /// The strip's first output column and column count, and the number of elements of an input row that they read.
  std::int64_t first_ = 0, count_ = 0, length_ = 0;
  std::vector<RowTap> taps_;
  std::vector<T> line_, lane_weights_;
  std::vector<Index> line_rows_;
  std::vector<LaneWindows> lanes_;
};
#endif

template <WindowReduction Kind, class T>
TENSOR_OUTLINE void run_windows([[maybe_unused]] const WindowJob<Kind, T>& job) {
#ifndef __CUDA_ARCH__
  constexpr std::int64_t kLineElements = 4096, kCyclesPerRow = 60;
  const WindowAxis* const axes = job.axes;
  const std::int64_t rows = job.planes * axes[0].outputs * axes[1].outputs;
  const std::int64_t max_row_length = max_int64(axes[2].size, axes[2].outputs) * job.inner;
  const std::int64_t strip =
      round_up(ceil_div(axes[2].outputs, ceil_div(max_row_length, kLineElements)), job.inner < 8 ? 16 : 1);
  const std::int64_t element_count = max_int64(rows, job.planes * axes[0].size * axes[1].size) * max_row_length;
  const int threads =
      choose_thread_count(estimate_cycles(element_count, 6, choose_lane_count(sizeof(T))) + rows * kCyclesPerRow);
  parallel_for(ceil_div(axes[2].outputs, strip) * rows, threads,
               [job, rows, strip](std::int64_t begin, std::int64_t end) {
                 WindowWorker<Kind, T> worker(job);
                 const std::int64_t depth = job.axes[0].outputs, height = job.axes[1].outputs;
                 std::int64_t first = begin / rows * strip, plane = begin % rows / (depth * height);
                 std::int64_t z = begin / height % depth, y = begin % height;
                 for (bool is_prepared = false; begin < end; ++begin) {
                   if (!std::exchange(is_prepared, true))
                     worker.prepare(first, min_int64(strip, job.axes[2].outputs - first), plane);
                   worker.run_row(plane, z, y);
                   if (++y == height) y = 0, ++z;
                   if (z == depth) z = 0, ++plane, is_prepared = job.axes[2].samples == nullptr;
                   if (plane == job.planes) plane = 0, first += strip, is_prepared = false;
                 }
               });
#endif
}

}  // namespace tensor::detail::inline TENSOR_ISA
