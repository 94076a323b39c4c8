// Element types: their run-time enum, their compile-time tags, and the conversions between them.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tensor/core/half.hpp"

// clang-format off
#define TENSOR_ELEMENT_TYPES(TYPE)                   \
  TYPE(Bool, bool, "bool")                           \
  TYPE(UInt8, std::uint8_t, "uint8")                 \
  TYPE(UInt16, std::uint16_t, "uint16")              \
  TYPE(UInt32, std::uint32_t, "uint32")              \
  TYPE(UInt64, std::uint64_t, "uint64")              \
  TYPE(Int8, std::int8_t, "int8")                    \
  TYPE(Int16, std::int16_t, "int16")                 \
  TYPE(Int32, std::int32_t, "int32")                 \
  TYPE(Int64, std::int64_t, "int64")                 \
  TYPE(Float16, Half, "float16")                     \
  TYPE(BFloat16, BFloat16, "bfloat16")               \
  TYPE(Float32, float, "float32")                    \
  TYPE(Float64, double, "float64")                   \
  TYPE(Complex64, std::complex<float>, "complex64")  \
  TYPE(Complex128, std::complex<double>, "complex128")
// clang-format on

namespace tensor {

/// An element type at run time. `Undefined` stands for "no such type", as when two types have no common one.
enum class ScalarType : std::uint8_t {
#define TENSOR_ENUMERATOR(Name, Type, text) Name,
  TENSOR_ELEMENT_TYPES(TENSOR_ENUMERATOR) Undefined
#undef TENSOR_ENUMERATOR
};

constexpr const char* name_of(ScalarType type) {
#define TENSOR_NAME(Name, Type, text) text,
  constexpr const char* kNames[] = {TENSOR_ELEMENT_TYPES(TENSOR_NAME) "undefined"};
#undef TENSOR_NAME
  return kNames[static_cast<int>(type)];
}

constexpr std::size_t element_size(ScalarType type) {
#define TENSOR_SIZE(Name, Type, text) sizeof(Type),
  constexpr std::size_t kSizes[] = {TENSOR_ELEMENT_TYPES(TENSOR_SIZE) 0};
#undef TENSOR_SIZE
  return kSizes[static_cast<int>(type)];
}

constexpr bool is_floating_point(ScalarType type) { return type >= ScalarType::Float16 && type <= ScalarType::Float64; }
constexpr bool is_complex(ScalarType type) { return type == ScalarType::Complex64 || type == ScalarType::Complex128; }

namespace detail {

constexpr bool is_unsigned(ScalarType type) { return type >= ScalarType::UInt8 && type <= ScalarType::UInt64; }
/// True for the integer types; bool is not one of them.
constexpr bool is_integral(ScalarType type) { return type >= ScalarType::UInt8 && type <= ScalarType::Int64; }

template <ScalarType>
struct TypeOf {
  using type = void;
};
#define TENSOR_TYPE_OF(Name, Type, text) \
  template <>                            \
  struct TypeOf<ScalarType::Name> {      \
    using type = Type;                   \
  };
TENSOR_ELEMENT_TYPES(TENSOR_TYPE_OF)
#undef TENSOR_TYPE_OF

constexpr ScalarType integer_type(std::size_t bytes, bool is_signed) {
  const int rank = bytes == 1 ? 0 : bytes == 2 ? 1 : bytes == 4 ? 2 : 3;
  return static_cast<ScalarType>(static_cast<int>(is_signed ? ScalarType::Int8 : ScalarType::UInt8) + rank);
}

template <class T>
constexpr ScalarType find_scalar_type() {
#define TENSOR_MATCH(Name, Type, text) \
  if constexpr (std::is_same_v<T, Type>) return ScalarType::Name;
  TENSOR_ELEMENT_TYPES(TENSOR_MATCH)
#undef TENSOR_MATCH
  // `long long` and `char` are distinct types with the representation of a listed one.
  if constexpr (std::is_integral_v<T>)
    return sizeof(T) <= 8 ? integer_type(sizeof(T), T(-1) < T(1)) : ScalarType::Undefined;
  return ScalarType::Undefined;
}

}  // namespace detail

template <class T>
inline constexpr ScalarType scalar_type_of = detail::find_scalar_type<std::remove_cvref_t<T>>();

template <ScalarType Type>
using TypeOf = typename detail::TypeOf<Type>::type;

/// A type that a tensor can hold, and that an op accepts as a scalar.
template <class T>
concept Element = scalar_type_of<T> != ScalarType::Undefined;

/// An element type at compile time, as an argument: `zeros({3}, kFloat64)`.
template <class T>
struct Dtype {
  using type = T;
  constexpr operator ScalarType() const { return scalar_type_of<T>; }
};

#define TENSOR_TAG(Name, Type, text) TENSOR_TAG_OBJECT Dtype<Type> k##Name{};
TENSOR_ELEMENT_TYPES(TENSOR_TAG)
#undef TENSOR_TAG

template <class T, class U>
constexpr bool operator==(Dtype<T>, Dtype<U>) {
  return scalar_type_of<T> == scalar_type_of<U>;
}

namespace detail {

/// The listed type with the representation of T, without const. Kernels are instantiated only for these.
template <class T>
using Canonical = tensor::TypeOf<scalar_type_of<T>>;

template <std::size_t Bytes>
using SignedOfSize = tensor::TypeOf<integer_type(Bytes, true)>;
template <std::size_t Bytes>
using UnsignedOfSize = tensor::TypeOf<integer_type(Bytes, false)>;

template <class T, class... Listed>
inline constexpr bool kIsOneOf = (std::is_same_v<T, Listed> || ...);

template <class T>
inline constexpr bool kIsBool = std::is_same_v<T, bool>;
template <class T>
inline constexpr bool kIsInteger = is_integral(scalar_type_of<T>);
template <class T>
inline constexpr bool kIsFloating = is_floating_point(scalar_type_of<T>);
template <class T>
inline constexpr bool kIsComplex = is_complex(scalar_type_of<T>);
template <class T>
inline constexpr bool kIsReducedFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

/// The type of each part of a complex number, and any other type unchanged.
constexpr ScalarType real_type(ScalarType type) {
  return type == ScalarType::Complex64    ? ScalarType::Float32
         : type == ScalarType::Complex128 ? ScalarType::Float64
                                          : type;
}
template <class T>
using RealOf = tensor::TypeOf<real_type(scalar_type_of<T>)>;

/// The type in which arithmetic on T is computed.
template <class T>
using MathType = std::conditional_t<kIsReducedFloat<T>, float, T>;

}  // namespace detail
}  // namespace tensor
