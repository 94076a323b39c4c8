// The pointwise ops that are not transcendental.

#include "families.hpp"
#include "pointwise.hpp"

namespace binding {
namespace {

/// Returns the division op for `rounding_mode`. The mode is a tag type in C++, so each is a separate op.
const PointwiseOp& select_division_op(const nb::object& rounding_mode) {
  if (rounding_mode.is_none()) return kPointwise<tensor::ops::Div>;
  if (rounding_mode.equal(nb::str("trunc"))) return kPointwise<tensor::ops::DivTrunc>;
  if (rounding_mode.equal(nb::str("floor"))) return kPointwise<tensor::ops::FloorDivide>;
  throw tensor::Error(std::string("div: expected rounding_mode None, 'trunc' or 'floor', got ") +
                      nb::repr(rounding_mode).c_str());
}

}  // namespace

void bind_exact_ops(nb::module_& module) {
  TENSOR_ARITHMETIC_OPS(BIND_POINTWISE)
  TENSOR_DIVISION_OPS(BIND_POINTWISE)
  TENSOR_ROUNDING_OPS(BIND_POINTWISE)
  TENSOR_COMPARISON_OPS(BIND_POINTWISE)
  TENSOR_LOGIC_OPS(BIND_POINTWISE)
  TENSOR_SELECTION_OPS(BIND_POINTWISE)
  TENSOR_COMPLEX_OPS(BIND_POINTWISE)

  for (const bool in_place : {false, true}) {
    const char* name = in_place ? "div_" : "div";
    nb::delattr(module, name);
    module.def(
        name,
        [in_place](const nb::args& positional, nb::kwargs keywords) {
          return call_pointwise(select_division_op(pop_keyword(keywords, "rounding_mode")), in_place, positional,
                                keywords);
        },
        "div(input, other, *, rounding_mode=None, out=None)");
    define_method(module, name);
  }
}

}  // namespace binding
