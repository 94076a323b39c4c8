// Helpers shared by the calls to cuBLAS, cuSOLVER, cuFFT, cuSPARSE and cuDNN.
#pragma once

#include <cuComplex.h>
#include <library_types.h>

#include <complex>
#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <type_traits>

#include "tensor/cuda/context.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

template <class T>
constexpr cudaDataType get_data_type() {
  if constexpr (kIsReducedFloat<T>) return std::is_same_v<T, Half> ? CUDA_R_16F : CUDA_R_16BF;
  if constexpr (kIsComplex<T>) return sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F;
  return sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
}
template <class T>
inline constexpr cudaDataType kDataType = get_data_type<T>();

/// The index of T in the BLAS order S, D, C, Z: float, double, complex<float>, complex<double>.
template <class T>
inline constexpr int kBlasTypeIndex = (kIsComplex<T> ? 2 : 0) + (sizeof(RealOf<T>) == 8 ? 1 : 0);

/// The type that NVIDIA's libraries use for T.
template <class T>
using NativeType = std::tuple_element_t<kBlasTypeIndex<T>, std::tuple<float, double, cuComplex, cuDoubleComplex>>;

template <class T>
NativeType<T>* to_native(const T* elements) {
  return reinterpret_cast<NativeType<T>*>(const_cast<T*>(elements));
}

/// Returns the routine for T. `routines` are the S, D, C and Z variants, in that order.
template <class T, class... Routines>
auto select_routine(Routines... routines) {
  return std::get<kBlasTypeIndex<T>>(std::tuple(routines...));
}

/// Converts `size` to int for a routine of `library`, and throws if it does not fit.
inline int to_int_checked(const Context& context, std::int64_t size, const char* library) {
  if (size > INT32_MAX) throw_error(context.op_name(), "expected a size below 2^31 for ", library, ", got ", size);
  return static_cast<int>(size);
}

/// Returns this thread's library handle for the context's device, and calls `create()` on first use. A handle stores a
/// stream and other settings, so threads cannot share one.
template <class Handle, class Create>
Handle* get_library_handle(const Context& context, const Create& create) {
  using HandleMap = std::map<int, std::shared_ptr<Handle>>;
  // Static destructors run after the main thread's `cleanup`. They get new handles, which are never destroyed.
  thread_local constinit HandleMap* handles = nullptr;
  thread_local const struct Cleanup {
    ~Cleanup() { delete std::exchange(handles, nullptr); }
  } cleanup;
  if (handles == nullptr) handles = new HandleMap;
  std::shared_ptr<Handle>& handle = (*handles)[context.device()];
  if (!handle) {
    const RelaxedCaptureGuard relaxed_capture;
    handle = create();
  }
  if (context.is_capturing()) context.retain_in_graph(handle);
  return handle.get();
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
