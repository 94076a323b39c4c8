// NumPy's .npy files.
#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <type_traits>

#include "tensor/io/file.hpp"
#include "tensor/io/npy_read.hpp"
#include "tensor/io/npy_write.hpp"
#include "tensor/io/output_file.hpp"

namespace tensor::inline TENSOR_ISA {

/// Returns the array in a .npy file, converted to T if `can_cast` allows. Throws if that would change an integer or
/// overflow a float. A file in Fortran order results in column-major strides.
template <class T = float>
Tensor<T> load_npy(const std::string& path) {
  const detail::InputFile file("load_npy", path);
  detail::FileReader reader(file);
  return Tensor<T>(detail::read_npy(reader, scalar_type_of<T>, detail::get_converter<detail::Canonical<T>>));
}

/// Returns the dtype of a .npy file. Only its header is read.
inline ScalarType npy_dtype(const std::string& path) {
  const detail::InputFile file("npy_dtype", path);
  detail::FileReader reader(file);
  return detail::read_npy_header(reader).dtype.type;
}

/// Writes `x` in C order to `path`, without appending an extension. If it throws, the old file is unchanged.
template <TensorLike X>
void save_npy(const std::string& path, const X& x) {
  static_assert(!std::is_same_v<detail::ValueOf<X>, BFloat16>,
                "tensor: the .npy format has no bfloat16; save x.to(kFloat32), which is lossless.");
  detail::with_type_erased(x, "save_npy", [&](const detail::AnyTensor& erased) {
    detail::OutputFile file("save_npy", path);
    detail::write_npy(file, erased);
    file.commit();
  });
}

/// Writes a .npy file incrementally, so that the array need not fit in memory. It replaces any old file only at
/// `close()`, or when it is destroyed with all its elements written.
template <class T = float>
class NpyWriter {
  static_assert(!std::is_same_v<T, BFloat16>,
                "tensor: the .npy format has no bfloat16; write float, which is lossless.");

 public:
  NpyWriter(const std::string& path, const Shape& sizes) : file_("NpyWriter", path), sizes_(sizes) {
    detail::write_npy_header(file_, scalar_type_of<T>, sizes);
    remaining_count_ = detail::checked_numel(sizes, 1, file_.label());
  }

  /// Closes a complete file, and discards an incomplete one. It cannot throw, so it prints a failure to stderr.
  ~NpyWriter() {
    if (!is_open_ || remaining_count_ != 0 || !file_.is_in_owner_process()) return;
    try {
      file_.commit();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
  }

  /// Appends the elements of `x` in C order. Its dimensions after the first must equal the file's trailing dimensions.
  template <TensorLike X>
  void append(const X& x) {
    static_assert(std::is_same_v<detail::ValueOf<X>, T>, TENSOR_UNSUPPORTED_DTYPE(append));
    check_is_open();
    const detail::IntArrayRef input_sizes = x.get_shape_view().size_list();
    const std::size_t inner_rank = input_sizes.empty() ? 0 : input_sizes.size() - 1;
    if (inner_rank > sizes_.size() ||
        !::std::equal(input_sizes.end() - inner_rank, input_sizes.end(), sizes_.end() - inner_rank))
      detail::throw_error(file_.label(), "expected the dimensions of x after the first to match the end of ", sizes_,
                          ", got shape ", input_sizes);
    if (x.numel() > remaining_count_)
      detail::throw_error(file_.label(), "expected at most the remaining ", remaining_count_, " elements of ", sizes_,
                          ", got shape ", input_sizes);
    detail::with_type_erased(x, "NpyWriter", [&](const detail::AnyTensor& erased) {
      is_open_ = false;  // remains false after a partial write
      detail::write_elements(file_, erased);
      is_open_ = true;
    });
    remaining_count_ -= x.numel();
  }

  void close() {
    check_is_open();
    if (remaining_count_ != 0)
      detail::throw_error(file_.label(), remaining_count_, " elements of ", sizes_, " are still to be written");
    is_open_ = false;
    file_.commit();
  }

 private:
  void check_is_open() const {
    if (!is_open_) detail::throw_error(file_.label(), "the writer is closed, or a write has failed");
    if (!file_.is_in_owner_process())
      detail::throw_error(file_.label(), "a forked child cannot use its parent's writer");
  }

  detail::OutputFile file_;
  Shape sizes_;
  std::int64_t remaining_count_;
  bool is_open_ = true;
};

}  // namespace tensor::inline TENSOR_ISA
