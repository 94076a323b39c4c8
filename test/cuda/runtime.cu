// Devices, memory, transfers, streams and graphs.
#include <tensor/random.hpp>

#include "backend_comparison.hpp"
#include "graph.hpp"
#include "host_compiler.hpp"

using namespace tensor;
using namespace support;
using tensor::cuda::Stream, tensor::cuda::StreamGuard;

TEST_CASE("without a GPU, the first use of CUDA throws an error that names the cause") {
  if (tensor::cuda::is_available()) SKIP("there is a GPU");
  CHECK(tensor::cuda::device_count() == 0);
  CHECK_ERROR(zeros({3}, kCUDA), "zeros: CUDA is not available: ");
  CHECK_ERROR(empty({0}, kCUDA), "empty: CUDA is not available: ");
  CHECK_ERROR(ones({3}, kPinned), "ones: CUDA is not available: ");
  CHECK_ERROR(ones({3}).to(kCUDA), "to: CUDA is not available: ");
  CHECK_ERROR(host_compiler::upload(ones({3})), "to: CUDA is not available: ");
  CHECK_ERROR(tensor::cuda::synchronize(), "synchronize: CUDA is not available: ");
  float borrowed[3] = {};
  CHECK_ERROR(from_blob(borrowed, {3}, kCUDA).fill_(1), "fill_: CUDA is not available: ");
}

TEST_CASE("only CPU tensors can be pinned") {
  CHECK_ERROR(zeros({3}, kCUDA, kPinned), "zeros: only CPU tensors can be pinned");
}

TEST_CASE("host memory can be reused immediately after a blocking transfer") {
  skip_without_devices();
  for (const bool pinned : {false, true}) {
    const Tensor host = ones({1 << 22}, kFloat32, kStrided, kCPU, pinned);
    const Tensor device = host.to(kCUDA);
    host.zero_();
    host.copy_(device);
    CHECK(sum(host).item() == 1 << 22);
    CHECK(empty({0, 3}, kFloat32, kStrided, kCPU, pinned).to(kCUDA).to(kCPU).sizes() == Sizes{0, 3});
  }
}

TEST_CASE("translation units with and without nvcc share tensors") {
  skip_without_devices();
  const Tensor x = arange(6, kFloat32).view({2, 3});
  const Tensor y = host_compiler::upload(x.t()) * 2;
  CHECK(get_values(host_compiler::download(y)) == Floats{0, 6, 2, 8, 4, 10});
  const Tensor row = host_compiler::upload(x.view({6}));
  host_compiler::copy(row.slice(0, 1), row.slice(0, 0, -1));
  CHECK(get_values(row.to(kCPU)) == Floats{0, 0, 1, 2, 3, 4});
  CHECK_ERROR(host_compiler::download(row.slice(0, 0, 6, 2)), "to: a strided or broadcast copy on CUDA needs a kernel");
}

TEST_CASE("a stored expression keeps its value when its operand is written") {
  skip_without_devices();
  const Tensor x = arange(6, kFloat32, kCUDA).view({2, 3});
  const auto twice = x.slice(1, {}, {}, -2) * 2;
  x.zero_();
  CHECK(get_values(twice.to(kCPU)) == Floats{4, 0, 10, 6});
}

TEST_CASE("an invalid device index and a failed allocation are recoverable errors") {
  skip_without_devices();
  CHECK_ERROR(empty({1}, Cuda{-1}), "empty: expected a CUDA device index in [0, " +
                                        std::to_string(tensor::cuda::device_count()) + "), got -1");
  CHECK_ERROR(empty({1}, Cuda{tensor::cuda::device_count()}), "empty: expected a CUDA device index in [0, ");
  CHECK_ERROR(empty({std::int64_t{1} << 42}, kUInt8, kCUDA), "out of memory: cannot allocate 4398046511104 bytes");
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(ones({1}, kCUDA).item() == 1);
  CHECK_NOTHROW(tensor::cuda::empty_cache());
}

TEST_CASE("tensors move between devices without changing the current device") {
  skip_without_devices(2);
  const Tensor second = arange(4, kFloat32, kCUDA).to(Cuda{1}) * 2;
  CHECK(second.device() == Cuda{1});
  CHECK(get_values(second.to(kCUDA).to(kCPU)) == Floats{0, 2, 4, 6});
  CHECK_ERROR(second.add_(ones({4}, kCUDA)), "add_: expected all tensors on CUDA device 1, got one on device 0");
  CHECK_ERROR(cat({second, ones({4}, kCUDA)}), "expected all tensors on CUDA device 1, got one on device 0");
  CHECK_ERROR(take(second, arange(2, kCUDA)), "take: expected all tensors on CUDA device 1, got one on device 0");
  // The two devices' streams do not synchronize implicitly.
  const Tensor first = ones({4}, kCUDA), copied = first.to(Cuda{1});
  first.zero_();
  CHECK(sum(first).item() == 0);
  CHECK(sum(copied).item() == 4);
  int current = -1;
  CHECK(cudaGetDevice(&current) == cudaSuccess);
  CHECK(current == 0);
}

TEST_CASE("a guard sets this thread's stream for one device") {
  skip_without_devices();
  const Stream outer, inner;
  {
    const StreamGuard first(outer);
    {
      const StreamGuard second(static_cast<cudaStream_t>(inner));
      CHECK(tensor::cuda::current_stream() == inner);
    }
    CHECK(tensor::cuda::current_stream() == outer);
    if (tensor::cuda::device_count() > 1) CHECK(tensor::cuda::current_stream(Cuda{1}) == cudaStreamLegacy);
  }
  CHECK(tensor::cuda::current_stream() == cudaStreamLegacy);
}

TEST_CASE("an access on another stream waits for earlier conflicting accesses") {
  skip_without_devices();
  const Stream stream;
  const Tensor x = ones({1 << 16}, kCUDA);
  Tensor<float, Cuda> doubled;
  {
    const StreamGuard guard(stream);
    doubled = x * 2;  // a read after a write
  }
  x.zero_();  // a write after a read
  CHECK(sum(x).item() == 0);
  CHECK(sum(doubled).item() == 2 << 16);

  const StreamGuard guard(stream);
  x.fill_(3);
  const StreamGuard nested(nullptr);  // while `guard` is still active
  CHECK(sum(x).item() == 3 << 16);
}

TEST_CASE("memory outlives its uses on other streams, even destroyed ones") {
  skip_without_devices();
  Tensor<float, Cuda> total;
  {
    const Tensor x = ones({1 << 16}, kCUDA);
    const StreamGuard guard{Stream()};
    total = sum(x);
  }
  const Tensor next = zeros({1 << 16}, kCUDA);
  CHECK(sum(next).item() == 0);
  CHECK(total.item() == 1 << 16);
}

TEST_CASE("record_stream orders a user's kernel") {
  skip_without_devices();
  const Tensor x = ones({8}, kUInt8, kCUDA);
  {
    const StreamGuard guard{Stream()};
    tensor::cuda::record_stream(x);
    REQUIRE(cudaMemsetAsync(x.data_ptr(), 5, 4, tensor::cuda::current_stream()) == cudaSuccess);
  }
  CHECK(sum(x).item() == 24);
}

TEST_CASE("non-blocking copies keep their pinned memory alive") {
  skip_without_devices();
  const Tensor x = full({1000}, 2.F, kPinned).to(kCUDA, kNonBlocking);
  const Tensor source = ones({1000}, kPinned);
  x.slice(0, 500).copy_(source.slice(0, 500), true);
  const Tensor downloaded = x.to(kCPU, kNonBlocking);
  CHECK(downloaded.is_pinned());
  tensor::cuda::synchronize();
  CHECK(sum(downloaded).item() == 1500);
}

TEST_CASE("statements are captured in a graph, which retains their memory") {
  skip_without_devices();
  const Tensor x = ones({300, 300}, kCUDA), state = zeros({300}, kCUDA);
  Tensor y = x * 1, released = x * 1;
  const Graph graph([&] {
    y = y * 2;
    state += sum(x * released, 0) + cumsum(x, 0)[2] + sort(x[0]).values + take(x, arange(300, kCUDA));
    x.slice(0, 1) = x.slice(0, 0, -1);
    released = {};
  });
  graph.launch();
  x.fill_(2);
  graph.launch();
  CHECK(get_values(state.to(kCPU)) == Floats(300, 305 * 3));
  CHECK(y[0][0].item() == 2);
}

TEST_CASE("ops that a graph cannot replay throw, and the capture stays valid") {
  skip_without_devices();
  const Tensor x = ones({3}, kCUDA);
  Tensor unused = ones({3}, kCUDA);
  const Graph graph([&] {
    CHECK_ERROR(x[0].item(), "cannot be captured in a CUDA graph, since it synchronizes with the device");
    CHECK_ERROR(x[x > 0], "synchronizes with the device");
    CHECK_ERROR(rand_like(x), "would generate the same random numbers");
    unused = {};
    x *= 5;
  });
  graph.launch();
  CHECK(sum(x).item() == 15);
}

#ifdef TENSOR_EMULATOR
TEST_CASE("a statement is one launch, the host does not wait, and nothing leaks") {
  tensor::cuda::empty_cache();
  const emulator::Counters& counts = emulator::get_counters();
  const std::int64_t initial_allocation_count = counts.live_allocations;
  {
    const Tensor a = ones({200, 200}, kCUDA);
    const Tensor pinned = ones({200, 200}, kPinned);
    const emulator::Counters before = counts;
    Tensor y = sigmoid(a) * a.t() + a[0];
    y = sum(square(a - y)), y = sum(a * a, 0), y = softmax(a, 1);
    CHECK(counts.launches == before.launches + 4);
    y.copy_(pinned, true);
    const Tensor rows = arange(200, kCUDA);
    y = index_add(y, 0, rows % (rows + 1), sort(cumsum(y, 0)).values)[rows];
    CHECK(counts.host_waits == before.host_waits);
    const Graph graph([&] { y += sum(a, 0); });
    graph.launch();
  }
  tensor::cuda::synchronize();
  tensor::cuda::empty_cache();
  CHECK(counts.live_allocations == initial_allocation_count);
}
#endif
