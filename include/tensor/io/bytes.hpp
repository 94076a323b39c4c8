// The byte source and sink interfaces of the file formats. Each is a file, or a member of an archive.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/core/config.hpp"

namespace tensor::detail::inline TENSOR_ISA {

class ByteStream {
 public:
  ByteStream(std::string_view op_name, std::string_view name) : label_(op_name) {
    label_.append(": '").append(name) += '\'';
  }
  explicit ByteStream(std::string_view label) : label_(label) {}
  /// For the member `member_name` of the file `parent`.
  ByteStream(const ByteStream& parent, std::string_view member_name) : label_(parent.label_) {
    label_.append(": ").append(member_name);
  }
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  /// The prefix of this stream's error messages, which replaces the op name: "load_npy: 'x.npy'".
  std::string_view label() const { return label_; }

 protected:
  ~ByteStream() = default;

 private:
  std::string label_;
};

class ByteSource : public ByteStream {
 public:
  using ByteStream::ByteStream;
  virtual ~ByteSource() = default;

  /// Returns the number of unread bytes, so that the sizes in a header are validated before anything is allocated.
  virtual std::int64_t get_remaining_bytes() const = 0;
  /// Reads exactly `count` bytes, or throws.
  virtual void read(void* destination, std::int64_t count) = 0;
};

class ByteSink : public ByteStream {
 public:
  using ByteStream::ByteStream;
  virtual ~ByteSink() = default;

  /// Declares the total number of bytes. It is called before the first write.
  virtual void reserve(std::int64_t count) = 0;
  /// Writes exactly `count` bytes, or throws.
  virtual void write(const void* data, std::int64_t count) = 0;
};

}  // namespace tensor::detail::inline TENSOR_ISA
