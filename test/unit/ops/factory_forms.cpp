// Out variants, matrix factories, windows, resizing, memory-mapped files and queries.
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <tensor/fft.hpp>
#include <tensor/io.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("an out variant writes through any strides, and resizes only an empty tensor") {
  const Tensor x = zeros({3, 2});
  arange_out(x.select(1, 1), 1, 4);
  full_out(x.slice(0, 0, 1), {1, 2}, 7);
  CHECK(get_values(x) == Floats{7, 7, 0, 2, 0, 3});
  eye_out(x.t(), 2, 3);
  CHECK(get_values(x) == Floats{1, 0, 0, 1, 0, 0});
  Tensor<double> resized;
  CHECK(get_values(logspace_out(resized, 0, 3, 4, 2)) == std::vector<double>{1, 2, 4, 8});
  CHECK_ERROR(ones_out(x, {2, 3}), "ones: the result has the shape [2, 3], but the destination has [3, 2]");
}

TEST_CASE("the new_ variants inherit the dtype, and explicit strides are preserved") {
  const Tensor x = arange(3);
  CHECK(get_values(x.new_full({2}, 5)) == Sizes{5, 5});
  CHECK(get_values((x + 1).new_ones({1}, kFloat32)) == Floats{1});
  CHECK(x.new_empty_strided({2, 3}, {1, 4}).fill_(1).strides() == Sizes{1, 4});
  CHECK(scalar_tensor(2).item() == 2.F);
  CHECK_ERROR(empty_strided({2, 3}, {1}),
              "empty_strided: expected one stride per dimension of the shape [2, 3], got the strides [1]");
  CHECK_ERROR(empty_strided({2}, {-1}), "expected non-negative strides, got [-1]");
}

TEST_CASE("tril_indices and triu_indices match a reference loop") {
  for (int rows = 0; rows < 5; ++rows) {
    for (int columns = 0; columns < 5; ++columns) {
      for (int offset = -6; offset <= 6; ++offset) {
        for (const bool lower : {false, true}) {
          Sizes expected, column_indices;
          for (int i = 0; i < rows * columns; ++i) {
            if (lower ? i % columns - i / columns > offset : i % columns - i / columns < offset) continue;
            expected.push_back(i / columns);
            column_indices.push_back(i % columns);
          }
          expected.insert(expected.end(), column_indices.begin(), column_indices.end());
          REQUIRE(get_values(lower ? tril_indices(rows, columns, offset) : triu_indices(rows, columns, offset)) ==
                  expected);
        }
      }
    }
  }
  CHECK(triu_indices(1LL << 50, 2).size(1) == 3);
  CHECK(tril_indices(1LL << 50, 2, 1 - (1LL << 50)).size(1) == 1);
  CHECK_ERROR(tril_indices(1LL << 40, 1LL << 40), "too large");
}

TEST_CASE("window functions match their formulas") {
  const auto check_window = [](const Tensor<double>& window, double (*formula)(double)) {
    for (int i = 0; i < 20; ++i) CHECK(std::abs(window(i) - formula(i / 20.0)) < 1e-14);
  };
  static constexpr double kTwoPi = 2 * std::numbers::pi;
  check_window(bartlett_window(20, kFloat64), [](double x) { return 1 - std::abs(2 * x - 1); });
  check_window(hamming_window(21, false, kFloat64), [](double x) { return 0.54 - 0.46 * std::cos(kTwoPi * x); });
  check_window(blackman_window(20, kFloat64),
               [](double x) { return 0.42 - 0.5 * std::cos(kTwoPi * x) + 0.08 * std::cos(2 * kTwoPi * x); });
  check_window(kaiser_window(20, true, 5, kFloat64),
               [](double x) { return std::cyl_bessel_i(0, 10 * std::sqrt(x - x * x)) / std::cyl_bessel_i(0, 5); });
  CHECK(get_values(kaiser_window(3, false, 2000)) == Floats{0, 1, 0});
  CHECK(get_values(kaiser_window(1)) == Floats{1});
}

TEST_CASE("inclusive ranges and frequencies") {
  CHECK(get_values(range(1, 2, 0.5)) == Floats{1, 1.5, 2});
  CHECK(get_values(linspace(zeros({}), 1, 3)) == Floats{0, 0.5, 1});
  CHECK(get_values(fft::fftfreq(4)) == Floats{0, 0.25, -0.5, -0.25});
  CHECK(get_values(fft::fftfreq(5, 0.2)) == Floats{0, 1, 2, -2, -1});
  CHECK(get_values(fft::rfftfreq(4, 0.25)) == Floats{0, 1, 2});
}

TEST_CASE("resize_ preserves the elements that fit in the storage") {
  Tensor x = arange(6);
  const Tensor other = x;
  CHECK(get_values(x.resize_({2, 2})) == Sizes{0, 1, 2, 3});
  CHECK(x.resize_({6}).data_ptr() == other.data_ptr());
  CHECK(get_values(x.resize_({2, 50})[0].slice(0, 0, 6)) == get_values(other));
  CHECK(Tensor(x).sizes() == Sizes{2, 50});
  CHECK(x.resize_as_(ones({2, 3, 4, 5}), MemoryFormat::ChannelsLast).strides() == Sizes{60, 1, 15, 3});
  float memory[2] = {};
  Tensor borrowed = from_blob(memory, {2});
  CHECK_ERROR(borrowed.resize_({3}), "resize_: cannot grow borrowed memory with a capacity of 2 elements");
}

TEST_CASE("from_file maps a file, shared or private") {
  const std::string path = std::filesystem::temp_directory_path() / ("tensor-mapped-" + std::to_string(getpid()));
  CHECK_ERROR(from_file(path), "cannot open the file");
  from_file(path, true, 3).copy_(arange(3));
  CHECK(std::filesystem::file_size(path) == 12);
  CHECK(get_values(from_file(path).add_(1)) == Floats{1, 2, 3});
  CHECK(get_values(from_file(path, true, 4)) == Floats{0, 1, 2, 0});
  CHECK(get_values(from_file(path, true, 2)) == Floats{0, 1});
  CHECK(from_file(path, kUInt8).numel() == 16);
  CHECK_ERROR(from_file(path, false, 5), "expected at least 20 bytes for size 5, got a file of 16 bytes");
  CHECK_ERROR(from_file(path, true, -1), "negative size");
  std::ofstream(path, std::ios::app) << 'x';
  CHECK_ERROR(from_file(path), "a multiple of the element size 4, got 17 bytes");
  std::filesystem::remove(path);
}

TEST_CASE("queries") {
  const Tensor bytes = ones({1}, kUInt8);
  CHECK((numel(bytes) == 1 && is_nonzero(bytes) && !is_signed(bytes) && !bytes.is_pinned()));
  CHECK((is_floating_point(bytes / 2) && !is_complex(bytes) && bytes.is_same_size(bytes + 1)));
  CHECK(result_type(bytes, 300) == kUInt8);
  CHECK(result_type(bytes, 0.5) == kFloat32);
  CHECK_ERROR(is_nonzero(ones({2})), "is_nonzero: expected a tensor with 1 element, got shape [2]");
}
