// Either every tensor of a safetensors header is within the file and fills its byte range, or reading throws an Error.
#include <tensor/io/safetensors.hpp>

#include "fuzz/bytes.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace tensor;
  FuzzBytes bytes(data, size);
  const auto header = detail::read_safetensors_header(bytes);
  for (const auto& [name, entry] : header.entries) {
    if (entry.begin < 0 || entry.begin > entry.end || std::cmp_greater(header.length + entry.end, size))
      __builtin_trap();
    if (entry.type == ScalarType::Undefined) continue;
    FuzzBytes tensor_bytes(data + header.length + entry.begin, static_cast<std::size_t>(entry.end - entry.begin));
    detail::read_elements(tensor_bytes, {{entry.type}, false, entry.sizes}, kFloat32,
                          detail::get_converter<float, true>);
    if (tensor_bytes.get_remaining_bytes() != 0) __builtin_trap();
  }
  return 0;
} catch (const tensor::Error&) {
  return 0;
}
