// Runs on any number of ranks. The cases tagged [.large] need two, and 5 GB.
#include <atomic>
#include <cmath>
#include <functional>
#include <tensor/interop/mpi.hpp>
#include <thread>

#include <catch2/catch_session.hpp>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;
using mpi::ReduceOp;

namespace {

int rank = 0, rank_count = 0, thread_support = 0;
MPI_Comm world;

/// If set, is called once after the next MPI_Probe or MPI_Iprobe, in the role of a thread that receives at that moment.
std::function<void()> after_probe, after_iprobe;

/// Returns a copy of `x` in a random layout, which differs between ranks.
template <class X>
auto copy_to_random_layout(const X& x, Random& rank_random) {
  return copy_(rank_random.draw_strided<typename X::value_type>(x.sizes().vec()), x);
}

}  // namespace

// MPI's profiling interface lets a program replace these.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  const int error_code = PMPI_Probe(source, tag, comm, status);
  if (after_probe) std::exchange(after_probe, nullptr)();
  return error_code;
}

extern "C" int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  const int error_code = PMPI_Iprobe(source, tag, comm, flag, status);
  if (after_iprobe) std::exchange(after_iprobe, nullptr)();
  return error_code;
}
// NOLINTEND(readability-identifier-naming)

TEST_CASE("send, recv and broadcast accept any strides") {
  Random shared_random(1), rank_random(static_cast<unsigned>(10 + rank));
  for (int trial = 0; trial < 60; ++trial) {
    const Tensor x = shared_random.draw_strided<std::complex<float>>(shared_random.draw_shape(3000));
    const Tensor actual = copy_to_random_layout(x * 0, rank_random);
    if (rank == 0) copy_(actual, x);
    if (rank > 0) CHECK(mpi::recv(actual, MPI_ANY_SOURCE, trial, world) == rank - 1);
    if (rank + 1 < rank_count) mpi::send(actual, rank + 1, trial, world);
    CHECK(get_values(actual) == get_values(x));

    actual.mul_(rank + 1);
    mpi::broadcast(actual, rank_count - 1, world);
    CHECK(get_values(actual) == get_values(x * rank_count));
  }
}

TEST_CASE("a message of the wrong size stays queued, and MPI_Recv can read it") {
  if (rank_count == 1) return;
  if (rank == 0) mpi::send(arange(3.F).expand({2, 3}).t() + 1, 1, 0, world);
  if (rank != 1) return;
  CHECK_ERROR(mpi::recv(empty({5}), 0, 0, world), "sent 24 bytes");
  Floats actual(6);
  MPI_Recv(actual.data(), 6, MPI_FLOAT, 0, 0, world, MPI_STATUS_IGNORE);
  CHECK(actual == Floats{1, 1, 2, 2, 3, 3});
}

TEST_CASE("recv checks the message that it receives, even if another receive takes the one that it probed") {
  if (rank_count == 1) return;
  constexpr int kTag = 1;
  if (rank == 0) {
    for (const int size : {4, 2, 4, 2, 4}) mpi::send(full({size}, size, kFloat32), 1, kTag, world);
  }
  if (rank != 1) return;
  const Tensor x = zeros({4}), other = zeros({4});
  after_probe = [&] { mpi::recv(other, 0, kTag, world); };
  CHECK_ERROR(mpi::recv(x, 0, kTag, world), "sent 8 bytes");
  CHECK(mpi::recv(empty({2}), 0, kTag, world) == 0);

  after_iprobe = [&] {
    MPI_Recv(other.data_ptr(), 4, MPI_FLOAT, 0, kTag, world, MPI_STATUS_IGNORE);
    PMPI_Probe(0, kTag, world, MPI_STATUS_IGNORE);
  };
  CHECK_ERROR(mpi::recv(x, 0, kTag, world), "the message is discarded");
  CHECK(get_values(x) == Floats(4, 0));
  mpi::recv(x, 0, kTag, world);
  CHECK(get_values(x) == Floats(4, 4));
}

TEST_CASE("threads that receive with one tag each get complete messages") {
  REQUIRE(thread_support == MPI_THREAD_MULTIPLE);
  constexpr int kTag = 2, kMessagesPerSender = 40, kSize = 3000;
  MPI_Barrier(world);
  if (rank > 0) {
    for (int i = 0; i < kMessagesPerSender; ++i)
      mpi::send(full({kSize}, rank * kMessagesPerSender + i, kFloat32), 0, kTag, world);
    return;
  }
  std::vector<std::atomic<int>> receive_counts(static_cast<std::size_t>(rank_count) * kMessagesPerSender);
  const auto receive_half = [&] {
    for (int i = 0; i < (rank_count - 1) * kMessagesPerSender / 2; ++i) {
      const Tensor x = zeros({kSize});
      const int sender = mpi::recv(x, MPI_ANY_SOURCE, kTag, world), id = static_cast<int>(x(0));
      if (id / kMessagesPerSender == sender && get_values(x) == Floats(kSize, x(0)))
        ++receive_counts[static_cast<std::size_t>(id)];
    }
  };
  std::thread other_thread(receive_half);
  receive_half();
  other_thread.join();
  CHECK(std::count(receive_counts.begin(), receive_counts.end(), 1) == (rank_count - 1) * kMessagesPerSender);
}

TEST_CASE("scatter and gather accept unequal local sizes") {
  Random rank_random(static_cast<unsigned>(rank));
  const int total = rank_count * (rank_count - 1) / 2, root = rank_count / 2;
  const Tensor global = arange(3 * total).view({3, total}), local = rank_random.draw_strided<std::int64_t>({3, rank});
  mpi::scatter(local, rank == root ? copy_to_random_layout(global, rank_random) : Tensor<std::int64_t>(), root, world,
               1);
  CHECK(get_values(local) == get_values(global.narrow(1, rank * (rank - 1) / 2, rank)));
  const Tensor gathered = copy_to_random_layout(global * 0, rank_random);
  mpi::gather(gathered, -local, root, world, -1);
  if (rank == root) CHECK(get_values(gathered) == get_values(-global));

  const Tensor aliased = arange(rank_count);
  mpi::gather(aliased, aliased.slice(0, -1), 0, world);
  if (rank == 0) CHECK(get_values(aliased) == Sizes(static_cast<std::size_t>(rank_count), rank_count - 1));
}

TEST_CASE("all_reduce") {
  Random rank_random(static_cast<unsigned>(rank));
  const Tensor x = arange(12.F).view({3, 4});
  const auto reduce_copy = [&](const auto& input, ReduceOp op) {
    const Tensor result = copy_to_random_layout(input, rank_random);
    mpi::all_reduce(result, op, world);
    return get_values(result.to(kFloat32));
  };
  CHECK(reduce_copy(x * (rank + 1), ReduceOp::Sum) == get_values(x * (rank_count * (rank_count + 1) / 2)));
  CHECK(reduce_copy((x + 2 * rank).to(kBFloat16), ReduceOp::Avg) == get_values(x + (rank_count - 1)));
  CHECK(reduce_copy(full({2}, 2), ReduceOp::Product) == Floats(2, std::ldexp(1.F, rank_count)));
  CHECK(reduce_copy(x - rank, ReduceOp::Min) == get_values(x - (rank_count - 1)));
  CHECK(reduce_copy(x == rank, ReduceOp::Sum) == get_values((x < rank_count).to(kFloat32)));
  CHECK(std::isnan(reduce_copy(full({1}, rank == rank_count / 2 ? NAN : 1.F), ReduceOp::Max)[0]));

  for (const std::int64_t bucket_bytes : {0, 100, 1 << 20}) {
    std::vector<Tensor<float>> gradients;
    for (const int size : {3, 0, 40, 5, 7})
      gradients.push_back(copy_to_random_layout(arange(size * 2, kFloat32).view({2, size}) + rank, rank_random));
    mpi::all_reduce(gradients, ReduceOp::Max, world, bucket_bytes);
    for (const auto& g : gradients) CHECK(get_values(g) == get_values(arange(g.numel(), kFloat32) + (rank_count - 1)));
  }
}

TEST_CASE("an invalid argument on one rank throws on all ranks") {
  CHECK_ERROR(mpi::all_reduce(ones({1}).expand({rank == 0 ? 2 : 1}), ReduceOp::Sum, world),
              rank == 0 ? "share memory" : "another rank");
  CHECK_ERROR(mpi::gather(empty({0}), ones({1}), 0, world), rank == 0 ? "the concatenated shape" : "another rank");
  CHECK_ERROR(mpi::broadcast(ones({2}), rank_count, world), "expected root in");
  if (rank_count > 1) CHECK_ERROR(mpi::broadcast(ones({rank == 0 ? 2 : 3}), 0, world), "disagree");
  if (const Tensor local = ones({1}), global = ones({rank_count}); rank_count > 1)
    CHECK_ERROR(rank == 0 ? mpi::scatter(local, global, 0, world) : mpi::gather(global, local, 0, world), "disagree");
  CHECK_ERROR(mpi::Grid({8}, world, {.halo = 9}), "at least max(halo, 1) = 9");
  CHECK_ERROR(mpi::Grid({8, 8}, world, {.blocks = {5, 0}}), "cannot split");
}

TEST_CASE("exchange fills the halos from the neighbors, including corners") {
  constexpr int kRows = 9, kColumns = 11, kHalo = 2;
  const mpi::Grid grid({kRows, kColumns}, world, {.halo = kHalo, .periodic = {1}});
  const Tensor global = arange(kRows * kColumns * 2).view({kRows, kColumns, 2});
  Shape sizes = grid.padded_sizes();
  sizes.push_back(2);
  const Tensor padded = full(sizes, -1);
  grid.scatter(grid.interior(padded), global, 0);
  CHECK(equal(grid.interior(padded), grid.block(global)));
  grid.exchange(padded);
  for (std::int64_t i = 0; i < padded.size(0); ++i) {
    for (std::int64_t j = 0; j < padded.size(1); ++j) {
      const std::int64_t row = grid.start()[0] + i - kHalo,
                         column = (grid.start()[1] + j - kHalo + kColumns) % kColumns;
      CHECK(padded(i, j, 1) == (row < 0 || row >= kRows ? -1 : global(row, column, 1)));
    }
  }
  const Tensor shifted = zeros_like(global);
  grid.gather(shifted, grid.interior(padded, {0, 2}), 0);
  if (rank == 0) CHECK(equal(shifted, roll(global, {-2}, {1})));
}

TEST_CASE("element counts above 2^31", "[.large]") {
  constexpr std::int64_t kCount = (std::int64_t{1} << 31) + 5;
  const Tensor x = full({kCount}, rank + 1, kUInt8);
  x[-1] = 10 * (rank + 1);
  mpi::all_reduce(x, ReduceOp::Sum, world);
  CHECK((x(0) == 3 && x(-2) == 3 && x(-1) == 30));
  x.mul_(rank);
  mpi::broadcast(x, 1, world);
  CHECK(sum(x).item() == 3 * kCount + 27);
  x.mul_(rank);
  if (rank == 1) mpi::send(x, 0, 0, world);
  if (rank == 0) mpi::recv(x, 1, 0, world);
  CHECK((sum(x).item() == 3 * kCount + 27 && x(-1) == 30));
}

int main(int argc, char** argv) {
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &thread_support);
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &rank_count);
  Catch::Session session;
  session.configData().runOrder = Catch::TestRunOrder::Declared;  // the same on every rank
  const int status = session.run(argc, argv);
  MPI_Finalize();
  return status;
}
