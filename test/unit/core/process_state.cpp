// Process-wide state across shared libraries, static destruction and fork.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <latch>
#include <tensor/fft.hpp>
#include <tensor/random.hpp>
#include <thread>

#include "support/tensors.hpp"

using namespace tensor;
using namespace support;

namespace {

float run_transform() { return abs(fft::rfft(ones({8}) + 0 * rand({8})))[0].item(); }

/// Constructed before the library's state, and so destroyed after it would be.
const struct UsesLibraryAtExit {
  ~UsesLibraryAtExit() {
    if (run_transform() != 8) _exit(1);
  }
} uses_library_at_exit;

}  // namespace

TEST_CASE("a library that is loaded with dlopen shares the generator, the caches and stored expressions") {
  void* const plugin = dlopen(std::getenv("TENSOR_TEST_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(plugin != nullptr);
  manual_seed(1);
  const float expected = rand({1}).item();
  manual_seed(1);
  CHECK(reinterpret_cast<float (*)()>(dlsym(plugin, "draw_number"))() == expected);

  CHECK(run_transform() == 8);
  CHECK(reinterpret_cast<std::size_t (*)()>(dlsym(plugin, "get_plan_count"))() > 0);

  const Tensor x = ones({3});
  const auto twice = x * 2;
  reinterpret_cast<void (*)(const Tensor<float>*)>(dlsym(plugin, "add_one"))(&x);
  CHECK(dlclose(plugin) == 0);
  CHECK(get_values(x) == Floats(3, 2));
  CHECK(get_values(twice) == Floats(3, 2));
}

#ifndef __SANITIZE_ADDRESS__  // whose allocator is not safe across such a fork, and keeps freed memory
TEST_CASE("a child that is forked while another thread runs ops can run them too") {
  CHECK(run_transform() == 8);
  const Tensor x = ones({3});
  const auto twice = x * 2;
  const std::jthread worker([&](const std::stop_token& token) {
    while (!token.stop_requested()) run_transform(), sum(x * 3);
  });
  for (int i = 0; i < 1000; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      x += 1;
      _exit(run_transform() == 8 && sum(twice).item() == 6 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    REQUIRE(status == 0);
  }
}

TEST_CASE("release_cached_memory returns the memory that idle threads have freed") {
  constexpr int kThreadCount = 8;
  std::latch idle(kThreadCount), measured(1);
  std::vector<std::jthread> workers;
  for (unsigned seed = 0; seed < kThreadCount; ++seed) {
    workers.emplace_back([&, seed] {
      Random random(seed);
      for (int i = 0; i < 150; ++i) {
        const Tensor x = empty({random.draw_below(16 << 20)}, kUInt8);
        std::memset(x.data_ptr(), 1, static_cast<std::size_t>(x.numel()));
      }
      idle.count_down();
      measured.wait();
    });
  }
  idle.wait();
  release_cached_memory();
  long page_count = 0, resident_page_count = 0;
  std::ifstream("/proc/self/statm") >> page_count >> resident_page_count;
  measured.count_down();
  CHECK(resident_page_count > 0);
  CHECK(resident_page_count * sysconf(_SC_PAGESIZE) < 250 << 20);
}
#endif
