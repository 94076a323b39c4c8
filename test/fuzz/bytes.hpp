// A ByteSource over the fuzzer's input.
#pragma once

#include <cstdint>
#include <cstring>
#include <tensor/io.hpp>

class FuzzBytes final : public tensor::detail::ByteSource {
 public:
  FuzzBytes(const std::uint8_t* data, std::size_t size) : ByteSource("fuzz", "input"), next_(data), end_(data + size) {}

  std::int64_t get_remaining_bytes() const override { return end_ - next_; }
  void read(void* destination, std::int64_t count) override {
    if (count < 0 || count > get_remaining_bytes()) __builtin_trap();  // the caller must check the remaining size first
    if (count > 0) std::memcpy(destination, next_, static_cast<std::size_t>(count));
    next_ += count;
  }

 private:
  const std::uint8_t *next_, *end_;
};
