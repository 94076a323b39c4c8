#include "harness/harness.hpp"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>

namespace bench {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::streamsize get_byte_count(std::int64_t float_count) {
  return float_count * static_cast<std::streamsize>(sizeof(float));
}

/// Returns the median seconds per call over about `budget_seconds` seconds, in batches long enough to amortize the
/// clock reads.
double measure_median_seconds(const std::function<void(std::int64_t)>& repeat, double budget_seconds) {
  const double min_batch_seconds = wait_for_device != nullptr ? 2e-3 : 200e-6;
  std::vector<double> samples;
  std::int64_t call_count = 1;
  for (const auto start = Clock::now(); samples.empty() || seconds_since(start) < budget_seconds;) {
    const auto batch_start = Clock::now();
    repeat(call_count);
    if (wait_for_device != nullptr) wait_for_device();
    const double elapsed = seconds_since(batch_start);
    if (elapsed < min_batch_seconds) {
      call_count *= 2;
      samples.clear();
    } else {
      samples.push_back(elapsed / static_cast<double>(call_count));
    }
  }
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

}  // namespace

void BenchmarkContext::read_operand(float* data, std::int64_t count) {
  const std::string path = inputs_ + "/" + std::to_string(operands_read_++);
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(data), get_byte_count(count))) {
    throw std::runtime_error("cannot read " + path);
  }
}

void BenchmarkContext::read_operand(double* data, std::int64_t count) {
  std::vector<float> numbers(static_cast<std::size_t>(count));
  read_operand(numbers.data(), count);
  std::ranges::copy(numbers, data);
}

void BenchmarkContext::serve_doubles(const std::function<const double*()>& result, std::int64_t count) {
  std::vector<float> numbers(static_cast<std::size_t>(count));
  serve_floats(
      [&] {
        const double* const first = result();
        std::transform(first, first + count, numbers.begin(), [](double x) { return static_cast<float>(x); });
        return numbers.data();
      },
      count);
}

void BenchmarkContext::serve_floats(const std::function<const float*()>& result, std::int64_t count) {
  for (const Variant& variant : variants_) std::cout << variant.name << ' ';
  std::cout << '\n' << std::flush;

  for (std::string command; std::cin >> command && command != "end";) {
    std::size_t index = 0;
    std::cin >> index;
    const auto& repeat = variants_.at(index).repeat;
    if (command == "time") {
      double budget_seconds = 0;
      std::cin >> budget_seconds;
      std::cout << measure_median_seconds(repeat, budget_seconds);
    } else {
      std::string path;
      std::cin >> std::quoted(path);
      repeat(1);
      std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
      if (!file.write(reinterpret_cast<const char*>(result()), get_byte_count(count))) {
        throw std::runtime_error("cannot write " + path);
      }
      std::cout << count;
    }
    std::cout << '\n' << std::flush;
  }
}

int run_worker_loop(const std::function<void(const std::string& statement, BenchmarkContext& context)>& run) {
  std::string command, name, inputs;
  for (std::int64_t n = 0; std::cin >> command >> name >> n >> std::quoted(inputs);) {
    BenchmarkContext context(name, n, inputs);
    run(name, context);
    std::cout << '\n' << std::flush;
  }
  return 0;
}

int run_worker_loop(std::span<const Statement> statements) {
  return run_worker_loop([&](const std::string& name, BenchmarkContext& context) {
    const auto statement = std::ranges::find(statements, name, &Statement::name);
    if (statement == statements.end()) throw std::runtime_error("no statement named " + name);
    statement->run(context);
  });
}

}  // namespace bench
