// Each function adds one family of ops to the module, and has its own translation unit.
#pragma once

#include <nanobind/nanobind.h>

namespace binding {

void bind_tensor(nanobind::module_& module);
void bind_exact_ops(nanobind::module_& module);
void bind_functions(nanobind::module_& module);
void bind_activations(nanobind::module_& module);
void bind_factories(nanobind::module_& module);
void bind_copies(nanobind::module_& module);
void bind_queries(nanobind::module_& module);
void bind_views(nanobind::module_& module);
void bind_names(nanobind::module_& module);
void bind_indexing(nanobind::module_& module);
void bind_scatter(nanobind::module_& module);
void bind_shapes(nanobind::module_& module);
void bind_reductions(nanobind::module_& module);
void bind_statistics(nanobind::module_& module);
void bind_scans(nanobind::module_& module);
void bind_sorting(nanobind::module_& module);
void bind_random(nanobind::module_& module);
void bind_products(nanobind::module_& module);
void bind_linalg(nanobind::module_& module);
void bind_fft(nanobind::module_& module);
void bind_convolutions(nanobind::module_& module);
void bind_windows(nanobind::module_& module);
void bind_norms(nanobind::module_& module);
void bind_losses(nanobind::module_& module);
void bind_sequences(nanobind::module_& module);
void bind_sparse(nanobind::module_& module);
void bind_nested(nanobind::module_& module);
void bind_quantized(nanobind::module_& module);
void link_methods(nanobind::module_& module);
void bind_operators(nanobind::module_& module);

}  // namespace binding
