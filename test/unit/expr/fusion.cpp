// Random expression trees, generated at compile time, have bitwise identical results when fused and when run op by op.
#include <array>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

#ifndef TENSOR_TEST_TREES
#define TENSOR_TEST_TREES 24
#endif

constexpr std::uint64_t derive_seed(std::uint64_t seed, std::uint64_t branch) {
  seed = (seed + branch + 1) * 0x9e3779b97f4a7c15U;
  seed = (seed ^ seed >> 31) * 0xbf58476d1ce4e5b9U;
  return seed ^ seed >> 29;
}

template <std::uint64_t Seed, class... Choices>
using SelectType = std::tuple_element_t<Seed % sizeof...(Choices), std::tuple<Choices...>>;

struct Leaves {
  std::tuple<Tensor<float>, Tensor<float>, Tensor<double>, Tensor<Half>, Tensor<BFloat16>, Tensor<std::int16_t>>
      tensors;

  Leaves(Random& random, const Sizes& sizes) {
    const auto fill = [&]<class T>(Tensor<T>& x) {
      x = random.draw_strided<T>(random.draw_broadcastable_shape(sizes));
      if constexpr (is_floating_point(scalar_type_of<T>)) x /= 3.7;  // so that products need rounding
    };
    std::apply([&](auto&... x) { (fill(x), ...); }, tensors);
  }
};

/// Most leaves of a tree have one dtype, that of leaf `DefaultLeaf`, so that narrow dtypes are not always promoted.
template <std::uint64_t Seed, int Depth, std::size_t DefaultLeaf, bool IsFused>
auto build_tree(const Leaves& leaves) {
  using namespace ops;
  constexpr std::uint64_t kKind = derive_seed(Seed, 7) % 16, kChoice = derive_seed(Seed, 8);
  if constexpr (Depth == 0) {
    return std::get<(kKind < 14 ? DefaultLeaf : kChoice % 6)>(leaves.tensors);
  } else {
    const auto build_child = [&]<std::uint64_t Branch>() {
      return build_tree<derive_seed(Seed, Branch), (Branch == 0 ? Depth - 1 : Depth / 2), DefaultLeaf, IsFused>(leaves);
    };
    const auto build_node = [&] {
      const auto x = build_child.template operator()<0>();
      if constexpr (kKind < 3)
        return call<
            SelectType<kChoice, Neg, Abs, Square, Sqrt, Exp, Log1p, Sin, Tanh, Sigmoid, Erf, Floor, Relu, Reciprocal>>(
            x);
      else if constexpr (kKind < 6)
        return call<SelectType<kChoice, Add, Mul, Div, Rsub, ClampMin>>(x, 0.1 * (1 + kChoice % 37));
      else if constexpr (kKind < 13)
        return call<SelectType<kChoice, Add, Add, Sub, Sub, Mul, Mul, Mul, Div, Maximum, Atan2>>(
            x, build_child.template operator()<1>());
      else if constexpr (kKind < 15)
        return where(x > build_child.template operator()<1>(), x, build_child.template operator()<2>());
      else
        return to(x, Dtype<SelectType<kChoice, float, double, Half, BFloat16>>());
    };
    if constexpr (IsFused)
      return build_node();
    else
      return Tensor(build_node());
  }
}

template <std::uint64_t Seed>
void check_fusion(const Leaves& leaves) {
  const Tensor fused = build_tree<derive_seed(Seed, 0), 4, Seed % 5, true>(leaves),
               unfused = build_tree<derive_seed(Seed, 0), 4, Seed % 5, false>(leaves);
  // NaN payloads and signs may differ.
  const auto is_identical = [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  CAPTURE(Seed);
  CHECK((fused.sizes() == unfused.sizes() && std::ranges::equal(fused, unfused, is_identical)));
}

}  // namespace

TEST_CASE("fused and unfused results are bitwise identical") {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    const Leaves leaves(random, random.draw_shape(3000));
    [&]<std::uint64_t... Seed>(std::integer_sequence<std::uint64_t, Seed...>) {
      (check_fusion<Seed>(leaves), ...);
    }(std::make_integer_sequence<std::uint64_t, TENSOR_TEST_TREES>());
  }
}
