// Fixed and mdspan inside a user's kernel.
#include <tensor/fixed.hpp>
#include <tensor/interop/std.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using namespace support;

namespace {

using Point = Fixed<float, 3>;

TENSOR_HOST_DEVICE Point transform_point(const Point& p) {
  constexpr Fixed<float, 3, 3> kBaseMatrix{{0, 1, 0}, {-1, 0, 0}, {0, 0, 2}};
  const auto m = kBaseMatrix + outer(p, p) / 1024;
  Point q = mv(linalg::inv(m), cross(p, Point{1, 2, 3})) * det(m);
  q += where(p > 0, sin(p), leaky_relu(p)) / (1 + norm(p)) + sum<0>(matmul(m, m.t())) + amax(p.to(kInt32) % 3);
  q(0) = dot(p, clamp(q, -1, 1));
  return q;
}

__global__ void transform_rows(CudaMdspan<float, 2> rows) {
  __shared__ Point shared_points[64];
  const int i = static_cast<int>(threadIdx.x);
  shared_points[i] = {rows(i, 0), rows(i, 1), rows(i, 2)};
  const Point q = transform_point(shared_points[i]);
  for (int d = 0; d < 3; ++d) rows(i, d) = q[d];
}

}  // namespace

TEST_CASE("CUDA's mdspan preserves strides") {
  const Tensor x = arange(6.F).view({2, 3});
  const auto span = as_cuda_mdspan<2>(x.t());
  CHECK(span(2, 1) == 5);
  CHECK((from_mdspan(span).data_ptr() == x.data_ptr() && from_mdspan(span).strides() == Sizes{1, 3}));
}

TEST_CASE("Fixed ops in a kernel match the host") {
  skip_without_devices();
  const Tensor points = sin(arange(192.F)).view({3, 64}).t();
  const Tensor on_device = points.to(kCUDA);
  tensor::cuda::record_stream(on_device);
  transform_rows<<<1, 64, 0, tensor::cuda::current_stream()>>>(as_cuda_mdspan<2>(on_device));
  const Tensor actual = on_device.to(kCPU);
  for (int i = 0; i < 64; ++i) CHECK(allclose(Point(actual[i]), transform_point(Point(points[i])), 1e-5, 1e-5));
}
