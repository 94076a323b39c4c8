// RNN, GRU and LSTM: single cells, and multi-layer networks over padded or packed sequences.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "tensor/ops/nn/packed.hpp"
#include "tensor/ops/nn/recurrent_layers.hpp"

namespace tensor {

template <class T = float, class Backend = Cpu>
struct LstmState {
  Tensor<T, Backend> h, c;
};

/// `output` is a Tensor or a PackedSequence, like the input.
template <class Output, class T, class Backend = Cpu>
struct RnnResult {
  Output output;
  Tensor<T, Backend> h_n;
};

template <class Output, class T, class Backend = Cpu>
struct LstmResult {
  Output output;
  Tensor<T, Backend> h_n, c_n;
};

namespace detail::inline TENSOR_ISA {

template <class X>
struct SequenceTensorTraits {
  using type = ResultLike<X>;
};
template <class T, class Backend>
struct SequenceTensorTraits<PackedSequence<T, Backend>> {
  using type = Tensor<T, Backend>;
};
/// The tensor type of the data of a sequence X, which is also the type of its states and weights.
template <class X>
using SequenceTensor = typename SequenceTensorTraits<X>::type;
template <class X>
using LstmStateFor = LstmState<ValueOf<SequenceTensor<X>>, BackendOf<SequenceTensor<X>>>;

template <class X>
auto clone_recurrent_state(const X& state, std::string_view op_name) {
  return clone(to_compute_type(state, op_name), MemoryFormat::Contiguous);
}

/// Runs one time step. For a cell other than an LSTM, pass `hidden` as `cell_state` too and ignore `c` in the result.
template <class Layer, class X>
LstmStateFor<X> run_cell_step(const Layer& layer, const X& input, const SequenceTensor<X>& hidden,
                              const SequenceTensor<X>& cell_state) {
  const std::string_view op_name = layer.op_name;
  if (input.dim() != 2) throw_error(op_name, "expected input with 2 dimensions, got shape ", input.sizes());
  if (hidden.dim() != 2) throw_error(op_name, "expected hx with 2 dimensions, got shape ", hidden.sizes());
  if (hidden.size(0) != input.size(0))
    throw_error(op_name, "expected hx.size(0) == input.size(0) = ", input.size(0), ", got ", hidden.size(0));
  if (cell_state.sizes() != hidden.sizes())
    throw_error(op_name, "expected a cell state of shape ", hidden.sizes(), ", got ", cell_state.sizes());
  auto h = clone_recurrent_state(hidden, op_name),
       c = layer.cell == Cell::Lstm ? clone_recurrent_state(cell_state, op_name) : h;
  layer.run(to_compute_type(input, op_name), Shape(input.size(0)), false, h, c, {});
  return {cast_to_result_type<ValueOf<X>>(std::move(h)), cast_to_result_type<ValueOf<X>>(std::move(c))};
}

template <class X, class W, class U>
LstmStateFor<X> run_cell_step(Cell cell, const X& input, const SequenceTensor<X>& hidden,
                              const SequenceTensor<X>& cell_state, const W& w_ih, const U& w_hh,
                              const OptionalTensorFor<X>& b_ih, const OptionalTensorFor<X>& b_hh,
                              std::string_view op_name) {
  using Layer = RecurrentLayer<MathOf<X>, BackendOf<X>>;
  return run_cell_step(Layer{cell, *OptionalTensorFor<X>(w_ih), *OptionalTensorFor<X>(w_hh), b_ih, b_hh, {}, op_name},
                       input, hidden, cell_state);
}

template <class Weight>
auto to_compute_weights(const std::vector<Weight>& params, [[maybe_unused]] std::string_view op_name) {
  if constexpr (MaterializedTensor<Weight>) {
    std::vector<Tensor<MathOf<Weight>, BackendOf<Weight>>> weights;
    weights.reserve(params.size());
    for (const auto& param : params) weights.push_back(to_compute_type(param, op_name));
    return weights;
  } else {
    return params;
  }
}

template <class T, class Backend, class Params>
LstmResult<Tensor<T, Backend>, T, Backend> run_packed_steps(Cell cell, const Tensor<T, Backend>& steps,
                                                            IntArrayRef batch_sizes,
                                                            const LstmState<T, Backend>& initial_state,
                                                            const Params& params, const RecurrentSettings& settings,
                                                            std::string_view op_name) {
  auto h = clone_recurrent_state(initial_state.h, op_name),
       c = cell == Cell::Lstm ? clone_recurrent_state(initial_state.c, op_name) : h;
  auto output = run_recurrent_layers(cell, to_compute_type(steps, op_name), batch_sizes, h, c,
                                     to_compute_weights(params, op_name), settings, op_name);
  return {cast_to_result_type<T>(std::move(output)), cast_to_result_type<T>(std::move(h)),
          cast_to_result_type<T>(std::move(c))};
}

template <class Output, class T, class Backend>
RnnResult<Output, T, Backend> drop_cell_state(const LstmResult<Output, T, Backend>& result) {
  return {result.output, result.h_n};
}

template <TensorLike X, class Params>
auto run_recurrent_network(Cell cell, const X& input, const LstmStateFor<X>& initial_state, const Params& params,
                           const RecurrentSettings& settings, bool batch_first, std::string_view op_name) {
  if (input.dim() != 3) throw_error(op_name, "expected input with 3 dimensions, got shape ", input.sizes());
  if (input.size(batch_first ? 1 : 0) == 0)
    throw_error(op_name, "expected at least 1 time step, got input of shape ", input.sizes());
  const auto x = transpose(to_compute_tensor<ValueOf<X>>(input, op_name), 0, batch_first ? 1 : 0);
  const IntVector batch_sizes(std::vector(static_cast<std::size_t>(x.size(0)), x.size(1)));
  auto result = run_packed_steps(cell, flatten(x, 0, 1), batch_sizes, initial_state, params, settings, op_name);
  result.output =
      to_result_type(transpose(unflatten(result.output, 0, {x.size(0), x.size(1)}), 0, batch_first ? 1 : 0), input);
  return result;
}

/// The initial and final states are in the original batch order, before packing.
template <class T, class Backend, class Params>
auto run_recurrent_network(Cell cell, const PackedSequence<T, Backend>& input,
                           const LstmState<T, Backend>& initial_state, const Params& params,
                           const RecurrentSettings& settings, bool /*batch_first*/, std::string_view op_name) {
  const Lengths batch_sizes = get_validated_batch_sizes(input, op_name);
  const auto permute_state = [](const Tensor<T, Backend>& state, const auto& order) {
    return order.numel() != 0 && state.dim() == 3 && state.size(1) == order.numel() ? index_select(state, 1, order)
                                                                                    : state;
  };
  const auto [output, h, c] = run_packed_steps(
      cell, input.data, batch_sizes,
      {permute_state(initial_state.h, input.sorted_indices), permute_state(initial_state.c, input.sorted_indices)},
      params, settings, op_name);
  return LstmResult<PackedSequence<T, Backend>, T, Backend>{
      {output, input.batch_sizes, input.sorted_indices, input.unsorted_indices},
      permute_state(h, input.unsorted_indices),
      permute_state(c, input.unsorted_indices)};
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

// Defines name and name_cell. `input` is {time, batch, features} or a PackedSequence, and `hx` is {layers * directions,
// batch, size}. For each layer and direction, `params` has w_ih, w_hh, optional b_ih and b_hh, and the optional w_hr of
// an LSTM.
#define TENSOR_RECURRENT(name, Kind)                                                                               \
  template <TensorLike X, TensorLike W, TensorLike U>                                                              \
  auto name##_cell(const X& input, const detail::SequenceTensor<X>& hx, const W& w_ih, const U& w_hh,              \
                   const detail::OptionalTensorFor<X>& b_ih = {}, const detail::OptionalTensorFor<X>& b_hh = {}) { \
    return detail::run_cell_step(detail::Cell::Kind, input, hx, hx, w_ih, w_hh, b_ih, b_hh, #name "_cell").h;      \
  }                                                                                                                \
  template <class X>                                                                                               \
  auto name(const X& input, const detail::SequenceTensor<X>& hx,                                                   \
            const ::std::vector<detail::SequenceTensor<X>>& params, Flag has_biases, Index num_layers,             \
            double dropout = 0, Flag train = false, Flag bidirectional = false, Flag batch_first = false,          \
            const Generator& generator = default_generator()) {                                                    \
    return detail::drop_cell_state(detail::run_recurrent_network(                                                  \
        detail::Cell::Kind, input, {hx, hx}, params,                                                               \
        {has_biases, num_layers, dropout, train, bidirectional, generator}, batch_first, #name));                  \
  }
TENSOR_RECURRENT(rnn_relu, Relu)
TENSOR_RECURRENT(rnn_tanh, Tanh)
TENSOR_RECURRENT(gru, Gru)
#undef TENSOR_RECURRENT

template <TensorLike X, TensorLike W, TensorLike U>
auto lstm_cell(const X& input, const detail::LstmStateFor<X>& hx, const W& w_ih, const U& w_hh,
               const detail::OptionalTensorFor<X>& b_ih = {}, const detail::OptionalTensorFor<X>& b_hh = {}) {
  return detail::run_cell_step(detail::Cell::Lstm, input, hx.h, hx.c, w_ih, w_hh, b_ih, b_hh, "lstm_cell");
}

template <class X>
auto lstm(const X& input, const detail::LstmStateFor<X>& hx, const ::std::vector<detail::SequenceTensor<X>>& params,
          Flag has_biases, Index num_layers, double dropout = 0, Flag train = false, Flag bidirectional = false,
          Flag batch_first = false, const Generator& generator = default_generator()) {
  return detail::run_recurrent_network(detail::Cell::Lstm, input, hx, params,
                                       {has_biases, num_layers, dropout, train, bidirectional, generator}, batch_first,
                                       "lstm");
}

}  // namespace TENSOR_ISA
}  // namespace tensor
