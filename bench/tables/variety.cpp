// One op of each engine and interface, on every category of dtype and layout. A statement name is "op/dtype,layout".
#include "tables/table.hpp"

using namespace table;

namespace {

/// As in from_python.py.
template <class T>
Tensor<T> load_next_operand(bench::BenchmarkContext& context) {
  const Tensor numbers = empty({context.n, context.n});
  context.read_operand(numbers.data_ptr(), numbers.numel());
  const Tensor x = (numbers * (detail::kIsInteger<T> ? 100 : 1)).to(Dtype<T>());
  const std::string layout = context.statement.substr(context.statement.find(',') + 1);
  if (layout == "transposed") return x.t();
  if (layout == "inner") return x.slice(1, 1, -2);
  return x.slice(1, {}, {}, layout == "step" ? 2 : 1);
}

/// `a` has the layout, and `b` is contiguous.
#define ADD_IN_LAYOUTS(name, torch, numpy, expression, ...)                             \
  for (const char* layout : {"plain", "transposed", "step", "inner"}) {                 \
    cases[name "/" + std::string(dtype) + "," + layout] = {                             \
        dtype, torch, numpy, [](bench::BenchmarkContext& context) {                     \
          [[maybe_unused]] const Tensor a = load_next_operand<T>(context),              \
                                        b = load_next_operand<T>(context).contiguous(); \
          run_case(context, [&] { return Tensor(expression); } __VA_ARGS__);            \
        }};                                                                             \
  }

// clang-format off
template <class T>
void add_dtype(const char* dtype) {
  ADD_IN_LAYOUTS("mul", "lib.mul(a, b); lib.mul(a, b, out=o)", "a * b; np.multiply(a, b, out=o)", mul(a, b), INTO(mul_out(o, a, b)))
  ADD_IN_LAYOUTS("eq", "a.eq(b)", "a == b", a.eq(b))
  ADD_IN_LAYOUTS("sum-all", "a.sum()", "a.sum()", a.sum())
  ADD_IN_LAYOUTS("sum-first", "a.sum(0)", "a.sum(0)", a.sum(0))
  ADD_IN_LAYOUTS("sum-last", "a.sum(1)", "a.sum(1)", a.sum(1))
  ADD_IN_LAYOUTS("cumsum", "a.cumsum(1)", "a.cumsum(1)", a.cumsum(1))
  ADD_IN_LAYOUTS("cat", "lib.cat([a, b])", "np.concatenate([a, b])", cat({a, b}))
  if constexpr (!detail::kIsInteger<T>) ADD_IN_LAYOUTS("exp", "a.exp()", "np.exp(a)", a.exp())
  if constexpr (!detail::kIsComplex<T>) {
    ADD_IN_LAYOUTS("clamp_min_", "b.clamp_min_(a)", "np.maximum(b, a, out=b)", b.clamp_min_(a))
    ADD_IN_LAYOUTS("to", "a.to(lib.int16)", "a.astype(np.int16)", a.to(kInt16))
    ADD_IN_LAYOUTS("amax", "a.amax(1)", "a.max(1)", a.amax(1))
    ADD_IN_LAYOUTS("argmax", "a.argmax(1)", "a.argmax(1)", a.argmax(1))
    ADD_IN_LAYOUTS("argsort", "a.argsort(dim=1, stable=True)", "a.argsort(1, stable=True)", a.argsort(1))
  }
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_dtype<std::uint8_t>("uint8");
  add_dtype<std::int32_t>("int32");
  add_dtype<std::int64_t>("int64");
  add_dtype<Half>("float16");
  add_dtype<float>("float32");
  add_dtype<double>("float64");
  add_dtype<std::complex<float>>("complex64");
  return run_main(argc > 1);
}
