// ZIP archives through libzip. Its I/O uses InputFile and OutputFile, so it has the same guarantees as other formats.
#pragma once

#include <pthread.h>
#include <zip.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tensor/io/archive.hpp"
#include "tensor/io/output_file.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Guards the libzip calls that convert timestamps, which take the C library's time zone lock. `fork` waits for it, so
/// a child never inherits that lock from a thread that it does not have.
class TimeZoneLock {
 public:
  TimeZoneLock() {
    static_cast<void>(kAtforkStatus);
    lock_mutex();
  }
  TimeZoneLock(const TimeZoneLock&) = delete;
  TimeZoneLock& operator=(const TimeZoneLock&) = delete;
  ~TimeZoneLock() { unlock_mutex(); }

 private:
  static void lock_mutex() { ::pthread_mutex_lock(&mutex); }
  static void unlock_mutex() { ::pthread_mutex_unlock(&mutex); }

  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static inline const int kAtforkStatus = ::pthread_atfork(lock_mutex, unlock_mutex, unlock_mutex);
};

/// A libzip archive that reads an InputFile or writes an OutputFile. It serves one thread at a time. Its read position
/// is a member and not the descriptor's, which a forked child would share.
class ZipArchive {
 public:
  explicit ZipArchive(const InputFile& file) : stream_(file), input_(&file) { open_archive(ZIP_RDONLY); }
  explicit ZipArchive(OutputFile& file) : stream_(file), output_(&file) { open_archive(ZIP_CREATE | ZIP_TRUNCATE); }
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;

  zip_t* get() const { return zip_.get(); }
  bool has_file_error() const { return file_error_ != nullptr; }

  /// Rethrows the exception of a failed file operation, which could not propagate through libzip.
  void rethrow_file_error() const {
    if (file_error_) std::rethrow_exception(file_error_);
  }

  /// Unless `has_succeeded`, throws "cannot `action`" with the cause.
  void check_success(bool has_succeeded, std::string_view action) const {
    if (has_succeeded) return;
    rethrow_file_error();
    throw_error(stream_.label(), "cannot ", action, ": ", zip_strerror(get()));
  }

  /// Adds a member with the concatenated `fragments`, which must stay valid until `write_archive` returns.
  bool add_member(const std::string& name, std::span<const zip_buffer_fragment_t> fragments, bool is_compressed) const {
    zip_source_t* const source = zip_source_buffer_fragment(get(), fragments.data(), fragments.size(), 0);
    const zip_int64_t added = source != nullptr ? zip_file_add(get(), name.c_str(), source, ZIP_FL_ENC_UTF_8) : -1;
    if (added < 0) return zip_source_free(source), false;
    const auto index = static_cast<zip_uint64_t>(added);
    constexpr int kLevel = 6;  // as NumPy's
    const TimeZoneLock lock;
    // With an explicit time, zip_close converts none.
    return zip_file_set_mtime(get(), index, std::time(nullptr), 0) == 0 &&
           zip_set_file_compression(get(), index, is_compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                    is_compressed ? kLevel : 0) == 0;
  }

  /// Writes all members and closes the archive. The file has yet to be committed.
  void write_archive() {
    check_success(
        zip_set_archive_flag(get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) == 0 && zip_close(get()) == 0,
        "write the file");
    static_cast<void>(zip_.release());  // NOLINT(bugprone-unused-return-value): zip_close has freed it
  }

 private:
  struct ZipError : zip_error_t {
    ZipError() : zip_error_t() { zip_error_init(this); }
    ZipError(const ZipError&) = delete;
    ZipError& operator=(const ZipError&) = delete;
    ~ZipError() { zip_error_fini(this); }
  };

  TENSOR_COLD void open_archive(int flags) {
    ZipError error;
    if (zip_source_t* const source = zip_source_function_create(handle_callback, this, &error); source != nullptr) {
      const TimeZoneLock lock;
      zip_.reset(zip_open_from_source(source, flags, &error));
      if (zip_ != nullptr) return;
      zip_source_free(source);
    }
    rethrow_file_error();
    throw_error(stream_.label(), zip_error_code_zip(&error) == ZIP_ER_NOZIP
                                     ? "the file is not a ZIP archive, or is truncated"
                                     : zip_error_strerror(&error));
  }

  static zip_int64_t handle_callback(void* context, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& archive = *static_cast<ZipArchive*>(context);
    try {
      return archive.run_command(command, data, length);
    } catch (...) {
      archive.file_error_ = std::current_exception();
      zip_error_set(&archive.source_error_, archive.output_ != nullptr ? ZIP_ER_WRITE : ZIP_ER_READ, EIO);
      return -1;
    }
  }

  /// Implements zip_source_function(3). To libzip, an output file is an empty archive that it replaces.
  zip_int64_t run_command(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    const std::int64_t file_size = input_ != nullptr ? input_->get_size() : 0;
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return (output_ != nullptr ? ZIP_SOURCE_SUPPORTS_WRITABLE : ZIP_SOURCE_SUPPORTS_SEEKABLE) |
               ZIP_SOURCE_MAKE_COMMAND_BITMASK(ZIP_SOURCE_ACCEPT_EMPTY);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = static_cast<zip_uint64_t>(file_size);
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&source_error_, data, length);
      case ZIP_SOURCE_OPEN: return read_position_ = 0;
      case ZIP_SOURCE_READ: {
        const std::int64_t count = min_int64(static_cast<std::int64_t>(length), file_size - read_position_);
        if (count > 0) input_->read_at(read_position_, data, count, stream_);
        read_position_ += count;
        return count;
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t position =
            zip_source_seek_compute_offset(static_cast<zip_uint64_t>(read_position_),
                                           static_cast<zip_uint64_t>(file_size), data, length, &source_error_);
        if (position < 0) return -1;
        read_position_ = position;
        return 0;
      }
      case ZIP_SOURCE_TELL: return read_position_;
      // Rejects a pipe before anything is written to it.
      case ZIP_SOURCE_BEGIN_WRITE: return output_->seek(0, SEEK_SET);
      case ZIP_SOURCE_WRITE:
        output_->write(data, static_cast<std::int64_t>(length));
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& arguments = *static_cast<zip_source_args_seek_t*>(data);
        output_->seek(arguments.offset, arguments.whence);
        return 0;
      }
      case ZIP_SOURCE_TELL_WRITE: return output_->seek(0, SEEK_CUR);
      // The file's owner closes, commits or discards it. For ZIP_SOURCE_ACCEPT_EMPTY, 0 rejects a file of 0 bytes.
      default: return 0;
    }
  }

  const ByteStream& stream_;
  const InputFile* input_ = nullptr;
  OutputFile* output_ = nullptr;
  std::int64_t read_position_ = 0;
  std::exception_ptr file_error_;
  ZipError source_error_;
  /// Declared last, because discarding it calls `handle_callback`.
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

/// An open ZIP file. Each concurrent reader has an archive of its own from a lock-free pool, so readers run in parallel
/// and a forked child never uses one that another thread was changing.
class ZipArchivePool {
 public:
  struct Releaser {
    ZipArchivePool* pool;
    void operator()(ZipArchive* archive) const { pool->release_archive(archive); }
  };
  using Lease = std::unique_ptr<ZipArchive, Releaser>;

  ZipArchivePool(std::string_view op_name, const std::string& path) : file_(op_name, path) {}
  ~ZipArchivePool() {
    for (const auto& slot : idle_archives_) delete slot.load();
  }

  const InputFile& get_file() const { return file_; }

  Lease acquire_archive() {
    for (auto& slot : idle_archives_) {
      if (ZipArchive* const archive = slot.exchange(nullptr)) return {archive, {this}};
    }
    return {new ZipArchive(file_), {this}};
  }

 private:
  void release_archive(ZipArchive* archive) {
    if (!archive->has_file_error()) {
      for (auto& slot : idle_archives_) {
        if (ZipArchive* expected = nullptr; slot.compare_exchange_strong(expected, archive)) return;
      }
    }
    delete archive;
  }

  static constexpr int kMaxIdleCount = 64;
  InputFile file_;
  std::atomic<ZipArchive*> idle_archives_[kMaxIdleCount] = {};
};

class ZipMember final : public ByteSource {
 public:
  ZipMember(ZipArchivePool& pool, std::string_view name, zip_uint64_t index)
      : ByteSource(pool.get_file(), quote_entry_name(name)), archive_(pool.acquire_archive()) {
    zip_stat_t status;
    {
      const TimeZoneLock lock;
      if (zip_stat_index(archive_->get(), index, 0, &status) == 0)
        file_.reset(zip_fopen_index(archive_->get(), index, 0));
    }
    archive_->check_success(file_ != nullptr, "read " + quote_entry_name(name));
    if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE)
      throw_error(label(), "expected compression method 0 (store) or 8 (deflate), got ", status.comp_method);
    constexpr zip_uint64_t kMaxDeflateRatio = 1032;
    if (status.comp_size > static_cast<zip_uint64_t>(pool.get_file().get_size()) ||
        status.size > status.comp_size * (status.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio))
      throw_error(label(), "the declared size of ", status.size, " bytes exceeds what the archive can contain");
    remaining_ = static_cast<std::int64_t>(status.size);
  }

  std::int64_t get_remaining_bytes() const override { return remaining_; }

  void read(void* destination, std::int64_t count) override {
    for (std::int64_t done = 0; done < count;) {
      const zip_int64_t read_count =
          read_some(static_cast<char*>(destination) + done, clamp_transfer_size(count - done));
      if (read_count == 0) throw_error(label(), "the member is shorter than its declared size");
      done += read_count;
    }
    remaining_ -= count;
  }

  /// Reads past the end, which is when libzip compares the checksum.
  void verify_checksum() {
    char buffer[4096];
    while (read_some(buffer, sizeof buffer) != 0) {
    }
  }

 private:
  zip_int64_t read_some(void* destination, zip_uint64_t count) {
    const zip_int64_t read_count = zip_fread(file_.get(), destination, count);
    archive_->rethrow_file_error();
    if (read_count < 0) throw_error(label(), "the member is corrupt: ", zip_file_strerror(file_.get()));
    return read_count;
  }

  ZipArchivePool::Lease archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  std::int64_t remaining_;
};

}  // namespace tensor::detail::inline TENSOR_ISA
