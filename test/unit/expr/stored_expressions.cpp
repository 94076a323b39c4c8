// A stored expression keeps the value that eager evaluation would have given it, whatever is written afterwards.
#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>

#include "support/arrays.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("every kind of write preserves a stored expression") {
  const Tensor a = ones({4, 4});
  const auto earlier_accessor = a.accessor<2>();
  const auto earlier_row = earlier_accessor[2];
  const auto earlier_iterator = a.begin();
  const auto twice = a * 2;
  const auto converted = a.to(kFloat64);
  SECTION("in place") { a += 1; }
  SECTION("from the expression itself") { a.copy_(twice); }
  SECTION("in place, from the expression itself") { a += twice; }
  SECTION("through a view") { a[2][1] = 0; }
  SECTION("as out") { exp_out(a, full({4, 4}, 3.0)); }
  SECTION("as the out of a factory") { zeros_out(a, {4, 4}); }
  SECTION("through other storage") { from_blob(a.data_ptr(), {2}).fill_(3); }
  SECTION("through an element of other storage") { from_blob(a.data_ptr(), {2})(1) = 3; }
  SECTION("by indices") { a(0, 0) = 100; }
  SECTION("through iterators") { std::ranges::fill(a, 100); }
  SECTION("through an earlier iterator") { earlier_iterator[5] = 100; }
  SECTION("through an earlier accessor") { earlier_accessor[1][1] = 100; }
  SECTION("through a row of an earlier accessor") { earlier_row[1] = 100; }
  SECTION("on another thread") {
    std::jthread([&] { a += 1; });
  }
  SECTION("by indices on another thread") {
    std::jthread([&] { a(1, 1) = 100; });
  }
  REQUIRE(get_values(a) != Floats(16, 1));
  CHECK(get_values(twice) == Floats(16, 2));
  CHECK(get_values(converted) == std::vector<double>(16, 1));
  CHECK(get_values(twice + twice) == Floats(16, 4));
  CHECK(sum(twice).item() == 32);
  float on_other_thread = 0;
  std::jthread([&] { on_other_thread = sum(twice).item(); }).join();
  CHECK(on_other_thread == 32);
}

TEST_CASE("borrowed memory is tracked by address") {
  float data[3] = {1, 1, 1};
  const Tensor alias = from_blob(data, {3});
  alias(0) = 1;
  const auto accessor = alias.accessor<1>();
  const auto iterator = from_blob(data, {3}).begin();
  const auto twice = from_blob(data, {3}) * 2;
  SECTION("after any number of other writes") {
    from_blob(data, {3}) += 1;
    const Tensor other = zeros({1});
    for (int i = 0; i < 1000; ++i) other += 1;
  }
  SECTION("by indices") { alias(1) = 5; }
  SECTION("through an accessor") { accessor[1] = 5; }
  SECTION("through the iterator of a temporary") { iterator[1] = 5; }
  SECTION("on another thread") {
    std::jthread([&] { from_blob(data, {3}) += 1; });
  }
  REQUIRE(data[1] != 1);
  CHECK(get_values(twice) == Floats(3, 2));
}

TEST_CASE("reads, and writes to other elements, are no error") {
  const Tensor image = ones({3, 8, 8});
  const auto top = image.slice(1, 0, 4) * 2;
  image.slice(1, 4, 8) += 1;
  CHECK(image(0, 0, 0) == 1);
  CHECK(get_values(top) == Floats(96, 2));

  const Tensor a = ones({200, 3});
  const auto row = a[0] * 2;
  for (int i = 1; i < 200; ++i) a[i] = row;
  CHECK(get_values(a.slice(0, 1)) == Floats(597, 2));
}

TEST_CASE("an expression keeps its value, layout and names through copies, moves and later writes") {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Sizes sizes = random.draw_shape(300);
    const Tensor a = random.draw_strided<float>(sizes),
                 b = random.draw_strided<float>(random.draw_broadcastable_shape(sizes));
    const Tensor expected = b - a;
    std::optional<decltype(b - a)> stored(b - a);
    a.zero_();
    auto copy = *stored, moved = std::move(*stored);
    stored.reset();
    b.zero_();
    CAPTURE(trial, sizes);
    REQUIRE(get_values(moved) == get_values(expected));
    moved = copy;
    REQUIRE(get_values(moved) == get_values(expected));
    REQUIRE(Tensor(copy).strides() == expected.strides());
  }
  const Tensor named = ones({2, 3}, Names{"N", "C"});
  const auto twice = named * 2;
  named.zero_();
  CHECK(get_values(sum(twice, "C")) == Floats{6, 6});
}

TEST_CASE("an expression outlives its thread") {
  const Tensor a = ones({3});
  std::optional<decltype(a * 2)> twice;
  std::jthread([&] { twice.emplace(a * 2); }).join();
  std::jthread([&] { a.copy_(a * 5); }).join();
  CHECK(get_values(*twice) == Floats(3, 2));
}

TEST_CASE("element access and statements on other threads do not disturb each other") {
  const Tensor x = zeros({4, 64});
  std::atomic<int> mismatch_count = 0;
  {
    std::vector<std::jthread> workers;
    for (int row = 0; row < 4; ++row) {
      workers.emplace_back([&, row] {
        for (int i = 0; i < 2000; ++i) {
          const auto next = x[row] + 1;
          x(row, i % 64) = -1;
          x[row] = next;
          mismatch_count += x(row, 63) != static_cast<float>(i + 1) ? 1 : 0;
        }
      });
    }
  }
  CHECK(mismatch_count == 0);
  CHECK(get_values(x) == Floats(256, 2000));
}

// The first expression that reads a storage counts its reference, and later ones do not.
TEST_CASE("an expression keeps an operand whose last handle is released or rebound") {
  std::optional<Tensor<float>> a = ones({2, 3});
  const Tensor<float> zero = *a * 0;
  std::optional<decltype(*a * 2)> twice(*a * 2);
  SECTION("released") { a.reset(); }
  SECTION("released on another thread") {
    std::jthread([&] { a.reset(); });
  }
  SECTION("released after another thread has read it") {
    std::jthread([&] { CHECK(sum(*a + 1).item() == 12); }).join();
    a.reset();
  }
  SECTION("rebound") { *a = zero + 5; }
  SECTION("rebound to an expression of itself") { *a = *a + 5; }
  SECTION("rebound to the stored expression") { *a = *twice; }
  SECTION("rebound on another thread") {
    std::jthread([&] { *a = *a + 5; });
  }
  SECTION("rebound through a view of high rank") {
    a = a->view({2, 3, 1, 1, 1, 1, 1});
    *a = zero.view(a->sizes()) + 5;
  }
  const Tensor recycled = full({2, 3}, 9.0);
  CHECK(get_values(*twice) == Floats(6, 2));
}

TEST_CASE("an uncounted operand can gain names or a high rank") {
  const Tensor a = ones({2, 3});
  CHECK(get_values(a * 2) == Floats(6, 2));
  CHECK(get_values(sum(a + ones({2, 3}, Names{"N", "C"}), "C")) == Floats{6, 6});
  CHECK(get_values(a + ones({2, 1, 1, 1, 1, 1, 1})) == Floats(12, 2));
  CHECK(diff(a + ones({2, 1, 1, 1, 1, 1, 3})).numel() == 8);
  CHECK(diff(ones({2, 1, 1, 1, 1, 1, 3}) + a).numel() == 8);
  CHECK(detail::count_references(a.handle().owner) == 1);
}

TEST_CASE("a statement reuses its destination while unrelated expressions are stored") {
  Tensor x = ones({8});
  const Tensor other = ones({8});
  const auto stored = other * 2;
  const float* const data = x.data_ptr();
  for (int i = 0; i < 3; ++i) x = x + stored;
  CHECK(x.data_ptr() == data);
  CHECK(get_values(x) == Floats(8, 7));
}

TEST_CASE("the last handle may be released while another thread builds and evaluates expressions") {
  std::atomic<int> mismatch_count = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::optional<Tensor<float>> a = ones({4});
    const std::jthread reader([&, handle = a]() mutable {
      mismatch_count += sum(*handle * 1).item() != 4 ? 1 : 0;
      const auto twice = *handle * 2;
      handle.reset();
      for (int i = 0; i < 5; ++i) mismatch_count += sum(twice + twice).item() != 16 ? 1 : 0;
    });
    for (int i = 0; i < trial; ++i) std::this_thread::yield();
    a.reset();
  }
  CHECK(mismatch_count == 0);
}
