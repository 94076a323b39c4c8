// erfinv and ndtri.
#pragma once

#include "tensor/lane/math/log.hpp"

namespace tensor::lane::inline TENSOR_ISA {
namespace approx {

/// erfinv(x) as head * (1 + excess), where `complement` is 1 - |x| at full precision. Each range uses a polynomial in a
/// logarithm that makes the function nearly linear, an idea from Giles's "Approximating the erfinv function".
template <class V>
struct InverseErf {
  V head, excess;

  TENSOR_LANE InverseErf(V x, V complement) : head(x) {
    using T = typename V::value_type;
    const auto is_tail = complement < 0.00125;
    const V w = -log(select(is_tail, complement, fma(complement, abs(x), complement)));
    if constexpr (kIsFloat<T>)
      excess = polynomial(w - 3, 0x1.3f40e6p-1F, 0x1.eedbecp-3F, -0x1.780ec4p-8F, -0x1.b66784p-11F, 0x1.9933aap-13F,
                          -0x1.aa78e2p-17F, -0x1.dc63f2p-20F, 0x1.e1a622p-22F, -0x1.3cf058p-26F, -0x1.78a2eap-28F,
                          0x1.5a1c6cp-31F);
    else
      excess = polynomial(w - 3, 0x1.3f40e5dae5b77p-1, 0x1.eedbebdce73e7p-3, -0x1.780def1d3f5a4p-8,
                          -0x1.b6666b152bcd3p-11, 0x1.9912c04a60f0cp-13, -0x1.aab13d1bcc0bcp-17, -0x1.d539ca2823a5dp-20,
                          0x1.e32b0d37c2684p-22, -0x1.96f81a60aa013p-26, -0x1.77b39d731eb83p-28, 0x1.315541975e9fdp-30,
                          -0x1.146d028a44ce7p-35, -0x1.30d4c9cdc3c78p-36, 0x1.7bdd636815a47p-39, 0x1.ade99fe434ae1p-48,
                          -0x1.dd00e9c11bf2bp-45, 0x1.cb7d6ae2b9581p-48, 0x1.40571e442ddddp-52, -0x1.806fbbc100f8bp-53,
                          0x1.cf508e8c3da3fp-57, 0x1.58702947ef41p-59, -0x1.bcb4f78862801p-62, -0x1.9f77340b832a9p-66,
                          0x1.309f5e64a3b14p-68, 0x1.f510fff481cfp-73);
    if (!any(is_tail)) return;
    const V root = sqrt(w), d = 1 / sqrt(root) - 0.4375;
    head = select(is_tail, flip_sign(root, x), x);
    if constexpr (kIsFloat<T>)
      excess = select(is_tail,
                      polynomial(d, -0x1.517d8p-5F, -0x1.2e0266p-2F, -0x1.48686ap-1F, -0x1.312e2ep-3F, 0x1.9cebaep-1F,
                                 0x1.e4f586p-3F, -0x1.1fc738p-1F, -0x1.4828e2p-2F),
                      excess);
    else
      excess =
          select(is_tail,
                 polynomial(d, -0x1.517d7fb08595cp-5, -0x1.2e026439fcc9ep-2, -0x1.48687252136fcp-1,
                            -0x1.3133cfa425a1dp-3, 0x1.9cec4f2c2cbb9p-1, 0x1.e7a666ff49e78p-3, -0x1.1f416eae0fe8fp-1,
                            -0x1.86f9741a89eb1p-2, -0x1.24c28ef7ad41p-6, 0x1.c6f15739b2acap-1, 0x1.65585d79b6b0dp-7,
                            -0x1.771925509f2bp-1, -0x1.a58b692e42a79p-3, 0x1.441abe498c7abp+0, -0x1.524ac84519036p+0,
                            -0x1.7fb903a0f3e04p+0, 0x1.7398399d8b8b8p+1, 0x1.15387d2f90dbcp+3, -0x1.51c536c58b231p+2,
                            -0x1.2c51f4ef8a803p+4, -0x1.c477da46d8f9cp+5),
                 excess);
    excess = select(complement == 0, 1, excess);  // keeps an infinite head from turning into NaN
  }
};

}  // namespace approx

template <class T, int N>
TENSOR_LANE Vec<T, N> erfinv(Vec<T, N> x) {
  const approx::InverseErf y(x, 1 - abs(x));
  return copysign(fma(y.head, y.excess, y.head), x);
}

/// The inverse of `ndtr`.
template <class T, int N>
TENSOR_LANE Vec<T, N> ndtri(Vec<T, N> p) {
  const approx::InverseErf y(fma(p, 2, -1), min_lanes(1 - p, p) * 2);
  return y.head * fma(y.excess, 2 * approx::kSqrtHalf, 2 * approx::kSqrtHalf);
}

}  // namespace tensor::lane::inline TENSOR_ISA
