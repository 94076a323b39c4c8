// The tags for layout, device and pinning, and the parser of a factory's optional parameters.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "tensor/core/names.hpp"
#include "tensor/core/storage.hpp"

namespace tensor {

struct Cpu {
  bool operator==(const Cpu&) const = default;
};
struct Cuda {
  int index = 0;
  bool operator==(const Cuda&) const = default;
};
struct Strided {
  bool operator==(const Strided&) const = default;
};
struct SparseCoo {
  bool operator==(const SparseCoo&) const = default;
};
struct SparseCsr {
  bool operator==(const SparseCsr&) const = default;
};
struct SparseCsc {
  bool operator==(const SparseCsc&) const = default;
};
struct Pinned {};
struct NonBlocking {};
class Generator;

inline constexpr Cpu kCPU{};
inline constexpr Cuda kCUDA{};
inline constexpr Strided kStrided{};
inline constexpr SparseCoo kSparse{};
inline constexpr SparseCsr kSparseCsr{};
inline constexpr SparseCsc kSparseCsc{};
inline constexpr Pinned kPinned{};
/// Lets `to` return before a copy between a device and pinned memory is done.
inline constexpr NonBlocking kNonBlocking{};

/// The order of a new tensor's dimensions in memory. `Preserve` follows the source tensor.
enum class MemoryFormat : std::uint8_t { Preserve, Contiguous, ChannelsLast, ChannelsLast3d };

namespace detail {

class Handle;

/// The option by which an out form passes its tensor to the factory, after its dtype and device.
struct Destination {
  Handle* handle = nullptr;
  bool can_resize = false;
};

template <class Option>
inline constexpr bool kIsDtype = false;
template <class T>
inline constexpr bool kIsDtype<Dtype<T>> = true;
template <class Option>
inline constexpr bool kIsDevice = std::is_same_v<Option, Cpu> || std::is_same_v<Option, Cuda>;

template <class Option>
inline constexpr bool kIsSparseLayout =
    std::is_same_v<Option, SparseCoo> || std::is_same_v<Option, SparseCsr> || std::is_same_v<Option, SparseCsc>;

/// An optional argument of a factory. A bare bool is `pin_memory`, and is valid only in the fourth position.
template <class T>
concept Option =
    kIsDtype<T> || kIsDevice<T> || std::is_same_v<T, Strided> || kIsSparseLayout<T> || std::is_same_v<T, Pinned> ||
    std::is_same_v<T, NonBlocking> || std::is_same_v<T, MemoryFormat> || std::is_same_v<T, std::nullopt_t> ||
    std::is_same_v<T, bool> || std::is_same_v<T, Names> || std::is_same_v<T, Destination>;

template <class... Arguments>
inline constexpr bool kStartsWithBool = false;
template <class... Rest>
inline constexpr bool kStartsWithBool<bool, Rest...> = true;

/// A leading bool is left to overloads that take one as their own parameter, as `hann_window` does.
template <class... Arguments>
concept OptionList = (Option<Arguments> && ...) && !kStartsWithBool<Arguments...>;

template <class Default, class... Arguments>
struct SelectedDtype {
  using type = Default;
};
template <class Default, class First, class... Rest>
struct SelectedDtype<Default, First, Rest...> : SelectedDtype<Default, Rest...> {};
template <class Default, class T, class... Rest>
struct SelectedDtype<Default, Dtype<T>, Rest...> {
  using type = T;
};

template <class... Arguments>
constexpr bool has_bool_only_in_fourth_position() {
  [[maybe_unused]] int position = 0;
  return (((position += std::is_same_v<Arguments, Names> || std::is_same_v<Arguments, Generator> ? 0 : 1) == 4 ||
           !std::is_same_v<Arguments, bool>) &&
          ...);
}

/// A factory's options. `DefaultType` and `DefaultBackend` apply if the dtype or the device is omitted.
template <class DefaultType, class DefaultBackend, class... Arguments>
struct Options {
  static_assert((kIsDtype<Arguments> + ... + 0) <= 1 && (kIsDevice<Arguments> + ... + 0) <= 1 &&
                    (std::is_same_v<Arguments, MemoryFormat> + ... + 0) <= 1 &&
                    (std::is_same_v<Arguments, Names> + ... + 0) <= 1,
                "tensor: give each of dtype, device, memory format and names at most once.");
  static_assert(has_bool_only_in_fourth_position<Arguments...>(),
                "tensor: a bare bool means pin_memory only after dtype, layout and device; write kPinned instead.");

  static_assert(!(kIsSparseLayout<Arguments> || ...),
                "tensor: only the forms of zeros and empty accept a sparse layout; convert others with to_sparse().");

  using type = typename SelectedDtype<DefaultType, Arguments...>::type;
  using backend = std::conditional_t<(std::is_same_v<Arguments, Cuda> || ...), Cuda,
                                     std::conditional_t<(std::is_same_v<Arguments, Cpu> || ...), Cpu, DefaultBackend>>;
  static constexpr bool known_at_compile_time =
      ((std::is_empty_v<Arguments> && !std::is_same_v<Arguments, Pinned>) && ...);

  Placement placement;
  MemoryFormat format = MemoryFormat::Preserve;
  Destination destination;

  /// `inherited` is the placement of the source tensor. As in PyTorch, pinning is never inherited.
  explicit Options(Placement inherited, const Arguments&... arguments) : placement{inherited.device, false} {
    (apply_option(arguments), ...);
  }

 private:
  void apply_option(Cpu) { placement.device = 0; }
  void apply_option(Cuda device) { placement.device = device.index; }
  void apply_option(Pinned) { placement.pinned = true; }
  void apply_option(bool pin_memory) { placement.pinned = placement.pinned || pin_memory; }
  void apply_option(MemoryFormat memory_format) { format = memory_format; }
  void apply_option(Destination out) { destination = out; }
  template <class Other>
  void apply_option(const Other& /*option*/) {}
};

}  // namespace detail
}  // namespace tensor
