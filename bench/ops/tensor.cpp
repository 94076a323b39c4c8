// Every op, called from C++. `ops-tensor --list` prints each statement and its argument codes for the other workers:
//   t a tensor, w a one-element tensor, m a mask, n the length, s the shape (n,), r the square root of n, d the dtype,
// or a literal number.
#include <cmath>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <tensor/fft.hpp>
#include <tuple>

#include "harness/harness.hpp"

using namespace tensor;

namespace {

struct Inputs {
  bench::BenchmarkContext& context;
  float low, high;

  template <class T>
  Tensor<T> load_operand() const {
    const Tensor numbers = empty({context.n});
    context.read_operand(numbers.data_ptr(), context.n);
    if constexpr (std::is_same_v<T, bool>)
      return numbers > 1;
    else
      return ((numbers - 0.5F) * (high - low) + low).to(Dtype<T>());
  }
};

struct Case {
  std::string arguments;
  void (*run)(const Inputs&);
};

std::map<std::string, Case> cases;

void serve_without_result(bench::BenchmarkContext& context) {
  context.serve_floats([] { return nullptr; }, 0);
}

template <class Compute>
void time_pointwise(bench::BenchmarkContext& context, const Compute& compute) {
  const Tensor out = compute();
  context.add_variant("new", [&] { const Tensor result = compute(); });
  context.add_variant("out", [&] { out.copy_(compute()); });
  serve_without_result(context);
}

template <class Op, int Index>
constexpr const char* kArgumentCode =
    Op::description.arguments[Index].role == Role::Setting     ? "2"
    : Op::description.arguments[Index].role == Role::Condition ? "m"
    : Op::description.arguments[Index].is_optional             ? (Index == 1 ? "0.25" : "0.75")
    : Op::description.arguments[Index].role == Role::Parameter || Op::description.arguments[Index].role == Role::Value
        ? "0.5"
        : "t";

template <class Op, class T, int Index>
auto make_argument(const Inputs& inputs) {
  constexpr char kFirst = *kArgumentCode<Op, Index>;
  if constexpr (kFirst == 't')
    return inputs.load_operand<T>();
  else if constexpr (kFirst == 'm')
    return inputs.load_operand<bool>();
  else if constexpr (kFirst == '2')
    return 2;
  else
    return std::stod(kArgumentCode<Op, Index>);
}

template <class Op, class T, int... Index>
void add_pointwise(std::integer_sequence<int, Index...> /*indices*/) {
  if constexpr (Op::description.accepts.contains(scalar_type_of<T>)) {
    const auto run = [](const Inputs& inputs) {
      const std::tuple arguments{make_argument<Op, T, Index>(inputs)...};
      time_pointwise(inputs.context, [&] { return call<Op>(std::get<Index>(arguments)...); });
    };
    cases[std::string(Op::description.name) + ':' + name_of(scalar_type_of<T>)] = {
        ((' ' + std::string(kArgumentCode<Op, Index>)) + ...), run};
  }
}

/// An op that accepts no floats is timed on integers of the same size. conj_physical, the identity on real numbers, is
/// timed on complex ones.
template <class Op, class T>
void add_pointwise() {
  constexpr Description kOp = Op::description;
  using Integer =
      std::conditional_t<sizeof(T) == 8, std::int64_t, std::conditional_t<sizeof(T) == 4, std::int32_t, std::int16_t>>;
  using Complex = std::complex<std::conditional_t<sizeof(T) == 8, double, float>>;
  using Real = std::conditional_t<kOp.accepts.contains(kFloat32), T, Integer>;
  add_pointwise<Op, std::conditional_t<kOp.name == "conj_physical", Complex, Real>>(
      std::make_integer_sequence<int, kOp.requires_optional_argument ? kOp.arguments.size()
                                                                     : kOp.arguments.count_required()>());
}

template <class T>
void add_cases() {
#define ADD_POINTWISE(Op, name, forms) add_pointwise<ops::Op, T>();
  TENSOR_POINTWISE_OPS(ADD_POINTWISE)

  static constexpr Dtype<T> d;
#define ADD(name, arguments, ...)                                                               \
  cases[#name ":" + std::string(name_of(d))] = {                                                \
    " " arguments,                                                                              \
    [](const Inputs& inputs) {                                                                  \
      [[maybe_unused]] const Tensor t = inputs.load_operand<T>(), u = inputs.load_operand<T>(); \
      [[maybe_unused]] const std::int64_t n = inputs.context.n, r = std::llround(std::sqrt(n)); \
      inputs.context.add_variant("new", [&] { return Tensor(__VA_ARGS__); });                   \
      serve_without_result(inputs.context);                                                     \
    }                                                                                           \
  }
  ADD(glu, "t", glu(t));
  ADD(prelu, "t w", prelu(t, u.slice(0, 0, 1)));
  ADD(empty, "s d", tensor::empty({n}, d));
  ADD(zeros, "s d", zeros({n}, d));
  ADD(ones, "s d", ones({n}, d));
  ADD(full, "s 0.5 d", full({n}, 0.5, d));
  ADD(zeros_like, "t", zeros_like(t));
  ADD(arange, "n d", arange(n, d));
  ADD(range, "1 n d", range(1, n, d));
  ADD(linspace, "0 1 n d", linspace(0, 1, n, d));
  ADD(logspace, "0 1 n d", logspace(0, 1, n, d));
  ADD(eye, "r d", eye(r, d));
  ADD(bartlett_window, "n d", bartlett_window(n, d));
  ADD(blackman_window, "n d", blackman_window(n, d));
  ADD(hamming_window, "n d", hamming_window(n, d));
  ADD(hann_window, "n d", hann_window(n, d));
  ADD(kaiser_window, "n d", kaiser_window(n, d));
  ADD(fft.fftfreq, "n d", fft::fftfreq(n, d));
  ADD(fft.rfftfreq, "n d", fft::rfftfreq(n, d));
  ADD(clone, "t", clone(t));
  ADD(copy_, "t t", t.copy_(u));
  ADD(fill_, "t 0.5", t.fill_(0.5));
  ADD(zero_, "t", t.zero_());
  if constexpr (std::is_same_v<T, double>) {
    ADD(tril_indices, "r r", tril_indices(r, r));
    ADD(triu_indices, "r r", triu_indices(r, r));
  }
}

}  // namespace

int main(int argc, char** /*argv*/) {
  add_cases<float>();
  add_cases<double>();
  add_cases<BFloat16>();
  if (argc > 1) {
    for (const auto& [name, benchmark_case] : cases) std::cout << name << benchmark_case.arguments << '\n';
    return 0;
  }
  // A statement is "op:dtype,low,high,arguments...".
  return bench::run_worker_loop([](const std::string& statement, bench::BenchmarkContext& context) {
    std::istringstream fields(statement);
    std::string name;
    Inputs inputs{context, 0, 0};
    char comma = 0;
    std::getline(fields, name, ',') >> inputs.low >> comma >> inputs.high;
    cases.at(name).run(inputs);
  });
}
