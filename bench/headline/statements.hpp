// Declarations shared by the C++ workers. All of them store their n×n operands in row-major order.
#pragma once

#include "harness/harness.hpp"

using bench::Real;

/// A scalar of type Real. A baseline library may not vectorize if a scalar's type differs from the arrays'.
constexpr Real operator""_r(long double value) { return static_cast<Real>(value); }

constexpr Real kRate = 0.02_r;
constexpr Real kVolatility = 0.3_r;
constexpr Real kDrift = kRate + kVolatility * kVolatility / 2;
constexpr Real kSqrtHalf = 0.7071067811865475_r;
constexpr Real kEarthDiameter = 12742.0_r;

namespace headline {

// Each worker defines these.
void triad(bench::BenchmarkContext& context);
void select(bench::BenchmarkContext& context);
void gate(bench::BenchmarkContext& context);
void option(bench::BenchmarkContext& context);
void haversine(bench::BenchmarkContext& context);
void broadcast(bench::BenchmarkContext& context);
void transposed(bench::BenchmarkContext& context);
void narrow(bench::BenchmarkContext& context);
void stencil(bench::BenchmarkContext& context);
void distance(bench::BenchmarkContext& context);
void columns(bench::BenchmarkContext& context);
void softmax(bench::BenchmarkContext& context);

inline constexpr bench::Statement kStatements[] = {
    {"triad", headline::triad},           {"select", headline::select},       {"gate", headline::gate},
    {"option", headline::option},         {"haversine", headline::haversine}, {"broadcast", headline::broadcast},
    {"transposed", headline::transposed}, {"narrow", headline::narrow},       {"stencil", headline::stencil},
    {"distance", headline::distance},     {"columns", headline::columns},     {"softmax", headline::softmax},
};

}  // namespace headline
