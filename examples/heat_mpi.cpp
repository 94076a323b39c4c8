// Solves the heat equation on a grid split among MPI ranks, and checks that the result is bitwise identical to one
// process's.
//
//   mpiexec -n 4 heat_mpi
#include <iostream>
#include <tensor/interop/mpi.hpp>

#include "heat.hpp"

using namespace tensor;
using heat::get_interior, heat::kPoints;

namespace {

bool run(int rank, int rank_count) {
  // The distributed grid covers the square's interior points, so that its outer halos are the boundary.
  const mpi::Grid grid({kPoints - 2, kPoints - 2}, MPI_COMM_WORLD);
  Ref u = zeros(grid.padded_sizes(), kFloat64), next = zeros(grid.padded_sizes(), kFloat64);
  const Ref global = rank == 0 ? heat::make_sine_mode(kCPU) : zeros({2, 2}, kFloat64);
  grid.scatter(grid.interior(u), get_interior(global), 0);

  const double start = MPI_Wtime();
  for (int i = 0; i < heat::kSteps; ++i) {
    grid.exchange(u);
    heat::step(u, next);
  }
  grid.gather(get_interior(global), grid.interior(u), 0);
  if (rank != 0) return true;
  std::cout << "on " << rank_count << " ranks in " << 1000 * (MPI_Wtime() - start) << " ms; in one process:\n";

  const Ref serial = zeros_like(global);
  const bool is_accurate = heat::solve(serial, Ref(zeros_like(global)));
  const bool is_identical = equal(get_interior(global).view(kInt64), get_interior(serial).view(kInt64));
  std::cout << (is_identical ? "the results are bitwise identical\n" : "the results differ\n");
  return is_accurate && is_identical;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0, rank = 0, rank_count = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  const bool passed = run(rank, rank_count);
  MPI_Finalize();
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "heat_mpi: " << error.what() << '\n';
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
