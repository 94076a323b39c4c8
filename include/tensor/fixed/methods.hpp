// The methods of Fixed values.
#pragma once

#include "tensor/fixed/algebra.hpp"

#define TENSOR_FIXED_CONST_METHOD(name)                           \
  template <class... A>                                           \
  TENSOR_FIXED auto name(const A&... a) const {                   \
    return ::tensor::name(static_cast<const Self&>(*this), a...); \
  }
#define TENSOR_FIXED_MEMBERS(Op, name, forms) TENSOR_FIXED_MEMBER_##forms(name)
#define TENSOR_FIXED_MEMBER_FUNCTION(name)
#define TENSOR_FIXED_MEMBER_IN_PLACE_FUNCTION(name)
#define TENSOR_FIXED_MEMBER_METHOD(name) TENSOR_FIXED_CONST_METHOD(name)
#define TENSOR_FIXED_MEMBER_IN_PLACE(name)                     \
  TENSOR_FIXED_CONST_METHOD(name)                              \
  template <class... A>                                        \
  TENSOR_FIXED Self& name##_(const A&... a) & {                \
    return ::tensor::name##_(static_cast<Self&>(*this), a...); \
  }
#define TENSOR_FIXED_REDUCER(name, Reduction, Step)                     \
  template <int ReducedDim = kAllDimensions>                            \
  TENSOR_FIXED auto name() const {                                      \
    return ::tensor::name<ReducedDim>(static_cast<const Self&>(*this)); \
  }

namespace tensor {

template <class Self>
class detail::FixedMethods {
 public:
  TENSOR_TOP_LEVEL_OPS(TENSOR_FIXED_MEMBERS)
  TENSOR_FIXED_REDUCTIONS(TENSOR_FIXED_REDUCER)
  TENSOR_FIXED_CONST_METHOD(to)
  TENSOR_FIXED_CONST_METHOD(argmax)
  TENSOR_FIXED_CONST_METHOD(argmin)
  TENSOR_FIXED_CONST_METHOD(norm)
  TENSOR_FIXED_CONST_METHOD(equal)
  TENSOR_FIXED_CONST_METHOD(allclose)
  TENSOR_FIXED_CONST_METHOD(t)
  TENSOR_FIXED_CONST_METHOD(matmul)
  TENSOR_FIXED_CONST_METHOD(mm)
  TENSOR_FIXED_CONST_METHOD(mv)
  TENSOR_FIXED_CONST_METHOD(dot)
  TENSOR_FIXED_CONST_METHOD(outer)
  TENSOR_FIXED_CONST_METHOD(cross)
  TENSOR_FIXED_CONST_METHOD(diagonal)
  TENSOR_FIXED_CONST_METHOD(trace)
  TENSOR_FIXED_CONST_METHOD(det)
};

}  // namespace tensor
