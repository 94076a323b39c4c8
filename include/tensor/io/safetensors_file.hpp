// Hugging Face's safetensors files.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/io/from_file.hpp"
#include "tensor/io/npy_read.hpp"
#include "tensor/io/npy_write.hpp"
#include "tensor/io/output_file.hpp"
#include "tensor/io/safetensors_format.hpp"

namespace tensor::inline TENSOR_ISA {

/// An open file. Tensors that are read from it may outlive it, and threads and forked children may share it.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::string& path)
      : file_(std::make_shared<detail::InputFile>("load_safetensors", path)) {
    detail::FileReader reader(*file_);
    header_ = detail::read_safetensors_header(reader);
  }

  /// In alphabetical order.
  std::vector<std::string> names() const { return header_.entries.get_names(); }
  bool contains(std::string_view name) const { return header_.entries.contains(name); }
  /// Returns Undefined for an unsupported dtype, such as an 8-bit float.
  ScalarType dtype(std::string_view name) const { return get_entry(name).type; }
  Shape shape(std::string_view name) const { return get_entry(name).sizes; }
  const std::map<std::string, std::string>& metadata() const { return header_.metadata; }

  /// Reads a tensor into new memory, and converts it as `load_npy` does.
  template <class T = float>
  Tensor<T> get(std::string_view name) const {
    return Tensor<T>(read_tensor(name, scalar_type_of<T>, detail::get_converter<detail::Canonical<T>, true>));
  }

  /// Returns a private mapping of a tensor, whose pages are read on first use. Writing to it changes nothing else, but
  /// writing to the file may change it. It equals `get` unless the elements have the type T, are aligned and are not
  /// bool.
  template <class T = float>
  Tensor<T> map(std::string_view name) const {
    return can_map(get_entry(name), scalar_type_of<T>) ? Tensor<T>(map_tensor(name)) : get<T>(name);
  }

 private:
  const detail::SafetensorsEntry& get_entry(std::string_view name) const {
    return header_.entries.get_entry_by_name(name, file_->label());
  }

  detail::FileReader open_tensor(std::string_view name) const {
    const detail::SafetensorsEntry& entry = get_entry(name);
    return {*file_, detail::quote_entry_name(name), header_.length + entry.begin, header_.length + entry.end};
  }

  TENSOR_OUTLINE detail::Handle read_tensor(std::string_view name, ScalarType type,
                                            detail::Converter (*find_converter)(ScalarType)) const {
    using namespace detail;
    const SafetensorsEntry& entry = get_entry(name);
    FileReader reader = open_tensor(name);
    if (entry.type == ScalarType::Undefined)
      throw_error(reader.label(), "unsupported dtype ", quote_entry_name(entry.code));
    return read_elements(reader, {{entry.type}, false, entry.sizes}, type, find_converter);
  }

  bool can_map(const detail::SafetensorsEntry& entry, ScalarType type) const {
    return entry.type == type && type != ScalarType::Bool && entry.begin != entry.end &&
           (header_.length + entry.begin) % static_cast<std::int64_t>(element_size(type)) == 0;
  }

  TENSOR_OUTLINE detail::Handle map_tensor(std::string_view name) const {
    using namespace detail;
    const SafetensorsEntry& entry = get_entry(name);
    const FileReader reader = open_tensor(name);
    file_->check_unmodified(reader);
    Handle view =
        map_bytes(file_->get_descriptor(), reader, header_.length + entry.begin, reader.get_remaining_bytes(), false);
    view.element_size = static_cast<std::int16_t>(element_size(entry.type));
    const Shape sizes = entry.sizes;
    std::int64_t strides[kMaxRank];
    compute_dense_strides(sizes, nullptr, strides);
    set_geometry(view, sizes, strides);
    return view;
  }

  std::shared_ptr<detail::InputFile> file_;
  detail::SafetensorsHeader header_;
};

/// Opens the file and checks its header. No elements are read until `get` or `map` is called.
inline SafetensorsFile load_safetensors(const std::string& path) { return SafetensorsFile(path); }

/// Writes `tensors` in C order. If it throws, the old file is unchanged.
TENSOR_OUTLINE void save_safetensors(const std::string& path, NamedTensors tensors,
                                     const std::map<std::string, std::string>& metadata = {}) {
  detail::OutputFile file("save_safetensors", path);
  detail::check_unique_tensor_names(tensors, file.label());
  // Sorting by descending element size aligns every tensor.
  std::stable_sort(tensors.begin(), tensors.end(), [](const NamedTensor& a, const NamedTensor& b) {
    return element_size(a.to_any_tensor("").type) > element_size(b.to_any_tensor("").type);
  });
  std::int64_t file_size = 0;
  const std::string header = detail::serialize_safetensors_header(tensors, metadata, file.label(), file_size);
  file.reserve(file_size);
  file.write(header.data(), std::ssize(header));
  for (const NamedTensor& named_tensor : tensors)
    detail::write_elements(file, named_tensor.to_any_tensor("save_safetensors"));
  file.commit();
}

}  // namespace tensor::inline TENSOR_ISA
