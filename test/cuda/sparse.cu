// Sparse tensors on both backends.
#include <tensor/sparse.hpp>

#include "backend_comparison.hpp"

using namespace tensor;
using support::Sizes;

/// Returns a random COO tensor with `count` entries, which may have duplicate indices.
template <class T, class Fixture>
static auto make_random_coo(Fixture& fixture, const Sizes& sizes, std::int64_t count) {
  const auto indices = stack({fixture.make_indices({count}, 0, sizes[0]), fixture.make_indices({count}, 0, sizes[1])});
  Sizes value_sizes(sizes.begin() + 1, sizes.end());
  value_sizes[0] = count;
  return sparse_coo_tensor(indices, fixture.template make_random<T>(value_sizes), sizes);
}

TEST_ON_BOTH_BACKENDS(layouts, "sparse layouts and arithmetic") {
  for (const std::int64_t count : {0, 9, 1500}) {
    const auto a = make_random_coo<float>(fixture, {70, 50}, count), b = make_random_coo<float>(fixture, {70, 50}, 40);
    const auto csc = a.to_sparse_csr(kOutInt32).to_sparse_csc();
    CHECK_BACKENDS_EQUAL(a.to_dense()), CHECK_BACKENDS_EQUAL(a.coalesce().indices()),
        CHECK_BACKENDS_EQUAL(csc.ccol_indices()), CHECK_BACKENDS_EQUAL(csc.row_indices());
    CHECK_BACKENDS_EQUAL(csc.to_sparse().values()), CHECK_BACKENDS_EQUAL(a.to_dense().to_sparse_csr().col_indices());
    CHECK_BACKENDS_EQUAL((a - b).values()), CHECK_BACKENDS_EQUAL((csc * b).ccol_indices()),
        CHECK_BACKENDS_EQUAL((relu(a) * b.to_dense()).values());
    CHECK_BACKENDS_EQUAL(sum(csc, 0).to_dense()), CHECK_BACKENDS_EQUAL(_sparse_broadcast_to(a, {2, 70, 50}).to_dense());
  }
  const auto offsets = tensor::tensor({0, 2, 3}), entry_indices = tensor::tensor({0, 3, 1});
  CHECK_BACKENDS_EQUAL(sparse_csr_tensor(offsets, entry_indices, fixture.make_random({3})).to_dense());
  CHECK_BACKENDS_EQUAL(sparse_csc_tensor(offsets, entry_indices, fixture.make_random({3})).to_dense());
  CHECK_BACKENDS_EQUAL(make_random_coo<float>(fixture, {4, 3, 37}, 200).coalesce().values());
  CHECK_BACKENDS_EQUAL(zeros({2, 3}, kSparseCsr, fixture.device).to(kCPU).crow_indices());
  CHECK_THROWS_ON_SYNC(sparse_coo_tensor(fixture.make_indices({1, 3}, 5, 6), ones({3}, fixture.device), {5}),
                       "index 5 of entry 0");
}

template <class T, class Fixture>
static void check_products(Fixture& fixture) {
  const auto a = make_random_coo<T>(fixture, {40, 30}, 200);
  CHECK_BACKENDS_EQUAL(mv(a, fixture.template make_random<T>({30})));
  CHECK_BACKENDS_EQUAL(mm(a.to_sparse_csc(kOutInt32), fixture.template make_random<T>({30, 21})));
}

TEST_ON_BOTH_BACKENDS(products, "sparse products") {
  check_products<float>(fixture), check_products<std::complex<double>>(fixture), check_products<std::int32_t>(fixture);
  const auto a = make_random_coo<float>(fixture, {40, 30}, 50);
  const auto square = mm(a.to_sparse_csr(), a.t());
  CHECK_BACKENDS_EQUAL(square.crow_indices()), CHECK_BACKENDS_EQUAL(square.col_indices()),
      CHECK_BACKENDS_EQUAL(square.values());
  CHECK_BACKENDS_EQUAL(sspaddmm(a, a, fixture.make_random({30, 30}), 2, 3).to_dense());
}
