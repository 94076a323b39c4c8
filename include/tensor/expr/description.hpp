// The constexpr metadata of an op. Its functions, methods, errors, bindings and row in the reference are all generated
// from it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "tensor/core/promotion.hpp"

namespace tensor {

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<ScalarType> types) {
    for (const ScalarType type : types) bits_ |= 1U << static_cast<unsigned>(type);
  }
  constexpr bool contains(ScalarType type) const { return (bits_ >> static_cast<unsigned>(type) & 1U) != 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }
  bool operator==(const TypeSet&) const = default;

 private:
  unsigned bits_ = 0;
};

inline constexpr TypeSet kBoolTypes{kBool};
inline constexpr TypeSet kIntegerTypes{kUInt8, kUInt16, kUInt32, kUInt64, kInt8, kInt16, kInt32, kInt64};
inline constexpr TypeSet kFloatTypes{kFloat16, kBFloat16, kFloat32, kFloat64};
inline constexpr TypeSet kComplexTypes{kComplex64, kComplex128};
inline constexpr TypeSet kRealNumberTypes = kIntegerTypes | kFloatTypes;
inline constexpr TypeSet kRealTypes = kBoolTypes | kRealNumberTypes;
inline constexpr TypeSet kInexactTypes = kFloatTypes | kComplexTypes;
inline constexpr TypeSet kNumberTypes = kRealNumberTypes | kComplexTypes;
inline constexpr TypeSet kAllTypes = kBoolTypes | kNumberTypes;

/// How an op's compute type is derived from its operands' common type.
enum class Promotion : std::uint8_t {
  Common,
  ToFloat,      ///< bool and the integers become float32
  BoolToInt64,  ///< bool becomes int64
  ToInt64,      ///< bool and the integers become int64
};

/// How an op's result type is derived from its compute type.
enum class Result : std::uint8_t {
  Computed,
  Real,     ///< the type of its parts, if it is complex
  Complex,  ///< the complex type with parts of the compute type
  Boolean,
};

/// How a C++ scalar operand is converted.
enum class Scalars : std::uint8_t {
  Rounded,     ///< rounded to the compute type; an integer that is out of range is an error
  Arithmetic,  ///< kept as float if the compute type is a half type; an integer wraps
  Compared,    ///< compared exactly with an integer tensor, and otherwise rounded
};

/// How an op with a floating-point or complex result is differentiated.
enum class Derivative : std::uint8_t {
  /// By its static `derivative<I>(d, result, arguments...)`, which returns the result's tangent if argument I has the
  /// tangent `d`. `derivative_with_scalar_operands` is PyTorch's separate rule, if any, for when only argument 0 is a
  /// tensor.
  Explicit,
  Zero,  ///< the result is piecewise constant
  None,
};

/// How an argument takes part in promotion, and what the op's body receives for it.
enum class Role : std::uint8_t {
  Operand,    ///< promotes with the other operands
  Divisor,    ///< an operand in which an integer 0 is an error
  Value,      ///< a tensor or scalar that is cast to the compute type, and does not affect promotion
  Truth,      ///< any dtype, received as a mask of the nonzero elements
  Condition,  ///< bool only, received as a mask
  Parameter,  ///< a real scalar that does not affect promotion; kept as float if the compute type is a half type
  Factor,     ///< a parameter that may also be complex, if the operands are
  Setting,    ///< a count, flag or choice, received as an int
};

constexpr bool is_promoting_role(Role role) { return role == Role::Operand || role == Role::Divisor; }
constexpr bool is_mask_role(Role role) { return role == Role::Truth || role == Role::Condition; }
constexpr bool is_tensor_role(Role role) { return role < Role::Parameter; }

struct Argument {
  std::string_view name{};
  Role role = Role::Operand;
  /// It may be omitted or be `std::nullopt`. The body then receives `default_value`, or `Absent` if there is none.
  bool is_optional = false;
  bool has_default = false;
  double default_value = 0;
  /// For a setting that is an enum: PyTorch's strings for its values, in order, separated by spaces.
  std::string_view choices{};

  constexpr Argument() = default;
  constexpr Argument(const char* argument_name, Role argument_role = Role::Operand)
      : name(argument_name), role(argument_role) {}

  constexpr Argument optional() const {
    Argument argument = *this;
    argument.is_optional = true;
    return argument;
  }
  constexpr Argument with_default(double value) const {
    Argument argument = optional();
    argument.has_default = true;
    argument.default_value = value;
    return argument;
  }

  /// The first of the space-separated `choice_names` is the default.
  constexpr Argument with_choices(std::string_view choice_names) const {
    Argument argument = with_default(0);
    argument.choices = choice_names;
    return argument;
  }
};

class Arguments {
 public:
  static constexpr int kMaxCount = 5;

  constexpr Arguments() = default;
  constexpr Arguments(std::initializer_list<Argument> arguments) {
    for (const Argument& argument : arguments) items_[count_++] = argument;
  }

  constexpr int size() const { return count_; }
  constexpr const Argument* begin() const { return items_; }
  constexpr const Argument* end() const { return items_ + count_; }
  /// Returns a plain operand if `i` >= size(), which lets a user-defined op accept any number of operands.
  constexpr Argument operator[](int i) const { return i < count_ ? items_[i] : Argument(); }
  constexpr int count_required() const {
    int count = 0;
    for (const Argument& argument : *this) count += argument.is_optional ? 0 : 1;
    return count;
  }

 private:
  Argument items_[kMaxCount]{};
  int count_ = 0;
};

/// Besides `apply`, an op may have a static `check`, which receives a call's arguments and throws if they are invalid.
struct Description {
  /// PyTorch's name.
  std::string_view name;
  /// What the op computes, for the reference and for docstrings.
  std::string_view summary{};
  Arguments arguments{"input"};
  /// The supported common types of the operands.
  TypeSet accepts = kAllTypes;
  Promotion promotion = Promotion::Common;
  Result result = Result::Computed;
  Scalars scalars = Scalars::Rounded;
  /// The approximate cycle count per register of floats. It determines when to use threads.
  int cost = 1;
  /// The body's first argument is the result's `Dtype`, since the lane type does not identify bool or the half types.
  bool takes_dtype = false;
  /// The result is always a value of the operands' type, so the half types need no rounding after it.
  bool is_exact = false;
  /// At least one of the optional arguments is required.
  bool requires_optional_argument = false;
  Derivative derivative = Derivative::Explicit;

  constexpr ScalarType computed_type(ScalarType common) const {
    const bool is_bool = common == ScalarType::Bool;
    const bool is_integer_or_bool = is_bool || detail::is_integral(common);
    if (promotion == Promotion::ToFloat && is_integer_or_bool) return ScalarType::Float32;
    if (promotion == Promotion::ToInt64 && is_integer_or_bool) return ScalarType::Int64;
    return promotion == Promotion::BoolToInt64 && is_bool ? ScalarType::Int64 : common;
  }

  constexpr ScalarType result_type(ScalarType common) const {
    if (result == Result::Boolean) return ScalarType::Bool;
    if (result == Result::Complex) return promote_types(computed_type(common), ScalarType::Complex64);
    return result == Result::Real ? detail::real_type(computed_type(common)) : computed_type(common);
  }
};

/// Describes a unary function whose result is floating-point even for integer inputs.
constexpr Description describe_float_function(std::string_view name, std::string_view summary, TypeSet accepts,
                                              int cost) {
  return {.name = name, .summary = summary, .accepts = accepts, .promotion = Promotion::ToFloat, .cost = cost};
}

/// The value that an op's body receives for an omitted optional argument.
struct Absent {};

template <class T>
inline constexpr bool kIsAbsent = std::is_same_v<T, Absent>;

}  // namespace tensor

/// The static_assert message for a dtype that op `name` does not support.
#define TENSOR_UNSUPPORTED_DTYPE(name) "tensor: " #name " does not support this dtype; convert it with to(dtype)."
