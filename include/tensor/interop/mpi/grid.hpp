// A Cartesian grid that is partitioned into one block per rank, with halos.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tensor/interop/mpi/transfer.hpp"

namespace tensor::mpi {

struct GridOptions {
  /// The number of ghost cells on each side of each dimension.
  std::int64_t halo = 1;
  /// The dimensions with periodic boundaries.
  std::vector<int> periodic{};
  /// The number of blocks along each dimension. MPI chooses those that are 0, and all of them if this is empty.
  std::vector<int> blocks{};
};

inline namespace TENSOR_ISA {

/// Partitions a tensor's leading dimensions; the others are not split. The constructor, `exchange`, `scatter` and
/// `gather` are collective. Messages use a private communicator, so they never match the application's receives.
class Grid {
 public:
  Grid(const Shape& sizes, MPI_Comm comm, const GridOptions& options = {})
      : sizes_(sizes), halo_(options.halo), blocks_(options.blocks) {
    using namespace detail;
    constexpr std::string_view kOpName = "mpi.Grid";
    const MpiCommunicator communicator(comm, kOpName);
    std::vector<int> is_periodic(sizes.size());
    MpiArgumentCheck argument_check(comm, kOpName);
    argument_check.verify([&] {
      if (sizes.empty()) throw_error(kOpName, "expected sizes to have at least 1 dimension, got 0");
      if (halo_ < 0) throw_error(kOpName, "expected halo >= 0, got ", halo_);
      for (const int dim : options.periodic) is_periodic.data()[Dim(dim).resolve(get_dim_count(), kOpName)] = 1;
      choose_blocks(communicator.size, kOpName);
      argument_check.add(kInt64, sizes), argument_check.add(kInt64, Shape(blocks_)),
          argument_check.add(kBool, Shape(is_periodic)), argument_check.add(halo_);
    });
    rank_ = communicator.rank;
    check_mpi(MPI_Cart_create(comm, get_dim_count(), blocks_.data(), is_periodic.data(), 0, comm_.get()), kOpName);
  }

  /// The grid index of the first cell of this rank's block, and the block's sizes without and with the halos.
  Shape start() const { return get_block_start(rank_, 0); }
  Shape sizes() const { return get_block_sizes(rank_, 0); }
  Shape padded_sizes() const { return get_block_sizes(rank_, halo_); }

  /// Returns this rank's block of `global`, a tensor that covers the grid.
  template <MaterializedTensor X>
  auto block(const X& global) const {
    check_sizes(global.handle(), sizes_, "mpi.Grid.block");
    return detail::make_view(global, "mpi.Grid.block", [&](detail::View& view) { narrow_to_block(view, rank_); });
  }

  /// Returns a view of `padded` without its halos, offset by `shift` cells along the leading dimensions, for a stencil.
  template <MaterializedTensor X>
  auto interior(const X& padded, const Shape& shift = {}) const {
    constexpr std::string_view kOpName = "mpi.Grid.interior";
    check_sizes(padded.handle(), padded_sizes(), kOpName);
    return detail::make_view(padded, kOpName, [&](detail::View& view) {
      for (int d = 0; d < detail::max_int64(get_dim_count(), std::ssize(shift)); ++d) {
        const std::int64_t offset = d < std::ssize(shift) ? shift[d] : 0;
        if (d >= get_dim_count())
          detail::throw_error(kOpName, "expected shift to have at most ", get_dim_count(), " entries, got ", shift);
        if (offset < -halo_ || offset > halo_)
          detail::throw_error(kOpName, "expected abs(shift[", d, "]) <= halo = ", halo_, ", got shift ", shift);
        detail::narrow_view(view, d, halo_ + offset, view.sizes()[d] - 2 * halo_);
      }
    });
  }

  /// Fills the halos of `padded`, including corners, from the neighboring ranks. Halos outside the grid keep their
  /// boundary values, which neighbors along the boundary exchange in the same way. It blocks only on neighbors.
  template <TensorLike X>
  void exchange(const X& padded) const {
    using namespace detail;
    constexpr std::string_view kOpName = "mpi.Grid.exchange";
    check_sizes(get_receive_buffer(padded), padded_sizes(), kOpName);
    begin_write(padded.handle(), kOpName);
    // Each dimension's slabs include the halos of the preceding dimensions, which propagates the corners.
    for (int d = 0; d < get_dim_count(); ++d) {
      const auto make_slab_message = [&](std::int64_t first) {
        return MpiMessage(padded.narrow(d, first, halo_).handle(), padded.dtype(), kOpName);
      };
      const auto exchange_in_direction = [&](int direction, std::int64_t send_start, std::int64_t receive_start) {
        int source = 0, destination = 0;
        MPI_Status status;
        check_mpi(MPI_Cart_shift(*comm_, d, direction, &source, &destination), kOpName);
        check_mpi(MPI_Sendrecv(MPI_BOTTOM, 1, make_slab_message(send_start), destination, 0, MPI_BOTTOM, 1,
                               make_slab_message(receive_start), source, 0, *comm_, &status),
                  kOpName);
        if (source != MPI_PROC_NULL)
          check_received(status, padded.narrow(d, receive_start, halo_).handle(), padded.dtype(), kOpName);
      };
      const std::int64_t end = padded.size(d) - halo_;
      exchange_in_direction(1, end - halo_, 0);
      exchange_in_direction(-1, halo_, end);
    }
  }

  /// Copies each rank's block of the root's `global` to its `local`, which has no halos. Only the root reads `global`.
  template <TensorLike Local, TensorLike Global>
  void scatter(const Local& local, const Global& global, int root) const {
    run_scatter_gather(detail::make_scatter_gather_plan<Local, Global>(*comm_, root, true),
                       detail::get_receive_buffer(local), detail::get_send_buffer(global, "mpi.scatter"));
  }

  template <TensorLike Global, TensorLike Local>
  void gather(const Global& global, const Local& local, int root) const {
    run_scatter_gather(detail::make_scatter_gather_plan<Local, Global>(*comm_, root, false),
                       detail::get_send_buffer(local, "mpi.gather"), detail::get_receive_buffer(global));
  }

 private:
  int get_dim_count() const { return static_cast<int>(sizes_.size()); }

  void choose_blocks(int rank_count, std::string_view op_name) {
    if (blocks_.empty()) blocks_.resize(sizes_.size());
    std::int64_t fixed_block_count = 1;
    bool has_free_dimension = false;
    for (const int count : blocks_)
      fixed_block_count =
          detail::min_int64(count < 0 ? INT32_MAX : fixed_block_count * detail::max_int64(count, 1), INT32_MAX),
      has_free_dimension |= count == 0;
    if (blocks_.size() != sizes_.size())
      detail::throw_error(op_name, "expected blocks to have ", sizes_.size(), " entries, got ", blocks_);
    if (has_free_dimension ? rank_count % fixed_block_count != 0 : rank_count != fixed_block_count)
      detail::throw_error(op_name, "cannot split sizes ", sizes_, " into blocks ", blocks_, " for ", rank_count,
                          " ranks");
    detail::check_mpi(MPI_Dims_create(rank_count, get_dim_count(), blocks_.data()), op_name);
    for (int d = 0; d < get_dim_count(); ++d) {
      if (sizes_[d] / blocks_.data()[d] < detail::max_int64(halo_, 1))
        detail::throw_error(op_name,
                            "expected each block size to be at least max(halo, 1) = ", detail::max_int64(halo_, 1),
                            ", got sizes ", sizes_, " with blocks ", blocks_);
    }
  }

  /// Returns the first cell of the block of `rank`. With `block_offset` = 1, that of the next block in every dimension.
  Shape get_block_start(int rank, int block_offset) const {
    Shape cell = sizes_;
    for (int d = get_dim_count() - 1; d >= 0; --d) {
      const int count = blocks_.data()[d], block_index = rank % count + block_offset;
      cell[d] = sizes_[d] / count * block_index + detail::min_int64(block_index, sizes_[d] % count);
      rank /= count;
    }
    return cell;
  }

  Shape get_block_sizes(int rank, std::int64_t halo) const {
    const Shape first = get_block_start(rank, 0);
    Shape sizes = get_block_start(rank, 1);
    for (int d = 0; d < get_dim_count(); ++d) sizes[d] += 2 * halo - first[d];
    return sizes;
  }

  void narrow_to_block(detail::View& view, int rank) const {
    const Shape first = get_block_start(rank, 0), sizes = get_block_sizes(rank, 0);
    for (int d = 0; d < get_dim_count(); ++d) detail::narrow_view(view, d, first[d], sizes[d]);
  }

  static void check_sizes(const detail::View& view, const Shape& leading_sizes, std::string_view op_name) {
    if (view.rank < std::ssize(leading_sizes) ||
        detail::IntArrayRef(view.sizes(), leading_sizes.size()) != leading_sizes)
      detail::throw_error(op_name, "expected a shape that starts with ", leading_sizes, ", got ", view.size_list());
  }

  void run_scatter_gather(const detail::MpiScatterGatherPlan& plan, const detail::View& local,
                          const detail::View& global) const {
    detail::MpiArgumentCheck argument_check(plan.comm, plan.op_name);
    argument_check.verify([&] {
      check_sizes(local, sizes(), plan.op_name);
      Shape global_sizes = local.size_list();
      for (int d = 0; d < get_dim_count(); ++d) global_sizes[d] = sizes_[d];
      argument_check.add(plan.dtype, global_sizes), argument_check.add(plan.root);
      plan.check_and_begin_write(local, global, global_sizes);
    });
    plan.run(local, global, [&](int rank) {
      detail::Handle block(global);
      narrow_to_block(block, rank);
      return block;
    });
  }

  /// A Grid may outlive MPI_Finalize, for example as a local variable of main.
  static void free_communicator(MPI_Comm* comm) {
    int is_finalized = 0;
    MPI_Finalized(&is_finalized);
    if (is_finalized == 0 && *comm != MPI_COMM_NULL) MPI_Comm_free(comm);
    delete comm;
  }

  Shape sizes_;
  std::int64_t halo_;
  std::vector<int> blocks_;
  int rank_ = 0;
  std::shared_ptr<MPI_Comm> comm_{new MPI_Comm(MPI_COMM_NULL), free_communicator};
};

}  // namespace TENSOR_ISA
}  // namespace tensor::mpi
