// The statements of sparse.cpp on Eigen, with its threads and preallocated results.
#include <Eigen/Dense>
#include <Eigen/Sparse>

#include "tables/sparse_entries.hpp"

namespace {

using Csr = Eigen::SparseMatrix<float, Eigen::RowMajor>;
using Dense = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void dispatch_statement(const std::string& statement, bench::BenchmarkContext& context) {
  const SparseEntries entries(context);
  std::vector<Eigen::Triplet<float>> triplets;
  for (std::size_t k = 0; k < entries.values.size(); ++k)
    triplets.emplace_back(static_cast<int>(entries.rows[k]), static_cast<int>(entries.columns[k]), entries.values[k]);
  Csr csr(entries.size, entries.size), result = csr;
  csr.setFromTriplets(triplets.begin(), triplets.end());
  const Csr other = csr.transpose();
  Eigen::SparseMatrix<float> csc = csr;
  const Dense x = Dense::Map(entries.dense.data(), entries.size, entries.width),
              d = entries.size <= 3000 ? Dense(csr) : Dense();
  const Eigen::VectorXf v = x.col(0), ones = Eigen::VectorXf::Ones(entries.size);
  Dense y;
  Eigen::VectorXf w;

  const auto add = [&](const std::string& op, const auto& body) {
    if (statement.starts_with(op + "/")) context.add_variant("out", body);
  };
  add("mv", [&] { w.noalias() = csr * v; });
  add("mv_csc", [&] { w.noalias() = csc * v; });
  add("mm", [&] { y.noalias() = csr * x; });
  add("mm_csc", [&] { y.noalias() = csc * x; });
  add("square", [&] { result = csr * other; });
  add("unsorted_to_csr", [&] { result.setFromTriplets(triplets.begin(), triplets.end()); });
  add("csr_to_csc", [&] { csc = csr; });
  add("dense_to_csr", [&] { result = d.sparseView(); });
  add("to_dense", [&] { y = csr; });
  add("add", [&] { result = csr + other; });
  add("sum", [&] { w.noalias() = csr * ones; });
  context.serve_floats([] { return nullptr; }, 0);
}

}  // namespace

int main() { return bench::run_worker_loop(dispatch_statement); }
