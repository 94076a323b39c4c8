// The factories that compute their values.
#include <nanobind/stl/optional.h>

#include <tensor/fft.hpp>

#include "define.hpp"
#include "families.hpp"
#include "options.hpp"

namespace binding {
namespace {

using tensor::kFloat32, tensor::kFloatTypes, tensor::Shape;

constexpr tensor::TypeSet kIndexTypes{tensor::kInt32, tensor::kInt64};

// `factory` is a generic lambda that calls the C++ factory, and `value` is its fill value, if it has one.

template <class Factory, class... Value>
nb::object create_with_shape(const Options& options, ScalarType fallback_dtype, Factory factory, const Shape& size,
                             Value... value) {
  return options.make(fallback_dtype, [&](auto... factory_args) {
    return std::visit([&](auto... number) { return factory(size, number..., factory_args...); }, value...);
  });
}

/// Implements the `_like` and `new_` forms, whose default dtype is that of `source`.
template <class Factory, class... Value>
nb::object create_like(const Options& options, nb::handle source, Factory factory, Value... value) {
  const Array x = parse_array(source, options.op);
  return options.make(x.dtype(), [&](auto... factory_args) {
    return std::visit([&](const auto& typed, auto... number) { return factory(typed, number..., factory_args...); },
                      x.variant, value...);
  });
}

nb::object create_strided(const Options& options, nb::handle size, nb::handle stride, ScalarType fallback_dtype) {
  return options.make(fallback_dtype, [sizes = parse_shape(size), strides = parse_shape(stride)](auto... factory_args) {
    return empty_strided(sizes, strides, factory_args...);
  });
}

#define WITH_SIZE(name) [&](const auto& self, const auto&... args) { return tensor::name(self, sizes, args...); }

// name, name_like and new_name.
#define BIND_CONSTANT(name)                                                                 \
  module.def(#name, [](const nb::args& size, nb::kwargs keywords) {                         \
    const Shape sizes = parse_size_argument(size, keywords);                                \
    if (const auto sparse = try_sparse_zeros(#name, sizes, keywords)) return *sparse;       \
    return create_with_shape({#name, keywords}, kFloat32, AS_LAMBDA(name), sizes);          \
  });                                                                                       \
  module.def(                                                                               \
      #name "_like",                                                                        \
      [](nb::handle input, const nb::kwargs& keywords) {                                    \
        return create_like({#name "_like", keywords}, input, AS_LAMBDA(name##_like));       \
      },                                                                                    \
      "input"_a, "options"_a);                                                              \
  module.def("new_" #name, [](nb::handle self, const nb::args& size, nb::kwargs keywords) { \
    const Shape sizes = parse_size_argument(size, keywords);                                \
    return create_like({"new_" #name, keywords}, self, WITH_SIZE(new_##name));              \
  });                                                                                       \
  define_method(module, "new_" #name)

void bind_constants(nb::module_& module) {
  BIND_CONSTANT(empty);
  BIND_CONSTANT(zeros);
  BIND_CONSTANT(ones);
  module.def(
      "full",
      [](nb::handle size, nb::handle fill_value, const nb::kwargs& keywords) {
        const Number value = parse_number(fill_value, "full");
        return create_with_shape({"full", keywords}, get_default_dtype(value), AS_LAMBDA(full), parse_shape(size),
                                 value);
      },
      "size"_a, "fill_value"_a, "options"_a);
  module.def(
      "full_like",
      [](nb::handle input, nb::handle fill_value, const nb::kwargs& keywords) {
        return create_like({"full_like", keywords}, input, AS_LAMBDA(full_like), parse_number(fill_value, "full_like"));
      },
      "input"_a, "fill_value"_a, "options"_a);
  module.def(
      "new_full",
      [](nb::handle self, nb::handle size, nb::handle fill_value, const nb::kwargs& keywords) {
        const Shape sizes = parse_shape(size);
        return create_like({"new_full", keywords}, self, WITH_SIZE(new_full), parse_number(fill_value, "new_full"));
      },
      "self"_a, "size"_a, "fill_value"_a, "options"_a);
  module.def(
      "scalar_tensor",
      [](nb::handle s, const nb::kwargs& keywords) {
        const Number value = parse_number(s, "scalar_tensor");
        const auto factory = [](const Shape& /*size*/, auto... args) { return tensor::scalar_tensor(args...); };
        return create_with_shape({"scalar_tensor", keywords}, promote_types(get_default_dtype(value), kFloat32),
                                 factory, Shape(), value);
      },
      "s"_a, "options"_a);
  module.def(
      "empty_strided",
      [](nb::handle size, nb::handle stride, const nb::kwargs& keywords) {
        return create_strided({"empty_strided", keywords}, size, stride, kFloat32);
      },
      "size"_a, "stride"_a, "options"_a);
  module.def(
      "new_empty_strided",
      [](nb::handle self, nb::handle size, nb::handle stride, const nb::kwargs& keywords) {
        return create_strided({"new_empty_strided", keywords}, size, stride,
                              parse_array(self, "new_empty_strided").dtype());
      },
      "self"_a, "size"_a, "stride"_a, "options"_a);
  define_method(module, "new_full");
  define_method(module, "new_empty_strided");
}

/// Calls `f(start, end, step)` with int64 values if all three are integers, and otherwise with doubles.
template <class F>
nb::object with_range(std::string_view op, nb::handle start, nb::handle end, nb::handle step, const F& f) {
  if (end.is_none())
    return start.is_none() ? throw nb::type_error((std::string(op) + ": the argument 'end' is missing").c_str())
                           : with_range(op, nb::int_(0), start, step, f);
  const Number numbers[] = {start.is_none() ? Number(false) : parse_number(start, op), parse_number(end, op),
                            parse_number(step, op)};
  ScalarType type = tensor::kInt64;
  for (const Number& number : numbers) type = promote_types(type, get_number_dtype(number));
  if (tensor::is_complex(type)) throw_unsupported_dtype(op, type);
  const auto call_as = [&]<class T>(T /*tag*/) {
    const auto get_number = [&](int i) { return std::get<T>(item(cast(to_array(numbers[i]), type))); };
    return f(get_number(0), get_number(1), get_number(2));
  };
  return type == tensor::kInt64 ? call_as(std::int64_t{0}) : call_as(0.0);
}

/// Implements linspace and logspace by calling `f(start, end, options...)`.
template <class F>
nb::object create_spaced(const Options& options, nb::handle start, nb::handle end, const F& f) {
  const Number first = parse_number(start, options.op), last = parse_number(end, options.op);
  const std::complex<double> from = to_complex(first), to = to_complex(last);
  if (get_number_dtype(first) == tensor::kComplex128 || get_number_dtype(last) == tensor::kComplex128)
    return options.make<tensor::kComplexTypes>(tensor::kComplex64,
                                               [&](auto... factory_args) { return f(from, to, factory_args...); });
  return options.make<tensor::kNumberTypes>(
      kFloat32, [&](auto... factory_args) { return f(from.real(), to.real(), factory_args...); });
}

void bind_ranges(nb::module_& module) {
  module.def(
      "arange",
      [](nb::handle start, nb::handle end, nb::handle step, const nb::kwargs& keywords) {
        return with_range("arange", start, end, step, [&](auto... numbers) {
          return Options("arange", keywords)
              .make<tensor::kRealNumberTypes>(get_default_dtype((numbers + ...)), [=](auto... factory_args) {
                return arange(numbers..., factory_args...);
              });
        });
      },
      "start"_a = nb::none(), "end"_a = nb::none(), "step"_a = 1, "options"_a);
  module.def(
      "range",
      [](nb::handle start, nb::handle end, nb::handle step, const nb::kwargs& keywords) {
        return with_range("range", start, end, step, [&](auto... numbers) {
          return Options("range", keywords).make<tensor::kRealNumberTypes>(kFloat32, [=](auto... factory_args) {
            return range(numbers..., factory_args...);
          });
        });
      },
      "start"_a, "end"_a, "step"_a = 1, "options"_a);
  module.def(
      "linspace",
      [](nb::handle start, nb::handle end, std::int64_t steps, const nb::kwargs& keywords) {
        return create_spaced({"linspace", keywords}, start, end, [=](auto from, auto to, auto... factory_args) {
          return linspace(from, to, steps, factory_args...);
        });
      },
      "start"_a, "end"_a, "steps"_a, "options"_a);
  module.def(
      "logspace",
      [](nb::handle start, nb::handle end, std::int64_t steps, double base, const nb::kwargs& keywords) {
        return create_spaced({"logspace", keywords}, start, end, [=](auto from, auto to, auto... factory_args) {
          return logspace(from, to, steps, base, factory_args...);
        });
      },
      "start"_a, "end"_a, "steps"_a, "base"_a = 10.0, "options"_a);

  nb::module_ fft = module.def_submodule("fft");
#define BIND_FREQUENCIES(name)                                                                            \
  fft.def(                                                                                                \
      #name,                                                                                              \
      [](std::int64_t n, double d, const nb::kwargs& keywords) {                                          \
        return Options(#name, keywords).make<tensor::kInexactTypes>(kFloat32, [=](auto... factory_args) { \
          return tensor::fft::name(n, d, factory_args...);                                                \
        });                                                                                               \
      },                                                                                                  \
      "n"_a, "d"_a = 1.0, "options"_a)
  BIND_FREQUENCIES(fftfreq);
  BIND_FREQUENCIES(rfftfreq);
}

void bind_matrices(nb::module_& module) {
  module.def(
      "eye",
      [](std::int64_t n, std::optional<std::int64_t> m, const nb::kwargs& keywords) {
        return Options("eye", keywords).make(kFloat32, [=](auto... factory_args) {
          return eye(n, m.value_or(n), factory_args...);
        });
      },
      "n"_a, "m"_a = nb::none(), "options"_a);
#define BIND_TRIANGLE(name)                                                                           \
  module.def(                                                                                         \
      #name,                                                                                          \
      [](std::int64_t row, std::int64_t col, std::int64_t offset, const nb::kwargs& keywords) {       \
        return Options(#name, keywords).make<kIndexTypes>(tensor::kInt64, [=](auto... factory_args) { \
          return name(row, col, offset, factory_args...);                                             \
        });                                                                                           \
      },                                                                                              \
      "row"_a, "col"_a, "offset"_a = 0, "options"_a)
  BIND_TRIANGLE(tril_indices);
  BIND_TRIANGLE(triu_indices);
}

template <class... Parameters, class Window, class... Keywords>
void bind_window(nb::module_& module, const char* name, Window window, Keywords... parameter_keywords) {
  module.def(
      name,
      [=](std::int64_t length, bool periodic, Parameters... parameters, const nb::kwargs& keywords) {
        return Options(name, keywords).make<kFloatTypes>(kFloat32, [&](auto... factory_args) {
          return window(length, periodic, parameters..., factory_args...);
        });
      },
      "window_length"_a, "periodic"_a = true, parameter_keywords..., "options"_a);
}

}  // namespace

void bind_factories(nb::module_& module) {
  bind_constants(module);
  bind_ranges(module);
  bind_matrices(module);
#define WINDOW(name) module, #name, AS_LAMBDA(name)
  bind_window(WINDOW(bartlett_window));
  bind_window(WINDOW(blackman_window));
  bind_window(WINDOW(hann_window));
  bind_window<double, double>(WINDOW(hamming_window), "alpha"_a = 0.54, "beta"_a = 0.46);
  bind_window<double>(WINDOW(kaiser_window), "beta"_a = 12.0);
}

}  // namespace binding
