// The heat equation on the unit square, with zero boundary values.
#pragma once

#include <chrono>
#include <cmath>
#include <iostream>
#include <numbers>
#include <tensor/tensor.hpp>

namespace heat {

using namespace tensor;
using std::numbers::pi;

inline constexpr int kPoints = 257, kSteps = 4000;
inline constexpr double kSpacing = 1.0 / (kPoints - 1);
inline constexpr double kRate = 0.2;  // the time step over the squared spacing; stable up to 0.25

template <class Backend>
Tensor<double, Backend> make_sine_mode(Backend device) {
  const Tensor x = linspace(0, 1, kPoints, kFloat64, device);
  return sin(pi * x).unsqueeze(1) * sin(2 * pi * x);
}

/// Returns a view of the interior of `grid`, shifted by `row_shift` rows and `column_shift` columns.
template <class Backend>
auto get_interior(const Ref<double, Backend>& grid, int row_shift = 0, int column_shift = 0) {
  return grid.narrow(0, 1 + row_shift, grid.size(0) - 2).narrow(1, 1 + column_shift, grid.size(1) - 2);
}

/// Advances one time step in one pass, with no temporary. Afterwards `u` refers to the new values.
template <class Backend>
void step(Ref<double, Backend>& u, Ref<double, Backend>& next) {
  get_interior(next) = (1 - 4 * kRate) * get_interior(u) + kRate * (get_interior(u, -1) + get_interior(u, 1) +
                                                                    get_interior(u, 0, -1) + get_interior(u, 0, 1));
  swap(u, next);  // swaps the references, and copies no element
}

/// `=` on a Ref writes into its memory. `u` and `next` start as zeros; after an even step count, `u` holds the
/// solution.
template <class Backend>
bool solve(Ref<double, Backend> u, Ref<double, Backend> next) {
  constexpr double kEndTime = kSteps * kRate * kSpacing * kSpacing;
  const Tensor mode = make_sine_mode(u.device());
  get_interior(u) = get_interior(Ref(mode));

  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kSteps; ++i) step(u, next);
  const double peak = u[kPoints / 2][kPoints / 4].item();  // synchronizes with a GPU
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  // A sine mode keeps its shape and decays exponentially. The scheme's error is of the order of the squared spacing.
  const double decay = std::exp(-5 * pi * pi * kEndTime);
  const double error = amax(abs(u - decay * mode)).item();
  constexpr double kTolerance = 2 * kSpacing * kSpacing;

  std::cout << kSteps << " steps on " << kPoints << " x " << kPoints << " points in " << time.count() << " ms\n"
            << "peak " << peak << ", exactly " << decay << '\n'
            << "largest error " << error << ", allowed " << kTolerance << '\n';
  return error < kTolerance;
}

}  // namespace heat
