// The elementary and special functions.
#include "families.hpp"
#include "pointwise.hpp"

namespace binding {

void bind_functions(nb::module_& module) {
  TENSOR_POWER_OPS(BIND_POINTWISE)
  TENSOR_EXPONENTIAL_OPS(BIND_POINTWISE)
  TENSOR_TRIGONOMETRIC_OPS(BIND_POINTWISE)
  TENSOR_SPECIAL_OPS(BIND_POINTWISE)
  TENSOR_SPECIAL_NAMESPACE_OPS(BIND_POINTWISE)

  // Unlike polygamma, the in-place form has the tensor as its first argument.
  module.def(
      "polygamma_",
      [](nb::handle self, nb::handle n) {
        nb::kwargs keywords;
        return call_pointwise(kPointwise<tensor::ops::Polygamma>, true, nb::borrow<nb::args>(nb::make_tuple(n, self)),
                              keywords);
      },
      nb::arg("input"), nb::arg("n"));
  define_method(module, "polygamma_");
}

}  // namespace binding
