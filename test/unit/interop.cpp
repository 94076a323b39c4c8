// Iterators, and conversions to and from the standard library's, Eigen's and DLPack's arrays.
#include <algorithm>
#include <array>
#include <numeric>
#include <tensor/interop/dlpack.hpp>
#include <tensor/interop/eigen.hpp>
#include <tensor/interop/std.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("std::mdspan converts in both directions") {
  float data[] = {0, 1, 2, 3, 4, 5};
  const Tensor x = from_mdspan(std::mdspan<float, std::extents<int, 2, 3>, std::layout_left>(data));
  as_mdspan<2>(x.t())[2, 1] = 9;
  CHECK(get_values(x) == Floats{0, 2, 4, 1, 3, 9});
  CHECK(as_mdspan<0>(x[1][2])[] == 9);
  CHECK(as_mdspan<2>(x.slice(1, 0, 1))[1, 0] == 1);
  CHECK(as_mdspan<2>(x.slice(1, 0, 0)).empty());
  CHECK_ERROR((as_mdspan<std::mdspan<float, std::dextents<int, 2>>>(x)), "the strides [1, 2] do not match the layout");
  CHECK_ERROR((as_mdspan<std::mdspan<float, std::extents<int, 2, 4>, std::layout_stride>>(x)),
              "expected size 4 in dimension 1, got shape [2, 3]");
  CHECK_ERROR(as_mdspan<2>(x.slice(0, {}, {}, -1)), "expected non-negative strides, got [-1, 2]");
}

TEST_CASE("iterators visit the elements in row-major order for any strides") {
  STATIC_CHECK(std::ranges::random_access_range<Tensor<const float>> && std::sortable<Iterator<double>>);
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Tensor x = random.draw_strided<float>(random.draw_shape(400));
    Floats expected = get_values(x);
    REQUIRE(Floats(x.begin(), x.end()) == expected);
    REQUIRE(std::ranges::equal(x | std::views::reverse, expected | std::views::reverse));
    std::ranges::sort(x);
    std::ranges::sort(expected);
    REQUIRE(get_values(x) == expected);
  }
  const Tensor x = arange(6).view({2, 3});
  const auto first = x.t().begin();
  CHECK((first[1] == 3 && first[4] == 2));
  for (auto& element : x[1]) element = 1;
  CHECK(std::accumulate(x.expand({2, 2, 3}).begin(), x.expand({2, 2, 3}).end(), std::int64_t{0}) == 12);
}

TEST_CASE("from_blob accepts column-major strides, and calls the deleter only if it succeeded") {
  int delete_count = 0;
  float data[] = {1, 2, 3, 4, 5, 6};
  const auto count_deletion = [&](float* /*data*/) { ++delete_count; };
  CHECK(get_values(from_blob(data, {2, 3}, {1, 2}, count_deletion)) == Floats{1, 3, 5, 2, 4, 6});
  CHECK(from_blob(data, {1, 1, 1, 1, 1, 2, 3}, count_deletion).sum().item() == 21);
  CHECK(from_blob(data, {6}, count_deletion, Names{"N"}).sum("N").item() == 21);
  CHECK_THROWS_AS(from_blob(data, {6}, count_deletion, Names{"N", "C"}), Error);
  CHECK(delete_count == 3);
}

TEST_CASE("spans and vectors") {
  std::vector<float> numbers{1, 2, 3, 4};
  from_span(numbers, {2, -1}).t()[0] *= 10;
  CHECK(numbers == Floats{10, 2, 30, 4});
  STATIC_CHECK(std::is_same_v<decltype(from_span(std::span<const float>(numbers))), Tensor<const float>>);
  CHECK_ERROR(from_vector(std::move(numbers), {3}), "view");

  const float* const address = numbers.data();  // NOLINT(bugprone-use-after-move): the failed call did not move from it
  const Tensor owner = from_vector(std::move(numbers), {2, 2});
  CHECK((owner.data_ptr() == address && as_span(owner[1]).data() == address + 2 && as_span(owner).size() == 4));
  CHECK(get_values(owner) == Floats{10, 2, 30, 4});
  CHECK(from_vector(std::vector<int>()).numel() == 0);
  CHECK_ERROR(as_span(owner.t()), "contiguous");
  CHECK_ERROR(as_span(owner.clone()), "could dangle");
}

TEST_CASE("Eigen's arrays as tensors") {
  Eigen::MatrixXd m(2, 3);
  m << 1, 2, 3, 4, 5, 6;
  auto matrix_view = from_eigen(m);
  CHECK((matrix_view.data_ptr() == m.data() && matrix_view.strides() == Sizes{1, 2}));
  matrix_view = matrix_view * 2;
  from_eigen(m.rightCols(2).transpose())[0] += 1;
  from_eigen(m.row(1)) = -from_eigen(m.row(0));
  CHECK(m == Eigen::MatrixXd{{2, 5, 6}, {-2, -5, -6}});
  CHECK(get_values(from_eigen(m.diagonal())) == std::vector<double>{2, -5});
  CHECK(get_values(from_eigen(m.array().col(2))) == std::vector<double>{6, -6});
  STATIC_CHECK(std::is_same_v<decltype(from_eigen(std::as_const(m))), Ref<const double>>);

  const Eigen::Matrix<Eigen::half, 1, 2> halves{Eigen::half(1.5F), Eigen::half(-2.F)};
  CHECK(get_values(from_eigen(halves).to(kFloat32)) == Floats{1.5, -2});
}

TEST_CASE("tensors as Eigen's matrices") {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const Tensor x = random.draw_strided<float>({random.draw_below(5), 1 + random.draw_below(5)});
    const Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> copy = as_eigen(x) * 2;
    as_eigen(x) += as_eigen(x);
    REQUIRE(get_values(x) == Floats(copy.data(), copy.data() + copy.size()));
  }
  const Tensor m = arange(6.F).view({2, 3}), v = tensor::tensor({1.F, 0.F, -1.F});
  CHECK(as_eigen<Eigen::RowMajor>(m) * as_eigen(v) == Eigen::Vector2f(-2, -2));
  CHECK(as_eigen<Eigen::ColMajor>(m.t())(2, 1) == 5);
  CHECK(as_eigen(v.expand({2, 3})) == Eigen::MatrixXf{{1, 0, -1}, {1, 0, -1}});
  CHECK_ERROR(as_eigen<Eigen::ColMajor>(m), "expected an inner stride of 1");
  CHECK_ERROR(as_eigen(m.unsqueeze(0)), "expected 2 dimensions");
  CHECK_ERROR(as_eigen(m.clone().t()), "could dangle");
}

TEST_CASE("DLPack keeps strides and ownership") {
  bool is_freed = false;
  float data[] = {0, 1, 2, 3, 4, 5};
  auto* const exported = to_dlpack(from_blob(data, {2, 3}, [&](float* /*data*/) { is_freed = true; }).t());
  const DLTensor& dl_tensor = exported->dl_tensor;
  CHECK((dl_tensor.data == data && dl_tensor.ndim == 2 && dl_tensor.shape[0] == 3 && dl_tensor.strides[1] == 3));
  CHECK((dl_tensor.dtype.code == kDLFloat && dl_tensor.dtype.bits == 32 && dl_tensor.device.device_type == kDLCPU));
  CHECK_ERROR(from_dlpack<double>(exported), "expected dtype float64, got float32");
  {
    const Tensor imported = from_dlpack(exported);
    CHECK(get_values(imported) == Floats{0, 3, 1, 4, 2, 5});
    CHECK(!is_freed);
  }
  CHECK(is_freed);

  auto* const read_only = to_dlpack(from_blob(std::as_const(data), {6}));
  CHECK_ERROR(from_dlpack(read_only), "read-only");
  CHECK(from_dlpack<const float>(read_only).data_ptr() == data);
  CHECK(from_dlpack<BFloat16>(to_dlpack<DLManagedTensor>(ones({1, 1, 1, 1, 1, 1, 2}, kBFloat16) * 2)).sum().item() ==
        4);

  std::int64_t shape[] = {2, 2};
  DLManagedTensor compact{{data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 8}, nullptr, nullptr};
  CHECK(get_values(from_dlpack(&compact)) == Floats{2, 3, 4, 5});
  compact.dl_tensor.device.device_type = kDLCUDA;
  CHECK_ERROR(from_dlpack(&compact), "got device_type 2");
  CHECK(scalar_type_of_dlpack({kDLFloat, 32, 4}) == ScalarType::Undefined);
}
