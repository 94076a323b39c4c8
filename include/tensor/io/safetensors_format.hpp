// The header of a safetensors file: an 8-byte length, and JSON with each tensor's dtype, shape and byte range.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensor/io/archive.hpp"
#include "tensor/io/npy_header.hpp"

namespace tensor::detail::inline TENSOR_ISA {

static_assert(std::endian::native == std::endian::little, "tensor: safetensors files need a little-endian machine.");

/// The limit of the reference reader.
inline constexpr std::uint64_t kMaxSafetensorsHeaderBytes = 100'000'000;
/// The format itself has a nesting depth of 3.
inline constexpr int kMaxSafetensorsHeaderDepth = 16;
inline constexpr std::string_view kJsonWhitespace = " \t\n\r";
inline constexpr const char* kMetadataKey = "__metadata__";

inline constexpr std::pair<std::string_view, ScalarType> kSafetensorsCodes[] = {
    {"BOOL", kBool},     {"U8", kUInt8},    {"U16", kUInt16},  {"U32", kUInt32},   {"U64", kUInt64},
    {"I8", kInt8},       {"I16", kInt16},   {"I32", kInt32},   {"I64", kInt64},    {"F16", kFloat16},
    {"BF16", kBFloat16}, {"F32", kFloat32}, {"F64", kFloat64}, {"C64", kComplex64}};

struct SafetensorsEntry {
  std::string code;
  /// Undefined if `code` is an unsupported dtype.
  ScalarType type = ScalarType::Undefined;
  std::vector<std::int64_t> sizes;
  /// The byte range, relative to the end of the header.
  std::int64_t begin = 0, end = 0;
};

struct SafetensorsHeader {
  ArchiveIndex<SafetensorsEntry> entries;
  std::map<std::string, std::string> metadata;
  /// The file offset of the first element.
  std::int64_t length = 0;
};

/// The fields of one tensor's JSON object, before validation.
struct SafetensorsFields {
  struct IntegerList {
    std::vector<std::int64_t> values;
    /// False unless the JSON value is an array of at most kMaxRank non-negative 64-bit integers.
    bool is_valid = true;
  };

  std::optional<std::string> dtype;
  std::optional<IntegerList> shape, data_offsets;
};

TENSOR_COLD SafetensorsEntry validate_safetensors_entry(const SafetensorsFields& fields, std::string_view label) {
  if (!fields.dtype || !fields.shape || !fields.data_offsets)
    throw_error(label, "the entry must have a dtype, a shape and data_offsets");
  if (!fields.shape->is_valid || !fields.data_offsets->is_valid) {
    throw_error(label, "expected ", fields.shape->is_valid ? "data_offsets" : "shape", " to be an array of at most ",
                kMaxRank, " non-negative integers");
  }
  SafetensorsEntry entry{.code = *fields.dtype, .sizes = fields.shape->values};
  const std::vector<std::int64_t>& offsets = fields.data_offsets->values;
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw_error(label, "expected data_offsets [begin, end] with begin <= end, got ", offsets);
  entry.begin = offsets[0], entry.end = offsets[1];
  for (const auto& [code, type] : kSafetensorsCodes) {
    if (code != entry.code) continue;
    const auto size = static_cast<std::int64_t>(element_size(entry.type = type));
    if (const std::int64_t bytes = checked_numel(Shape(entry.sizes), size, label) * size;
        bytes != entry.end - entry.begin)
      throw_error(label, "the shape ", entry.sizes, " of ", type, " needs ", bytes, " bytes, but data_offsets is ",
                  offsets);
  }
  return entry;
}

/// Fills a header from nlohmann_json's SAX events, whose names its public methods have. Unknown fields are not stored,
/// whereas a document tree would take up to thirty times the header's size.
class SafetensorsHeaderParser {
 public:
  SafetensorsHeaderParser(SafetensorsHeader& header, std::string_view label) : header_(header), label_(label) {}

  bool null() { return (depth_ == kEntryDepth && is_in_metadata()) || handle_scalar(); }
  bool boolean(bool /*value*/) { return handle_scalar(); }
  bool number_integer(std::int64_t /*negative_value*/) { return handle_scalar(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return handle_scalar(); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return handle_scalar(); }

  bool number_unsigned(std::uint64_t value) {
    if (depth_ != kListDepth || list_ == nullptr || value > INT64_MAX || list_->values.size() == kMaxRank)
      return handle_scalar();
    list_->values.push_back(static_cast<std::int64_t>(value));
    return true;
  }

  bool string(std::string& value) {
    if (depth_ == kFieldDepth && is_in_metadata())
      header_.metadata[field_name_] = std::move(value);
    else if (depth_ == kFieldDepth && field_name_ == "dtype")
      fields_.dtype = std::move(value);
    else
      return handle_scalar();
    return true;
  }

  bool key(std::string& text) {
    if (depth_ == kEntryDepth) {
      entry_name_ = std::move(text);
      field_name_.clear();
      list_ = nullptr;
      fields_ = {};
    } else if (depth_ == kFieldDepth) {
      field_name_ = std::move(text);
      list_ = field_name_ == "shape"          ? &fields_.shape.emplace()
              : field_name_ == "data_offsets" ? &fields_.data_offsets.emplace()
                                              : nullptr;
    }
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open_container(depth_ <= kEntryDepth); }
  bool start_array(std::size_t /*size*/) { return open_container(depth_ == kFieldDepth && !is_in_metadata()); }
  bool end_object() { return close_container(); }
  bool end_array() { return close_container(); }

  [[noreturn]] bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const std::exception& error) {
    throw_error(label_, "the header is malformed: ", quote_entry_name(error.what()));
  }

 private:
  /// The number of containers around a tensor's object, one of its fields, and an item of its shape.
  static constexpr int kEntryDepth = 1, kFieldDepth = 2, kListDepth = 3;

  bool is_in_metadata() const { return entry_name_ == kMetadataKey; }

  /// Handles a value of a type that the format does not have at this position. It is valid only in an unknown field.
  void handle_unexpected_value() {
    if (depth_ == 0) throw_error(label_, "the header is malformed: it is not a JSON object");
    if (is_in_metadata())
      throw_error(label_, "the header is malformed: ", kMetadataKey, " must map strings to strings");
    if (list_ != nullptr) list_->is_valid = false;
  }

  bool handle_scalar() {
    handle_unexpected_value();
    if (depth_ == kEntryDepth) add_entry();
    return true;
  }

  bool open_container(bool is_expected) {
    if (!is_expected) handle_unexpected_value();
    if (++depth_ > kMaxSafetensorsHeaderDepth)
      throw_error(label_, "the header is nested more than ", kMaxSafetensorsHeaderDepth, " deep");
    return true;
  }

  bool close_container() {
    if (--depth_ == kEntryDepth && !is_in_metadata()) add_entry();
    return true;
  }

  TENSOR_COLD void add_entry() {
    const std::string name = quote_entry_name(entry_name_);
    if (!header_.entries.emplace(entry_name_, validate_safetensors_entry(fields_, std::string(label_) + ": " + name))
             .second)
      throw_error(label_, "the name ", name, " appears twice");
  }

  SafetensorsHeader& header_;
  std::string_view label_;
  int depth_ = 0;
  std::string entry_name_, field_name_;
  SafetensorsFields fields_;
  /// The member of `fields_` that `field_name_` denotes, if that is a list.
  SafetensorsFields::IntegerList* list_ = nullptr;
};

/// Throws unless `entries` cover the `bytes` bytes after the header, with no gap and no overlap.
TENSOR_COLD void check_safetensors_offsets(const ArchiveIndex<SafetensorsEntry>& entries, std::int64_t bytes,
                                           std::string_view label) {
  std::multimap<std::pair<std::int64_t, std::int64_t>, std::string_view> sorted_ranges;
  for (const auto& [name, entry] : entries) sorted_ranges.emplace(std::pair(entry.begin, entry.end), name);
  std::int64_t expected_begin = 0;
  for (const auto& [range, name] : sorted_ranges) {
    if (range.first != expected_begin)
      throw_error(label, quote_entry_name(name), " starts at byte ", range.first, ", but the tensor before it ends at ",
                  expected_begin);
    expected_begin = range.second;
  }
  if (expected_begin != bytes)
    throw_error(label, expected_begin > bytes ? "the file is truncated: " : "", "the tensors occupy ", expected_begin,
                " bytes, but ", bytes, " follow the header");
}

TENSOR_COLD SafetensorsHeader read_safetensors_header(ByteSource& source) {
  const std::string_view label = source.label();
  char start[9] = {};
  if (source.get_remaining_bytes() < std::ssize(start))
    throw_error(label, "the file has only ", source.get_remaining_bytes(), " bytes");
  source.read(start, sizeof start);
  std::uint64_t length = 0;
  std::memcpy(&length, start, sizeof length);
  const bool is_length_valid = length != 0 && length <= kMaxSafetensorsHeaderBytes;
  if (start[8] != '{' && !(is_length_valid && kJsonWhitespace.find(start[8]) != std::string_view::npos))
    throw_error(label, "expected a safetensors file, got ", guess_file_format({start, sizeof start}));
  if (!is_length_valid)
    throw_error(label, "expected a header length in [1, ", kMaxSafetensorsHeaderBytes, "] bytes, got ", length);
  std::string text = start[8] + read_header_bytes(source, static_cast<std::int64_t>(length) - 1);
  // The parser would buffer the padding.
  text.erase(text.find_last_not_of(kJsonWhitespace) + 1);

  SafetensorsHeader header;
  header.length = static_cast<std::int64_t>(sizeof length + length);
  SafetensorsHeaderParser parser(header, label);
  nlohmann::json::sax_parse(text, &parser);
  check_safetensors_offsets(header.entries, source.get_remaining_bytes(), label);
  return header;
}

/// Returns the bytes that precede the elements of `tensors`, in the given order. Sets `file_size` to the total size.
TENSOR_COLD std::string serialize_safetensors_header(const NamedTensors& tensors,
                                                     const std::map<std::string, std::string>& metadata,
                                                     std::string_view label, std::int64_t& file_size) {
  nlohmann::json json = nlohmann::json::object();
  if (!metadata.empty()) json[kMetadataKey] = metadata;
  file_size = 0;
  for (const NamedTensor& named_tensor : tensors) {
    const AnyTensor x = named_tensor.to_any_tensor(label);
    const auto* code_entry = std::find_if(std::begin(kSafetensorsCodes), std::end(kSafetensorsCodes),
                                          [&](const auto& pair) { return pair.second == x.type; });
    if (code_entry == std::end(kSafetensorsCodes))
      throw_error(label, quote_entry_name(named_tensor.name), " is ", x.type,
                  ", which the format does not support; save its view_as_real");
    if (named_tensor.name == kMetadataKey)
      throw_error(label, "the name '", kMetadataKey, "' is reserved by the format");
    const std::int64_t begin = file_size, bytes = x.get_shape_view().numel * x.get_shape_view().element_size;
    if (bytes > INT64_MAX / 2 - file_size) throw_error(label, "the tensors are too large");
    file_size += bytes;
    json[named_tensor.name] = {{"dtype", code_entry->first},
                               {"shape", x.get_shape_view().size_list().vec()},
                               {"data_offsets", {begin, file_size}}};
  }
  std::string bytes(sizeof(std::uint64_t), '\0');
  try {
    bytes += json.dump();
  } catch (const nlohmann::json::type_error&) {
    throw_error(label, "the names and the metadata must be UTF-8");
  }
  bytes.resize(static_cast<std::size_t>(round_up(std::ssize(bytes), kCacheLine)), ' ');
  const std::uint64_t length = bytes.size() - sizeof length;
  if (length > kMaxSafetensorsHeaderBytes)
    throw_error(label, "the header would need ", length, " bytes, but the limit is ", kMaxSafetensorsHeaderBytes);
  std::memcpy(bytes.data(), &length, sizeof length);
  file_size += std::ssize(bytes);
  return bytes;
}

}  // namespace tensor::detail::inline TENSOR_ISA
