// Copies that cross between the host and a device, or between devices.
#pragma once

#include <type_traits>

#include "tensor/dispatch/assign.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// Writes `x`, cast and broadcast, to `out` on another device. One contiguous transfer moves the data: `x` is first
/// evaluated densely on its own device, and the result is copied to the layout of `out` on the destination device.
template <class Out, class X>
void transfer_tensor(const Out& out, const X& x, std::string_view op_name, bool non_blocking) {
  using T = ValueOf<Out>;
  using To = BackendOf<Out>;
  using From = BackendOf<X>;
  using Device = Engine<std::conditional_t<std::is_same_v<To, Cpu>, From, To>>;
  const View& target = out.handle();
  check_broadcasts_to(x.get_shape_view(), target, op_name);

  Handle sent(sizeof(T));
  if constexpr (MaterializedTensor<X> && std::is_same_v<ValueOf<X>, T>) {
    if (x.handle().contiguous || has_same_dense_layout(target, x.handle())) sent = x.handle();
  }
  if (sent.owner == nullptr)
    sent = evaluate<T>(x, op_name, target.contiguous ? MemoryFormat::Contiguous : MemoryFormat::Preserve);

  if (has_same_dense_layout(target, sent)) {
    begin_write(target, op_name);
    Device::template transfer<To, From>(target, sent, op_name, non_blocking);
  } else {
    const Tensor<T, To> received(
        allocate_strided<To>(sizeof(T), sent.size_list(), sent.strides(), sent.numel, get_placement(target), op_name));
    Device::template transfer<To, From>(received.handle(), sent, op_name, non_blocking);
    write(out, received, op_name);
  }
}

/// Writes `x` to `out`, on the same device or another.
template <class Out, class X>
TENSOR_INLINE void copy_across_backends(const Out& out, X&& x, std::string_view op_name,
                                        [[maybe_unused]] bool non_blocking = false) {
  if constexpr (!std::is_same_v<BackendOf<Out>, BackendOf<X>>) {
    transfer_tensor(out, x, op_name, non_blocking);
  } else {
    if constexpr (!std::is_same_v<BackendOf<X>, Cpu>) {
      if (out.device() != x.device()) return transfer_tensor(out, x, op_name, non_blocking);
    }
    write(out, std::forward<X>(x), op_name);
  }
}

}  // namespace tensor::detail::inline TENSOR_ISA
