// Special functions on float and double lanes, within 4 ULP over the whole domain. The other guarantees of
// lane/math.hpp apply.
#pragma once

#include "tensor/lane/special/bessel.hpp"
#include "tensor/lane/special/erfc.hpp"
#include "tensor/lane/special/erfinv.hpp"
#include "tensor/lane/special/gamma.hpp"
#include "tensor/lane/special/logistic.hpp"
#include "tensor/lane/special/polygamma.hpp"
