// The start of a .npy file: a magic string, a version, a length, and a Python dict that describes the array.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/core/shape.hpp"
#include "tensor/io/bytes.hpp"
#include "tensor/io/npy_dtype.hpp"

namespace tensor::detail::inline TENSOR_ISA {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
/// The maximum of format version 1. A numeric array needs less than 2 KiB at any rank.
inline constexpr std::int64_t kMaxNpyHeaderBytes = 65535;

struct NpyHeader {
  NpyDtype dtype;
  bool fortran_order = false;
  Shape shape;
};

/// Parses `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class NpyDictParser {
 public:
  NpyDictParser(std::string_view text, std::string_view label) : unparsed_(text), label_(label) {}

  TENSOR_COLD NpyHeader parse() {
    NpyHeader header;
    bool has_order = false, has_shape = false;
    expect("{", "'{'");
    while (!accept("}")) {
      const std::string_view key = parse_string();
      expect(":", "':'");
      if (key == "descr") {
        if (accept("["))
          throw_error(label_, "structured arrays are not supported; save each field as a separate array");
        header.dtype = parse_npy_descr(parse_string(), label_);
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False", "True or False");
        has_order = true;
      } else if (key == "shape") {
        header.shape = parse_shape();
        has_shape = true;
      } else {
        throw_error(label_, "the header has the unknown key '", make_printable_excerpt(key), "'");
      }
      if (!accept(",") && !unparsed_.starts_with('}')) throw_syntax_error("',' or '}'");
    }
    skip_whitespace();
    if (!unparsed_.empty()) throw_syntax_error("nothing after '}'");
    if (header.dtype.type == ScalarType::Undefined) throw_error(label_, "the header has no 'descr'");
    if (!has_order) throw_error(label_, "the header has no 'fortran_order'");
    if (!has_shape) throw_error(label_, "the header has no 'shape'");
    return header;
  }

 private:
  [[noreturn]] TENSOR_COLD void throw_syntax_error(const char* expected) const {
    if (unparsed_.empty())
      throw_error(label_, "the header is malformed: expected ", expected, ", got the end of the header");
    throw_error(label_, "the header is malformed: expected ", expected, " at \"", make_printable_excerpt(unparsed_),
                "\"");
  }

  /// Skips `count` characters, or all of them for npos.
  void skip(std::size_t count) { unparsed_.remove_prefix(count < unparsed_.size() ? count : unparsed_.size()); }

  /// Skips whitespace and Python comments.
  TENSOR_COLD void skip_whitespace() {
    while (skip(unparsed_.find_first_not_of(" \t\r\n\f")), unparsed_.starts_with('#')) skip(unparsed_.find('\n'));
  }

  TENSOR_COLD bool accept(std::string_view token) {
    skip_whitespace();
    if (!unparsed_.starts_with(token)) return false;
    skip(token.size());
    return true;
  }

  void expect(std::string_view token, const char* expected) {
    if (!accept(token)) throw_syntax_error(expected);
  }

  TENSOR_COLD std::string_view parse_string() {
    accept("u");  // Python 2's prefix for a Unicode string
    const std::size_t end =
        unparsed_.find_first_of("'\"") == 0 ? unparsed_.find(unparsed_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) throw_syntax_error("a quoted string");
    const std::string_view text = unparsed_.substr(1, end - 1);
    skip(end + 1);
    return text;
  }

  TENSOR_COLD Shape parse_shape() {
    Shape sizes;
    expect("(", "a tuple of sizes");
    while (!accept(")")) {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(unparsed_.data(), unparsed_.data() + unparsed_.size(), size);
      if (error == std::errc::result_out_of_range) throw_error(label_, "a size in the shape is too large for 64 bits");
      if (error != std::errc()) throw_syntax_error("a size");
      if (sizes.size() == kMaxRank) throw_error(label_, "the shape has more than ", kMaxRank, " dimensions");
      sizes.push_back(size);
      skip(static_cast<std::size_t>(end - unparsed_.data()));
      accept("L");  // Python 2's suffix for a long
      if (!accept(",") && !unparsed_.starts_with(')')) throw_syntax_error("',' or ')'");
    }
    return sizes;
  }

  std::string_view unparsed_;
  std::string_view label_;
};

/// Guesses the format of a file that lacks the magic string from `start`, its first bytes.
TENSOR_COLD const char* guess_file_format(std::string_view start) {
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6"))
    return "a zip archive, such as an .npz or a PyTorch checkpoint";
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) return "a Python pickle";
  if (start.starts_with("\x1f\x8b")) return "a gzip file";
  if (start.starts_with("\x89HDF")) return "an HDF5 file";
  if (start.starts_with("version ")) return "text, probably a Git LFS pointer";
  if (start.starts_with("\xef\xbb\xbf") || start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    return "text";  // a byte-order mark
  for (const char c : start) {
    if ((c < ' ' || c > '~') && c != '\t' && c != '\n' && c != '\r') return "an unknown format";
  }
  return "text";
}

TENSOR_COLD std::string read_header_bytes(ByteSource& source, std::int64_t count) {
  if (count > source.get_remaining_bytes()) throw_error(source.label(), "the file is truncated inside its header");
  std::string bytes(static_cast<std::size_t>(count), '\0');
  source.read(bytes.data(), count);
  return bytes;
}

/// Reads and parses the header, and leaves `source` at the first element.
TENSOR_COLD NpyHeader read_npy_header(ByteSource& source) {
  const std::string_view label = source.label();
  if (source.get_remaining_bytes() == 0) throw_error(label, "the file is empty");
  constexpr std::int64_t kStartBytes = kNpyMagic.size() + 2;
  std::string start = read_header_bytes(
      source, source.get_remaining_bytes() < kStartBytes ? source.get_remaining_bytes() : kStartBytes);
  if (!kNpyMagic.starts_with(std::string_view(start).substr(0, kNpyMagic.size())))
    throw_error(label, "expected a .npy file, got ", guess_file_format(start));
  start += read_header_bytes(source, kStartBytes - static_cast<std::int64_t>(start.size()));

  const int major = static_cast<unsigned char>(start[6]), minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0)
    throw_error(label, "expected format version 1.0, 2.0 or 3.0, got ", major, ".", minor);

  std::int64_t length = 0;
  int shift = 0;
  for (const char byte : read_header_bytes(source, major == 1 ? 2 : 4)) {
    length |= std::int64_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  if (length > kMaxNpyHeaderBytes)
    throw_error(label, "expected a header length of at most ", kMaxNpyHeaderBytes, " bytes, got ", length);
  return NpyDictParser(read_header_bytes(source, length), label).parse();
}

/// Returns the bytes that precede the elements, for format version 1.0 and C order.
TENSOR_COLD std::string serialize_npy_header(ScalarType type, IntArrayRef shape) {
  std::string dict = "{'descr': '";
  dict.append(get_npy_descr(type)).append("', 'fortran_order': False, 'shape': (");
  for (std::size_t d = 0; d < shape.size(); ++d) dict.append(d > 0 ? ", " : "").append(std::to_string(shape[d]));
  dict += shape.size() == 1 ? ",), }" : "), }";

  // Spaces and a newline align the elements to 64 bytes, for readers that map the file.
  constexpr std::size_t kAlignment = 64, kPreambleBytes = kNpyMagic.size() + 4;
  dict.append(kAlignment - 1 - (kPreambleBytes + dict.size()) % kAlignment, ' ') += '\n';
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(dict.size() & 0xff), static_cast<char>(dict.size() >> 8)};
  return bytes += dict;
}

}  // namespace tensor::detail::inline TENSOR_ISA
