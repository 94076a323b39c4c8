// Fourier transforms, compared with the DFT's definition in long double.
#include <cmath>
#include <numbers>
#include <tensor/fft.hpp>
#include <thread>

#include "support/linalg.hpp"

#include <catch2/catch_template_test_macros.hpp>

using namespace tensor;
using namespace support;

namespace {

/// Returns the DFT of `x` along dimension `d`, at every `step`-th frequency.
Array<ReferenceValue> compute_reference_dft(const Array<ReferenceValue>& x, std::size_t d, std::int64_t step = 1) {
  const std::int64_t n = x.sizes[d];
  std::vector<std::complex<long double>> roots;
  for (std::int64_t k = 0; k < n; ++k) roots.push_back(std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / n));
  const std::int64_t stride =
      count_shape_elements(Sizes(x.sizes.begin() + static_cast<std::ptrdiff_t>(d) + 1, x.sizes.end()));
  return tabulate(replace_at(x.sizes, d, (n + step - 1) / step), [&](const Sizes& i) {
    const ReferenceValue* element = &x.elements[x.get_offset(replace_at(i, d, 0))];
    long double real = 0, imaginary = 0;
    for (std::int64_t j = 0, angle = 0, angle_step = i[d] * step; j < n;
         ++j, angle += angle + angle_step < n ? angle_step : angle_step - n) {
      const auto root = roots.data()[angle];
      real += element[j * stride].real() * root.real() - element[j * stride].imag() * root.imag();
      imaginary += element[j * stride].real() * root.imag() + element[j * stride].imag() * root.real();
    }
    return ReferenceValue(static_cast<double>(real), static_cast<double>(imaginary));
  });
}

/// Returns the error bound for length `n`, in units of epsilon.
double get_tolerance(std::int64_t n) { return 1 + 0.25 * std::log2(static_cast<double>(n)); }

Array<ReferenceValue> get_onesided_half(const Array<ReferenceValue>& x, std::size_t d) {
  return tabulate(replace_at(x.sizes, d, x.sizes[d] / 2 + 1), [&](const Sizes& i) { return x[i]; });
}

template <class Real>
void check_forward_and_inverse(Random& random, const Sizes& sizes, std::size_t d) {
  const Tensor z = random.draw_strided<std::complex<Real>>(sizes);
  const Tensor x = random.draw_strided<Real>(sizes);
  const std::int64_t n = sizes[d];
  CAPTURE(sizes, d, z.strides(), x.strides());
  const Tensor spectrum = fft::fft(z, {}, d), half_spectrum = fft::rfft(x, {}, d);
  REQUIRE(compute_relative_error(spectrum, compute_reference_dft(to_reference(z), d)) < get_tolerance(n));
  REQUIRE(compute_relative_error(fft::ifft_out(random.draw_strided<std::complex<Real>>(sizes), spectrum, {}, d),
                                 to_reference(z)) < 2 * get_tolerance(n));
  const Array<ReferenceValue> full_spectrum = compute_reference_dft(to_reference(x), d);
  REQUIRE(compute_relative_error(half_spectrum, get_onesided_half(full_spectrum, d)) < get_tolerance(n));
  REQUIRE(compute_relative_error(fft::fft(x, {}, d), full_spectrum) < get_tolerance(n));
  REQUIRE(compute_relative_error(fft::irfft_out(random.draw_strided<Real>(sizes), half_spectrum, n, d),
                                 to_reference(x)) < 2 * get_tolerance(n));
  const ScopedThreadCount single_thread(1);
  REQUIRE(equal(fft::fft(z.contiguous(), {}, d), spectrum));
  REQUIRE(equal(fft::rfft(x.contiguous(), {}, d), half_spectrum));
}

}  // namespace

TEMPLATE_TEST_CASE("the error grows no faster than log n, for every length to 512", "", float, double) {
  Random random(1);
  for (std::int64_t n = 1; n <= 512; ++n) {
    check_forward_and_inverse<TestType>(random, {n}, 0);
    if (n < 130 || n % 7 == 0) check_forward_and_inverse<TestType>(random, {n, 9}, 0);
  }
}

TEMPLATE_TEST_CASE("long transforms are accurate, including prime lengths", "", float, double) {
  Random random(2);
  for (const std::int64_t n :
       {4096, 10'007, 44'100, 65'537, 2 * 3 * 5 * 7 * 11 * 61, 1 << 18, 2 * 100'003, 1'000'003}) {
    CAPTURE(n);
    const Tensor x = random.draw_strided<TestType>({n});
    const Tensor z = x.to(Dtype<std::complex<TestType>>()).clone();
    const Array<ReferenceValue> expected = compute_reference_dft(to_reference(x), 0, n / 40);
    const ScopedThreadCount threads(n % 2 == 0 ? 5 : 2);
    CHECK(compute_relative_error(fft::fft(z).slice(0, 0, {}, n / 40), expected) < get_tolerance(n));
    CHECK(compute_relative_error(fft::fft(x).slice(0, 0, {}, n / 40), expected) < get_tolerance(n));
    CHECK(compute_relative_error(fft::irfft(fft::rfft(x), n), to_reference(x)) < 2 * get_tolerance(n));
  }
}

TEST_CASE("transforms match the reference for random shapes, strides, dimensions and thread counts") {
  Random random(3);
  for (int trial = 0; trial < 150; ++trial) {
    const Sizes sizes = random.draw_shape(trial % 5 == 0 ? 20'000 : 2000);
    if (sizes.empty() || count_shape_elements(sizes) == 0 || std::ranges::max(sizes) > 1100) continue;
    const ScopedThreadCount threads(trial % 3 == 0 ? 5 : 2);
    check_forward_and_inverse<float>(random, sizes, static_cast<std::size_t>(random.draw_below(std::ssize(sizes))));
  }
}

TEST_CASE("multidimensional transforms, explicit lengths and normalization modes") {
  Random random(4);
  const Tensor x = random.draw_strided<double>({6, 3, 10});
  const Array<ReferenceValue> full_spectrum = compute_reference_dft(compute_reference_dft(to_reference(x), 2), 0);
  CHECK(compute_relative_error(fft::fftn(x, {}, {0, 2}), full_spectrum) < 3);
  CHECK(compute_relative_error(fft::rfft2(x, {}, {2, 0}), get_onesided_half(full_spectrum, 0)) < 3);
  CHECK(compute_relative_error(conj(fft::ifft2(x, {}, {0, 2}, fft::Norm::Forward)), full_spectrum) < 3);
  CHECK(compute_relative_error(fft::irfftn(fft::rfftn(x, {}, {}, fft::Norm::Ortho), {}, {}, fft::Norm::Ortho),
                               to_reference(x)) < 4);
  CHECK(equal(fft::fft2(x, {5, 4}), fft::fft2(pad(x, {0, -6, 0, 2}))));
  CHECK(fft::rfft(ones({0, 4}, kInt32)).sizes() == Sizes{0, 3});
  CHECK(fft::fft(x.rename({"A", "B", "C"}), {}, "B").names() == Names{"A", "B", "C"});
  CHECK(get_values(fft::fftshift(fft::fftfreq(5, 0.2))) == Floats{-2, -1, 0, 1, 2});
  CHECK(equal(fft::ifftshift(fft::fftshift(x)), x));
  CHECK_ERROR(fft::fft(ones({0})), "expected a transform length >= 1");
  CHECK_ERROR(fft::fftn(x, {}, {0, -3}), "appears twice");

  Tensor z = fft::fft(x);
  CHECK(compute_relative_error(fft::fft_out(z, z, {}, 0), full_spectrum) < 3);
  x(0, 0, 0) = NAN;
  CHECK(count_nonzero(any(isnan(fft::rfft(x)), -1)).item() == 1);
}

TEST_CASE("stft matches the reference, and istft inverts it") {
  Random random(5);
  const Tensor x = random.draw_strided<double>({2, 500}), window = hann_window(50, kFloat64);
  const Tensor spectra = stft(x, 64, 15, 50, window);
  REQUIRE(spectra.sizes() == Sizes{2, 33, 34});
  CHECK(compute_relative_error(
            spectra[1].select(1, 4),
            get_onesided_half(compute_reference_dft(to_reference(x[1].slice(0, 28, 92) * pad(window, {7, 7})), 0), 0)) <
        3);
  CHECK(compute_relative_error(spectra.istft(64, 15, 50, window, true, false, std::nullopt, 500), to_reference(x)) < 5);
  CHECK_ERROR(istft(spectra, 64, 15, 50, window * 0), "overlap-added squares of window");
}

TEST_CASE("the plan cache is bounded, and threads share it") {
  const std::int64_t original_max_size = fft::plan_cache_max_size();
  fft::set_plan_cache_max_size(3);
  float totals[4] = {};
  std::vector<std::jthread> workers;
  for (float& total : totals) {
    workers.emplace_back([&total] {
      for (int n = 1; n <= 200; ++n) total += std::round(fft::rfft(ones({n}))(0).real());
    });
  }
  workers.clear();
  for (const float total : totals) CHECK(total == 20'100);
  CHECK(fft::plan_cache_size() == 3);
  fft::clear_plan_cache();
  CHECK(fft::plan_cache_size() == 0);
  fft::set_plan_cache_max_size(original_max_size);
}
