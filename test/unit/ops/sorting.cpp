// The sort engine compared with std::stable_sort, and the ops built on it.
#include <cmath>

#include "support/arrays.hpp"

#include <catch2/catch_template_test_macros.hpp>

using namespace tensor;
using namespace support;

namespace {

template <class T>
Sizes compute_stable_order(const std::vector<T>& row, bool descending) {
  const auto less = [&](std::int64_t i, std::int64_t j) {
    const T a = row[static_cast<std::size_t>(descending ? j : i)],
            b = row[static_cast<std::size_t>(descending ? i : j)];
    return a < b || (std::isnan(static_cast<double>(b)) && !std::isnan(static_cast<double>(a)));
  };
  Sizes order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less);
  return order;
}

}  // namespace

TEMPLATE_TEST_CASE("sorting matches std::stable_sort for any shape, strides and thread count", "", std::uint8_t,
                   std::uint64_t, Half, float, double) {
  using T = TestType;
  Random random(1);
  for (int trial = 0; trial < 120; ++trial) {
    Sizes sizes = trial % 20 == 0 ? Sizes{1 + random.draw_below(2), 66'000 + random.draw_below(50'000)}
                                  : random.draw_shape(trial % 4 == 0 ? 20'000 : 1000);
    if (sizes.empty()) sizes = {1 + random.draw_below(300)};
    if (count_shape_elements(sizes) == 0) continue;
    const auto d = trial % 20 == 0 ? 1 : static_cast<std::size_t>(random.draw_below(std::ssize(sizes)));
    const Tensor x = random.draw_strided<T>(sizes);
    if constexpr (!std::is_integral_v<T>) {
      for (const std::int64_t offset : compute_element_offsets(sizes, x.strides().vec(), sizes)) {
        const float special_values[] = {NAN, -NAN, -0.F, INFINITY,
                                        static_cast<float>(random.draw_below(1 << 20)) / 999};
        if (random.draw_one_in(3))
          x.data_ptr()[offset] = static_cast<T>(special_values[random.draw_one_in(20) ? random.draw_below(4) : 4]);
      }
    }
    const bool descending = random.draw_one_in(2);
    const std::int64_t k =
        1 + random.draw_below(random.draw_one_in(2) ? sizes[d] : std::min<std::int64_t>(sizes[d], 50));
    CAPTURE(trial, sizes, x.strides(), d, descending, k);

    const Array source(x);
    Array<std::int64_t> order(sizes), ascending_order(sizes);
    for_each_index(replace_at(sizes, d, 1), [&](Sizes i) {
      std::vector<T> row;
      for (i[d] = 0; i[d] < sizes[d]; ++i[d]) row.push_back(source[i]);
      const Sizes row_order = compute_stable_order(row, descending),
                  ascending_row_order = descending ? compute_stable_order(row, false) : row_order;
      for (i[d] = 0; i[d] < sizes[d]; ++i[d])
        order[i] = row_order[static_cast<std::size_t>(i[d])],
        ascending_order[i] = ascending_row_order[static_cast<std::size_t>(i[d])];
    });
    const auto is_expected_result = [&](const ValuesIndices<T>& actual, const Array<std::int64_t>& indices,
                                        std::int64_t first, std::int64_t count) {
      const auto expected = tabulate(replace_at(sizes, d, count),
                                     [&](const Sizes& i) { return indices[replace_at(i, d, first + i[d])]; });
      return expected.is_identical_to(actual.indices) && tabulate(expected.sizes, [&](const Sizes& i) {
                                                           return source[replace_at(i, d, expected[i])];
                                                         }).is_identical_to(actual.values);
    };

    const ScopedThreadCount threads(trial % 3 == 0 ? 5 : 1 + trial % 3 % 2);
    REQUIRE(is_expected_result(sort(x, d, descending), order, 0, sizes[d]));
    REQUIRE(order.is_identical_to(argsort(x, d, descending)));
    REQUIRE(is_expected_result(topk(x, k, d, descending), order, 0, k));
    REQUIRE(is_expected_result(kthvalue(x, k, d, true), ascending_order, k - 1, 1));
  }
}

TEST_CASE("worst-case input patterns for quicksort") {
  const Tensor i = arange(300'000, kInt32);
  for (const Tensor<int>& x :
       {i, Tensor(-i), Tensor(i * 0), Tensor(minimum(i, 300'000 - i)), Tensor(i % 64), Tensor(i * 1'103'515'245)}) {
    const Sizes expected = compute_stable_order(get_values(x), false);
    CHECK(get_values(argsort(x)) == expected);
    CHECK(median(x, 0).indices.item() == expected[149'999]);
  }
}

TEST_CASE("64-bit keys with narrow and wide value ranges") {
  for (const std::int64_t n : {7, 100, 5000, 100'000}) {
    const Tensor hashed = arange(n) * 0x5851f42d4c957f2d;
    for (const int shift : {0, 1, 8, 12, 17, 18, 40, 62}) {
      for (const std::int64_t offset : {std::int64_t{0}, std::numeric_limits<std::int64_t>::min()}) {
        const Tensor x = (hashed >> shift) + offset;
        const auto sorted = sort(x);
        REQUIRE(get_values(sorted.indices) == compute_stable_order(get_values(x), false));
        REQUIRE(equal(sorted.values, take(x, sorted.indices)));
      }
    }
  }
}

TEST_CASE("medians and quantiles, with and without NaN") {
  for (const int n : {1001, 200'001}) {
    const auto last = static_cast<float>(n - 1);
    const Tensor x = (arange(n) * 7919 % n).to(kFloat32).clone();
    CHECK(x.median().item() == last / 2);
    CHECK(get_values(quantile(x, tensor::tensor({1.0, 0.25, 0.0}))) == Floats{last, last / 4, 0});
    CHECK(quantile(x, 0.5).item() == last / 2);
    x.masked_fill_(x < 100, NAN);
    CHECK(nanmedian(x).item() == last / 2 + 50);
    CHECK((std::isnan(median(x).item()) && median(x, 0).indices.item() == 0));
    CHECK(all(isnan(quantile(x, tensor::tensor({0.5, 0.51})))).item());
    CHECK(std::isnan(nanmedian(x * NAN).item()));
  }
  const Tensor x = tensor::tensor({4.F, 1.F, 2.F, 8.F});
  CHECK((median(x).item() == 2 && quantile(x, 0.5).item() == 3 &&
         quantile(x, 0.4, 0, false, Interpolation::Higher).item() == 4));
  CHECK_ERROR(quantile(x, 1.5), "quantile: expected q in [0, 1]");
  CHECK_ERROR(topk(x, 5), "topk: expected k in [0, 4] for dimension 0, got 5");
  CHECK_ERROR(median(empty({0}), 0), "expected dimension 0 to be non-empty");
  CHECK_ERROR(sort(zeros({1}, kUInt8).expand({std::int64_t{1} << 32})), "requires a 64-bit dtype");
}

TEST_CASE("mode and unique") {
  const Tensor x = tensor::tensor({3, 1, 3, 3, 1, 2, 1});
  CHECK((mode(x).values.item() == 1 && mode(x).indices.item() == 6));
  const auto [distinct, inverse, counts] = unique(x, kReturnInverse, kReturnCounts);
  CHECK((get_values(distinct) == Sizes{1, 2, 3} && get_values(inverse) == Sizes{2, 0, 2, 2, 0, 1, 0} &&
         get_values(counts) == Sizes{3, 1, 3}));
  CHECK(get_values(x.unique_consecutive(kReturnCounts).counts) == Sizes{1, 1, 2, 1, 1, 1});
  CHECK(get_values(unique(tensor::tensor({{2, 1, 2, 2}, {5, 9, 4, 5}}), 1)) == Sizes{1, 2, 2, 9, 4, 5});
  CHECK(unique(tensor::tensor({NAN, 0.F, -0.F, NAN})).numel() == 3);
}

TEST_CASE("searchsorted, bucketize and isin match the standard library") {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const Tensor rows = sort(random.draw_strided<float>({2, random.draw_below(trial + 1)})).values;
    const Tensor queries = random.draw_strided<double>({2, random.draw_below(70)});
    const Array query_array(queries);
    const auto compute_expected = [&](auto find) {
      return tabulate(query_array.sizes, [&](const Sizes& i) {
        const Floats row = get_values(rows[i[0]]);
        return static_cast<std::int64_t>(find(row, query_array[i]));
      });
    };
    REQUIRE(compute_expected([](auto& row, double v) {
              return std::ranges::lower_bound(row, v) - row.begin();
            }).is_identical_to(searchsorted(rows, queries)));
    REQUIRE(compute_expected([](auto& row, double v) {
              return std::ranges::upper_bound(row, v) - row.begin();
            }).is_identical_to(searchsorted(rows, queries, Side::Right, kOutInt32).to(kInt64)));
    REQUIRE(compute_expected([&](auto&, double v) {
              return std::ranges::count(get_values(rows), v) != 0;
            }).is_identical_to(isin(queries, rows).to(kInt64)));
  }
  const Tensor bounds = tensor::tensor({1, 200}, kUInt8);
  CHECK(
      (bucketize(300, bounds).item() == 2 && bucketize(-1, bounds).item() == 0 && bucketize(NAN, bounds).item() == 2));
  CHECK(searchsorted(tensor::tensor({9, 1, 5}), 6, tensor::tensor({1, 2, 0})).item() == 2);
  CHECK((isin(200, bounds).item() && get_values(isin(bounds, 1, false, true)) == std::vector{false, true}));
}

TEST_CASE("isin returns the same result with a lookup table and with binary search") {
  const Tensor x = arange(-500, 500, kInt16);
  for (const std::int64_t last : {40, 1'000'000})
    CHECK(get_values(x[isin(x, tensor::tensor({std::int64_t{7}, std::int64_t{-3}, std::int64_t{40}, last}))].to(
              kInt64)) == Sizes{-3, 7, 40});
  CHECK(!any(isin(x, x.slice(0, 0, 0))).item());
}

TEST_CASE("histograms") {
  const Tensor x = tensor::tensor({1, 3, 1, 0}, kUInt8);
  CHECK(get_values(bincount(x)) == Sizes{1, 2, 0, 1});
  CHECK(get_values(x.bincount(x * 0.5, 5)) == Floats{0, 1, 0, 1.5, 0});
  CHECK(get_values(histc(tensor::tensor({0.F, 1.F, 2.F, 4.F, 5.F, NAN}), 2, 0, 4)) == Floats{2, 2});
  CHECK(get_values(histc(tensor::tensor({-3e38F, 1e38F, 3e38F}), 2)) == Floats{1, 2});
  CHECK(histc(arange(200'000.F), 4)(3) == 50'000);
  const Tensor labels = square(arange(500'003)) % 211;
  Sizes counts(211);
  for (const std::int64_t label : get_values(labels)) ++counts[static_cast<std::size_t>(label)];
  CHECK(get_values(bincount(labels, std::nullopt, 211)) == counts);
  CHECK(get_values(bincount(labels.to(kUInt8), std::nullopt, 211)) == counts);
  CHECK(get_values(histc(labels + 0.5, 211, 0, 211).to(kInt64)) == counts);
  CHECK(bincount(labels.slice(0, 0, 0)).numel() == 0);
  CHECK_ERROR(bincount(tensor::tensor({-1})), "expected input >= 0, got -1");
  CHECK_ERROR(histc(tensor::tensor({NAN})), "expected a finite range");
}
