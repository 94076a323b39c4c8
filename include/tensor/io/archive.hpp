// Code shared by the formats that store several named tensors.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/io/npy_dtype.hpp"
#include "tensor/io/part.hpp"

namespace tensor::inline TENSOR_ISA {

/// A tensor of any dtype and device, to be saved under a name. An expression is evaluated eagerly.
class NamedTensor {
 public:
  template <TensorLike X>
  NamedTensor(std::string tensor_name, const X& x)
      : name(std::move(tensor_name)),
        type_(x.scalar_type()),
        handle_(detail::materialize(x, "save").handle()),
        copy_(detail::kCopy<X>),
        evaluate_(detail::evaluate_region<detail::BackendOf<X>>),
        is_on_host_(!X::is_cuda()) {}
  template <TensorLike X>
  NamedTensor(const std::pair<const std::string, X>& entry) : NamedTensor(entry.first, entry.second) {}

  std::string name;

  // For the library's own use. The result is valid for the lifetime of this object.
  detail::AnyTensor to_any_tensor(std::string_view op_name) const {
    return {type_, detail::make_copy_statement(copy_, handle_, op_name), evaluate_,
            is_on_host_ && handle_.contiguous ? handle_.data : nullptr};
  }

 private:
  ScalarType type_;
  detail::Handle handle_;
  detail::ElementwiseFunction copy_;
  detail::Handle (*evaluate_)(detail::Statement, const detail::TensorRegion&);
  bool is_on_host_;
};

/// Constructible from a braced list, or from a `std::map` of tensors.
struct NamedTensors : std::vector<NamedTensor> {
  using std::vector<NamedTensor>::vector;
  template <TensorLike X>
  NamedTensors(const std::map<std::string, X>& tensors) : std::vector<NamedTensor>(tensors.begin(), tensors.end()) {}
};

}  // namespace tensor::inline TENSOR_ISA

namespace tensor::detail::inline TENSOR_ISA {

/// Quotes a name from a file for an error message. Truncates it to 200 bytes and replaces control characters with '?'.
TENSOR_COLD std::string quote_entry_name(std::string_view name) {
  std::string sanitized(name.substr(0, 200));
  for (char& c : sanitized) c = static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c;
  return '\'' + sanitized + '\'';
}

inline void check_unique_tensor_names(const NamedTensors& tensors, std::string_view label) {
  std::set<std::string_view> seen;
  for (const NamedTensor& named_tensor : tensors) {
    if (!seen.insert(named_tensor.name).second)
      throw_error(label, "the name ", quote_entry_name(named_tensor.name), " appears twice");
  }
}

/// Maps the tensor names in a file to their entries.
template <class Entry>
struct ArchiveIndex : std::map<std::string, Entry, std::less<>> {
  std::vector<std::string> get_names() const {
    std::vector<std::string> names;
    names.reserve(this->size());
    for (const auto& entry : *this) names.push_back(entry.first);
    return names;
  }

  const Entry& get_entry_by_name(std::string_view name, std::string_view label) const {
    auto nearest = this->lower_bound(name);
    if (nearest != this->end() && nearest->first == name) return nearest->second;
    if (this->empty())
      throw_error(label, "no tensor is named ", quote_entry_name(name), "; the file contains no tensors");
    if (nearest == this->end()) --nearest;
    throw_error(label, "none of the file's ", this->size(), " tensors is named ", quote_entry_name(name),
                "; the alphabetically adjacent name is ", quote_entry_name(nearest->first));
  }
};

}  // namespace tensor::detail::inline TENSOR_ISA
