// Atomic, durable replacement of a file.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/vfs.h>
#endif

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>

#include "tensor/io/file.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Returns the length of the directory part of `path`, including its final slash.
inline std::size_t get_directory_length(const std::string& path) { return path.rfind('/') + 1; }

/// Returns the directory part of `path`, which is "." for a bare file name.
inline std::string get_directory(const std::string& path) { return path.substr(0, get_directory_length(path)) += '.'; }

/// Returns true if `path` denotes an open descriptor, as /proc/self/fd/3 does, and not a directory entry.
TENSOR_COLD bool is_descriptor_path(const std::string& path) {
#ifdef __linux__
  constexpr int kProcfsMagic = 0x9fa0;
  struct statfs file_system;
  return ::statfs(get_directory(path).c_str(), &file_system) == 0 && file_system.f_type == kProcfsMagic;
#else
  return path.starts_with("/dev/fd/");
#endif
}

/// Follows symbolic links up to a descriptor path or the final target, which need not exist, unlike for realpath.
/// `open` rejects a cycle.
TENSOR_COLD std::string resolve_symlinks(std::string path) {
  constexpr int kMaxLinkCount = 64;
  char link[PATH_MAX];
  for (int link_count = 0; link_count < kMaxLinkCount; ++link_count) {
    const ssize_t length = ::readlink(path.c_str(), link, sizeof link);
    if (length <= 0 || is_descriptor_path(path)) break;
    path.resize(link[0] == '/' ? 0 : get_directory_length(path));
    path.append(link, static_cast<std::size_t>(length));
  }
  return path;
}

/// Flushes a file or directory to its device. Returns false on an I/O error, and true if flushing is unsupported.
TENSOR_COLD bool flush_to_device(int descriptor) {
#ifdef F_FULLFSYNC
  if (::fcntl(descriptor, F_FULLFSYNC) == 0) return true;  // fsync on macOS does not flush the drive's cache
#endif
  while (::fsync(descriptor) != 0) {
    if (errno != EINTR) return errno == EINVAL || errno == ENOTSUP || errno == EBADF;
  }
  return true;
}

/// Defers the delivery of signals to this thread until it is destroyed.
class SignalBlocker {
 public:
  SignalBlocker() {
    sigset_t all_signals;
    sigfillset(&all_signals);
    ::pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask_);
  }
  SignalBlocker(const SignalBlocker&) = delete;
  SignalBlocker& operator=(const SignalBlocker&) = delete;
  ~SignalBlocker() { ::pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr); }

 private:
  sigset_t previous_mask_;
};

/// Writes to a temporary file in the target's directory, which replaces the target at `commit()`. Where the file system
/// supports it, that file has no name until then, so it disappears however the process ends. A pipe, a device or a
/// descriptor path cannot be replaced, and is written in place.
class OutputFile final : public ByteSink {
 public:
  TENSOR_COLD OutputFile(std::string_view op_name, const std::string& path) : ByteSink(op_name, path) {
    // Opening the old file changes nothing, and rejects what a plain write would: a directory, a read-only file.
    target_exists_ = file_.open(path, O_WRONLY);
    if (target_exists_ ? ::fstat(file_, &old_status_) != 0 : errno != ENOENT || path.empty())
      throw_file_error(*this, "write the file");
    const std::string target = resolve_symlinks(path);
    is_in_place_ = target_exists_ && (!S_ISREG(old_status_.st_mode) || is_descriptor_path(target));
    if (is_in_place_) return;

    target_name_ = target.substr(get_directory_length(target));
    open_directory(get_directory(target));
    create_temporary_file();
  }
  ~OutputFile() override {
    if (is_in_owner_process()) remove_temporary_name();
  }

  /// False in a forked child, which shares the file offset and the temporary file with its parent.
  bool is_in_owner_process() const { return ::getpid() == owner_pid_; }

  void reserve([[maybe_unused]] std::int64_t count) override {
#ifdef __linux__
    // Reserved blocks are faster to write, and a full disk shows at once. Not every file system can reserve them.
    if (!is_in_place_ && ::fallocate(file_, 0, 0, count) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
      throw_file_error(*this, "write the file");
#endif
  }

  void write(const void* data, std::int64_t count) override {
    // Truncating only now preserves the old contents if the arguments of the save are rejected.
    if (!std::exchange(has_written_, true) && is_in_place_ && is_regular_file() && ::ftruncate(file_, 0) != 0)
      throw_file_error(*this, "truncate the file");
    for (std::int64_t done = 0; done < count;) {
      const ssize_t written = ::write(file_, static_cast<const char*>(data) + done, clamp_transfer_size(count - done));
      if (written < 0 && errno != EINTR) throw_file_error(*this, "write the file");
      if (written > 0) done += written;
    }
  }

  /// As `lseek`, but throws on failure, such as for a pipe.
  std::int64_t seek(std::int64_t offset, int whence) {
    const std::int64_t position = ::lseek(file_, offset, whence);
    if (position < 0) throw_file_error(*this, "seek in the file");
    return position;
  }

  /// Flushes the data before the rename, so that after a power failure the target is either the old or the new file.
  TENSOR_COLD void commit() {
    if (target_exists_ && !is_in_place_) copy_permissions();
    if (is_regular_file() && !flush_to_device(file_)) throw_file_error(*this, "write the file");
    if (is_in_place_) return close_file();
    replace_target();
    if (!flush_to_device(directory_)) throw_file_error(*this, "flush the parent directory after replacing the file");
  }

 private:
  bool is_regular_file() const { return !is_in_place_ || S_ISREG(old_status_.st_mode); }
  std::string get_procfs_path() const { return "/proc/self/fd/" + std::to_string(file_); }

  /// All later calls are relative to this descriptor, so neither chdir nor renaming the directory affects them.
  void open_directory(const std::string& directory) {
    if (directory_.open(directory, O_RDONLY | O_DIRECTORY)) return;
#ifdef O_PATH
    // A directory without read permission accepts new files, but cannot be flushed.
    if (errno == EACCES && directory_.open(directory, O_PATH | O_DIRECTORY)) return;
#endif
    if (errno == ENOENT) throw_error(label(), "the parent directory does not exist");
    throw_file_error(*this, "open the parent directory");
  }

  void create_temporary_file() {
    const mode_t mode = target_exists_ ? 0600 : 0666;
#ifdef O_TMPFILE
    // Linking an unnamed file needs procfs.
    if (file_.open(".", O_WRONLY | O_TMPFILE, mode, directory_) && ::access(get_procfs_path().c_str(), F_OK) == 0)
      return;
#endif
    create_temporary_name(
        [&](const std::string& name) { return file_.open(name, O_WRONLY | O_CREAT | O_EXCL, mode, directory_); });
  }

  /// Calls `create_entry(name)` with successive names until one does not fail with EEXIST.
  template <class CreateEntry>
  void create_temporary_name(const CreateEntry& create_entry) {
    for (int attempt = 0;; ++attempt) {
      std::string name = ".tensor-" + std::to_string(owner_pid_) + '-' + std::to_string(attempt);
      if (create_entry(name)) return temporary_name_.swap(name);
      if (errno != EEXIST) throw_file_error(*this, "create a file in the parent directory");
    }
  }

  void remove_temporary_name() {
    if (!temporary_name_.empty()) ::unlinkat(directory_, temporary_name_.c_str(), 0);
    temporary_name_.clear();
  }

  void close_file() {
    if (!file_.close()) throw_file_error(*this, "write the file");
  }

  void replace_target() {
    // A link cannot overwrite an entry, so an unnamed file needs a temporary name for the duration of the rename.
    const SignalBlocker blocker;
    if (temporary_name_.empty()) {
      const auto link_as = [&, source = get_procfs_path()](const std::string& name) {
        return ::linkat(AT_FDCWD, source.c_str(), directory_, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
      };
      if (!target_exists_ && link_as(target_name_)) return close_file();
      create_temporary_name(link_as);
    }
    try {
      close_file();
      if (::renameat(directory_, temporary_name_.c_str(), directory_, target_name_.c_str()) != 0)
        throw_file_error(*this, "replace the file");
    } catch (...) {
      remove_temporary_name();
      throw;
    }
    temporary_name_.clear();
  }

  /// As far as this user and this file system allow: only root can change the owner, and FAT has no modes.
  void copy_permissions() const {
    [[maybe_unused]] const bool has_same_group = ::fchown(file_, old_status_.st_uid, old_status_.st_gid) == 0 ||
                                                 ::fchown(file_, static_cast<uid_t>(-1), old_status_.st_gid) == 0;
    ::fchmod(file_, old_status_.st_mode & 0777);
  }

  FileDescriptor file_, directory_;
  pid_t owner_pid_ = ::getpid();
  bool target_exists_ = false, is_in_place_ = false, has_written_ = false;
  struct stat old_status_{};
  /// Relative to `directory_`. `temporary_name_` is empty whenever no temporary directory entry exists.
  std::string target_name_, temporary_name_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
