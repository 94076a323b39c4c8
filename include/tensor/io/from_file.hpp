// Tensors over memory-mapped files.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <optional>
#include <string>

#include "tensor/io/file.hpp"
#include "tensor/ops/creation/copy.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// Maps `byte_count` > 0 bytes of `file` from `offset`. The storage has exactly those bytes. The caller sets the shape.
TENSOR_COLD Handle map_bytes(int file, const ByteStream& stream, std::int64_t offset, std::int64_t byte_count,
                             bool shared) {
  const std::int64_t offset_in_page = offset % ::sysconf(_SC_PAGESIZE);
  const auto length = static_cast<std::size_t>(offset_in_page + byte_count);
  struct stat status;
  if (::fstat(file, &status) != 0) throw_file_error(stream, "map the file");
  void* const pages = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE,
                             file, offset - offset_in_page);
  if (pages == MAP_FAILED) throw_file_error(stream, "map the file");
  Handle handle(1);
  const auto unmap = [=] { ::munmap(pages, length); };
  try {
    handle.owner = adopt_storage(static_cast<std::byte*>(pages) + offset_in_page, static_cast<std::size_t>(byte_count),
                                 {}, true, unmap);
  } catch (...) {
    unmap();
    throw;
  }
  if (offset == 0)
    handle.owner->file = static_cast<std::uint32_t>((status.st_ino + status.st_dev * 0x9e3779b9U) % UINT32_MAX) + 1;
  handle.data = handle.owner->data;
  return handle;
}

class MappedFile final : public ByteStream {
 public:
  MappedFile(const std::string& path, bool shared, bool may_create) : ByteStream("from_file", path), shared_(shared) {
    file_size_ = open_regular_file(file_, *this, path, shared ? O_RDWR | (may_create ? O_CREAT : 0) : O_RDONLY).st_size;
  }

  /// Maps the first `count` elements, or the entire file if `count` is empty.
  TENSOR_COLD Handle map(std::int64_t element_size, std::optional<std::int64_t> count) const {
    if (!count && file_size_ % element_size != 0)
      throw_error(label(), "expected the file size to be a multiple of the element size ", element_size, ", got ",
                  file_size_, " bytes");
    const Shape sizes(count.value_or(file_size_ / element_size));
    const std::int64_t bytes = sizes[0] * element_size, stride = 1;
    Handle handle(static_cast<std::size_t>(element_size));
    if (bytes == 0) return handle;
    if (bytes > file_size_) {
      if (!shared_)
        throw_error(label(), "expected at least ", bytes, " bytes for size ", sizes[0], ", got a file of ", file_size_,
                    " bytes");
      // Allocates the blocks now. With a sparse file, a full disk would raise SIGBUS at a later write.
      errno = ::posix_fallocate(file_, file_size_, bytes - file_size_);
      if (errno != 0) throw_file_error(*this, "extend the file");
    }
    handle = map_bytes(file_, *this, 0, bytes, shared_);
    handle.element_size = static_cast<std::int16_t>(element_size);
    set_geometry(handle, sizes, &stride);
    return handle;
  }

 private:
  FileDescriptor file_;
  std::int64_t file_size_;
  bool shared_;
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Maps the first `size` elements of a file, or all of it. If `shared`, writes to the tensor modify the file, which is
/// created or extended to `size` elements; otherwise the file never changes. Another device or pinned memory makes a
/// copy.
template <detail::Option... O>
auto from_file(const std::string& filename, Flag shared, std::optional<Index> size, O... options) {
  using ResolvedOptions = detail::Options<float, Cpu, O...>;
  using T = typename ResolvedOptions::type;
  if (shared &&
      (ResolvedOptions({}, options...).placement.pinned || !std::is_same_v<typename ResolvedOptions::backend, Cpu>))
    detail::throw_error("from_file", "a shared mapping can be neither pinned nor on a device");
  if (size) detail::checked_numel(Shape{*size}, sizeof(T), "from_file");
  return to(Tensor<T>(detail::MappedFile(filename, shared, size.has_value()).map(sizeof(T), size)), options...);
}

template <class... O>
  requires detail::OptionList<O...> && (!std::is_same_v<O, std::nullopt_t> && ...)
auto from_file(const std::string& filename, Flag shared, O... options) {
  return from_file(filename, shared, std::nullopt, options...);
}

template <class... O>
  requires detail::OptionList<O...>
auto from_file(const std::string& filename, O... options) {
  return from_file(filename, false, std::nullopt, options...);
}

}  // namespace TENSOR_ISA
}  // namespace tensor
