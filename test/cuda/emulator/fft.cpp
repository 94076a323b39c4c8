// Emulates the cuFFT routines that the library calls, with a direct DFT and checks of their documented preconditions.
#include <cufftXt.h>

#include <map>
#include <numbers>
#include <vector>

#include "emulator.hpp"

using emulator::require;

namespace {

struct DataLayout {
  cudaDataType type;
  long long count, stride, distance;

  bool is_real() const { return type == CUDA_R_32F || type == CUDA_R_64F; }

  /// Calls `f(element)` on element `i` of `sequence`.
  template <class F>
  void visit(void* data, long long sequence, long long i, const F& f) const {
    emulator::dispatch_type(type,
                            [&]<class T>(T) { return f(static_cast<T*>(data)[sequence * distance + i * stride]), 0; });
  }
};

struct Plan : emulator::Handle {
  long long length = 0, batch = 0;
  DataLayout in{}, out{};
  bool auto_allocates = true;
  void* workspace = nullptr;
};

constexpr std::size_t kWorkspaceBytes = 64;

std::map<cufftHandle, Plan>& get_plans() {
  static auto* const plans = new std::map<cufftHandle, Plan>;  // the cache destroys its plans at exit
  return *plans;
}

void compute_dft(const Plan& plan, void* from, void* to, long long sequence, int direction) {
  using Complex = std::complex<double>;
  const long long n = plan.length;
  std::vector<Complex> signal;
  for (long long i = 0; i < n; ++i) {
    plan.in.visit(from, sequence, i < plan.in.count ? i : n - i,
                  [&](auto x) { signal.push_back(i < plan.in.count ? Complex(x) : std::conj(Complex(x))); });
    if (plan.out.is_real() && 2 * i % n == 0) require(signal.back().imag() == 0, "the input spectrum is Hermitian");
  }
  for (long long i = 0; plan.out.is_real() && i < plan.in.count; ++i)
    plan.in.visit(from, sequence, i, [](auto& x) { x = 777; });
  for (long long k = 0; k < plan.out.count; ++k) {
    Complex sum = 0;
    for (long long i = 0; const Complex x : signal)
      sum += x * std::polar(
                     1.0, direction * 2 * std::numbers::pi * static_cast<double>(i++ * k % n) / static_cast<double>(n));
    plan.out.visit(to, sequence, k, [&]<class T>(T& y) {
      if constexpr (std::is_floating_point_v<T>)
        y = static_cast<T>(sum.real());
      else
        y = T(sum);
    });
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)

cufftResult cufftCreate(cufftHandle* handle) {
  static cufftHandle last_handle = 0;
  return get_plans()[*handle = ++last_handle], CUFFT_SUCCESS;
}
cufftResult cufftDestroy(cufftHandle handle) {
  return get_plans().erase(handle) == 1 ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}
cufftResult cufftSetAutoAllocation(cufftHandle handle, int auto_allocates) {
  return get_plans().at(handle).auto_allocates = auto_allocates != 0, CUFFT_SUCCESS;
}
cufftResult cufftSetWorkArea(cufftHandle handle, void* workspace) {
  return get_plans().at(handle).workspace = workspace, CUFFT_SUCCESS;
}
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return get_plans().at(handle).stream = stream, CUFFT_SUCCESS;
}

cufftResult cufftXtMakePlanMany(cufftHandle handle, int rank, long long* n, long long* in_embed, long long in_stride,
                                long long in_distance, cudaDataType in_type, long long* out_embed, long long out_stride,
                                long long out_distance, cudaDataType out_type, long long batch, std::size_t* work_bytes,
                                cudaDataType execution_type) {
  Plan& plan = get_plans().at(handle);
  plan.length = *n, plan.batch = batch;
  plan.in = {in_type, *n, in_stride, in_distance}, plan.out = {out_type, *n, out_stride, out_distance};
  if (plan.in.is_real()) plan.out.count = *n / 2 + 1;
  if (plan.out.is_real()) plan.in.count = *n / 2 + 1;
  require(rank == 1 && *n > 0 && batch > 0 && *in_embed >= plan.in.count && *out_embed >= plan.out.count &&
              !plan.auto_allocates,
          "the plan has rank 1, valid sizes and no automatic allocation");
  require(execution_type == (plan.in.is_real() ? out_type : in_type), "the execution type is the plan's complex type");
  return *work_bytes = kWorkspaceBytes, CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void* from, void* to, int direction) {
  const Plan& plan = get_plans().at(handle);
  const std::uintptr_t alignment = plan.in.type == CUDA_R_64F || plan.in.type == CUDA_C_64F ? 16 : 8;
  require((reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % alignment == 0,
          "pointers are aligned as complex numbers");
  require(from != to || (!plan.in.is_real() && !plan.out.is_real()), "only complex transforms are in place");
  plan.enqueue([=] {
    require(get_plans().contains(handle), "a plan outlives its transforms");
    emulator::require_on_device(plan.workspace, kWorkspaceBytes, "cuFFT's work area");
    // The direction of a real transform is fixed.
    for (long long i = 0; i < plan.batch; ++i)
      compute_dft(plan, from, to, i,
                  plan.in.is_real()    ? CUFFT_FORWARD
                  : plan.out.is_real() ? CUFFT_INVERSE
                                       : direction);
  });
  return CUFFT_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
