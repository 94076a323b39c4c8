// The scope guard that every call into Eigen requires.
#pragma once

#include <string_view>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "tensor/core/error.hpp"

namespace tensor::detail {

/// Eigen's templates have the same symbol names under any flags, so the linker would mix the code and alignment of
/// different translation units. Each unit that instantiates them registers its instruction sets here, before main.
struct EigenBuildRegistry {
  std::string_view first{}, conflicting{};

  bool add(std::string_view instruction_sets) {
    if (instruction_sets != first) (first.empty() ? first : conflicting) = instruction_sets;
    return true;
  }
};
inline constinit EigenBuildRegistry eigen_builds;

inline namespace TENSOR_ISA {

/// Disables Eigen's multithreading on the calling thread for its lifetime. Throws if translation units differ in
/// `Build::get_instruction_sets()`.
template <class Build>
class EigenScope {
 public:
  EigenScope() {
    if (is_registered_ && !eigen_builds.conflicting.empty()) {
      throw_error("linalg", "this program has Eigen compiled both for ", eigen_builds.first, " and for ",
                  eigen_builds.conflicting, "; use the same -march in those files, or the precompiled target");
    }
#ifdef _OPENMP
    omp_set_num_threads(1);
#endif
  }
  EigenScope(const EigenScope&) = delete;
  EigenScope& operator=(const EigenScope&) = delete;
#ifdef _OPENMP
  ~EigenScope() { omp_set_num_threads(previous_thread_count_); }
#endif

 private:
  static inline const bool is_registered_ = eigen_builds.add(Build::get_instruction_sets());
#ifdef _OPENMP
  int previous_thread_count_ = omp_get_max_threads();
#endif
};

}  // namespace TENSOR_ISA
}  // namespace tensor::detail
