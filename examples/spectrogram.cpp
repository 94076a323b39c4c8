// Draws a signal's spectrogram: time to the right, frequency upwards, and the loudest 80 dB from black to white.
//
//   spectrogram in.npy out.pgm [frame]   reads (samples) or (samples, channels); the default frame is 512 samples
//   spectrogram                          checks the spectrogram of a generated chirp, and writes no file
#include <charconv>
#include <iostream>
#include <numbers>
#include <stdexcept>
#include <string>
#include <tensor/fft.hpp>
#include <tensor/io.hpp>

#include "picture.hpp"

using namespace tensor;

namespace {

/// Returns intensities from 0 to 1, with shape (frequency, time).
Tensor<double> compute_spectrogram(const Tensor<double>& signal, std::int64_t frame_size) {
  constexpr double kRange = 80;
  const Tensor decibels =
      20 * log10(abs(stft(signal, frame_size, {}, {}, hann_window(frame_size, kFloat64), true, PadMode::Constant)));
  return clamp_min((decibels - amax(decibels)) / kRange + 1, 0);
}

Tensor<double> load_signal(const std::string& path) {
  Tensor signal = load_npy<double>(path);
  if (signal.numel() == 0 || signal.dim() < 1 || signal.dim() > 2)
    throw std::runtime_error("expected a non-empty array of shape (samples) or (samples, channels) in '" + path + "'");
  if (!all(isfinite(signal)).item()) throw std::runtime_error("'" + path + "' has a sample that is NaN or infinite");
  // Some programs save the channels first. The smaller dimension is always the channels.
  return signal.dim() == 1 ? signal : mean(signal, signal.size(0) < signal.size(1) ? 0 : 1);
}

/// Whether the peak frequency tracks a linear chirp from 0 to half the Nyquist frequency.
bool check_chirp() {
  constexpr std::int64_t kSamples = 1 << 16, kFrame = 512;
  const Tensor image =
      compute_spectrogram(sin(square(arange(kSamples, kFloat64)) * (std::numbers::pi / 4 / kSamples)), kFrame);
  const Tensor ridge = argmax(image, 0).slice(0, 64, {}, 64);
  std::cout << "the loudest of " << image.size(0) << " frequencies, at every 64th frame: " << ridge
            << "\nNo file was written. For an image of your own signal: spectrogram in.npy out.pgm\n";
  return amax(abs(ridge - arange(1, 9) * 16)).item() <= 1;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 1) return check_chirp() ? 0 : 1;
  const std::string size = argc == 4 ? argv[3] : "512";
  std::int64_t frame_size = 0;
  const bool is_number =
      std::from_chars(size.data(), size.data() + size.size(), frame_size).ptr == size.data() + size.size();
  if (argc < 3 || argc > 4 || !std::string(argv[2]).ends_with(".pgm") || !is_number || frame_size < 4) {
    std::cerr << "usage: spectrogram [in.npy out.pgm [samples per frame, at least 4]]\n";
    return 2;
  }
  save_pgm(argv[2], flip(compute_spectrogram(load_signal(argv[1]), frame_size), 0));
} catch (const std::exception& error) {
  std::cerr << "spectrogram: " << error.what() << '\n';
  return 1;
}
