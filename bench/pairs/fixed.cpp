// Statements on small fixed-size vectors and matrices. Usage: fixed tensor|Eigen
#include <tensor/fixed.hpp>

#include <Eigen/Dense>

#include "harness/harness.hpp"

namespace {

/// The adapters that let one statement run on either library.
struct TensorAdapter {
  template <class T, int N>
  using Vector = tensor::Fixed<T, N>;
  template <class T, int N>
  using Matrix = tensor::Fixed<T, N, N>;
  static auto product(const auto& a, const auto& b) { return matmul(a, b); }
  static auto inverse(const auto& a) { return tensor::linalg::inv(a); }
  static auto determinant(const auto& a) { return a.det(); }
};

struct EigenAdapter {
  template <class T, int N>
  using Vector = Eigen::Matrix<T, N, 1>;
  template <class T, int N>
  using Matrix = Eigen::Matrix<T, N, N>;
  static auto product(const auto& a, const auto& b) { return a.lazyProduct(b); }
  static auto inverse(const auto& a) { return a.inverse(); }
  static auto determinant(const auto& a) { return a.determinant(); }
};

template <class X, class T>
std::vector<X> load_operands(bench::BenchmarkContext& context) {
  constexpr int kCount = sizeof(X) / sizeof(T);
  std::vector<float> numbers(static_cast<std::size_t>(context.n * kCount));
  context.read_operand(numbers.data(), context.n * kCount);
  std::vector<X> values(static_cast<std::size_t>(context.n));
  const float* next = numbers.data();
  for (X& x : values) {
    if constexpr (tensor::FixedLike<X>) {
      for (T& element : x) element = *next++;
    } else {
      for (T& element : x.template reshaped<Eigen::RowMajor>()) element = *next++;
    }
  }
  return values;
}

/// Reports the first element of each result for comparison.
template <class T, class X>
void serve_results(bench::BenchmarkContext& context, const std::vector<X>& results) {
  std::vector<float> first_elements(results.size());
  const auto gather = [&] {
    for (std::size_t i = 0; i < results.size(); ++i)
      first_elements[i] = static_cast<float>(*reinterpret_cast<const T*>(&results[i]));
    return first_elements.data();
  };
  context.serve_floats(gather, context.n);
}

template <class Library, class T>
void run_n_body(bench::BenchmarkContext& context) {
  using Vector = typename Library::template Vector<T, 3>;
  const auto positions = load_operands<Vector, T>(context), velocities = load_operands<Vector, T>(context);
  auto new_positions = positions;
  context.add_variant("plain", [&] {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      Vector acceleration{0, 0, 0};
      for (const Vector& other : positions) {
        const Vector displacement = other - positions[i];
        const T squared = displacement.dot(displacement) + T(0.01);
        acceleration += displacement * (1 / (squared * std::sqrt(squared)));
      }
      new_positions[i] = positions[i] + (velocities[i] + acceleration * T(0.01)) * T(0.01);
    }
  });
  serve_results<T>(context, new_positions);
}

template <class T, class A, class B, class Result>
void run_batched(bench::BenchmarkContext& context, const auto& f) {
  const auto a = load_operands<A, T>(context);
  const auto b = load_operands<B, T>(context);
  std::vector<Result> results(a.size());
  context.add_variant("plain", [&] {
    for (std::size_t i = 0; i < a.size(); ++i) {
      if constexpr (requires { results[i].noalias(); })
        results[i].noalias() = f(a[i], b[i]);
      else
        results[i] = f(a[i], b[i]);
    }
  });
  serve_results<T>(context, results);
}

template <class Library, class T, int N>
void run_with_size(const std::string& op, bench::BenchmarkContext& context) {
  using Vector = typename Library::template Vector<T, N>;
  using Matrix = typename Library::template Matrix<T, N>;
  const auto product = [](const auto& a, const auto& b) { return Library::product(a, b); };
  if (op == "n-body") run_n_body<Library, T>(context);
  if (op == "matmul") run_batched<T, Matrix, Matrix, Matrix>(context, product);
  if (op == "mv") run_batched<T, Matrix, Vector, Vector>(context, product);
  if (op == "inv")
    run_batched<T, Matrix, Vector, Matrix>(context,
                                           [](const auto& a, const auto& /*b*/) { return Library::inverse(a); });
  if (op == "det")
    run_batched<T, Matrix, Vector, T>(context,
                                      [](const auto& a, const auto& /*b*/) { return Library::determinant(a); });
}

/// A statement is named like matmul/4/float32.
template <class Library>
void run_statement(const std::string& statement, bench::BenchmarkContext& context) {
  const std::string op = statement.substr(0, statement.find('/'));
  const bool is_float64 = statement.ends_with("64");
  if (statement.find("/3/") != std::string::npos)
    is_float64 ? run_with_size<Library, double, 3>(op, context) : run_with_size<Library, float, 3>(op, context);
  else
    is_float64 ? run_with_size<Library, double, 4>(op, context) : run_with_size<Library, float, 4>(op, context);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_worker_loop(argc > 1 && argv[1] == std::string("Eigen") ? run_statement<EigenAdapter>
                                                                            : run_statement<TensorAdapter>);
}
