// Products of matrices and vectors.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensor/dispatch/method_dispatch.hpp"
#include "tensor/dispatch/structured.hpp"
#include "tensor/ops/creation/compute_type.hpp"
#include "tensor/ops/reduction/reductions.hpp"
#include "tensor/ops/view/reshapes.hpp"
#include "tensor/plan/linalg.hpp"

namespace tensor {
namespace detail::inline TENSOR_ISA {

/// The operand type of a single matmul on `Backend`: `ProductType<T>`, except that cuBLAS accepts the half types
/// directly, and accumulates them in float.
template <class T, class Backend>
using MatmulOperandType = std::conditional_t<kIsReducedFloat<T> && std::is_same_v<Backend, Cuda>, T, ProductType<T>>;

/// Returns `view` without dimension names, and with its last two dimensions swapped if `is_transposed`.
inline Handle make_unnamed_view(const View& view, bool is_transposed = false) {
  Handle result(view);
  drop_names(result);
  if (is_transposed) transpose_view(result, -2, -1);
  return result;
}

/// As the engine's matmul, but for any depth and any strides of `out`, which is not empty.
template <class T, class Backend>
TENSOR_OUTLINE void multiply_matrices(const View& out, const View& a, const View& b, MathType<T> alpha,
                                      bool accumulates, std::string_view op_name) {
  constexpr std::int64_t kMinReductionDepth = 33;
  const std::int64_t rows = get_row_count(out), columns = get_column_count(out), depth = get_column_count(a);
  const std::int64_t* const strides = out.strides() + out.rank - 2;
  const bool has_supported_strides =
      (strides[1] == 1 || columns == 1 || (!kIsComplex<T> && (strides[0] == 1 || rows == 1))) &&
      min_int64(strides[0], strides[1]) >= 0;
  const bool is_reduction = std::is_same_v<Backend, Cpu> && depth >= kMinReductionDepth && (rows == 1 || columns == 1);
  if (has_supported_strides && depth != 0 && !is_reduction)
    return Engine<Backend>::multiply(MatmulJob<T>{out, a, b, alpha, accumulates}, op_name);
  using Matrices = Tensor<T, Backend>;
  const Matrices result(make_unnamed_view(out));
  if (depth == 0) return accumulates ? void() : void(zero_(result));
  const bool is_direct = out.contiguous && !accumulates && alpha == MathType<T>(1);
  const Matrices contiguous_product = is_direct ? result : create_on_same_device(op_name, result, result.sizes());
  if (!is_reduction) {
    Engine<Backend>::multiply(MatmulJob<T>{contiguous_product.handle(), a, b, 1, false}, op_name);
  } else if constexpr (std::is_same_v<Backend, Cpu>) {
    // A matrix-vector product is memory-bound, and the reduce engine streams it along either axis.
    const auto products = Matrices(make_unnamed_view(a, columns != 1)) * Matrices(make_unnamed_view(b, columns == 1));
    Engine<Backend>::template reduce<T>(ops::Sum(), products.kernel, &contiguous_product.get_shape_view(),
                                        get_statement_inputs(products, op_name),
                                        DimSet{1} << (out.rank - (columns == 1 ? 1 : 2)), op_name);
  }
  if (is_direct) return;
  if (!accumulates) zero_(result);
  write(result, result + contiguous_product * alpha, op_name);
}

/// Returns the shape of `matmul`'s result.
inline Shape get_matmul_shape(const View& a, const View& b, std::string_view op_name) {
  if (a.rank == 0 || b.rank == 0 || a.sizes()[a.rank - 1] != b.sizes()[b.rank > 1 ? b.rank - 2 : 0])
    throw_error(op_name, "the shapes ", a.size_list(), " and ", b.size_list(), " cannot be multiplied");
  Shape sizes;
  for (int from_end = a.rank > b.rank ? a.rank : b.rank; from_end > 2; --from_end) {
    const std::int64_t first = from_end <= a.rank ? a.sizes()[a.rank - from_end] : 1;
    const std::int64_t second = from_end <= b.rank ? b.sizes()[b.rank - from_end] : 1;
    if (first != second && first != 1 && second != 1)
      throw_error(op_name, "expected batch dimensions that broadcast, got shapes ", a.size_list(), " and ",
                  b.size_list());
    sizes.push_back(first == 1 ? second : first);
  }
  if (a.rank > 1) sizes.push_back(get_row_count(a));
  if (b.rank > 1) sizes.push_back(get_column_count(b));
  return sizes;
}

/// Sets the dimension names of `result`: the unified batch names, the row name of `a`, and the column name of `b`.
TENSOR_COLD void set_matmul_names(View& result, const View& a, const View& b, std::string_view op_name) {
  NameList first(a), second(b);
  first.count = a.rank > 2 ? a.rank - 2 : 0;
  second.count = b.rank > 2 ? b.rank - 2 : 0;
  NameList names = unify_name_lists(first, second, op_name);
  if (a.rank > 1) names.push_back(a.name(a.rank - 2));
  if (b.rank > 1) names.push_back(b.name(b.rank - 1));
  set_names(result, names, op_name);
}

/// As `multiply_matrices`, but `a` and `b` may be 1-D, as a row and a column respectively.
template <class T, class Backend>
TENSOR_INLINE void multiply_into(const View& out, const View& a, const View& b, MathType<T> alpha, bool accumulates,
                                 std::string_view op_name) {
  if (out.numel == 0) return;
  if (a.rank > 1 && b.rank > 1) return multiply_matrices<T, Backend>(out, a, b, alpha, accumulates, op_name);
  Handle result(out), left(a), right(b);
  if (b.rank == 1) unsqueeze_view(right, 1), unsqueeze_view(result, -1);
  if (a.rank == 1) unsqueeze_view(left, 0), unsqueeze_view(result, -2);
  multiply_matrices<T, Backend>(result, left, right, alpha, accumulates, op_name);
}

template <class T, class Backend>
TENSOR_OUTLINE Handle compute_matmul(const View* output_view, const View& a, const View& b, std::string_view op_name) {
  Handle result =
      OutputAllocator<Backend>{nullptr, sizeof(T), output_view, op_name}.result(get_matmul_shape(a, b, op_name), a);
  if (a.named || b.named) set_matmul_names(result, a, b, op_name);
  multiply_into<T, Backend>(result, a, b, 1, false, op_name);
  return result;
}

/// The operand ranks that an op requires. If `a` is 0, any ranks are accepted.
struct ProductRanks {
  int a, b;

  void check(const View& first, const View& second, std::string_view op_name) const {
    if (a != 0 && (first.rank != a || second.rank != b))
      throw_error(op_name, "expected a ", a, "-D and a ", b, "-D tensor, got shapes ", first.size_list(), " and ",
                  second.size_list());
    if (a == 3 && first.sizes()[0] != second.sizes()[0])
      throw_error(op_name, "expected equal batch sizes, got shapes ", first.size_list(), " and ", second.size_list());
  }
};

template <class A, class B>
constexpr bool check_matmul_operands() {
  static_assert(!kIsBool<CommonElementType<A, B>>,
                "tensor: matrices of bool cannot be multiplied; convert them with to(dtype).");
  return check_same_backend<BackendOf<A>, BackendOf<B>>();
}

template <class A, class B>
TENSOR_INLINE auto check_and_multiply(OptionalOutput optional_output, const A& a, const B& b, ProductRanks ranks,
                                      std::string_view op_name) {
  static_assert(check_matmul_operands<A, B>());
  using T = MatmulOperandType<CommonElementType<A, B>, BackendOf<A>>;
  ranks.check(a.get_shape_view(), b.get_shape_view(), op_name);
  const View* const output_view =
      std::is_same_v<T, CommonElementType<A, B>> ? optional_output.get_if_dtype<T>() : nullptr;
  return cast_to_result_type<CommonElementType<A, B>>(Tensor<T, BackendOf<A>>(std::in_place, [&] {
    return compute_matmul<T, BackendOf<A>>(output_view, materialize_as<T>(a, op_name), materialize_as<T>(b, op_name),
                                           op_name);
  }));
}

/// Returns beta * input with shape `sizes`. If `beta` is 0 the result is not written, so that NaN does not propagate.
template <class T, class Input>
auto initialize_with_scaled_input(const View* output_view, const Input& input, IntArrayRef sizes, MathType<T> beta,
                                  std::string_view op_name) {
  using Factor = MathType<T>;
  using Backend = BackendOf<Input>;
  const View& input_view = input.get_shape_view();
  if (!can_broadcast_to(input_view, sizes))
    throw_error(op_name, "expected input to broadcast to the product's shape ", sizes, ", got ",
                input_view.size_list());
  const auto source = materialize(to(input, Dtype<T>()), op_name);  // before the write makes an expression stale
  Tensor<T, Backend> result(
      OutputAllocator<Backend>{nullptr, sizeof(T), output_view, op_name}.result(sizes, input_view));
  const bool is_in_place =
      source.data_ptr() == result.data_ptr() && source.sizes() == sizes && source.strides() == result.strides();
  if (beta != Factor(0) && beta != Factor(1)) write(result, source * beta, op_name);
  if (beta == Factor(1) && !is_in_place) write(result, source, op_name);
  return result;
}

/// Returns beta * input + alpha * a @ b, with the products summed over the batch if `SumsBatch`.
template <bool SumsBatch, class Input, class A, class B, class Beta, class Alpha>
auto compute_addmm(OptionalOutput optional_output, const Input& input, const A& a, const B& b, Beta beta, Alpha alpha,
                   ProductRanks ranks, std::string_view op_name) {
  static_assert(check_matmul_operands<A, B>());
  using Common = CommonElementType<Input, A, B>;
  using Backend = BackendOf<A>;
  using T = std::conditional_t<SumsBatch, ProductType<Common>, MatmulOperandType<Common, Backend>>;
  using Factor = MathType<T>;
  ranks.check(a.get_shape_view(), b.get_shape_view(), op_name);
  Handle left = materialize_as<T>(a, op_name), right = materialize_as<T>(b, op_name);
  const Shape product_sizes = get_matmul_shape(left, right, op_name),
              sizes = IntArrayRef(product_sizes.data() + SumsBatch, product_sizes.size() - SumsBatch);
  const Factor input_factor = cast_scalar_checked<Factor>(beta, op_name),
               product_factor = cast_scalar_checked<Factor>(alpha, op_name);
  // The dimension names are validated before anything is written.
  Handle names_view(sizeof(T));
  if (left.named || right.named || input.has_names()) {
    set_geometry(names_view, product_sizes, product_sizes.data());
    set_matmul_names(names_view, left, right, op_name);
    if (SumsBatch) select_view(names_view, 0, 0);
    if (can_broadcast_to(input.get_shape_view(), sizes)) unify_names(names_view, input.get_shape_view(), op_name);
  }
  auto result = initialize_with_scaled_input<T>(std::is_same_v<T, Common> ? optional_output.get_if_dtype<T>() : nullptr,
                                                input, sizes, input_factor, op_name);
  if constexpr (SumsBatch) {
    if (input_factor == Factor(0)) zero_(result);
    for (std::int64_t i = 0; i < product_sizes[0]; ++i) {
      Handle first(left), second(right);
      select_view(first, 0, i), select_view(second, 0, i);
      multiply_into<T, Backend>(result.handle(), first, second, product_factor, true, op_name);
    }
  } else {
    multiply_into<T, Backend>(result.handle(), left, right, product_factor, input_factor != Factor(0), op_name);
  }
  copy_names(result.handle(), names_view);
  return cast_to_result_type<Common>(std::move(result));
}

template <class X, class Weight, class Bias>
auto linear_into(OptionalOutput optional_output, const X& input, const Weight& weight,
                 [[maybe_unused]] const Bias& bias) {
  if (weight.dim() > 2) throw_error("linear", "expected a 1-D or 2-D weight, got shape ", weight.sizes());
  const auto transposed_weight = t(materialize(weight, "linear"));
  if constexpr (TensorLike<Bias>)
    return compute_addmm<false>(optional_output, bias, input, transposed_weight, 1, 1, {0, 0}, "linear");
  else
    return check_and_multiply(optional_output, input, transposed_weight, {0, 0}, "linear");
}

}  // namespace detail::inline TENSOR_ISA

// Defines `name` and `name`_out.
#define TENSOR_PRODUCT(name, second, a_rank, b_rank)                                                         \
  namespace detail::inline TENSOR_ISA {                                                                      \
  template <class A, class B>                                                                                \
  TENSOR_INLINE auto name##_into(OptionalOutput optional_output, const A& a, const B& b) {                   \
    return check_and_multiply(optional_output, a, b, {a_rank, b_rank}, #name);                               \
  }                                                                                                          \
  }                                                                                                          \
  inline namespace TENSOR_ISA {                                                                              \
  TENSOR_STRUCTURED_OP((TensorLike A, TensorLike B), name, (const A& input, const B& second), input, second) \
  }

/// The product of the matrices or vectors in the last dimensions. The batch dimensions broadcast.
TENSOR_PRODUCT(matmul, other, 0, 0)
TENSOR_PRODUCT(mm, mat2, 2, 2)
TENSOR_PRODUCT(mv, vec, 2, 1)
TENSOR_PRODUCT(bmm, mat2, 3, 3)
#undef TENSOR_PRODUCT

inline namespace TENSOR_ISA {

// Defines beta * input + alpha * a @ b as `name`, `name`_ and `name`_out. If `beta` is 0, `input` is not read.
#define TENSOR_ADDMM_OP(name, a_rank, b_rank, sums_batch)                                                           \
  template <TensorLike X, TensorLike A, TensorLike B, Element Beta = int, Element Alpha = int>                      \
  auto name(const X& input, const A& a, const B& b, Beta beta = 1, Alpha alpha = 1) {                               \
    return detail::compute_addmm<sums_batch>({}, input, a, b, beta, alpha, {a_rank, b_rank}, #name);                \
  }                                                                                                                 \
  template <TensorLike Out, TensorLike X, TensorLike A, TensorLike B, Element Beta = int, Element Alpha = int>      \
  Out name##_out(Out&& out, const X& input, const A& a, const B& b, Beta beta = 1, Alpha alpha = 1) {               \
    const auto compute = [&](detail::OptionalOutput optional_output) {                                              \
      return detail::compute_addmm<sums_batch>(optional_output, input, a, b, beta, alpha, {a_rank, b_rank}, #name); \
    };                                                                                                              \
    detail::run_out_form(out, #name "_out", compute, a, b);                                                         \
    return static_cast<Out&&>(out);                                                                                 \
  }                                                                                                                 \
  template <TensorLike Self, class... A>                                                                            \
  Self name##_(Self&& self, const A&... arguments) {                                                                \
    name##_out(std::as_const(self), self, arguments...);                                                            \
    return static_cast<Self&&>(self);                                                                               \
  }
TENSOR_ADDMM_OP(addmm, 2, 2, false)
TENSOR_ADDMM_OP(addmv, 2, 1, false)
TENSOR_ADDMM_OP(baddbmm, 3, 3, false)
TENSOR_ADDMM_OP(addbmm, 3, 3, true)
#undef TENSOR_ADDMM_OP

/// input @ weight.t() + bias.
TENSOR_STRUCTURED_OP((TensorLike X, TensorLike Weight, class Bias = std::nullopt_t), linear,
                     (const X& input, const Weight& weight, const Bias& bias = std::nullopt), input, weight, bias)

}  // namespace TENSOR_ISA
}  // namespace tensor

TENSOR_HOOK(linalg, matmul, matmul)
TENSOR_HOOK(linalg, mm, mm)
TENSOR_HOOK(linalg, mv, mv)
TENSOR_HOOK(linalg, bmm, bmm)
TENSOR_HOOK(linalg, addmm, addmm)
TENSOR_HOOK(linalg, addmv, addmv)
TENSOR_HOOK(linalg, baddbmm, baddbmm)
TENSOR_HOOK(linalg, addbmm, addbmm)
TENSOR_HOOK(linalg, addmm_, addmm_)
TENSOR_HOOK(linalg, addmv_, addmv_)
TENSOR_HOOK(linalg, baddbmm_, baddbmm_)
TENSOR_HOOK(linalg, addbmm_, addbmm_)
