// The CUDA implementation of plan/backend.hpp. Each member creates a Context and passes it to an engine.
#pragma once

#include <type_traits>

#include "tensor/cuda/transfer.hpp"
#include "tensor/plan/backend.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/elementwise/engine.hpp"
#include "tensor/cuda/indexing/indexed.hpp"
#include "tensor/cuda/indexing/masked.hpp"
#include "tensor/cuda/reduce/engine.hpp"
#include "tensor/cuda/scan/engine.hpp"
#include "tensor/cuda/sort/engine.hpp"
#include "tensor/cuda/thread_group.hpp"
#else
#include "tensor/cuda/elementwise/without_nvcc.hpp"
#endif

namespace tensor::detail::inline TENSOR_ISA {

namespace gpu {

/// The context of an op that launches kernels. It depends on the op's types, so argument-dependent lookup finds the
/// engines that tensor/random.hpp, linalg.hpp, fft.hpp and nn.hpp declare later.
template <class... Types>
struct KernelContext : Context {
#ifndef TENSOR_CUDA_KERNELS
  static_assert(kNever<Types...>, TENSOR_NEEDS_NVCC);
#endif
  using Context::Context;
};

}  // namespace gpu

template <>
struct Engine<Cuda> {
  static constexpr bool kUsesCacheBlocking = false;

  /// The context type for an op that passes its job directly to an NVIDIA library.
  template <class T>
  using ContextFor = gpu::KernelContext<T>;

  static Storage* allocate(std::size_t bytes, Placement placement, std::string_view op_name) {
    if (placement.pinned) throw_error(op_name, "only CPU tensors can be pinned, got CUDA device ", placement.device);
    return gpu::allocate_device_storage(gpu::Context(placement.device, op_name), bytes);
  }

  /// Returns false during graph capture: with reuse, each graph launch of `y = y * 2` would double `y` again.
  static bool may_reuse(const View& target, std::string_view op_name) {
    return get_innermost_scope() == nullptr || !gpu::Context(target.placement().device, op_name).is_capturing();
  }

  template <class Kernel>
  static void elementwise(const void* kernel, const View& out, const Inputs& inputs, std::string_view op_name) {
    launch_elementwise(gpu::Context(out, inputs, op_name), *static_cast<const Kernel*>(kernel), out, inputs);
  }

  template <class... Out, class Reduction, class Kernel>
  static void reduce(const Reduction& reduction, const Kernel& kernel, const View* outs, const Inputs& inputs,
                     DimSet reduced, std::string_view op_name) {
    launch_reduce<Out...>(gpu::KernelContext<Kernel>(outs[0], inputs, op_name), reduction, kernel, outs, inputs,
                          reduced);
  }

  template <class... Out, class Scan, class Kernel>
  static void scan(const Scan& /*scan*/, const Kernel& kernel, const View* outs, const View& input, int dim) {
    const gpu::KernelContext<Kernel> context(outs[0], {&input, 1}, Scan::description.name);
    launch_scan<Scan, Out...>(context, kernel, outs, input, dim);
  }

  template <class T>
  static void sort(const SortJob& job, std::string_view op_name) {
    const View* const first_output = job.values != nullptr ? job.values : job.indices;
    launch_sort<T>(gpu::KernelContext<T>(TensorAccessList{op_name, {first_output, job.indices}, {&job.input}}), job);
  }

  template <class T, class Distribution, class PhiloxState>
  static void random(const Distribution& distribution, PhiloxState stream, const View& out, std::string_view op_name) {
    launch_random<T>(gpu::KernelContext<T>(out, {}, op_name), distribution, stream, out);
  }

  template <class Job>
  static void multiply(const Job& job, std::string_view op_name) {
    launch_product(gpu::KernelContext<Job>(TensorAccessList{op_name, {&job.out}, {&job.a, &job.b}}), job);
  }

  template <class Job>
  static std::int64_t factorize_and_solve(const Job& job, std::string_view op_name) {
    const View* const first_output = job.x != nullptr ? job.x : job.factors != nullptr ? job.factors : job.diagonal;
    return launch_elimination(gpu::KernelContext<Job>(TensorAccessList{
                                  op_name, {first_output, job.factors, job.diagonal, job.pivots}, {&job.a, job.b}}),
                              job);
  }

  template <class Job>
  static std::int64_t decompose(const Job& job, const TensorAccessList& tensors) {
    return launch_decomposition(gpu::KernelContext<Job>(tensors), job);
  }

  template <class Job>
  static void transform(const Job& job, std::string_view op_name) {
    launch_transform(gpu::KernelContext<Job>(job.out, {&job.input, 1}, op_name), job);
  }

  template <class Job>
  static void convolve(const Job& job, const TensorAccessList& tensors) {
    launch_convolution(gpu::KernelContext<Job>(tensors), job);
  }

  template <class Job>
  static void run_window_op(const Job& job, const TensorAccessList& tensors) {
    launch_windows(gpu::KernelContext<Job>(tensors), job);
  }

  template <class Job>
  static void run_attention_op(const Job& job, std::string_view op_name) {
    launch_attention(
        gpu::KernelContext<Job>(TensorAccessList{op_name, {&job.out}, {&job.query, &job.key, &job.value, job.mask}}),
        job);
  }

  template <class T, class Body>
  static void for_each_row(std::int64_t row_count, std::int64_t cycles_per_row, const Body& body,
                           const TensorAccessList& tensors) {
    launch_rows(gpu::KernelContext<Body>(tensors), row_count, cycles_per_row, body);
  }

  template <class Kernel>
  static void gather(const IndexedAccess& access) {
    launch_gather<Kernel>(gpu::KernelContext<Kernel>(access.dense.placement().device, access.op_name), access);
  }

  template <class Kernel>
  static void scatter(const void* kernel, const IndexedAccess& access) {
    const gpu::KernelContext<Kernel> context(access.indexed.placement().device, access.op_name);
    launch_scatter(context, *static_cast<const Kernel*>(kernel), access);
  }

  template <class Offset = std::int64_t>
  static void check_indices(const IndexedAccess& access) {
    launch_index_check<Offset>(gpu::KernelContext<Offset>(access.dense.placement().device, access.op_name), access);
  }

  template <class Mask, class Kernel>
  static void masked(const MaskedAccess& access) {
    launch_masked<Mask, Kernel>(gpu::KernelContext<Mask>(access.strided.placement().device, access.op_name), access);
  }

  template <class Flag = bool>
  static void require(const View& condition, const char* message, std::string_view op_name) {
    const gpu::KernelContext<Flag> context(condition.placement().device, op_name);
    context.record_read(condition);
    launch_assert(context, reinterpret_cast<const Flag*>(condition.data), message);
  }

  static void throw_pending_errors(const View& view, std::string_view op_name) {
    gpu::Context(view.placement().device, op_name).synchronize();
  }

  template <class Body>
  static void for_each_slab(std::int64_t count, std::int64_t /*slice_bytes*/, int /*cost*/, Body body) {
    body(0, count);
  }

  template <class ToBackend, class FromBackend>
  static void transfer(const View& to, const View& from, std::string_view op_name, bool non_blocking = false) {
    if constexpr (std::is_same_v<ToBackend, FromBackend>)
      gpu::copy_between_devices(to, from, op_name);
    else
      gpu::copy_with_host(to, from, std::is_same_v<ToBackend, Cpu>, non_blocking, op_name);
  }
};
static_assert(DeviceEngine<Engine<Cuda>>);

}  // namespace tensor::detail::inline TENSOR_ISA
