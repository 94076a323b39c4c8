// Solves Poisson's equation on the unit square by conjugate gradients, and compares with the exact solution.
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <tensor/sparse.hpp>

using namespace tensor;

namespace {

using Vector = Tensor<double>;

/// The five-point stencil on n × n interior points, times the square of their spacing.
auto make_negative_laplacian(std::int64_t n) {
  const Tensor points = arange(n * n).view({n, n});
  const auto get_neighbor_pairs = [&](int d) {
    return stack({points.slice(d, 0, -1).flatten(), points.slice(d, 1).flatten()});
  };
  const Tensor neighbors = cat({get_neighbor_pairs(0), get_neighbor_pairs(1)}, 1);
  const Shape sizes{n * n, n * n};
  const auto adjacency = sparse_coo_tensor(neighbors, ones({neighbors.size(1)}, kFloat64), sizes);
  const auto identity = sparse_coo_tensor(points.flatten().expand({2, -1}), ones({n * n}, kFloat64), sizes);
  return (4 * identity - adjacency - adjacency.t()).to_sparse_csr(kOutInt32);
}

struct Solution {
  Vector x;
  int iterations;
};

Solution solve_conjugate_gradient(const auto& a, const Vector& b, double tolerance) {
  Vector x = zeros_like(b), residual = b.clone(), direction = b.clone(), a_direction;
  double squared_norm = dot(residual, residual).item();
  int iterations = 0;
  for (const double threshold = tolerance * tolerance * squared_norm; squared_norm > threshold; ++iterations) {
    mv_out(a_direction, a, direction);
    const double step = squared_norm / dot(direction, a_direction).item(), previous_squared_norm = squared_norm;
    x += step * direction;
    residual -= step * a_direction;
    squared_norm = dot(residual, residual).item();
    direction = residual + squared_norm / previous_squared_norm * direction;
  }
  return {x, iterations};
}

}  // namespace

int main(int argc, char** argv) try {
  char* end = nullptr;
  const std::int64_t n = argc > 1 ? std::strtol(argv[1], &end, 10) : 255;
  if (argc > 2 || (argc == 2 && *end != '\0') || n < 2 || n > 20000) {
    std::cerr << "usage: poisson [points per side, from 2 to 20000]\n";
    return 2;
  }
  constexpr double kPi = std::numbers::pi;
  const double spacing = 1 / static_cast<double>(n + 1);
  const Vector x = arange(1, n + 1, kFloat64) * spacing, y = x.unsqueeze(1);
  const Vector exact = (x * (1 - x) * exp(x) * sin(kPi * y)).flatten();
  const Vector source = (x * (x + 3) * exp(x) * sin(kPi * y)).flatten() + kPi * kPi * exact;

  const auto matrix = make_negative_laplacian(n);
  const auto [solution, iterations] = solve_conjugate_gradient(matrix, source * (spacing * spacing), 1e-10);
  const double error = amax(abs(solution - exact)).item();
  std::cout << n * n << " unknowns, " << matrix._nnz() << " entries, " << iterations << " iterations, largest error "
            << error << '\n';
  return error < spacing * spacing ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "poisson: " << error.what() << '\n';
  return 1;
}
