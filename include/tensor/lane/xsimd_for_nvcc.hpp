// Includes xsimd 14.2 or 14.3 so that nvcc compiles its AVX code.
//
// In a constexpr initializer inside a template, nvcc assumes that `a != b` has type bool, and so rejects two
// declarations in xsimd_avx.hpp of the form `constexpr int lane_idx = (a != b).mask();`. It accepts `const int`, which
// is equally usable as a constant. The name occurs four times in xsimd: declaration, use, declaration, use. The stack
// of macro definitions below rewrites each occurrence in turn, and each expansion pops the next definition.
#pragma once

// clang-format off
#define TENSOR_POP_LANE_IDX _Pragma("pop_macro(\"lane_idx\")")
#define TENSOR_DECLARE_LANE_IDX TENSOR_POP_LANE_IDX unused [[maybe_unused]] = 0; const int blend_bits
#define TENSOR_USE_LANE_IDX TENSOR_POP_LANE_IDX blend_bits

#pragma push_macro("lane_idx")
#undef lane_idx
#define lane_idx TENSOR_USE_LANE_IDX
#pragma push_macro("lane_idx")
#undef lane_idx
#define lane_idx TENSOR_DECLARE_LANE_IDX
#pragma push_macro("lane_idx")
#undef lane_idx
#define lane_idx TENSOR_USE_LANE_IDX
#pragma push_macro("lane_idx")
#undef lane_idx
#define lane_idx TENSOR_DECLARE_LANE_IDX
// clang-format on

#include <xsimd/xsimd.hpp>

#undef TENSOR_POP_LANE_IDX
#undef TENSOR_DECLARE_LANE_IDX
#undef TENSOR_USE_LANE_IDX
