// The modified Bessel functions of the first kind and orders 0 and 1.
#pragma once

#include "tensor/lane/math/exp_kernel.hpp"

namespace tensor::lane::inline TENSOR_ISA {

namespace approx {

/// Returns I_Order(|x|) * e^-shift.
template <int Order, class T, int N>
TENSOR_LANE Vec<T, N> bessel(Vec<T, N> x, VecArg<T, N> shift) {
  using V = Vec<T, N>;
  const V magnitude = abs(x), z = x * x * 0.25, q = 1 - 14 / (magnitude + 4);
  V series, excess;
  if constexpr (Order == 0 && kIsFloat<T>) {
    series = polynomial(z, 1, 1, 0x1.000008p-2F, 0x1.c719f4p-6F, 0x1.c7622ep-10F, 0x1.1fd152p-14F, 0x1.2b2b26p-19F);
    excess = polynomial(q, -0x1.06dd44p-9F, -0x1.03a8bcp-7F, 0x1.047afp-8F, -0x1.12c736p-9F, 0x1.38b944p-10F,
                        -0x1.923c2cp-11F, 0x1.321e02p-11F, -0x1.a5c29ap-12F, 0x1.3ba0acp-15F, 0x1.043944p-12F,
                        -0x1.416ap-13F, -0x1.0875c6p-15F, 0x1.284e1ep-15F);
  } else if constexpr (Order == 0) {
    series = polynomial(z, 1, 1, 0x1.000000000000ep-2, 0x1.c71c71c71bbc2p-6, 0x1.c71c71c754e22p-10,
                        0x1.234567808c16dp-14, 0x1.02e85dc3b707p-19, 0x1.5229dbf995138p-25, 0x1.52398925acee7p-31,
                        0x1.09d40e4aacbb6p-37, 0x1.78854f3e11af1p-44);
    excess = polynomial(q, -0x1.06dd33647f4b4p-9, -0x1.03a8d13799521p-7, 0x1.047762be09223p-8, -0x1.12bb3c0a7c8fp-9,
                        0x1.39b1d7d7a8737p-10, -0x1.9449f2ff95541p-11, 0x1.2531fde4a471fp-11, -0x1.909ebb1fb6d66p-12,
                        0x1.f352ca59df005p-14, 0x1.8df97ffeb2208p-13, -0x1.406948a665fc1p-12, 0x1.373dbf473ee02p-14,
                        0x1.c55eddde828c4p-13, -0x1.0f8955d1ade2fp-13, -0x1.5fcb29b3aa0f8p-13, 0x1.dbb1544818942p-14,
                        0x1.572f6da3cabfcp-13, -0x1.0fa9cfc94b456p-14, -0x1.71f27cb0909bfp-13, -0x1.99a88cf40bb07p-18,
                        0x1.7931f36055f01p-13, 0x1.5973280e23d2ep-14, -0x1.4c270ac2ad88bp-13, -0x1.1b034cce794a3p-13,
                        0x1.dee83fc7409a1p-14, 0x1.27b66cb3f45d1p-13, -0x1.0ec1513d6b7eep-14, -0x1.b8af28b413fcep-14,
                        0x1.c9a786436977p-16, 0x1.d501e12f4a076p-15, -0x1.0e00e287a3043p-17, -0x1.54616d949a57p-16,
                        0x1.8a7f2a8a96c8ep-20, 0x1.2e82cfd13bc4ep-18, -0x1.0b31936a41c91p-23, -0x1.f1254b51f646fp-22);
  } else if constexpr (kIsFloat<T>) {
    series = magnitude * 0.5 *
             polynomial(z, 1, 0.5, 0x1.55555ap-4F, 0x1.c71b1p-8F, 0x1.6c3bfcp-12F, 0x1.80c81ep-17F, 0x1.50b2e2p-22F);
    excess = polynomial(q, -0x1.7549e4p-6F, 0x1.702186p-6F, -0x1.4fd4eap-7F, 0x1.3d8394p-8F, -0x1.3ded0cp-9F,
                        0x1.5f925p-10F, -0x1.c937b8p-11F, 0x1.28dc66p-11F, -0x1.ffdcf2p-14F, -0x1.ec9c78p-13F,
                        0x1.5f5d7p-13F, 0x1.d4a848p-16F, -0x1.38b1bcp-15F);
  } else {
    series = magnitude * 0.5 *
             polynomial(z, 1, 0.5, 0x1.555555555555bp-4, 0x1.c71c71c71c2b3p-8, 0x1.6c16c16c2bf7ap-12,
                        0x1.845c8a0639665p-17, 0x1.27e4fcb41126fp-22, 0x1.5229fb1f9ed89p-28, 0x1.2ca1de1504c65p-34,
                        0x1.a9a77f0ce7cadp-41, 0x1.0fea53dbf17bcp-47);
    excess = polynomial(q, -0x1.7549e5932d471p-6, 0x1.702194d06e036p-6, -0x1.4fd32ea4ccd8ep-7, 0x1.3d7aed1e797f4p-8,
                        -0x1.3e69ecd9698cep-9, 0x1.6106109823d87p-10, -0x1.bc315918de0a1p-11, 0x1.1a9c153846f67p-11,
                        -0x1.ab0d1de6e5287p-13, -0x1.51882dbd09037p-13, 0x1.4e174e6614f9p-12, -0x1.986dc429a8ed5p-14,
                        -0x1.c1fc0d6495c5cp-13, 0x1.319803260c188p-13, 0x1.570f3b6d6a06fp-13, -0x1.074a9342feb12p-13,
                        -0x1.529342f294bd9p-13, 0x1.3a8df420a155ep-14, 0x1.742b9b2953f82p-13, -0x1.38984202e1916p-19,
                        -0x1.825b0e2e5f838p-13, -0x1.40f79a60de18ap-14, 0x1.59b9cd8760ebdp-13, 0x1.154efe2b6cfe7p-13,
                        -0x1.fa45d5c6fd4dbp-14, -0x1.275d9a92d15b2p-13, 0x1.22e658b97c6acp-14, 0x1.bcded74e0b6d8p-14,
                        -0x1.f48d53bb66ef1p-16, -0x1.dcdde0c80db47p-15, 0x1.2d62e6cd27b2bp-17, 0x1.5bf4b67fce71bp-16,
                        -0x1.c2fe8d487ecf3p-20, -0x1.36974d9fc6ee4p-18, 0x1.3a5a6c55e7307p-23, 0x1.00267003d7bdfp-21);
  }
  const auto is_small = magnitude < 3;
  const V clamped = min_lanes(V(0x1p60), magnitude);
  return multiply_by_exp(select(is_small, series, (excess + 0.40625) / sqrt(clamped)),
                         {select(is_small, 0, magnitude) - shift, 0});
}

}  // namespace approx

/// Returns i0(x) * e^-shift, which stays finite for a large x if `shift` is close to x.
template <class T, int N>
TENSOR_LANE Vec<T, N> exp_scaled_i0(Vec<T, N> x, VecArg<T, N> shift) {
  return approx::bessel<0>(x, shift);
}

template <class T, int N>
TENSOR_LANE Vec<T, N> i0(Vec<T, N> x) {
  return exp_scaled_i0(x, 0);
}

/// The derivative of i0.
template <class T, int N>
TENSOR_LANE Vec<T, N> i1(Vec<T, N> x) {
  return copysign(approx::bessel<1>(x, 0), x);
}

}  // namespace tensor::lane::inline TENSOR_ISA
