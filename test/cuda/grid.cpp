// Runs the CUDA elementwise engine's planner and kernel body on the host, with the launch geometry of a GPU. This is
// not a GPU run: it checks the index arithmetic and, under UBSan, the alignment of each access.
#include <sys/mman.h>

#include <complex>
#include <limits>
#include <memory>

#include <catch2/catch_template_test_macros.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using support::Random, support::Sizes, support::get_values;
namespace gpu = detail::gpu;

namespace {

template <class Kernel, class Grid>
void run_blocks(const Kernel& kernel, const Grid& grid, unsigned begin, unsigned end) {
  const gpu::ElementwiseKernel<Kernel, Grid> body{kernel, grid};
  for (unsigned block = begin; block < end; ++block) {
    for (int thread = 0; thread < gpu::kThreadsPerBlock; ++thread)
      body({static_cast<int>(block), thread, gpu::kThreadsPerBlock, nullptr});
  }
}

struct LaunchInfo {
  bool is_narrow;
  std::uint64_t vectorized_mask;
  int levels;
  gpu::ThreadMapping mapping;
};

/// Runs all blocks or, if `sample` is true, a few blocks at the start, the middle and the end of the grid.
template <class Kernel>
LaunchInfo run_on_host(const Kernel& kernel, const detail::View& out, const detail::Inputs& inputs,
                       bool force_wide = false, bool sample = false) {
  const gpu::GridPlan plan(out, inputs, gpu::kPacketWidth<Kernel>, "test");
  const auto run = [&](const auto& grid, bool is_narrow) {
    const unsigned blocks = static_cast<unsigned>(detail::ceil_div(plan.thread_count(), gpu::kThreadsPerBlock));
    if (!sample) run_blocks(kernel, grid, 0, blocks);
    for (unsigned part = 0; sample && part <= 2; ++part)
      run_blocks(kernel, grid, (blocks - 4) / 2 * part, part == 2 ? blocks : (blocks - 4) / 2 * part + 4);
    return LaunchInfo{is_narrow, grid.vectorized_mask, grid.levels, grid.mapping};
  };
  constexpr int kCount = gpu::kOperandCount<Kernel>;
  if (plan.fits_narrow_grid() && !force_wide) return run(plan.make_grid<gpu::NarrowGrid<kCount>>(), true);
  return run(plan.make_grid<gpu::WideGrid<kCount>>(), false);
}

template <class Out, class X>
LaunchInfo assign(const Out& out, const X& x, bool force_wide = false, bool sample = false) {
  return run_on_host(detail::get_cast_kernel<typename Out::value_type>(x), out.handle(),
                     detail::get_statement_inputs(x, "test"), force_wide, sample);
}

/// Returns a tensor of zeros whose pages are committed only when they are accessed.
template <class T>
Tensor<T> map_zeros(std::int64_t count) {
  const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  return from_blob(static_cast<T*>(memory), {count}, [bytes](T* data) { munmap(data, bytes); });
}

template <int Count, class X>
auto add_repeatedly(const X& total, const std::vector<Tensor<int>>& terms) {
  if constexpr (Count == 0)
    return total;
  else
    return add_repeatedly<Count - 1>(total + terms[Count], terms);
}

}  // namespace

TEMPLATE_TEST_CASE("a precomputed divisor divides exactly", "", std::int32_t, std::int64_t) {
  using Int = TestType;
  constexpr Int kMax = std::numeric_limits<Int>::max();
  Random random(1);
  std::vector<Int> numbers{1, 3, 7, 641, kMax - 1, kMax};
  for (int bit = 1; bit < std::numeric_limits<Int>::digits; ++bit) {
    const Int power = Int{1} << bit;
    numbers.insert(numbers.end(), {power - 1, power, power + 1, static_cast<Int>(power + random.draw_below(power))});
  }
  int mismatch_count = 0;
  for (const Int d : numbers) {
    const gpu::Divisor<Int> divisor(d);
    for (const Int n : numbers) {
      for (const Int dividend : {n, n - n % d, std::max<Int>(n - n % d - 1, 0)})
        mismatch_count += divisor.divide(dividend) != dividend / d;
    }
  }
  CHECK(mismatch_count == 0);
}

TEMPLATE_TEST_CASE("threads write exactly the output elements, for random layouts", "", std::uint8_t, std::int16_t,
                   Half, float, double, std::complex<double>) {
  using T = TestType;
  Random random(2);
  for (int round = 0; round < 300; ++round) {
    const Sizes shape = random.draw_shape(6000);
    if (support::count_shape_elements(shape) == 0) continue;
    CAPTURE(round, shape);
    const Tensor mask = random.draw_strided<bool>(random.draw_broadcastable_shape(shape));
    const Tensor a = random.draw_strided<T>(random.draw_broadcastable_shape(shape));
    const Tensor b = random.draw_strided<std::uint8_t>(random.draw_broadcastable_shape(shape));
    const auto [strides, offset, extent] = random.draw_layout(shape);
    std::vector<T> memory(static_cast<std::size_t>(extent), T(123));

    std::vector<T> expected = memory;
    const Sizes offsets = support::compute_element_offsets(shape, strides, shape);
    const auto mask_values = get_values(mask, shape);
    const auto a_values = get_values(a, shape);
    const auto b_values = get_values(b, shape);
    for (std::size_t i = 0; i < offsets.size(); ++i)
      expected[static_cast<std::size_t>(offset + offsets[i])] = mask_values[i] ? a_values[i] : T(b_values[i]);

    assign(from_blob(memory.data() + offset, shape, strides), where(mask, a, b), round % 2 == 1);
    REQUIRE(support::are_bitwise_identical(memory, expected));
  }
}

TEST_CASE("contiguous aligned operands use vector accesses") {
  for (const std::int64_t size : {1, 3, 4, 5, 1023, 1024, 1025, 4099}) {
    for (const int shift : {0, 1, 4}) {
      CAPTURE(size, shift);
      const Tensor a = arange(size + shift, kFloat32).slice(0, shift);
      const Tensor y = full({size + 8}, 2.0);
      const Tensor out = y.slice(0, 0, size);
      const LaunchInfo launch_info = assign(out, a * out + 1);
      CHECK((launch_info.is_narrow && launch_info.levels == 2));
      if (size > 1) CHECK(launch_info.vectorized_mask == (shift == 1 ? 0b110U : 0b111U));
      std::vector<float> expected(static_cast<std::size_t>(size + 8), 2);
      for (int i = 0; i < size; ++i) expected[static_cast<std::size_t>(i)] = static_cast<float>(2 * (i + shift) + 1);
      CHECK(get_values(y) == expected);
    }
  }
  const Tensor aligned_rows = ones({6, 8}), misaligned_rows = ones({6, 9});
  CHECK(
      assign(empty({6, 8}), aligned_rows + ones({8}) + ones({6, 1}) + misaligned_rows.slice(1, 0, 8)).vectorized_mask ==
      0b10011);
  // Packets cross the boundaries of short rows.
  CHECK(assign(empty({100, 3}), ones({100, 3}) - ones({3})).vectorized_mask == 0b101);
}

TEST_CASE("transposed operands use the tiled mapping, and misaligned outputs the interleaved one") {
  const Tensor a = arange(70 * 100, kFloat32).view({70, 100}), y = zeros({100, 72});
  const LaunchInfo tiled = assign(y.slice(1, 0, 70), a.t());
  CHECK((tiled.mapping == gpu::ThreadMapping::Tiled && tiled.vectorized_mask == 0b10));
  CHECK(get_values(y.slice(1, 0, 70)) == get_values(a.t()));
  CHECK(assign(y.slice(1, 1, 71), a.view({100, 70})).mapping == gpu::ThreadMapping::Interleaved);
  CHECK(get_values(y.slice(1, 1, 71)) == get_values(a));
}

TEST_CASE("a kernel without leaves receives each element's index") {
  for (const bool wide : {false, true}) {
    const Tensor out = zeros({2051}, kInt16);
    run_on_host(detail::make_cast_node<std::int16_t>(detail::Position()), out.handle(), {}, wide);
    std::vector<std::int16_t> expected(2051);
    std::iota(expected.begin(), expected.end(), std::int16_t{0});
    CHECK(get_values(out) == expected);
  }
}

TEST_CASE("a statement may have 64 dimensions and 48 operands") {
  Random random(3);
  Sizes shape(kMaxRank, 1);
  for (std::size_t d = 3; d < shape.size(); d += 6) shape[d] = 2;
  std::vector<Tensor<int>> terms;
  std::vector<int> expected(static_cast<std::size_t>(support::count_shape_elements(shape)));
  for (int k = 0; k < detail::kMaxOperands; ++k) {
    terms.push_back(random.draw_strided<int>(random.draw_broadcastable_shape(shape)));
    std::ranges::transform(expected, get_values(terms.back(), shape), expected.begin(), std::plus<>());
  }
  const Tensor out = empty(shape, kInt32);
  const LaunchInfo launch_info = assign(out, add_repeatedly<detail::kMaxOperands - 1>(terms[0], terms));
  CHECK((!launch_info.is_narrow && launch_info.levels == 11));
  CHECK(get_values(out) == expected);
}

TEST_CASE("indices have 32 bits up to nearly 2^31 elements, and 64 beyond") {
  constexpr std::int64_t kLimit = std::numeric_limits<std::int32_t>::max();
  for (const std::int64_t size : {kLimit - 5000, kLimit + 1, 2 * kLimit + 77}) {
    CAPTURE(size);
    const Tensor out = map_zeros<std::uint8_t>(size + 1);
    const auto kernel = detail::make_cast_node<std::uint8_t>(detail::Position());
    CHECK(run_on_host(kernel, out.slice(0, 0, size).handle(), {}, false, true).is_narrow == (size < kLimit));
    for (const std::int64_t i : {std::int64_t{1}, size / 2, size - 20, size - 1}) CHECK(out(i) == i % 256);
    CHECK(out(size) == 0);
  }
}

TEST_CASE("row indices are correct beyond 2^32 elements") {
  constexpr std::int64_t kRows = 70001, kColumns = 65539;
  const Tensor out = map_zeros<std::uint8_t>(kRows * kColumns).view({kRows, kColumns});
  const Tensor rows = arange(kRows).to(kUInt8).view({kRows, 1}), columns = arange(kColumns).to(kUInt8);
  CHECK(!assign(out, rows + columns, false, true).is_narrow);
  for (std::int64_t j = kColumns - 5000; j < kColumns; j += 7) REQUIRE(out(kRows - 1, j) == (kRows - 1 + j) % 256);
}

TEST_CASE("a small view with large strides uses 64-bit offsets") {
  constexpr std::int64_t kStep = (std::int64_t{1} << 30) + 1;
  const Tensor memory = map_zeros<std::uint8_t>(3 * kStep);
  for (int i = 0; i < 3; ++i) memory(i * kStep) = static_cast<std::uint8_t>(i + 1);
  const Tensor out = zeros({3}, kUInt8);
  CHECK(!assign(out, from_blob(&memory(2 * kStep), {3}, {-kStep})).is_narrow);
  CHECK(get_values(out) == std::vector<std::uint8_t>{3, 2, 1});
}

TEST_CASE("misaligned data and more than 2^38 elements are rejected") {
  const Tensor on_device = empty({5}, kCUDA);
  CHECK_ERROR(clone(from_blob(static_cast<void*>(on_device.data_ptr() + 1), {2}, kComplex64, kCUDA)),
              "clone: expected CUDA data aligned to the element size of 8 bytes");
  float buffer[1] = {};
  CHECK_ERROR(assign(from_blob(buffer, {(std::int64_t{1} << 38) + 1}), ones({1})), "at most 2^38 elements");
}
