// A packet is the group of elements of an operand that one thread loads or stores: with one vector access if they are
// contiguous and aligned, and otherwise element by element.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "tensor/cuda/thread.hpp"
#include "tensor/expr/tangent.hpp"

namespace tensor::detail::inline TENSOR_ISA::gpu {

/// The widest vector access of a thread.
inline constexpr int kPacketBytes = 16;

/// The element size of leaf `Index` of the kernel tree `Node`, or 0 if there is no such leaf. It lets a thread issue
/// all its loads before it uses any.
template <class Node, int Index>
inline constexpr int kLeafSize = 0;
template <class T>
inline constexpr int kLeafSize<Leaf<T>, 0> = sizeof(T);
template <class To, class Child, int Index>
inline constexpr int kLeafSize<Cast<To, Child>, Index> = kLeafSize<Child, Index>;
template <class Op, class T, int... Child, class... Children, int Index>
inline constexpr int kLeafSize<Apply<Op, T, std::integer_sequence<int, Child...>, Children...>, Index> =
    (kLeafSize<Children, Index - count_leaves_before<Children...>(Child)> + ... + 0);
template <class Kernel, int Index>
inline constexpr int kLeafSize<Tangent<Kernel>, Index> = kLeafSize<Kernel, Index>;
template <class Kernel, int Index>
inline constexpr int kLeafSize<PackedJet<Kernel>, Index> = kLeafSize<Kernel, Index>;
template <int ArgumentIndex, class T, class Kernel, int Index>
inline constexpr int kLeafSize<Gradient<ArgumentIndex, T, Kernel>, Index> =
    kLeafSize<Kernel, Index> + kLeafSize<Leaf<typename Kernel::value_type>, Index - Kernel::traits.leaf_count>;

/// Aligned raw bytes, which one instruction loads or stores. Above 16 bytes it takes several instructions.
template <int Bytes>
struct __attribute__((may_alias, aligned(Bytes < kPacketBytes ? Bytes : kPacketBytes))) RawBytes {
  using Word = UnsignedOfSize<(Bytes < 4 ? Bytes : 4)>;
  Word words[Bytes / sizeof(Word)];
};

template <int Bytes>
TENSOR_LANE RawBytes<Bytes>& as_raw_bytes(const void* address) {
  return *static_cast<RawBytes<Bytes>*>(const_cast<void*>(address));
}

template <int Size, int Width>
struct Packet {
  RawBytes<Size> elements[Width];
};

/// `get_address(i)` returns the address of element i. Past the end of a partial packet it must repeat an earlier
/// address, so that the kernel reads only valid values.
template <int Size, int Width, class GetAddress>
TENSOR_LANE Packet<Size, Width> load_packet(bool is_vector_access, const GetAddress& get_address) {
  RawBytes<Size * Width> raw_bytes;  // nvcc would load single bytes if `bit_cast_value` read the memory itself
  if (Width == 1 || is_vector_access) {
    raw_bytes = as_raw_bytes<Size * Width>(get_address(0));
  } else {
    Packet<Size, Width> packet;
    TENSOR_DEVICE_UNROLL(Width)
    for (int i = 0; i < Width; ++i) packet.elements[i] = as_raw_bytes<Size>(get_address(i));
    raw_bytes = bit_cast_value<RawBytes<Size * Width>>(packet);
  }
  return bit_cast_value<Packet<Size, Width>>(raw_bytes);
}

template <int Size, int Width, class GetAddress>
TENSOR_LANE void store_packet(const Packet<Size, Width>& packet, int count, bool is_vector_access,
                              const GetAddress& get_address) {
  if (Width == 1 || is_vector_access) {
    as_raw_bytes<Size * Width>(get_address(0)) = bit_cast_value<RawBytes<Size * Width>>(packet);
  } else {
    TENSOR_DEVICE_UNROLL(Width)
    for (int i = 0; i < Width; ++i) {
      if (i < count) as_raw_bytes<Size>(get_address(i)) = packet.elements[i];
    }
  }
}

/// The kernel source that supplies element `element` of each leaf's packet.
struct PacketSource {
  static constexpr int lanes = 1;
  const void* const* packets;
  int element = 0;
  std::int64_t index = 0;

  template <class T, int Leaf>
  TENSOR_LANE lane::Lanes<T, 1> load() const {
    return lane::load<T, 1>(static_cast<const RawBytes<sizeof(T)>*>(packets[Leaf]) + element);
  }
  TENSOR_LANE std::int64_t position() const { return index; }
};

inline bool is_aligned(const void* address, std::int64_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % static_cast<std::uintptr_t>(bytes) == 0;
}

}  // namespace tensor::detail::inline TENSOR_ISA::gpu
