// erfc, erfcx and ndtr, which all come from one approximation of e^(x²) erfc(x).
#pragma once

#include "tensor/lane/math/exp_kernel.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// Returns (1 + 2x) e^(x²) erfc(x) - 1, for finite x >= 0. The result is in [0, 0.3].
template <class T, int N>
TENSOR_LANE Vec<T, N> erfcx_excess(Vec<T, N> x) {
  const auto q = fma(x / (x + select_by_type<T>(2, 4)), 2, -1);
  if constexpr (kIsFloat<T>)
    return polynomial(q, 0x1.1ba03ap-2F, -0x1.7bf5ecp-4F, -0x1.540872p-3F, 0x1.4ff9f8p-3F, -0x1.bc0f86p-5F,
                      -0x1.07149cp-7F, 0x1.1c3806p-7F, 0x1.4548cap-10F, -0x1.69189p-10F, -0x1.90e846p-12F,
                      0x1.4188b2p-13F, 0x1.2ff938p-14F);
  else
    return polynomial(q, 0x1.dd2c8b74febf6p-3, -0x1.1df1ad154a28dp-3, 0x1.f7f5df66fd8c3p-7, 0x1.16ecefcfa508cp-4,
                      -0x1.9ddb23c3e8fb1p-4, 0x1.7fee004e1a2d1p-4, -0x1.0fb06dfe4ef7ap-4, 0x1.3079edf57d6e2p-5,
                      -0x1.09623883cbf02p-6, 0x1.49c672ce4a324p-8, -0x1.8d4a9afc180b2p-11, -0x1.a1df555500681p-13,
                      0x1.3be04cf55a594p-13, -0x1.99542ac91f105p-16, -0x1.78866861f5695p-17, 0x1.7efaebdbc25f9p-18,
                      0x1.3994df76bd7eap-22, -0x1.b8f659ec74414p-21, 0x1.4c56581a3235bp-24, 0x1.c97bf1792c73fp-24,
                      -0x1.6009608136afap-26, -0x1.aa9afe64ade5fp-27, 0x1.af9d5fe3c6144p-29, 0x1.032bdaf15297dp-30,
                      -0x1.1ea85afcb3b0dp-32);
}

/// Returns (1 + excess) / (1 + 2x), for finite x. One Newton step corrects the rounding errors of both sums.
template <class V>
TENSOR_LANE V erfcx_ratio(V excess, V x) {
  const V inverse = 0.5 / (x + 0.5), ratio = fma(excess, inverse, inverse);
  return fma((fma(ratio * -2, x, 1) - ratio) + excess, inverse, ratio);
}

/// 1 / erfcx(x / √2), which is nearly linear.
inline constexpr PiecewisePolynomial<> kInverseErfcxPieces = {
    {0x1.3dfp+0F, 0x1.bdap+0F, 0x1.1f08p+1F, 0x1.6188p+1F, 0x1.bf1p+1F, 0x1.2008p+2F, 0x1.5f7p+2F, 0x1.a1bp+2F,
     0x1.f98p+2F, 0x1.3cd8p+3F, 0x1.8158p+3F, 0x1.c1cp+3F, 0, 0x1.7cp-2F, 0x1.3dbp-1F, 0x1.c0dp-1F},
    {{0x1.14465p+1F, 0x1.583836p+1F, 0x1.9f6f1ep+1F, 0x1.eb58ap+1F, 0x1.2c5a5ep+2F, 0x1.79618cp+2F, 0x1.c63afep+2F,
      0x1.0ba1eep+3F, 0x1.41b3a8p+3F, 0x1.91139cp+3F, 0x1.e63e2cp+3F, 0x1.1b407p+4F, 0x1p+0F, 0x1.504dap+0F,
      0x1.8ac2acp+0F, 0x1.c9eaf6p+0F},
     {0x1.095696p+0F, 0x1.16ca76p+0F, 0x1.2072d8p+0F, 0x1.279faep+0F, 0x1.2e86b6p+0F, 0x1.3465aap+0F, 0x1.37e27ap+0F,
      0x1.3a3568p+0F, 0x1.3c24a8p+0F, 0x1.3dc2b4p+0F, 0x1.3eb8f2p+0F, 0x1.3f4582p+0F, 0x1.988452p-1F, 0x1.c767a6p-1F,
      0x1.e18382p-1F, 0x1.f8478ep-1F},
     {0x1.fd207cp-5F, 0x1.6a83e2p-5F, 0x1.03ca5ap-5F, 0x1.75961p-6F, 0x1.e491b2p-7F, 0x1.1b34cap-7F, 0x1.63585p-8F,
      0x1.cd9304p-9F, 0x1.17cba2p-9F, 0x1.2daac4p-10F, 0x1.5b9a3cp-11F, 0x1.be3f5p-12F, 0x1.17cdp-3F, 0x1.c44facp-4F,
      0x1.82549p-4F, 0x1.462d8p-4F},
     {-0x1.cfb66cp-7F, -0x1.464848p-7F, -0x1.c2db5ep-8F, -0x1.340574p-8F, -0x1.6e630ep-9F, -0x1.797386p-10F,
      -0x1.a3fdd4p-11F, -0x1.e35d98p-12F, -0x1.faabfap-13F, -0x1.c40956p-14F, -0x1.b52cd8p-15F, -0x1.ea0efcp-16F,
      -0x1.893368p-6F, -0x1.71c6f2p-6F, -0x1.4e3fdep-6F, -0x1.23b8a6p-6F},
     {0x1.3659bep-9F, 0x1.db0966p-10F, 0x1.4ea8a2p-10F, 0x1.c13378p-11F, 0x1.fd7bd2p-12F, 0x1.db18f6p-13F,
      0x1.da3aep-14F, 0x1.edf462p-15F, 0x1.c46c08p-16F, 0x1.502158p-17F, 0x1.1400acp-18F, 0x1.13372ep-19F,
      -0x1.315d9p-14F, 0x1.e1b496p-10F, 0x1.3b5026p-9F, 0x1.502e0ep-9F},
     {-0x1.51c068p-13F, -0x1.15f392p-12F, -0x1.e4fc8ep-13F, -0x1.8fa73ep-14F, -0x1.3ba9b6p-14F, -0x1.24d824p-15F,
      -0x1.a751ccp-17F, -0x1.c81f5ap-18F, -0x1.66d71ap-19F, -0x1.eaace2p-21F, -0x1.c8640ep-22F, -0x1.2db26ep-24F,
      0x1.2ce3fp-10F, 0x1.71869ap-11F, 0x1.df2742p-12F, -0x1.8e771p-16F}},
    1,
    2,
    14.875F};

/// Returns factor * erfc(x), for x in [0, `kErfcLimit`]. `sqrt2_x` is √2 x, and `exponent` is -x² exactly. Only the
/// last step can underflow.
template <class V>
TENSOR_LANE V scaled_erfc([[maybe_unused]] V x, [[maybe_unused]] V sqrt2_x, DoubleWord<V> exponent, V factor) {
  if constexpr (kUsesTables<typename V::value_type>) {
    const V rounded = fma(exponent.high, kLog2E, kSixteenthRoundingBias), n = rounded - kSixteenthRoundingBias;
    const V r =
        subtract_ln2_multiple(exponent.high, n) + (exponent.low - lookup(kSixteenthPowerErrors, to_bits(rounded)));
    const V power = lookup(kSixteenthPowers, to_bits(rounded)) * factor;
    const auto [constant, distance, slope] = evaluate_piecewise(kInverseErfcxPieces, sqrt2_x);
    return ldexp(fma(power * r, exp_slope(r), power) / fma(distance, slope, constant), n);
  } else {
    const auto [n, head, tail] = exp_parts(exponent);
    const V excess = erfcx_excess(x), expm1_r = head + tail;
    return scale(erfcx_ratio(fma(excess, expm1_r, excess + expm1_r), x) * factor, n);
  }
}

/// Above this, erfc is far below the smallest denormal.
template <class T>
inline constexpr T kErfcLimit = select_by_type<T>(10.5, 27.5);

/// ndtr(-x), for x up to 4. Few normal variates exceed that, and the table halves the operation count.
inline constexpr PiecewisePolynomial<7> kNormalTailPieces = {
    {0, 0x1.708p-2F, 0x1.3bfp-1F, 0x1.bfap-1F, 0x1.22b8p+0F, 0x1.5f78p+0F, 0x1.a138p+0F, 0x1.e008p+0F, 0x1.10bcp+1F,
     0x1.2f2cp+1F, 0x1.4f24p+1F, 0x1.6e2p+1F, 0x1.8e48p+1F, 0x1.b038p+1F, 0x1.d1b4p+1F, 0x1.f0ccp+1F},
    {{0x1p-1F, 0x1.701a22p-2F, 0x1.130ac6p-2F, 0x1.8723dp-3F, 0x1.06432ap-3F, 0x1.5bb36p-4F, 0x1.a682cap-5F,
      0x1.f1e05ep-6F, 0x1.0f3e5cp-6F, 0x1.2499bcp-7F, 0x1.21945ep-8F, 0x1.15546ap-9F, 0x1.e7d584p-11F, 0x1.809c46p-12F,
      0x1.1fc4c8p-13F, 0x1.b3eb78p-15F},
     {-0x1.988454p-2F, -0x1.7ee73ep-2F, -0x1.51b26p-2F, -0x1.16c34ap-2F, -0x1.acbee4p-3F, -0x1.3e5f2p-3F,
      -0x1.b1035p-4F, -0x1.19af22p-4F, -0x1.51a194p-5F, -0x1.8b8058p-6F, -0x1.a8598ap-7F, -0x1.b54bd6p-8F,
      -0x1.9d128p-9F, -0x1.5d8b38p-10F, -0x1.174852p-11F, -0x1.c02e3cp-13F},
     {0x1.7657c8p-21F, 0x1.1395c2p-4F, 0x1.a0c30ep-4F, 0x1.e76d48p-4F, 0x1.e6e48p-4F, 0x1.b519bp-4F, 0x1.60da8cp-4F,
      0x1.081898p-4F, 0x1.67b3a2p-5F, 0x1.d460e6p-6F, 0x1.15c46ap-6F, 0x1.38b48cp-7F, 0x1.41537ap-8F, 0x1.2713b2p-9F,
      0x1.fc0ebep-11F, 0x1.b2df5ap-12F},
     {0x1.10494p-4F, 0x1.bc63e4p-5F, 0x1.16cdecp-5F, 0x1.5e73d2p-7F, -0x1.4b3682p-7F, -0x1.77a444p-6F, -0x1.de12a2p-6F,
      -0x1.d87c16p-6F, -0x1.8e6988p-6F, -0x1.2fdf16p-6F, -0x1.9e206p-7F, -0x1.05b4e4p-7F, -0x1.2ada9ep-8F,
      -0x1.2f002p-9F, -0x1.1ccdfap-10F, -0x1.06a10ep-11F},
     {0x1.17c824p-13F, -0x1.0721dp-6F, -0x1.6bc65ep-6F, -0x1.6b6afap-6F, -0x1.15d35ap-6F, -0x1.45123ep-7F,
      -0x1.436596p-9F, 0x1.6b3edep-9F, 0x1.714642p-8F, 0x1.976beep-8F, 0x1.64fcf6p-8F, 0x1.0e07dcp-8F, 0x1.65d4c4p-9F,
      0x1.9d36e4p-10F, 0x1.b16a64p-11F, 0x1.b52fa6p-12F},
     {-0x1.5b2fc8p-7F, -0x1.b8504cp-8F, -0x1.2ba14ap-9F, 0x1.15235ep-9F, 0x1.667604p-8F, 0x1.924aep-8F, 0x1.5174b6p-8F,
      0x1.aaf43cp-9F, 0x1.49f934p-10F, -0x1.557f4ep-13F, -0x1.f21e7cp-11F, -0x1.2fe986p-10F, -0x1.09d474p-10F,
      -0x1.787fbp-11F, -0x1.cc5e12p-12F, -0x1.056242p-12F},
     {0x1.6d7c2cp-10F, 0x1.7271d4p-11F, 0x1.779b92p-9F, 0x1.95ec48p-9F, 0x1.017c36p-9F, 0x1.69a18cp-14F,
      -0x1.281b52p-10F, -0x1.595c8cp-10F, -0x1.33f7f8p-10F, -0x1.780a82p-11F, -0x1.4c0a6ap-12F, 0x1.d18f6ap-16F,
      0x1.5e8002p-13F, 0x1.95f586p-13F, 0x1.4a413p-13F, 0x1.ba991ap-14F}},
    4,
    4,
    3.999F};

/// Returns ndtr(-|x|), multiplied by |x| if `Weighted`.
template <bool Weighted, class T, int N>
TENSOR_LANE Vec<T, N> normal_tail(Vec<T, N> x) {
  using V = Vec<T, N>;
  V table_value = 0;
  typename V::mask_type is_in_table(false);
  if constexpr (kUsesTables<T>) {
    const auto [constant, distance, slope] = evaluate_piecewise(kNormalTailPieces, abs(x));
    table_value = Weighted ? fma(distance, slope, constant) * abs(x) : fma(distance, slope, constant);
    is_in_table = abs(x) < kNormalTailPieces.end;
    if (all(is_in_table)) return table_value;
  }
  // Rounding x / √2 before squaring it would add an error of x² ULP.
  const V magnitude = min_lanes(V(kErfcLimit<T> * static_cast<T>(1.41)), abs(x));
  return select(is_in_table, table_value,
                scaled_erfc(magnitude * kSqrtHalf, magnitude, two_product(magnitude, magnitude * -0.5),
                            Weighted ? magnitude * 0.5 : V(0.5)));
}

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> erfc(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = min_lanes(V(kErfcLimit<T>), abs(x)),
          tail = scaled_erfc(magnitude, magnitude * (2 * kSqrtHalf), two_product(magnitude, -magnitude), V(1));
  return select(x < 0, 2 - tail, tail);
}

/// e^(x²) erfc(x).
template <class T, int N>
TENSOR_LANE Vec<T, N> erfcx(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  // For a large x the result is proportional to 1 / x, and scaling keeps the intermediate values normal.
  const V factor = select(abs(x) > 0x1p100, V(0x1p-40), 1), magnitude = abs(x) * factor;
  V y = select(isinf(x), 0, erfcx_ratio(erfcx_excess(magnitude), magnitude) * factor);
  if (any(x < 0)) y = select(x < 0, fma(precise_exp(two_product(x, x)), 2, -y), y);
  return y;
}

/// The standard normal distribution function.
template <class T, int N>
TENSOR_LANE Vec<T, N> ndtr(Vec<T, N> x) {
  const auto tail = approx::normal_tail<false>(x);
  return select(x > 0, 1 - tail, tail);
}

}  // namespace tensor::lane::inline TENSOR_ISA
