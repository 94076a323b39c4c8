// Pointwise statements and factories. By default each op is built for one dtype that varies by op. With, for example,
// -DTENSOR_TEST_DTYPE=Float32, all ops are built for that dtype.
#include <sstream>

#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

namespace {

/// Each backend is within 4 ULP of the exact value, so they are within 8 of each other.
template <class T>
bool is_close(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a == b;
  } else if constexpr (detail::kIsComplex<T>) {
    const auto error_unit =
        std::max<typename T::value_type>(1, std::abs(b)) * std::numeric_limits<typename T::value_type>::epsilon();
    return (is_close(a.real(), b.real()) && is_close(a.imag(), b.imag())) || std::abs(a - b) <= 8 * error_unit;
  } else {
    const double x = a, y = b, ulp = std::numeric_limits<T>::epsilon();
    if (!std::isfinite(x) || !std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= (sizeof(T) == 2 ? 1 : 8) * ulp * std::max(1.0, std::abs(y));
  }
}

template <class T>
void check_agreement(const Tensor<T, Cuda>& on_gpu, const Tensor<T>& on_cpu) {
  REQUIRE(on_gpu.sizes() == on_cpu.sizes());
  CHECK(std::ranges::equal(get_values(on_gpu.to(kCPU)), get_values(on_cpu), is_close<T>));
}

/// Checks that `f` gives the same result on `arguments` as on GPU copies of their tensors.
template <class F, class... A>
void compare_cpu_and_gpu(F f, const A&... arguments) {
  const auto upload = []<class X>(const X& x) {
    if constexpr (TensorLike<X>)
      return x.to(kCUDA);
    else
      return x;
  };
  check_agreement(Tensor(f(upload(arguments)...)), Tensor(f(arguments...)));
}

template <class Op, class T, int Index>
auto make_argument(Random& random) {
  constexpr Role kRole = Op::description.arguments[Index].role;
  if constexpr (!Op::description.arguments[Index].choices.empty()) {
    return std::nullopt;
  } else if constexpr (!is_tensor_role(kRole) || kRole == Role::Value) {
    return 1;
  } else {
    auto x =
        random.draw_strided<std::conditional_t<is_mask_role(kRole), bool, T>>(Index == 1 ? Sizes{37} : Sizes{29, 37});
    if constexpr (kRole == Role::Divisor) {
      for (int i = 0; i < 37; ++i) x(i) = x(i) == T(0) ? T(1) : x(i);
    }
    return x;
  }
}

template <class Op, class T, int... Index>
void compare_op(std::integer_sequence<int, Index...>) {
  INFO(Op::description.name << " of " << name_of(scalar_type_of<T>));
  Random random(1);
  compare_cpu_and_gpu([](const auto&... all) { return call<Op>(all...); }, make_argument<Op, T, Index>(random)...);
}

constexpr int kDtypeCount = static_cast<int>(ScalarType::Undefined);

/// Returns the first dtype that `op` accepts, searching from `start` and wrapping around.
constexpr int find_accepted_dtype(const Description& op, int start) {
  while (!op.accepts.contains(static_cast<ScalarType>(start % kDtypeCount))) ++start;
  return start % kDtypeCount;
}

/// Selects one dtype per op, by a hash of its name.
constexpr bool is_tested(const Description& op, int dtype) {
#ifdef TENSOR_TEST_DTYPE
  return find_accepted_dtype(op, dtype) == dtype && dtype == static_cast<int>(ScalarType::TENSOR_TEST_DTYPE);
#else
  int hash = 0;
  for (const char letter : op.name) hash += letter;
  // An op that promotes to floating point has no integer code to test.
  return dtype == find_accepted_dtype(
                      op, op.promotion == Promotion::ToFloat ? static_cast<int>(ScalarType::Float16) + hash % 6 : hash);
#endif
}

template <class Op, int Dtype = 0>
void compare_dtypes() {
  if constexpr (is_tested(Op::description, Dtype)) {
    compare_op<Op, TypeOf<static_cast<ScalarType>(Dtype)>>(
        std::make_integer_sequence<int, Op::description.arguments.size()>());
  }
  if constexpr (Dtype + 1 < kDtypeCount) compare_dtypes<Op, Dtype + 1>();
}

struct ExpSquaredPlus {
  template <class V>
  TENSOR_HOST_DEVICE V operator()(V u, V v) const {
    const V t = lane::exp(u);
    return t * t + v;
  }
};

}  // namespace

TEST_CASE("every pointwise op agrees with the CPU") {
  skip_without_devices();
#define COMPARE(Op, name, forms) compare_dtypes<ops::Op>();
  TENSOR_POINTWISE_OPS(COMPARE)
#undef COMPARE
  compare_dtypes<ops::DivTrunc>();
  compare_dtypes<ops::Prelu>();
  compare_dtypes<ops::Glu>();
}

TEST_CASE("every dtype is filled, cast and read") {
  skip_without_devices();
  for (int type = 0; type < kDtypeCount; ++type) {
    CAPTURE(type);
    visit(static_cast<ScalarType>(type), []<class T>(Dtype<T> dtype) {
      const Tensor x = ones({37}, dtype, kCUDA);
      x.slice(0, 1, 3).copy_(zeros({2}, kCUDA));
      CHECK(x[0].item() == T(1));
      CHECK(x[2].item() == T(0));
      CHECK(get_values(x.to(kCPU, kFloat32).slice(0, 0, 4)) == Floats{1, 0, 0, 1});
    });
  }
}

TEST_CASE("separate ops are not contracted into an FMA") {
  skip_without_devices();
  const Tensor a = linspace(0.1, 9, 1001, kCUDA), b = a.clone();
  CHECK(get_values((a * a - b * b).to(kCPU)) == Floats(1001, 0));
}

TEST_CASE("a statement may have more than 2^31 elements") {
  skip_without_devices();
#ifdef TENSOR_EMULATOR
  SKIP("takes minutes on the emulator; grid.cpp runs some of its blocks");
#endif
  constexpr std::int64_t kRows = 32771, kColumns = 65539;
  const Tensor rows = ones({kRows, 1}, kUInt8, kCUDA), columns = ones({kColumns}, kUInt8, kCUDA);
  rows[-1].fill_(10);
  columns[-1].fill_(100);
  const Tensor y = rows + columns;
  CHECK(y[0][0].item() == 2);
  CHECK(y[-1][-2].item() == 11);
  CHECK(y[-1][-1].item() == 110);
  CHECK(count_nonzero(y).item() == kRows * kColumns);
}

TEST_ON_BOTH_BACKENDS(statements, "assignment, in-place and out statements match the CPU") {
  Tensor a = linspace(0, 1, 256, fixture.device).view({16, 16});
  Tensor b = zeros({16}, kFloat64, kStrided, fixture.device, false);
  Tensor y = sigmoid(a) * tanh(b.to(kFloat32)) + 1;
  y = where(a > 0, xlogy(a, y), 0.5);
  y.clamp_(0, 1);
  xlogy_out(y, a, 2);
  y += a.t();
  y -= y.t();
  y.slice(0, 1, -1) = a.slice(0, 2) - a.slice(0, 0, -2);
  y[3].zero_();
  Ref u = from_blob(y.data_ptr(), {4, 16}, fixture.device);
  u = full_like(u, 0.25);
  CHECK_BACKENDS_CLOSE(elementwise(ExpSquaredPlus(), a, y));
}

TEST_ON_BOTH_BACKENDS(factories, "factories and queries") {
  const auto x = fixture.make_random({2, 3});
  const Backend device = fixture.device;
  CHECK_BACKENDS_EQUAL(arange(3, 5000, 7, device)), CHECK_BACKENDS_EQUAL(range(1, 4, device)),
      CHECK_BACKENDS_EQUAL(linspace(0, 3, 400, device)), CHECK_BACKENDS_CLOSE(logspace(0, 3, 400, device));
  CHECK_BACKENDS_EQUAL(eye(3, 5, device)), CHECK_BACKENDS_EQUAL(tril_indices(4, 5, 1, device)),
      CHECK_BACKENDS_EQUAL(triu_indices(4, 5, device)), CHECK_BACKENDS_EQUAL(scalar_tensor(2, device));
  CHECK_BACKENDS_CLOSE(hann_window(400, true, device, kFloat16)), CHECK_BACKENDS_CLOSE(kaiser_window(400, device)),
      CHECK_BACKENDS_CLOSE(bartlett_window(9, device));
  CHECK_BACKENDS_CLOSE(blackman_window(9, device)), CHECK_BACKENDS_CLOSE(hamming_window(9, device)),
      CHECK_BACKENDS_CLOSE(polar(abs(x), x));
  CHECK_BACKENDS_EQUAL(zeros_like(x)), CHECK_BACKENDS_EQUAL(ones_like(x)), CHECK_BACKENDS_EQUAL(new_full(x, {3}, 2)),
      CHECK_BACKENDS_EQUAL(new_zeros(x, {3})), CHECK_BACKENDS_EQUAL(new_ones(x, {3}));
  CHECK_BACKENDS_EQUAL(empty_strided({2, 3}, {1, 2}, device).copy_(x)),
      CHECK_BACKENDS_EQUAL(new_empty_strided(x, {2, 3}, {4, 1}).fill_(x[0][0]));
  CHECK(pin_memory(x.to(kCPU)).is_pinned());
  CHECK_BACKENDS_CLOSE(prelu(x, x[0])), CHECK_BACKENDS_CLOSE(glu(x, 0));
  CHECK_BACKENDS_EQUAL(empty_like(x).zero_()), CHECK_BACKENDS_EQUAL(new_empty(x, {2}).fill_(1)),
      CHECK_BACKENDS_EQUAL(is_nonzero(x[0][0])), CHECK_BACKENDS_EQUAL(x[1][2].item());
  Tensor resized = ones({3}, device);
  CHECK_BACKENDS_EQUAL(resized.resize_({100}).slice(0, 0, 3)), CHECK_BACKENDS_EQUAL(resized.resize_as_(x)[0]);
  std::ostringstream printed, expected;
  printed << x * 2, expected << x.to(kCPU) * 2;
  CHECK(printed.str() == expected.str());
}

TEST_ON_BOTH_BACKENDS(random_layouts, "copies and arithmetic match the CPU for random layouts") {
  for (int round = 0; round < 200; ++round) {
    const Sizes shape = fixture.random.draw_shape(20000);
    const auto out = fixture.make_random(shape),
               b = fixture.make_random(fixture.random.draw_broadcastable_shape(shape));
    CHECK_BACKENDS_EQUAL(out *= b), CHECK_BACKENDS_EQUAL(out.copy_(fixture.random.template draw_strided<float>(shape))),
        CHECK_BACKENDS_EQUAL(fixture.random.template draw_strided<float>(shape).copy_(out));
  }
}
