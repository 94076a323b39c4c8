// The CPU elementwise engine, on seeded random shapes, strides and overlaps, against a plain loop.
#include <catch2/catch_template_test_macros.hpp>
#include <complex>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

/// Checks `out = a * b - c`, including that the memory between and around the elements of `out` is unchanged.
template <class Out, class A, class B, class C>
void check_statement(Random& random, const Sizes& shape) {
  const Tensor a = random.draw_strided<A>(random.draw_broadcastable_shape(shape));
  const Tensor b = random.draw_strided<B>(random.draw_broadcastable_shape(shape));
  const Tensor c = random.draw_strided<C>(random.draw_broadcastable_shape(shape));
  const auto [strides, offset, extent] = random.draw_layout(shape);
  CAPTURE(shape, strides, a.sizes(), a.strides(), b.sizes(), b.strides(), c.sizes(), c.strides());

  std::vector<Out> memory(static_cast<std::size_t>(extent), Out(77)), expected = memory;
  const auto as = get_values(a, shape);
  const auto bs = get_values(b, shape);
  const auto cs = get_values(c, shape);
  const Sizes offsets = compute_element_offsets(shape, strides, shape);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    expected[static_cast<std::size_t>(offset + offsets[i])] =
        static_cast<Out>(static_cast<Out>(as[i]) * static_cast<Out>(bs[i]) - static_cast<Out>(cs[i]));
  }
  from_blob(memory.data() + offset, shape, strides) = a * b - c;
  REQUIRE((memory == expected));
}

}  // namespace

TEST_CASE("any shapes and strides") {
  Random random(4);
  for (int trial = 0; trial < 3000; ++trial) {
    CAPTURE(trial);
    const ScopedThreadCount threads(trial % 50 == 0 ? 3 : 1);
    const Sizes shape = random.draw_shape(trial % 10 == 0 ? 100'000 : 3000);
    if (trial % 3 != 0)
      check_statement<float, float, float, float>(random, shape);
    else if (trial % 9 == 0)
      check_statement<std::uint8_t, std::uint8_t, std::uint8_t, bool>(random, shape);
    else if (trial % 9 == 3)
      check_statement<double, std::int16_t, float, double>(random, shape);
    else
      check_statement<std::complex<double>, std::complex<double>, float, std::complex<float>>(random, shape);
  }
}

TEST_CASE("results large enough for non-temporal stores") {
  Random random(5);
  for (const Sizes& shape : {Sizes{2'500'001}, Sizes{1800, 1403}, Sizes{840'001, 3}, Sizes{3, 841, 1001}}) {
    check_statement<double, std::int16_t, float, double>(random, shape);
    const Tensor x = random.draw_strided<double>(shape).contiguous();
    const Tensor row = random.draw_strided<double>({shape.back()});
    const Tensor y = x + row;
    const auto xs = get_values(x), rows = get_values(row, shape), ys = get_values(y);
    std::size_t mismatch_count = 0;
    for (std::size_t i = 0; i < ys.size(); ++i) mismatch_count += ys[i] != xs[i] + rows[i] ? 1U : 0U;
    CHECK(mismatch_count == 0);
  }
}

TEST_CASE("any overlap of the output with its inputs") {
  Random random(6);
  for (int trial = 0; trial < 3000; ++trial) {
    const Sizes shape = random.draw_shape(500);
    const Sizes other_shape = random.draw_broadcastable_shape(shape);
    const auto out_layout = random.draw_layout(shape);
    const auto in_layout = other_shape == shape && random.draw_one_in(2) ? out_layout : random.draw_layout(other_shape);
    const std::int64_t shift = random.draw_below(random.draw_one_in(2) ? 4 : out_layout.extent + 1);
    Floats memory(static_cast<std::size_t>(std::max(out_layout.extent, in_layout.extent) + shift));
    std::iota(memory.begin(), memory.end(), 1.F);
    const bool shifts_out = random.draw_one_in(2);
    const Tensor out =
        from_blob(memory.data() + out_layout.offset + (shifts_out ? shift : 0), shape, out_layout.strides);
    const Tensor in =
        from_blob(memory.data() + in_layout.offset + (shifts_out ? 0 : shift), other_shape, in_layout.strides);
    CAPTURE(trial, shape, out.strides(), other_shape, in.strides(), shift);

    Floats expected = get_values(out);
    const Floats input_values = get_values(in, shape);
    for (std::size_t i = 0; i < input_values.size(); ++i) expected[i] -= 2 * input_values[i];
    out -= 2 * in;
    REQUIRE((get_values(out) == expected));
  }
}

TEST_CASE("an element is bitwise identical for any position, strides and thread count") {
  const auto formula = [](const Tensor<>& x) { return Tensor(sin(x * 1e3) * x + exp(x) / erf(x)); };
  const Tensor x = linspace(-90, 90, 211 * 97).view({211, 97});
  const Floats expected = get_values(formula(x));
  CHECK(are_bitwise_identical(get_values(formula(x.t().contiguous().t())), expected));
  CHECK(are_bitwise_identical(get_values(formula(x.slice(1, 3, 6))), get_values(formula(x).slice(1, 3, 6))));
  for (int i = 0; i < 97; ++i)
    REQUIRE(are_bitwise_identical(get_values(formula(x[5][i])), {expected[static_cast<std::size_t>(5 * 97 + i)]}));
  for (const int count : {1, 2, 5}) {
    const ScopedThreadCount threads(count);
    CHECK(are_bitwise_identical(get_values(formula(x)), expected));
  }
  const Tensor sine = sin(Tensor(x * 1e3)), product = sine * x, quotient = Tensor(exp(x)) / Tensor(erf(x));
  CHECK(are_bitwise_identical(get_values(product + quotient), expected));
}
