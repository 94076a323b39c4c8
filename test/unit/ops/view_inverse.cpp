#include <functional>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;
using enum InverseReturnMode;

namespace {

using ViewFunction = std::function<Tensor<float>(const Tensor<float>&)>;

/// A view op that is valid for `x`, and the map from each index of its result to the index into `x`.
struct RandomView {
  ViewFunction apply;
  std::function<Sizes(Sizes)> get_source_index;
};

RandomView make_random_view(Random& random, const Tensor<float>& x) {
  const std::int64_t rank = x.dim(), d = random.draw_below(std::max<std::int64_t>(rank, 1));
  const auto at = [](Sizes& index, std::int64_t dimension) -> std::int64_t& {
    return index[static_cast<std::size_t>(dimension)];
  };
  const std::int64_t kind = rank == 0 || x.numel() == 0 ? 0 : random.draw_below(9);
  if (kind == 0) return {[=](auto& v) { return v.unsqueeze(d); }, [=](Sizes i) { return i.erase(i.begin() + d), i; }};
  const std::int64_t n = x.size(d), start = random.draw_below(n), step = 1 + random.draw_below(2),
                     other = random.draw_below(rank);
  if (kind == 1)
    return {[=](auto& v) { return v.unbind(d)[static_cast<std::size_t>(start)]; },
            [=](Sizes i) { return i.insert(i.begin() + d, start), i; }};
  if (kind == 2 || kind == 3) {
    const std::int64_t stride = kind == 2 ? step : -step;
    return {[=](auto& v) { return v.slice(d, start, {}, stride); },
            [=](Sizes i) { return at(i, d) = start + at(i, d) * stride, i; }};
  }
  if (kind == 4)
    return {[=](auto& v) { return v.split(start + 1, d).back(); },
            [=](Sizes i) { return at(i, d) += (n - 1) / (start + 1) * (start + 1), i; }};
  if (kind == 5) {
    return {[=](auto& v) { return v.unfold(d, start + 1, start + step); },
            [=](Sizes i) {
              at(i, d) = at(i, d) * (start + step) + i.back();
              return i.pop_back(), i;
            }};
  }
  if (kind == 6 && d < other) {
    return {[=](auto& v) { return v.diagonal(step - 1, d, other); },
            [=](Sizes i) {
              const std::int64_t diagonal_index = i.back();
              i.pop_back();
              i.insert(i.begin() + d, diagonal_index);
              return i.insert(i.begin() + other, diagonal_index + step - 1), i;
            }};
  }
  if (kind == 7 && d + 1 < rank && x.stride(d) == x.stride(d + 1) * x.size(d + 1)) {
    return {[=](auto& v) { return v.flatten(d, d + 1); },
            [=, inner = x.size(d + 1)](Sizes i) {
              i.insert(i.begin() + d + 1, at(i, d) % inner);
              return at(i, d) /= inner, i;
            }};
  }
  return {[=](auto& v) { return v.transpose(d, other); },
          [=](Sizes i) { return std::swap(at(i, d), at(i, other)), i; }};
}

}  // namespace

TEST_CASE("a random chain of views and its inverse match a reference loop") {
  Random random(1);
  for (int trial = 0; trial < 4000; ++trial) {
    Sizes shape(static_cast<std::size_t>(random.draw_below(5)));
    for (std::int64_t& size : shape) size = 1 + random.draw_below(5);
    const Tensor base = random.draw_strided<float>(shape);
    const Array original(base);
    std::vector<RandomView> chain;
    Tensor view = base;
    for (std::int64_t length = random.draw_below(5); length > 0; --length)
      view = chain.emplace_back(make_random_view(random, view)).apply(view);
    CAPTURE(trial, shape, base.strides(), view.sizes(), view.strides());
    const auto get_source_index = [&](Sizes index) {
      for (auto view_op = chain.rbegin(); view_op != chain.rend(); ++view_op) index = view_op->get_source_index(index);
      return index;
    };
    REQUIRE(tabulate(view.sizes().vec(), [&](const Sizes& i) {
              return original[get_source_index(i)];
            }).is_identical_to(view));

    const Tensor updated = random.draw_strided<float>(view.sizes().vec());
    const Array updated_array(updated);
    Array expected = original;
    for_each_index(updated_array.sizes, [&](const Sizes& i) { expected[get_source_index(i)] = updated_array[i]; });
    const Tensor copied = view_inverse(base, view, updated, NeverView);
    REQUIRE(expected.is_identical_to(copied));
    REQUIRE(!copied.is_alias_of(updated));
    REQUIRE(expected.is_identical_to(view_inverse(base, view, updated)));
    REQUIRE(original.is_identical_to(base));

    // The same chain on a replica with equal strides yields a view from which view_inverse recovers the replica.
    const Tensor replica = empty({4096}).as_strided(shape, base.strides(), 2048).copy_(base);
    Tensor replica_view = replica;
    for (const RandomView& view_op : chain) replica_view = view_op.apply(replica_view);
    REQUIRE(expected.is_identical_to(
        replica_view.copy_(updated).numel() != 0 ? view_inverse(base, view, replica_view, AlwaysView) : replica));
    if (replica_view.numel() != 0)
      REQUIRE(view_inverse(base, view, replica_view, AlwaysView).data_ptr() == replica.data_ptr());
    REQUIRE((view_inverse(base, view, replica_view).data_ptr() == replica.data_ptr()) ==
            (view.numel() == base.numel()));
  }
}

TEST_CASE("InverseReturnMode determines whether the result is an alias or a copy") {
  const Tensor base = arange(6).view({2, 3}), updated = arange(10, 16).view({3, 2});
  const Tensor transposed = view_inverse(base, base.t(), updated);
  CHECK(transposed.data_ptr() == updated.data_ptr());
  CHECK(get_values(transposed) == Sizes{10, 12, 14, 11, 13, 15});
  CHECK(view_inverse(base, base.view({3, 2}), updated, AlwaysView).data_ptr() == updated.data_ptr());
  CHECK(get_values(view_inverse(base, base.view({3, 2}), updated.view({2, 3}).t())) == Sizes{10, 13, 11, 14, 12, 15});
  CHECK(get_values(view_inverse(base, base[1], base[0] * 2)) == Sizes{0, 1, 2, 0, 2, 4});
  CHECK_ERROR(view_inverse(base, base[1], arange(3), AlwaysView), "no view of updated covers the base");
  CHECK_ERROR(view_inverse(base, base[1], arange(2)),
              "expected the updated values to have the view's shape [3], got [2]");
  CHECK_ERROR(view_inverse(base, arange(3), arange(3)), "shares no memory with the base");
  CHECK_ERROR(view_inverse(base, base.expand({2, 2, 3}), zeros({2, 2, 3}, kInt64)),
              "the elements of the view share memory");
  CHECK_ERROR(view_inverse(base, base.unfold(1, 2, 1), zeros({2, 2, 2}, kInt64)), "unfolded");
  CHECK(view_inverse(base, base.expand({1, 2, 3}), updated.view({1, 2, 3})).data_ptr() == updated.data_ptr());
}

TEST_CASE("conj, _neg_view and reinterpreting views have inverses") {
  using Complex = std::complex<float>;
  const Tensor z = tensor::tensor({Complex(1, 2), Complex(3, 4)});
  const Tensor parts = tensor::tensor({{5.F, 6.F}, {7.F, 8.F}});
  const auto get_real_values = [](const auto& x) { return get_values(view_as_real(x)); };
  CHECK(get_real_values(view_inverse(z, conj(z), view_as_complex(parts))) == Floats{5, -6, 7, -8});
  CHECK(get_real_values(view_inverse(z, _neg_view(conj(z))[1], view_as_complex(parts)[0])) == Floats{1, 2, -5, 6});
  CHECK(get_real_values(view_inverse(z, imag(conj(z)), parts[0])) == Floats{1, -5, 3, -6});
  CHECK(get_real_values(view_inverse(z, real(z), parts[1])) == Floats{7, 2, 8, 4});
  CHECK(get_real_values(view_inverse(z, view_as_real(z), parts.t())) == Floats{5, 7, 6, 8});
  CHECK(view_inverse(z, view_as_real(z), parts).handle().data == parts.handle().data);
  CHECK(get_values(view_inverse(parts, view_as_complex(parts), z, AlwaysView)) == Floats{1, 2, 3, 4});
  CHECK(get_values(view_inverse(parts, parts.view(kUInt8).select(1, 7), full({2}, 0xc0, kUInt8))) ==
        Floats{5, -6, 7, -2});

  // In a dense copy of these rows, the second complex number would not be aligned to a complex element.
  const Tensor rows = arange(8.F).view({2, 4}).slice(1, 0, 3);
  CHECK(get_values(view_inverse(rows, view_as_complex(rows.slice(1, 0, 2)), z)) == Floats{1, 2, 2, 3, 4, 6});
}

TEST_CASE("select_scatter, slice_scatter, diagonal_scatter and as_strided_scatter") {
  const Tensor x = arange(6).view({2, 3});
  CHECK(get_values(x.select_scatter(tensor::tensor({7, 8}), 1, -1)) == Sizes{0, 1, 7, 3, 4, 8});
  CHECK(get_values(x.slice_scatter(-x.slice(1, 1), 1, {}, {}, -2)) == Sizes{-2, 1, -1, -5, 4, -4});
  CHECK(get_values((x + 1).diagonal_scatter(zeros({2}, kInt32), 1)) == Sizes{1, 0, 3, 4, 5, 0});
  CHECK(get_values(x[0].expand({2, 3}).select_scatter(x[1], 0, 0)) == Sizes{3, 4, 5, 0, 1, 2});
  // Two of the four written elements are in the gaps of the non-contiguous input.
  CHECK(get_values(x.slice(1, 1).as_strided_scatter(arange(10, 14), {4}, {1}, 0)) == Sizes{11, 12, 4, 5});
  CHECK(get_values(x) == Sizes{0, 1, 2, 3, 4, 5});
  CHECK_ERROR(x.select_scatter(arange(1), 0, 0),
              "select_scatter: expected the updated values to have the view's shape [3]");
}
