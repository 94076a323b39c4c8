// Point-to-point transfers, broadcast, scatter and gather of views.
#pragma once

#include <cstdint>
#include <mutex>
#include <numeric>
#include <tuple>
#include <vector>

#include "tensor/interop/mpi/message.hpp"

namespace tensor {
namespace detail {

/// Makes checking the size of a message and matching it one atomic step among the threads that call `mpi::recv`.
struct MpiMatchMutex : std::mutex {
  static constexpr const char* kStateName = "MPI match mutex";
};

}  // namespace detail

namespace detail::inline TENSOR_ISA {

inline void check_root(int root, const MpiCommunicator& communicator, std::string_view op_name) {
  if (root < 0 || root >= communicator.size)
    throw_error(op_name, "expected root in [0, ", communicator.size, "), got ", root);
}

inline std::int64_t get_message_bytes(const MPI_Status& status, std::string_view op_name) {
  MPI_Count byte_count = 0;
  check_mpi(MPI_Get_elements_x(&status, MPI_BYTE, &byte_count), op_name);
  return byte_count;
}

/// Throws unless the message has the size of `view`. The error ends with `note`.
inline void check_received(const MPI_Status& status, const View& view, ScalarType dtype, std::string_view op_name,
                           std::string_view note = "") {
  if (const std::int64_t bytes = get_message_bytes(status, op_name); bytes != view.numel * view.element_size)
    throw_error(op_name, "expected ", view.numel * view.element_size, " bytes for shape ", view.size_list(), " of ",
                dtype, ", but rank ", status.MPI_SOURCE, " sent ", bytes, " bytes", note);
}

/// Waits for a message, and matches it so that no other thread can receive it. Matching cannot be undone, so the size
/// is checked first, and a message of another size than `view` stays in the queue.
inline MPI_Message match_message(int source, int tag, MPI_Comm comm, const View& view, ScalarType dtype,
                                 MPI_Status& status, std::string_view op_name) {
  MPI_Message message = MPI_MESSAGE_NULL;
  for (int is_found = 0; is_found == 0;) {
    // Blocks without the lock. Another thread may receive this message before the lock is acquired.
    check_mpi(MPI_Probe(source, tag, comm, &status), op_name);
    const std::scoped_lock lock(get_process_state<MpiMatchMutex>());
    check_mpi(MPI_Iprobe(source, tag, comm, &is_found, &status), op_name);
    if (is_found == 0) continue;
    check_received(status, view, dtype, op_name);
    check_mpi(MPI_Improbe(status.MPI_SOURCE, status.MPI_TAG, comm, &is_found, &message, &status), op_name);
  }
  return message;
}

/// Receives one message into `view`, and returns its sender.
inline int receive_message(const View& view, ScalarType dtype, int source, int tag, MPI_Comm comm,
                           std::string_view op_name) {
  const MpiMessage elements(view, dtype, op_name);
  MPI_Status status;
  MPI_Message message = match_message(source, tag, comm, view, dtype, status, op_name);
  // The size differs only if a plain MPI receive on another thread took the checked message, and its successor was
  // matched. That one must be received, or its sender could block forever.
  if (const std::int64_t byte_count = get_message_bytes(status, op_name);
      byte_count != view.numel * view.element_size) {
    const Handle buffer = allocate<Cpu>(1, Shape(byte_count), MemoryFormat::Contiguous, {}, op_name);
    check_mpi(MPI_Mrecv(MPI_BOTTOM, 1, MpiMessage(buffer, kUInt8, op_name), &message, &status), op_name);
    check_received(status, view, dtype, op_name, "; the message is discarded because it raced with another receive");
  }
  check_mpi(MPI_Mrecv(MPI_BOTTOM, 1, elements, &message, &status), op_name);
  return status.MPI_SOURCE;
}

/// A scatter or a gather between each rank's local tensor and its block of the root's global tensor.
struct MpiScatterGatherPlan {
  MPI_Comm comm;
  int root;
  bool is_scatter;
  ScalarType dtype;
  ElementwiseFunction copy;
  std::string_view op_name;

  /// `get_block(rank)` returns a view of `global`, and is called only on the root. MPI forbids overlapping send and
  /// receive buffers, so a `local` that overlaps `global` is copied.
  template <class GetBlock>
  void run(const View& local, const View& global, const GetBlock& get_block) const {
    const MpiCommunicator communicator(comm, op_name);
    const auto size = static_cast<std::size_t>(communicator.size), root_index = static_cast<std::size_t>(root);
    const bool is_root = communicator.rank == root;
    const bool overlaps = is_root && may_intersect(get_memory_range(local), get_memory_range(global));
    const Statement copy_local = make_copy_statement(copy, local, op_name);
    const Handle local_buffer = overlaps ? run_into_new<Cpu>(copy_local, MemoryFormat::Preserve, {}) : Handle(local);

    const MpiMessage message(local_buffer, dtype, op_name);
    std::vector<MpiMessage> blocks;
    for (int rank = 0; is_root && rank < communicator.size; ++rank)
      blocks.emplace_back(get_block(rank), dtype, op_name);
    std::vector<MPI_Datatype> local_types(size, MPI_BYTE), block_types(blocks.begin(), blocks.end());
    block_types.resize(size, MPI_BYTE);
    const std::vector<int> zeros(size), block_counts(size, is_root ? 1 : 0);
    std::vector<int> local_counts = zeros;
    local_types[root_index] = message, local_counts[root_index] = 1;

    const auto& [send_counts, send_types] =
        is_scatter ? std::tie(block_counts, block_types) : std::tie(std::as_const(local_counts), local_types);
    const auto& [receive_counts, receive_types] =
        is_scatter ? std::tie(std::as_const(local_counts), local_types) : std::tie(block_counts, block_types);
    check_mpi(MPI_Alltoallw(MPI_BOTTOM, send_counts.data(), zeros.data(), send_types.data(), MPI_BOTTOM,
                            receive_counts.data(), zeros.data(), receive_types.data(), comm),
              op_name);
    if (overlaps && is_scatter) make_copy_statement(copy, local_buffer, op_name).run(local);
  }

  /// Runs the checks that need no communication, and prepares the destination for writing.
  void check_and_begin_write(const View& local, const View& global, IntArrayRef global_sizes) const {
    const MpiCommunicator communicator(comm, op_name);
    check_root(root, communicator, op_name);
    if (communicator.rank == root && global.size_list() != global_sizes)
      throw_error(op_name, "expected the root's global tensor to have the concatenated shape ", global_sizes, ", got ",
                  global.size_list());
    if (is_scatter || communicator.rank == root) begin_write(is_scatter ? local : global, op_name);
  }

  /// Runs the transfer, where `global` is the concatenation of the ranks' local tensors along `dim`.
  void run_along_dim(const View& local, const View& global, Dim dim) const {
    const MpiCommunicator communicator(comm, op_name);
    MpiArgumentCheck argument_check(comm, op_name);
    int d = 0;
    Shape sizes = local.size_list();
    argument_check.verify([&] {
      sizes[d = resolve_existing_dim(local, dim, op_name)] = 0;
      argument_check.add(dtype, sizes), argument_check.add(d), argument_check.add(root);
    });
    std::vector<std::int64_t> ends(static_cast<std::size_t>(communicator.size) + 1);
    check_mpi(MPI_Allgather(local.sizes() + d, 1, MPI_INT64_T, &ends[1], 1, MPI_INT64_T, comm), op_name);
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    sizes[d] = ends.back();
    argument_check.verify([&] { check_and_begin_write(local, global, sizes); });
    run(local, global, [&](int rank) {
      Handle block(global);
      narrow_view(block, d, ends.data()[rank], ends.data()[rank + 1] - ends.data()[rank]);
      return block;
    });
  }
};

template <class Local, class Global>
MpiScatterGatherPlan make_scatter_gather_plan(MPI_Comm comm, int root, bool is_scatter) {
  static_assert(Local::scalar_type() == Global::scalar_type(),
                "tensor: the local and global tensors must have the same dtype.");
  return {comm, root, is_scatter, Local::scalar_type(), kCopy<Local>, is_scatter ? "mpi.scatter" : "mpi.gather"};
}

}  // namespace detail::inline TENSOR_ISA

namespace mpi::inline TENSOR_ISA {

/// Sends the elements of `x` in row-major index order, as the MPI type of its dtype, so MPI_Recv can receive them too.
template <TensorLike X>
void send(const X& x, int destination, int tag, MPI_Comm comm) {
  constexpr std::string_view kOpName = "mpi.send";
  const detail::Handle elements = detail::get_send_buffer(x, kOpName);
  detail::check_mpi(MPI_Send(MPI_BOTTOM, 1, detail::MpiMessage(elements, x.dtype(), kOpName), destination, tag, comm),
                    kOpName);
}

/// Receives into the view `x`, and returns the sender's rank. A message of another size throws, and stays queued.
/// Under MPI_THREAD_MULTIPLE, threads may receive with the same source and tag.
template <TensorLike X>
int recv(const X& x, int source, int tag, MPI_Comm comm) {
  using namespace detail;
  constexpr std::string_view kOpName = "mpi.recv";
  if (source == MPI_PROC_NULL) return source;
  begin_write(get_receive_buffer(x), kOpName);
  return receive_message(x.handle(), x.dtype(), source, tag, comm, kOpName);
}

/// Copies the root's `x` to `x` on every rank.
template <TensorLike X>
void broadcast(const X& x, int root, MPI_Comm comm) {
  using namespace detail;
  constexpr std::string_view kOpName = "mpi.broadcast";
  const MpiCommunicator communicator(comm, kOpName);
  MpiArgumentCheck argument_check(comm, kOpName);
  argument_check.add(x.dtype(), x.sizes()), argument_check.add(root);
  argument_check.verify([&] {
    check_root(root, communicator, kOpName);
    if (communicator.rank != root) begin_write(get_receive_buffer(x), kOpName);
  });
  check_mpi(MPI_Bcast(MPI_BOTTOM, 1, MpiMessage(x.handle(), x.dtype(), kOpName), root, comm), kOpName);
}

/// Splits the root's `global` along `dim` into each rank's `local`, in rank order. The sizes along `dim` may differ.
/// Only the root reads `global`.
template <TensorLike Local, TensorLike Global>
void scatter(const Local& local, const Global& global, int root, MPI_Comm comm, Dim dim = 0) {
  detail::make_scatter_gather_plan<Local, Global>(comm, root, true)
      .run_along_dim(detail::get_receive_buffer(local), detail::get_send_buffer(global, "mpi.scatter"), dim);
}

/// The inverse of `scatter`.
template <TensorLike Global, TensorLike Local>
void gather(const Global& global, const Local& local, int root, MPI_Comm comm, Dim dim = 0) {
  detail::make_scatter_gather_plan<Local, Global>(comm, root, false)
      .run_along_dim(detail::get_send_buffer(local, "mpi.gather"), detail::get_receive_buffer(global), dim);
}

}  // namespace mpi::inline TENSOR_ISA
}  // namespace tensor
