// Every pointwise op, with the arguments that its description specifies.
#include "robustness/driver.hpp"

using namespace tensor;

namespace {

template <class Op, class T, int I>
auto make_argument([[maybe_unused]] robustness::Operands& operands) {
  constexpr Argument kArgument = Op::description.arguments[I];
  if constexpr (kArgument.is_optional && !is_tensor_role(kArgument.role))
    return std::nullopt;
  else if constexpr (!is_tensor_role(kArgument.role) || kArgument.role == Role::Value)
    return 2;
  else if constexpr (kArgument.role == Role::Condition)
    return B(operands.n, operands.m);
  else
    return operands.get<T>(
        std::is_integral_v<T> ? robustness::OperandKind::SmallInteger : robustness::OperandKind::Signed,
        {operands.n, operands.m});
}

template <class Op, class T>
void add_case(const auto& function, const auto& out_variant) {
  if constexpr (Op::description.accepts.contains(scalar_type_of<T>)) {
    const auto run = [=]<int... I>(robustness::Operands& operands, robustness::Results& results,
                                   std::integer_sequence<int, I...>) {
      const std::tuple arguments{make_argument<Op, T, I>(operands)...};
      const Tensor op_result = function(std::get<I>(arguments)...);
      robustness::collect_results(
          results, std::tuple(op_result, out_variant(operands.make_output_like(op_result), std::get<I>(arguments)...)));
    };
    robustness::get_cases().push_back(
        {std::string(Op::description.name) + ' ' + name_of(scalar_type_of<T>), [=](auto& operands, auto& results) {
           run(operands, results, std::make_integer_sequence<int, Op::description.arguments.size()>());
         }});
  }
}

template <class Op>
void add_cases(const auto& function, const auto& out_variant) {
  add_case<Op, float>(function, out_variant);
  if constexpr (Op::description.promotion != Promotion::ToFloat) add_case<Op, std::int16_t>(function, out_variant);
}

const robustness::CaseRegistrar kPointwise([] {
  using namespace special;
#define ADD(Op, name, forms)                                      \
  add_cases<ops::Op>([](const auto&... a) { return name(a...); }, \
                     [](const auto& out, const auto&... a) { return name##_out(out, a...); });
  TENSOR_POINTWISE_OPS(ADD)
  OUT_OP(prelu, F(n, m), F(m));
  OUT_OP(glu, F(n, 2 * m));
  OUT_OP(mul, Z(n, m), Z(m));
  OUT_OP(abs, Z(n, m));
  OUT_OP(add, F(n, 1).to(kBFloat16), N(k, 1, m));
  OP(W(n, m).addcmul_(F(n, m), F(n, 1)));
  OP(div(N(n, m), N(m), kTrunc));
});

}  // namespace
