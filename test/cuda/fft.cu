// Fourier transforms.
#include <tensor/fft.hpp>

#include "graph.hpp"

using namespace tensor;
using namespace support;

TEST_ON_BOTH_BACKENDS(random_layouts, "FFTs match the CPU for random lengths, strides and dimensions") {
  for (int round = 0; round < 60; ++round) {
    const Sizes shape = fixture.random.draw_shape(300);
    if (shape.empty() || count_shape_elements(shape) == 0) continue;
    const std::int64_t dim = fixture.random.draw_below(std::ssize(shape)), length = 1 + fixture.random.draw_below(40);
    const auto x = fixture.make_random(shape);
    const auto z = fixture.template make_random<std::complex<double>>(shape);
    CHECK_BACKENDS_CLOSE(fft::fft(z, {}, dim)), CHECK_BACKENDS_CLOSE(fft::ifft(z, length, dim)),
        CHECK_BACKENDS_CLOSE(fft::rfft(x, {}, dim)), CHECK_BACKENDS_CLOSE(fft::irfft(z, length, dim));
    CHECK_BACKENDS_CLOSE(fft::ifft(x, {}, dim, fft::Norm::Ortho)),
        CHECK_BACKENDS_CLOSE(fft::fft_out(z, z.contiguous(), {}, dim));
  }
}

TEST_ON_BOTH_BACKENDS(multidimensional, "multidimensional and short-time FFTs match the CPU") {
  const auto x = fixture.make_random({3, 10, 7}), signal = fixture.make_random({2, 200}),
             window = hann_window(32, fixture.device);
  const auto z = fixture.template make_random<std::complex<float>>({3, 10, 7});
  CHECK_BACKENDS_CLOSE(fft::fft2(z)), CHECK_BACKENDS_CLOSE(fft::ifft2(x)), CHECK_BACKENDS_CLOSE(fft::rfft2(x)),
      CHECK_BACKENDS_CLOSE(fft::irfft2(z)), CHECK_BACKENDS_EQUAL(z);
  CHECK_BACKENDS_CLOSE(fft::fftn(x)), CHECK_BACKENDS_CLOSE(fft::ifftn(z)), CHECK_BACKENDS_CLOSE(fft::rfftn(x, {4, 4})),
      CHECK_BACKENDS_CLOSE(fft::irfftn(z)), CHECK_BACKENDS_EQUAL(fft::fftshift(x)),
      CHECK_BACKENDS_EQUAL(fft::ifftshift(x));
  CHECK_BACKENDS_CLOSE(stft(signal, 32, 8, {}, window)),
      CHECK_BACKENDS_CLOSE(istft(stft(signal, 32, 8, {}, window), 32, 8, {}, window));
  CHECK_BACKENDS_EQUAL(fft::fft(x.slice(0, 0, 0))), CHECK_BACKENDS_EQUAL(fft::fftfreq(401, fixture.device)),
      CHECK_BACKENDS_EQUAL(fft::rfftfreq(8, fixture.device));
}

TEST_CASE("plans are cached, and an evicted plan outlives its pending transforms") {
  skip_without_devices();
  fft::clear_plan_cache();
  const auto x = ones({4, 8}, kComplex64, kCUDA), first = fft::fft(x), second = fft::fft(x);
  CHECK(fft::plan_cache_size() == 1);
  fft::clear_plan_cache();
  CHECK(allclose(real(second)[3], eye(8, kCUDA)[0] * 8, 0, 1e-6));
}

TEST_CASE("a graph retains its plans") {
  skip_without_devices();
  const Tensor x = ones({12}, kCUDA);
  const Tensor out = zeros({7}, kComplex64, kCUDA);
  const Graph graph([&] { fft::rfft_out(out, x); });
  fft::clear_plan_cache();
  graph.launch();
  CHECK(std::abs(out[0].item() - 12.F) < 1e-5);
}
