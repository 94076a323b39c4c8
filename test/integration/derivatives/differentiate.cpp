// Usage: differentiate DIRECTORY. For each differentiable pointwise op and dtype, reads its arguments from DIRECTORY
// and writes its tangent and gradients there. Scalar parameter i is 0.75 * i, and Role::Setting parameters are 1.
#include <string>
#include <tensor/autodiff.hpp>
#include <tensor/io.hpp>

using namespace tensor;

namespace {

std::string data_directory;

template <class Op, int I, class Inputs, class Mask>
auto get_argument([[maybe_unused]] const Inputs& inputs, [[maybe_unused]] const Mask& mask) {
  constexpr Argument kArgument = Op::description.arguments[I];
  if constexpr (!kArgument.choices.empty())
    return Approximate::Tanh;
  else if constexpr (kArgument.role == Role::Setting)
    return 1;
  else if constexpr (!is_tensor_role(kArgument.role))
    return 0.75 * I;
  else if constexpr (is_mask_role(kArgument.role))
    return mask;
  else if constexpr (kArgument.role == Role::Value)
    return 0.75;
  else
    return std::get<I>(inputs);
}

template <class T, class F>
void differentiate(const std::string& name, const F& f) {
  const auto get_path = [&](const std::string& suffix) {
    return data_directory + '/' + name_of(scalar_type_of<T>) + '-' + suffix + ".npy";
  };
  const Tensor x = load_npy<T>(get_path("inputs")), dx = load_npy<T>(get_path("tangents"));
  const auto [output, tangent] = jvp(f, std::tuple(x[0], x[1], x[2]), std::tuple(dx[0], dx[1], dx[2]));
  save_npy(get_path(name + "-jvp"), tangent);
  const auto [a, b, c] = vjp(f, x[0], x[1], x[2]).pullback(dx[3]);
  save_npy(get_path(name + "-vjp"), stack({a, b, c}));
}

template <class Op, class T, class Call>
void differentiate_op(const Call& call) {
  constexpr Description kOp = Op::description;
  if constexpr (kOp.accepts.contains(scalar_type_of<T>) && kOp.result != Result::Boolean &&
                kOp.derivative != Derivative::None) {
    const Tensor mask = load_npy<bool>(data_directory + "/mask.npy");
    differentiate<T>(std::string(kOp.name), [&](const auto&... inputs) {
      return [&]<int... I>(std::integer_sequence<int, I...>) {
        return call(get_argument<Op, I>(std::tie(inputs...), mask)...);
      }(std::make_integer_sequence<int, Op::description.arguments.size()>());
    });
  }
}

template <class T>
void differentiate_all() {
  using namespace special;
#define DIFFERENTIATE_OP(Op, name, forms) differentiate_op<ops::Op, T>([](const auto&... a) { return name(a...); });
  TENSOR_POINTWISE_OPS(DIFFERENTIATE_OP)
  differentiate<T>("chain",
                   [](const auto& a, const auto& b, const auto& c) { return abs(a * conj(b)) * sin(c) + angle(c); });
  if constexpr (!is_complex(scalar_type_of<T>)) {
    differentiate<T>("exact_gelu", [](const auto& a, const auto&...) { return gelu(a); });
    differentiate<T>("plain_logit", [](const auto& a, const auto&...) { return logit(a); });
    differentiate<T>("narrow_logit", [](const auto& a, const auto&...) { return logit(a, 0.2); });
    differentiate<T>("scalar_clamps", [](const auto& a, const auto& b, const auto& c) {
      return clamp(a, -1, 1) + clamp_min(b, 0) + clamp_max(c, 0);
    });
    differentiate<T>("cube", [](const auto& a, const auto& b, const auto&...) { return pow(a, 3) + pow(2, b); });
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  data_directory = argv[1];
#ifndef ELEMENT
#define ELEMENT float
#endif
  differentiate_all<ELEMENT>();
}
