// Recurrent cells and networks with packed weights. Their inputs and states stay floating-point.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/ops/nn/recurrent.hpp"
#include "tensor/quantized/linear.hpp"

namespace tensor {
namespace quantized {

/// One direction of one layer. Each weight includes its bias, and `reduce_range` is as in `linear_dynamic`.
template <class W = std::int8_t>
struct CellParams {
  PackedWeight<W> w_ih, w_hh;
  bool reduce_range = false;
};
template <class W, class... Rest>
CellParams(PackedWeight<W>, Rest...) -> CellParams<W>;

}  // namespace quantized

namespace detail::inline TENSOR_ISA {

/// Adapts a PackedWeight to the Weight interface of RecurrentLayer.
template <class W>
struct DynamicWeight {
  const quantized::PackedWeight<W>* packed;
  bool reduce_range;

  const Shape& sizes() const { return packed->sizes; }
  template <class FloatTensor>
  void operator()(const FloatTensor& out, const FloatTensor& x) const {
    static_assert(check_on_cpu<FloatTensor>());
    static_assert(std::is_same_v<ValueOf<FloatTensor>, float>,
                  "tensor: this layer needs float32 or a half type; convert with to(dtype).");
    multiply_dynamic(out, contiguous(x), *packed, reduce_range, quantized::Range::PerTensor);
  }
};

template <class W>
std::vector<DynamicWeight<W>> make_dynamic_weights(const std::vector<quantized::CellParams<W>>& params) {
  std::vector<DynamicWeight<W>> weights;
  for (const auto& [w_ih, w_hh, reduce_range] : params)
    weights.insert(weights.end(), {{&w_ih, reduce_range}, {&w_hh, reduce_range}});
  return weights;
}

template <class X, class W>
auto run_dynamic_cell_step(Cell cell, const X& input, const LstmStateFor<X>& hx, const quantized::PackedWeight<W>& w_ih,
                           const quantized::PackedWeight<W>& w_hh, std::string_view op_name) {
  using Layer = RecurrentLayer<MathOf<X>, BackendOf<X>, DynamicWeight<W>>;
  return run_cell_step(Layer{cell, {&w_ih, false}, {&w_hh, false}, {}, {}, {}, op_name}, input, hx.h, hx.c);
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// These match the ops without the prefix `quantized_`. The weights are all int8 or all float16, and include the biases,
// so `has_biases` is ignored.

#define TENSOR_QUANTIZED_CELL(name, Kind)                                                                \
  template <TensorLike X, class W>                                                                       \
  auto name(const X& input, const detail::SequenceTensor<X>& hx, const quantized::PackedWeight<W>& w_ih, \
            const quantized::PackedWeight<W>& w_hh) {                                                    \
    return detail::run_dynamic_cell_step(detail::Cell::Kind, input, {hx, hx}, w_ih, w_hh, #name).h;      \
  }
TENSOR_QUANTIZED_CELL(quantized_rnn_relu_cell, Relu)
TENSOR_QUANTIZED_CELL(quantized_rnn_tanh_cell, Tanh)
TENSOR_QUANTIZED_CELL(quantized_gru_cell, Gru)
#undef TENSOR_QUANTIZED_CELL

template <TensorLike X, class W>
auto quantized_lstm_cell(const X& input, const detail::LstmStateFor<X>& hx, const quantized::PackedWeight<W>& w_ih,
                         const quantized::PackedWeight<W>& w_hh) {
  return detail::run_dynamic_cell_step(detail::Cell::Lstm, input, hx, w_ih, w_hh, "quantized_lstm_cell");
}

template <class X, class W = std::int8_t>
auto quantized_lstm(const X& input, const detail::LstmStateFor<X>& hx,
                    const ::std::vector<quantized::CellParams<W>>& params, Flag /*has_biases*/, Index num_layers,
                    double dropout = 0, Flag train = false, Flag bidirectional = false, Flag batch_first = false,
                    const Generator& generator = default_generator()) {
  return detail::run_recurrent_network(detail::Cell::Lstm, input, hx, detail::make_dynamic_weights(params),
                                       {false, num_layers, dropout, train, bidirectional, generator}, batch_first,
                                       "quantized_lstm");
}

template <class X, class W = std::int8_t>
auto quantized_gru(const X& input, const detail::SequenceTensor<X>& hx,
                   const ::std::vector<quantized::CellParams<W>>& params, Flag /*has_biases*/, Index num_layers,
                   double dropout = 0, Flag train = false, Flag bidirectional = false, Flag batch_first = false,
                   const Generator& generator = default_generator()) {
  return detail::drop_cell_state(detail::run_recurrent_network(
      detail::Cell::Gru, input, {hx, hx}, detail::make_dynamic_weights(params),
      {false, num_layers, dropout, train, bidirectional, generator}, batch_first, "quantized_gru"));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
