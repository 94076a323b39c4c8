// The activations of torch.nn.functional.
#include "casters.hpp"
#include "families.hpp"
#include "pointwise.hpp"

namespace binding {

using namespace nb::literals;

void bind_activations(nb::module_& module) {
#define BIND_ACTIVATION(Op, name, forms) \
  define_pointwise(module, with_inplace(kPointwise<tensor::ops::Op>), Forms::forms);
  const auto with_inplace = [](PointwiseOp op) {
    op.accepts_inplace = true;
    return op;
  };
  TENSOR_ACTIVATION_OPS(BIND_ACTIVATION)
  nb::setattr(module, "logsigmoid", module.attr("log_sigmoid"));

  module.def(
      "prelu",
      [](nb::handle input, nb::handle weight) {
        const Array x = parse_array(input, "prelu"), slopes = parse_array(weight, "prelu");
        const ScalarType type = promote_types(x.dtype(), slopes.dtype());
        return without_gil([&] {
          return dispatch<tensor::kFloatTypes>("prelu", type, [&]<class T>(tensor::Dtype<T>) {
            return evaluate(prelu(cast(x, type).as<T>(), cast(slopes, type).as<T>()), nullptr);
          });
        });
      },
      "input"_a, "weight"_a);
  define_method(module, "prelu");

  module.def(
      "glu",
      [](nb::handle input, tensor::Dim dim, nb::handle target) {
        const Array x = parse_array(input, "glu");
        return compute_into(target, true, "glu", [&](const Array* out) {
          return dispatch<tensor::kFloatTypes>(
              "glu", x.dtype(), [&]<class T>(tensor::Dtype<T>) { return evaluate(glu(x.as<T>(), dim), out); });
        });
      },
      "input"_a, "dim"_a = -1, nb::kw_only(), "out"_a = nb::none());
}

}  // namespace binding
