// The precompiled header of clang-tidy.
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/matchers/catch_matchers_all.hpp>
#include <random>
#include <tensor/tensor.hpp>
