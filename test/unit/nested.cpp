// Nested tensors, compared with the dense ops applied to each component.
#include <sstream>
#include <tensor/nested.hpp>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

namespace {

using TensorList = std::vector<Tensor<float>>;

TensorList make_components(Random& random, const Sizes& lengths, const Sizes& regular_sizes, std::int64_t jagged = 0) {
  TensorList list;
  for (const std::int64_t length : lengths) {
    Sizes sizes = regular_sizes;
    sizes.push_back(length);
    std::rotate(sizes.begin() + jagged, sizes.end() - 1, sizes.end());
    list.push_back(random.draw_strided<float>(sizes));
  }
  return list;
}

/// Returns whether component i of `nested` is close to `f(list[i], i)` for every i.
template <class X, class F>
bool matches_components(const X& nested, const TensorList& list, const F& f) {
  const auto actual = nested.unbind();
  bool is_match = actual.size() == list.size();
  for (std::size_t i = 0; is_match && i < list.size(); ++i) {
    const Tensor expected = f(list[i], i);
    is_match = actual[i].sizes() == expected.sizes() && allclose(actual[i], expected, 1e-5, 1e-6, true);
  }
  return is_match;
}
#define PER_COMPONENT(...) \
  [&]([[maybe_unused]] const Tensor<float>& x, [[maybe_unused]] std::size_t i) { return __VA_ARGS__; }

const Sizes kLengths{3, 0, 1, 17, 200, 0, 2500};

}  // namespace

TEST_CASE("ops on a nested tensor act on each component") {
  Random random(1);
  for (const auto& [regular_sizes, d] : {std::pair{Sizes{}, 0}, {{3}, 0}, {{0}, 0}, {{2, 19}, 0}, {{2, 5}, 1}}) {
    const TensorList list = make_components(random, kLengths, regular_sizes, d);
    const NestedTensor a = nested_tensor(list);
    CAPTURE(regular_sizes, d);
    CHECK(a.jagged_dim() == d + 1);
    CHECK(get_values(a.lengths()) == kLengths);
    CHECK(matches_components(a, list, PER_COMPONENT(x)));
    CHECK(matches_components(where(a > 0, tanh(a) * 2, -a), list, PER_COMPONENT(where(x > 0, tanh(x) * 2, -x))));
    CHECK(matches_components(sum(a, d + 1), list, PER_COMPONENT(sum(x, d))));
    CHECK(matches_components(a.mean(d + 1, true), list, PER_COMPONENT(mean(x, d, true))));
    CHECK(matches_components(a - mean(a, d + 1, true), list, PER_COMPONENT(x - mean(x, d, true))));
    CHECK(matches_components(softmax(a, d + 1), list, PER_COMPONENT(softmax(x, d))));
    CHECK(matches_components((a * 100).log_softmax(d + 1), list, PER_COMPONENT(log_softmax(x * 100, d))));
    CHECK(allclose(mean(a), mean(a.values()), 1e-5, 1e-6, true));

    const Tensor padded = a.to_padded_tensor(-7);
    CHECK(matches_components(
        padded, list, PER_COMPONENT(constant_pad_nd(x.movedim(d, -1), {0, 2500 - x.size(d)}, -7).movedim(-1, d))));
    Shape larger = padded.sizes(), pad_widths;
    for (std::size_t k = 0; k < larger.size(); ++k) ++larger[k], pad_widths.push_back(0), pad_widths.push_back(1);
    CHECK(equal(a.to_padded_tensor(-7, larger), constant_pad_nd(padded, pad_widths, -7)));
    if (regular_sizes.empty()) continue;

    const Tensor weight = random.draw_strided<float>({4, regular_sizes.back()}), bias = random.draw_strided<float>({4});
    CHECK(matches_components(linear(a, weight, bias) + bias, list, PER_COMPONENT(linear(x, weight, bias) + bias)));
    CHECK(matches_components(a.softmax(-1), list, PER_COMPONENT(softmax(x, -1))));
    CHECK(matches_components(sum(a, 2 - d, kJagged), list, PER_COMPONENT(sum(x, 1 - d))));
    CHECK(matches_components(sum(a, {d + 1, -1}), list, PER_COMPONENT(sum(x, {d, -1}))));
  }
}

TEST_CASE("pointwise ops on nested tensors are lazy") {
  NestedTensor a = nested_tensor({ones({2}), ones({1})}, kFloat64);
  const auto lazy = sigmoid(a) * a + 1;
  STATIC_CHECK(decltype(lazy.values())::is_lazy);
  a += a * 2;
  CHECK(get_values(a.values()) == std::vector{3., 3., 3.});
  CHECK(allclose(lazy.values(), full({3}, 1 / (1 + std::exp(-1.0)) + 1, kFloat64)));
  CHECK(get_values(sum(a.to(kInt8), 1)) == Sizes{6, 3});
  CHECK(NestedTensor<>().size(0) == 0);
  std::ostringstream text;
  text << a;
  CHECK(text.str().find("lengths\n[2 1]") != std::string::npos);
}

TEST_CASE("long components are summed accurately") {
  const auto a = nested_tensor_from_jagged(full({3'000'000, 2}, 0.1f), tensor::tensor({0, 3'000'000}));
  CHECK(allclose(mean(a, 1), full({1, 2}, 0.1f), 1e-6));
}

TEST_CASE("a nested tensor may be a view with gaps between its components") {
  const Tensor buffer = arange(20.f);
  const auto a = _nested_view_from_buffer(buffer, tensor::tensor({{2, 2}, {1, 2}}), tensor::tensor({{3, 1}, {3, 1}}),
                                          tensor::tensor({1, 13}));
  CHECK(get_values(a.to_padded_tensor(0)) == std::vector<float>{1, 2, 4, 5, 13, 14, 0, 0});
  CHECK(get_values(sum(a, 1)) == std::vector<float>{5, 7, 13, 14});
  CHECK(mean(a).item() == 6.5);
  CHECK(_nested_get_values(a).is_alias_of(buffer));

  const Tensor restored = view_inverse(buffer, a, -a);
  CHECK(sum(restored).item() == 190 - 2 * 39);
  CHECK(sum(view_inverse(a, a.values()[0], zeros({2}))).item() == 36);
  a.neg_();
  CHECK(equal(buffer, restored));
}

TEST_CASE("invalid arguments for nested tensors throw") {
  const Tensor x = ones({5, 2});
  CHECK_ERROR(nested_tensor({ones({1, 2}), ones({2, 3})}), "differ in at most one dimension");
  CHECK_ERROR(nested_tensor(TensorList()), "at least one tensor");
  CHECK_ERROR(nested_tensor_from_jagged(x, tensor::tensor({0, 6})), "expected offsets[1] in [0, 5], got 6");
  CHECK_ERROR(nested_tensor_from_jagged(x, tensor::tensor({0, 3, 2})), "decrease from 3 to 2 in component 1");
  CHECK_ERROR(nested_tensor_from_jagged(x, tensor::tensor({0, 2, 5}), tensor::tensor({3, 1})),
              "expected lengths[0] in [0, 2], got 3");
  CHECK_ERROR(_nested_view_from_buffer(ones({4}), tensor::tensor({{2, 2}, {1, 2}}), tensor::tensor({{2, 1}, {2, 1}}),
                                       tensor::tensor({0, 4})),
              "exceed the buffer of 4 elements");
  const auto a = nested_tensor_from_jagged(x, tensor::tensor({0, 2, 5}));
  CHECK_ERROR(a + nested_tensor_from_jagged(x, tensor::tensor({0, 3, 5})), "the same jagged dimension, offsets");
  CHECK_ERROR(a + x, "expected a dense operand of size 1 in the jagged dimension");
  CHECK_ERROR(sum(a, 2), "pass kJagged");
  CHECK_ERROR(a.size(1), "is jagged");
  CHECK_ERROR(a.to_padded_tensor(0, {2, 2, 2}), "at least [2, 3, 2]");
}
