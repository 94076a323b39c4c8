// The baseline for memory-bound statements: the fastest plain copy of n×n floats.
#include <omp.h>
#include <sys/mman.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include <cstdlib>
#include <cstring>
#include <memory>

#include "harness/harness.hpp"

namespace {

auto allocate_huge_pages(std::size_t float_count) {
  constexpr std::size_t kPageBytes = std::size_t{2} << 20;
  const std::size_t bytes = (float_count * sizeof(float) + kPageBytes - 1) / kPageBytes * kPageBytes;
  void* memory = std::aligned_alloc(kPageBytes, bytes);
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return std::unique_ptr<float, void (*)(void*)>(static_cast<float*>(memory), std::free);
}

void copy(bench::BenchmarkContext& context) {
  const auto count = static_cast<std::size_t>(context.n * context.n);
  const auto source = allocate_huge_pages(count), target = allocate_huge_pages(count);
  float *from = source.get(), *to = target.get();
  context.read_operand(from, context.n * context.n);

  context.add_variant("memcpy", [=] {
#pragma omp parallel
    {
      const auto thread_index = static_cast<std::size_t>(omp_get_thread_num());
      const auto thread_count = static_cast<std::size_t>(omp_get_num_threads());
      const std::size_t begin = count * thread_index / thread_count, end = count * (thread_index + 1) / thread_count;
      std::memcpy(to + begin, from + begin, (end - begin) * sizeof(float));
    }
  });
  context.add_variant("loop", [=] {
#pragma omp parallel for simd
    for (std::size_t i = 0; i < count; ++i) to[i] = from[i];
  });
#ifdef __SSE__
  context.add_variant("streaming", [=] {
#pragma omp parallel
    {
#pragma omp for nowait
      for (std::size_t line = 0; line < count; line += 16) {
        for (std::size_t i = line; i < line + 16; i += 4) _mm_stream_ps(to + i, _mm_load_ps(from + i));
      }
      _mm_sfence();
    }
  });
#endif
  context.serve_floats([=] { return to; }, context.n * context.n);
}

}  // namespace

int main() {
  const bench::Statement statements[] = {{"copy", copy}};
  return bench::run_worker_loop(statements);
}
