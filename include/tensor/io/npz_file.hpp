// NumPy's .npz files: ZIP archives of .npy files.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/io/archive.hpp"
#include "tensor/io/npy_header.hpp"
#include "tensor/io/npy_read.hpp"
#include "tensor/io/zip_archive.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

inline constexpr std::string_view kNpySuffix = ".npy";

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// An open archive. Each array is read on demand. Threads and forked children may share it.
class NpzFile {
 public:
  explicit NpzFile(const std::string& path) : pool_(std::make_shared<detail::ZipArchivePool>("load_npz", path)) {
    const auto archive = pool_->acquire_archive();
    const std::string_view label = pool_->get_file().label();
    zip_t* const zip = archive->get();
    for (zip_uint64_t i = 0; i < static_cast<zip_uint64_t>(zip_get_num_entries(zip, 0)); ++i) {
      const char* const member = zip_get_name(zip, i, 0);
      archive->check_success(member != nullptr, "list the archive");
      std::string_view name = member;
      if (!name.ends_with(detail::kNpySuffix) || name.starts_with("__MACOSX/")) continue;
      name.remove_suffix(detail::kNpySuffix.size());
      if (!members_.emplace(name, i).second)
        detail::throw_error(label, "the name ", detail::quote_entry_name(name), " appears twice");
    }
    if (members_.empty() && zip_get_num_entries(zip, 0) != 0)
      detail::throw_error(label, "the ZIP archive contains no .npy files");
  }

  /// In alphabetical order, without ".npy".
  std::vector<std::string> names() const { return members_.get_names(); }
  bool contains(std::string_view name) const { return members_.contains(name); }
  ScalarType dtype(std::string_view name) const { return read_header(name).dtype.type; }
  Shape shape(std::string_view name) const { return read_header(name).shape; }

  /// Reads the array `name`, and converts it as `load_npy` does.
  template <class T = float>
  Tensor<T> get(std::string_view name) const {
    detail::ZipMember member = open_member(name);
    Tensor<T> result(detail::read_npy(member, scalar_type_of<T>, detail::get_converter<detail::Canonical<T>>));
    member.verify_checksum();
    return result;
  }

 private:
  detail::ZipMember open_member(std::string_view name) const {
    return {*pool_, name, members_.get_entry_by_name(name, pool_->get_file().label())};
  }
  detail::NpyHeader read_header(std::string_view name) const {
    detail::ZipMember member = open_member(name);
    return detail::read_npy_header(member);
  }

  std::shared_ptr<detail::ZipArchivePool> pool_;
  detail::ArchiveIndex<zip_uint64_t> members_;
};

inline NpzFile load_npz(const std::string& path) { return NpzFile(path); }

/// Writes `tensors` in C order to `path`, without appending an extension. If it throws, the old file is unchanged.
TENSOR_OUTLINE void save_npz(const std::string& path, const NamedTensors& tensors, Flag compressed = false) {
  using namespace detail;
  // libzip reads these only when the archive is closed.
  std::list<std::pair<std::string, Handle>> members;
  OutputFile file("save_npz", path);
  ZipArchive archive(file);
  check_unique_tensor_names(tensors, file.label());
  for (const NamedTensor& named_tensor : tensors) {
    const AnyTensor x = named_tensor.to_any_tensor("save_npz");
    const View& view = x.get_shape_view();
    if (x.type == ScalarType::BFloat16)
      throw_error(file.label(), quote_entry_name(named_tensor.name),
                  " is bfloat16, which the format does not support; save it as float32");
    if (named_tensor.name.find('\0') != std::string::npos)
      throw_error(file.label(), "the name ", quote_entry_name(named_tensor.name), " contains a NUL character");
    auto& [header, elements] = members.emplace_back(
        serialize_npy_header(x.type, view.size_list()),
        x.contiguous_host_data != nullptr || view.numel == 0 ? Handle(view) : x.read(TensorRegion::cover_view(view)));
    const zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
        {reinterpret_cast<zip_uint8_t*>(elements.data), static_cast<zip_uint64_t>(view.numel * view.element_size)}};
    archive.check_success(
        archive.add_member(named_tensor.name + kNpySuffix.data(), {parts, view.numel != 0 ? 2U : 1U}, compressed),
        "add " + quote_entry_name(named_tensor.name));
  }
  archive.write_archive();
  file.commit();
}

}  // namespace TENSOR_ISA
}  // namespace tensor
