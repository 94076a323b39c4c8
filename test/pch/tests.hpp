// The precompiled header of the test programs.
#include <catch2/catch_template_test_macros.hpp>

#include "support/arrays.hpp"
