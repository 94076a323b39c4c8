// Sobol's low-discrepancy sequence, in Gray-code order as in SciPy and PyTorch.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/ops/random/sampling.hpp"
#include "tensor/ops/random/sobol_directions.hpp"

namespace tensor::inline TENSOR_ISA {

class SobolEngine {
 public:
  static constexpr int kBits = 30;
  static constexpr std::int64_t kMaxDimensions = detail::kSobolDimensions;

  /// `scramble` applies a random triangular bit matrix and a random XOR shift, which preserve the balance properties.
  explicit SobolEngine(Index dimension, Flag scramble = false, const Generator& generator = default_generator())
      : dimension_(dimension) {
    if (dimension < 1 || dimension > kMaxDimensions)
      detail::throw_error("SobolEngine", "expected dimension in [1, ", kMaxDimensions, "], got ", dimension.value);
    shifts_.resize(static_cast<std::size_t>(dimension_));
    directions_.resize(kBits * shifts_.size());
    const std::uint16_t* table = detail::kSobolTable;
    for (std::int64_t d = 0; d < dimension_; ++d) read_directions(d, table);
    if (scramble)
      scramble_directions(randint(std::int64_t{1} << kBits, {dimension_, kBits + 1}, kInt32, generator).data_ptr());
  }
  SobolEngine(Index dimension, Flag scramble, std::uint64_t seed) : SobolEngine(dimension, scramble, Generator(seed)) {}

  std::int64_t dimension() const { return dimension_; }
  std::int64_t num_generated() const { return generated_count_; }

  /// Returns the next `n` points as rows with coordinates in [0, 1). `options` are those of a factory.
  template <detail::Option... O>
  auto draw(Index n = 1, O... options) {
    check_remaining_points(n, "SobolEngine.draw");
    auto result = detail::create_tensor<float>("SobolEngine.draw", Shape{n, dimension_}, {}, options...);
    // The Gray code is linear, so a point is the XOR of the points for its block's start and its offset in the block.
    const std::int64_t block = std::min<std::int64_t>(1024, std::bit_ceil(static_cast<std::uint32_t>(n / 16)));
    const auto offset_points = to(compute_points(0, block, 1, false), result.device());
    for (std::int64_t row = 0; row < n;) {
      const std::int64_t block_offset = (generated_count_ + row) % block,
                         length = std::min(block - block_offset, n - row);
      const std::int64_t blocks = length == block ? (n - row) / block : 1;
      const auto starts =
          to(compute_points(generated_count_ + row - block_offset, blocks, block, true), result.device());
      using T = detail::ValueOf<decltype(result)>;
      static_assert(detail::kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(SobolEngine.draw));
      const auto fixed_point = unsqueeze(starts, 1) ^ narrow(offset_points, 0, block_offset, length);
      copy_(unflatten(narrow(result, 0, row, blocks * length), 0, {blocks, length}),
            clamp_max(to(fixed_point, Dtype<detail::MathType<T>>()) * 0x1p-30,
                      1 - double{std::numeric_limits<T>::epsilon()} / 2));
      row += blocks * length;
    }
    generated_count_ += n;
    return result;
  }

  /// Returns the next 2^m points. The total generated must then be a power of two, as the balance properties require.
  template <detail::Option... O>
  auto draw_base2(Index m, O... options) {
    if (m < 0 || m > kBits) detail::throw_error("SobolEngine.draw_base2", "expected m in [0, 30], got ", m.value);
    if (!std::has_single_bit(static_cast<std::uint64_t>(generated_count_ + (std::int64_t{1} << m))))
      detail::throw_error("SobolEngine.draw_base2", "num_generated() + 2^m = ", generated_count_, " + 2^", m.value,
                          " is not a power of two");
    return draw(std::int64_t{1} << m, options...);
  }

  /// Skips `n` points, in constant time.
  SobolEngine& fast_forward(Index n) {
    check_remaining_points(n, "SobolEngine.fast_forward");
    generated_count_ += n;
    return *this;
  }

  SobolEngine& reset() { return generated_count_ = 0, *this; }

 private:
  void check_remaining_points(std::int64_t n, std::string_view op_name) const {
    if (n < 0 || n > (std::int64_t{1} << kBits) - generated_count_)
      detail::throw_error(op_name,
                          "expected n in [0, 2^30 - num_generated() = ", (std::int64_t{1} << kBits) - generated_count_,
                          "], got ", n);
  }

  std::int32_t& get_direction(int bit, std::int64_t d) {
    return directions_[static_cast<std::size_t>(bit * dimension_ + d)];
  }

  /// Reads the initial direction numbers of dimension `d` from `table`, and computes the others by the recurrence of
  /// its polynomial. Dimension 0 has no table entry.
  void read_directions(std::int64_t d, const std::uint16_t*& table) {
    const unsigned polynomial = d == 0 ? 1 : *table++;
    const int degree = static_cast<int>(std::bit_width(polynomial)) - 1;
    for (int bit = 0; bit < kBits; ++bit) {
      std::int32_t& next = get_direction(bit, d);
      if (d == 0 || bit < degree) {
        next = (d == 0 ? 1 : *table++) << (kBits - 1 - bit);
        continue;
      }
      next = get_direction(bit - degree, d) >> degree;
      for (int lag = 1; lag <= degree; ++lag)
        next ^= (polynomial >> (degree - lag) & 1) != 0 ? get_direction(bit - lag, d) : 0;
    }
  }

  /// Scrambles the direction numbers: each set bit flips a random subset of the lower bits.
  void scramble_directions(const std::int32_t* bits) {
    for (std::int64_t d = 0; d < dimension_; ++d, bits += kBits + 1) {
      for (int bit = 0; bit < kBits; ++bit) {
        const std::int32_t unscrambled = get_direction(bit, d);
        for (int digit = 0; digit < kBits; ++digit)
          get_direction(bit, d) ^= (unscrambled >> digit & 1) != 0 ? bits[digit] & ((1 << digit) - 1) : 0;
      }
      shifts_[static_cast<std::size_t>(d)] = bits[kBits];
    }
  }

  /// Returns the points at the indices `first + i * step` for i < `count`, as 30-bit fixed-point integers.
  Tensor<std::int32_t> compute_points(std::int64_t first, std::int64_t count, std::int64_t step, bool shifted) {
    Tensor<std::int32_t> result = empty({count, dimension_}, kInt32);
    std::vector<std::int32_t> point = shifted ? shifts_ : std::vector<std::int32_t>(shifts_.size());
    for (std::int64_t i = 0, index = first, code = 0; i < count; ++i, index += step) {
      for (auto changed = static_cast<std::uint64_t>(std::exchange(code, index ^ index >> 1) ^ index ^ index >> 1);
           changed != 0; changed &= changed - 1) {
        const std::int32_t* flips = &get_direction(std::countr_zero(changed), 0);
        for (std::int32_t& fixed_point : point) fixed_point ^= *flips++;
      }
      std::copy(point.begin(), point.end(), result.data_ptr() + i * dimension_);
    }
    return result;
  }

  std::int64_t dimension_, generated_count_ = 0;
  /// `directions_` has the layout {index bit, dimension}, and `shifts_` has one element per dimension.
  std::vector<std::int32_t> directions_, shifts_;
};

}  // namespace tensor::inline TENSOR_ISA
