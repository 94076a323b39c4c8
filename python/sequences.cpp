// Embeddings, recurrent networks, attention and dropout.
#include "layers.hpp"

namespace binding {
namespace {

using std::int64_t;
using tensor::Bound, tensor::kFloatTypes, tensor::PackedSequence, tensor::Tensor;
using IndicesArg = const IntegerInput&;
using OptionalDouble = std::optional<double>;

/// Returns `weight`. With `max_norm` the op renormalizes it in place, so it must be writable.
Array get_embedding_table(const Input& weight, OptionalDouble max_norm, const char* op) {
  if (max_norm) return require_writable(weight, op);
  return weight;
}

void bind_embeddings(nb::module_& module) {
  module.def(
      "embedding",
      [](IndicesArg input, TensorArg weight, Bound padding_idx, OptionalDouble max_norm, double norm_type,
         bool /*scale*/, bool /*sparse*/) {
        return call_layer_unwidened<SupportedTypes::set>("embedding", AS_LAMBDA(embedding), input,
                                                         get_embedding_table(weight, max_norm, "embedding"),
                                                         padding_idx, max_norm, norm_type);
      },
      "input"_a, "weight"_a, "padding_idx"_a = nb::none(), "max_norm"_a = nb::none(), "norm_type"_a = 2,
      "scale_grad_by_freq"_a = false, "sparse"_a = false);
  module.def(
      "embedding_bag",
      [](IndicesArg input, TensorArg weight, nb::handle offsets, OptionalDouble max_norm, double norm_type, bool scale,
         std::string_view mode, bool sparse, OptionalArg per_sample_weights, bool include_last_offset,
         Bound padding_idx) {
        constexpr const char* kName = "embedding_bag";
        return call_layer_unwidened<kFloatTypes>(
            kName, AS_LAMBDA(embedding_bag), input, get_embedding_table(weight, max_norm, kName),
            offsets.is_none() ? std::nullopt : std::optional(IntegerInput(offsets).values), max_norm, norm_type, scale,
            parse_enum<tensor::BagMode>(mode, "sum mean max", "mode", kName), sparse, per_sample_weights,
            include_last_offset, padding_idx);
      },
      "input"_a, "weight"_a, "offsets"_a = nb::none(), "max_norm"_a = nb::none(), "norm_type"_a = 2,
      "scale_grad_by_freq"_a = false, "mode"_a = "mean", "sparse"_a = false, "per_sample_weights"_a = nb::none(),
      "include_last_offset"_a = false, "padding_idx"_a = nb::none());
  module.def(
      "embedding_renorm_",
      [](nb::handle self, IndicesArg indices, double max_norm, double norm_type) {
        constexpr const char* kName = "embedding_renorm_";
        const auto renorm = [](const auto& table, const auto&... args) {
          return tensor::embedding_renorm_(table, args...);
        };
        call_layer_unwidened<kFloatTypes>(kName, renorm, get_embedding_table(Input(self), max_norm, kName), indices,
                                          max_norm, norm_type);
        return nb::borrow(self);
      },
      "input"_a, "indices"_a, "max_norm"_a, "norm_type"_a);
}

template <class T>
std::vector<Tensor<T>> cast_all_like(const Tensor<T>& /*like*/, const std::vector<Array>& arrays) {
  std::vector<Tensor<T>> typed;
  typed.reserve(arrays.size());
  for (const Array& x : arrays) typed.push_back(cast_argument<T>(x));
  return typed;
}

/// Parses one state tensor, or a sequence of two if `IsLstm`.
template <bool IsLstm>
std::vector<Array> parse_states(nb::handle hx, const char* op) {
  std::vector<Array> states = IsLstm ? parse_arrays(hx, op) : std::vector{parse_array(hx, op)};
  if (IsLstm && states.size() != 2)
    throw_type_error(op, "expected hx to have 2 tensors, got " + std::to_string(states.size()));
  return states;
}

template <bool IsLstm, class T>
auto make_typed_state(const Tensor<T>& like, const std::vector<Array>& states) {
  const auto typed = cast_all_like(like, states);
  if constexpr (IsLstm)
    return tensor::LstmState<T>{typed[0], typed[1]};
  else
    return typed[0];
}

/// For a packed output, returns only its data, as torch.lstm does.
template <class Result>
ResultTuple collect_network_results(const Result& result) {
  ResultTuple results;
  if constexpr (requires { result.output.batch_sizes; })
    results = {result.output.data, result.h_n};
  else
    results = {result.output, result.h_n};
  if constexpr (requires { result.c_n; }) results.emplace_back(result.c_n);
  return results;
}

template <bool IsLstm, class Network, class Cell>
void define_recurrent(nb::module_& module, const char* name, Network network, const char* cell_name, Cell cell) {
  module.def(
      name,
      [=](TensorArg input, nb::handle hx, nb::handle params, bool has_biases, int64_t layer_count, double dropout,
          bool train, bool bidirectional, bool batch_first) {
        const auto run = [&, states = parse_states<IsLstm>(hx, name),
                          weights = parse_arrays(params, name)](const auto& x) {
          return collect_network_results(network(x, make_typed_state<IsLstm>(x, states), cast_all_like(x, weights),
                                                 has_biases, layer_count, dropout, train, bidirectional, batch_first));
        };
        return call_layer(name, run, input);
      },
      "input"_a, "hx"_a, "params"_a, "has_biases"_a, "num_layers"_a, "dropout"_a, "train"_a, "bidirectional"_a,
      "batch_first"_a);
  module.def(
      name,
      [=](TensorArg data, IndicesArg batch_sizes, nb::handle hx, nb::handle params, bool has_biases,
          int64_t layer_count, double dropout, bool train, bool bidirectional) {
        const auto run = [&, states = parse_states<IsLstm>(hx, name),
                          weights = parse_arrays(params, name)]<class T>(const Tensor<T>& x) {
          const PackedSequence<T> packed{x, batch_sizes.values};
          return collect_network_results(network(packed, make_typed_state<IsLstm>(x, states), cast_all_like(x, weights),
                                                 has_biases, layer_count, dropout, train, bidirectional));
        };
        return call_layer(name, run, data);
      },
      "data"_a, "batch_sizes"_a, "hx"_a, "params"_a, "has_biases"_a, "num_layers"_a, "dropout"_a, "train"_a,
      "bidirectional"_a);
  module.def(
      cell_name,
      [=](TensorArg input, nb::handle hx, TensorArg w_ih, TensorArg w_hh, OptionalArg b_ih, OptionalArg b_hh) {
        const auto run = [&, states = parse_states<IsLstm>(hx, cell_name)](const auto& x, const auto&... weights) {
          return cell(x, make_typed_state<IsLstm>(x, states), weights...);
        };
        return call_layer(cell_name, run, input, w_ih, w_hh, b_ih, b_hh);
      },
      "input"_a, "hx"_a, "w_ih"_a, "w_hh"_a, "b_ih"_a = nb::none(), "b_hh"_a = nb::none());
}

void bind_packing(nb::module_& module) {
  module.attr("PackedSequence") =
      nb::module_::import_("collections")
          .attr("namedtuple")("PackedSequence", "data batch_sizes sorted_indices unsorted_indices");
  module.def(
      "pack_padded_sequence",
      [scope = nb::handle(module)](TensorArg input, const tensor::Lengths& lengths, bool batch_first,
                                   bool enforce_sorted) {
        const auto pack = [&](const auto& x) {
          const auto packed = tensor::pack_padded_sequence(x, lengths, batch_first, enforce_sorted);
          if (enforce_sorted) return ResultTuple{packed.data, packed.batch_sizes, std::nullopt, std::nullopt};
          return ResultTuple{packed.data, packed.batch_sizes, packed.sorted_indices, packed.unsorted_indices};
        };
        return scope.attr("PackedSequence")(
            *call_layer_unwidened<SupportedTypes::set>("pack_padded_sequence", pack, input));
      },
      "input"_a, "lengths"_a, "batch_first"_a = false, "enforce_sorted"_a = true);
  module.def(
      "pad_packed_sequence",
      [](nb::handle sequence, bool batch_first, double padding_value, Bound total_length) {
        const auto get_index_field = [&](int i) {
          return sequence[i].is_none() ? Tensor<int64_t>() : IntegerInput(sequence[i]).values;
        };
        const auto pad = [&]<class T>(const Tensor<T>& data, const auto&... args) {
          const PackedSequence<T> packed{data, args...};
          return PAIR_LAMBDA(pad_packed_sequence)(packed, batch_first, padding_value, total_length);
        };
        return call_layer_unwidened<SupportedTypes::set>("pad_packed_sequence", pad, Input(sequence[0]),
                                                         get_index_field(1), get_index_field(2), get_index_field(3));
      },
      "sequence"_a, "batch_first"_a = false, "padding_value"_a = 0, "total_length"_a = nb::none());
}

void bind_attention(nb::module_& module) {
  constexpr const char* kName = "scaled_dot_product_attention";
  module.def(
      kName,
      [](TensorArg query, TensorArg key, TensorArg value, OptionalArg mask, double dropout_p, bool is_causal,
         OptionalDouble scale, bool enable_gqa) {
        const auto run_attention = [&](const auto& typed_mask) {
          return call_layer(kName, AS_LAMBDA(scaled_dot_product_attention), query, key, value, typed_mask, dropout_p,
                            is_causal, scale, enable_gqa);
        };
        if (mask && tensor::kIntegerTypes.contains(mask->dtype())) throw_unsupported_dtype("attn_mask", mask->dtype());
        return mask && mask->dtype() == tensor::kBool ? run_attention(mask->as<bool>()) : run_attention(mask);
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0, "is_causal"_a = false,
      nb::kw_only(), "scale"_a = nb::none(), "enable_gqa"_a = false);
}

/// Calls `f` to modify `self` in place, and returns `self`.
template <class F>
nb::object apply_in_place(const char* name, nb::handle self, const F& f) {
  call_layer_unwidened<kFloatTypes>(name, f, require_writable(parse_array(self, name), name));
  return nb::borrow(self);
}

template <class F, class InPlace>
void define_dropout(nb::module_& module, const char* name, F f, const char* in_place_name, InPlace in_place,
                    bool default_training) {
  const auto apply_dropout = [=](nb::handle input, double p, bool training, bool inplace) {
    if (!(p >= 0 && p <= 1))
      throw tensor::Error(std::string(name) + ": expected 0 <= p <= 1, got " + std::to_string(p));
    if (!training) return inplace ? nb::borrow(input) : nb::cast(parse_array(input, name));
    if (inplace) return apply_in_place(name, input, [&](const auto& x) { return in_place(x, p, true); });
    return call_layer_unwidened<kFloatTypes>(name, f, Input(input), p, true);
  };
  module.def(name, apply_dropout, "input"_a, "p"_a = 0.5, "training"_a = default_training, "inplace"_a = false);
  module.def(
      in_place_name, [=](nb::handle input, double p, bool train) { return apply_dropout(input, p, train, true); },
      "input"_a, "p"_a = 0.5, "train"_a = default_training);
}

void bind_dropout(nb::module_& module) {
#define BIND_DROPOUT(name, default_training) \
  define_dropout(module, #name, AS_LAMBDA(name), #name "_", AS_LAMBDA(name##_), default_training)
  BIND_DROPOUT(dropout, true);
  BIND_DROPOUT(feature_dropout, true);
  BIND_DROPOUT(alpha_dropout, false);
  BIND_DROPOUT(feature_alpha_dropout, false);
  const auto native = [](const auto& x, double p, std::optional<bool> train) {
    return PAIR_LAMBDA(native_dropout)(x, p, train.value_or(true));
  };
  Layer<TensorArg, double, std::optional<bool>>::define<kFloatTypes, keep_dtype>(module, "native_dropout", native,
                                                                                 "input"_a, "p"_a, "train"_a.none());

  const auto rrelu = [](nb::handle input, double lower, double upper, bool training, bool inplace) {
    if (inplace)
      return apply_in_place("rrelu", input, [&](const auto& x) { return tensor::rrelu_(x, lower, upper, training); });
    return call_layer_unwidened<kFloatTypes>("rrelu", AS_LAMBDA(rrelu), Input(input), lower, upper, training);
  };
  module.def("rrelu", rrelu, "input"_a, "lower"_a = 1.0 / 8, "upper"_a = 1.0 / 3, "training"_a = false,
             "inplace"_a = false);
  module.def(
      "rrelu_",
      [=](nb::handle input, double lower, double upper, bool training) {
        return rrelu(input, lower, upper, training, true);
      },
      "input"_a, "lower"_a = 1.0 / 8, "upper"_a = 1.0 / 3, "training"_a = false);
}

}  // namespace

void bind_sequences(nb::module_& module) {
  define_recurrent<false>(module, "rnn_relu", AS_LAMBDA(rnn_relu), "rnn_relu_cell", AS_LAMBDA(rnn_relu_cell));
  define_recurrent<false>(module, "rnn_tanh", AS_LAMBDA(rnn_tanh), "rnn_tanh_cell", AS_LAMBDA(rnn_tanh_cell));
  define_recurrent<false>(module, "gru", AS_LAMBDA(gru), "gru_cell", AS_LAMBDA(gru_cell));
  define_recurrent<true>(module, "lstm", AS_LAMBDA(lstm), "lstm_cell", PAIR_LAMBDA(lstm_cell));
  bind_embeddings(module);
  bind_packing(module);
  bind_attention(module);
  bind_dropout(module);
}

}  // namespace binding
