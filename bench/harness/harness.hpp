// The timing harness of the C++ workers. A worker is a program that serves the commands listed in worker.py.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

// Wraps the additional variants of a statement. The compile-time comparison omits them, so that each library's file has
// one variant of each statement.
#ifdef BENCH_SINGLE_VARIANT
#define EXTRA_VARIANT(...)
#else
#define EXTRA_VARIANT(...) __VA_ARGS__
#endif

namespace bench {

/// The type of the twelve statements' operands.
#ifdef BENCH_FLOAT64
using Real = double;
#else
using Real = float;
#endif

/// Set by a worker whose calls are asynchronous, to wait for their completion.
inline void (*wait_for_device)() = nullptr;

/// The inputs and the variants of one statement at one size.
class BenchmarkContext {
 public:
  BenchmarkContext(std::string name, std::int64_t size, std::string inputs)
      : statement(std::move(name)), n(size), inputs_(std::move(inputs)) {}

  /// Reads the first `count` values of the next input file into `data`. Every worker reads the same files.
  void read_operand(float* data, std::int64_t count);
  void read_operand(double* data, std::int64_t count);

  /// Registers a variant: one way to write the statement.
  template <class Body>
  void add_variant(const char* name, Body body) {
    variants_.push_back({name, [body](std::int64_t call_count) {
                           for (; call_count > 0; --call_count) {
                             body();
                             asm volatile("" ::: "memory");  // Prevents eliminating or hoisting `body`.
                           }
                         }});
  }

  /// Serves the driver's commands on the variants until `end`. `result` returns a pointer to the `count` current
  /// results.
  void serve_floats(const std::function<const float*()>& result, std::int64_t count);
  void serve_doubles(const std::function<const double*()>& result, std::int64_t count);
  void serve_reals(const auto& result, std::int64_t count) {
    if constexpr (sizeof(*result()) == sizeof(double))
      serve_doubles(result, count);
    else
      serve_floats(result, count);
  }

  const std::string statement;
  const std::int64_t n;

 private:
  struct Variant {
    const char* name;
    std::function<void(std::int64_t)> repeat;
  };

  std::string inputs_;
  int operands_read_ = 0;
  std::vector<Variant> variants_;
};

/// `run` creates the operands, registers the variants and serves the driver's commands.
struct Statement {
  const char* name;
  void (*run)(BenchmarkContext&);
};

/// The main loop of a worker: for each `begin` command, runs the statement that it names.
int run_worker_loop(const std::function<void(const std::string& statement, BenchmarkContext& context)>& run);
int run_worker_loop(std::span<const Statement> statements);

}  // namespace bench
