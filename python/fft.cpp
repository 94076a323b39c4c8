// Fourier transforms.
#include <tensor/fft.hpp>

#include "families.hpp"
#include "promoted.hpp"

namespace binding {
namespace {

using TensorArg = const Input&;
using OptionalString = std::optional<std::string_view>;
using tensor::Bound, tensor::Dim, tensor::Dims, tensor::Shape;

constexpr tensor::TypeSet kReal{tensor::kFloat32, tensor::kFloat64}, kComplex{tensor::kComplex64, tensor::kComplex128};

ComputeTypes promote_to_inexact(ScalarType type) {
  return keep_dtype(kLinalgTypes.contains(type) ? type : ScalarType::Float32);
}
ComputeTypes promote_to_complex(ScalarType type) {
  return keep_dtype(promote_types(promote_to_inexact(type).compute_type, tensor::kComplex64));
}

tensor::fft::Norm parse_norm(OptionalString norm) {
  return parse_enum<tensor::fft::Norm>(norm.value_or("backward"), "backward forward ortho", "norm", "fft");
}

/// Defines the 1-D, 2-D and N-D forms of a transform. `f` is the N-D form.
template <const tensor::TypeSet& Allowed, class F>
void define_transforms(nb::module_& fft, const char* name_1d, const char* name_2d, const char* name_nd,
                       ComputeTypes (*rule)(ScalarType), F f) {
  fft.def(
      name_1d,
      [=](TensorArg x, Bound n, Dim dim, OptionalString norm, nb::handle out) {
        // In the N-D form, a length of -1 would select the input's size, so negative `n` is clamped to 0.
        return call_promoted<Allowed>(name_1d, rule, f, out, x, Shape(n ? std::max<std::int64_t>(*n, 0) : -1),
                                      Dims(dim), parse_norm(norm));
      },
      "input"_a, "n"_a = nb::none(), "dim"_a = -1, "norm"_a = nb::none(), nb::kw_only(), "out"_a = nb::none());
  for (const char* name : {name_2d, name_nd}) {
    fft.def(
        name,
        [=](TensorArg x, nb::handle s, const Dims& dim, OptionalString norm, nb::handle out) {
          return call_promoted<Allowed>(name, rule, f, out, x, s.is_none() ? Shape() : parse_shape(s), dim,
                                        parse_norm(norm));
        },
        "input"_a, "s"_a = nb::none(),
        "dim"_a.none() = name == name_2d ? nb::object(nb::make_tuple(-2, -1)) : nb::none(), "norm"_a = nb::none(),
        nb::kw_only(), "out"_a = nb::none());
  }
}

/// Returns `window`, or ones if it is None, in the precision of the dtype `signal`.
Array parse_window(nb::handle window, std::int64_t length, ScalarType signal) {
  const Array window_array =
      window.is_none() ? Array(tensor::ones({std::max<std::int64_t>(length, 0)})) : parse_array(window, "window");
  const ScalarType real = tensor::ops::Abs::description.result_type(signal);
  return cast(window_array, kComplex.contains(window_array.dtype()) ? promote_types(real, tensor::kComplex64) : real);
}

void bind_stft(nb::module_& module) {
  module.def(
      "stft",
      [scope = nb::handle(module)](TensorArg x, std::int64_t n_fft, Bound hop_length, Bound win_length,
                                   nb::handle window, bool center, std::string_view pad_mode, bool normalized,
                                   std::optional<bool> onesided, std::optional<bool> return_complex) {
        if (!kLinalgTypes.contains(x.dtype())) throw_unsupported_dtype("stft", x.dtype());
        const auto mode =
            parse_enum<tensor::PadMode>(pad_mode, "constant reflect replicate circular", "pad_mode", "stft");
        const nb::object spectra = call_promoted<kLinalgTypes>(
            "stft", keep_dtype, NO_OUT_LAMBDA(stft), nb::none(), x, n_fft, hop_length, win_length,
            parse_window(window, win_length.value_or(n_fft), x.dtype()), center, mode, normalized, onesided);
        return return_complex.value_or(true) ? spectra : scope.attr("view_as_real")(spectra);
      },
      "input"_a, "n_fft"_a, "hop_length"_a = nb::none(), "win_length"_a = nb::none(), "window"_a = nb::none(),
      "center"_a = true, "pad_mode"_a = "reflect", "normalized"_a = false, "onesided"_a = nb::none(),
      "return_complex"_a = nb::none());
  module.def(
      "istft",
      [](TensorArg x, std::int64_t n_fft, Bound hop_length, Bound win_length, nb::handle window, bool center,
         bool normalized, std::optional<bool> onesided, Bound length, bool return_complex) {
        if (!kComplex.contains(x.dtype())) throw_unsupported_dtype("istft", x.dtype());
        const Array weights = parse_window(window, win_length.value_or(n_fft), x.dtype());
        if (!return_complex && !kReal.contains(weights.dtype()))
          throw_type_error("istft", "a complex window requires return_complex=True");
        return without_gil([&] {
          return dispatch_array<kComplex>(x, "istft", [&]<class T>(const tensor::Tensor<T>& spectra) -> Array {
            if (return_complex)
              return istft(spectra, n_fft, hop_length, win_length, cast_argument<T>(weights), center, normalized,
                           onesided, length, tensor::kReturnComplex);
            return istft(spectra, n_fft, hop_length, win_length, cast_argument<typename T::value_type>(weights), center,
                         normalized, onesided, length);
          });
        });
      },
      "input"_a, "n_fft"_a, "hop_length"_a = nb::none(), "win_length"_a = nb::none(), "window"_a = nb::none(),
      "center"_a = true, "normalized"_a = false, "onesided"_a = nb::none(), "length"_a = nb::none(),
      "return_complex"_a = false);
  define_method(module, "stft");
  define_method(module, "istft");
}

}  // namespace

void bind_fft(nb::module_& module) {
  nb::module_ fft = module.def_submodule("fft");
  define_transforms<kLinalgTypes>(fft, "fft", "fft2", "fftn", promote_to_inexact, OUT_FORM_LAMBDA(fft::fftn));
  define_transforms<kLinalgTypes>(fft, "ifft", "ifft2", "ifftn", promote_to_inexact, OUT_FORM_LAMBDA(fft::ifftn));
  define_transforms<kReal>(fft, "rfft", "rfft2", "rfftn", promote_to_inexact, OUT_FORM_LAMBDA(fft::rfftn));
  define_transforms<kComplex>(fft, "irfft", "irfft2", "irfftn", promote_to_complex, OUT_FORM_LAMBDA(fft::irfftn));
  define_promoted<SupportedTypes::set, TensorArg, const Dims&>(
      fft, "fftshift", keep_dtype, NO_OUT_LAMBDA(fft::fftshift), "input"_a, "dim"_a = nb::none(), nb::kw_only());
  define_promoted<SupportedTypes::set, TensorArg, const Dims&>(
      fft, "ifftshift", keep_dtype, NO_OUT_LAMBDA(fft::ifftshift), "input"_a, "dim"_a = nb::none(), nb::kw_only());
  fft.def("plan_cache_size", tensor::fft::plan_cache_size);
  fft.def("plan_cache_max_size", tensor::fft::plan_cache_max_size);
  fft.def("set_plan_cache_max_size", [](std::int64_t count) { tensor::fft::set_plan_cache_max_size(count); });
  fft.def("clear_plan_cache", tensor::fft::clear_plan_cache);
  bind_stft(module);
}

}  // namespace binding
