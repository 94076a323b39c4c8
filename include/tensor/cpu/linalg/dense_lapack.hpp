// LAPACK's fast drivers, behind the interfaces of the built-in solvers. EIGEN_USE_LAPACKE is not used: it selects QR
// iteration for eigh, which is several times slower than Eigen itself, and replaces routines that gain no speed.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <tuple>

#include "tensor/cpu/linalg/eigen_matrices.hpp"

// Eigen's copy of the prototypes, since many systems ship the library without its header.
#include <Eigen/src/misc/lapacke.h>

namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE {

/// Below 64 rows or columns Eigen is as fast. Above the upper limits, LAPACK's 32-bit workspace size would overflow.
inline bool should_use_lapack(std::int64_t rows, std::int64_t columns) {
  return std::min(rows, columns) >= 64 && std::min(rows, columns) <= 16000 && rows * columns <= INT32_MAX / 2;
}

/// Returns the routine for T from `functions`, ordered as float, double, complex float, complex double.
template <class T, class... Function>
auto select_lapack_routine(Function... functions) {
  return std::get<2 * kIsComplex<T> + (sizeof(RealOf<T>) == 8)>(std::tuple(functions...));
}

inline lapack_int to_lapack_int(std::int64_t value) {
  return static_cast<lapack_int>(std::min<std::int64_t>(value, std::numeric_limits<lapack_int>::max()));
}

/// The work array of a LAPACK routine. A query returns its size as a T, which LAPACK before 3.12 can round down. The
/// routine then rejects that size and ends the process, so LAPACKE's allocating wrappers are not used.
template <class T>
class LapackWorkspace {
 public:
  /// Prepares a query, which a size of -1 requests.
  LapackWorkspace() : buffer_(EigenVector<T>::Zero(1)) {}

  /// Allocates at least the size that the query returned.
  void allocate() {
    auto size = std::real(buffer_[0]);
    if constexpr (!std::is_integral_v<T>) size = std::nextafter(size, std::numeric_limits<decltype(size)>::max());
    size_ = to_lapack_int(std::max<std::int64_t>(1, static_cast<std::int64_t>(size)));
    buffer_.resize(size_);
  }
  T* data() { return buffer_.data(); }
  lapack_int size() const { return size_; }

 private:
  EigenVector<T> buffer_;
  lapack_int size_ = -1;
};

/// Calls `routine` to query the sizes of `workspaces`, and again to compute. Returns whether both calls succeeded.
template <class Routine, class... T>
bool run_with_workspaces(const Routine& routine, LapackWorkspace<T>&... workspaces) {
  if (routine() != 0) return false;
  (workspaces.allocate(), ...);
  return routine() == 0;
}

/// As `SvdSolver`.
template <class T>
struct LapackSvdSolver {
  static bool compute(PitchedMap<T> a, RealOf<T>* values, PitchedMap<T> u, PitchedMap<T> vh) {
    const std::int64_t rank = std::min(a.rows(), a.cols());
    const char mode = u.size() == 0 ? 'N' : u.cols() == a.rows() && vh.rows() == a.cols() ? 'A' : 'S';
    const lapack_int rows = to_lapack_int(a.rows()), columns = to_lapack_int(a.cols());
    LapackWorkspace<T> work;
    EigenVector<lapack_int> integer_work(8 * rank);
    const auto call_gesdd = [&](auto*... real_work) {
      return select_lapack_routine<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work, LAPACKE_cgesdd_work,
                                      LAPACKE_zgesdd_work)(
          LAPACK_COL_MAJOR, mode, rows, columns, a.data(), rows, values, u.data(), rows, vh.data(),
          std::max(1, to_lapack_int(vh.rows())), work.data(), work.size(), real_work..., integer_work.data());
    };
    if constexpr (kIsComplex<T>) {
      // No query returns the size of the real workspace.
      const std::int64_t longer = std::max(a.rows(), a.cols());
      EigenVector<RealOf<T>> real_work(rank * (mode == 'N' ? 7 : std::max(5 * rank + 7, 2 * (longer + rank) + 1)));
      return run_with_workspaces([&] { return call_gesdd(real_work.data()); }, work);
    } else {
      return run_with_workspaces(call_gesdd, work);
    }
  }
};

/// As `HermitianSolver`.
template <class T>
struct LapackHermitianSolver {
  static bool compute(PitchedMap<T> a, RealOf<T>* values, PitchedMap<T> vectors) {
    const lapack_int size = to_lapack_int(a.rows());
    LapackWorkspace<T> work;
    LapackWorkspace<lapack_int> integer_work;
    const auto call_evd = [&](auto... real_work) {
      return select_lapack_routine<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work, LAPACKE_cheevd_work,
                                      LAPACKE_zheevd_work)(LAPACK_COL_MAJOR, vectors.size() != 0 ? 'V' : 'N', 'L', size,
                                                           a.data(), size, values, work.data(), work.size(),
                                                           real_work..., integer_work.data(), integer_work.size());
    };
    if constexpr (kIsComplex<T>) {
      LapackWorkspace<RealOf<T>> real_work;
      const auto call_heevd = [&] { return call_evd(real_work.data(), real_work.size()); };
      if (!run_with_workspaces(call_heevd, work, real_work, integer_work)) return false;
    } else {
      if (!run_with_workspaces(call_evd, work, integer_work)) return false;
    }
    std::copy_n(a.data(), vectors.size(), vectors.data());
    return true;
  }
};

/// As `SchurEigenSolver`.
template <class T>
struct LapackEigenSolver {
  static bool compute(PitchedMap<T> a, std::complex<RealOf<T>>* values, PitchedMap<T> vectors) {
    const auto geev =
        select_lapack_routine<T>(LAPACKE_sgeev_work, LAPACKE_dgeev_work, LAPACKE_cgeev_work, LAPACKE_zgeev_work);
    const lapack_int size = to_lapack_int(a.rows());
    const char mode = vectors.size() != 0 ? 'V' : 'N';
    LapackWorkspace<T> work;
    // The real workspace of the complex routine, or the real and imaginary parts of the real routine's eigenvalues.
    EigenVector<RealOf<T>> parts(2 * size);
    const auto call_geev = [&] {
      if constexpr (kIsComplex<T>)
        return geev(LAPACK_COL_MAJOR, 'N', mode, size, a.data(), size, values, nullptr, size, vectors.data(), size,
                    work.data(), work.size(), parts.data());
      else
        return geev(LAPACK_COL_MAJOR, 'N', mode, size, a.data(), size, parts.data(), parts.data() + size, nullptr, size,
                    vectors.data(), size, work.data(), work.size());
    };
    if (!run_with_workspaces(call_geev, work)) return false;
    for (lapack_int j = 0; !kIsComplex<T> && j < size; ++j) values[j] = {parts[j], parts[size + j]};
    return true;
  }
};

}  // namespace tensor::detail::inline TENSOR_DENSE_NAMESPACE
