// Registers ops for the robustness tests. A case requests its operands by shape, and driver.cpp chooses their layout
// and values.
#pragma once

#include <complex>
#include <functional>
#include <string>
#include <tensor/tensor.hpp>
#include <tuple>
#include <vector>

namespace robustness {

using namespace tensor;

enum class OperandKind : std::uint8_t {
  Signed,
  UnitInterval,
  Written,
  PositiveDefinite,
  Complex,
  Index,
  SmallInteger,
  Boolean
};

/// The operands of one run. A later run of the same case receives the same ones, in the order of its requests.
class Operands {
 public:
  /// Sizes for a case to build its shapes from. Any of them may be 0 or 1.
  std::int64_t n = 0, m = 0, k = 0;

  template <class T>
  Tensor<T> get(OperandKind kind, const Shape& sizes, std::int64_t bound = 0) {
    return Tensor<T>(get_next_operand(scalar_type_of<T>, kind, sizes, bound));
  }

  /// Returns a destination with the shape and dtype of `result`. It may overlap an operand of the case.
  template <class X>
  auto make_output_like(const X& result) {
    return Tensor<typename X::value_type>(make_destination(X::scalar_type(), result.sizes()));
  }

  virtual ~Operands() = default;

 private:
  virtual detail::Handle get_next_operand(ScalarType type, OperandKind kind, const Shape& sizes,
                                          std::int64_t bound) = 0;
  virtual detail::Handle make_destination(ScalarType type, const Shape& sizes) = 0;
};

/// A case's results, flattened: each tensor's rank, sizes and elements.
struct Results {
  std::vector<double> numbers;
  void add(const detail::View& view, ScalarType type);
};

/// Converts to any type, to detect the number of members of an aggregate.
struct AnyConvertible {
  template <class T>
  operator T() const;
};

template <class X>
void collect_results(Results& results, const X& x) {
  const auto collect_all = [&](const auto&... parts) { (collect_results(results, parts), ...); };
  if constexpr (TensorLike<X>) {
    results.add(Tensor(x).handle(), X::scalar_type());
  } else if constexpr (Element<X>) {
    results.numbers.push_back(static_cast<double>(x));
  } else if constexpr (requires { x._nnz(); }) {
    collect_all(to_dense(x));
  } else if constexpr (requires { x.levels(); }) {
    collect_all(dequantize(x));
  } else if constexpr (requires { x.offsets(); }) {
    collect_all(x.values());
  } else if constexpr (requires { x.has_value(); }) {
    if (x) collect_all(*x);
  } else if constexpr (requires { x.begin(); }) {
    for (const auto& item : x) collect_all(item);
  } else if constexpr (requires { std::tuple_size<X>::value; }) {
    std::apply(collect_all, x);
  } else if constexpr (requires { X{AnyConvertible(), AnyConvertible(), AnyConvertible(), AnyConvertible()}; }) {
    const auto& [a, b, c, d] = x;
    collect_all(a, b, c, d);
  } else if constexpr (requires { X{AnyConvertible(), AnyConvertible(), AnyConvertible()}; }) {
    const auto& [a, b, c] = x;
    collect_all(a, b, c);
  } else {
    const auto& [a, b] = x;
    collect_all(a, b);
  }
}

struct Case {
  std::string name;

  std::function<void(Operands&, Results&)> run;
  /// Its result may depend on the operands' strides, as that of `view` does, or on the global generator.
  bool depends_on_strides = false, is_random = false;
};

std::vector<Case>& get_cases();

/// Calls `register_cases` during static initialization.
struct CaseRegistrar {
  explicit CaseRegistrar(void (*register_cases)()) { register_cases(); }
};

}  // namespace robustness

// Operands, in order: floats of both signs, floats in (0, 1), floats that the op writes, a positive definite matrix,
// complex numbers, indices below `bound`, small int32s and bools.
#define F(...) operands.get<float>(robustness::OperandKind::Signed, {__VA_ARGS__})
#define P(...) operands.get<float>(robustness::OperandKind::UnitInterval, {__VA_ARGS__})
#define W(...) operands.get<float>(robustness::OperandKind::Written, {__VA_ARGS__})
#define D(size) operands.get<float>(robustness::OperandKind::PositiveDefinite, {size, size})
#define Z(...) operands.get<std::complex<float>>(robustness::OperandKind::Complex, {__VA_ARGS__})
#define K(bound, ...) operands.get<std::int64_t>(robustness::OperandKind::Index, {__VA_ARGS__}, bound)
#define N(...) operands.get<std::int32_t>(robustness::OperandKind::SmallInteger, {__VA_ARGS__})
#define B(...) operands.get<bool>(robustness::OperandKind::Boolean, {__VA_ARGS__})

#define ROBUSTNESS_CASE(name, depends_on_strides, is_random, ...)                            \
  robustness::get_cases().push_back(                                                         \
      {name,                                                                                 \
       []([[maybe_unused]] robustness::Operands& operands, robustness::Results& results) {   \
         [[maybe_unused]] const std::int64_t n = operands.n, m = operands.m, k = operands.k; \
         __VA_ARGS__;                                                                        \
       },                                                                                    \
       depends_on_strides, is_random})

#define OP(...) ROBUSTNESS_CASE(#__VA_ARGS__, false, false, robustness::collect_results(results, __VA_ARGS__))
#define STRIDED_OP(...) ROBUSTNESS_CASE(#__VA_ARGS__, true, false, robustness::collect_results(results, __VA_ARGS__))
#define RANDOM_OP(...) ROBUSTNESS_CASE(#__VA_ARGS__, false, true, robustness::collect_results(results, __VA_ARGS__))
/// Runs `name(arguments...)`, and then its out variant.
#define OUT_OP(name, ...)                                                                                       \
  ROBUSTNESS_CASE(#name "(" #__VA_ARGS__ ")", false, false, [&](const auto&... a) {                             \
    const tensor::Tensor op_result = name(a...);                                                                \
    robustness::collect_results(results,                                                                        \
                                std::tuple(op_result, name##_out(operands.make_output_like(op_result), a...))); \
  }(__VA_ARGS__))
