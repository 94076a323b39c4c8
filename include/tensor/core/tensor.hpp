// Tensor and Ref: a Handle with an element type and a backend. Their ops are mixed in from
// ops/methods/tensor_methods.hpp, and their assignments call the hooks of dispatch/assign.hpp.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/core/accessor.hpp"
#include "tensor/core/dims.hpp"
#include "tensor/core/iterator.hpp"
#include "tensor/core/options.hpp"

#define TENSOR_WRITE_TO_A_COPY "tensor: indexing by tensors gives a copy, so the write would be lost; use index_put_."

// Where no operator[] takes several indices, `x[i, j]` would silently mean `x[j]`.
#if defined(__NVCC__)
#pragma nv_diag_error 3008
#elif defined(__clang__)
#pragma clang diagnostic error "-Wdeprecated-comma-subscript"
#else
#pragma GCC diagnostic error "-Wcomma-subscript"
#endif

namespace tensor {

template <class T = float, class Backend = Cpu>
class Tensor;
#ifdef __CUDACC__
// nvcc hands the host compiler each type as it was first spelled, and garbles some of our templates' spellings.
#define TENSOR_SPELL(Name, T, text) void spell(Tensor<T, Cpu>*, Tensor<T, Cuda>*);
namespace detail {
TENSOR_ELEMENT_TYPES(TENSOR_SPELL)
}
#undef TENSOR_SPELL
#endif
template <class T = float, class Backend = Cpu>
class Ref;

namespace detail {

/// The ops that tensors and expressions have as methods, and those that only tensors have. They are defined last,
/// so the library's own headers name a Tensor only in templates that depend on its type.
template <class Self>
class Methods;
template <class Self>
class InPlaceMethods;

}  // namespace detail

/// A Tensor, a Ref or an expression.
template <class X>
concept TensorLike = requires { std::remove_cvref_t<X>::is_lazy; };
/// A Tensor or a Ref, whose elements are stored in memory.
template <class X>
concept MaterializedTensor = TensorLike<X> && !std::remove_cvref_t<X>::is_lazy;
/// A value of tensor/fixed.hpp.
template <class X>
concept FixedLike = requires { std::remove_cvref_t<X>::is_fixed; };

namespace detail {

template <class X>
using ValueOf = typename std::remove_cvref_t<X>::value_type;
template <class X>
using BackendOf = typename std::remove_cvref_t<X>::backend_type;

/// The dtype, device and shape queries of tensors and expressions. `Self::get_shape_view()` has that shape.
template <class Self, class T, class Backend>
class Queries {
 public:
  using value_type = Canonical<T>;
  /// `const` in a read-only tensor, unlike `value_type`.
  using element_type = T;
  using backend_type = Backend;

  static constexpr Dtype<value_type> dtype() { return {}; }
  static constexpr ScalarType scalar_type() { return scalar_type_of<T>; }
  static constexpr Strided layout() { return {}; }
  static constexpr std::int64_t element_size() { return sizeof(T); }
  static constexpr bool is_complex() { return kIsComplex<T>; }
  static constexpr bool is_floating_point() { return kIsFloating<T>; }
  static constexpr bool is_signed() { return !kIsBool<value_type> && !is_unsigned(scalar_type_of<T>); }
  static constexpr bool is_cuda() { return std::is_same_v<Backend, Cuda>; }
  Backend device() const {
    if constexpr (is_cuda())
      return {leading().placement().device};
    else
      return {};
  }

  std::int64_t dim() const { return leading().rank; }
  std::int64_t numel() const { return leading().numel; }
  std::int64_t size(Dim dim) const { return leading().sizes()[resolve_existing_dim(leading(), dim, "size")]; }
  Shape sizes() const { return leading().size_list(); }
  bool has_names() const { return leading().named; }

 private:
  const View& leading() const { return static_cast<const Self&>(*this).get_shape_view(); }
};

/// The members that Tensor and Ref share: all except assignment.
template <class Self, class T, class Backend>
class TensorBase : public Queries<Self, T, Backend>, public Methods<Self>, public InPlaceMethods<Self> {
  static_assert(Element<T>, "tensor: the element type must be bool, an integer, a floating-point or a complex type.");

 public:
  static constexpr bool is_lazy = false;

  std::int64_t stride(Dim dim) const { return handle_.strides()[resolve_existing_dim(handle_, dim, "stride")]; }
  Shape strides() const { return handle_.stride_list(); }
  std::int64_t storage_offset() const {
    return handle_.storage() != nullptr ? data_ptr() - reinterpret_cast<T*>(handle_.storage()->data) : 0;
  }
  T* data_ptr() const { return reinterpret_cast<T*>(handle_.data); }

  /// Whether the two are views of one storage.
  template <MaterializedTensor Other>
  bool is_alias_of(const Other& other) const {
    return handle_.storage() != nullptr && handle_.storage() == other.handle().storage();
  }

  /// One element, with its indices checked. Negative ones count from the end.
  template <Integer... Indices>
  T& operator()(Indices... indices) const {
    static_assert(std::is_same_v<Backend, Cpu>, "tensor: x(i, j) reads host memory; use x[i][j].item() or x.to(kCPU).");
    constexpr int kCount = sizeof...(Indices);
    if (kCount != handle_.rank)
      throw_error("operator()", "expected ", handle_.rank, " indices for the shape ", handle_.size_list(), ", got ",
                  kCount);
    T* element = data_ptr();
    constexpr bool kIsInline = kCount <= View::kInlineRank;
    [[maybe_unused]] const std::int64_t* const sizes = kIsInline ? handle_.inline_sizes : handle_.sizes();
    [[maybe_unused]] const std::int64_t* const strides = kIsInline ? handle_.inline_strides : handle_.strides();
    [[maybe_unused]] int d = 0;
    ((element += normalize_index(Index(indices), sizes[d], d, "operator()") * strides[d], ++d), ...);
    if constexpr (!std::is_const_v<T>) {
      if (Storage* const storage = handle_.storage()) element += guard_element(*storage);
    }
    return *element;
  }

  template <int N>
  Accessor<T, N> accessor() const& {
    if (N != handle_.rank)
      throw_error("accessor", "expected N == ", handle_.rank, " for the shape ", handle_.size_list(), ", got ", N);
    return {data_ptr(), handle_.sizes(), handle_.strides(),
            ElementGuard(std::is_const_v<T> ? nullptr : handle_.storage())};
  }
  /// The elements could be gone before the accessor is used.
  template <int N>
  void accessor() const&& = delete;

  /// The elements in the order of their indices, whatever the strides.
  Iterator<T> begin() const
    requires std::is_same_v<Backend, Cpu>
  {
    return Iterator<T>(handle_);
  }
  // A static_assert would also fail wherever the standard library asks whether a CUDA tensor is a range.
  void begin() const
    requires(!std::is_same_v<Backend, Cpu>)
  = delete;  // iterators read host memory; use x.to(kCPU)
  Iterator<T> end() const { return begin() + handle_.numel; }

  // For the library's own use.
  const View& get_shape_view() const { return handle_; }
  const Handle& handle() const& { return handle_; }
  Handle& handle() & { return handle_; }
  Handle&& handle() && { return std::move(handle_); }

 protected:
  TENSOR_FORWARD TensorBase() : handle_(sizeof(T)) {}
  TENSOR_FORWARD explicit TensorBase(Handle&& handle) : handle_(std::move(handle)) {}
  /// Initializes the handle directly from the result of a call, without a move.
  template <class Source>
  TENSOR_FORWARD TensorBase(NativeIsa isa, Source&& source)
      : handle_(bind_hook(isa, static_cast<Tensor<T, Backend>*>(nullptr), std::forward<Source>(source))) {}
  template <class Factory>
  TENSOR_FORWARD TensorBase(std::in_place_t, Factory create_handle) : handle_(create_handle()) {}

  Handle handle_;
};

template <class Source, class Self>
concept OtherTensor = TensorLike<Source> && !std::is_same_v<std::remove_cvref_t<Source>, Self>;
template <class Source>
concept TensorOrScalar = TensorLike<Source> || Element<Source>;

}  // namespace detail

/// A strided array that shares its storage when copied. As in PyTorch, `=` on a named Tensor rebinds it, while `=`
/// on a temporary one, such as a slice, writes to its elements.
template <class T, class Backend>
class Tensor : public detail::TensorBase<Tensor<T, Backend>, T, Backend> {
  using Base = detail::TensorBase<Tensor, T, Backend>;

 public:
  /// Of shape {0}, ready to be assigned to or used as `out`.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Evaluates an expression, or shares another tensor's elements. The dtype must be the same.
  template <detail::OtherTensor<Tensor> Source>
  TENSOR_FORWARD Tensor(Source&& source) : Base(detail::NativeIsa(), std::forward<Source>(source)) {}

  // For the library's own use.
  TENSOR_FORWARD explicit Tensor(detail::Handle handle) : Base(std::move(handle)) {}
  template <class Factory>
  TENSOR_FORWARD Tensor(std::in_place_t tag, Factory create_handle) : Base(tag, create_handle) {}

  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  template <detail::TensorOrScalar Source>
    requires(!std::is_same_v<std::remove_cvref_t<Source>, Tensor>)
  TENSOR_FORWARD Tensor& operator=(Source&& source) & {
    rebind_hook(detail::NativeIsa(), *this, std::forward<Source>(source));
    return *this;
  }

  template <detail::TensorOrScalar Source>
  TENSOR_FORWARD Tensor operator=(Source&& source) && {  // NOLINT(misc-unconventional-assign-operator)
    check_write_is_visible(detail::NativeIsa(), this->handle_);
    assign_hook(detail::NativeIsa(), *this, std::forward<Source>(source));
    return std::move(*this);
  }

  /// Indexing by tensors gives a constant, so that `x.index({mask}) = 0` ends up here.
  template <detail::TensorOrScalar Source>
  void operator=(Source&& /*source*/) const&& {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::kNever<Source>, TENSOR_WRITE_TO_A_COPY);
  }
};

/// A tensor whose `=` always writes to its elements, like Eigen::Map: `Ref u = from_blob(field, {ny, nx})`.
template <class T, class Backend>
class Ref : public detail::TensorBase<Ref<T, Backend>, T, Backend> {
  using Base = detail::TensorBase<Ref, T, Backend>;

 public:
  Ref(const Ref&) = default;
  Ref(Ref&&) noexcept = default;
  ~Ref() = default;

  template <detail::OtherTensor<Ref> Source>
  TENSOR_FORWARD Ref(Source&& source) : Base(detail::NativeIsa(), std::forward<Source>(source)) {
    static_assert(MaterializedTensor<Source> && std::is_same_v<detail::ValueOf<Source>, detail::Canonical<T>>,
                  "tensor: a Ref refers to an existing tensor of its own dtype; store anything else in a Tensor.");
  }

  /// A struct with a Ref member would call this whenever it is assigned, as in `std::vector::erase`.
  Ref& operator=(const Ref& /*source*/) & {  // NOLINT(bugprone-unhandled-self-assignment)
    static_assert(detail::kNever<T>,
                  "tensor: a named Ref cannot be assigned another Ref, nor can a struct with a Ref member be assigned; "
                  "use copy_ to overwrite the elements, and Tensor for members.");
    return *this;
  }
  TENSOR_FORWARD Ref& operator=(const Ref& source) && {  // NOLINT(bugprone-unhandled-self-assignment): overlap is safe
    assign_hook(detail::NativeIsa(), *this, source);
    return *this;
  }
  template <detail::TensorOrScalar Source>
    requires(!std::is_same_v<std::remove_cvref_t<Source>, Ref>)
  TENSOR_FORWARD Ref& operator=(Source&& source) {
    assign_hook(detail::NativeIsa(), *this, std::forward<Source>(source));
    return *this;
  }
  /// Deleted so that std::swap, which would overwrite one Ref's elements, does not compile. Call `swap(u, v)`.
  Ref& operator=(Ref&&) & = delete;

  /// Exchanges what the two refer to. No element moves.
  friend void swap(Ref& a, Ref& b) noexcept { std::swap<detail::View>(a.handle_, b.handle_); }
};

template <TensorLike Source>
Tensor(Source) -> Tensor<typename Source::element_type, typename Source::backend_type>;
template <TensorLike Source>
Ref(Source) -> Ref<typename Source::element_type, typename Source::backend_type>;

}  // namespace tensor
