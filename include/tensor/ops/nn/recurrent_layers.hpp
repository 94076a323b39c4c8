// Recurrent cells, and the loops that run layers of them over packed time steps.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/nn/dropout.hpp"

namespace tensor::detail::inline TENSOR_ISA {

enum class Cell : std::uint8_t { Relu, Tanh, Gru, Lstm };

TENSOR_HOST_DEVICE constexpr std::int64_t get_gate_count(Cell cell) {
  return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1;
}

/// Row kernel for one time step of one sequence. `input_gates` and `hidden_gates` are the results of the matmuls with
/// w_ih and w_hh. All rows are contiguous.
template <class T>
struct RecurrentCellKernel {
  Cell cell;
  std::int64_t size;
  const T *input_gates, *hidden_gates, *hidden_bias;
  /// Both are updated in place. Only an LSTM uses `cell_state`.
  T *hidden, *cell_state;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE __attribute__((flatten)) void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    using V = lane::Vec<T, N>;
    const std::int64_t gate_offset = row * get_gate_count(cell) * size;
    T* const h = hidden + row * size;
    for (std::int64_t first = thread_group.thread_rank; first < size; first += N * thread_group.size) {
      const lane::VectorChunk<N> piece{first, size - first < N ? static_cast<int>(size - first) : N};
      const auto load_input_gate = [&](int gate) { return piece.load(input_gates + gate_offset + gate * size); };
      const auto load_hidden_gate = [&](int gate) {
        const V product = piece.load(hidden_gates + gate_offset + gate * size);
        return hidden_bias != nullptr ? product + piece.load(hidden_bias + gate * size) : product;
      };
      const auto sum_gate = [&](int gate) { return load_input_gate(gate) + load_hidden_gate(gate); };
      if (cell == Cell::Lstm) {
        const V c = lane::sigmoid(sum_gate(1)) * piece.load(cell_state + row * size) +
                    lane::sigmoid(sum_gate(0)) * lane::tanh(sum_gate(2));
        piece.store(cell_state + row * size, c);
        piece.store(h, lane::sigmoid(sum_gate(3)) * lane::tanh(c));
      } else if (cell == Cell::Gru) {
        const V candidate = lane::tanh(load_input_gate(2) + lane::sigmoid(sum_gate(0)) * load_hidden_gate(2));
        piece.store(h, lane::fma(piece.load(h) - candidate, lane::sigmoid(sum_gate(1)), candidate));
      } else {
        piece.store(h, cell == Cell::Tanh ? lane::tanh(sum_gate(0)) : ops::Relu::apply(sum_gate(0)));
      }
    }
  }
};

/// Computes x @ weight.t() for many `x` of a few rows each. If `use_count` amortizes the copy, `weight` is first
/// repacked into contiguous panels.
template <class T, class Backend>
class PrepackedMatmul {
  using Dense = Tensor<T, Backend>;
  static constexpr std::int64_t kPanelWidth = 256 / sizeof(T), kMinUseCount = 4;

 public:
  PrepackedMatmul(const Dense& weight, std::int64_t use_count, std::string_view op_name)
      : op_name_(op_name), weight_(t(weight)) {
    if (Dense::is_cuda() || use_count < kMinUseCount || weight.numel() == 0) return;
    const std::int64_t panel = weight.size(0) % kPanelWidth == 0 ? kPanelWidth : weight.size(0);
    weight_ = contiguous(transpose(unflatten(weight, 0, {-1, panel}), 1, 2));
  }

  void operator()(const Dense& out, const Dense& x) const {
    if (weight_.dim() == 2 || out.numel() == 0)
      return multiply_into<T, Backend>(out.handle(), x.handle(), weight_.handle(), T(1), false, op_name_);
    const Dense panels = transpose(unflatten(out, 1, {-1, weight_.size(2)}), 0, 1);
    Engine<Backend>::multiply(MatmulJob<T>{panels.handle(), x.handle(), weight_.handle(), T(1), false}, op_name_);
  }

 private:
  std::string_view op_name_;
  Dense weight_;
};

/// One direction of one layer. The biases `b_ih` and `b_hh` and the LSTM projection `w_hr` are optional. A Weight is a
/// tensor, or an object with `sizes()` whose `weight(out, x)` writes the matmul to `out`.
template <class T, class Backend, class Weight = Tensor<T, Backend>>
struct RecurrentLayer {
  using Dense = Tensor<T, Backend>;
  Cell cell;
  Weight w_ih, w_hh;
  OptionalTensor<T, Backend> b_ih, b_hh, w_hr;
  std::string_view op_name;

  /// Updates `h` and `c`, which are contiguous with one row per sequence, and writes `h` of each step to `out`.
  TENSOR_OUTLINE void run(const Dense& x, IntArrayRef batch_sizes, bool is_reverse, const Dense& h, const Dense& c,
                          const OptionalTensor<T, Backend>& out) const {
    const std::int64_t size = (cell == Cell::Lstm ? c : h).size(1), width = get_gate_count(cell) * size;
    if (w_ih.sizes() != Shape{width, x.size(1)})
      throw_error(op_name, "expected w_ih of shape ", Shape{width, x.size(1)}, ", got ", w_ih.sizes());
    if (w_hh.sizes() != Shape{width, h.size(1)})
      throw_error(op_name, "expected w_hh of shape ", Shape{width, h.size(1)}, ", got ", w_hh.sizes());
    if (!w_hr && h.size(1) != size)
      throw_error(op_name, "expected hidden size == cell size = ", size, " without w_hr, got ", h.size(1));
    const auto bias = b_hh.get_channel_vector(width, "b_hh", op_name);
    w_hr.get_checked(Shape{h.size(1), size}, "w_hr", op_name);
    const Dense inputs = compute_input_gates(x);
    const Dense states = create_on_same_device(op_name, x, Shape{h.size(0), width}),
                unprojected = w_hr ? create_on_same_device(op_name, c, c.sizes()) : h;
    const auto multiply_hidden = make_hidden_matmul(std::ssize(batch_sizes));

    for (std::int64_t step = 0, processed_rows = 0; step < std::ssize(batch_sizes); ++step) {
      const std::int64_t count = batch_sizes[is_reverse ? std::ssize(batch_sizes) - 1 - step : step];
      const std::int64_t first = is_reverse ? x.size(0) - processed_rows - count : processed_rows;
      const Dense active = narrow(h, 0, 0, count);
      multiply_hidden(narrow(states, 0, 0, count), active);
      Engine<Backend>::template for_each_row<T>(
          count, width,
          RecurrentCellKernel<T>{cell, size, inputs.data_ptr() + first * width, states.data_ptr(), bias.data(),
                                 unprojected.data_ptr(), c.data_ptr()},
          TensorAccessList{op_name, {unprojected, c}, {inputs, states, bias}});
      if (w_hr) linear_out(active, narrow(unprojected, 0, 0, count), *w_hr);
      if (out) write(narrow(*out, 0, first, count), active, op_name);
      processed_rows += count;
    }
  }

 private:
  Dense compute_input_gates(const Dense& x) const {
    if constexpr (MaterializedTensor<Weight>) {
      return b_ih ? linear(x, w_ih, *b_ih.get_channel_vector(w_ih.size(0), "b_ih", op_name)) : linear(x, w_ih);
    } else {
      const Dense products = create_on_same_device(op_name, x, Shape{x.size(0), w_ih.sizes()[0]});
      return w_ih(products, x), products;
    }
  }

  auto make_hidden_matmul([[maybe_unused]] std::int64_t steps) const {
    if constexpr (MaterializedTensor<Weight>)
      return PrepackedMatmul<T, Backend>(w_hh, steps, op_name);
    else
      return w_hh;
  }
};

/// The parameters of the multi-layer ops that follow `params`.
struct RecurrentSettings {
  bool has_biases;
  std::int64_t layers;
  double dropout;
  bool train, bidirectional;
  const Generator& generator;
};

/// Returns the output of the last layer, and updates `h` and `c`, which must be contiguous.
template <class T, class Backend, class Weight>
TENSOR_OUTLINE Tensor<T, Backend> run_recurrent_layers(Cell cell, Tensor<T, Backend> x, IntArrayRef batch_sizes,
                                                       const Tensor<T, Backend>& h, const Tensor<T, Backend>& c,
                                                       const std::vector<Weight>& params, RecurrentSettings settings,
                                                       std::string_view op_name) {
  check_probability(settings.dropout, op_name);
  const std::int64_t directions = settings.bidirectional ? 2 : 1;
  if (x.dim() != 2) throw_error(op_name, "expected packed data with 2 dimensions, got shape ", x.sizes());
  if (settings.layers < 1) throw_error(op_name, "expected num_layers >= 1, got ", settings.layers);
  for (const auto* state : {&h, &c}) {
    if (state->dim() != 3) throw_error(op_name, "expected hx with 3 dimensions, got shape ", state->sizes());
    if (state->size(0) % directions != 0 || state->size(0) / directions != settings.layers)
      throw_error(op_name, "expected hx.size(0) == num_layers * directions = ", settings.layers, " * ", directions,
                  ", got ", state->size(0));
    if (state->size(1) != batch_sizes[0])
      throw_error(op_name, "expected hx.size(1) == batch size ", batch_sizes[0], ", got ", state->size(1));
  }
  const bool has_projection = MaterializedTensor<Weight> && h.size(2) != c.size(2);
  const std::int64_t params_per_layer = 2 + (settings.has_biases ? 2 : 0) + (has_projection ? 1 : 0), size = h.size(2);
  if (std::ssize(params) != params_per_layer * h.size(0))
    throw_error(op_name, "expected ", params_per_layer * h.size(0), " tensors in params, got ", params.size());

  for (std::int64_t layer = 0, index = 0; layer < settings.layers; ++layer) {
    if (layer > 0) dropout_(x, settings.dropout, settings.train, settings.generator);
    const auto out = create_on_same_device(op_name, x, Shape{x.size(0), directions * size});
    for (std::int64_t direction = 0; direction < directions; ++direction, ++index) {
      const Weight* const layer_params = params.data() + index * params_per_layer;
      RecurrentLayer<T, Backend, Weight> weights{cell, layer_params[0], layer_params[1], {}, {}, {}, op_name};
      if constexpr (MaterializedTensor<Weight>) {
        if (settings.has_biases) weights.b_ih = layer_params[2], weights.b_hh = layer_params[3];
        if (has_projection) weights.w_hr = layer_params[params_per_layer - 1];
      }
      weights.run(x, batch_sizes, direction == 1, select(h, 0, index), select(c, 0, index),
                  narrow(out, 1, direction * size, size));
    }
    x = out;
  }
  return x;
}

}  // namespace tensor::detail::inline TENSOR_ISA
