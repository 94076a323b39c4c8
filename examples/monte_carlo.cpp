// Prices a European call option from pseudo-random and from Sobol samples, and compares with the Black-Scholes formula.
#include <cmath>
#include <print>
#include <tensor/random.hpp>

using namespace tensor;

namespace {

constexpr double kSpot = 100, kStrike = 105, kRate = 0.03, kVolatility = 0.25, kYears = 1;

double compute_black_scholes_price() {
  const double spread = kVolatility * std::sqrt(kYears);
  const double d = (std::log(kSpot / kStrike) + kRate * kYears) / spread + spread / 2;
  const auto normal_cdf = [](double z) { return std::erfc(-z / std::sqrt(2)) / 2; };
  return kSpot * normal_cdf(d) - kStrike * std::exp(-kRate * kYears) * normal_cdf(d - spread);
}

struct Estimate {
  double price, error;
};

/// The payoffs are never stored: the reduction computes them from the normal samples `z` in a single pass.
template <TensorLike Normal>
Estimate estimate_price(const Normal& z) {
  const auto at_expiry =
      kSpot * exp((kRate - kVolatility * kVolatility / 2) * kYears + kVolatility * std::sqrt(kYears) * z);
  const auto [standard_deviation, mean] = std_mean(relu(at_expiry - kStrike) * std::exp(-kRate * kYears));
  return {mean.item(), standard_deviation.item() / std::sqrt(static_cast<double>(z.numel()))};
}

}  // namespace

int main() {
  const double exact = compute_black_scholes_price();
  std::println("closed form {:.6f}\n\n{:>9} {:>14} {:>12} {:>14} {:>12}", exact, "draws", "pseudo-random", "off by",
               "Sobol", "off by");
  const Generator generator(2024);
  bool agrees = true;
  for (int log2_count = 10; log2_count <= 22; log2_count += 4) {
    const Estimate random = estimate_price(randn({1 << log2_count}, kFloat64, generator));
    // Offset by half the resolution so that no point is 0, whose normal quantile is infinite.
    const Estimate sobol =
        estimate_price(special::ndtri(SobolEngine(1, true, generator).draw_base2(log2_count, kFloat64) + 0x1p-31));
    std::println("{:9} {:14.6f} {:12.1e} {:14.6f} {:12.1e}", 1 << log2_count, random.price, random.price - exact,
                 sobol.price, sobol.price - exact);
    agrees =
        agrees && std::abs(random.price - exact) < 4 * random.error && std::abs(sobol.price - exact) < random.error / 2;
  }
  return agrees ? 0 : 1;
}
