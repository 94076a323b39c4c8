// Generator, the source of each random op's Philox state.
#pragma once

#include <sys/random.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "tensor/core/error.hpp"
#include "tensor/core/process_state.hpp"
#include "tensor/plan/random.hpp"

namespace tensor {

/// A seed and a call counter. Like a tensor, it is a handle: its copies share that state. Threads may use one
/// concurrently, and each call gets an independent random sequence.
class Generator {
 public:
  struct State {
    std::uint64_t seed, calls;
    bool operator==(const State&) const = default;
  };

  /// The default seed is that of a new PyTorch generator.
  explicit Generator(std::uint64_t seed = 67280421310721) : shared_(std::make_shared<Shared>(seed, 0)) {}

  const Generator& manual_seed(std::uint64_t seed) const { return set_state({seed, 0}); }
  /// Reseeds from the operating system's entropy source, and returns the seed.
  std::uint64_t seed() const {
    std::uint64_t new_seed = 0;
    if (getentropy(&new_seed, sizeof new_seed) != 0) detail::throw_error("seed", "getentropy() failed");
    return manual_seed(new_seed), new_seed;
  }
  std::uint64_t initial_seed() const { return shared_->seed; }

  State get_state() const { return {shared_->seed, shared_->calls}; }
  const Generator& set_state(State state) const {
    shared_->seed = state.seed;
    shared_->calls = state.calls;
    return *this;
  }
  /// Returns an independent generator with the same state.
  Generator clone() const { return Generator().set_state(get_state()); }

  /// Returns the state for one call, and atomically increments the call counter.
  State next() const { return {shared_->seed, shared_->calls++}; }

 private:
  struct Shared {
    Shared(std::uint64_t first_seed, std::uint64_t first_call) : seed(first_seed), calls(first_call) {}
    std::atomic<std::uint64_t> seed, calls;
  };
  std::shared_ptr<Shared> shared_;
};

namespace detail {

struct DefaultGenerator {
  static constexpr const char* kStateName = "default generator";
  Generator generator{Generator().seed()};
};

}  // namespace detail

/// The default argument of the random ops. It is seeded from the operating system until `manual_seed` is called.
inline const Generator& default_generator() { return detail::get_process_state<detail::DefaultGenerator>().generator; }

inline const Generator& manual_seed(std::uint64_t seed) { return default_generator().manual_seed(seed); }

namespace detail::inline TENSOR_ISA {

inline PhiloxState reserve_philox_state(const Generator& generator) {
  const auto [seed, call] = generator.next();
  return {seed, call};
}

}  // namespace detail::inline TENSOR_ISA
}  // namespace tensor
