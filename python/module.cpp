// The Python package `tensor`: the library's ops under PyTorch's names, on any object that supports DLPack.
#include "families.hpp"

NB_MODULE(tensor, module) {
  module.doc() = "PyTorch's operators, on any object with __dlpack__.";
  binding::bind_tensor(module);
  binding::bind_exact_ops(module);
  binding::bind_functions(module);
  binding::bind_activations(module);
  binding::bind_factories(module);
  binding::bind_copies(module);
  binding::bind_queries(module);
  binding::bind_views(module);
  binding::bind_names(module);
  binding::bind_indexing(module);
  binding::bind_scatter(module);
  binding::bind_shapes(module);
  binding::bind_reductions(module);
  binding::bind_statistics(module);
  binding::bind_scans(module);
  binding::bind_sorting(module);
  binding::bind_random(module);
  binding::bind_products(module);
  binding::bind_linalg(module);
  binding::bind_fft(module);
  binding::bind_convolutions(module);
  binding::bind_windows(module);
  binding::bind_norms(module);
  binding::bind_losses(module);
  binding::bind_sequences(module);
  binding::bind_sparse(module);
  binding::bind_nested(module);
  binding::bind_quantized(module);
  binding::link_methods(module);
  binding::bind_operators(module);
}
