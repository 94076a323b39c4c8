// The CPU backend, as plan/backend.hpp describes it.
#pragma once

#include "tensor/cpu/elementwise/engine.hpp"
#include "tensor/cpu/indexing/indexed.hpp"
#include "tensor/cpu/indexing/masked.hpp"
#include "tensor/cpu/reduce/engine.hpp"
#include "tensor/cpu/scan/engine.hpp"
#include "tensor/cpu/sort/engine.hpp"
#include "tensor/lane/horizontal.hpp"
#include "tensor/plan/backend.hpp"

namespace tensor::detail::inline TENSOR_ISA {

template <>
struct Engine<Cpu> {
  static constexpr bool kUsesCacheBlocking = true;

  static Storage* allocate(std::size_t bytes, Placement placement, std::string_view op_name) {
    if (!placement.pinned) return allocate_host_storage(bytes, op_name);
    const auto allocate_pinned = get_process_state<PinnedAllocator>().allocate;
    if (allocate_pinned == nullptr)
      throw_error(op_name, "pinned memory needs CUDA: compile with nvcc or include <tensor/cuda.hpp>");
    return allocate_pinned(bytes, op_name);
  }

  static constexpr bool may_reuse(const View& /*target*/, std::string_view /*op_name*/) { return true; }

  template <class Kernel>
  static void elementwise(const void* kernel, const View& out, const Inputs& inputs, std::string_view /*op_name*/) {
    run_elementwise(kElementwiseLoop<Kernel>, kernel, out, inputs);
  }

  template <class... Out, class Reduction, class Kernel>
  static void reduce(const Reduction& reduction, const Kernel& kernel, const View* outs, const Inputs& inputs,
                     DimSet reduced, std::string_view /*op_name*/) {
    run_reduce(kReduceLoops<Reduction, Kernel, Out...>, {&reduction, &kernel, 0}, outs, inputs, reduced);
  }

  template <class... Out, class Scan, class Kernel>
  static void scan(const Scan& /*scan*/, const Kernel& kernel, const View* outs, const View& input, int dim) {
    run_scan(kScanLoops<Scan, Kernel, Out...>, &kernel, outs, input, dim);
  }

  template <class T>
  static void sort(const SortJob& job, std::string_view /*op_name*/) {
    run_sort<(sizeof(T) > 4)>(kSortLoops<T>, job);
  }

  template <class T, class Distribution, class PhiloxState>
  static void random(const Distribution& distribution, PhiloxState stream, const View& out,
                     std::string_view /*op_name*/) {
    run_random(stream, Dtype<T>(), distribution,
               out);  // in cpu/random/, which only tensor/random.hpp includes
  }

  // These are in cpu/linalg/ and cpu/fft/, which only tensor/linalg.hpp and tensor/fft.hpp include.

  template <class Job>
  static void multiply(const Job& job, std::string_view /*op_name*/) {
    run_product(job);
  }

  template <class Job>
  static std::int64_t factorize_and_solve(const Job& job, std::string_view /*op_name*/) {
    return run_elimination(job);
  }

  template <class Job>
  static std::int64_t decompose(const Job& job, const TensorAccessList& /*tensors*/) {
    return run_decomposition(NativeIsa(), job);
  }

  template <class Job>
  static void transform(const Job& job, std::string_view /*op_name*/) {
    run_transform(job);
  }

  // And these in cpu/nn/, which only tensor/nn.hpp includes.

  template <class Job>
  static void convolve(const Job& job, const TensorAccessList& /*tensors*/) {
    run_convolution(job);
  }

  template <class Job>
  static void run_window_op(const Job& job, const TensorAccessList& /*tensors*/) {
    run_windows(job);
  }

  template <class Job>
  static void run_attention_op(const Job& job, std::string_view /*op_name*/) {
    run_attention(job);
  }

  template <class T, class Body>
  static void for_each_row(std::int64_t rows, std::int64_t cycles, const Body& body,
                           const TensorAccessList& /*tensors*/) {
    parallel_for(rows, choose_thread_count(min_int64(rows, 1 << 30) * min_int64(cycles, 1 << 30)),
                 [body]([[maybe_unused]] std::int64_t begin, [[maybe_unused]] std::int64_t end) {
#ifndef __CUDA_ARCH__
                   for (; begin < end; ++begin)
                     body.template apply<choose_lane_count(sizeof(T))>(begin, lane::SingleThreadGroup());
#endif
                 });
  }

  template <class Kernel>
  static void gather(const IndexedAccess& access) {
    const Kernel copy;
    run_indexed(kMoveLoops<Kernel, false>, &copy, access);
  }

  template <class Kernel>
  static void scatter(const void* kernel, const IndexedAccess& access) {
    run_indexed(kMoveLoops<Kernel, true>, kernel, access);
  }

  static void check_indices(const IndexedAccess& access) { run_indexed({}, nullptr, access); }

  template <class Mask, class Kernel>
  static void masked(const MaskedAccess& access) {
    run_masked(kElementwiseLoop<Mask>, run_moves<Kernel>, access);
  }

  static void require(const View& condition, const char* message, std::string_view op_name) {
    if (*condition.data == std::byte{0}) throw_error(op_name, message);
  }

  static void throw_pending_errors(const View& /*beside*/, std::string_view /*op_name*/) {}

  template <class Body>
  static void for_each_slab(std::int64_t count, std::int64_t slice_bytes, int cost, Body body) {
    constexpr std::int64_t kSlabBytes = std::int64_t{128} << 10;  // a few of them fit in L2
    const int threads = choose_thread_count(
        estimate_cycles(count * slice_bytes, cost, static_cast<int>(max_int64(lane::kRegisterBytes, 4))));
    // With too few slices to partition among the threads, each pass is parallel by itself.
    const bool partitions_slices = count >= 8 * threads || count % threads == 0;
    parallel_for(count, partitions_slices ? threads : 1, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t step = max_int64(1, kSlabBytes / slice_bytes);
      for (; begin < end; begin += step) body(begin, min_int64(end, begin + step));
    });
  }
};
static_assert(BackendEngine<Engine<Cpu>>);

}  // namespace tensor::detail::inline TENSOR_ISA
