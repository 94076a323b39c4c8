// DLPack export and import. The consumer keeps the producer's memory alive for as long as it uses it.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <type_traits>

// clang-format off
#include "tensor/tensor.hpp"
#include "tensor/core/hide_macros.hpp"
#ifdef TENSOR_CUDA_KERNELS
#include "tensor/cuda/stream_api.hpp"
#endif
// clang-format on

namespace tensor {
namespace detail::inline TENSOR_ISA {

constexpr DLDataType get_dlpack_type(ScalarType type) {
  const DLDataTypeCode code = type == ScalarType::Bool       ? kDLBool
                              : type == ScalarType::BFloat16 ? kDLBfloat
                              : is_complex(type)             ? kDLComplex
                              : is_floating_point(type)      ? kDLFloat
                              : is_unsigned(type)            ? kDLUInt
                                                             : kDLInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * element_size(type)), 1};
}

template <class Managed>
concept DlpackManaged = std::is_same_v<Managed, DLManagedTensorVersioned> || std::is_same_v<Managed, DLManagedTensor>;

template <class Managed>
struct DlpackExport {
  Managed managed;
  Handle handle;
};

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// Converts a DLPack dtype to a ScalarType, for use with `visit`. Returns `Undefined` if there is no equivalent.
constexpr ScalarType scalar_type_of_dlpack(DLDataType type) {
  int type_index = 0;
  for (; type_index < static_cast<int>(ScalarType::Undefined); ++type_index) {
    const DLDataType candidate = detail::get_dlpack_type(static_cast<ScalarType>(type_index));
    if (candidate.code == type.code && candidate.bits == type.bits && candidate.lanes == type.lanes) break;
  }
  return static_cast<ScalarType>(type_index);
}

/// Shares the elements of `x` until the consumer calls the result's deleter. For a CUDA tensor, it first synchronizes
/// the device.
template <detail::DlpackManaged Managed = DLManagedTensorVersioned, TensorLike X>
[[nodiscard]] Managed* to_dlpack(const X& x) {
  using namespace detail;
  constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  constexpr bool kIsReadOnly = std::is_const_v<typename X::element_type>;
  static_assert(kIsVersioned || !kIsReadOnly, "tensor: DLManagedTensor has no read-only flag; clone() the tensor.");
  Handle handle = materialize(x, "to_dlpack").handle();
  if constexpr (X::is_cuda()) {
#ifdef TENSOR_CUDA_KERNELS
    cuda::synchronize(x.device());
#else
    static_assert(kNever<X>, "tensor: to_dlpack of a CUDA tensor needs nvcc.");
#endif
  }
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the device is set below
  auto* const exported = new DlpackExport<Managed>{{}, std::move(handle)};
  const Handle& exported_handle = exported->handle;
  exported->managed.dl_tensor = {.data = exported_handle.numel == 0 ? nullptr : exported_handle.data,
                                 .device = {X::is_cuda() ? kDLCUDA : kDLCPU, exported_handle.placement().device},
                                 .ndim = exported_handle.rank,
                                 .dtype = get_dlpack_type(X::scalar_type()),
                                 .shape = const_cast<std::int64_t*>(exported_handle.sizes()),
                                 .strides = const_cast<std::int64_t*>(exported_handle.strides()),
                                 .byte_offset = 0};
  exported->managed.manager_ctx = exported;
  exported->managed.deleter = [](Managed* self) { delete static_cast<DlpackExport<Managed>*>(self->manager_ctx); };
  if constexpr (kIsVersioned) {
    exported->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    exported->managed.flags = kIsReadOnly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  }
  return &exported->managed;
}

/// Takes ownership of `managed`, whose deleter runs when the last handle is destroyed. If this throws, the caller keeps
/// ownership. Read-only memory requires a const T.
template <class T = float, class Backend = Cpu, detail::DlpackManaged Managed>
Tensor<T, Backend> from_dlpack(Managed* managed) {
  using namespace detail;
  constexpr std::string_view kOpName = "from_dlpack";
  if (managed == nullptr) throw_error(kOpName, "expected managed to be non-null");
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION)
      throw_error(kOpName, "expected DLPack major version ", DLPACK_MAJOR_VERSION, ", got ", managed->version.major);
    if (!std::is_const_v<T> && (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0)
      throw_error(kOpName, "the memory is read-only; use a const element type");
  }
  const DLTensor& dl_tensor = managed->dl_tensor;
  if (const ScalarType type = scalar_type_of_dlpack(dl_tensor.dtype); type != scalar_type_of<T>)
    throw_error(kOpName, "expected dtype ", scalar_type_of<T>, ", got ", type);
  const DLDeviceType device_type = dl_tensor.device.device_type;
  constexpr bool kOnCuda = std::is_same_v<Backend, Cuda>;
  if (device_type != (kOnCuda ? kDLCUDA : kDLCPU) && device_type != (kOnCuda ? kDLCUDAManaged : kDLCUDAHost))
    throw_error(kOpName, "expected ", kOnCuda ? "CUDA" : "CPU", " memory, got device_type ",
                static_cast<int>(device_type));
  if (dl_tensor.ndim < 0 || dl_tensor.ndim > kMaxRank)
    throw_error(kOpName, "expected ndim in [0, ", kMaxRank, "], got ", dl_tensor.ndim);

  Backend device;
  if constexpr (kOnCuda) device.index = dl_tensor.device.device_id;
  const auto rank = static_cast<std::size_t>(dl_tensor.ndim);
  const IntArrayRef sizes(dl_tensor.shape, rank);
  T* const data = reinterpret_cast<T*>(static_cast<std::byte*>(dl_tensor.data) + dl_tensor.byte_offset);
  const auto deleter = [managed](T* /*data*/) {
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
  return dl_tensor.strides == nullptr ? from_blob(data, sizes, deleter, device)
                                      : from_blob(data, sizes, IntArrayRef(dl_tensor.strides, rank), deleter, device);
}

}  // namespace TENSOR_ISA
}  // namespace tensor

#include "tensor/core/restore_macros.hpp"
