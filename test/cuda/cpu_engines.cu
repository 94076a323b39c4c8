// The CPU engines, in a file that nvcc compiles.
#include <tensor/fft.hpp>
#include <tensor/nested.hpp>
#include <tensor/quantized.hpp>
#include <tensor/sparse.hpp>

#include "support/tensors.hpp"

using namespace tensor;

TEST_CASE("linalg, FFT, sort and scan ops work on CPU tensors under nvcc") {
  for (const int n : {3, 20}) {
    const Tensor a = rand({n, n}, Generator(1)) + eye(n) * 9;
    CHECK(allclose(mm(a, linalg::inv(a)), eye(n), 0, 1e-6));
    CHECK(allclose(norm(linalg::svdvals(a)), norm(a)));
    CHECK(allclose(fft::irfft(fft::rfft(a), n), a, 0, 1e-5));
    CHECK(allclose(cumsum(sort(a).values, 1).select(1, -1), sum(a, 1)));
  }
}

TEST_CASE("nn ops work on CPU tensors under nvcc") {
  const Tensor x = rand({1, 2, 9, 9}, Generator(1));
  CHECK(allclose(conv2d(x, full({2, 1, 3, 3}, 1 / 9.F), {}, 3, 0, 1, 2), avg_pool2d(x, 3)));
  CHECK(allclose(grid_sample(x, affine_grid(eye(2, 3).unsqueeze(0), x.sizes())), x, 0, 1e-5));
  CHECK(allclose(layer_norm(x, {9, 9}), instance_norm(x), 0, 1e-5));
  CHECK(allclose(scaled_dot_product_attention(x * 0, x, x), mean(x, 2, true)));
}

TEST_CASE("sparse, nested and quantized CPU tensors work under nvcc") {
  const Tensor a = triu(ones({5, 5}));
  const auto csc = a.to_sparse_csr().to_sparse_csc();
  CHECK(equal(mm(csc, a), mm(csc, csc).to_dense()));
  CHECK(allclose(softmax(nested_tensor({a}), 1).values(), softmax(a, 0)));
  CHECK(allclose(quantized::linear_dynamic(a, quantized::pack_weight(a, {}, kQInt8)), linear(a, a)));
}

TEST_CASE("CPU statements use the full SIMD width under nvcc") {
  const Tensor a = arange(100000, kFloat32) / 100000;
  const Tensor y = elementwise([](auto u, auto v) { return lane::exp(u) * v; }, a, a + 1);
  int mismatch_count = 0;
  for (int i = 0; i < y.numel(); ++i) mismatch_count += std::abs(y(i) / (std::exp(a(i)) * (a(i) + 1)) - 1) > 1e-6F;
  CHECK(mismatch_count == 0);
  CHECK(sum(a.view({100, 1000}).t() >= 0.5).item() == 50000);

  const Tensor widths = elementwise([](auto u) { return decltype(u)(decltype(u)::size); }, a);
  CHECK(widths(0) == static_cast<float>(std::max(lane::kRegisterBytes / 4, 1)));
}
