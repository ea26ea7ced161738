// Recurrent layers, unrolled into ops.
#include "runtime/ops/recurrent.h"

#include "runtime/ops/compose.h"

namespace glassine {
namespace {

// Bounds the graph of one op.
constexpr int64_t kMostWholeSteps = 256;

constinit thread_local bool are_layers_unrolled = false;

RecurrentResult lstm_in_stretches(const Tensor& projected, RecurrentState state, const Tensor& weight,
                                  bool is_reversed) {
  const int64_t steps = projected.dim(0), count = (steps - 1) / kMostWholeSteps + 1;
  if (count == 1) return ops::whole_lstm(projected, state, weight, is_reversed);
  Tensors outputs(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = is_reversed ? count - 1 - i : i, first = place * kMostWholeSteps;
    const RecurrentResult result =
        ops::whole_lstm(slice(projected, 0, first, first + kMostWholeSteps), state, weight, is_reversed);
    outputs[place] = result.outputs;
    state = result.state;
  }
  return {concat(outputs), state};
}

void check_arguments(Recurrence kind, const Tensor& inputs, const RecurrentState& state,
                     const RecurrentWeights& weights, const Tensor& lengths) {
  constexpr std::string_view kName = "rnn";
  const int64_t gates = kind == Recurrence::lstm  ? 4
                        : kind == Recurrence::gru ? 3
                                                  : 1,
                width = weights.hidden.dim(-1);
  if (weights.hidden.shape() != Shape{gates * width, width} || weights.input.ndim() != 2 ||
      weights.input.dim(0) != gates * width) {
    fail({kName, "weights", describe(weights.hidden), fmt::format("matrices with {} gates of rows", gates)});
  }
  if (inputs.ndim() != 3 || inputs.dim(0) == 0 || inputs.dim(2) != weights.input.dim(1)) {
    fail({kName, "x", describe(inputs),
          fmt::format("[steps, batch, {}] with at least one step", weights.input.dim(1))});
  }
  for (const Tensor& part : {state.hidden, kind == Recurrence::lstm ? state.cell : state.hidden}) {
    if (const Shape wanted{inputs.dim(1), width}; part.shape() != wanted)
      fail({kName, "hx", describe(part), to_string(wanted) + " for each layer"});
  }
  if (lengths.defined() && (lengths.shape() != Shape{inputs.dim(1)} || !is_integer(lengths.dtype()))) {
    fail({kName, "seq_length", describe(lengths), "one integer per sequence"});
  }
}

}  // namespace

ops::UnrolledLayers::UnrolledLayers() : were_unrolled_(std::exchange(are_layers_unrolled, true)) {}

ops::UnrolledLayers::~UnrolledLayers() { are_layers_unrolled = were_unrolled_; }

RecurrentState ops::recurrent_step(Recurrence kind, const Tensor& from_input, const Tensor& from_hidden,
                                   const RecurrentState& state) {
  const int64_t width = state.hidden.dim(1);
  const auto part = [&](const Tensor& gates, int64_t i) {
    return slice(gates, 1, i * width, (i + 1) * width);
  };
  if (kind == Recurrence::gru) {
    const auto gate = [&](int64_t i) { return part(from_input, i) + part(from_hidden, i); };
    const Tensor candidate = tanh(part(from_input, 2) + sigmoid(gate(0)) * part(from_hidden, 2));
    return {candidate + sigmoid(gate(1)) * (state.hidden - candidate)};
  }
  // One sum, so that both projections get the same gradient.
  const Tensor gates = from_input + from_hidden;
  const auto gate = [&](int64_t i) { return part(gates, i); };
  if (kind == Recurrence::lstm) {
    const Tensor cell = sigmoid(gate(1)) * state.cell + sigmoid(gate(0)) * tanh(gate(2));
    return {sigmoid(gate(3)) * tanh(cell), cell};
  }
  return {kind == Recurrence::tanh ? tanh(gates) : relu(gates)};
}

RecurrentResult recur(Recurrence kind, const Tensor& inputs, RecurrentState state,
                      const RecurrentWeights& weights, bool is_reversed, const Tensor& lengths) {
  check_arguments(kind, inputs, state, weights, lengths);
  const int64_t steps = inputs.dim(0);
  // Where the gates only ever see the sum of the biases, it is added once for all steps.
  const bool joins_biases = kind != Recurrence::gru && steps > 1 && weights.input_bias.defined() &&
                            weights.hidden_bias.defined() &&
                            weights.input_bias.shape() == weights.hidden_bias.shape();
  const Tensor projected = dense(
      inputs, weights.input, joins_biases ? weights.input_bias + weights.hidden_bias : weights.input_bias);
  // Autocast would otherwise cast the weight at every step.
  const ops::CastRule rule("dense", Precision::low);
  const Tensor weight = rule.input(weights.hidden),
               bias = rule.input(joins_biases ? Tensor() : weights.hidden_bias);
  const auto is_wide = [&](const Tensor& x) {
    return x.dtype() == projected.dtype() && (x.dtype() == DType::float32 || x.dtype() == DType::float64);
  };
  if (kind == Recurrence::lstm && steps > 1 && !lengths.defined() && !bias.defined() &&
      !are_layers_unrolled && is_wide(weight) && is_wide(state.hidden) && is_wide(state.cell))
    return lstm_in_stretches(projected, state, weight, is_reversed);

  Tensors outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t time = is_reversed ? steps - 1 - i : i;
    const Tensor from_hidden = dense(state.hidden, weight, bias);
    outputs[time] = ops::fused([&] {
      const RecurrentState next = ops::recurrent_step(kind, select(projected, 0, time), from_hidden, state);
      if (!lengths.defined()) return (state = next).hidden;
      const Tensor is_live = unsqueeze(greater(lengths, time), 1);
      state = {where(is_live, next.hidden, state.hidden),
               next.cell.defined() ? where(is_live, next.cell, state.cell) : Tensor()};
      return where(is_live, next.hidden, 0);
    });
  }
  return {stack(outputs), state};
}

}  // namespace glassine
