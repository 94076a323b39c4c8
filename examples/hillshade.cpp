// Shades an elevation grid as Matplotlib's LightSource().hillshade does by default.
//
//   hillshade in.npy out.npy    writes intensities from 0 to 1
//   hillshade in.npy out.pgm    writes an image
//   hillshade                   generates a terrain, prints the result and writes no file
//
// With --cuda, a GPU does the shading.
#include <chrono>
#include <iostream>
#include <numbers>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tensor/io.hpp>
#include <vector>

#include "options.hpp"
#include "picture.hpp"

using namespace tensor;

namespace {

// Double precision, because a slope is a small difference of large heights.
template <class Backend = Cpu>
using Grid = Tensor<double, Backend>;

// The derivative of `z` along `dim`, per cell: central differences in the interior and one-sided ones at the edges.
template <class Backend>
Grid<Backend> gradient(const Grid<Backend>& z, int dim) {
  Tensor slope = empty_like(z);
  slope.slice(dim, 1, -1) = (z.slice(dim, 2) - z.slice(dim, 0, -2)) * 0.5;
  slope.select(dim, 0) = z.select(dim, 1) - z.select(dim, 0);
  slope.select(dim, -1) = z.select(dim, -1) - z.select(dim, -2);
  return slope;
}

template <class Backend>
Grid<Backend> hillshade(const Grid<Backend>& z) {
  // The unit vector to a sun in the north-west, 45 degrees high. Row 0 is the northern edge.
  constexpr double kSunEast = -0.5, kSunSouth = -0.5, kSunUp = std::numbers::sqrt2 / 2;
  const Tensor south = gradient(z, 0), east = gradient(z, 1);

  // The cosine of the angle between the sun and the surface's normal, in one pass.
  Tensor shade = (kSunUp - kSunEast * east - kSunSouth * south) / sqrt(square(east) + square(south) + 1);

  // Stretch the contrast, unless the terrain is a plane or has NaN cells.
  const double min_shade = amin(shade).item(), range = amax(shade).item() - min_shade;
  if (range > 1e-6) return shade = (shade - min_shade) / range;
  return shade.clamp_(0, 1);
}

Grid<> make_terrain(int size) {
  const Tensor x = linspace(-3, 3, size, kFloat64), y = x.unsqueeze(1);
  return 300 * exp(-(square(x) + square(y)) / 2) + 12 * sin(5 * x + 2 * cos(3 * y)) * cos(4 * y);
}

Grid<> load_terrain(const std::string& path) {
  Tensor z = load_npy<double>(path);
  if (z.dim() == 2 && z.size(0) >= 2 && z.size(1) >= 2) return z;
  std::ostringstream message;
  message << "'" << path << "' has the shape " << z.sizes() << "; expected a 2-D grid of at least 2 by 2";
  throw std::runtime_error(message.str());
}

template <class Backend>
int run(const std::vector<std::string>& paths, Backend device) {
  const std::string output = paths.size() == 2 ? paths[1] : "";
  if (!paths.empty() && !output.ends_with(".npy") && !output.ends_with(".pgm")) {
    std::cerr << "usage: hillshade [--cuda] [in.npy out.npy]\n       hillshade [--cuda] in.npy out.pgm\n";
    return 2;
  }
  const Tensor z = (paths.empty() ? make_terrain(2048) : load_terrain(paths[0])).to(device);

  const auto start = std::chrono::steady_clock::now();
  const Tensor shade = hillshade(z).to(kCPU);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::cout << "shaded " << z.size(0) << " x " << z.size(1) << " cells in " << time.count() << " ms\n";

  if (output.ends_with(".pgm"))
    save_pgm(output, shade);
  else if (output.ends_with(".npy"))
    save_npy(output, shade);
  else
    std::cout << shade << "\nNo file was written. For an image of your own grid: hillshade in.npy out.pgm\n";
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> paths(argv + 1, argv + argc);
  return pop_flag(paths, "--cuda") ? run_on_cuda([&](auto device) { return run(paths, device); }) : run(paths, kCPU);
} catch (const std::exception& error) {
  std::cerr << "hillshade: " << error.what() << '\n';
  return 1;
}
