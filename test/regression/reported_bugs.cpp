// Bugs that have been reported against other tensor libraries, each tested on additional ops, dtypes and strides.
// Those about files, fast-math, threads, macros and mixed compiler flags are in the tests of those features.
#include <cmath>
#include <tensor/nn.hpp>
#include <tensor/random.hpp>

#include <catch2/catch_template_test_macros.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;
using Doubles = std::vector<double>;

namespace {

constexpr float kNan = NAN, kInf = INFINITY;

template <class X>
Doubles to_doubles(const X& x) {
  const Tensor materialized = x;  // NOLINT(performance-unnecessary-copy-initialization): x may be an expression
  return {materialized.begin(), materialized.end()};
}

/// Returns `pattern` repeated `repeat_count` times, to cover a vector loop's body and tail: contiguous, strided and
/// reversed.
template <class T>
std::vector<Tensor<T>> make_repeated_tensors(std::initializer_list<double> pattern, int repeat_count) {
  const Tensor x = tensor::tensor(Doubles(pattern), Dtype<T>()).repeat({repeat_count});
  return {x, stack({x, x}, 1).select(1, 1), x.flip({0}).slice(0, {}, {}, -1)};
}

template <class X>
bool matches_pattern(const X& x, const Doubles& pattern, double tolerance = 0) {
  const Doubles actual = to_doubles(x);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i], b = pattern[i % pattern.size()];
    if (std::isnan(b) ? !std::isnan(a)
                      : std::signbit(a) != std::signbit(b) || !(a == b || std::abs(a / b - 1) <= tolerance))
      return false;
  }
  return !actual.empty();
}

}  // namespace

TEMPLATE_TEST_CASE("in-place and out ops handle aliased operands", "", float, std::int64_t, BFloat16) {
  const auto make_tensor = [](std::initializer_list<std::initializer_list<int>> rows) {
    return tensor::tensor(rows, Dtype<TestType>());
  };
  const Tensor a = make_tensor({{1, 5, 2}, {7, 3, 8}, {4, 9, 6}}), b = make_tensor({{2, 1}, {0, 3}});
  a -= a.t();
  CHECK(to_doubles(a) == Doubles{0, -2, -2, 2, 0, -1, 2, 1, 0});
  CHECK(to_doubles(mm_out(b, b, b)) == Doubles{4, 5, 0, 9});
  CHECK(to_doubles(b.addmm_(b.t(), b)) == Doubles{20, 25, 20, 115});
  CHECK_ERROR(b[0][0].expand({4}).mul_(2), "share memory");
  CHECK_ERROR(b[0].expand({2, 2}).cumsum_(0), "share memory");
}

TEST_CASE("an expression keeps its temporary operands alive") {
  const auto subtract_max = [](const Tensor<float>& x) {
    const Tensor m = x.amax();
    return x - m;
  };
  CHECK(to_doubles(subtract_max(tensor::tensor({3.F, 8.F, 5.F}))) == Doubles{-5, 0, -3});
  const auto make_tensor = [] { return tensor::tensor(std::vector<int>{4, 5, 6}); };
  CHECK(sum(make_tensor()).item() == 15);
}

TEMPLATE_TEST_CASE("the body of a vector loop and its tail agree", "", float, double, Half) {
  for (const auto& zero : make_repeated_tensors<TestType>({0}, 67)) {
    CHECK((matches_pattern(maximum(zero, -zero), {0}) && matches_pattern(fmax(-zero, zero), {0}) &&
           matches_pattern(minimum(zero, -zero), {-0.})));
    CHECK(matches_pattern(amax(stack({-zero, zero}), 0), {0}));
  }
  for (const auto& base : make_repeated_tensors<TestType>({0, -0., 0, -2, 1, -1}, 11))
    CHECK(matches_pattern(pow(base, make_repeated_tensors<TestType>({-2, -3, 0, 3, kNan, kInf}, 11)[1]),
                          {kInf, -kInf, 1, -8, 1, 1}));
}

TEMPLATE_TEST_CASE("infinities and NaN", "", float, double, BFloat16) {
  const Dtype<TestType> dtype;
  CHECK(amax(tensor::tensor({-7.5, -2.25}, dtype)).item() == -2.25F);
  for (const auto& x : make_repeated_tensors<TestType>({kInf}, 37)) {
    CHECK((amax(-x).item() == -kInf && amin(x).item() == kInf && max(-x, 0).values.item() == -kInf));
    CHECK((matches_pattern(cummax(-x, 0).values, {-kInf}) &&
           matches_pattern(max_pool1d((-x).view({1, 37}), 3), {-kInf})));
  }
  const Tensor start = full({1, 2}, kNan, dtype), a = tensor::tensor({{1, 2}}, dtype),
               b = tensor::tensor({{3, 4}, {5, 6}}, dtype);
  CHECK(to_doubles(addmm(start, a, b, 0)) == Doubles{13, 16});
  CHECK(to_doubles(addmv(start[0], b.t(), a[0], 0)) == Doubles{13, 16});
  CHECK(to_doubles(baddbmm(start, a.unsqueeze(0), b.unsqueeze(0), 0)) == Doubles{13, 16});
  CHECK(to_doubles(addr(start, a[0].slice(0, 1), b[0], 0)) == Doubles{6, 8});
}

TEST_CASE("denormals and the overflow and underflow limits of exp") {
  for (const auto& x : make_repeated_tensors<float>({kNan, -kInf, -95, 88.5, 89}, 13))
    CHECK(matches_pattern(exp(x), {kNan, 0, 5.52111595e-42, 2.72308792e38, kInf}, 3e-7));
  for (const auto& x : make_repeated_tensors<float>({0x1p-140}, 67))
    CHECK((matches_pattern(log(x), {-97.0406036}, 2e-7) && matches_pattern(log2(x), {-140}) &&
           matches_pattern(sqrt(x), {0x1p-70}) && matches_pattern(rsqrt(x), {0x1p70})));
  for (const auto& x : make_repeated_tensors<double>({0x1p-1060}, 67))
    CHECK((matches_pattern(log2(x), {-1060}) && matches_pattern(sqrt(x), {0x1p-530})));
}

TEMPLATE_TEST_CASE("integer division", "", std::int16_t, std::int32_t, std::int64_t) {
  constexpr double kLowest = static_cast<double>(std::numeric_limits<TestType>::min());
  const Tensor b = make_repeated_tensors<TestType>({4, -4, -1}, 23)[0],
               with_zero = tensor::tensor({3, 0}, Dtype<TestType>());
  for (const auto& a : make_repeated_tensors<TestType>({-9, 9, kLowest}, 23)) {
    CHECK((matches_pattern(floor_divide(a, b), {-3, -3, kLowest}) && matches_pattern(a % b, {3, -3, 0})));
    CHECK((matches_pattern(div(a, b, kTrunc), {-2, -2, kLowest}) && matches_pattern(fmod(a, b), {-1, 1, 0})));
  }
  CHECK_ERROR(floor_divide(with_zero + 9, with_zero), "division by zero");
  CHECK_ERROR(remainder(9, with_zero), "division by zero");
  CHECK_ERROR(fmod(with_zero, 0), "division by zero");
}

TEST_CASE("integer powers are exact") {
  CHECK(get_values(pow(tensor::tensor({5, 1, -1, -1, 3}), tensor::tensor({-2, -7, -3, -4, 39}))) ==
        Sizes{0, 1, -1, 1, 4052555153018976267});
  CHECK(prod(full({39}, 3)).item() == 4052555153018976267);
  CHECK(matrix_power(full({1, 1}, 3), 39).item() == 4052555153018976267);
}

TEST_CASE("long sums stay accurate") {
  for (const auto& x : {full({18'000'000, 2}, 0.3), full({1}, 0.3).expand({18'000'000, 2})}) {
    CHECK((matches_pattern(x.mean(0), {0.300000012}, 1e-5) && matches_pattern(x.var(0), {0}) &&
           matches_pattern(x.t().nansum(1), {5.4e6}, 1e-5)));
    const Tensor column = x.select(1, 0);
    CHECK(
        (matches_pattern(column.cumsum(0)[-1], {5.4e6}, 1e-5) && matches_pattern(dot(column, column), {1.62e6}, 1e-5)));
    CHECK(matches_pattern(mv(x.t(), column), {1.62e6}, 1e-5));
  }
  const Tensor x = tensor::tensor({30000.F, 30000.25F, 30001.F, 30002.5F});
  const Doubles expected{-0.962245405, -0.705646634, 0.0641496927, 1.60374224};
  CHECK(matches_pattern(layer_norm(x, {4}), expected, 1e-5));
  CHECK(matches_pattern(group_norm(x.view({1, 1, 4}), 1), expected, 1e-5));
  CHECK(matches_pattern(batch_norm(x.view({4, 1}), {}, {}, {}, {}, true), expected, 1e-5));

  CHECK(full({90000}, 3, kFloat16).mean().item() == 3);
  CHECK(ones({3072}, kBFloat16).sum().item() == 3072);
  CHECK(ones({5000}, kFloat16).cumsum(0)[-1].item() == 5000);
  CHECK(matches_pattern(mm(ones({2, 3072}, kBFloat16), ones({3072, 2}, kBFloat16)), {3072}));
  CHECK(matches_pattern(avg_pool1d(full({1, 90000}, 3, kFloat16), 90000), {3}));
}

TEST_CASE("empty and 0-d tensors") {
  CHECK((ones({3, 0}) + ones({4, 1, 1})).sizes() == Sizes{4, 3, 0});
  CHECK(matmul(ones({0, 3, 2}), ones({1, 2, 5})).sizes() == Sizes{0, 3, 5});
  const Tensor e = empty({0, 3}), one = tensor::tensor(4.F);
  CHECK((e.mean(1).sizes() == Sizes{0} && e.amax(1).sizes() == Sizes{0} && e.all().item()));
  CHECK((matches_pattern(e.mean(0), {kNan}) && to_doubles(e.prod(0)) == Doubles{1, 1, 1} &&
         matches_pattern(mm(e.t(), e), {0})));
  CHECK_ERROR(e.amax(0), "empty");
  CHECK_ERROR(e.argmin(0), "empty");
  CHECK((one.sum(-1).item() == 4 && one.cumsum(0).dim() == 0 && one.sort(0).values.dim() == 0 &&
         one.softmax(-1).item() == 1));
}

TEST_CASE("more than 2^31 elements") {
  const Tensor x = zeros({(1 << 21) + 3, 1024}, kUInt8);
  x(-1, -2) = 7;
  CHECK(to_doubles(x.slice(1, 5).amax(1).slice(0, -2)) == Doubles{0, 7});
  CHECK(x.view({-1}).argmax().item() == 2147486718);
  CHECK(x.view({-1}).nonzero().item() == 2147486718);
  CHECK(x.take(tensor::tensor({2147486718LL})).item() == 7);
  const Tensor wide = full({1}, 3, kUInt8).expand({65537, 32768});
  CHECK((wide.numel() == 2147516416 && wide.count_nonzero().item() == 2147516416));
}

TEST_CASE("the endpoints and lengths of ranges") {
  CHECK(linspace(0.1, 7.3, 42, kFloat64)[-1].item() == 7.3);
  CHECK(linspace(0.1, 7.3, 42)[-1].item() == 7.3F);
  CHECK((to_doubles(linspace(2, 9, 1)) == Doubles{2} && get_values(linspace(0, 10, 4, kInt64)) == Sizes{0, 3, 6, 10}));
  CHECK((arange(0.2, 0.9, 0.1).numel() == 7 && arange(1, 1.3, 0.1).numel() == 4 &&
         arange(1LL << 60, (1LL << 60) + 3).numel() == 3));
  CHECK((arange(0, 4.5, 1.5, kInt32).numel() == 3 && arange(0, 4.5, 1.5, kInt64).numel() == 3));
}

TEST_CASE("promotion and scalars") {
  const Tensor u = tensor::tensor({10, 200}, kUInt8), high = u.slice(0, 1) + 50;
  CHECK((matches_pattern(u < 300, {1}) && matches_pattern(u > -1, {1}) && matches_pattern(u == 266, {0}) &&
         matches_pattern(300 >= u.to(kInt8), {1})));
  CHECK((get_values(high + tensor::tensor(10)) == Sizes{260} && get_values(high + tensor::tensor({10})) == Sizes{260}));
  CHECK((get_values(high + high) == std::vector<std::uint8_t>{244} && get_values(high * 0.5) == Floats{125}));

  const Tensor h = full({1}, 2000, kFloat16);
  CHECK((matches_pattern(h / 1e5, {0.0200042725}, 1e-8) && matches_pattern(h * 1e-8, {2.00271606e-05}, 1e-8) &&
         matches_pattern(-h * 30 + 1e5, {40000})));
  const Tensor b = full({1}, 256, kBFloat16);
  CHECK((matches_pattern((b + 1) - b, {0}) && matches_pattern(fmod(full({1}, 0.3, kBFloat16), 0.3), {0}) &&
         sum((b + 1) - b).item() == 0));
}

TEMPLATE_TEST_CASE("sorting with NaN, zeros and ties", "", float, double, Half) {
  for (const auto& x : make_repeated_tensors<TestType>({4, -kNan, -kInf, kInf, 0, -0., kNan}, 1)) {
    CHECK(get_values(x.sort().indices) == Sizes{2, 4, 5, 0, 3, 1, 6});
    CHECK(get_values(x.argsort(0, true)) == Sizes{1, 6, 3, 0, 4, 5, 2});
    CHECK((matches_pattern(x.median(), {kNan}) && x[tensor::tensor({0, 2, 3, 4})].median().item() == 0 &&
           x.argmax().item() == 1));
  }
  for (const auto& x : make_repeated_tensors<TestType>({6, 2, 6, 6, 1, 6}, 1))
    CHECK((get_values(x.topk(1).indices) == Sizes{0} && get_values(x.topk(2).indices) == Sizes{0, 2} &&
           get_values(x.topk(3).indices) == Sizes{0, 2, 3}));
}

TEST_CASE("random numbers") {
  manual_seed(3);
  CHECK(rand({1'000'000}, kBFloat16).max().item() < 1);
  CHECK(empty({1'000'000}, kFloat16).uniform_(100, 101).max().item() < 101);
  CHECK(empty({1'000'000}).uniform_(1000, 1001).max().item() < 1001);
  const auto draw_prefix = [](int count) { return get_values(randn({count}, Generator(3)).slice(0, 0, 5)); };
  CHECK(draw_prefix(5) == draw_prefix(40));
  const auto r = randn({4});
  CHECK(matches_pattern(r - r, {0}));
}

TEST_CASE("sums do not depend on the number of threads") {
  const Tensor x = sin(arange(3'000'001, kFloat32)) * 1e3;
  const auto reduce_with_threads = [&](int count) {
    const ScopedThreadCount threads(count);
    return Floats{x.sum().item(), x.var().item(), x.cumsum(0)[-1].item(), x.norm().item()};
  };
  CHECK(reduce_with_threads(1) == reduce_with_threads(2));
}

TEST_CASE("a literal 0 argument is interpreted as a dimension") {
  const Tensor x = tensor::tensor({{1.F, 2.F}, {5.F, 10.F}});
  CHECK((matches_pattern(x.std(0), {2.828427, 5.656854}, 2e-7) && get_values(x.sum({0})) == Floats{6, 12} &&
         get_values(x.var(0)) == Floats{8, 32}));
}

TEST_CASE("the strides of a dimension of size 1 are ignored") {
  const Tensor w = arange(8.F).view({2, 1, 2, 2}).to(MemoryFormat::ChannelsLast),
               x = arange(6.F).view({1, 1, 3, 2}).transpose(2, 3);
  CHECK(get_values(conv2d(x, w)) == Floats{13, 25, 37, 81});
  CHECK(get_values(conv2d(x.as_strided({1, 1, 2, 3}, {77, 0, 1, 2}), w.as_strided({2, 1, 2, 2}, {4, 99, 2, 1}))) ==
        Floats{13, 25, 37, 81});
  CHECK(get_values(einsum("ij,i->j", tensor::tensor({{2.F, 3.F, 5.F}, {7.F, 11.F, 13.F}}),
                          tensor::tensor({1.F, -2.F}))) == Floats{-12, -19, -21});
}

TEMPLATE_TEST_CASE("linear algebra with NaN, singular and badly scaled matrices", "", float, double) {
  const Dtype<TestType> dtype;
  CHECK(matches_pattern(
      real(linalg::eigvals(tensor::tensor({{2.F, 1.F, 0.F}, {1.F, kNan, 1.F}, {0.F, 1.F, 2.F}}, dtype))), {kNan}));
  const Tensor x = tensor::tensor({{kNan, 0.F}, {0.F, 3.F}}, dtype);
  CHECK((linalg::eigvalsh(x).isnan().any().item() && linalg::svdvals(x).isnan().any().item()));
  CHECK_ERROR(linalg::inv(tensor::tensor({{3, 7, 10}, {5, 11, 16}, {13, 2, 15}}, dtype)), "singular");

  // Similar to a matrix whose eigenvalues are 2 - √2, 2 and 2 + √2.
  const Tensor scales = tensor::tensor({1., 0x1p-20, 0x1p20}, dtype);
  const Tensor a = tensor::tensor({{2, 1, 0}, {1, 2, 1}, {0, 1, 2}}, dtype) * scales / scales.unsqueeze(1);
  const auto [eigenvalues, vectors] = linalg::eig(a);
  CHECK(matches_pattern(sort(real(eigenvalues)).values, {2 - std::sqrt(2.), 2, 2 + std::sqrt(2.)}, 1e-5));
  const Tensor unscaled = vectors * scales.unsqueeze(1),
               residual = (matmul(a, vectors) - vectors * eigenvalues) * scales.unsqueeze(1);
  CHECK((amax(norm(residual, 2, 0) / norm(unscaled, 2, 0)).item() < 1e-5 &&
         matches_pattern(norm(vectors, 2, 0), {1}, 1e-6)));
}
