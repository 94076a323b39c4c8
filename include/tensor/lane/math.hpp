// The elementary functions on real and complex lanes. The real ones are within 2 ULP over the whole domain, with C99's
// special values. A lane's result depends on the instruction set, but not on other lanes or the lane count. The
// approximation kernels are in lane::approx.
#pragma once

#include "tensor/lane/math/complex_exp_log.hpp"
#include "tensor/lane/math/complex_product.hpp"
#include "tensor/lane/math/complex_trig.hpp"
#include "tensor/lane/math/erf.hpp"
#include "tensor/lane/math/exact.hpp"
#include "tensor/lane/math/exp.hpp"
#include "tensor/lane/math/hyperbolic.hpp"
#include "tensor/lane/math/inverse_trig.hpp"
#include "tensor/lane/math/log.hpp"
#include "tensor/lane/math/power.hpp"
#include "tensor/lane/math/trig.hpp"
