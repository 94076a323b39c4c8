// The gather/scatter engine against reference loops, on random shapes, layouts and thread counts.
#include "support/arrays.hpp"

#include <catch2/catch_template_test_macros.hpp>

using namespace tensor;
using namespace support;

namespace {

/// Returns a random non-empty shape, and one of its dimensions.
std::pair<Sizes, std::size_t> choose_shape_and_dim(Random& random) {
  Sizes sizes;
  while (sizes.empty() || count_shape_elements(sizes) == 0)
    sizes = random.draw_shape(random.draw_one_in(4) ? 40000 : 1500);
  return {sizes, static_cast<std::size_t>(random.draw_below(std::ssize(sizes)))};
}

/// Returns random indices in [0, `bound`), sometimes expanded, like an index that is shared by all features.
Tensor<std::int64_t> make_element_indices(Random& random, const Sizes& sizes, std::int64_t bound) {
  return draw_strided_indices(random, random.draw_one_in(3) ? random.draw_broadcastable_shape(sizes) : sizes, 0, bound)
      .expand(sizes);
}

int choose_test_thread_count(Random& random) {
  return random.draw_one_in(8) ? 5 : 1 + static_cast<int>(random.draw_below(2));
}

}  // namespace

TEMPLATE_TEST_CASE("elements and slices are gathered", "", std::uint8_t, float, std::complex<double>) {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const auto [shape, dim] = choose_shape_and_dim(random);
    const Sizes sizes = shape;
    const std::size_t d = dim;
    const ScopedThreadCount threads(choose_test_thread_count(random));
    const Tensor x = random.draw_strided<TestType>(replace_at(sizes, d, 1 + random.draw_below(2 * sizes[d])));
    const Array source(x);
    CAPTURE(trial, sizes, d, x.strides());

    const Tensor index = make_element_indices(random, sizes, x.size(d));
    const Array index_values(index);
    const auto gathered = tabulate(sizes, [&](const Sizes& i) { return source[replace_at(i, d, index_values[i])]; });
    REQUIRE(gathered.is_identical_to(gather(x, d, index)));
    REQUIRE(gathered.is_identical_to(gather_out(random.draw_strided<TestType>(sizes), x, d, index)));

    const Tensor slice_indices = draw_strided_indices<int>(random, {sizes[d]}, 0, x.size(d));
    const auto selected =
        tabulate(sizes, [&](const Sizes& i) { return source[replace_at(i, d, slice_indices(i[d]))]; });
    REQUIRE(selected.is_identical_to(index_select(x, d, slice_indices)));
    REQUIRE(selected.is_identical_to(index_select_out(random.draw_strided<TestType>(sizes), x, d, slice_indices)));

    const Tensor positions = draw_strided_indices(random, sizes, -x.numel(), x.numel());
    const Array flat(positions);
    REQUIRE(tabulate(sizes, [&](const Sizes& i) {
              return source.elements[static_cast<std::size_t>((flat[i] + x.numel()) % x.numel())];
            }).is_identical_to(take(x, positions)));
  }
}

TEMPLATE_TEST_CASE("updates of one element apply in order", "", std::int16_t, float) {
  using T = TestType;
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const auto [shape, dim] = choose_shape_and_dim(random);
    const Sizes sizes = shape;
    const std::size_t d = dim;
    const ScopedThreadCount threads(choose_test_thread_count(random));
    const Tensor x = random.draw_strided<T>(replace_at(sizes, d, 1 + random.draw_below(sizes[d])));
    const Tensor src = random.draw_strided<T>(sizes);
    if constexpr (std::is_same_v<T, float>) src /= 7;  // so that rounding exposes the summation order
    const Array src_values(src);
    const Tensor index = make_element_indices(random, sizes, x.size(d));
    const Array index_values(index);
    const Tensor slice_indices = draw_strided_indices<int>(random, {sizes[d]}, 0, x.size(d));
    CAPTURE(trial, sizes, d, x.strides(), src.strides(), index.strides());

    Array replaced(x), summed(x), copied(x), sliced(x), filled(x);
    for_each_index(sizes, [&](const Sizes& i) {
      const Sizes element = replace_at(i, d, index_values[i]), slice = replace_at(i, d, slice_indices(i[d]));
      replaced[element] = copied[slice] = src_values[i];
      summed[element] = static_cast<T>(summed[element] + src_values[i]);
      sliced[slice] = static_cast<T>(sliced[slice] + src_values[i]);
      filled[slice] = 3;
    });
    REQUIRE(replaced.is_identical_to(scatter(x, d, index, src)));
    REQUIRE(summed.is_identical_to(scatter_add_out(random.draw_strided<T>(x.sizes().vec()), x, d, index, src)));
    REQUIRE(copied.is_identical_to(index_copy(x, d, slice_indices, src)));
    REQUIRE(filled.is_identical_to(index_fill(x, d, slice_indices, 3)));
    REQUIRE(sliced.is_identical_to(x.index_add_(d, slice_indices, src)));
  }
}

TEST_CASE("accumulation into a large vector is bitwise identical for any thread count") {
  Random random(3);
  const Tensor index = draw_strided_indices(random, {600000}, -400000, 400000);
  const Tensor src = random.draw_strided<float>({600000}) / 7;
  Floats expected(400000);
  for (std::int64_t i = 0; i < src.numel(); ++i)
    expected[static_cast<std::size_t>(index(i) + 400000) % 400000] += src(i);
  for (const int count : {1, 2, 5}) {
    const ScopedThreadCount threads(count);
    CHECK(are_bitwise_identical(get_values(zeros({400000}).put_(index, src, true)), expected));
    CHECK(are_bitwise_identical(get_values(zeros({400000}).slice(0, {}, {}, -1).index_put_({index}, src, true)),
                                expected));
    CHECK(are_bitwise_identical(get_values(zeros({1000, 400}).t().put_(index, src, true)), expected));
  }
}

TEMPLATE_TEST_CASE("masks select elements in order", "", std::int16_t, double) {
  Random random(4);
  for (int trial = 0; trial < 200; ++trial) {
    const Sizes sizes = random.draw_shape(random.draw_one_in(4) ? 40000 : 1500);
    const ScopedThreadCount threads(choose_test_thread_count(random));
    const Tensor x = random.draw_strided<TestType>(sizes);
    const Tensor numbers = random.draw_strided<float>(random.draw_broadcastable_shape(sizes));
    const auto limit = static_cast<float>(random.draw_below(30) - 15);
    const Tensor<bool> mask = numbers > limit;
    const Tensor src = random.draw_strided<TestType>({count_shape_elements(sizes)});
    CAPTURE(trial, sizes, x.strides(), numbers.sizes(), numbers.strides(), limit);

    const Array flags(mask);
    Array written(x);
    std::vector<TestType> expected_values;
    Sizes expected_indices;
    for_each_index(sizes, [&](const Sizes& i) {
      if (!flags[i]) return;
      expected_values.push_back(std::exchange(written[i], src(expected_values.size())));
      expected_indices.insert(expected_indices.end(), i.begin(), i.end());
    });
    REQUIRE(get_values(masked_select(x, mask)) == expected_values);
    REQUIRE(get_values(masked_select(x, numbers > limit)) == expected_values);
    const Tensor actual_indices = nonzero(numbers.expand(sizes) > limit);
    REQUIRE(actual_indices.sizes() == Shape{expected_values.size(), sizes.size()});
    REQUIRE(get_values(actual_indices) == expected_indices);
    REQUIRE(written.is_identical_to(x.masked_scatter_(mask, src)));
  }
}

TEST_CASE("results large enough for non-temporal stores are complete") {
  const Tensor x = arange(1500 * 4099, kInt32).view({1500, 4099});
  const Tensor rows = arange(1499, -1, -1);
  CHECK(equal(index_select(x, 0, rows), x.slice(0, {}, {}, -1)));
}
