// Describes a view as an MPI datatype, so that any strides and any element count are transferred without a copy.
#pragma once

#include <mpi.h>

#include <bit>
#include <cstdint>
#include <exception>
#include <string_view>
#include <utility>

#include "tensor/ops/methods/tensor_methods.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// MPI's counts have the type int.
inline constexpr std::int64_t kMaxMpiCount = std::int64_t{1} << 30;

/// Throws unless `status` is MPI_SUCCESS. MPI returns errors only if the communicator's error handler does not abort.
inline void check_mpi(int status, std::string_view op_name) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw_error(op_name, "MPI failed: ", std::string_view(text));
}

/// float16 and bfloat16 are transferred as uint16.
inline MPI_Datatype get_mpi_type(ScalarType type) {
  const MPI_Datatype types[] = {MPI_C_BOOL,   MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,        MPI_UINT64_T,
                                MPI_INT8_T,   MPI_INT16_T, MPI_INT32_T,  MPI_INT64_T,         MPI_UINT16_T,
                                MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE,   MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
  static_assert(std::size(types) == static_cast<std::size_t>(ScalarType::Undefined));
  return types[static_cast<int>(type)];
}

struct MpiCommunicator {
  int rank = 0, size = 0;

  MpiCommunicator(MPI_Comm comm, std::string_view op_name) {
    check_mpi(MPI_Comm_rank(comm, &rank), op_name);
    check_mpi(MPI_Comm_size(comm, &size), op_name);
  }
};

/// A committed datatype, one instance of which at MPI_BOTTOM is the elements of `view` in row-major index order.
class MpiMessage {
 public:
  MpiMessage(const View& view, ScalarType dtype, std::string_view op_name)
      : type_(get_mpi_type(dtype)), op_name_(op_name) {
    std::int64_t count = view.numel == 0 ? 0 : 1, stride = 1;
    for (int d = view.rank - 1; d >= 0 && view.numel != 0; --d) {
      if (view.sizes()[d] == 1) continue;
      if (view.strides()[d] != count * stride) {
        repeat_type(count, stride * view.element_size);
        count = 1, stride = view.strides()[d];
      }
      count *= view.sizes()[d];
    }
    repeat_type(count, stride * view.element_size);
    MPI_Aint address = 0;
    check_mpi(MPI_Get_address(view.data, &address), op_name);
    type_ = OwnedDatatype(op_name, MPI_Type_create_hindexed_block, 1, 1, &address, type_.type);
    check_mpi(MPI_Type_commit(&type_.type), op_name);
  }

  operator MPI_Datatype() const { return type_.type; }

 private:
  struct OwnedDatatype {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    bool is_derived = false;

    explicit OwnedDatatype(MPI_Datatype predefined) : type(predefined) {}
    template <class Create, class... A>
    OwnedDatatype(std::string_view op_name, Create create, A... arguments) : is_derived(true) {
      check_mpi(create(arguments..., &type), op_name);
    }
    OwnedDatatype(OwnedDatatype&& other) noexcept
        : type(other.type), is_derived(std::exchange(other.is_derived, false)) {}
    OwnedDatatype& operator=(OwnedDatatype other) noexcept {
      std::swap(type, other.type), std::swap(is_derived, other.is_derived);
      return *this;
    }
    ~OwnedDatatype() {
      if (is_derived) MPI_Type_free(&type);
    }
  };

  /// Returns the datatype of `count` instances of `item` at a stride of `byte_stride`.
  OwnedDatatype create_strided_type(std::int64_t count, std::int64_t byte_stride, const OwnedDatatype& item) const {
    int size = 0;
    if (!item.is_derived) check_mpi(MPI_Type_size(item.type, &size), op_name_);
    if (!item.is_derived && size == byte_stride)
      return {op_name_, MPI_Type_contiguous, static_cast<int>(count), item.type};
    return {op_name_, MPI_Type_create_hvector, static_cast<int>(count), 1, MPI_Aint{byte_stride}, item.type};
  }

  void repeat_type(std::int64_t count, std::int64_t byte_stride) {
    if (count == 1) return;
    if (count <= kMaxMpiCount) return static_cast<void>(type_ = create_strided_type(count, byte_stride, type_));
    const std::int64_t tail_count = count % kMaxMpiCount;
    const OwnedDatatype full_chunks = create_strided_type(count / kMaxMpiCount, kMaxMpiCount * byte_stride,
                                                          create_strided_type(kMaxMpiCount, byte_stride, type_));
    const OwnedDatatype tail = create_strided_type(tail_count, byte_stride, type_);
    const int lengths[] = {1, 1};
    const MPI_Aint starts[] = {0, (count - tail_count) * byte_stride};
    const MPI_Datatype parts[] = {full_chunks.type, tail.type};
    type_ = OwnedDatatype(op_name_, MPI_Type_create_struct, 2, +lengths, +starts, +parts);
  }

  OwnedDatatype type_;
  std::string_view op_name_;
};

template <class X>
constexpr void check_on_host() {
  static_assert(!std::remove_cvref_t<X>::is_cuda(), "tensor: the MPI functions require host memory; use x.to(kCPU).");
}

/// Returns the elements of `x`, an input argument.
template <class X>
Handle get_send_buffer(const X& x, std::string_view op_name) {
  check_on_host<X>();
  return materialize(x, op_name).handle();
}

/// Returns the elements of `x`, an output argument.
template <class X>
const View& get_receive_buffer(const X& x) {
  check_on_host<X>();
  check_writable<X>();
  return x.handle();
}

/// A hash of the arguments that must be equal on all ranks of a collective. The ranks compare it first, so that a
/// mismatch throws on all of them instead of deadlocking or corrupting data.
class MpiArgumentCheck {
 public:
  MpiArgumentCheck(MPI_Comm comm, std::string_view op_name) : comm_(comm), op_name_(op_name) {
    for (const char character : op_name) add(character);  // a scatter and a gather may have equal arguments
  }

  void add(std::int64_t number) {
    hash_ = (std::rotl(hash_, 29) + static_cast<std::uint64_t>(number) + 1) * 0x9e3779b97f4a7c15U;
  }
  void add(ScalarType dtype, IntArrayRef sizes) {
    add(static_cast<int>(dtype));
    add(std::ssize(sizes));
    for (const std::int64_t size : sizes) add(size);
  }

  /// Runs this rank's `check()`, and throws on every rank if any check threw or the hashes differ. It is collective.
  template <class Check>
  void verify(const Check& check) {
    std::exception_ptr error;
    try {
      check();
    } catch (...) {
      error = std::current_exception();
    }
    std::uint64_t combined[] = {hash_, ~hash_, error ? 1U : 0U};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, combined, 3, MPI_UINT64_T, MPI_BOR, comm_), op_name_);
    if (error) std::rethrow_exception(error);
    if (combined[2] != 0) throw_error(op_name_, "the arguments of another rank are invalid");
    if ((combined[0] & combined[1]) != 0)
      throw_error(op_name_, "the ranks disagree on the operation, the dtype, the shape or another argument");
  }

 private:
  MPI_Comm comm_;
  std::string_view op_name_;
  std::uint64_t hash_ = 0;
};

}  // namespace tensor::detail::inline TENSOR_ISA
