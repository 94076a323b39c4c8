// Generators, random ops and the Sobol engine.
#include <cstring>
#include <tensor/random.hpp>

#include "define.hpp"
#include "families.hpp"
#include "options.hpp"

namespace binding {
namespace {

using std::int64_t;
using tensor::Generator, tensor::kFloatTypes, tensor::kInexactTypes, tensor::kRealTypes, tensor::Shape;
using OptionalGenerator = std::optional<Generator>;

#define GENERATOR "generator"_a = nb::none()

Generator get_generator_or_default(const OptionalGenerator& generator) {
  return generator.value_or(tensor::default_generator());
}

/// As in PyTorch, a negative seed wraps modulo 2⁶⁴.
std::uint64_t parse_seed(const nb::int_& seed) { return PyLong_AsUnsignedLongLongMask(seed.ptr()); }

void bind_generator(nb::module_& module) {
  constexpr int64_t kStateBytes = sizeof(Generator::State);
  nb::class_<Generator>(module, "Generator")
      .def(
          "__init__",
          [](Generator* self, nb::handle device) { check_device(device, "Generator"), new (self) Generator(); },
          "device"_a = nb::none())
      .def(
          "manual_seed",
          [](nb::handle self, const nb::int_& seed) {
            return nb::cast<Generator&>(self).manual_seed(parse_seed(seed)), nb::borrow(self);
          },
          "seed"_a)
      .def("seed", &Generator::seed)
      .def("initial_seed", &Generator::initial_seed)
      .def("clone_state", &Generator::clone)
      .def("get_state",
           [](const Generator& self) {
             const Generator::State state = self.get_state();
             return Array(tensor::from_blob(reinterpret_cast<const std::uint8_t*>(&state), kStateBytes + 0).clone());
           })
      .def("set_state", [](nb::handle self, const Input& bytes) {
        require_dtype(bytes, tensor::kUInt8, "set_state");
        if (bytes.numel() != kStateBytes)
          throw tensor::Error("set_state: expected a state of 16 bytes, got " + std::to_string(bytes.numel()));
        Generator::State state{};
        std::memcpy(&state, bytes.as<std::uint8_t>().contiguous().data_ptr(), sizeof state);
        return nb::cast<Generator&>(self).set_state(state), nb::borrow(self);
      });
  module.attr("default_generator") = nb::cast(tensor::default_generator(), nb::rv_policy::copy);
  const char* const forwarded[][2] = {{"manual_seed", "manual_seed"},
                                      {"seed", "seed"},
                                      {"initial_seed", "initial_seed"},
                                      {"get_rng_state", "get_state"},
                                      {"set_rng_state", "set_state"}};
  for (const auto& [name, method] : forwarded) module.attr(name) = module.attr("default_generator").attr(method);
}

/// Allocates a tensor with the options in `keywords`, and calls `fill(typed, generator)` on it.
template <const tensor::TypeSet& Allowed, class Allocate, class Fill>
nb::object make_random(const char* name, nb::kwargs& keywords, ScalarType fallback_dtype, const Allocate& allocate,
                       const Fill& fill) {
  const Generator generator = get_generator_or_default(nb::cast<OptionalGenerator>(pop_keyword(keywords, "generator")));
  const Options options(name, keywords);
  return compute_into(options.out, true, name, [&](const Array* out) {
    const ScalarType type = options.dtype.value_or(out != nullptr ? out->dtype() : fallback_dtype);
    const Array allocated = allocate(type, options.format);
    const Array result = out != nullptr && out->dtype() == type && out->sizes() == allocated.sizes()
                             ? *out
                             : options.apply_names(allocated);
    return dispatch_array<Allowed>(result, name, [&](const auto& typed) { return fill(typed, generator); });
  });
}

auto make_shape_allocator(const Shape& size) {
  return [=](ScalarType type, tensor::MemoryFormat format) {
    return dispatch("empty", type, [&](auto dtype) { return tensor::empty(size, dtype, format); });
  };
}

auto make_like_allocator(const Array& x) {
  return [=](ScalarType type, tensor::MemoryFormat format) {
    return dispatch("empty_like", type, [&](auto dtype) { return empty_like(x.get_shape_view(), dtype, format); });
  };
}

template <class Fill>
void define_factory(nb::module_& module, const char* name, const char* like_name, Fill fill) {
  module.def(name, [=](const nb::args& size, nb::kwargs keywords) {
    return make_random<kInexactTypes>(name, keywords, tensor::kFloat32,
                                      make_shape_allocator(parse_size_argument(size, keywords)), fill);
  });
  module.def(
      like_name,
      [=](const Input& x, nb::kwargs keywords) {
        return make_random<kInexactTypes>(like_name, keywords, x.dtype(), make_like_allocator(x), fill);
      },
      "input"_a, "options"_a);
}

void bind_random_factories(nb::module_& module) {
  define_factory(module, "rand", "rand_like", [](const auto& x, const Generator& g) { return x.uniform_(0, 1, g); });
  define_factory(module, "randn", "randn_like", [](const auto& x, const Generator& g) { return x.normal_(0, 1, g); });
  const auto make_integer_filler = [](int64_t low, int64_t high) {
    return [=](const auto& x, const Generator& g) { return random_(x, low, high, g); };
  };
  const auto randint = [=](int64_t low, int64_t high, const tensor::IntVector& size, nb::kwargs keywords) {
    return make_random<kRealTypes>("randint", keywords, tensor::kInt64, make_shape_allocator(size),
                                   make_integer_filler(low, high));
  };
  module.def(
      "randint",
      [=](int64_t high, const tensor::IntVector& size, const nb::kwargs& keywords) {
        return randint(0, high, size, keywords);
      },
      "high"_a, "size"_a, "options"_a);
  module.def("randint", randint, "low"_a, "high"_a, "size"_a, "options"_a);
  const auto randint_like = [=](const Input& x, int64_t low, int64_t high, nb::kwargs keywords) {
    return make_random<kRealTypes>("randint_like", keywords, x.dtype(), make_like_allocator(x),
                                   make_integer_filler(low, high));
  };
  module.def("randint_like", randint_like, "input"_a, "low"_a, "high"_a, "options"_a);
  module.def(
      "randint_like",
      [=](const Input& x, int64_t high, const nb::kwargs& keywords) { return randint_like(x, 0, high, keywords); },
      "input"_a, "high"_a, "options"_a);
  module.def(
      "randperm",
      [](int64_t n, nb::kwargs keywords) {
        return make_random<tensor::kRealNumberTypes>(
            "randperm", keywords, tensor::kInt64, make_shape_allocator(n),
            [=](const auto& x, const Generator& g) { return randperm_out(x, n, g); });
      },
      "n"_a, "options"_a);

  module.def(
      "normal",
      [](double mean, double std, const Shape& size, nb::kwargs keywords) {
        return make_random<kInexactTypes>("normal", keywords, tensor::kFloat32, make_shape_allocator(size),
                                          [=](const auto& x, const Generator& g) { return x.normal_(mean, std, g); });
      },
      "mean"_a, "std"_a, "size"_a, "options"_a);
  module.def(
      "normal",
      [](nb::handle mean, nb::handle std, const OptionalGenerator& generator, nb::handle target) {
        const ScalarType type = parse_array(try_parse_number(mean) ? std : mean, "normal").dtype();
        const auto operand = [&](nb::handle object) {
          const auto number = try_parse_number(object);
          return number ? cast(to_array(*number), type) : parse_array(object, "normal");
        };
        return compute_into(target, true, "normal", [&, a = operand(mean), b = operand(std)](const Array* /*out*/) {
          return dispatch_promoted<kFloatTypes>(a, b, "normal", [&](const auto& x, const auto& y) {
            return normal(x, y, get_generator_or_default(generator));
          });
        });
      },
      "mean"_a, "std"_a = 1.0, nb::kw_only(), GENERATOR, "out"_a = nb::none());
}

/// `f(typed, parameters..., generator)` fills the tensor.
template <const tensor::TypeSet& Allowed, class... P, class F, class... Keywords>
void define_in_place_sampler(nb::module_& module, const char* name, F f, Keywords... keywords) {
  module.def(
      name,
      [=](nb::handle self, P... parameters, const OptionalGenerator& generator) {
        const Array x = require_writable(parse_array(self, name), name);
        const auto fill = [&](const auto& typed) {
          return f(typed, parameters..., get_generator_or_default(generator));
        };
        without_gil([&] { dispatch_array<Allowed>(x, name, fill); });
        return nb::borrow(self);
      },
      "input"_a, keywords..., nb::kw_only(), GENERATOR);
  define_method(module, name);
}

template <class... P, class F, class... Keywords>
void define_sampler(nb::module_& module, const char* name, F f, Keywords... keywords) {
  define_result<kFloatTypes, P..., const OptionalGenerator&>(
      module, name,
      [=](const auto& x, P... parameters, const OptionalGenerator& generator) {
        return f(x, parameters..., get_generator_or_default(generator));
      },
      keywords..., GENERATOR);
}

void bind_samplers(nb::module_& module) {
#define OP(name) module, #name, AS_LAMBDA(name)
  define_in_place_sampler<kInexactTypes, double, double>(OP(uniform_), "from"_a = 0, "to"_a = 1);
  define_in_place_sampler<kInexactTypes, double, double>(OP(normal_), "mean"_a = 0, "std"_a = 1);
  define_in_place_sampler<kFloatTypes, double>(OP(exponential_), "lambd"_a = 1);
  define_in_place_sampler<kRealTypes>(OP(random_));
  define_in_place_sampler<kRealTypes, int64_t>(OP(random_), "to"_a);
  define_in_place_sampler<kRealTypes, int64_t, tensor::Bound>(OP(random_), "from"_a, "to"_a.none());
  define_in_place_sampler<kRealTypes, const Input&>(
      module, "bernoulli_",
      [](const auto& x, const Array& p, const Generator& g) {
        return x.bernoulli_(cast(p, tensor::kFloat64).as<double>(), g);
      },
      "p"_a);
  define_in_place_sampler<kRealTypes, double>(OP(bernoulli_), "p"_a = 0.5);
  define_sampler<double>(OP(bernoulli), "p"_a);
  define_sampler(OP(bernoulli));
  define_sampler<int64_t, bool>(OP(multinomial), "num_samples"_a, "replacement"_a = false);
  define_sampler(OP(poisson));
  define_sampler(OP(_standard_gamma));
  define_sampler(OP(_sample_dirichlet));

  // The gradient ops compute in double for every input dtype.
  const auto to_double = [](const Array& x) { return cast(x, tensor::kFloat64).as<double>(); };
  module.def(
      "_standard_gamma_grad",
      [=](const Input& alpha, const Input& x) {
        return without_gil([&] { return cast(_standard_gamma_grad(to_double(alpha), to_double(x)), alpha.dtype()); });
      },
      "input"_a, "output"_a);
  module.def(
      "_dirichlet_grad",
      [=](const Input& x, const Input& alpha, const Input& total) {
        return without_gil(
            [&] { return cast(_dirichlet_grad(to_double(x), to_double(alpha), to_double(total)), x.dtype()); });
      },
      "x"_a, "alpha"_a, "total"_a);

  using Alias = tensor::AliasSampler<>;
  nb::class_<Alias>(module, "AliasSampler")
      .def(
          "__init__", [=](Alias* self, const Input& probs) { new (self) Alias(to_double(probs)); }, "probs"_a)
      .def(
          "draw",
          [](const Alias& self, const Shape& size, const OptionalGenerator& generator) {
            return without_gil([&] { return Array(self.draw(size, get_generator_or_default(generator))); });
          },
          "num_samples"_a, GENERATOR);
}

void bind_sobol(nb::module_& module) {
  using tensor::SobolEngine;
  // An engine has mutable state, so its methods keep the GIL.
  const auto wrap_draw = [](auto f) {
    return [=](SobolEngine& self, int64_t count, nb::handle out, std::optional<ScalarType> dtype) {
      Array points = dispatch<kFloatTypes>("draw", dtype.value_or(tensor::kFloat32),
                                           [&](auto tag) { return f(self, count, tag); });
      return compute_into(out, true, "draw", [&](const Array* /*out*/) { return points; });
    };
  };
  module.def_submodule("quasirandom").attr("SobolEngine") =
      nb::class_<SobolEngine>(module, "SobolEngine")
          .def(
              "__init__",
              [](SobolEngine* self, int64_t dimension, bool scramble, const std::optional<nb::int_>& seed) {
                new (self)
                    SobolEngine(dimension, scramble, seed ? Generator(parse_seed(*seed)) : tensor::default_generator());
              },
              "dimension"_a, "scramble"_a = false, "seed"_a = nb::none())
          .def_prop_ro("dimension", &SobolEngine::dimension)
          .def_prop_ro("num_generated", &SobolEngine::num_generated)
          .def("draw", wrap_draw([](SobolEngine& self, int64_t n, auto dtype) { return self.draw(n, dtype); }),
               "n"_a = 1, "out"_a = nb::none(), "dtype"_a = nb::none())
          .def("draw_base2",
               wrap_draw([](SobolEngine& self, int64_t m, auto dtype) { return self.draw_base2(m, dtype); }), "m"_a,
               "out"_a = nb::none(), "dtype"_a = nb::none())
          .def("reset", &SobolEngine::reset, nb::rv_policy::reference)
          .def(
              "fast_forward", [](SobolEngine& self, int64_t n) -> SobolEngine& { return self.fast_forward(n); }, "n"_a,
              nb::rv_policy::reference);
}

}  // namespace

void bind_random(nb::module_& module) {
  bind_generator(module);
  bind_random_factories(module);
  bind_samplers(module);
  bind_sobol(module);
}

}  // namespace binding
