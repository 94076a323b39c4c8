// A library that process_state.cpp loads with dlopen. It is built with hidden visibility.
#include <tensor/fft.hpp>
#include <tensor/random.hpp>

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT float draw_number() { return tensor::rand({1}).item(); }
EXPORT void add_one(const tensor::Tensor<float>* x) { *x += 1; }
EXPORT std::size_t get_plan_count() { return tensor::detail::PlanCache::instance().size(); }
