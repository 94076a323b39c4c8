// Sparse tensors, compared with reference loops. The values are multiples of 1/8, so sums and products are exact.
#include <catch2/catch_template_test_macros.hpp>
#include <sstream>
#include <tensor/interop/eigen_sparse.hpp>
// Included after the library, which suppresses a warning of g++ 12.
#include <Eigen/IterativeLinearSolvers>

#include "support/sparse.hpp"

using namespace tensor;
using namespace support;

namespace {

const std::vector<Sizes> kMatrixCases{{0, 4, 0},  {3, 0, 0},     {5, 4, 0},     {1, 1, 3},
                                      {7, 5, 20}, {60, 900, 40}, {90, 70, 3000}};

/// Returns whether `x` passes the factories' validation, and is sorted if `is_coalesced()` is true.
template <class X>
bool is_valid(const X& x) {
  return detail::check_sparse_parts(x.layout(), x.get_parts(), "test") == x.is_coalesced();
}

/// Compares by value, so -0 equals 0: an element that is not stored has no sign.
template <class T, class X>
bool matches_expected(const Array<T>& expected, const X& x) {
  if constexpr (SparseLike<X>)
    return is_valid(x) && matches_expected(expected, x.to_dense());
  else
    return x.sizes() == expected.sizes && get_values(x) == expected.elements;
}

template <class F>
void for_each_layout(const auto& coo, const F& f) {
  f(coo), f(coo.coalesce()), f(coo.to_sparse_csr(kOutInt32)), f(coo.to_sparse_csc());
}

template <class T>
Array<T> compute_reference_matmul(const Array<T>& a, const Array<T>& b) {
  Array<T> result({a.sizes[0], b.sizes[1]});
  const std::int64_t depth = a.sizes[1], width = b.sizes[1];
  for (std::int64_t i = 0; i < a.sizes[0] * depth; ++i) {
    for (std::int64_t j = 0; j < width && a.elements.begin()[i] != T(0); ++j)
      result.elements.begin()[i / depth * width + j] +=
          a.elements.begin()[i] * b.elements.begin()[i % depth * width + j];
  }
  return result;
}

Tensor<std::int64_t> make_indices(std::initializer_list<std::int64_t> list) {
  return from_blob(list.begin(), {list.size()}).clone();
}

}  // namespace

TEST_CASE("every layout converts to every other") {
  Random random(1);
  for (const Sizes& shape : kMatrixCases) {
    const Entries entries(random, {shape[0], shape[1]}, shape[2]);
    const Array expected = entries.dense();
    const auto transposed = tabulate({shape[1], shape[0]}, [&](const Sizes& i) { return expected[{i[1], i[0]}]; });
    for_each_layout(entries.coo(), [&](const auto& x) {
      CHECK(matches_expected(expected, x));
      CHECK(matches_expected(expected, x.to_sparse()));
      CHECK(matches_expected(expected, x.to_sparse_csr()));
      CHECK(matches_expected(expected, x.to_sparse_csc()));
      CHECK(matches_expected(transposed, x.t()));
      for (const int d : {0, 1}) CHECK(matches_expected(Array(sum(x.to_dense(), d, d == 0)), sum(x, d, d == 0)));
    });
    const Tensor dense = entries.coo().to_dense();
    CHECK(matches_expected(expected, dense.to_sparse_csr()));
    CHECK(matches_expected(transposed, (dense.t() + 0).to_sparse_csc()));
    CHECK(dense.to_sparse()._nnz() == count_nonzero(dense).item());
  }
}

TEST_CASE("COO with dense dimensions") {
  Random random(2);
  for (const std::int64_t dense_dims : {0, 1, 2, 3}) {
    const Entries a(random, {4, 5, 19}, 300, dense_dims), b(random, {4, 5, 19}, 9, dense_dims);
    const Array first = a.dense(), second = b.dense();
    const Tensor dense = a.coo().to_dense();
    CHECK(matches_expected(first, a.coo().coalesce()));
    CHECK(matches_expected(first, to_sparse(dense, std::max<std::int64_t>(3 - dense_dims, 1))));
    CHECK(matches_expected(tabulate(a.sizes, [&](const Sizes& i) { return first[i] - 2 * second[i]; }),
                           sub(a.coo(), b.coo(), 2)));
    for (const Sizes& dims : std::vector<Sizes>{{0}, {-1}, {0, 2}, {0, 1}, {0, 1, 2}}) {
      CHECK(matches_expected(Array(sum(dense, dims)), sparse::sum(a.coo(), dims)));
      CHECK(matches_expected(Array(sum(dense, dims, true)), a.coo().sum(dims, true)));
    }
    CHECK(sparse::sum(a.coo()).item() == sum(dense).item());
    const Entries broadcastable(random, {1, 5, 1}, 7, dense_dims);
    CHECK(matches_expected(Array(expand(broadcastable.coo().to_dense(), {2, 3, 5, 4})),
                           _sparse_broadcast_to(broadcastable.coo().coalesce(), {2, 3, 5, 4})));
  }
  CHECK(matches_expected(Array(scalar_tensor(3)), scalar_tensor(3).to_sparse()));
}

TEST_CASE("arithmetic of sparse tensors") {
  Random random(3);
  for (const Sizes& shape : kMatrixCases) {
    const Entries a(random, {shape[0], shape[1]}, shape[2]), b(random, a.sizes, shape[2] / 2);
    const Array first = a.dense(), second = b.dense();
    const auto compute_expected = [&](auto f) {
      return tabulate(a.sizes, [&](const Sizes& i) { return f(first[i], second[i]); });
    };
    const Tensor dense = b.coo().to_dense();
    const auto check = [&](const auto& x) {
      CHECK(matches_expected(compute_expected(std::plus()), x + b.coo()));
      CHECK(matches_expected(compute_expected(std::minus()), x - dense));
      CHECK(matches_expected(compute_expected(std::multiplies()), x * b.coo()));
      CHECK(matches_expected(compute_expected(std::multiplies()), dense * x));
      // Duplicates are summed before the op is applied.
      CHECK(matches_expected(compute_expected([](float u, float) { return std::max(u, 0.f) / -2; }), -relu(x) / 2));
      Tensor target = dense.t().contiguous().t();
      target = target.clone();
      CHECK(matches_expected(compute_expected(std::plus()), target += x));
      auto changed = x.clone();
      const auto alias = changed;
      (changed -= b.coo()).abs_();
      CHECK(matches_expected(compute_expected([](float u, float v) { return std::abs(u - v); }), alias));
      CHECK(matches_expected(first, x));
    };
    check(a.coo()), check(a.coo().to_sparse_csc(kOutInt32));
    const Tensor row = random.draw_strided<float>({shape[1]});
    CHECK(matches_expected(Array(a.coo().to_dense() * row), a.coo() * row));
  }
  const auto x = eye(2).to_sparse();
  CHECK_ERROR(cos(x), "cos: this would change the zeros");
  CHECK_ERROR(x + 1, "add: this would change the zeros");
  CHECK_ERROR(x + eye(3).to_sparse(), "expected equal shapes, got [2, 2] and [3, 3]");
}

TEMPLATE_TEST_CASE("matmul with a sparse operand", "", float, std::complex<double>) {
  using T = TestType;
  Random random(4);
  std::vector<Sizes> shapes = kMatrixCases;
  shapes.push_back({200, 150, 40000});
  for (const Sizes& shape : shapes) {
    const Entries<T> a(random, {shape[0], shape[1]}, shape[2]), b(random, {shape[1], 40}, shape[2] / 8);
    const Array left = a.dense();
    for (const std::int64_t width : {0, 1, 3, 117}) {
      const Tensor dense = random.draw_strided<T>({shape[1], width});
      const Array expected = compute_reference_matmul(left, Array(dense));
      for_each_layout(a.coo(), [&](const auto& x) {
        CHECK(matches_expected(expected, mm(x, dense)));
        CHECK(matches_expected(expected, dense.t().matmul(x.t()).t()));
      });
    }
    const Array expected = compute_reference_matmul(left, b.dense());
    CHECK(matches_expected(expected, sparse::mm(a.coo(), b.coo())));
    CHECK(matches_expected(expected, a.coo().to_sparse_csc(kOutInt32).matmul(b.coo())));
  }
}

TEST_CASE("hspmm, smm, addmm and the out forms of sparse matmul") {
  Random random(5);
  const Entries a(random, {9, 9}, 12), c(random, {9, 5}, 11);
  const Tensor b = random.draw_strided<float>({9, 5}), addend = c.coo().to_dense();
  const Array expected_product = compute_reference_matmul(a.dense(), Array(b));
  const auto expected_addmm =
      tabulate({9, 5}, [&](const Sizes& i) { return 2 * addend(i[0], i[1]) - expected_product[i]; });
  const auto csr = a.coo().to_sparse_csr();
  CHECK(matches_expected(expected_product, hspmm(a.coo(), b)));
  CHECK(hspmm(a.coo(), b).sparse_dim() == 1);
  CHECK(matches_expected(expected_product, smm(a.coo(), b)));
  CHECK(matches_expected(expected_addmm, sspaddmm(c.coo(), a.coo(), b, 2, -1)));
  CHECK(matches_expected(expected_addmm, sparse::addmm(addend, csr, b, 2, -1)));
  CHECK(matches_expected(expected_addmm, addmm(c.coo().to_sparse_csr(), csr, b.to_sparse(), 2, -1)));
  CHECK(matches_expected(expected_product, addmm(full({5}, NAN), csr, b, 0)));
  CHECK(matches_expected(expected_product, matmul(csr, stack({b * 0 + 1, b * 1 + 0}))[1]));
  CHECK(matches_expected(Array(mm(csr, b.to(kInt32)).to(kInt32)), mm(csr, b.trunc()).to(kInt32)));

  Tensor x = b.clone(MemoryFormat::Contiguous), y = addend.clone();
  CHECK(matches_expected(expected_product, mm_out(x, csr, x)));
  CHECK(matches_expected(expected_addmm, addmm_out(y, y, csr, b, 2, -1)));
  const Tensor first = mv(csr, b.select(1, 0));
  CHECK(equal(mv_out(csr.values().slice(0, 0, 9), csr, b.select(1, 0)), first));
  CHECK_ERROR(mm(csr, b.t()), "expected equal inner dimensions, got shapes [9, 9] and [5, 9]");
}

TEST_CASE("sparse matmul is bitwise identical for any thread count") {
  Random random(6);
  const Entries entries_with_duplicates(random, {300, 200}, 200000);
  CHECK(matches_expected(entries_with_duplicates.dense(), entries_with_duplicates.coo().to_sparse_csc()));
  const auto a = entries_with_duplicates.coo() / 3;
  for_each_layout(a, [&](const auto& x) {
    for (const std::int64_t width : {1, 20}) {
      const Tensor dense = random.draw_strided<float>({200, width}) / 7;
      const auto multiply_with_threads = [&](int count) {
        const ScopedThreadCount threads(count);
        return get_values(mm(x, dense));
      };
      CHECK(are_bitwise_identical(multiply_with_threads(1), multiply_with_threads(3)));
    }
  });
}

TEST_CASE("COO memory use is proportional to nnz, not to the shape") {
  constexpr std::int64_t kSize = 3'000'000'000;
  const auto a = sparse_coo_tensor(make_indices({kSize - 1, 5, 5, 5, 7, 7}).view({2, 3}),
                                   tensor::tensor({2.f, 3.f, 4.f}), {kSize, kSize});
  const auto square = mm(a + a, a);
  CHECK(support::get_values(square.indices()) == Sizes{kSize - 1, 7});
  CHECK(square.values().item() == 28);
  CHECK(support::get_values(sparse::sum(a.t(), 1).values()) == std::vector{2.f, 7.f});
  CHECK(zeros({kSize, kSize}, kSparse)._nnz() == 0);
  CHECK_ERROR(zeros({kSize, kSize, kSize}, kSparse), "too large");
}

TEST_CASE("the factories accept a sparse layout") {
  const SparseTensor<double, SparseCsr> a = zeros({2, 3}, kFloat64, kSparseCsr, kCPU, false);
  CHECK(support::get_values(a.crow_indices()) == Sizes{0, 0, 0});
  CHECK(matches_expected(Array(zeros({2, 3})), zeros_like(ones({2, 3}), kSparseCsc)));
  CHECK(ones({1}, kInt32).new_empty({4, 5, 6}, kSparse).sparse_dim() == 3);
  CHECK(zeros_like(a, kStrided).sizes() == Sizes{2, 3});
  CHECK(SparseTensor<>().numel() == 0);
  CHECK_ERROR(tensor::empty({2, 3, 4}, kSparseCsr), "expected 2 dimensions for a compressed layout");
  CHECK(sparse_csc_tensor(make_indices({0, 1, 1}), make_indices({4}), ones({1}), kFloat64).sizes() == Sizes{5, 2});
  std::ostringstream text;
  text << eye(2).to_sparse_csr();
  CHECK(text.str().starts_with("sparse [2, 2] float32, 2 entries\ncrow_indices\n[0 1 2]"));
}

TEST_CASE("error messages identify the invalid index") {
  const auto csr = [](const auto& offsets, const auto& indices) {
    return sparse_csr_tensor(offsets, indices, ones({3}), {2, 4});
  };
  CHECK_ERROR(csr(make_indices({0, 1, 3}), make_indices({0, 1, 4})),
              "index 4 of entry 2 is out of range for dimension 1 of size 4");
  CHECK_ERROR(csr(make_indices({0, 1, 3}), make_indices({3, 2, 2})),
              "increasing indices in row 1, got 2 followed by 2 at entry 2");
  CHECK_ERROR(csr(make_indices({0, 4, 3}), make_indices({0, 1, 2})), "crow_indices decreases from 4 to 3 in row 1");
  CHECK_ERROR(csr(make_indices({0, 1, 2}), make_indices({0, 1, 2})), "expected crow_indices[-1] == nnz = 3, got 2");
  CHECK_ERROR(csr(make_indices({0, 3}), make_indices({0, 1, 2})),
              "crow_indices with size(0) + 1 elements for the shape [2, 4], got 2");
  CHECK_ERROR(sparse_coo_tensor(make_indices({0, -1}).view({1, 2}), ones({2})), "index -1 of entry 1");
  CHECK_ERROR(sparse_coo_tensor(make_indices({0}).view({1, 1}), ones({1, 2}), {3, 3}),
              "trailing sizes of values [1, 2], got [3, 3]");
  CHECK_ERROR(sparse_coo_tensor(make_indices({1, 0}).view({1, 2}), ones({2})).values(), "not coalesced");
}

TEST_CASE("values() is a writable view") {
  const auto scaled = diag(tensor::tensor({1.f, 2.f})).to_sparse();
  scaled.values().mul_(3);
  CHECK(support::get_values(scaled.to_dense()) == std::vector{3.f, 0.f, 0.f, 6.f});

  const auto b = scaled.to_sparse_csr();
  CHECK(support::get_values(view_inverse(b, b.values().slice(0, 1), ones({1})).to_dense()) ==
        std::vector{3.f, 0.f, 0.f, 1.f});
  CHECK(support::get_values(view_inverse(b, b.col_indices(), make_indices({1, 1})).to_dense()) ==
        std::vector{0.f, 3.f, 0.f, 6.f});
  CHECK_ERROR(view_inverse(b, b.crow_indices(), make_indices({0, 3, 2})), "decreases from 3 to 2");
}

TEST_CASE("Eigen's solvers accept the map from as_eigen") {
  const Tensor laplacian = (2 * eye(6) - diag(ones({5}), 1) - diag(ones({5}), -1)).to(kFloat64);
  const auto a = laplacian.to_sparse_csr(kOutInt32);
  const auto b = laplacian.triu().to_sparse_csc();
  CHECK(as_eigen(a).valuePtr() == a.values().data_ptr());
  CHECK(as_eigen(b).coeff(0, 1) == -1);
  const Eigen::ConjugateGradient<Eigen::SparseMatrix<double, Eigen::RowMajor>> solver(as_eigen(a));
  Eigen::VectorXd x = solver.solve(Eigen::VectorXd::Ones(6));
  CHECK(allclose(from_blob(x.data(), {6}), tensor::tensor({3., 5., 6., 6., 5., 3.})));
}

TEST_CASE("writes to the source tensors do not modify the sparse indices") {
  Sizes offsets{0, 1, 2}, columns{1, 0};
  const Tensor source_columns = from_blob(columns.data(), {2});
  const auto accessor = source_columns.accessor<1>();
  const auto a = sparse_csr_tensor(from_blob(offsets.data(), {3}), source_columns, ones({2}), {2, 2});
  const auto b = view_inverse(a, a.col_indices(), source_columns);
  source_columns.fill_(400);
  CHECK(get_values(mv(a, arange(1.F, 3.F))) == Floats{2, 1});
  accessor[0] = offsets[1] = 1000;
  CHECK(get_values(mv(a, arange(1.F, 3.F))) == Floats{2, 1});
  CHECK(get_values(mv(b, arange(1.F, 3.F))) == Floats{2, 1});
  STATIC_CHECK(std::is_same_v<decltype(a.col_indices()), Tensor<const std::int64_t>>);
}

TEST_CASE("adding to a non-contiguous tensor visits only the entries") {
  const auto a = sparse_coo_tensor(make_indices({0, 0, 1, 1, 1, 0}).view({2, 3}), arange(1.F, 4.F), {2, 3});
  const Tensor dense = ones({3, 2});
  dense.t() += a;
  CHECK(get_values(dense) == Floats{1, 4, 4, 1, 1, 1});
}
