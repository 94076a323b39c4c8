// Bitwise and logical ops.
#pragma once

#include "tensor/expr/description.hpp"
#include "tensor/lane/integer.hpp"

namespace tensor::ops::inline TENSOR_ISA {

struct BitwiseAnd {
  static constexpr Description description{.name = "bitwise_and",
                                           .summary = "input & other",
                                           .arguments = {"input", "other"},
                                           .accepts = kBoolTypes | kIntegerTypes,
                                           .scalars = Scalars::Arithmetic};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return x & y;
  }
};

struct BitwiseOr {
  static constexpr Description description{.name = "bitwise_or",
                                           .summary = "input | other",
                                           .arguments = {"input", "other"},
                                           .accepts = kBoolTypes | kIntegerTypes,
                                           .scalars = Scalars::Arithmetic};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return x | y;
  }
};

struct BitwiseXor {
  static constexpr Description description{.name = "bitwise_xor",
                                           .summary = "input ^ other",
                                           .arguments = {"input", "other"},
                                           .accepts = kBoolTypes | kIntegerTypes,
                                           .scalars = Scalars::Arithmetic};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return x ^ y;
  }
};

struct BitwiseNot {
  static constexpr Description description{
      .name = "bitwise_not", .summary = "~input", .accepts = kBoolTypes | kIntegerTypes, .takes_dtype = true};
  template <class T, class V>
  TENSOR_LANE static V apply(Dtype<T> /*dtype*/, V x) {
    return detail::kIsBool<T> ? x ^ 1 : ~x;
  }
};

struct BitwiseLeftShift {
  static constexpr Description description{.name = "bitwise_left_shift",
                                           .summary = "input << other, and 0 where other is negative or too large",
                                           .arguments = {"input", "other"},
                                           .accepts = kIntegerTypes,
                                           .cost = 3};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::shift_left(x, y);
  }
};

struct BitwiseRightShift {
  static constexpr Description description{
      .name = "bitwise_right_shift",
      .summary = "input >> other, and the sign fill where other is negative or too large",
      .arguments = {"input", "other"},
      .accepts = kIntegerTypes,
      .cost = 3};
  template <class V>
  TENSOR_LANE static V apply(V x, V y) {
    return lane::shift_right(x, y);
  }
};

struct LogicalAnd {
  static constexpr Description description{.name = "logical_and",
                                           .summary = "Whether both are nonzero",
                                           .arguments = {{"input", Role::Truth}, {"other", Role::Truth}},
                                           .result = Result::Boolean};
  template <class M>
  TENSOR_LANE static M apply(M x, M y) {
    return x & y;
  }
};

struct LogicalOr {
  static constexpr Description description{.name = "logical_or",
                                           .summary = "Whether either is nonzero",
                                           .arguments = {{"input", Role::Truth}, {"other", Role::Truth}},
                                           .result = Result::Boolean};
  template <class M>
  TENSOR_LANE static M apply(M x, M y) {
    return x | y;
  }
};

struct LogicalXor {
  static constexpr Description description{.name = "logical_xor",
                                           .summary = "Whether exactly one is zero",
                                           .arguments = {{"input", Role::Truth}, {"other", Role::Truth}},
                                           .result = Result::Boolean};
  template <class M>
  TENSOR_LANE static M apply(M x, M y) {
    return x ^ y;
  }
};

struct LogicalNot {
  static constexpr Description description{.name = "logical_not",
                                           .summary = "Whether input is zero",
                                           .arguments = {{"input", Role::Truth}},
                                           .result = Result::Boolean};
  template <class M>
  TENSOR_LANE static M apply(M x) {
    return !x;
  }
};

}  // namespace tensor::ops::inline TENSOR_ISA

#define TENSOR_LOGIC_OPS(OP)                           \
  OP(BitwiseAnd, bitwise_and, IN_PLACE)                \
  OP(BitwiseOr, bitwise_or, IN_PLACE)                  \
  OP(BitwiseXor, bitwise_xor, IN_PLACE)                \
  OP(BitwiseNot, bitwise_not, IN_PLACE)                \
  OP(BitwiseLeftShift, bitwise_left_shift, IN_PLACE)   \
  OP(BitwiseRightShift, bitwise_right_shift, IN_PLACE) \
  OP(LogicalAnd, logical_and, IN_PLACE)                \
  OP(LogicalOr, logical_or, IN_PLACE)                  \
  OP(LogicalXor, logical_xor, IN_PLACE)                \
  OP(LogicalNot, logical_not, IN_PLACE)
