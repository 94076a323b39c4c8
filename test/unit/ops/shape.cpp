// Concatenation, rearrangement and padding, compared with reference loops.
#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

namespace {

std::int64_t modulo(std::int64_t a, std::int64_t n) { return (a % n + n) % n; }

}  // namespace

TEST_CASE("cat and stack match a reference loop") {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    Sizes sizes = random.draw_shape(random.draw_one_in(4) ? 20000 : 300);
    if (sizes.empty()) sizes = {3};
    const auto d = static_cast<std::size_t>(random.draw_below(std::ssize(sizes)));
    const bool is_stack = random.draw_one_in(3);
    std::vector<Tensor<float>> parts;
    std::vector<Array<float>> arrays;
    std::vector<std::pair<std::size_t, std::int64_t>> slices;
    for (std::int64_t count = random.draw_one_in(10) ? 40 : 1 + random.draw_below(3); count > 0; --count) {
      const std::int64_t length = is_stack ? 1 : random.draw_below(sizes[d] + 2);
      for (std::int64_t i = 0; i < length; ++i) slices.emplace_back(parts.size(), i);
      arrays.emplace_back(parts.emplace_back(random.draw_strided<float>(replace_at(sizes, d, length))));
      if (is_stack) parts.back().squeeze_(d);
    }
    CAPTURE(trial, sizes, d, is_stack);
    const auto expected = tabulate(replace_at(sizes, d, std::ssize(slices)), [&](const Sizes& i) -> float {
      const auto [part, slice] = slices[static_cast<std::size_t>(i[d])];
      return arrays[part][replace_at(i, d, slice)];
    });
    REQUIRE(expected.is_identical_to(is_stack ? stack(parts, d) : cat(parts, d)));
    const Tensor out = random.draw_strided<float>(expected.sizes);
    REQUIRE(expected.is_identical_to(is_stack ? stack_out(out, parts, d) : cat_out(out, parts, d)));
  }
}

TEST_CASE("a list may mix tensors and expressions, and a tuple may mix dtypes") {
  Tensor x = arange(4.F).view({2, 2});
  const Ref row = x[0];
  CHECK(get_values(cat({x, x * 2 + row}, 1)) == Floats{0, 1, 0, 3, 2, 3, 4, 7});
  CHECK(get_values(stack({-row, sin(row) * 0}, -1)) == Floats{-0.F, 0, -1, 0});
  CHECK(get_values(cat(std::tuple{arange(2), row / 2})) == Floats{0, 1, 0, 0.5});
  CHECK(vstack({row, x}).sizes() == Sizes{3, 2});
  CHECK(hstack({x[0][0], row}).sizes() == Sizes{3});
  CHECK(hstack({x, x}).sizes() == Sizes{2, 4});
  CHECK(cat({Tensor<float>(), x}, -1).sizes() == Sizes{2, 2});
  const Tensor image = empty({2, 3, 4, 5}, MemoryFormat::ChannelsLast).zero_();
  CHECK(cat({image, image}, 1).is_contiguous(MemoryFormat::ChannelsLast));

  Tensor<double> wide;
  CHECK(get_values(cat_out(wide, {row, row + 5})) == std::vector<double>{0, 1, 5, 6});
  CHECK(get_values(stack_out(x, {x[1], x[0] + 0})) == Floats{2, 3, 0, 1});
  CHECK_ERROR(cat({x, x[0]}), "cat: expected tensors with the same number of dimensions, got shapes [2, 2] and [2]");
  CHECK_ERROR(cat({x, x.slice(1, 1)}), "the same sizes in all other dimensions");
  CHECK_ERROR(cat({x[0][0]}), "0-d");
  CHECK_ERROR(stack(std::vector<Tensor<float>>()), "stack: expected at least one tensor");
  CHECK_ERROR(cat_out(x, {row}), "the result has the shape [2], but the destination has [2, 2]");
}

TEST_CASE("flip, roll, repeat and pad match a reference loop") {
  Random random(2);
  for (int trial = 0; trial < 400; ++trial) {
    const Sizes sizes = random.draw_shape(random.draw_one_in(5) ? 30000 : 200);
    if (count_shape_elements(sizes) == 0) continue;
    const Tensor x = random.draw_strided<std::int16_t>(sizes);
    const Array source(x);
    CAPTURE(trial, sizes, x.strides());
    // Returns an array of `shape` that reads `source` at `map_index(d, index)` in each dimension, or 7 if that is
    // negative.
    const auto make_expected = [&](const Sizes& shape, auto map_index) {
      return tabulate(shape, [&](Sizes i) -> std::int16_t {
        for (std::size_t d = 0; d < i.size(); ++d) {
          i[d] = map_index(d, i[d]);
          if (i[d] < 0) return 7;
        }
        return source[i];
      });
    };

    const auto mode = static_cast<PadMode>(random.draw_below(4));
    Sizes dims, shifts, all_shifts(sizes.size()), repeats(sizes.size(), 1),
        repeated_sizes = sizes, pads, left_pads(sizes.size()), padded_sizes = sizes;
    for (std::size_t d = sizes.size(); d-- > 0;) {
      if (random.draw_one_in(2)) {
        dims.push_back(static_cast<std::int64_t>(d));
        shifts.push_back(all_shifts[d] = random.draw_below(40) - 20);
      }
      if (count_shape_elements(repeated_sizes) < 20000) repeated_sizes[d] *= repeats[d] = 1 + random.draw_below(3);
      if (pads.size() == 6) continue;
      const std::int64_t upper_bound = std::min<std::int64_t>(sizes[d], 4);
      const std::int64_t left = left_pads[d] =
          random.draw_below(upper_bound) - (mode == PadMode::Circular ? 0 : random.draw_below(2));
      pads.insert(pads.end(), {left, random.draw_below(upper_bound)});
      padded_sizes[d] += left + pads.back();
    }
    CAPTURE(dims, shifts, repeats, pads, mode);
    REQUIRE(make_expected(sizes, [&](auto d, auto i) {
              return std::ranges::count(dims, d) != 0 ? sizes[d] - 1 - i : i;
            }).is_identical_to(flip(x, dims)));
    if (!dims.empty())
      REQUIRE(make_expected(sizes, [&](auto d, auto i) {
                return modulo(i - all_shifts[d], sizes[d]);
              }).is_identical_to(roll(x, shifts, dims)));
    REQUIRE(make_expected(repeated_sizes, [&](auto d, auto i) {
              return i % sizes[d];
            }).is_identical_to(repeat(x, repeats)));
    REQUIRE(
        make_expected(padded_sizes, [&](auto d, auto i) {
          const std::int64_t source_index = i - left_pads[d], last = sizes[d] - 1;
          if (mode == PadMode::Reflect) return last - std::abs(last - std::abs(source_index));
          if (mode == PadMode::Replicate) return std::clamp<std::int64_t>(source_index, 0, last);
          return mode == PadMode::Circular ? modulo(source_index, sizes[d]) : source_index > last ? -1 : source_index;
        }).is_identical_to(pad(x, pads, mode, mode == PadMode::Constant ? 7 : 0)));
  }
}

TEST_CASE("rotations, repeats and their errors") {
  const Tensor x = arange(6).view({2, 3});
  CHECK(get_values(x.rot90()) == Sizes{2, 5, 1, 4, 0, 3});
  CHECK(get_values(x.rot90(-1)) == Sizes{3, 0, 4, 1, 5, 2});
  CHECK(get_values(x.t().roll(1)) == Sizes{5, 0, 3, 1, 4, 2});
  CHECK(x.tile({2}).sizes() == Sizes{2, 6});
  CHECK(x.repeat({2, 0, 1}).sizes() == Sizes{2, 0, 3});
  CHECK(get_values(x[0].repeat_interleave(2)) == Sizes{0, 0, 1, 1, 2, 2});
  CHECK(get_values(x.repeat_interleave(tensor::tensor({0, 2, 1}), 1)) == Sizes{1, 1, 2, 4, 4, 5});
  CHECK(get_values(repeat_interleave(tensor::tensor({9, 0, 1}))) == Sizes{0, 0, 0, 0, 0, 0, 0, 0, 0, 2});
  CHECK(get_values(constant_pad_nd(x, {-2, 1}, 9)) == Sizes{2, 9, 5, 9});
  CHECK_ERROR(x.roll({1, 2}, 0), "roll: expected shifts of length 1 to match dims, got [1, 2]");
  CHECK_ERROR(x.repeat({2}), "expected at least 2 repeats");
  CHECK_ERROR(x.repeat({1, std::int64_t{1} << 62}), "the result size overflows int64");
  CHECK_ERROR(x.repeat_interleave(2, 0, 5), "expected output_size == 4 for these repeats, got 5");
  CHECK_ERROR(repeat_interleave(tensor::tensor({1, -1})), "expected repeats >= 0, got -1");
  CHECK_ERROR(pad(x, {3, 0}, PadMode::Reflect), "pad: pad (3, 0) is too large for this mode in dimension 1 of size 3");
  CHECK_ERROR(pad(x, {1}), "expected an even number of entries in pad");
  CHECK_ERROR(pad(x, {1, 1}, PadMode::Circular, 2), "a nonzero value requires PadMode::Constant");
}

TEST_CASE("triangles and diagonals") {
  for (const std::int64_t k : {-100, -2, -1, 0, 1, 3, 100}) {
    const Tensor x = arange(1, 41).view({2, 4, 5}).transpose(1, 2);
    const Array source(x);
    CHECK(tabulate(source.sizes, [&](const Sizes& i) {
            return i[2] - i[1] <= k ? source[i] : 0;
          }).is_identical_to(x.tril(k)));
    CHECK(tabulate(source.sizes, [&](const Sizes& i) {
            return i[2] - i[1] >= k ? source[i] : 0;
          }).is_identical_to(x.triu_(k)));
  }
  const Tensor v = tensor::tensor({1, 2});
  CHECK(get_values(diag(v, -1)) == Sizes{0, 0, 0, 1, 0, 0, 0, 2, 0});
  CHECK(get_values(diag(diagflat(v * 2))) == Sizes{2, 4});
  CHECK(diag_embed(ones({5, 2}), 1, 0, 2).sizes() == Sizes{3, 5, 3});
  CHECK(tril(zeros({0, 3})).sizes() == Sizes{0, 3});
  CHECK_ERROR(tril(v), "tril: expected input.dim() >= 2");
}

TEST_CASE("grids and combinations") {
  const Tensor a = arange(2), b = arange(5, 8);
  const auto [rows, columns] = meshgrid(a, b.to(kFloat32));
  CHECK(get_values(rows) == Sizes{0, 0, 0, 1, 1, 1});
  CHECK(get_values(columns) == Floats{5, 6, 7, 5, 6, 7});
  CHECK(rows.data_ptr() == a.data_ptr());
  CHECK(meshgrid({a, b + 1}, GridIndexing::XY)[1].sizes() == Sizes{3, 2});
  CHECK(broadcast_tensors({a.view({2, 1}), b})[1].strides() == Sizes{0, 1});
  CHECK(get_values(cartesian_prod({a, b.slice(0, 1)})) == Sizes{0, 6, 0, 7, 1, 6, 1, 7});
  CHECK(cartesian_prod(a).sizes() == Sizes{2});
  CHECK(get_values(combinations(b)) == Sizes{5, 6, 5, 7, 6, 7});
  CHECK(get_values(combinations(a, 3, true)) == Sizes{0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1});
  CHECK(combinations(arange(40), 39).sizes() == Sizes{40, 39});
  CHECK(combinations(a, 3).sizes() == Sizes{0, 3});
  CHECK_ERROR(combinations(arange(1000), 500), "C(1000, 500) overflows int64");
}
