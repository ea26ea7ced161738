// An LSTM layer as one record, so that no step is traced by itself and each writes straight into the arrays
// of all steps. The attribute says whether time runs backwards.
//
// The first result is the hidden states in the order of time, with the initial one where the run begins, and
// then the last cell. The others are the activated gates, and the cells in the order of the hidden states.
#include "runtime/ops/compose.h"
#include "runtime/ops/recurrent.h"

namespace glassine::ops {
namespace {

enum Gate : uint8_t { kEnter, kForget, kCandidate, kLeave, kGates };

struct Timeline {
  int64_t steps;
  bool is_reversed;

  int64_t time_of(int64_t step) const { return is_reversed ? steps - 1 - step : step; }
  // Places among the states.
  int64_t before(int64_t time) const { return time + is_reversed; }
  int64_t after(int64_t time) const { return time + !is_reversed; }
  int64_t first() const { return before(time_of(0)); }
  int64_t last_cell() const { return steps + 1; }
};

// Matrices of one size, one below the other.
class Stack {
 public:
  Stack(graph::Builder& builder, const Spec& spec)
      : shape_(spec.shape), rows_(builder.blank({shape_[0] * shape_[1], shape_[2]}, widened(spec.dtype))) {}
  explicit Stack(Value value)
      : shape_(value.shape()), rows_(reshape(value, {shape_[0] * shape_[1], shape_[2]})) {}

  Value at(int64_t place) const { return view(rows_, matrix(place)); }
  Value at(int64_t place, Gate gate) const { return view(at(place), columns(gate)); }
  void set(int64_t place, Value value) { rows_ = update(rows_, std::array{matrix(place)}, value); }
  void set(int64_t place, Gate gate, Value value) {
    rows_ = update(rows_, std::array{matrix(place), columns(gate)}, value);
  }
  Value whole() const { return reshape(rows_, shape_); }

 private:
  View matrix(int64_t place) const { return {ViewKind::slice, {0, shape_[1] * place, shape_[1], 1}}; }
  View columns(Gate gate) const {
    const int64_t width = shape_[2].value() / kGates;
    return {ViewKind::slice, {1, gate * width, width, 1}};
  }

  Dims shape_;
  Value rows_;
};

Value tanh_of(Value x) { return map(Opcode::tanh, {x}); }

Values lower_lstm(const Lowering& l) {
  enum : uint8_t { kProjected, kHidden, kCell, kWeight };
  const Timeline line{l.inputs[kProjected].shape[0].value(), l.attribute(0) != 0};
  const Stack projected(l.operand(kProjected));
  Stack states(l.builder, l.results[0]), gates(l.builder, l.results[1]), cells(l.builder, l.results[2]);
  const Value weight = transpose(l.operand(kWeight));
  // A sigmoid is a tanh of half its argument, halved and raised, so one kernel serves all four gates.
  const Dim width = l.inputs[kCell].shape[1];
  const Value column = l.builder.iota(width * kGates), one = l.builder.constant(1, weight.dtype());
  const Value scale = select(
      (l.builder.size(width * kCandidate) <= column) & (column < l.builder.size(width * kLeave)), one, 0.5);

  Value cell = l.operand(kCell);
  states.set(line.first(), l.operand(kHidden));
  cells.set(line.first(), cell);
  for (int64_t step = 0; step < line.steps; ++step) {
    const int64_t t = line.time_of(step);
    const Value sums = matmul(states.at(line.before(t)), weight) + projected.at(t);
    gates.set(t, tanh_of(sums * scale) * scale + (1 - broadcast(scale, sums.shape())));
    cell = gates.at(t, kForget) * cell + gates.at(t, kEnter) * gates.at(t, kCandidate);
    cells.set(line.after(t), cell);
    states.set(line.after(t), gates.at(t, kLeave) * tanh_of(cell));
  }
  states.set(line.last_cell(), cell);
  return {states.whole(), gates.whole(), cells.whole()};
}

Values lower_lstm_backward(const Lowering& l) {
  enum : uint8_t { kGrad, kActivated, kCells, kWeight };
  const Timeline line{l.inputs[kActivated].shape[0].value(), l.attribute(0) != 0};
  const Stack grads(l.operand(kGrad)), gates(l.operand(kActivated)), cells(l.operand(kCells));
  const Value weight = l.operand(kWeight);
  Stack slopes(l.builder, l.results[0]);
  const auto sigmoid_slope = [](Value y) { return y * (1 - y); };

  Value of_hidden = grads.at(line.after(line.time_of(line.steps - 1))), of_cell = grads.at(line.last_cell());
  for (int64_t step = line.steps; step-- > 0;) {
    const int64_t t = line.time_of(step);
    const Value enter = gates.at(t, kEnter), forget = gates.at(t, kForget),
                candidate = gates.at(t, kCandidate), leave = gates.at(t, kLeave);
    const Value squashed = tanh_of(cells.at(line.after(t)));
    of_cell = of_cell + of_hidden * leave * (1 - squashed * squashed);
    const Value of_earlier_cell = of_cell * forget;
    slopes.set(t, kLeave, of_hidden * squashed * sigmoid_slope(leave));
    slopes.set(t, kEnter, of_cell * candidate * sigmoid_slope(enter));
    slopes.set(t, kForget, of_earlier_cell * cells.at(line.before(t)) * (1 - forget));
    slopes.set(t, kCandidate, of_cell * enter * (1 - candidate * candidate));
    of_cell = of_earlier_cell;
    of_hidden = matmul(slopes.at(t), weight) + grads.at(line.before(t));
  }
  return {slopes.whole(), of_hidden, of_cell};
}

Products lstm_products(const Dims& gates) { return {(product(gates) * gates[2]).value() / kGates * 2}; }

// It gives the gradients of the projections and of the initial hidden state and cell.
constexpr Op kLstmBackward{
    .name = "lstm_backward",
    .arguments = {{{"grad"}, {"gates", Domain::unit}, {"cells"}, {"weight", Domain::unit}}},
    .infer = [](const Call& c) -> Specs {
      const DType dtype = as_floating(c.inputs[0].dtype);
      const Spec state{{c.inputs[0].shape[1], c.inputs[0].shape[2]}, dtype};
      return {{c.inputs[1].shape, dtype}, state, state};
    },
    .lower = lower_lstm_backward,
    .no_gradient = "a backward pass that is differentiated composes it of other ops",
    .products = [](const Call& c, const Specs&) { return lstm_products(c.inputs[1].shape); },
    .samples = "5x2x5 3x2x20 4x2x5 20x5|0; 4x3x1 2x3x4 3x3x1 4x1|1",
};

void composed_lstm_gradient(Backward& b, const Timeline& line) {
  const auto weighted_states = [&](const Tensors& inputs) {
    RecurrentState state{inputs[1], inputs[2]};
    Tensors states(line.steps + 2, state.hidden);
    for (int64_t step = 0; step < line.steps; ++step) {
      const int64_t t = line.time_of(step);
      state =
          recurrent_step(Recurrence::lstm, select(inputs[0], 0, t), dense(state.hidden, inputs[3]), state);
      states[line.after(t)] = state.hidden;
    }
    states.back() = state.cell;
    return Tensors{stack(states) * b.grad()};
  };
  const Tensors inputs{b.input(0), b.input(1), b.input(2), b.input(3)};
  const Tensors grads = value_and_grad(weighted_states, inputs, {.positions = {0, 1, 2, 3}}).input_grads;
  for (size_t i = 0; i < grads.size(); ++i) b.set(i, grads[i]);
}

void lstm_gradient(Backward& b) {
  const Timeline line{b.input_shape(0)[0], b.attribute(0) != 0};
  if (is_grad_enabled()) return composed_lstm_gradient(b, line);
  const Results grads =
      call_all(kLstmBackward, std::array{b.grad(), b.result(1), b.result(2), b.input(3)}, b.attributes());
  for (size_t i = 0; i < grads.size(); ++i) b.set(i, grads[i]);
  if (!b.needs(3)) return;
  const Tensor earlier = slice(b.result(), 0, line.before(0), line.before(line.steps));
  b.set_product(3, flatten(grads[0], 0, 1), flatten(earlier, 0, 1));
}

constexpr Op kLstm{
    .name = "lstm",
    .arguments = {{{"projected"}, {"hidden", Domain::unit}, {"cell"}, {"weight", Domain::unit}}},
    .infer = [](const Call& c) -> Specs {
      const Dims& gates = c.inputs[0].shape;
      const DType dtype = as_floating(c.inputs[0].dtype);
      const Dim width = c.inputs[1].shape[1];
      return {
          {{gates[0] + 2, gates[1], width}, dtype}, {gates, dtype}, {{gates[0] + 1, gates[1], width}, dtype}};
    },
    .lower = lower_lstm,
    .gradient = lstm_gradient,
    .saves = (saved_input(4) - 1) | kSavedResult | saved_result(1) | saved_result(2),
    .products = [](const Call& c, const Specs&) { return lstm_products(c.inputs[0].shape); },
    .samples = "3x2x20 2x5 2x5 20x5|0; 2x3x4 3x1 3x1 4x1|1; 2x0x8 0x2 0x2 8x2|0",
};

}  // namespace

Family lstm_family() {
  static constexpr std::array family{&kLstm, &kLstmBackward};
  return family;
}

RecurrentResult whole_lstm(const Tensor& projected, const RecurrentState& state, const Tensor& weight,
                           bool is_reversed) {
  const Timeline line{projected.dim(0), is_reversed};
  const Tensor states =
      call_all(kLstm, std::array{projected, state.hidden, state.cell, weight}, {is_reversed})[0];
  // Copies, which the caller may change, since the gradient reads the states.
  const Tensor outputs = clone(slice(states, 0, line.after(0), line.after(line.steps)));
  return {outputs,
          {clone(select(states, 0, line.after(line.time_of(line.steps - 1)))),
           clone(select(states, 0, line.last_cell()))}};
}

}  // namespace glassine::ops
