// What statements allocate. Every block comes from the aligned operator new, which this program replaces.
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "support/tensors.hpp"

using namespace tensor;

namespace {

std::atomic<std::size_t> allocated = 0, held = 0;

/// Returns the bytes that `statement` allocates, with the block cache empty.
template <class Statement>
std::size_t measure_allocated_bytes(Statement statement) {
  release_cached_memory();
  allocated = 0;
  statement();
  return allocated;
}

}  // namespace

void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  allocated += bytes;
  const auto unit = static_cast<std::size_t>(alignment);
  void* const block = std::aligned_alloc(unit, (bytes + unit - 1) / unit * unit);
  held += malloc_usable_size(block);
  return block;
}
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  held -= malloc_usable_size(block);
  std::free(block);
}

TEST_CASE("an elementwise statement into an existing tensor allocates nothing") {
  const Tensor a = ones({700, 700}), row = ones({700});
  Tensor y = zeros_like(a);
  CHECK(measure_allocated_bytes([&] { y = a * row + a.t(); }) == 0);
  CHECK(measure_allocated_bytes([&] { y = y * y + 1; }) == 0);
  CHECK(measure_allocated_bytes([&] { y += a; }) == 0);
  CHECK(measure_allocated_bytes([&] { y += y * a; }) == 0);
  CHECK(measure_allocated_bytes([&] { y.copy_(y * a); }) == 0);
  CHECK(measure_allocated_bytes([&] { y[0] = y[0] * 2; }) == 0);
  CHECK(measure_allocated_bytes([&] { sqrt_out(y, y + 1); }) == 0);
  CHECK(measure_allocated_bytes([&] { y.slice(1, 1) = a.slice(1, 0, -1) * 2; }) == 0);
  CHECK(measure_allocated_bytes([&] { y.slice(1, 0, {}, 2) = y.slice(1, 1, {}, 2); }) == 0);
  CHECK(measure_allocated_bytes([&] { y = elementwise([](auto u) noexcept { return u * u; }, y); }) == 0);
  CHECK(measure_allocated_bytes([&] { y -= y.t(); }) >= 700 * 700 * sizeof(float));
}

TEST_CASE("a stored expression gets one copy of the elements that it reads, and only if they are written") {
  const Tensor a = ones({700, 700});
  const auto column = a.select(1, 0) * 2;
  CHECK(measure_allocated_bytes([&] { a.slice(1, 1).zero_(); }) == 0);
  CHECK(measure_allocated_bytes([&] { a.zero_(); }) < 3 * 700 * sizeof(float));
  CHECK(measure_allocated_bytes([&] { a.zero_(); }) == 0);
  CHECK(sum(column).item() == 1400);
}

TEST_CASE("a reduction never materializes its input") {
  const support::ScopedThreadCount threads(2);
  const Tensor a = ones({3000, 3000});
  constexpr std::size_t kScratch = 3 << 20;  // the input is 36 MB
  CHECK(measure_allocated_bytes([&] { sum(a * a); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { sum(a * a, 0); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { mean(a * a.t(), 1); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { sum(a * a.t()); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { var(a * a, 0); }) < 2 * kScratch);
  CHECK(measure_allocated_bytes([&] { argmax(a * a.t()); }) < kScratch);
}

TEST_CASE("sorting allocates at most one extra copy of its result, and selection far less") {
  const support::ScopedThreadCount threads(2);
  constexpr std::size_t kCount = 1 << 22, kScratch = 4 << 20;
  const Tensor x = sin(arange(kCount)), square = x.view({2048, 2048});
  const Tensor wide = x.to(kFloat64);
  CHECK(measure_allocated_bytes([&] { sort(x); }) < 12 * kCount + kScratch);
  CHECK(measure_allocated_bytes([&] { sort(square, 0); }) < 12 * kCount + kScratch);
  CHECK(measure_allocated_bytes([&] { sort(wide); }) < 16 * kCount + kScratch);
  CHECK(measure_allocated_bytes([&] { argsort(x); }) < 8 * kCount + kScratch);
  CHECK(measure_allocated_bytes([&] { argsort(wide); }) < 2 * 8 * kCount + kScratch);
  CHECK(measure_allocated_bytes([&] { sort(x.slice(0, -1, {}, -1)); }) < 2 * 12 * kCount);
  CHECK(measure_allocated_bytes([&] { topk(x, 100); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { median(x); }) < 2 * kScratch);
}

TEST_CASE("a view allocates nothing") {
  const Tensor a = ones({600, 600}, kComplex64);
  CHECK(measure_allocated_bytes(
            [&] { a.t().index({indexing::None, 3}).expand({2, -1}).unfold(1, 5, 2).movedim(0, 2).imag(); }) == 0);
  CHECK(measure_allocated_bytes([&] { conj(a).reshape({-1, 4}).diagonal(); }) == 0);
}

TEST_CASE("an op that moves elements allocates its result and a bounded scratch") {
  const support::ScopedThreadCount threads(2);
  const Tensor a = ones({2048, 2048});
  const Tensor rows = arange(2048), index = rows.expand({2048, 2048}).contiguous();
  const Tensor<bool> mask = a > 0;
  constexpr std::size_t kScratch = 512 << 10, kResult = (16 << 20) + kScratch;
  CHECK(measure_allocated_bytes([&] { cat({a.slice(1, 1) * 2, a.slice(1, 0, 1)}, 1); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.flip({0, 1}); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.roll({3, 5}, {0, 1}); }) < kResult);
  CHECK(measure_allocated_bytes([&] { pad(a, {2, -2, 1, -1}, PadMode::Reflect); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.t().index_select(1, rows); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.t().take(index); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.index({index, rows}); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.scatter_add(0, index, a); }) < kResult);
  CHECK(measure_allocated_bytes([&] { a.t()[mask]; }) < kResult);
  CHECK(measure_allocated_bytes([&] { masked_select(a, a.t() > 0); }) < kResult);
  CHECK(measure_allocated_bytes([&] { nonzero(a - 1); }) < kScratch);

  const Tensor out = empty_like(a);
  CHECK(measure_allocated_bytes([&] { gather_out(out, a, 0, index); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { scatter_out(out, a, 1, index, 2); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { out.masked_scatter_(mask, a); }) < kScratch);
  CHECK(measure_allocated_bytes([&] { out.index_put_({out > 0}, 0); }) < (4 << 20) + kScratch);
}

TEST_CASE("freed blocks are reused") {
  const auto churn = [] {
    for (int i = 0; i < 100; ++i) empty({1000, 1000 + i % 3});
  };
  CHECK(measure_allocated_bytes(churn) < 5'000'000);
}

TEST_CASE("the caches stay bounded over a million statements of changing shape, and can be released") {
  const support::ScopedThreadCount threads(1);
  support::Random random(1);
  release_cached_memory();
  const std::size_t before = held;
  std::size_t max_held_bytes = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    if (i % 500 == 0) empty({random.draw_below(100 << 20)}, kUInt8);
    const Tensor x = ones({random.draw_below(40), random.draw_below(40)});
    sum(x.t() * 2, 0);
    max_held_bytes = std::max(max_held_bytes, held - before);
  }
  CHECK(max_held_bytes < (512U + 32 * 2) << 20);  // each of the 32 large blocks is aligned to 2 MiB
  release_cached_memory();
  CHECK(held == before);
}
