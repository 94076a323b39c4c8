#include <limits>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("slice clamps its bounds") {
  const Tensor x = arange(6);
  CHECK(get_values(x.slice(0, 1, -1)) == Sizes{1, 2, 3, 4});
  CHECK(get_values(x.slice(0, -2)) == Sizes{4, 5});
  CHECK(get_values(x.slice(-1, {}, 100, 4)) == Sizes{0, 4});
  CHECK(get_values(slice(x, 0, -100, std::nullopt, std::numeric_limits<std::int64_t>::max())) == Sizes{0});
  CHECK(x.slice(0, 4, 2).numel() == 0);
  CHECK(x.slice(0, 2).storage_offset() == 2);
  CHECK_ERROR(x.slice(0, 0, 3, 0), "slice: expected a nonzero slice step, got 0");
  CHECK_ERROR(x.slice(1), "slice: dimension 1 is out of range [-1, 0]");
  CHECK_ERROR(x[0].slice(), "0-d");
}

TEST_CASE("a negative step reverses the order, as in Python") {
  const Tensor x = arange(6);
  CHECK(get_values(x.slice(0, {}, {}, -1)) == Sizes{5, 4, 3, 2, 1, 0});
  CHECK(get_values(x.slice(0, 100, 0, -2)) == Sizes{5, 3, 1});
  CHECK(get_values(x.slice(0, -2, -100, -3)) == Sizes{4, 1});
  CHECK(get_values(x.slice(0, {}, {}, std::numeric_limits<std::int64_t>::min())) == Sizes{5});
  CHECK(x.slice(0, 1, 4, -1).numel() == 0);
  CHECK(x.slice(0, -100, {}, -1).numel() == 0);
  x.slice(0, {}, {}, -1) = x;
  CHECK(get_values(x) == Sizes{5, 4, 3, 2, 1, 0});
}

TEST_CASE("indices are checked") {
  const Tensor x = arange(6).view({2, 3});
  CHECK(get_values(x[-1]) == Sizes{3, 4, 5});
  CHECK(get_values(x.select(1, 1)) == Sizes{1, 4});
  CHECK((x[1][2].item() == 5 && x(1, -1) == 5 && x[1][2]() == 5));
  CHECK(x.accessor<2>()[1][1] == 4);
  CHECK_ERROR(x[2], "select: index 2 is out of range for dimension 0 of size 2");
  CHECK_ERROR(x(0, 3), "index 3 is out of range for dimension 1 of size 3");
  CHECK_ERROR(x(0), "expected 2 indices for the shape [2, 3], got 1");
  CHECK_ERROR(x.accessor<1>(), "accessor");
  CHECK_ERROR(x.item(), "item: expected a tensor with 1 element, got shape [2, 3]");
  CHECK_ERROR(x.size(2), "size: dimension 2");
}

TEST_CASE("dimensions can be reordered, added and repeated") {
  const Tensor x = arange(6).view({2, 3});
  CHECK(get_values(x.t()) == Sizes{0, 3, 1, 4, 2, 5});
  CHECK(x.unsqueeze(-1).permute({2, 0, 1}).sizes() == Sizes{1, 2, 3});
  CHECK(x.unsqueeze(1).strides() == Sizes{3, 3, 1});
  CHECK(x.unsqueeze(0).transpose(0, -1).sizes() == Sizes{3, 2, 1});
  CHECK(get_values(x.slice(1, 0, 1).expand({2, -1, 2})) == Sizes{0, 0, 3, 3, 0, 0, 3, 3});
  CHECK(x[0][0].t().dim() == 0);
  CHECK_ERROR(x.unsqueeze(0).t(), "t: expected at most 2 dimensions");
  CHECK_ERROR(x.permute({0, 0}), "permute: dimension 0 appears twice");
  CHECK_ERROR(x.permute({0}), "permute: expected 2 dims");
  CHECK_ERROR(x.expand({4, 3}), "expand: the shape [2, 3] cannot be expanded to [4, 3]");
  CHECK_ERROR(x.expand({-1, 2, 3}), "expand");
}

TEST_CASE("view throws where reshape copies") {
  const Tensor x = arange(12).view({3, -1});
  CHECK(x.reshape({2, 6}).data_ptr() == x.data_ptr());
  CHECK(x.t().view({2, 2, 3}).strides() == Sizes{2, 1, 4});
  CHECK(get_values(x.t().reshape({-1}).slice(0, 0, 4)) == Sizes{0, 4, 8, 1});
  CHECK(zeros({0, 3}).view({3, 0, 5}).sizes() == Sizes{3, 0, 5});
  CHECK_ERROR(x.t().view({12}), "use reshape");
  CHECK_ERROR(x.view({5, -1}), "view: the shape [5, -1] is incompatible with the 12 elements of [3, 4]");
  CHECK_ERROR(x.reshape({-1, -1}), "only one size can be -1");
  CHECK_ERROR(zeros({0}).reshape({0, -1}), "is ambiguous");
}

TEST_CASE("reshape preserves the element order, and copies only if no strides can express the result") {
  Random random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    Sizes source_shape{1}, target_shape{1};
    for (std::int64_t factors = random.draw_below(9); factors > 0; --factors) {
      const std::int64_t factor = 1 + random.draw_below(3);
      for (Sizes* sizes : {&source_shape, &target_shape}) {
        if (random.draw_one_in(3))
          sizes->back() *= factor;
        else
          sizes->push_back(factor);
      }
    }
    if (random.draw_one_in(3)) std::reverse(target_shape.begin(), target_shape.end());
    const Tensor x = random.draw_strided<float>(source_shape);
    const Tensor y = x.reshape(target_shape);
    CAPTURE(trial, source_shape, x.strides(), target_shape);
    REQUIRE(y.sizes() == target_shape);
    REQUIRE(get_values(y) == get_values(x));

    // If valid strides exist, they are the offsets of the elements at index 1 of each dimension.
    const Sizes offsets = compute_element_offsets(source_shape, x.strides().vec(), source_shape);
    Sizes strides(target_shape.size());
    for (std::size_t d = target_shape.size(), step = 1; d-- > 0; step *= static_cast<std::size_t>(target_shape[d]))
      strides[d] = target_shape[d] > 1 ? offsets[step] : 0;
    REQUIRE((y.data_ptr() == x.data_ptr()) ==
            (compute_element_offsets(target_shape, strides, target_shape) == offsets));
  }
}

TEST_CASE("high-rank views share storage with their source, and outlive it") {
  Tensor x = arange(256).view({2, 2, 2, 2, 2, 2, 2, 2});
  const Tensor source_alias = x;
  const Tensor sliced = x.transpose(0, 7).slice(1, 1);
  x = arange(1);
  CHECK(source_alias.sizes() == Sizes(8, 2));
  CHECK(sliced[1][0][0][0][0][0][0][1].item() == 128 + 64 + 1);
  sliced.fill_(0);
  CHECK(source_alias.sum().item() == 63 * 64 / 2 + (128 + 191) * 64 / 2);
}

TEST_CASE("clone, contiguous, copy_ and fill_") {
  const Tensor x = arange(24).view({2, 3, 4});
  CHECK(x.contiguous().data_ptr() == x.data_ptr());
  CHECK(x.clone().data_ptr() != x.data_ptr());
  const Tensor permuted = x.slice(1, {}, {}, 2).permute({2, 0, 1});
  CHECK(permuted.clone().strides() == Sizes{1, 8, 4});
  CHECK(permuted.contiguous().strides() == Sizes{4, 2, 1});
  CHECK(get_values(permuted.contiguous()) == get_values(permuted));

  const Tensor y = empty({2, 2}, kInt32);
  CHECK(get_values(y.copy_(tensor::tensor({1.9, -2.9}))) == std::vector{1, -2, 1, -2});
  CHECK(get_values(y.fill_(tensor::tensor(7))) == std::vector{7, 7, 7, 7});
  CHECK_ERROR(y.copy_(arange(3)), "copy_: the shape [3] does not broadcast to the destination's, [2, 2]");
  CHECK_ERROR(y.fill_(arange(2)), "fill_: expected a 0-d value");
}

TEST_CASE("narrow, squeeze, movedim, diagonal and unfold") {
  const Tensor x = arange(12).view({3, 1, 4});
  CHECK(get_values(x.narrow(-1, -3, 2)) == Sizes{1, 2, 5, 6, 9, 10});
  CHECK(x.narrow(0, tensor::tensor(3), 0).numel() == 0);
  CHECK(x.squeeze().sizes() == Sizes{3, 4});
  CHECK(x.squeeze({0, 1}).sizes() == Sizes{3, 4});
  CHECK(x.squeeze(0).dim() == 3);
  CHECK(x.movedim(0, -1).sizes() == Sizes{1, 4, 3});
  CHECK(x.movedim({0, 2}, {1, 0}).sizes() == Sizes{4, 3, 1});
  CHECK(get_values(x.diagonal(1, 0, 2)) == Sizes{1, 6, 11});
  CHECK(get_values(x.squeeze().diagonal(-1)) == Sizes{4, 9});
  CHECK(x.diagonal(std::numeric_limits<std::int64_t>::min()).numel() == 0);
  CHECK(get_values(arange(6).unfold(0, 3, 2)) == Sizes{0, 1, 2, 2, 3, 4});
  CHECK(x.flatten(1).unflatten(-1, {2, -1}).sizes() == Sizes{3, 2, 2});
  CHECK(x[0].expand_as(x).strides() == Sizes{0, 4, 1});
  CHECK_ERROR(x.narrow(2, 3, 2), "narrow: 2 elements from index 3 are out of range for dimension 2 of size 4");
  CHECK_ERROR(x.movedim({0, 0}, {1, 2}), "movedim: dimension 0 appears twice");
  CHECK_ERROR(x.diagonal(0, 1, -2), "two different dimensions");
  CHECK_ERROR(x.unfold(0, 4, 1), "for dimension 0, got 4");
  CHECK_ERROR(x.unflatten(2, {3, -1}), "is incompatible with the 4 elements");
  CHECK_ERROR(x.unfold(2, 2, 1).fill_(0), "share memory");
}

TEST_CASE("an in-place view op changes only its own handle") {
  Tensor x = arange(6).view({2, 3});
  const Tensor copy = x;
  CHECK(&x.t_().unsqueeze_(0).transpose_(0, 1).detach_() == &x);
  CHECK(x.sizes() == Sizes{3, 1, 2});
  CHECK(x.squeeze_().as_strided_({2}, {4}, 1).strides() == Sizes{4});
  CHECK(get_values(x) == Sizes{1, 5});
  CHECK(copy.sizes() == Sizes{2, 3});
  CHECK_ERROR(x.as_strided_({3}, {4}), "out of bounds");
  CHECK(get_values(x) == Sizes{1, 5});
}

TEST_CASE("as_strided stays within the storage") {
  const Tensor x = arange(10).slice(0, 4, 6);
  CHECK(get_values(x.as_strided({2, 2}, {3, 2})) == Sizes{4, 6, 7, 9});
  CHECK(get_values(x.as_strided({3}, {-2})) == Sizes{4, 2, 0});
  CHECK(get_values(x.as_strided({2}, {1}, 0)) == Sizes{0, 1});
  CHECK(x.as_strided({0}, {1}, 1000).numel() == 0);
  CHECK_ERROR(x.as_strided({7}, {1}), "as_strided: the shape [7] with the strides [1] from offset 4 is out of bounds");
  CHECK_ERROR(x.as_strided({4}, {-2}), "a storage of 10 elements");
  CHECK_ERROR(x.as_strided({1}, {1}, 10), "out of bounds");
  CHECK_ERROR(x.as_strided({1}, {1}, -1), "out of bounds");
  CHECK_ERROR(x.as_strided({1}, {1}, std::int64_t{1} << 61), "out of bounds");
  CHECK_ERROR(x.as_strided({3}, {std::int64_t{1} << 62}), "too large");
  CHECK_ERROR(Tensor<float>().as_strided({1}, {1}), "out of bounds");
}

TEST_CASE("splits return views") {
  const Tensor x = arange(7);
  const auto get_lengths = [](const auto& chunks) {
    Sizes result;
    for (const auto& chunk_view : chunks) result.push_back(chunk_view.numel());
    return result;
  };
  CHECK(get_lengths(x.split(3)) == Sizes{3, 3, 1});
  CHECK(get_lengths(x.split({7})) == Sizes{7});
  CHECK(get_lengths(split_with_sizes(x, {2, 0, 5})) == Sizes{2, 0, 5});
  CHECK(get_lengths(x.chunk(5)) == Sizes{2, 2, 2, 1});
  CHECK(get_lengths(x.tensor_split(5)) == Sizes{2, 2, 1, 1, 1});
  CHECK(get_lengths(x.tensor_split({5, 2, -1})) == Sizes{5, 0, 4, 1});
  CHECK(get_lengths(x.tensor_split(tensor::tensor({2}))) == Sizes{2, 5});
  CHECK(arange(100).split(Sizes(100, 1)).size() == 100);
  CHECK(get_lengths(zeros({0}).chunk(2)) == Sizes{0, 0});
  x.unbind()[3].fill_(-1);
  CHECK(get_values(x.chunk(2)[0]) == Sizes{0, 1, 2, -1});
  CHECK_ERROR(x.split({8, -1}), "expected non-negative split_sizes, got [8, -1]");
  CHECK_ERROR(x.split({3, 3}), "expected split_sizes to sum to input.size(0) = 7, got [3, 3]");
  CHECK_ERROR(x.split(0), "expected split_size >= 1 for dimension 0 of size 7, got 0");
  CHECK_ERROR(x.chunk(0), "expected chunks > 0, got 0");
}

TEST_CASE("writes through reinterpreting views reach the source") {
  const Tensor z = zeros({2, 2}, kComplex64);
  real(z).fill_(1);
  z.t().imag()[0] = 2;
  view_as_real(z)(1, 1, 1) = 3;
  CHECK(get_values(z.view(kFloat32)) == Floats{1, 2, 1, 0, 1, 2, 1, 3});
  CHECK(view_as_complex(view_as_real(z.t())).strides() == Sizes{1, 2});
  CHECK(view_dtype(z, kUInt32)(0, 0) == 0x3f800000);
  CHECK(z.view(kComplex128).sizes() == Sizes{2, 1});
  CHECK(real(real(z)).data_ptr() == real(z).data_ptr());
  STATIC_CHECK(std::is_same_v<decltype(real(Tensor<const std::complex<float>>())), Tensor<const float>>);

  const Tensor bytes = zeros({2, 10}, kUInt8);
  CHECK_ERROR(bytes.view(kInt32), "must be multiples of 4");
  CHECK_ERROR(bytes[0].slice(0, 1, 5).view(kInt32), "not aligned");
  CHECK_ERROR(bytes.t().view(kInt16), "the last dimension must have the stride 1");
  CHECK_ERROR(bytes[0][0].view(kInt16), "0-d");
  CHECK_ERROR(view_as_complex(zeros({3})), "must have size 2");
  CHECK_ERROR(view_as_complex(zeros({3}).slice(0, 1)), "multiples of 2");
}

TEST_CASE("conj and _neg_view are lazy, and so are their views") {
  using Complex = std::complex<float>;
  const Tensor z = tensor::tensor({{Complex(1, 2), Complex(3, 4)}, {Complex(5, 6), Complex(7, 8)}});
  const auto conjugate = conj(z);
  CHECK(conjugate.t()[1].get_shape_view().data == z.t()[1].handle().data);
  CHECK(get_values(conjugate.t()[1]) == std::vector{Complex(3, -4), Complex(7, -8)});
  CHECK(get_values(_neg_view(conjugate).t().reshape({4}).chunk(2)[0]) == std::vector{Complex(-1, 2), Complex(-5, 6)});
  CHECK(get_values(imag(conjugate)) == Floats{-2, -4, -6, -8});
  CHECK(get_values(real(conjugate)) == Floats{1, 3, 5, 7});
  CHECK(get_values(real(_neg_view(conjugate))) == Floats{-1, -3, -5, -7});
  CHECK(resolve_conj(conjugate)(0, 0) == Complex(1, -2));
  CHECK(resolve_neg(z).data_ptr() == z.data_ptr());
  CHECK(conj(real(z)).data_ptr() == real(z).data_ptr());
  z.zero_();
  CHECK(get_values(conjugate.t()) == std::vector<Complex>(4));
}
