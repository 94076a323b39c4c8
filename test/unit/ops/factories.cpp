#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("options are accepted positionally or as tags") {
  STATIC_CHECK(std::is_same_v<decltype(ones({2})), Tensor<float, Cpu>>);
  STATIC_CHECK(std::is_same_v<decltype(zeros({2}, kFloat64, kStrided, kCPU, false)), Tensor<double>>);
  STATIC_CHECK(std::is_same_v<decltype(empty({2}, std::nullopt, std::nullopt, kCPU)), Tensor<float>>);
  STATIC_CHECK(std::is_same_v<decltype(hann_window(4, kCPU, kFloat16)), Tensor<Half>>);
  STATIC_CHECK(std::is_same_v<decltype(ones_like(arange(2), std::nullopt, kStrided)), Tensor<std::int64_t>>);
  CHECK_ERROR(zeros({2}, kPinned), "zeros: pinned memory needs CUDA");
  CHECK_ERROR(ones({2}, std::nullopt, std::nullopt, std::nullopt, true), "CUDA");
}

TEST_CASE("shapes accept any integer type") {
  const std::vector<int> v(4);
  CHECK(zeros({v.size(), 3}).sizes() == Sizes{4, 3});
  CHECK(zeros(std::array{2U, 5U}).sizes() == Sizes{2, 5});
  CHECK(zeros(7).sizes() == Sizes{7});
  CHECK(zeros({}).dim() == 0);
  CHECK(zeros({0, 3}).numel() == 0);
  CHECK(ones(Sizes(64, 1)).dim() == 64);
}

TEST_CASE("invalid shapes are rejected") {
  CHECK_ERROR(zeros({2, -1}), "zeros: the shape [2, -1] has a negative size");
  CHECK_ERROR(empty({1LL << 40, 1LL << 40}), "too large");
  CHECK_ERROR(empty({0, 1LL << 40, 1LL << 40}), "too large");
  CHECK_ERROR(tensor::empty(Sizes(65, 1)), "at most 64 dimensions");
#ifndef __SANITIZE_ADDRESS__  // AddressSanitizer aborts when an allocation fails.
  CHECK_ERROR(empty({1LL << 58}), "empty: out of memory: cannot allocate 1152921504606846976 bytes");
#endif
}

TEST_CASE("full infers its dtype from the category of its value") {
  CHECK(get_values(full({2}, 7)) == Sizes{7, 7});
  CHECK(get_values(full({2}, 0.5)) == Floats{0.5, 0.5});
  CHECK(get_values(full({1}, true)) == std::vector{true});
  CHECK(full({}, std::complex(1.0, 2.0)).item() == std::complex(1.F, 2.F));
  CHECK(full({}, 0.1, kFloat64).item() == 0.1);
  CHECK(ones({}, kComplex128).item() == 1.0);
  CHECK(std::signbit(full({}, -0.0).item()));
}

TEST_CASE("the _like variants inherit the dtype and the memory format") {
  const Tensor x = zeros({2, 3, 4}, kInt16).permute({2, 0, 1});
  CHECK(ones_like(x).strides() == Sizes{1, 12, 4});
  CHECK(zeros_like(x, MemoryFormat::Contiguous).strides() == Sizes{6, 3, 1});
  CHECK(empty_like(x + 1.5).sizes() == x.sizes());
  CHECK(get_values(full_like(x, 2.9)) == std::vector<std::int16_t>(24, 2));
  CHECK(get_values(full_like(x, 2.5, kFloat32)) == Floats(24, 2.5));
}

TEST_CASE("channels-last puts the second dimension innermost") {
  const Tensor x = empty({2, 3, 4, 5}, MemoryFormat::ChannelsLast);
  CHECK(x.strides() == Sizes{60, 1, 15, 3});
  CHECK((x.is_contiguous(MemoryFormat::ChannelsLast) && !x.is_contiguous()));
  CHECK((x + 1).is_contiguous(MemoryFormat::ChannelsLast));
  CHECK(x.contiguous(MemoryFormat::ChannelsLast).data_ptr() == x.data_ptr());
  CHECK(zeros({1, 2, 3, 4, 5}).to(MemoryFormat::ChannelsLast3d).strides() == Sizes{120, 1, 40, 10, 2});
  CHECK_ERROR(empty({2, 3}, MemoryFormat::ChannelsLast), "expected 4 dimensions");
}

TEST_CASE("arange") {
  CHECK(get_values(arange(3)) == Sizes{0, 1, 2});
  CHECK(get_values(arange(5, 0, -2)) == Sizes{5, 3, 1});
  CHECK(get_values(arange(1, 2, 0.25)) == Floats{1, 1.25, 1.5, 1.75});
  CHECK(get_values(arange(1LL << 60, (1LL << 60) + 3))[2] == (1LL << 60) + 2);
  CHECK(arange(0.2, 0.9, 0.1).numel() == 7);
  CHECK(arange(1, 1.3, 0.1).numel() == 4);
  CHECK(arange(0, 4.5, 1.5, kInt32).numel() == 3);
  CHECK(arange(0, 4.5, 1.5, kInt64).numel() == 3);
  CHECK(arange(0).numel() == 0);
  CHECK_ERROR(arange(0, 1, 0), "arange: expected step > 0 or step < 0, got 0");
  CHECK_ERROR(arange(3, 1), "the sign of end - start, got start 3, end 1, step 1");
  CHECK_ERROR(arange(INFINITY), "expected a finite end");
  CHECK_ERROR(arange(0, 1, 1e-300), "expected fewer than 2^63 elements");

  // Large enough for multiple threads, and for non-temporal stores.
  for (const std::int64_t count : {100'003, 2'200'003}) {
    Sizes expected(static_cast<std::size_t>(count));
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(are_bitwise_identical(get_values(arange(count)), expected));
  }
}

TEST_CASE("linspace has exact endpoints") {
  const Tensor x = linspace(0.1, 7.3, 42, kFloat64);
  CHECK((x(0) == 0.1 && x(-1) == 7.3));
  CHECK(get_values(linspace(2, 9, 1)) == Floats{2});
  CHECK(get_values(linspace(0, 10, 4, kInt64)) == Sizes{0, 3, 6, 10});
  CHECK(get_values(linspace(-1.5e308, 1.5e308, 3, kFloat64)) == std::vector{-1.5e308, 0.0, 1.5e308});
  CHECK(linspace(0, std::complex(2.0, 4.0), 3)(1) == std::complex(1.F, 2.F));
  CHECK(linspace(0, 1, 0).numel() == 0);
  CHECK_ERROR(linspace(0, 1, -1), "linspace");
}

TEST_CASE("hann_window") {
  for (const bool periodic : {true, false}) {
    const Tensor window = hann_window(37, periodic, kFloat64);
    for (int i = 0; i < 37; ++i) {
      CHECK(std::abs(window(i) - (0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / (periodic ? 37 : 36)))) < 1e-15);
    }
  }
  CHECK(get_values(hann_window(5)) == get_values(hann_window(5, true)));
  CHECK(get_values(hann_window(1)) == Floats{1});
  CHECK(hann_window(0).numel() == 0);
  CHECK_ERROR(hann_window(-1), "hann_window");
}

TEST_CASE("tensor copies values") {
  const Tensor x = tensor::tensor({{1.F, 2.F, 3.F}, {4.F, 5.F, 6.F}});
  CHECK(x.sizes() == Sizes{2, 3});
  CHECK(get_values(x) == Floats{1, 2, 3, 4, 5, 6});
  CHECK(tensor::tensor({{1.F}, {2.F}}).sizes() == Sizes{2, 1});
  CHECK(tensor::tensor({{{1, 2}}, {{3, 4}}}).sizes() == Sizes{2, 1, 2});
  CHECK(tensor::tensor({0.1}).item() == 0.1);
  CHECK(tensor::tensor(2, kFloat16).dim() == 0);
  CHECK(get_values(tensor::tensor(std::vector{true, false})) == std::vector{true, false});
  CHECK_ERROR(tensor::tensor({{1, 2}, {3}}), "tensor: expected every row to have length 2, got 1");

  const auto create_from_temporary = [] { return tensor::tensor(std::vector{4, 5, 6}); };
  CHECK(create_from_temporary().sum().item() == 15);
}

TEST_CASE("from_blob borrows memory, and calls the deleter once") {
  double buffer[6] = {0, 1, 2, 3, 4, 5};
  from_blob(buffer, {2, 3})[1] *= 2;
  CHECK(buffer[5] == 10);
  CHECK(from_blob(buffer, {2, 3}, {1, 2})(1, 1) == 6);
  STATIC_CHECK(std::is_same_v<decltype(from_blob(std::as_const(buffer), {6})), Tensor<const double>>);
  CHECK(sum(from_blob(std::as_const(buffer), {6})).item() == 27);

  int delete_count = 0;
  {
    const Tensor row = from_blob(buffer, {2, 3}, [&](double* data) { delete_count += data == buffer ? 1 : 100; })[0];
    CHECK(delete_count == 0);
  }
  CHECK(delete_count == 1);
  CHECK_ERROR(from_blob(static_cast<float*>(nullptr), {2}), "null");
  CHECK_ERROR(from_blob(buffer, {2, 3}, {1}), "strides [1]");
  CHECK_ERROR(from_blob(buffer, {2}, {1LL << 61}), "too large");
}

TEST_CASE("to aliases a tensor that needs no conversion, and casts lazily") {
  const Tensor x = tensor::tensor({1.5F, -2.5F});
  CHECK(x.to(kFloat32).data_ptr() == x.data_ptr());
  CHECK(x.to(kFloat32, kStrided, kCPU, false).data_ptr() == x.data_ptr());
  STATIC_CHECK(!MaterializedTensor<decltype(x.to(kInt32))>);
  CHECK(get_values(x.to(kInt32)) == std::vector{1, -2});
  CHECK(get_values(x.to(arange(1))) == Sizes{1, -2});
  CHECK(get_values((x * 2).to(kFloat32, kCPU)) == Floats{3, -5});
}
