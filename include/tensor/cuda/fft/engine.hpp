// The CUDA FFT engine, on cuFFT. Its plans are stored in the same cache as the CPU's.
#pragma once

#include <cufftXt.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "tensor/cuda/elementwise/engine.hpp"
#include "tensor/cuda/library.hpp"
#include "tensor/plan/fft.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// A cuFFT plan for `count` sequences, which are stored consecutively or, if `is_interleaved`, interleaved. It owns no
/// workspace, so any stream can use it.
template <class Real>
class CufftPlan {
 public:
  static std::shared_ptr<const CufftPlan> get_or_create(const Context& context, Domain domain, std::int64_t length,
                                                        std::int64_t count, bool is_interleaved) {
    static constinit char cache_tag = 0;
    const PlanCache::Key key{&cache_tag, length, (context.device() * 3 + static_cast<int>(domain)) * 2 + is_interleaved,
                             count};
    if (auto cached = PlanCache::instance().find(key))
      return std::static_pointer_cast<const CufftPlan>(std::move(cached));
    const RelaxedCaptureGuard relaxed_capture;
    const auto plan = std::make_shared<CufftPlan>(context);
    plan->initialize(context, domain, length, count, is_interleaved);
    // cuFFT does not report the size of its tables. Estimate it as one complex sequence.
    PlanCache::instance().add(key, plan, static_cast<std::size_t>(length) * 2 * sizeof(Real));
    return plan;
  }

  explicit CufftPlan(const Context& context) : device_(context.device()) {
    check_status(context, cufftCreate(&handle_));
  }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() {
    const DeviceGuard guard(device_);
    const RelaxedCaptureGuard relaxed_capture;
    const std::scoped_lock lock(get_stream_registry().mutex);
    for (const auto& stream_state : accesses_.readers) {
      if (!is_capturing(*stream_state)) succeeded(make_host_wait(*stream_state));
    }
    cufftDestroy(handle_);
  }

  void run(const Context& context, void* from, void* to, bool inverse) const {
    const Buffer workspace(context, static_cast<std::int64_t>(workspace_bytes_));
    const std::scoped_lock lock(get_stream_registry().mutex);  // also protects the handle, which stores one stream
    if (!context.is_capturing()) record_stream_access(accesses_, context.stream_state(), false);
    check_status(context, cufftSetStream(handle_, context.stream()));
    check_status(context, cufftSetWorkArea(handle_, workspace.data()));
    check_status(context, cufftXtExec(handle_, from, to, inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
  }

 private:
  static void check_status(const Context& context, cufftResult status) {
    if (status != CUFFT_SUCCESS) throw_error(context.op_name(), "cuFFT failed with status ", static_cast<int>(status));
  }

  void initialize(const Context& context, Domain domain, long long length, long long count, bool is_interleaved) {
    constexpr cudaDataType kReal = kDataType<Real>, kComplex = kDataType<std::complex<Real>>;
    long long input_length = domain == Domain::ToReal ? length / 2 + 1 : length;
    long long output_length = domain == Domain::FromReal ? length / 2 + 1 : length;
    const long long stride = is_interleaved ? count : 1;
    check_status(context, cufftSetAutoAllocation(handle_, 0));
    check_status(context,
                 cufftXtMakePlanMany(handle_, 1, &length, &input_length, stride, is_interleaved ? 1 : input_length,
                                     domain == Domain::FromReal ? kReal : kComplex, &output_length, stride,
                                     is_interleaved ? 1 : output_length, domain == Domain::ToReal ? kReal : kComplex,
                                     count, &workspace_bytes_, kComplex));
  }

  int device_;
  cufftHandle handle_ = 0;
  std::size_t workspace_bytes_ = 0;
  mutable StreamAccesses accesses_;
};

/// Multiplies by `real`. For a complex value, multiplies the imaginary part by `imag` instead.
template <class Real>
struct ScaleOp {
  static constexpr Description description = Description{.name = "fft", .arguments = {}};
  Real real, imag;

  template <class V>
  TENSOR_LANE V apply(V x) const {
    if constexpr (lane::kIsComplex<V>)
      return {x.real * real, x.imag * imag};
    else
      return x * real;
  }
};

/// Zeroes the imaginary parts of the DC and Nyquist bins. Otherwise cuFFT's complex-to-real result is undefined.
template <class Real>
struct MakeHermitianKernel {
  Real* components;
  std::int64_t length;

  TENSOR_LANE void operator()(std::int64_t sequence) const {
    Real* const spectrum = components + sequence * 2 * (length / 2 + 1);
    spectrum[1] = 0;
    if (length % 2 == 0) spectrum[length + 1] = 0;
  }
};

template <class In, class Out, class Real>
void run_cufft(const Context& context, const FftJob<Real>& job) {
  const int rank = job.input.rank;
  const std::int64_t count = job.input.numel / job.input.sizes()[job.dim];
  // A matrix's columns can be transformed without a copy, but cuFFT's real transforms prefer contiguous sequences.
  const bool is_interleaved = job.domain == Domain::Complex && count > 1 && job.input.contiguous &&
                              job.out.contiguous && job.input.strides()[job.dim] == count;
  int order[kMaxRank] = {job.dim};
  for (int d = rank - 1, i = 1; d >= 0; --d) {
    if (d != job.dim) order[i++] = d;
  }
  // cuFFT requires the alignment of complex numbers, even for real data.
  const auto has_required_layout = [&](const View& view) {
    std::int64_t strides[kMaxRank];
    compute_dense_strides(view.size_list(), order, strides);
    return is_interleaved || (has_strides(view, strides) && is_aligned(view.data, 2 * sizeof(Real)));
  };
  // A complex-to-real transform overwrites its input.
  const bool overwrites_input = job.domain == Domain::ToReal;
  const Handle from = has_required_layout(job.input) && !overwrites_input
                          ? Handle(job.input)
                          : make_dense_copy<In>(context, job.input, job.input.size_list(), order);
  const Handle to = has_required_layout(job.out) ? Handle(job.out)
                                                 : allocate_temporary(context, sizeof(Out), job.out.size_list(), order);
  if (overwrites_input)
    launch_per_index(context, count, MakeHermitianKernel<Real>{reinterpret_cast<Real*>(from.data), job.length});
  const auto plan = CufftPlan<Real>::get_or_create(context, job.domain, job.length, count, is_interleaved);
  if (context.is_capturing()) context.retain_in_graph(plan);
  plan->run(context, from.data, to.data, job.domain == Domain::Complex ? job.inverse : overwrites_input);
  // cuFFT's real-to-complex transform is forward only. The inverse transform is its conjugate.
  const bool needs_conjugate = job.domain == Domain::FromReal && job.inverse;
  if (job.scale != 1 || needs_conjugate || to.data != job.out.data)
    launch_elementwise(
        context, make_apply_node<Out>(ScaleOp<Real>{job.scale, needs_conjugate ? -job.scale : job.scale}, Leaf<Out>()),
        job.out, {&to, 1});
}

template <class Real>
void launch_transform(const Context& context, const FftJob<Real>& job) {
  using Complex = std::complex<Real>;
  if (job.domain == Domain::Complex) return run_cufft<Complex, Complex>(context, job);
  job.domain == Domain::FromReal ? run_cufft<Real, Complex>(context, job) : run_cufft<Complex, Real>(context, job);
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
