// Parameters and special values of pointwise ops, in every lane. The expected values are PyTorch's; `./dev parity`
// compares ordinary inputs.
#include <cmath>
#include <optional>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

/// Repeats `numbers` so that each occurs in a full vector and in a tail.
Tensor<float> make_tiled(const Floats& numbers) {
  Floats tiled;
  for (int i = 0; i < 37; ++i) tiled.insert(tiled.end(), numbers.begin(), numbers.end());
  return tensor::tensor(tiled);
}

/// True if `actual` equals `expected` tiled, including the sign of zero, with NaN equal to NaN.
template <class X>
bool matches_tiled(const X& actual, const Floats& expected) {
  return std::ranges::equal(get_values(actual.to(kFloat32)), get_values(make_tiled(expected)), [](float a, float b) {
    return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
  });
}

constexpr float kInf = INFINITY;

}  // namespace

TEST_CASE("pow follows C99, also for the exponents that have a fast path") {
  CHECK(matches_tiled(pow(make_tiled({0, -0.F, 0, -2, 1, -1, 9}), make_tiled({-2, -3, 0, 3, NAN, kInf, 0.5})),
                      {kInf, -kInf, 1, -8, 1, 1, 3}));
  const Tensor x = make_tiled({-0.F, -kInf, 4, -2, NAN});
  CHECK(matches_tiled(pow(x, 0.5), {0, kInf, 2, NAN, NAN}));
  CHECK(matches_tiled(pow(x, -1), {-kInf, -0.F, 0.25, -0.5, NAN}));
  CHECK(matches_tiled(pow(x, 2), {0, kInf, 16, 4, NAN}));
}

TEST_CASE("float quotients and remainders") {
  const Tensor x = make_tiled({-7, 7, 1, -1, 0, 1, kInf}), y = make_tiled({2, -2, 0.1F, kInf, -3, 0, 2});
  CHECK(matches_tiled(div(x, y, kFloor), {-4, -4, 9, -1, -0.F, kInf, NAN}));
  CHECK(matches_tiled(div(x, y, kTrunc), {-3, -3, 10, -0.F, -0.F, kInf, kInf}));
  CHECK(matches_tiled(x % y, {1, -1, std::fmod(1.F, 0.1F), kInf, 0, NAN, NAN}));
}

TEST_CASE("special values of maximum, fmin, sign, nan_to_num, masked_fill and ldexp") {
  const Tensor x = make_tiled({0, NAN, 2, -kInf, kInf}), y = make_tiled({-0.F, 1, NAN, 3, 3});
  CHECK(matches_tiled(maximum(x, y), {0, NAN, NAN, 3, kInf}));
  CHECK(matches_tiled(fmin(x, y), {-0.F, 1, 2, -kInf, 3}));
  CHECK(matches_tiled(sign(x), {0, 0, 1, -1, 1}));
  CHECK(matches_tiled(nan_to_num(x.to(kFloat16)), {0, 0, 2, -65504, 65504}));
  CHECK(matches_tiled(x.nan_to_num(7, std::nullopt, -1), {0, 7, 2, -1, std::numeric_limits<float>::max()}));
  CHECK(matches_tiled(x.masked_fill(isinf(x), 5), {0, NAN, 2, 5, 5}));
  CHECK(matches_tiled(ldexp(make_tiled({0x1p-149F, 0x1p127F, 3}), make_tiled({200, -270, -kInf})),
                      {0x1p51F, 0x1p-143F, 0}));
}

TEST_CASE("round and nextafter use the precision of the dtype") {
  const Tensor x = make_tiled({2.5, -0.5, 1250, 3e38F, 0.125});
  CHECK(matches_tiled(round(x), {2, -0.F, 1250, 3e38F, 0}));
  CHECK(matches_tiled(round(x, 2), {2.5, -0.5, 1250, 3e38F, 0.12F}));
  CHECK(matches_tiled(round(x, -50), {0, -0.F, 0, 0, 0}));
  const Tensor from = make_tiled({0, 1, -1, kInf, NAN}), to = make_tiled({-1, 2, 0, 0, 0});
  CHECK(
      matches_tiled(nextafter(from.to(kFloat16), to.to(kFloat16)), {-0x1p-24F, 0x1.004p0F, -0x1.ffcp-1F, 65504, NAN}));
  CHECK(matches_tiled(nextafter(from.to(kBFloat16), to.to(kBFloat16)),
                      {-0x1p-133F, 0x1.02p0F, -0x1.fep-1F, 0x1.fep127F, NAN}));
}

TEST_CASE("an expensive fused float16 expression rounds like its unfused ops") {
  const Tensor x = linspace(0.1, 3, 100, kFloat16), a = sin(x), b = lgamma(x);
  CHECK(equal(sin(x) * lgamma(x), a * b));
}

TEST_CASE("ops with a different argument order or with reshaped operands") {
  const Tensor x = tensor::tensor({{-1.F, 2.F}, {3.F, -4.F}});
  CHECK(get_values(prelu(x, tensor::tensor({10.F, 100.F}))) == Floats{-10, 2, 3, -400});
  CHECK(equal(glu(x, 0), (x[0] * sigmoid(x[1])).unsqueeze(0)));
  CHECK(equal(x.abs().clone().polygamma_(1), polygamma(1, abs(x))));
  CHECK(std::abs(ones({}).polygamma(1).item() - 1.6449341F) < 1e-6);
  CHECK((allclose(gelu(x, Approximate::Tanh), gelu(x), 0, 1e-3) && !allclose(gelu(x, Approximate::Tanh), gelu(x))));
  CHECK(special::ndtr(zeros({})).item() == 0.5);
  CHECK(tensor::complex(x, -x)[0][1].item() == std::complex<float>(2, -2));
}

TEST_CASE("invalid parameters throw eagerly") {
  const Tensor x = ones({2, 3});
  CHECK_ERROR(polygamma(171, x), "polygamma: expected n in [0, 170], got 171");
  CHECK_ERROR(mvlgamma(x, 0), "mvlgamma: expected p >= 1, got 0");
  CHECK_ERROR(hardtanh(x, 2), "hardtanh: expected min_val <= max_val, got min_val 2 and max_val 1");
  CHECK_ERROR(hardtanh(x.to(kUInt8)), "hardtanh: the value -1 is out of range for uint8");
  CHECK_ERROR(softshrink(x, -1), "softshrink: expected lambd >= 0, got -1");
  CHECK_ERROR(celu(x, 0), "celu: expected alpha != 0");
  CHECK_ERROR(isclose(x, x, -1), "isclose: expected rtol >= 0, got -1");
  CHECK_ERROR(isclose(x, x, 0, -1), "isclose: expected atol >= 0, got -1");
  CHECK_ERROR(masked_fill(x, x > 0, x), "masked_fill: expected value to be 0-d, got shape [2, 3]");
  CHECK_ERROR(masked_fill(x.to(kInt8), x > 0, 300), "masked_fill: the value 300 cannot be converted to int8");
  CHECK_ERROR(glu(x), "glu: expected an even size in dimension 1, got shape [2, 3]");
  CHECK_ERROR(prelu(x, ones({2})), "prelu: expected weight.numel() to be 1 or the channel count 3");
  CHECK_ERROR(prelu(x, ones({1, 3})), "prelu: expected a 0-d or 1-d weight, got shape [1, 3]");
}
