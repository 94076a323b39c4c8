// An emulator of two GPUs and NVIDIA's libraries, which runs the CUDA tests on the host. It does not replace a GPU run.
//
// It picks the least favorable behavior that the documentation allows. A stream runs nothing until something waits for
// it, so a missing wait gives stale data. Device memory starts as garbage, and AddressSanitizer traps any access to it
// from the host or the other device. A block's threads run one at a time between barriers, in a varying order.
#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "tensor/core/dtype.hpp"

namespace emulator {

cudaError_t enqueue(cudaStream_t handle, std::function<void()> work);

/// Prints `rule` and aborts if `condition` is false, that is, if the library has violated a documented rule.
void require(bool condition, const char* rule);

/// Aborts unless [data, data + bytes) is inside one allocation on the current device.
void require_on_device(const void* data, std::size_t bytes, const char* description);

/// Counters of the calls made so far.
struct Counters {
  std::int64_t launches, host_waits, live_allocations, tf32_calls;
};
Counters& get_counters();

/// Calls `run(block, thread, shared memory)` for every thread.
void run_blocks(unsigned block_count, unsigned thread_count, int shared_bytes,
                const std::function<void(int, int, std::byte*)>& run);
void sync_block();
/// Returns the index of the running thread. Valid only in a block that has shared memory.
int get_thread_index();

/// Calls `f(T())`, where T is the C++ type of `type`: float, double or their complex types.
template <class F>
auto dispatch_type(cudaDataType type, const F& f) {
  require(type == CUDA_R_32F || type == CUDA_R_64F || type == CUDA_C_32F || type == CUDA_C_64F,
          "a supported data type");
  if (type == CUDA_R_32F) return f(float());
  if (type == CUDA_R_64F) return f(double());
  return type == CUDA_C_32F ? f(std::complex<float>()) : f(std::complex<double>());
}

/// The state of a library handle.
struct Handle {
  int device = -1;
  cudaStream_t stream = cudaStreamLegacy;

  Handle() { cudaGetDevice(&device); }
  void enqueue(std::function<void()> work) const {
    require(device == Handle().device, "a handle is used only on the device on which it was created");
    require(emulator::enqueue(stream, std::move(work)) == cudaSuccess, "the stream belongs to the handle's device");
  }
};

/// A column-major matrix.
template <class T>
struct Matrix {
  T* data;
  std::int64_t rows, columns, leading_dimension;

  T& operator()(std::int64_t i, std::int64_t j) const { return data[i + j * leading_dimension]; }
  const Matrix& validate(const char* name) const {
    require(rows > 0 && columns > 0, "rows > 0 and columns > 0");
    require(leading_dimension >= rows, "leading dimension >= rows");
    require(reinterpret_cast<std::uintptr_t>(data) % sizeof(T) == 0, "elements are aligned");
    require_on_device(data, static_cast<std::size_t>((columns - 1) * leading_dimension + rows) * sizeof(T), name);
    return *this;
  }
};

template <class T>
T conjugate(T x) {
  if constexpr (tensor::is_complex(tensor::scalar_type_of<T>))
    return std::conj(x);
  else
    return x;
}

/// LAPACK's getrf. Returns its `info`.
template <class T>
int factor_lu(Matrix<T> a, int* pivots) {
  const auto magnitude = [](T x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };
  int info = 0;
  for (int k = 0; k < std::min(a.rows, a.columns); ++k) {
    int pivot_row = k;
    for (int i = k; i < a.rows; ++i) pivot_row = magnitude(a(i, k)) > magnitude(a(pivot_row, k)) ? i : pivot_row;
    pivots[k] = pivot_row + 1;
    for (int j = 0; j < a.columns; ++j) std::swap(a(k, j), a(pivot_row, j));
    if (a(k, k) == T(0) && info == 0) info = k + 1;
    for (int i = k + 1; i < a.rows && a(k, k) != T(0); ++i) {
      a(i, k) /= a(k, k);
      for (int j = k + 1; j < a.columns; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return info;
}

}  // namespace emulator

/// Calls F(routine letter, NVIDIA's type, C++ type) for each of the four BLAS types.
#define EMULATOR_TYPES(F) \
  F(S, float, float)      \
  F(D, double, double) F(C, cuComplex, std::complex<float>) F(Z, cuDoubleComplex, std::complex<double>)
