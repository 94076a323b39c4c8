#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

TEST_CASE("threads may write disjoint slices of one tensor") {
  const Tensor x = zeros({5, 1000});
  const auto shared = x[4] + 1;
  {
    std::vector<std::jthread> workers;
    for (int row = 0; row < 4; ++row) {
      workers.emplace_back([&x, row] {
        for (int i = 0; i < 2000; ++i) {
          const auto next = x[row] + 1;
          x[row] = next;
        }
      });
    }
  }
  std::jthread([&] { x[0] += shared; }).join();
  CHECK(get_values(amin(x, 1)) == Floats{2001, 2000, 2000, 2000, 0});
  CHECK(get_values(shared)[0] == 1);
}

TEST_CASE("statements inside a user's parallel region") {
  const Tensor x = ones({4, 100'000});
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int row = 0; row < 4; ++row) x[row] *= sum(x[row]) + row;
  CHECK(get_values(amax(x, 1)) == Floats{100'000, 100'001, 100'002, 100'003});
}

TEST_CASE("an exception from a worker reaches the caller") {
  const auto throw_if_large = [](auto u) { return lane::any(u > 900'000) ? throw std::range_error("large") : u; };
  CHECK_THROWS_AS(Tensor(elementwise(throw_if_large, arange(1'000'000))), std::range_error);
}

TEST_CASE("an exception from a kernel leaves the operands unchanged") {
  const auto throw_if_large = [](auto u) { return lane::any(u > 900'000) ? throw std::range_error("large") : u + 1; };
  Tensor x = arange(1'000'000);
  CHECK_THROWS_AS(x = elementwise(throw_if_large, x), std::range_error);
  CHECK_THROWS_AS(x += elementwise(throw_if_large, x), std::range_error);
  CHECK(equal(x, arange(1'000'000)));
}

TEST_CASE("a forked child does not wait for its parent's threads") {
  const ScopedThreadCount threads(2);
  const Tensor x = ones({1'000'000});
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(sum(x * 2).item() == 2e6 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
