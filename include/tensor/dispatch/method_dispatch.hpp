// Lets a method reach a function that tensor.hpp leaves to another header.
#pragma once

/// What the method `name` calls. Without the header, the compiler names the hook that it misses.
#define TENSOR_HOOK(header, name, function)                                                                \
  namespace tensor::detail::inline TENSOR_ISA {                                                            \
  template <class Self, class... A>                                                                        \
  decltype(auto) include_tensor_##header##_hpp_for_##name(NativeIsa /*isa*/, Self&& self, const A&... a) { \
    return ::tensor::function(static_cast<Self&&>(self), a...);                                            \
  }                                                                                                        \
  }
