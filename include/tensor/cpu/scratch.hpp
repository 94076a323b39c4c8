// Temporary memory for the duration of one call.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/core/memory.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// An uninitialized buffer, aligned to a cache line. Small ones are on the stack.
class Scratch {
 public:
  explicit Scratch(std::int64_t bytes) : bytes_(static_cast<std::size_t>(bytes)) {
    data_ = bytes_ <= sizeof local_ ? local_ : static_cast<std::byte*>(allocate_block(bytes_, "scratch"));
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != local_) free_block(data_, bytes_);
  }

  std::byte* data() { return data_; }

 private:
  std::size_t bytes_;
  std::byte* data_;
  alignas(kCacheLine) std::byte local_[std::size_t{16} << 10];
};

}  // namespace tensor::detail::inline TENSOR_ISA
