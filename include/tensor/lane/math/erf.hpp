// The error function.
#pragma once

#include "tensor/lane/math/lookup.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// The first interval approximates erf(x) - x, because the linear coefficient 2/√π has a large rounding error.
inline constexpr PiecewisePolynomial<> kErfPieces = {
    {0x1.7a5p-1F, 0x1.0108p+0F, 0x1.3e8p+0F, 0x1.835p+0F, 0x1.c1c8p+0F, 0x1.fc48p+0F, 0x1.1f68p+1F, 0x1.3e68p+1F,
     0x1.7338p+1F, 0x1.aep+1F, 0x1.ecp+1F, 0, 0x1.8e6p-3F, 0x1.3d1p-2F, 0x1.c3ep-2F, 0x1.1cd8p-1F},
    {{0x1.686caep-1F, 0x1.b050c6p-1F, 0x1.d7cf62p-1F, 0x1.ef6b2ap-1F, 0x1.f95c94p-1F, 0x1.fd725ep-1F, 0x1.ff3be4p-1F,
      0x1.ffc6fep-1F, 0x1.fffa9ep-1F, 0x1.ffffbcp-1F, 0x1.fffffep-1F, 0, 0x1.bbe98ap-3F, 0x1.5aa7acp-2F, 0x1.dea2fp-2F,
      0x1.231decp-1F},
     {0x1.4eab9cp-1F, 0x1.a5a702p-2F, 0x1.eb86bcp-3F, 0x1.d4831cp-4F, 0x1.a5e928p-5F, 0x1.66ca3cp-6F, 0x1.ddf128p-8F,
      0x1.2fcdcp-9F, 0x1.075626p-12F, 0x1.db2b7p-17F, 0x1.cb4f2cp-22F, 0x1.06eba8p-3F, 0x1.1623a8p+0F, 0x1.06750cp+0F,
      0x1.db8102p-1F, 0x1.a7f144p-1F},
     {-0x1.ee9118p-2F, -0x1.a759fap-2F, -0x1.31c444p-2F, -0x1.626b7cp-3F, -0x1.72a4fcp-4F, -0x1.642f48p-5F,
      -0x1.0c483p-6F, -0x1.79d7cap-8F, -0x1.7ca00cp-11F, -0x1.8c6a46p-15F, -0x1.f3553ap-21F, 0x1.64b266p-22F,
      -0x1.b0d3bcp-3F, -0x1.450f6p-2F, -0x1.a3aa18p-2F, -0x1.d7b55cp-2F},
     {0x1.4866d2p-6F, 0x1.1da1bep-3F, 0x1.575a1cp-3F, 0x1.176fap-3F, 0x1.6bd764p-4F, 0x1.9baa7p-5F, 0x1.69ca92p-6F,
      0x1.201882p-7F, 0x1.57bb0ep-10F, 0x1.acf30cp-14F, 0x1.f633aep-19F, -0x1.812cp-2F, -0x1.56c6dcp-2F,
      -0x1.1acfe2p-2F, -0x1.8322fap-3F, -0x1.ae9936p-4F},
     {0x1.394e6p-3F, 0x1.161cfp-4F, -0x1.18f152p-8F, -0x1.719cfcp-5F, -0x1.868198p-5F, -0x1.21cfdap-5F, -0x1.3dcd88p-6F,
      -0x1.2931fep-7F, -0x1.cedc42p-10F, -0x1.64143ep-13F, -0x1.64169p-16F, 0x1.567524p-12F, 0x1.a58a7ap-4F,
      0x1.3013fep-3F, 0x1.6cb38cp-3F, 0x1.76218cp-3F},
     {-0x1.ad065p-5F, -0x1.1946aep-4F, -0x1.81f8d4p-5F, -0x1.ec352ap-7F, 0x1.a76d02p-8F, 0x1.a974eap-7F, 0x1.5cff3ep-7F,
      0x1.925ac8p-8F, 0x1.d26f3p-10F, 0x1.72e49ap-13F, 0x1.eefc3cp-16F, 0x1.c5cc1p-4F, 0x1.785e0ep-4F, 0x1.df7e9ap-5F,
      0x1.f9e68ap-6F, -0x1.e454ap-7F}},
    1.375F,
    3,
    4};

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> erf(Vec<T, N> x) {
  using namespace approx;
  using V = Vec<T, N>;
  const V magnitude = abs(x);
  if constexpr (kUsesTables<T>) {
    // distance > constant only in the first interval, where distance is the x term that the table omits.
    const auto [constant, distance, slope] = evaluate_piecewise(kErfPieces, magnitude);
    return flip_sign(fma(distance, slope, max_lanes(constant, distance)), x);
  } else {
    // For x >= 1, one polynomial approximates the fourth root of erfc, which avoids an exponential.
    const V z = x * x, offset_from_one = min_lanes(V(select_by_type<T>(4, 6)), magnitude) - 1;
    V inner, root;
    if constexpr (kIsFloat<T>) {
      inner = polynomial(z, 0x1.06eba8p-3F, -0x1.81273ep-2F, 0x1.ce2ce6p-4F, -0x1.b7f71cp-6F, 0x1.53f24cp-8F,
                         -0x1.a35358p-11F, 0x1.4779fap-14F);
      root = polynomial(offset_from_one, 0x1.427126p-1F, -0x1.a97514p-2F, 0x1.1bb8b8p-8F, 0x1.9ffb92p-5F,
                        -0x1.dd7a02p-9F, -0x1.6ff6d2p-8F, 0x1.744c56p-10F, -0x1.a72a7cp-17F, -0x1.4f5be8p-16F);
    } else {
      inner = polynomial(z, 0x1.06eba8214db68p-3, -0x1.812746b03799dp-2, 0x1.ce2f21a03f8b7p-4, -0x1.b82ce311a9696p-6,
                         0x1.565bcceed5b99p-8, -0x1.c02daeb601bfp-11, 0x1.f9a296938784bp-14, -0x1.f4c82c7878acdp-17,
                         0x1.b96b38a8948bap-20, -0x1.5b8b8cc1ff429p-23, 0x1.d3d6a9c9538b9p-27, -0x1.a2265cfea2e62p-31);
      root = polynomial(offset_from_one, 0x1.427126547746ep-1, -0x1.a974fbfa9bedp-2, 0x1.1ad5cbad61ea7p-8,
                        0x1.a0e537ad47c6dp-5, -0x1.082c9c9dcc94cp-8, -0x1.43259ba121918p-8, 0x1.97440e604227dp-11,
                        0x1.367da7a177bd9p-12, -0x1.33ce101b68e31p-14, -0x1.3fa98bd4c52b5p-17, 0x1.ea5a51f3e5a73p-19,
                        0x1.01c219e89b252p-22, -0x1.079dce8dc4a47p-23, -0x1.13b0ada72778ap-26, 0x1.8d1bcd843a654p-28,
                        0x1.531ab0bb412cbp-30, -0x1.8e33b50d13aa4p-31, 0x1.2cda5fd478d43p-33, -0x1.ddd04f1fcab58p-37,
                        0x1.9040e458ae75dp-41, -0x1.143f4cfd45dd8p-46);
    }
    const V square = root * root;
    // Without FMA the product alone could underflow, and -ffast-math would flush it to zero. Scaling prevents that.
    const V scaled_magnitude = kHasFma ? magnitude : magnitude * 16,
            sum = fma(scaled_magnitude, inner, scaled_magnitude);
    return flip_sign(select(magnitude < 1, kHasFma ? sum : sum * 0.0625, fma(-square, square, 1)), x);
  }
}

}  // namespace tensor::lane::inline TENSOR_ISA
