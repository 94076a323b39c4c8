// Runs the threads of a launch. In a block with shared memory each thread is a fiber, so that it can yield at a
// barrier.
#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "emulator.hpp"

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = 128 << 10;

/// A stack and a resume point. swapcontext would make a system call at each barrier, so ucontext only starts a fiber.
struct Fiber {
  void* jump_buffer[5];
  const void* stack_bottom;
  std::size_t bytes;
};

Fiber scheduler;
std::vector<std::unique_ptr<Fiber>> fibers;
std::function<void(int)> task;
int current_thread = -1, finished_count = 0;

[[noreturn]] __attribute__((noinline, no_sanitize_address)) void resume(Fiber& fiber) {
  __builtin_longjmp(fiber.jump_buffer, 1);
}

__attribute__((noinline, no_sanitize_address)) void switch_to(Fiber& to, Fiber& from,
                                                              const ucontext_t* start = nullptr) {
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, to.stack_bottom, to.bytes);
  if (__builtin_setjmp(from.jump_buffer) == 0) start != nullptr ? void(setcontext(start)) : resume(to);
  __sanitizer_finish_switch_fiber(fake_stack, &from == &scheduler ? nullptr : &scheduler.stack_bottom,
                                  &from == &scheduler ? nullptr : &scheduler.bytes);
}

void run_fiber_loop() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack_bottom, &scheduler.bytes);
  for (Fiber& self = *fibers.back();; ++finished_count) {
    switch_to(scheduler, self);
    task(current_thread);
  }
}

void add_fiber() {
  static std::vector<std::vector<std::byte>> stacks;
  std::byte* const stack = stacks.emplace_back(kStackBytes).data();
  fibers.push_back(std::make_unique<Fiber>(Fiber{{}, stack, kStackBytes}));
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {stack, 0, kStackBytes};
  makecontext(&start, run_fiber_loop, 0);
  switch_to(*fibers.back(), scheduler, &start);
}

}  // namespace

void run_blocks(unsigned block_count, unsigned thread_count, int shared_bytes,
                const std::function<void(int, int, std::byte*)>& run) {
  static bool reverse_launch = false;
  reverse_launch = !reverse_launch;
  const auto get_scheduled_index = [](unsigned i, unsigned count, bool reversed) {
    return static_cast<int>(reversed ? count - 1 - i : i);
  };
  std::vector<std::byte> shared(static_cast<std::size_t>(shared_bytes));
  while (shared_bytes > 0 && fibers.size() < thread_count) add_fiber();
  for (unsigned b = 0; b < block_count; ++b) {
    const int block = get_scheduled_index(b, block_count, reverse_launch);
    if (shared_bytes == 0) {
      for (unsigned t = 0; t < thread_count; ++t)
        run(block, get_scheduled_index(t, thread_count, reverse_launch), nullptr);
      continue;
    }
    std::ranges::fill(shared, std::byte{0xf7});
    task = [&](int thread) { run(block, thread, shared.data()); };
    finished_count = 0;
    for (bool reversed = reverse_launch == (b % 2 == 0); finished_count == 0; reversed = !reversed) {
      for (unsigned t = 0; t < thread_count; ++t)
        switch_to(*fibers[static_cast<std::size_t>(current_thread = get_scheduled_index(t, thread_count, reversed))],
                  scheduler);
    }
    require(finished_count == static_cast<int>(thread_count), "all threads of a block reach each barrier");
    current_thread = -1;
  }
}

int get_thread_index() {
  require(current_thread >= 0, "only a body that declares shared memory has barriers");
  return current_thread;
}

void sync_block() { switch_to(scheduler, *fibers[static_cast<std::size_t>(get_thread_index())]); }

}  // namespace emulator
