// Ops on values near the limits of a dtype's range, where an intermediate result can overflow or cancel, and ops whose
// algorithm changes with the size of the input. Expected values are exact, or come from loops in long double.
#include <cmath>
#include <complex>
#include <limits>
#include <map>
#include <tensor/nn.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

using Doubles = std::vector<double>;
using ComplexFloat = std::complex<float>;
using ComplexDouble = std::complex<double>;
constexpr float kInf = std::numeric_limits<float>::infinity();

bool is_close(long double actual, long double expected, long double tolerance) {
  return actual == expected || std::abs(actual - expected) <= tolerance * std::abs(expected);
}

template <class T>
Tensor<T> create_vector(const std::vector<T>& elements) {
  return from_blob(elements.data(), {std::ssize(elements)}).clone();
}

/// Compares cdist(a, b) with a loop over the pairs of rows.
template <class T>
void check_distances(const Tensor<T>& a, const Tensor<T>& b, ComputeMode compute_mode, double tolerance) {
  const Tensor distances = cdist(a, b, 2, compute_mode);
  for (std::int64_t i = 0; i < a.size(0); ++i) {
    for (std::int64_t j = 0; j < b.size(0); ++j) {
      long double squares = 0;
      for (std::int64_t k = 0; k < a.size(1); ++k) squares += std::pow(static_cast<long double>(a(i, k)) - b(j, k), 2);
      CAPTURE(i, j, distances(i, j));
      REQUIRE(is_close(distances(i, j), std::sqrt(squares), tolerance));
    }
  }
}

/// Compares linspace with 128-bit integer arithmetic.
template <class T>
void check_integer_linspace(T start, T end, std::int64_t steps) {
  __extension__ using Int128 = __int128;
  const std::vector<T> actual = get_values(linspace(start, end, steps, Dtype<T>()));
  const Int128 divisor = std::max<std::int64_t>(steps - 1, 1);
  for (std::int64_t i = 0; i < steps; ++i) {
    CAPTURE(start, end, steps, i);
    REQUIRE(actual[static_cast<std::size_t>(i)] ==
            static_cast<T>((start * divisor + (Int128{end} - start) * i) / divisor));
  }
}

/// Compares unique and mode of random elements with a std::map.
template <class T>
void check_value_counts(std::int64_t length) {
  Random random(3);
  std::vector<T> elements;
  std::map<T, std::int64_t> expected_counts, last_indices;
  for (std::int64_t i = 0; i < length; ++i) {
    elements.push_back(static_cast<T>(random.draw_below(100) * 661));
    ++expected_counts[elements.back()], last_indices[elements.back()] = i;
  }
  const Tensor x = create_vector(elements);
  const auto [output, inverse, counts] = unique(x.view({2, -1}), kReturnInverse, kReturnCounts);
  REQUIRE(output.numel() == std::ssize(expected_counts));
  for (std::int64_t i = 0; const auto& [value, count] : expected_counts) {
    REQUIRE((output(i) == value && counts(i) == count));
    ++i;
  }
  CHECK(inverse.sizes() == Sizes{2, length / 2});
  CHECK(get_values(take(output, inverse)) == elements);

  const T expected_mode = std::ranges::max_element(expected_counts, {}, [](auto entry) { return entry.second; })->first;
  const auto [modes, indices] = mode(x.unsqueeze(1).expand({length, 2}), 0);
  CHECK(get_values(modes) == std::vector<T>(2, expected_mode));
  CHECK(get_values(indices) == Sizes(2, last_indices[expected_mode]));
}

}  // namespace

TEST_CASE("cdist is accurate for close points that are far from the first row") {
  Tensor points = zeros({30, 8});
  for (std::int64_t i = 1; i < 30; ++i) points(i, 0) = 0.5F * static_cast<float>(i);
  points[0].fill_(1e7);
  CHECK(cdist(points, points)(1, 2) == 0.5F);
  check_distances(points, points, ComputeMode::UseMmIfNecessary, 2e-7);

  const Tensor batch = cdist(stack({points, points * 2}), points.slice(0, 1, 4));
  CHECK((batch(0, 1, 1) == 0.5F && batch(1, 1, 1) == 0 && batch(1, 3, 0) == 2.5F));

  Random random(1);
  const Tensor a = random.draw_strided<float>({31, 9}), b = random.draw_strided<float>({19, 9});
  for (const double scale : {1e-30, 1.0, 1e30})
    check_distances<float>(a * scale, b * scale, ComputeMode::UseMmIfNecessary, 2e-7);
  for (const double scale : {1e-200, 1e200})
    check_distances<double>(a.to(kFloat64) * scale, b.to(kFloat64) * scale, ComputeMode::UseMm, 1e-14);

  points(0, 0) = kInf;
  const Tensor with_infinity = cdist(points, points);
  CHECK((with_infinity(0, 1) == kInf && with_infinity(1, 2) == 0.5F));
}

TEST_CASE("histc accepts constant and very wide ranges") {
  CHECK(get_values(histc(full({3}, 1e17, kFloat64), 4)) == Doubles{0, 0, 3, 0});
  CHECK(get_values(histc(full({3}, -1e10), 5)) == Floats{0, 0, 3, 0, 0});
  CHECK(get_values(histc(create_vector<double>({-1e308, 1e307, 1e308}), 4)) == Doubles{1, 0, 1, 1});
  CHECK_ERROR(histc(ones({3}), 4, 0, 1e300), "without overflow");
}

TEST_CASE("lerp and quantile handle infinite endpoints and overflowing differences") {
  const Tensor start = create_vector<float>({2, -kInf, kInf, -0x1p127F, 1});
  const Tensor end = create_vector<float>({kInf, 2, kInf, 0x1p127F, 3});
  CHECK(get_values(lerp(start, end, 0.0)) == get_values(start));
  CHECK(get_values(lerp(start, end, 0.25)) == Floats{kInf, -kInf, kInf, -0x1p126F, 1.5});
  CHECK(get_values(lerp(start, end, 0.75)) == Floats{kInf, -kInf, kInf, 0x1p126F, 2.5});
  CHECK(get_values(lerp(start, end, 1.0)) == get_values(end));
  CHECK(std::isnan(get_values(lerp(start, full({5}, NAN), 0.0))[0]));

  CHECK(get_values(quantile(stack({start, end}), 0.75, 0)) == Floats{kInf, -kInf, kInf, 0x1p126F, 2.5});
}

TEST_CASE("linspace and range are exact for 64-bit integers") {
  constexpr std::int64_t kStart = 1'800'000'000'000'000'001;
  constexpr auto kMin = std::numeric_limits<std::int64_t>::min(), kMax = std::numeric_limits<std::int64_t>::max();
  CHECK(get_values(linspace(kStart, kStart + 100, 3, kInt64)) == Sizes{kStart, kStart + 50, kStart + 100});
  for (const std::int64_t steps : {1, 2, 4, 50, 99}) {
    for (const std::int64_t other : {kMin, -kStart, std::int64_t{-7}, kStart, kStart + 49, kMax}) {
      check_integer_linspace(kStart, other, steps);
      check_integer_linspace(other, kMin, steps);
    }
    check_integer_linspace(~std::uint64_t{0}, std::uint64_t{5}, steps);
  }
  CHECK(get_values(range(kStart, kStart + 100, 50, kInt64)) == Sizes{kStart, kStart + 50, kStart + 100});
}

TEST_CASE("linspace spans more than the maximum double") {
  CHECK(get_values(linspace(-1e308, 1e308, 2, kFloat64)) == Doubles{-1e308, 1e308});
  CHECK(get_values(linspace(-1e308, 1e308, 3, kFloat64)) == Doubles{-1e308, 0, 1e308});
  CHECK(linspace(ComplexDouble(-1e308, 0), ComplexDouble(1e308, 2), 3, kComplex128)(1) == ComplexDouble(0, 1));
}

TEST_CASE("std and its mean overflow only if the result does") {
  CHECK(is_close(tensor::std(create_vector<double>({1e308, -1e308})).item(), 1.4142135623730951e308, 3e-16));
  CHECK(var(create_vector<double>({1e308, -1e308})).item() == static_cast<double>(kInf));
  CHECK(var(full({700}, 1e308, kFloat64)).item() == 0);

  Random random(2);
  for (const std::int64_t length : {3, 40, 700, 5000}) {
    // The columns have huge elements everywhere, in one position, in alternate positions, and nowhere.
    Tensor x = empty({length, 4}, kFloat64);
    for (std::int64_t i = 0; i < length; ++i) {
      const auto number = static_cast<double>(random.draw_below(200) - 40);
      x(i, 0) = number * 1e306, x(i, 1) = i == length / 2 ? -1.7e308 : number;
      x(i, 2) = i % 2 == 0 ? 1.2e308 : -1e308, x(i, 3) = number * 1e-300;
    }
    const auto [deviations, means] = std_mean(x, 0);
    for (std::int64_t column = 0; column < 4; ++column) {
      const Doubles elements = get_values(x.select(1, column));
      const long double mean = std::accumulate(elements.begin(), elements.end(), 0.0L) / length;
      long double squares = 0;
      for (const double element : elements) squares += (element - mean) * (element - mean);
      CAPTURE(length, column, deviations(column), means(column));
      CHECK(is_close(deviations(column), std::sqrt(squares / (length - 1)), 1e-14));
      CHECK(is_close(means(column), mean, 1e-13));
      CHECK(tensor::std(create_vector(elements)).item() == deviations(column));
    }
  }
}

TEST_CASE("prod does not depend on where the large and small factors are") {
  CHECK(prod(create_vector<float>({2, 0.5}).repeat({5000})).item() == 1);
  CHECK(prod(create_vector<double>({0x1p1000, 0x1p1000, -3, 0x1p-1074, 0x1p-926})).item() == -3);
  CHECK(prod(create_vector<double>({1e300, 1e300, 0})).item() == 0);
  CHECK(prod(full({100}, 1e300, kFloat64)).item() == static_cast<double>(kInf));
  CHECK(prod(full({100}, 1e-300, kFloat64)).item() == 0);
  CHECK(std::isnan(prod(create_vector<float>({kInf, 0})).item()));
  CHECK(prod(create_vector<ComplexDouble>({{0, 0x1p700}, {0x1p-700, 0}}).repeat({41})).item() == ComplexDouble(0, 1));
}

TEST_CASE("grid_sample accepts coordinates of any magnitude") {
  const Tensor image = arange(12.F).view({1, 1, 3, 4});
  const auto sample = [](const Tensor<float>& input, float x, InterpolationMode mode, GridPadding padding) {
    return grid_sample(input, create_vector<float>({x, 0}).view({1, 1, 1, 2}), mode, padding).item();
  };
  CHECK(sample(ones({1, 1, 3, 4}), 3e38F, InterpolationMode::Bicubic, GridPadding::Border) == 1);
  for (const auto mode : {InterpolationMode::Nearest, InterpolationMode::Bilinear, InterpolationMode::Bicubic}) {
    for (const float x : {1e10F, 3e38F, kInf}) {
      CHECK(sample(image, x, mode, GridPadding::Border) == 7);
      CHECK(sample(image, -x, mode, GridPadding::Border) == 4);
      CHECK(sample(image, x, mode, GridPadding::Zeros) == 0);
    }
    // Reflection has a period of 4, and the pixel centers are at -0.75, -0.25, 0.25 and 0.75.
    CHECK(sample(image, 0x1p21F + 0.25F, mode, GridPadding::Reflection) == 6);
    CHECK(sample(image, 3e38F, mode, GridPadding::Reflection) == sample(image, 0, mode, GridPadding::Reflection));
  }
}

TEST_CASE("complex products and quotients overflow only in the parts whose exact value does") {
  const Tensor z = create_vector<ComplexFloat>(
      {{1e30F, 1e30F}, {2e30F, -1e30F}, {0x1.2p64F, 0x1p64F}, {0, 1e30F}, {1, 2}, {0x1p-100F, 0x1p64F}});
  std::vector<ComplexFloat> squares, cubes;
  for (const ComplexDouble wide : get_values(z))
    squares.emplace_back(wide * wide), cubes.emplace_back(wide * wide * wide);
  CHECK(squares[0] == ComplexFloat(0, kInf));
  CHECK(get_values(square(z)) == squares);
  CHECK(get_values(z * z) == squares);
  CHECK(get_values(pow(z, 2)) == squares);
  CHECK(get_values(pow(z, 3)) == cubes);
  CHECK(square(create_vector<ComplexDouble>({{1e300, 1e300}})).item() == ComplexDouble(0, static_cast<double>(kInf)));

  const Tensor huge = create_vector<ComplexFloat>({{0x1p127F, 0x1p127F}});
  const Tensor divisors = create_vector<ComplexFloat>({{0x1p127F, 0x1p127F}, {1, 1}, {0x1p127F, -0x1p127F}});
  CHECK(get_values(huge / divisors) == std::vector<ComplexFloat>{{1, 0}, {0x1p127F, 0}, {0, 1}});
  CHECK(reciprocal(huge).item() == ComplexFloat(0x1p-128F, -0x1p-128F));
}

TEST_CASE("cosine_similarity and normalize do not depend on the norm of a vector") {
  for (const double scale : {1.0, 1e25, 8e37}) {
    CAPTURE(scale);
    const Tensor<float> a = create_vector<float>({3, 4}).view({1, 2}) * scale;
    const Tensor<float> b = create_vector<float>({4, 3}).view({1, 2}) * scale;
    CHECK(is_close(cosine_similarity(a, b).item(), 0.96, 3e-7));
    CHECK(is_close(normalize(a)(0, 1), 0.8, 3e-7));
    CHECK(is_close(cosine_embedding_loss(a, b, full({1}, -1)).item(), 0.96, 1e-6));
  }
  CHECK(is_close(normalize(create_vector<double>({1.2e308, 1.6e308}), 2, 0)(1), 0.8, 5e-16));
}

TEST_CASE("layer_norm and rms_norm do not depend on the scale of a row") {
  const auto check_scale = []<class T>(T scale, double tolerance) {
    CAPTURE(scale);
    const Tensor<T> x = create_vector<T>({3, -3, -3}).repeat({7}) * scale;
    const auto [output, mean, rstd] = native_layer_norm(x, {21}, {}, {}, 0);
    CHECK((is_close(output(0), std::sqrt(2.0L), tolerance) && is_close(output(20), -std::sqrt(0.5L), tolerance)));
    CHECK(
        (is_close(mean.item(), -scale, tolerance) && is_close(rstd.item(), std::sqrt(0.125L) / scale, 4 * tolerance)));
    CHECK(is_close(rms_norm(x, {21}, {}, 0)(1), -1, tolerance));
    CHECK(get_values(layer_norm(full({21}, 3 * scale, Dtype<T>()), {21})) == std::vector<T>(21, 0));
  };
  for (const float scale : {0x1p-120F, 1.F, 0x1p126F}) check_scale(scale, 3e-7);
  for (const double scale : {0x1p-1000, 0x1p600, 0x1p1022}) check_scale(scale, 1e-15);
}

TEST_CASE("searchsorted reads only the elements that it compares") {
  // A converted or contiguous copy of this sequence would not fit in memory.
  constexpr std::int64_t kLength = std::int64_t{1} << 50;
  const Tensor sequence = full({1}, 5, kInt32).expand({kLength});
  CHECK((searchsorted(sequence, 5).item() == 0 && searchsorted(sequence, 6).item() == kLength));

  Random random(4);
  for (const std::int64_t value_count : {2, 70}) {
    const Tensor ordered = sort(random.draw_strided<std::int8_t>({3, 2, 40})).values;
    const Tensor rows = ordered.permute({2, 1, 0}).flip({0}).contiguous().permute({2, 1, 0}).slice(2, {}, {}, -1);
    const Tensor queries = random.draw_strided<float>({3, 2, value_count});
    const Tensor actual = searchsorted(rows, queries);
    for (std::int64_t i = 0; i < 6; ++i) {
      const auto row = get_values(ordered[i / 2][i % 2]);
      for (std::int64_t k = 0; k < value_count; ++k)
        REQUIRE(actual(i / 2, i % 2, k) ==
                std::lower_bound(row.begin(), row.end(), queries(i / 2, i % 2, k)) - row.begin());
    }
  }
}

TEST_CASE("unique with a dimension sorts long slices lexicographically") {
  Random random(5);
  for (const std::int64_t row_count : {1, 2, 7, 37}) {
    for (const std::int64_t column_count : {3, 16, 75}) {
      // Rows that differ in few positions have long common prefixes, and many duplicates.
      Tensor x = zeros({row_count, column_count});
      std::map<Floats, std::int64_t> expected;
      for (std::int64_t i = 0; i < row_count; ++i) {
        for (int k = 0; k < 2; ++k)
          x(i, random.draw_below(column_count)) = static_cast<float>(random.draw_below(3) - 1);
        ++expected[get_values(x[i])];
      }
      const auto [output, inverse, counts] = unique(x, 0, kReturnInverse, kReturnCounts);
      REQUIRE(output.size(0) == std::ssize(expected));
      for (std::int64_t i = 0; const auto& [row, count] : expected) {
        REQUIRE((get_values(output[i]) == row && counts(i) == count));
        ++i;
      }
      CHECK(get_values(index_select(output, 0, inverse)) == get_values(x));
    }
  }
}

TEST_CASE("unique and mode count the values of small integer dtypes") {
  check_value_counts<std::uint8_t>(5000);
  check_value_counts<std::int16_t>(66'000);
}

TEST_CASE("mode returns the same result in blocks of rows") {
  Random random(6);
  const Tensor x = random.draw_strided<std::uint8_t>({5, 30, 3});
  const auto expected = mode(x, 1, true), actual = detail::find_mode<std::uint8_t, Cpu>(x, 1, 130);
  CHECK(actual.values.sizes() == Sizes{5, 1, 3});
  CHECK((get_values(actual.values) == get_values(expected.values) &&
         get_values(actual.indices) == get_values(expected.indices)));
}

TEST_CASE("bilinear in blocks of samples equals a loop") {
  Random random(1);
  const Tensor a = random.draw_strided<float>({2, 5, 3}), b = random.draw_strided<float>({2, 5, 4});
  const Tensor weight = random.draw_strided<float>({2, 3, 4});
  const Tensor actual = detail::compute_bilinear(a, b, weight, 20);
  REQUIRE(actual.sizes() == Sizes{2, 5, 2});
  for (int n = 0; n < 20; ++n) {
    double expected = 0;
    for (int k = 0; k < 12; ++k)
      expected += double{a(n / 10, n / 2 % 5, k / 4)} * weight(n % 2, k / 4, k % 4) * b(n / 10, n / 2 % 5, k % 4);
    CHECK(actual(n / 10, n / 2 % 5, n % 2) == expected);
  }
}
