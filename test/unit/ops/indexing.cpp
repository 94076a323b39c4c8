// The semantics and errors of the indexing ops. gather_scatter.cpp tests their engine.
#include "support/arrays.hpp"

using namespace tensor;
using namespace tensor::indexing;
using namespace support;

namespace {

/// A random index list for a shape, and the source index of each element that it selects.
struct Selection {
  std::vector<TensorIndex> items;
  Sizes sizes;

  Selection(Random& random, const Sizes& shape) : rank_(shape.size()) {
    const auto count = static_cast<std::size_t>(random.draw_below(4));
    const std::size_t ellipsis =
        random.draw_one_in(2) ? static_cast<std::size_t>(random.draw_below(std::ssize(shape) + 1)) : 99;
    std::size_t first_tensor = 0, after_tensors = 0;
    bool are_adjacent = true;
    const auto record_tensor_index = [&] {
      if (tensors_.empty()) first_tensor = after_tensors = slices_.size();
      are_adjacent = are_adjacent && after_tensors == slices_.size();
    };
    for (std::size_t d = 0, ellipsis_remaining = 0; d <= shape.size(); ++d) {
      if (ellipsis_remaining == 0 && random.draw_one_in(8)) {
        items.emplace_back(None);
        slices_.push_back({99, {0}});
      }
      if (d == ellipsis && ellipsis_remaining == 0) {
        items.emplace_back(Ellipsis);
        ellipsis_remaining =
            static_cast<std::size_t>(random.draw_below(static_cast<std::int64_t>(shape.size() - d) + 1));
      }
      if (d == shape.size()) break;
      const std::int64_t n = shape[d], kind = ellipsis_remaining > 0 ? -1 : random.draw_below(5);
      if (kind == 0) {
        const std::int64_t number = random.draw_below(2 * n) - n;
        items.emplace_back(number);
        integers_.emplace_back(d, (number + n) % n);
      } else if (kind == 1) {
        record_tensor_index();
        const Tensor index =
            draw_strided_indices(random, random.draw_one_in(3) ? Shape{2, 1}.vec() : Shape(count).vec(), -n, n);
        items.emplace_back(index);
        tensors_.emplace_back(d, Array((index + n) % n));
      } else if (const std::size_t width = d + 1 < shape.size() && d + 1 != ellipsis && random.draw_one_in(2) ? 2 : 1;
                 kind == 2 && static_cast<std::int64_t>(count) <= n) {
        record_tensor_index();
        add_mask(random, d, width == 2 ? Sizes{n, shape[d + 1]} : Sizes{n}, count);
        d += width - 1;
      } else if (ellipsis_remaining > 0) {
        --ellipsis_remaining;
        slices_.push_back({d, get_values(arange(n))});
      } else {
        add_slice(random, d, n);
      }
    }

    Tensor common = zeros({});
    for (const auto& entry : tensors_) common = common + zeros(entry.second.sizes);
    broadcast_rank_ = static_cast<std::size_t>(common.dim());
    broadcast_dim_ = are_adjacent ? first_tensor : 0;
    for (const auto& slice_indices : slices_) sizes.push_back(std::ssize(slice_indices.second));
    sizes.insert(sizes.begin() + static_cast<std::int64_t>(broadcast_dim_), common.sizes().begin(),
                 common.sizes().end());
  }

  bool is_view() const { return tensors_.empty(); }

  Sizes get_source_index(Sizes index) const {
    const auto first = index.begin() + static_cast<std::int64_t>(broadcast_dim_);
    const auto last = first + static_cast<std::int64_t>(broadcast_rank_);
    const Sizes broadcast_index(first, last);
    index.erase(first, last);
    Sizes source(rank_);
    for (const auto& [d, number] : integers_) source[d] = number;
    for (const auto& [d, array] : tensors_) source[d] = array[broadcast_index];
    for (std::size_t i = 0; const auto& [d, slice_indices] : slices_) {
      if (d < rank_) source[d] = slice_indices[static_cast<std::size_t>(index[i])];
      ++i;
    }
    return source;
  }

 private:
  void add_slice(Random& random, std::size_t d, std::int64_t n) {
    const std::int64_t step = (random.draw_one_in(3) ? -1 : 1) * (1 + random.draw_below(3));
    const auto bound = [&] { return random.draw_one_in(2) ? Bound() : Bound(random.draw_below(2 * n + 3) - n - 1); };
    const Bound start = bound(), stop = bound();
    items.emplace_back(Slice(start, stop, step));
    const auto wrap_index = [&](std::int64_t i) { return i < 0 ? i + n : i; };
    Sizes slice_indices;
    if (step > 0) {
      for (auto i = std::max<std::int64_t>(wrap_index(start.value_or(0)), 0); i < n && i < wrap_index(stop.value_or(n));
           i += step)
        slice_indices.push_back(i);
    } else {
      for (auto i = std::min(wrap_index(start.value_or(-1)), n - 1); i >= 0 && (!stop || i > wrap_index(*stop));
           i += step)
        slice_indices.push_back(i);
    }
    slices_.emplace_back(d, slice_indices);
  }

  void add_mask(Random& random, std::size_t d, const Sizes& mask_shape, std::size_t count) {
    const Tensor mask = random.draw_strided<bool>(mask_shape).zero_();
    const auto get_mask_element = [&](const Sizes& i) -> bool& {
      return mask_shape.size() == 1 ? mask(i[0]) : mask(i[0], i[1]);
    };
    for (std::size_t true_count = 0; true_count < count;)
      true_count +=
          std::exchange(get_mask_element({random.draw_below(mask_shape.front()), random.draw_below(mask_shape.back())}),
                        true)
              ? 0
              : 1;
    items.emplace_back(mask);
    for (std::size_t mask_dim = 0; mask_dim < mask_shape.size(); ++mask_dim) {
      Array<std::int64_t> positions(Shape(count).vec());
      positions.elements.clear();
      for_each_index(mask_shape,
                     [&](const Sizes& i) { get_mask_element(i) ? positions.elements.push_back(i[mask_dim]) : void(); });
      tensors_.emplace_back(d + mask_dim, positions);
    }
  }

  std::size_t rank_, broadcast_rank_ = 0, broadcast_dim_ = 0;
  std::vector<std::pair<std::size_t, std::int64_t>> integers_;
  std::vector<std::pair<std::size_t, Sizes>> slices_;
  std::vector<std::pair<std::size_t, Array<std::int64_t>>> tensors_;
};

}  // namespace

TEST_CASE("reads and writes with random indices match a reference loop") {
  Random random(1);
  for (int trial = 0; trial < 4000; ++trial) {
    Sizes shape(static_cast<std::size_t>(random.draw_one_in(20) ? 7 : random.draw_below(5)));
    for (std::int64_t& size : shape) size = 1 + random.draw_below(4);
    const Tensor x = random.draw_strided<float>(shape);
    const Selection selection(random, shape);
    CAPTURE(trial, shape, selection.sizes);
    Array expected(x);
    REQUIRE(tabulate(selection.sizes, [&](const Sizes& i) -> float {
              return expected[selection.get_source_index(i)];
            }).is_identical_to(x.index(selection.items)));
    REQUIRE(x.index(selection.items).is_alias_of(x) == selection.is_view());

    const Tensor updates = random.draw_strided<float>(random.draw_broadcastable_shape(selection.sizes));
    const Array update_array(updates);
    const bool accumulate = random.draw_one_in(3);
    for_each_index(selection.sizes, [&](const Sizes& i) {
      float& element = expected[selection.get_source_index(i)];
      element = accumulate ? element + update_array[i] : update_array[i];
    });
    CAPTURE(updates.sizes(), accumulate);
    REQUIRE(expected.is_identical_to(x.index_put(selection.items, updates, accumulate)));
    REQUIRE(expected.is_identical_to(x.index_put_(selection.items, updates, accumulate)));
  }
}

TEST_CASE("indices use libtorch's syntax") {
  const Tensor x = arange(12).view({3, 4});
  CHECK(get_values(x.index({Ellipsis, Slice(None, None, 2)})) == Sizes{0, 2, 4, 6, 8, 10});
  CHECK(get_values(x.index({"...", -1, None})) == Sizes{3, 7, 11});
  CHECK(get_values(x.index({Slice(1), tensor::tensor({3, 0})})) == Sizes{7, 4, 11, 8});
  CHECK(get_values(x.index({x % 5 == 0})) == Sizes{0, 5, 10});
  CHECK(get_values(x[x > 9]) == Sizes{10, 11});
  CHECK(get_values(x[Slice(None, None, -2)][0]) == Sizes{8, 9, 10, 11});
  CHECK(x.index({true, 0}).sizes() == Sizes{1, 4});
  CHECK(x.index({0, false}).sizes() == Sizes{0, 4});
  CHECK(x.index({tensor::tensor(1)}).data_ptr() == x[1].data_ptr());
  CHECK(get_values((x * 2).index({0, Slice(2)})) == Sizes{4, 6});

  x.index({0, Slice(1, 3)}) = -1;
  x.index({Slice(), 3}) += 100;
  x.index_put_({x == 5}, 0).index_put_({2, tensor::tensor({0, 0, 1}, kInt32)}, 10, true);
  CHECK(get_values(x) == Sizes{0, -1, -1, 103, 4, 0, 6, 107, 28, 19, 10, 111});
}

TEST_CASE("an invalid index is reported with the dimension's size, and nothing is written") {
  const Tensor x = zeros({3, 5000}), all_ones = ones({3, 5000});
  const Tensor index = arange(5000);
  index(4999) = 5000;
  const char* const expected_message = "index 5000 is out of range for dimension 1 of size 5000";
  CHECK_ERROR(x.index({0, index}), expected_message);
  CHECK_ERROR(x.index({None, 0, 5000}), expected_message);
  CHECK_ERROR(x.index_put_({Slice(), index}, 1), expected_message);
  CHECK_ERROR(x.index_select(1, index), expected_message);
  CHECK_ERROR(index_select_out(x, all_ones, 1, index), expected_message);
  CHECK_ERROR(x.index_add_(1, index, all_ones), expected_message);
  CHECK_ERROR(x.index_fill(1, index, 1), expected_message);
  CHECK_ERROR(x.scatter_(1, index.expand({3, -1}), 1), expected_message);
  CHECK_ERROR(scatter_out(x, all_ones, 1, index.expand({3, -1}), 1), expected_message);
  CHECK_ERROR(x.slice(0, 0, 0).index_select(1, index), expected_message);
  CHECK_ERROR(x.put_(index * 3, all_ones[0]), "put_: index 15000 is out of range for a tensor of 15000 elements");
  CHECK_ERROR(x.gather(0, -ones({1, 1}, kInt32)), "gather: index -1 is out of range for dimension 0 of size 3");
  CHECK_ERROR(x.take(full({1}, std::numeric_limits<std::int64_t>::min())), "-9223372036854775808");
  CHECK_ERROR(zeros({0}).take(zeros({1}, kInt64)), "a tensor of 0 elements");
  CHECK_ERROR(x.masked_scatter_(all_ones > 0, all_ones[0]),
              "source.numel() >= 15000, the number of true mask elements, got 5000");
  CHECK_ERROR(x.index_put_({all_ones > 0}, all_ones[0]),
              "values that broadcast to the indexed shape [15000], got [5000]");
  CHECK(nonzero(x).numel() == 0);

  CHECK_ERROR(x.index({0, 0, 0}), "index: expected at most 2 indices for shape [3, 5000], got 3");
  CHECK_ERROR(x.index({Ellipsis, Ellipsis}), "at most one Ellipsis");
  CHECK_ERROR(x.index({ones({4}, kBool)}), "expected a mask of shape [3] from dimension 0 of shape [3, 5000], got [4]");
  CHECK_ERROR(x.index({arange(2), arange(3)}), "do not broadcast");
  CHECK_ERROR(x.gather(1, zeros({4, 1}, kInt64)), "expected index.size(0) <= input.size(0)");
  CHECK_ERROR(x[0].expand({2, -1}).index_fill_(0, arange(1), 1), "share memory");
}

TEST_CASE("an update reads operands that overlap the destination before writing") {
  Tensor x = tensor::tensor({2, 0, 3, 1});
  CHECK(get_values(x.scatter_(0, x, x * 10)) == Sizes{0, 10, 20, 30});
  CHECK(get_values(x.index_put_({tensor::tensor({1, 2, 3})}, x.slice(0, 0, 3))) == Sizes{0, 0, 10, 20});
  CHECK(get_values(x.masked_scatter_(x.slice(0, {}, {}, -1) == 0, x.slice(0, 1))) == Sizes{0, 0, 0, 10});
  CHECK(get_values(index_select_out(x, x, 0, tensor::tensor({3, 2, 1, 3}))) == Sizes{10, 0, 0, 10});
  const Tensor flags = tensor::tensor({true, false, false, true, true});
  flags.slice(0, 1).index_put_({flags.slice(0, 0, 4)}, tensor::tensor({true, false}));
  CHECK(get_values(flags) == std::vector{true, true, false, true, false});

  const auto reads_unwritten = x[0] + 1, reads_written = x[1] + 1;
  x.index_put_({Slice(1)}, 5);
  CHECK(reads_unwritten.item() == 11);
  CHECK(reads_written.item() == 1);
}

TEST_CASE("scatter_reduce, take_along_dim and one_hot") {
  const Tensor x = tensor::tensor({1.F, 2.F, 3.F}), src = tensor::tensor({4.F, -6.F, 5.F});
  const Tensor index = tensor::tensor({0, 1, 0});
  CHECK(get_values(x.scatter_reduce(0, index, src, Reduce::Prod)) == Floats{20, -12, 3});
  CHECK(get_values(x.scatter_reduce(0, index, src, Reduce::Amax)) == Floats{5, 2, 3});
  CHECK(get_values(x.scatter_reduce(0, index, src, Reduce::Amax, false)) == Floats{5, -6, 3});
  CHECK(get_values(x.scatter_reduce(0, index, src, Reduce::Mean, false)) == Floats{4.5, -6, 3});
  CHECK(get_values(x.to(kInt64).scatter_reduce(0, index, src.to(kInt64) + 1, Reduce::Mean)) == Sizes{4, -2, 3});
  CHECK(get_values(x.scatter(0, index, 2, Reduce::Multiply)) == Floats{4, 4, 3});
  CHECK(get_values(x.index_add(0, index, src, -1)) == Floats{-8, 8, 3});
  CHECK(get_values(take_along_dim(x.view({1, 3}), index.view({3, 1}) - 1, 1)) == Floats{3, 1, 3});
  CHECK(get_values(one_hot(index)) == Sizes{1, 0, 0, 1, 1, 0});
  CHECK(get_values(nonzero(index, kAsTuple).at(0)) == Sizes{1});
  CHECK_ERROR(one_hot(index, 1), "one_hot: index 1 is out of range");
}
