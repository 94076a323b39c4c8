// A table of statements, each in C++, PyTorch and NumPy. With `--list`, a worker prints each one's name, family and two
// Python sources, which from_python.py runs. In those, `;` separates the allocating variant from the one that writes
// `o`.
#pragma once

#include <iostream>
#include <map>
#include <string>
#include <tensor/tensor.hpp>

#include "harness/harness.hpp"

namespace table {

using namespace tensor;

/// As in from_python.py.
struct Operands {
  std::int64_t n;
  Tensor<float> a, b, v, p, c, image, planes, edges;
  Tensor<std::int64_t> i, j, k, rows;
  Tensor<bool> m, few, lines;

  explicit Operands(bench::BenchmarkContext& context) : n(context.n) {
    const auto load_grid = [&] {
      const Tensor numbers = empty({n, n});
      context.read_operand(numbers.data_ptr(), n * n);
      return numbers;
    };
    a = load_grid();
    b = load_grid();
    const Tensor<double> uniform = (load_grid().to(kFloat64) - 0.5) * 0.999;
    v = a.flatten();
    edges = linspace(0.5, 1.5, n);
    p = a.view({-1, 3});
    c = a.view({n / 6, 6, n});
    image = a.view({n, -1, 3});
    planes = a.view({3, n / 3, n});
    j = (uniform * n).to(kInt64);
    i = j[0].clone();
    k = (uniform.flatten() * (n * n)).to(kInt64);
    rows = (uniform.flatten().slice(0, 0, p.size(0)) * p.size(0)).to(kInt64);
    m = b > 1;
    few = b > 1.49;
    lines = m[0].clone();
  }
};

struct Case {
  const char *family, *torch, *numpy;
  void (*run)(bench::BenchmarkContext&);
};

inline std::map<std::string, Case> cases;
/// The family of the statements that are added next.
inline const char* family = "";

template <class Compute, class... ComputeInto>
void run_case(bench::BenchmarkContext& context, const Compute& compute, const ComputeInto&... compute_into) {
  Tensor<float> float_result;
  auto out = contiguous(clone(compute()));
  bool writes_out = false;
  context.add_variant("new", [&] { writes_out = false, compute(); });
  (context.add_variant("out", [&] { writes_out = true, compute_into(out); }), ...);
  context.serve_floats(
      [&] {
        return (float_result = clone((writes_out ? out : compute()).to(kFloat32), MemoryFormat::Contiguous)).data_ptr();
      },
      out.numel());
}

#define INTO(...) , [&](auto& o) { __VA_ARGS__; }
#define OPERANDS(source)                                                                                           \
  const Operands operands(source);                                                                                 \
  [[maybe_unused]] const auto &a = operands.a, &b = operands.b, &v = operands.v, &p = operands.p, &c = operands.c, \
                              &image = operands.image, &planes = operands.planes, &edges = operands.edges;         \
  [[maybe_unused]] const auto &i = operands.i, &j = operands.j, &k = operands.k, &rows = operands.rows;            \
  [[maybe_unused]] const auto &m = operands.m, &few = operands.few, &lines = operands.lines;                       \
  [[maybe_unused]] const std::int64_t n = operands.n
#define ADD(name, torch, numpy, expression, ...)                              \
  cases[name] = {family, torch, numpy, [](bench::BenchmarkContext& context) { \
                   OPERANDS(context);                                         \
                   run_case(context, [&] { return expression; } __VA_ARGS__); \
                 }}

/// The body of main: prints the statements if `list_only` is true, and otherwise serves the driver.
inline int run_main(bool list_only) {
  if (!list_only)
    return bench::run_worker_loop(
        [](const std::string& name, bench::BenchmarkContext& context) { cases.at(name).run(context); });
  for (const auto& [name, benchmark_case] : cases)
    std::cout << name << '\t' << benchmark_case.family << '\t' << benchmark_case.torch << '\t' << benchmark_case.numpy
              << '\n';
  return 0;
}

}  // namespace table
