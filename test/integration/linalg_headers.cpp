// Linear algebra without the precompiled target, in a file that also uses Eigen directly.
#include <tensor/linalg.hpp>

#include "support/tensors.hpp"

#include <Eigen/Core>

using namespace tensor;

TEST_CASE("linear algebra works header-only") {
  const Tensor a = eye(600, kFloat64) + 1;
  CHECK(allclose(mm(a, linalg::inv(a)), eye(600, kFloat64)));
  CHECK(Eigen::Map<Eigen::MatrixXd>(a.data_ptr(), 600, 600).trace() == trace(a).item());
}
