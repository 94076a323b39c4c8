// The CUDA engine for decompositions, on cuSOLVER.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>

#include "tensor/cuda/linalg/solver.hpp"
#include "tensor/cuda/thread_group.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// Copies matrices for a routine that overwrites its input. Each is divided by a power of two that keeps squares in
/// range. Large values are scaled no further than necessary, to preserve the small elements that balancing recovers. A
/// non-finite matrix would prevent convergence, so it is replaced by zeros and its scale is NaN.
template <class T>
struct ScaleMatricesKernel {
  using Real = RealOf<T>;
  ColumnMajorBatch<T> input, out;
  Real* scales;
  bool transposes, is_lower;

  template <int N>
  TENSOR_HOST_DEVICE void apply(std::int64_t i, const ThreadGroup& group) const {
    using V = typename ColumnMajorBatch<T>::V;
    constexpr auto kMaxMagnitude = static_cast<Real>(sizeof(Real) == 8 ? 0x1p384 : 0x1p48);
    const auto for_each_element = [&](const auto& f) {
      for (std::int64_t index = group.thread_rank; index < input.batch_stride; index += group.size) {
        const std::int64_t row = index % input.rows, column = index / input.rows;
        f(row, column, is_lower && row < column ? V(0) : input.get(i, row, column));
      }
    };
    lane::Vec<Real, 1> max_value = 0;
    for_each_element([&](std::int64_t /*row*/, std::int64_t /*column*/, V x) {
      max_value = lane::maximum(max_value, get_pivot_magnitude(apply_scale(x, 0.5)));
    });
    max_value = group.reduce_max(max_value.raw);
    const bool is_finite = (max_value < max_value.infinity()).raw;
    // The bit pattern of infinity is the exponent mask.
    const auto power = max_value & max_value.infinity();
    const lane::Vec<Real, 1> scale = lane::select(
        power == 0, 1, lane::select(power < 1, power, lane::maximum(power / kMaxMagnitude, lane::Vec<Real, 1>(1))));
    for_each_element([&](std::int64_t row, std::int64_t column, V x) {
      out.set(i, transposes ? column : row, transposes ? row : column, is_finite ? apply_scale(x, 1 / scale) : V(0));
    });
    if (group.thread_rank == 0) scales[i] = (is_finite ? scale : scale.nan()).raw;
  }

  template <class V>
  TENSOR_LANE static V apply_scale(V x, lane::Vec<Real, 1> factor) {
    if constexpr (lane::kIsComplex<V>)
      return lane::scale_by_real(x, factor);
    else
      return x * factor;
  }
};

/// Copies results to `out`. Singular values and eigenvalues are multiplied by the matrix's scale. Vectors are not, but
/// become NaN if the scale is NaN.
template <class T>
struct UnscaleKernel {
  ColumnMajorBatch<T> from, out;
  const RealOf<T>* scales;
  bool are_values, transposes;

  TENSOR_LANE void operator()(std::int64_t i, std::int64_t row, std::int64_t column) const {
    const lane::Vec<RealOf<T>, 1> scale = scales[i];
    const auto x = transposes ? from.get(i, column, row) : from.get(i, row, column);
    out.set(i, row, column, ScaleMatricesKernel<T>::apply_scale(x, are_values ? scale : scale / scale));
  }
};

/// Unpacks the eigenvectors of a real matrix. Two adjacent columns of `packed` hold the real and imaginary parts of a
/// conjugate pair.
template <class Real>
struct UnpackEigenvectorsKernel {
  ColumnMajorBatch<Real> packed;
  ColumnMajorBatch<std::complex<Real>> values, out;

  TENSOR_LANE void operator()(std::int64_t i, std::int64_t row, std::int64_t column) const {
    const Real imaginary_part = values.get(i, column, 0).imag.raw;
    const auto get_component = [&](std::int64_t j) {
      return packed.get(i, row, min_int64(max_int64(j, 0), packed.columns - 1));
    };
    out.set(i, row, column,
            {get_component(imaginary_part < 0 ? column - 1 : column), imaginary_part > 0   ? get_component(column + 1)
                                                                      : imaginary_part < 0 ? -get_component(column)
                                                                                           : 0});
  }
};

template <class Info>
struct HasNonzeroInfo {
  const Info* infos;

  TENSOR_LANE bool operator()(std::int64_t i, std::int64_t /*test*/) const { return infos[i] != 0; }
};

/// The scaling, buffers and convergence check that the iterative decompositions share.
template <class T>
class IterativeDecomposition {
 public:
  template <class Job>
  IterativeDecomposition(const Context& context, const Job& job, bool transposes, bool is_lower)
      : solver(context),
        context_(context),
        count_(job.count),
        memory_(context, count_ * job.rows * job.columns),
        scales_(context, count_),
        infos_(context, count_) {
    a = {memory_.data(), transposes ? job.columns : job.rows, transposes ? job.rows : job.columns};
    launch_rows(context, count_, a.batch_stride,
                ScaleMatricesKernel<T>{
                    {const_cast<T*>(job.a), job.rows, job.columns}, a, scales_.data(), transposes, is_lower});
  }

  int* infos() const { return infos_.data(); }

  template <class U>
  void store_result(const ColumnMajorBatch<U>& out, const ColumnMajorBatch<U>& from, bool are_values,
                    bool transposes = false) const {
    if (out.data != nullptr)
      launch_per_element(context_, count_, out.rows, out.columns,
                         UnscaleKernel<U>{from, out, scales_.data(), are_values, transposes});
  }

  std::int64_t find_failure() const {
    return find_first_failure(context_, count_, 1, HasNonzeroInfo<Deferred<int, T>>{infos()});
  }

  CusolverHandle solver;
  /// The scaled matrices.
  ColumnMajorBatch<T> a{};

 private:
  const Context& context_;
  std::int64_t count_;
  Buffer<T> memory_;
  Buffer<RealOf<T>> scales_;
  Buffer<int> infos_;
};

template <class T>
std::int64_t launch_decomposition(const Context& context, const HouseholderJob<T>& job) {
  const Buffer<int> info(context, 1);
  const ColumnMajorBatch<T> a{job.a, job.rows, job.columns}, tau{job.tau, min_int64(job.rows, job.columns), 1};
  CusolverHandle(context).run(
      cusolverDnXgeqrf_bufferSize, cusolverDnXgeqrf, job.count, info.data(), 0, [&](std::int64_t i, const auto& call) {
        call(a.rows, a.columns, kDataType<T>, a.matrix(i), a.rows, kDataType<T>, tau.matrix(i), kDataType<T>);
      });
  return kNoFailure;
}

template <class T>
std::int64_t launch_decomposition(const Context& context, const ReflectionJob<T>& job) {
  const auto query_size = select_routine<T>(cusolverDnSormqr_bufferSize, cusolverDnDormqr_bufferSize,
                                            cusolverDnCunmqr_bufferSize, cusolverDnZunmqr_bufferSize);
  const auto ormqr = select_routine<T>(cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr, cusolverDnZunmqr);
  to_int_checked(context, job.rows * max_int64(job.columns, job.rhs_count), "cuSOLVER");
  const int rows = static_cast<int>(job.rows), rhs_count = static_cast<int>(job.rhs_count),
            reflector_count = static_cast<int>(job.columns);
  const cublasOperation_t operation = !job.adjoint ? CUBLAS_OP_N : kIsComplex<T> ? CUBLAS_OP_C : CUBLAS_OP_T;
  const CusolverHandle solver(context);
  int workspace_size = 0;
  solver.check_status(query_size(solver, CUBLAS_SIDE_LEFT, operation, rows, rhs_count, reflector_count,
                                 to_native(job.vectors), rows, to_native(job.tau), to_native(job.b), rows,
                                 &workspace_size));
  const Buffer<T> workspace(context, workspace_size);
  const Buffer<int> info(context, 1);
  for (std::int64_t i = 0; i < job.count; ++i)
    solver.check_status(ormqr(solver, CUBLAS_SIDE_LEFT, operation, rows, rhs_count, reflector_count,
                              to_native(job.vectors + i * rows * reflector_count), rows,
                              to_native(job.tau + i * reflector_count), to_native(job.b + i * rows * rhs_count), rows,
                              to_native(workspace.data()), workspace_size, info.data()));
  return kNoFailure;
}

/// gesvd requires rows >= columns. A wide matrix is transposed, which transposes and swaps U and Vh.
template <class T>
std::int64_t launch_decomposition(const Context& context, const SvdJob<T>& job) {
  const bool is_wide = job.rows < job.columns, has_vectors = job.u != nullptr;
  const IterativeDecomposition<T> decomposition(context, job, is_wide, false);
  const std::int64_t max_size = decomposition.a.rows, rank = decomposition.a.columns,
                     vector_count = job.is_full ? max_size : rank;
  const Buffer<T> memory(context, has_vectors ? job.count * (max_size * vector_count + rank * rank) : 0);
  const ColumnMajorBatch<T> left{memory.data(), max_size, has_vectors ? vector_count : 0},
      right{left.matrix(job.count), rank, has_vectors ? rank : 0};
  const ColumnMajorBatch<RealOf<T>> values{job.values, rank, 1};
  const signed char job_code = !has_vectors ? 'N' : job.is_full ? 'A' : 'S';
  decomposition.solver.run(cusolverDnXgesvd_bufferSize, cusolverDnXgesvd, job.count, decomposition.infos(), 1,
                           [&](std::int64_t i, const auto& call) {
                             call(job_code, job_code, max_size, rank, kDataType<T>, decomposition.a.matrix(i), max_size,
                                  kDataType<RealOf<T>>, values.matrix(i), kDataType<T>, left.matrix(i), max_size,
                                  kDataType<T>, right.matrix(i), rank, kDataType<T>);
                           });
  decomposition.store_result(values, values, true);
  decomposition.store_result(ColumnMajorBatch<T>{job.u, job.rows, is_wide ? rank : vector_count},
                             is_wide ? right : left, false, is_wide);
  decomposition.store_result(ColumnMajorBatch<T>{job.vh, is_wide ? vector_count : rank, job.columns},
                             is_wide ? left : right, false, is_wide);
  return decomposition.find_failure();
}

template <class T>
std::int64_t launch_decomposition(const Context& context, const HermitianEigenJob<T>& job) {
  const IterativeDecomposition<T> decomposition(context, job, false, true);
  const ColumnMajorBatch<RealOf<T>> values{job.values, job.rows, 1};
  const auto with_arguments = [&](std::int64_t i, const auto& call) {
    call(job.vectors != nullptr ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR, CUBLAS_FILL_MODE_LOWER,
         job.rows, kDataType<T>, decomposition.a.matrix(i), job.rows, kDataType<RealOf<T>>, values.matrix(i),
         kDataType<T>);
  };
  // The batched routine indexes the whole batch with int.
  if (job.count > 1 && job.count * decomposition.a.batch_stride <= INT32_MAX)
    decomposition.solver.run(cusolverDnXsyevBatched_bufferSize, cusolverDnXsyevBatched, 1, decomposition.infos(), 0,
                             with_arguments, job.count);
  else
    decomposition.solver.run(cusolverDnXsyevd_bufferSize, cusolverDnXsyevd, job.count, decomposition.infos(), 1,
                             with_arguments);
  decomposition.store_result(values, values, true);
  decomposition.store_result(ColumnMajorBatch<T>{job.vectors, job.rows, job.rows}, decomposition.a, false);
  return decomposition.find_failure();
}

template <class T>
std::int64_t launch_decomposition(const Context& context, const EigenJob<T>& job) {
  using Complex = std::complex<RealOf<T>>;
  const bool has_vectors = job.vectors != nullptr;
  const IterativeDecomposition<T> decomposition(context, job, false, false);
  const Buffer<T> memory(context, has_vectors ? job.count * decomposition.a.batch_stride : 0);
  const ColumnMajorBatch<T> solver_vectors{memory.data(), job.rows, has_vectors ? job.rows : 0};
  const ColumnMajorBatch<Complex> values{job.values, job.rows, 1}, vectors{job.vectors, job.rows, job.rows};
  decomposition.solver.run(
      cusolverDnXgeev_bufferSize, cusolverDnXgeev, job.count, decomposition.infos(), 1,
      [&](std::int64_t i, const auto& call) {
        call(CUSOLVER_EIG_MODE_NOVECTOR, has_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR, job.rows,
             kDataType<T>, decomposition.a.matrix(i), job.rows, kDataType<Complex>, values.matrix(i), kDataType<T>,
             nullptr, job.rows, kDataType<T>, solver_vectors.matrix(i), job.rows, kDataType<T>);
      });
  if constexpr (kIsComplex<T>) {
    decomposition.store_result(vectors, solver_vectors, false);
  } else if (has_vectors) {
    launch_per_element(context, job.count, job.rows, job.rows,
                       UnpackEigenvectorsKernel<T>{solver_vectors, values, vectors});
    decomposition.store_result(vectors, vectors, false);
  }
  decomposition.store_result(values, values, true);
  return decomposition.find_failure();
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
