// Reductions across ranks, of one tensor or of a list of them in buckets.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "tensor/interop/mpi/message.hpp"

namespace tensor {
namespace mpi {

enum class ReduceOp : std::uint8_t { Sum, Avg, Product, Min, Max };

/// PyTorch's default size for a gradient bucket.
inline constexpr std::int64_t kBucketBytes = std::int64_t{25} << 20;

}  // namespace mpi

namespace detail::inline TENSOR_ISA {

inline constexpr std::string_view kAllReduceOpName = "mpi.all_reduce";

/// An MPI_User_function for the maximum or minimum. MPI does not specify how MPI_MAX and MPI_MIN handle NaN or -0.
template <class T, class Op>
void reduce_mpi_extremum(void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
  const auto result = from_blob(static_cast<T*>(in_out), {*count});
  copy_(result, call<Op>(result, from_blob(static_cast<T*>(in), {*count})));
}

/// Reduces `elements` in place. It must be contiguous, and have a dtype that MPI can reduce.
template <class T>
void all_reduce_contiguous(const Tensor<T>& elements, mpi::ReduceOp op, MPI_Comm comm) {
  using enum mpi::ReduceOp;
  const bool is_sum_or_max = op == Sum || op == Avg || op == Max, is_min_or_max = op == Min || op == Max;
  MPI_Op mpi_op = kIsBool<T>      ? (is_sum_or_max ? MPI_LOR : MPI_LAND)
                  : is_min_or_max ? (is_sum_or_max ? MPI_MAX : MPI_MIN)
                  : is_sum_or_max ? MPI_SUM
                                  : MPI_PROD;
  if constexpr (kIsFloating<T>) {
    if (is_min_or_max)
      check_mpi(
          MPI_Op_create(is_sum_or_max ? reduce_mpi_extremum<T, ops::Maximum> : reduce_mpi_extremum<T, ops::Minimum>, 1,
                        &mpi_op),
          kAllReduceOpName);
  }
  int status = MPI_SUCCESS;
  for (std::int64_t offset = 0; offset < elements.numel() && status == MPI_SUCCESS; offset += kMaxMpiCount) {
    const auto count = static_cast<int>(min_int64(kMaxMpiCount, elements.numel() - offset));
    status =
        MPI_Allreduce(MPI_IN_PLACE, elements.data_ptr() + offset, count, get_mpi_type(elements.dtype()), mpi_op, comm);
  }
  if (kIsFloating<T> && is_min_or_max) MPI_Op_free(&mpi_op);
  check_mpi(status, kAllReduceOpName);
  if constexpr (kInexactTypes.contains(scalar_type_of<T>)) {
    if (op == Avg) elements /= MpiCommunicator(comm, kAllReduceOpName).size;
  }
}

/// Reduces `tensors`, which have `count` elements in total. MPI reduces only contiguous elements of its predefined
/// types, so anything else is staged in one buffer.
template <class T>
void all_reduce_bucket(std::span<const Tensor<T>> tensors, std::int64_t count, mpi::ReduceOp op, MPI_Comm comm) {
  if constexpr (!kIsReducedFloat<T>) {
    if (tensors.size() == 1 && tensors[0].is_contiguous()) return all_reduce_contiguous(tensors[0], op, comm);
  }
  const auto buffer = empty({count}, Dtype<MathType<T>>());
  const auto for_each_segment = [&](const auto& callback) {
    std::int64_t offset = 0;
    for (const auto& x : tensors)
      callback(x, buffer.narrow(0, std::exchange(offset, offset + x.numel()), x.numel()).view(x.sizes()));
  };
  for_each_segment([](const auto& x, const auto& segment) { copy_(segment, x); });
  all_reduce_contiguous(buffer, op, comm);
  for_each_segment([](const auto& x, const auto& segment) { copy_(x, segment); });
}

template <class T>
void all_reduce_list(std::span<const Tensor<T>> tensors, mpi::ReduceOp op, MPI_Comm comm, std::int64_t bucket_bytes) {
  MpiArgumentCheck argument_check(comm, kAllReduceOpName);
  argument_check.add(static_cast<int>(op)), argument_check.add(bucket_bytes);
  argument_check.verify([&] {
    if (op == mpi::ReduceOp::Avg && !kInexactTypes.contains(scalar_type_of<T>))
      throw_error(kAllReduceOpName, "ReduceOp::Avg requires a floating-point or complex dtype, got ",
                  scalar_type_of<T>);
    if (kIsComplex<T> && op >= mpi::ReduceOp::Min)
      throw_error(kAllReduceOpName, "ReduceOp::Min and ReduceOp::Max require a real dtype, got ", scalar_type_of<T>);
    for (const auto& x : tensors)
      argument_check.add(x.dtype(), x.sizes()), begin_write(get_receive_buffer(x), kAllReduceOpName);
  });
  while (!tensors.empty()) {
    std::size_t tensor_count = 1;
    std::int64_t count = tensors[0].numel();
    while (tensor_count < tensors.size() &&
           count + tensors[tensor_count].numel() <= bucket_bytes / tensors[0].element_size())
      count += tensors[tensor_count++].numel();
    all_reduce_bucket(tensors.first(tensor_count), count, op, comm);
    tensors = tensors.subspan(tensor_count);
  }
}

}  // namespace detail::inline TENSOR_ISA

namespace mpi::inline TENSOR_ISA {

/// Reduces each of `tensors` in place. Consecutive tensors share a message of up to `bucket_bytes`.
template <detail::TensorRange List>
void all_reduce(const List& tensors, ReduceOp op, MPI_Comm comm, std::int64_t bucket_bytes = kBucketBytes) {
  using X = std::remove_cvref_t<decltype(*std::begin(tensors))>;
  detail::check_on_host<X>();
  if constexpr (detail::check_writable<X>()) {
    const std::vector<Tensor<typename X::value_type>> handles(std::begin(tensors), std::end(tensors));
    detail::all_reduce_list(std::span(handles), op, comm, bucket_bytes);
  }
}

template <TensorLike X>
void all_reduce(std::initializer_list<X> tensors, ReduceOp op, MPI_Comm comm,
                std::int64_t bucket_bytes = kBucketBytes) {
  all_reduce(std::span(tensors), op, comm, bucket_bytes);
}

/// Replaces each element of `x` with its reduction over all ranks. float16 and bfloat16 are reduced in float.
template <TensorLike X>
void all_reduce(const X& x, ReduceOp op, MPI_Comm comm) {
  all_reduce(std::span(&x, 1), op, comm);
}

}  // namespace mpi::inline TENSOR_ISA
}  // namespace tensor
