// Files as byte sources. It uses POSIX calls, which report the cause of a failure and compile faster than <filesystem>.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "tensor/core/error.hpp"
#include "tensor/io/bytes.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Throws "cannot `action`", with the description of errno.
[[noreturn]] TENSOR_COLD void throw_file_error(const ByteStream& file, const char* action) {
  throw_error(file.label(), "cannot ", action, ": ", static_cast<const char*>(std::strerror(errno)));
}

/// Limits the size of one read or write to 1 GiB, because some systems reject 2 GiB.
inline std::size_t clamp_transfer_size(std::int64_t remaining_bytes) {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 30;
  return static_cast<std::size_t>(remaining_bytes < kMaxBytes ? remaining_bytes : kMaxBytes);
}

/// Owns a file descriptor, which is -1 when closed.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { close(); }

  /// A relative `path` starts at `directory`. Returns false and sets errno on failure.
  bool open(const std::string& path, int flags, mode_t mode = 0, int directory = AT_FDCWD) {
    close();
    errno = EINVAL;  // for a NUL, at which the system would truncate the path
    if (path.find('\0') == std::string::npos)
      descriptor_ = ::openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
    return descriptor_ >= 0;
  }
  bool close() { return descriptor_ < 0 || ::close(std::exchange(descriptor_, -1)) == 0; }
  operator int() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

/// Opens a regular file, and returns its status.
TENSOR_COLD struct stat open_regular_file(FileDescriptor& file, const ByteStream& stream, const std::string& path,
                                          int flags) {
  struct stat status;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  if (!file.open(path, flags | O_NONBLOCK, 0666) || ::fstat(file, &status) != 0)
    throw_file_error(stream, "open the file");
  if (S_ISDIR(status.st_mode)) throw_error(stream.label(), "expected a regular file, got a directory");
  if (!S_ISREG(status.st_mode)) throw_error(stream.label(), "expected a regular file, got a pipe or a device");
  return status;
}

/// Returns true if no write has changed the size or the modification time between two calls of `fstat`.
inline bool is_same_version(const struct stat& before, const struct stat& after) {
#ifdef __APPLE__
  const timespec old_time = before.st_mtimespec, new_time = after.st_mtimespec;
#else
  const timespec old_time = before.st_mtim, new_time = after.st_mtim;
#endif
  return before.st_size == after.st_size && old_time.tv_sec == new_time.tv_sec && old_time.tv_nsec == new_time.tv_nsec;
}

/// A regular file as it was when it was opened. Reads use no file offset, so threads and forked children may share it.
class InputFile final : public ByteStream {
 public:
  InputFile(std::string_view op_name, const std::string& path)
      : ByteStream(op_name, path), status_(open_regular_file(file_, *this, path, O_RDONLY)) {}

  int get_descriptor() const { return file_; }
  std::int64_t get_size() const { return status_.st_size; }

  /// Reads exactly `count` bytes from `offset`, or throws with the label of `reader`.
  void read_at(std::int64_t offset, void* destination, std::int64_t count, const ByteStream& reader) const {
    for (std::int64_t done = 0; done < count;) {
      const ssize_t read_count =
          ::pread(file_, static_cast<char*>(destination) + done, clamp_transfer_size(count - done), offset + done);
      if (read_count == 0) throw_error(reader.label(), "the file was truncated after it was opened");
      if (read_count < 0 && errno != EINTR) throw_file_error(reader, "read the file");
      if (read_count > 0) done += read_count;
    }
    check_unmodified(reader);
  }

  /// Throws if the file was written since it was opened, so that one version's header never describes another's data.
  /// Renaming another file over it does not count: the descriptor keeps the old one.
  void check_unmodified(const ByteStream& reader) const {
    struct stat status;
    if (::fstat(file_, &status) != 0) throw_file_error(reader, "read the file");
    if (!is_same_version(status_, status)) throw_error(reader.label(), "the file was modified after it was opened");
  }

 private:
  FileDescriptor file_;
  struct stat status_;
};

/// Reads a file, or a named range of one, sequentially.
class FileReader final : public ByteSource {
 public:
  explicit FileReader(const InputFile& file) : ByteSource(file.label()), file_(file), end_(file.get_size()) {}
  FileReader(const InputFile& file, std::string_view name, std::int64_t begin, std::int64_t end)
      : ByteSource(file, name), file_(file), position_(begin), end_(end) {}

  std::int64_t get_remaining_bytes() const override { return end_ - position_; }

  void read(void* destination, std::int64_t count) override {
    file_.read_at(position_, destination, count, *this);
    position_ += count;
  }

 private:
  const InputFile& file_;
  std::int64_t position_ = 0, end_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
