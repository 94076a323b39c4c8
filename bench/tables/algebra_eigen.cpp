// The statements of algebra.cpp written directly on Eigen: with its threads, preallocated results and solvers, and
// fixed sizes for small matrices in a batch, which OpenMP parallelizes.
#include <Eigen/Dense>
#include <cmath>
#include <complex>
#include <vector>

#include "harness/harness.hpp"
#include "tables/shapes.hpp"

namespace {

using Eigen::Dynamic;

template <class Matrix>
std::vector<Matrix> load_operand(bench::BenchmarkContext& context, const shapes::Operand& spec) {
  if (spec.sizes.empty()) return {};
  const std::int64_t count = spec.sizes.size() == 3 ? spec.sizes[0] : 1, rows = spec.sizes.rbegin()[1],
                     columns = spec.sizes.back();
  Eigen::ArrayXf numbers(count * rows * columns);
  context.read_operand(numbers.data(), numbers.size());
  std::vector<Matrix> matrices;
  for (std::int64_t i = 0; i < count; ++i) {
    Eigen::MatrixXf x =
        (numbers.segment(i * rows * columns, rows * columns) - 1).reshaped<Eigen::RowMajor>(rows, columns);
    if (spec.has_flag('p'))
      x = ((x + x.transpose()) / 2 + Eigen::MatrixXf::Identity(rows, rows) * std::sqrt(static_cast<float>(rows)))
              .eval();
    matrices.emplace_back(x.cast<typename Matrix::Scalar>());
  }
  return matrices;
}

/// Times `f(solver, out, a, b)` on each matrix of the batch.
template <class A, class B = A, class Out = A, class Solver = int, class F>
void run_batched(bench::BenchmarkContext& context, const F& f) {
  const auto [first, second] = shapes::parse_operand_pair(context.statement);
  const std::vector<A> a = load_operand<A>(context, first);
  const std::vector<B> b = load_operand<B>(context, second);
  const auto count = std::ssize(a);
  std::vector<Out> out(a.size());
  const auto run = [&](Solver& solver, std::int64_t i) { f(solver, out[i], a[i], b.empty() ? nullptr : &b[i]); };
  Solver single_solver{};
  context.add_variant("out", [&] {
    if (count == 1) return run(single_solver, 0);
#pragma omp parallel
    {
      Solver thread_solver{};
#pragma omp for
      for (std::int64_t i = 0; i < count; ++i) run(thread_solver, i);
    }
  });
  context.serve_floats([] { return nullptr; }, 0);
}

template <int Rows, int Columns = Rows>
using FloatMatrix = Eigen::Matrix<float, Rows, Columns>;
using DynamicMatrix = FloatMatrix<Dynamic>;
template <class T>
using RowMajorMatrix = Eigen::Matrix<T, Dynamic, Dynamic, Eigen::RowMajor>;

constexpr auto kMultiply = [](int& /*solver*/, auto& out, const auto& a, const auto* b) { out.noalias() = a * *b; };
constexpr auto kInvert = [](int& /*solver*/, auto& out, const auto& a, const auto* /*b*/) { out = a.inverse(); };
constexpr auto kSolve = [](auto& solver, auto& out, const auto& a, const auto* b) {
  out = solver.compute(a).solve(*b);
};
constexpr auto kCholesky = [](auto& solver, auto& out, const auto& a, const auto* /*b*/) {
  out = solver.compute(a).matrixL();
};
constexpr auto kEigenvectors = [](auto& solver, auto& out, const auto& a, const auto* /*b*/) {
  out = solver.compute(a).eigenvectors();
};
constexpr auto kLeftSingularVectors = [](auto& solver, auto& out, const auto& a, const auto* /*b*/) {
  out = solver.compute(a).matrixU();
};

void run_matmul(bench::BenchmarkContext& context, const shapes::Operand& a, const shapes::Operand& b,
                std::int64_t fixed_size) {
  if (fixed_size == 3) return run_batched<FloatMatrix<3>>(context, kMultiply);
  if (fixed_size == 4) return run_batched<FloatMatrix<4>>(context, kMultiply);
  if (fixed_size == 8) return run_batched<FloatMatrix<8>>(context, kMultiply);
  if (a.has_flag('d')) return run_batched<RowMajorMatrix<double>>(context, kMultiply);
  if (a.has_flag('c')) return run_batched<RowMajorMatrix<std::complex<float>>>(context, kMultiply);
  if (a.has_flag('t'))
    return b.has_flag('t')
               ? run_batched<DynamicMatrix, DynamicMatrix, RowMajorMatrix<float>>(context, kMultiply)
               : run_batched<DynamicMatrix, RowMajorMatrix<float>, RowMajorMatrix<float>>(context, kMultiply);
  b.has_flag('t') ? run_batched<RowMajorMatrix<float>, DynamicMatrix>(context, kMultiply)
                  : run_batched<RowMajorMatrix<float>>(context, kMultiply);
}

void dispatch_statement(const std::string& statement, bench::BenchmarkContext& context) {
  constexpr int kFullUAndV = Eigen::ComputeFullU | Eigen::ComputeFullV;
  const std::string op = statement.substr(0, statement.find('/'));
  if (statement == "matmul/peak") return context.serve_floats([] { return nullptr; }, 0);
  const auto [a, b] = shapes::parse_operand_pair(statement);
  const std::int64_t fixed_size = a.sizes.size() == 3 && a.sizes[2] <= 8 ? a.sizes[2] : 0;
  if (op == "matmul") return run_matmul(context, a, b, fixed_size);
  if (op == "inv" && fixed_size == 3) return run_batched<FloatMatrix<3>>(context, kInvert);
  if (op == "inv" && fixed_size == 4) return run_batched<FloatMatrix<4>>(context, kInvert);
  if (op == "inv")
    return fixed_size == 8 ? run_batched<FloatMatrix<8>>(context, kInvert)
                           : run_batched<DynamicMatrix>(context, kInvert);
  if (op == "solve" && fixed_size == 6)
    return run_batched<FloatMatrix<6>, FloatMatrix<6, 1>, FloatMatrix<6, 1>, Eigen::PartialPivLU<FloatMatrix<6>>>(
        context, kSolve);
  if (op == "solve")
    return run_batched<DynamicMatrix, DynamicMatrix, DynamicMatrix, Eigen::PartialPivLU<DynamicMatrix>>(context,
                                                                                                        kSolve);
  if (op == "det")
    return run_batched<FloatMatrix<5>, FloatMatrix<5>, float>(
        context, [](int&, float& out, const auto& x, const auto*) { out = x.determinant(); });
  if (op == "cholesky" && fixed_size == 6)
    return run_batched<FloatMatrix<6>, FloatMatrix<6>, FloatMatrix<6>, Eigen::LLT<FloatMatrix<6>>>(context, kCholesky);
  if (op == "cholesky")
    return run_batched<DynamicMatrix, DynamicMatrix, DynamicMatrix, Eigen::LLT<DynamicMatrix>>(context, kCholesky);
  if (op == "lstsq")
    return run_batched<DynamicMatrix, DynamicMatrix, DynamicMatrix,
                       Eigen::CompleteOrthogonalDecomposition<DynamicMatrix>>(context, kSolve);
  if (op == "svd" && fixed_size == 3)
    return run_batched<FloatMatrix<3>, FloatMatrix<3>, FloatMatrix<3>, Eigen::JacobiSVD<FloatMatrix<3>, kFullUAndV>>(
        context, kLeftSingularVectors);
  if (op == "svd")
    return run_batched<DynamicMatrix, DynamicMatrix, DynamicMatrix, Eigen::BDCSVD<DynamicMatrix, kFullUAndV>>(
        context, kLeftSingularVectors);
  if (op == "eigh" && fixed_size == 3)
    return run_batched<FloatMatrix<3>, FloatMatrix<3>, FloatMatrix<3>, Eigen::SelfAdjointEigenSolver<FloatMatrix<3>>>(
        context, kEigenvectors);
  if (op == "eigh")
    return run_batched<DynamicMatrix, DynamicMatrix, DynamicMatrix, Eigen::SelfAdjointEigenSolver<DynamicMatrix>>(
        context, kEigenvectors);
  if (op == "eig")
    return run_batched<DynamicMatrix, DynamicMatrix, Eigen::MatrixXcf, Eigen::EigenSolver<DynamicMatrix>>(
        context, kEigenvectors);
  if (op == "qr") {
    return run_batched<DynamicMatrix, DynamicMatrix, DynamicMatrix, Eigen::HouseholderQR<DynamicMatrix>>(
        context, [](auto& solver, DynamicMatrix& out, const DynamicMatrix& x, const auto*) {
          if (x.rows() == x.cols()) out = solver.compute(x).householderQ();
          if (x.rows() != x.cols())
            out = solver.compute(x).householderQ() * DynamicMatrix::Identity(x.rows(), x.cols());
        });
  }
  context.serve_floats([] { return nullptr; }, 0);
}

}  // namespace

int main() { return bench::run_worker_loop(dispatch_statement); }
