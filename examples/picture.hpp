// Writes a grayscale image.
#pragma once

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>
#include <tensor/tensor.hpp>

/// Writes `brightness`, with values from 0 to 1, as a binary PGM file. NaN becomes black.
inline void save_pgm(const std::string& path, const tensor::Tensor<double>& brightness) {
  const tensor::Tensor pixels = where(isnan(brightness), 0, brightness * 255 + 0.5).to(tensor::kUInt8).contiguous();
  std::ofstream file(path, std::ios::binary);
  file << "P5\n" << pixels.size(1) << ' ' << pixels.size(0) << "\n255\n";
  file.write(reinterpret_cast<const char*>(pixels.data_ptr()), pixels.numel());
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write '" + path + "'");
}
