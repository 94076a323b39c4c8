// Matrix products and contractions, compared with scalar reference loops.
#include <tensor/linalg.hpp>

#include "support/linalg.hpp"

#include <catch2/catch_template_test_macros.hpp>

using namespace tensor;
using namespace support;

TEMPLATE_TEST_CASE("matmul matches the reference for random shapes, strides and thread counts", "", std::int32_t, float,
                   double, std::complex<float>) {
  using T = TestType;
  Random random(1);
  const Sizes candidate_sizes{1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33, 50, 64, 70, 131, 400};
  for (int trial = 0; trial < 250; ++trial) {
    const auto draw_size = [&] {
      return random.draw_one_in(60)
                 ? 0
                 : candidate_sizes[static_cast<std::size_t>(random.draw_below(std::ssize(candidate_sizes)))];
    };
    std::int64_t rows = draw_size(), depth = draw_size(), columns = draw_size();
    if (trial % 50 == 0) rows = 3 + rows % 20, columns = 2 + columns % 20, depth = 9001;
    if (trial == 1) rows = 533, depth = 521, columns = 550;
    Sizes batch = rows * depth * columns < 50'000 ? random.draw_shape(60) : Sizes();
    Sizes left = random.draw_broadcastable_shape(batch), right = random.draw_broadcastable_shape(batch);
    left.insert(left.end(), {rows, depth});
    right.insert(right.end(), {depth, columns});
    const Tensor a = random.draw_strided<T>(left), b = random.draw_strided<T>(right);
    CAPTURE(trial, left, right, a.strides(), b.strides());
    // Sums of these numbers are exact in any order.
    const Array<ReferenceValue> expected = compute_reference_matmul(to_reference(a), to_reference(b));
    const ScopedThreadCount threads(trial % 3 == 0 ? 5 : 1 + trial % 2);
    const Tensor out = random.draw_strided<T>(expected.sizes);
    CAPTURE(out.strides());
    REQUIRE(to_reference(matmul(a, b)).elements == expected.elements);
    REQUIRE(to_reference(matmul_out(out, a, b)).elements == expected.elements);
    if (a.dim() != 2 || b.dim() != 2) continue;
    REQUIRE(equal(out.clone().addmm_(a, b, 3, -2), out));
    REQUIRE(equal(addmm_out(empty_like(out), ones({columns}, out.dtype()), a, b), out + 1));
  }
}

TEST_CASE("mm is bitwise identical for any strides and thread count") {
  Random random(2);
  for (const Sizes& sizes_mkn :
       {Sizes{5, 9, 3}, {70, 300, 90}, {500, 700, 1}, {1, 600, 900}, {4, 20'000, 6}, {550, 513, 600}}) {
    const Tensor a = sin(random.draw_strided<float>({sizes_mkn[0], sizes_mkn[1]})).contiguous(),
                 b = sin(random.draw_strided<float>({sizes_mkn[1], sizes_mkn[2]})).contiguous();
    const Tensor expected = mm(a, b);
    CHECK(compute_relative_error(expected, compute_reference_matmul(to_reference(a), to_reference(b))) < 4);
    for (const int thread_count : {1, 2, 5}) {
      const ScopedThreadCount threads(thread_count);
      CAPTURE(sizes_mkn, thread_count);
      CHECK(equal(mm(a, b), expected));
      CHECK(equal(mm(a.t().contiguous().t(), b.t().contiguous().t()), expected));
      CHECK(equal(mm(random.draw_strided<float>(a.sizes().vec()).copy_(a),
                     random.draw_strided<float>(b.sizes().vec()).copy_(b)),
                  expected));
    }
  }
}

TEST_CASE("matmul handles vectors, mixed dtypes, overlapping outputs and dimension names") {
  Tensor a = tensor::tensor({{2.F, 1.F}, {0.F, 3.F}});
  const Tensor v = tensor::tensor({1.F, -1.F});
  CHECK(get_values(a.mv(v)) == Floats{1, -3});
  CHECK(get_values(matmul(v, a)) == Floats{2, -2});
  CHECK(v.matmul(v).item() == 2);
  CHECK(get_values(linear(v, a, v * 10)) == Floats{11, -13});
  CHECK(get_values(addmv(v * NAN, a, v, 0)) == Floats{1, -3});
  CHECK(get_values(addbmm(a, stack({a, a}), stack({a, -a * 2}))) == Floats{-2, -4, 0, -6});
  CHECK(get_values(mm(a.to(kInt8) * 50, a.to(kInt8))) == std::vector<std::int8_t>{-56, -6, 0, -62});
  CHECK(mv(ones({1, 3000}, kBFloat16), ones({3000}, kBFloat16)).item() == BFloat16(3000));
  CHECK(kHasType<double, decltype(mm(a, a.to(kFloat64)))>);

  const Tensor x = ones({5, 2, 2}, {"N", "A", "B"});
  CHECK(matmul(x, a.rename({"B", "C"})).names() == Names{"N", "A", "C"});
  CHECK(addmm(v, a.rename({"R", "B"}), a.rename({"B", "C"})).names() == Names{"R", "C"});
  CHECK_ERROR(matmul(x, a.rename({"B", "A"})), "appears twice");
  CHECK_ERROR(mm(a, ones({3, 2})), "mm: the shapes [2, 2] and [3, 2] cannot be multiplied");
  CHECK_ERROR(mm(a, v), "expected a 2-D and a 2-D tensor");
  CHECK_ERROR(v.clone().addmm_(a, a), "the result has the shape [2, 2]");

  const float* const original_data = a.data_ptr();
  mm_out(a, a, a);
  CHECK(get_values(a) == Floats{4, 5, 0, 9});
  CHECK(get_values(a.addmm_(a, a.t())) == Floats{45, 50, 45, 90});
  CHECK(a.data_ptr() == original_data);
}

TEST_CASE("einsum and tensordot match the reference and reject invalid equations") {
  Random random(3);
  const Tensor a = random.draw_strided<double>({4, 3, 5}), b = random.draw_strided<double>({5, 6, 6}),
               c = random.draw_strided<double>({6, 1});
  const Array x(a), y(b), z(c);
  const auto expected = tabulate({6, 4}, [&](const Sizes& i) {
    double total = 0;
    for_each_index({3, 5},
                   [&](const Sizes& k) { total += x[{i[1], k[0], k[1]}] * y[{k[1], i[0], i[0]}] * z[{i[0], 0}]; });
    return total;
  });
  CHECK(get_values(einsum("ijk,kll,lj->li", a, b, c)) == expected.elements);
  CHECK(get_values(einsum(" ... j k, kll ,lj -> l...", {a, b, c})) == expected.elements);
  CHECK(equal(einsum("ijk,kab", std::vector{a, b}), tensordot(a, b, 1).permute({2, 3, 0, 1})));
  CHECK(equal(tensordot(b, a, {0}, {2}), einsum("kab,ijk->abij", b, a)));
  CHECK(get_values(einsum("ij,i->j", tensor::tensor({{2.F, 3.F, 5.F}, {7.F, 11.F, 13.F}}), tensor::tensor({1, -2}))) ==
        Floats{-12, -19, -21});
  CHECK(!einsum("ij->ji", c).is_alias_of(c));
  CHECK_ERROR(einsum("ij,jk", a), "expected one term per operand (1), got 2");
  CHECK_ERROR(einsum("ij", a), "expected 3 letters for operand 0 of shape [4, 3, 5], got 2");
  CHECK_ERROR(einsum("iji", a), "expected one size for 'i', got 4 and 5");
  CHECK_ERROR(einsum("ijk->ii", a), "'i' appears twice");
  CHECK_ERROR(einsum("i..k", a), "one '...'");
}

TEST_CASE("chain_matmul and einsum choose an order that avoids terabyte intermediates") {
  const Tensor tall = ones({1 << 20, 2}, kFloat64), wide = tall.t();
  CHECK(chain_matmul(tall, wide, tall)(5, 1) == 1 << 21);
  CHECK(einsum("ij,jk,kl->il", tall, wide, tall)(5, 1) == 1 << 21);
  CHECK(einsum("ab,bc,cd,de,ef,fg,gh->ah", std::vector{tall, wide, tall, wide, tall, wide, tall})(5, 1) == 0x1p63);
}

TEST_CASE("outer, Kronecker and cross products, and distances") {
  const Tensor v = tensor::tensor({1.F, 2.F, 3.F}), w = tensor::tensor({4.F, 0.F, -1.F});
  CHECK(get_values(v.cross(w)) == Floats{-2, 13, -8});
  CHECK(get_values(outer(v.slice(0, 1), w)) == Floats{8, 0, -2, 12, 0, -3});
  CHECK(get_values(ones({2, 3}).addr_(v.slice(0, 1), w, 2)) == Floats{10, 2, 0, 14, 2, -1});
  CHECK(get_values(kron(v.slice(0, 1).unsqueeze(1), w)) == Floats{8, 0, -2, 12, 0, -3});
  CHECK(get_values(pdist(stack({v, w, v * 0}), 1)) == Floats{9, 6, 5});
  CHECK(cosine_similarity(v * 1e30, v * -1e-3, 0).item() < -0.999999);

  Random random(4);
  const Tensor points = sin(random.draw_strided<float>({40, 9})) + 1000;
  const Tensor distances = cdist(points, points);
  CHECK(allclose(distances, cdist(points, points, 2, ComputeMode::DoNotUseMm), 2e-7, 0));
  CHECK(trace(distances).item() == 0);
}
