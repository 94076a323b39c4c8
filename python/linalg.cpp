// Linear systems, decompositions and matrix norms.
#include <tensor/linalg.hpp>

#include "families.hpp"
#include "promoted.hpp"

namespace binding {
namespace {

using TensorArg = const Input&;
using Arrays = std::vector<Array>;
using StringView = std::string_view;
using tensor::Dims;

/// Wraps `f`, which returns a struct of two tensors, in a lambda that returns them as a vector.
template <class F>
auto wrap_pair_result(F f) {
  return [=](const auto&... args) {
    const auto [first, second] = f(args...);
    return Arrays{first, second};
  };
}

template <class... P, class F, class... Keywords>
void define_single_result(nb::module_& module, const char* name, F f, Keywords... keywords) {
  define_promoted<kLinalgTypes, P...>(module, name, keep_dtype, f, keywords...);
}

tensor::Tensor<double> parse_tolerance(nb::handle object, StringView op) {
  const auto number = try_parse_number(object);
  return cast(number ? to_array(*number) : parse_array(object, op), tensor::kFloat64).as<double>();
}

/// `f(A, atol, rtol, hermitian)` is instantiated twice: with both tolerances as tensors, and with `rtol` as nullopt.
template <class F>
void define_with_tolerances(nb::module_& linalg, const char* name, F f) {
  linalg.def(
      name,
      [=](TensorArg A, nb::handle atol, nb::handle rtol, bool hermitian, nb::handle out) {
        const auto absolute_tolerance = parse_tolerance(atol.is_none() ? nb::int_(0) : nb::borrow(atol), name);
        if (rtol.is_none())
          return call_promoted<kLinalgTypes>(name, keep_dtype, f, out, A, absolute_tolerance, std::nullopt, hermitian);
        return call_promoted<kLinalgTypes>(name, keep_dtype, f, out, A, absolute_tolerance, parse_tolerance(rtol, name),
                                           hermitian);
      },
      "A"_a, nb::kw_only(), "atol"_a = nb::none(), "rtol"_a = nb::none(), "hermitian"_a = false, "out"_a = nb::none());
}

void bind_systems(nb::module_& module, nb::module_& linalg) {
  define_single_result<TensorArg, TensorArg, bool>(linalg, "solve", NO_OUT_LAMBDA(linalg::solve), "A"_a, "B"_a,
                                                   nb::kw_only(), "left"_a = true);
  define_single_result<TensorArg>(linalg, "inv", NO_OUT_LAMBDA(linalg::inv), "A"_a, nb::kw_only());
  define_single_result<TensorArg, TensorArg, bool, bool, bool>(
      linalg, "solve_triangular", NO_OUT_LAMBDA(linalg::solve_triangular), "A"_a, "B"_a, nb::kw_only(), "upper"_a,
      "left"_a = true, "unitriangular"_a = false);
  define_tuple_result<TensorArg, bool>(linalg, "lu_factor", "LU pivots", wrap_pair_result(AS_LAMBDA(linalg::lu_factor)),
                                       "A"_a, nb::kw_only(), "pivot"_a = true);
  linalg.def(
      "lu_solve",
      [](TensorArg factors, TensorArg pivots, TensorArg right_hand_side, bool left, bool adjoint, nb::handle out) {
        require_dtype(pivots, tensor::kInt32, "lu_solve");
        return call_promoted<kLinalgTypes>("lu_solve", keep_dtype, NO_OUT_LAMBDA(linalg::lu_solve), out, factors,
                                           pivots.as<std::int32_t>(), right_hand_side, left, adjoint);
      },
      "LU"_a, "pivots"_a, "B"_a, nb::kw_only(), "left"_a = true, "adjoint"_a = false, "out"_a = nb::none());
  define_single_result<TensorArg, bool>(linalg, "cholesky", NO_OUT_LAMBDA(linalg::cholesky), "A"_a, nb::kw_only(),
                                        "upper"_a = false);
  define_single_result<TensorArg, TensorArg, bool>(module, "cholesky_solve", NO_OUT_LAMBDA(cholesky_solve), "B"_a,
                                                   "L"_a, "upper"_a = false, nb::kw_only());
  define_single_result<TensorArg, bool>(module, "cholesky_inverse", NO_OUT_LAMBDA(cholesky_inverse), "L"_a,
                                        "upper"_a = false, nb::kw_only());
  define_single_result<TensorArg>(linalg, "det", NO_OUT_LAMBDA(linalg::det), "A"_a, nb::kw_only());
  define_tuple_result<TensorArg>(linalg, "slogdet", "sign logabsdet", wrap_pair_result(AS_LAMBDA(linalg::slogdet)),
                                 "A"_a, nb::kw_only());
  define_single_result<TensorArg>(module, "logdet", NO_OUT_LAMBDA(logdet), "input"_a, nb::kw_only());
  define_single_result<TensorArg>(linalg, "matrix_exp", NO_OUT_LAMBDA(linalg::matrix_exp), "A"_a, nb::kw_only());
}

void bind_decompositions(nb::module_& module, nb::module_& linalg) {
  define_tuple_result<TensorArg>(module, "geqrf", "a tau", wrap_pair_result(AS_LAMBDA(geqrf)), "input"_a,
                                 nb::kw_only());
  define_single_result<TensorArg, TensorArg>(module, "orgqr", NO_OUT_LAMBDA(orgqr), "input"_a, "tau"_a, nb::kw_only());
  define_single_result<TensorArg, TensorArg, TensorArg, bool, bool>(module, "ormqr", NO_OUT_LAMBDA(ormqr), "input"_a,
                                                                    "tau"_a, "other"_a, "left"_a = true,
                                                                    "transpose"_a = false, nb::kw_only());
  const auto qr = [](const auto& a, StringView mode) {
    return tensor::linalg::qr(a, parse_enum<tensor::QrMode>(mode, "reduced complete r", "mode", "qr"));
  };
  define_tuple_result<TensorArg, StringView>(linalg, "qr", "Q R", wrap_pair_result(qr), "A"_a, "mode"_a = "reduced",
                                             nb::kw_only());

  const auto svd = [](const auto& a, bool full_matrices) {
    const auto [u, s, vh] = tensor::linalg::svd(a, full_matrices);
    return Arrays{u, s, vh};
  };
  define_tuple_result<TensorArg, bool>(linalg, "svd", "U S Vh", svd, "A"_a, "full_matrices"_a = true, nb::kw_only());
  define_single_result<TensorArg>(linalg, "svdvals", NO_OUT_LAMBDA(linalg::svdvals), "A"_a, nb::kw_only());
  define_single_result<TensorArg>(linalg, "cond", NO_OUT_LAMBDA(linalg::cond), "A"_a, nb::kw_only());
  static constexpr auto kParseUplo = [](StringView uplo) {
    return parse_enum<tensor::Uplo>(uplo, "L U", "UPLO", "eigh");
  };
  const auto eigh = [](const auto& a, StringView uplo) { return tensor::linalg::eigh(a, kParseUplo(uplo)); };
  const auto eigvalsh = [](const Array* /*out*/, const auto& a, StringView uplo) {
    return tensor::linalg::eigvalsh(a, kParseUplo(uplo));
  };
  define_tuple_result<TensorArg, StringView>(linalg, "eigh", "eigenvalues eigenvectors", wrap_pair_result(eigh), "A"_a,
                                             "UPLO"_a = "L", nb::kw_only());
  define_single_result<TensorArg, StringView>(linalg, "eigvalsh", eigvalsh, "A"_a, "UPLO"_a = "L", nb::kw_only());
  define_tuple_result<TensorArg>(linalg, "eig", "eigenvalues eigenvectors", wrap_pair_result(AS_LAMBDA(linalg::eig)),
                                 "A"_a, nb::kw_only());
  define_single_result<TensorArg>(linalg, "eigvals", NO_OUT_LAMBDA(linalg::eigvals), "A"_a, nb::kw_only());

  const auto lstsq = [](const auto& a, const auto& b, std::optional<double> rcond, std::optional<StringView> driver) {
    const auto fit = tensor::linalg::lstsq(
        a, b, rcond, parse_enum<tensor::Driver>(driver.value_or("gelsy"), "gelsy gels gelsd gelss", "driver", "lstsq"));
    return Arrays{fit.solution, fit.residuals, fit.rank, fit.singular_values};
  };
  define_tuple_result<TensorArg, TensorArg, std::optional<double>, std::optional<StringView>>(
      linalg, "lstsq", "solution residuals rank singular_values", lstsq, "A"_a, "B"_a, "rcond"_a = nb::none(),
      nb::kw_only(), "driver"_a = nb::none());
  define_with_tolerances(linalg, "pinv", NO_OUT_LAMBDA(linalg::pinv));
  define_with_tolerances(linalg, "matrix_rank", NO_OUT_LAMBDA(linalg::matrix_rank));
}

void bind_norms(nb::module_& module, nb::module_& linalg) {
  define_promoted<kLinalgTypes, TensorArg, const Dims&, bool>(module, "nuclear_norm", widen_dtype,
                                                              NO_OUT_LAMBDA(nuclear_norm), "input"_a,
                                                              "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only());
  linalg.def(
      "matrix_norm",
      [](TensorArg matrix, nb::handle ord, const Dims& dim, bool keepdim, std::optional<ScalarType> dtype,
         nb::handle out) {
        const auto call = [&](auto order) {
          return call_promoted<kLinalgTypes>("matrix_norm", widen_dtype, NO_OUT_LAMBDA(linalg::matrix_norm), out,
                                             cast(matrix, dtype.value_or(matrix.dtype())), order, dim, keepdim);
        };
        if (!nb::isinstance<nb::str>(ord)) return call(to_complex(parse_number(ord, "matrix_norm")).real());
        return call(parse_enum<tensor::MatrixNorm>(nb::cast<StringView>(ord), "fro nuc", "ord", "matrix_norm"));
      },
      "A"_a, "ord"_a = "fro", "dim"_a = nb::make_tuple(-2, -1), "keepdim"_a = false, nb::kw_only(),
      "dtype"_a = nb::none(), "out"_a = nb::none());
}

}  // namespace

void bind_linalg(nb::module_& module) {
  nb::module_ linalg = module.def_submodule("linalg");
  bind_systems(module, linalg);
  bind_decompositions(module, linalg);
  bind_norms(module, linalg);
  for (const char* name : {"det", "slogdet", "matrix_exp"}) module.attr(name) = linalg.attr(name);
  for (const char* name :
       {"det", "slogdet", "matrix_exp", "logdet", "cholesky_solve", "cholesky_inverse", "geqrf", "orgqr", "ormqr"})
    define_method(module, name);
}

}  // namespace binding
