// Cross-entropy, composed of log_softmax and the negative log-likelihood. In the records, classes lie along
// axis 1.
#include "runtime/graph/trace.h"
#include "runtime/ops/family.h"

namespace glassine {
namespace ops {
namespace {

constexpr std::string_view kCrossEntropy = "cross_entropy";

Value is_counted(const Lowering& l) {
  return differs(cast(l.values[1], DType::int64), cast(l.values[2], DType::int64));
}

Dims with_class_axis(Dims shape, Dim size) {
  shape.insert(1, size);
  return shape;
}

void nll_backward_gradient(Backward& b);

constexpr std::array<Argument, kMaxArguments> kArguments{
    {{"input"}, {"target", Domain::index}, {"ignore_index", Domain::count}}};

// The attribute is the number of classes.
constexpr Op kNllBackward{
    .name = "nll_backward",
    .arguments = kArguments,
    .infer = [](const Call& c) -> Specs {
      return {{with_class_axis(c.inputs[0].shape, c.attributes[0]), c.inputs[0].dtype}};
    },
    .lower = [](const Lowering& l) -> Values {
      const Dims column = with_class_axis(l.inputs[0].shape, 1);
      const Value classes = positions(l.builder, l.results[0].shape, 1);
      const Value target = cast(broadcast(reshape(l.values[1], column), l.results[0].shape), DType::int64);
      const Value is_hit = is_equal(classes, target) & differs(target, cast(l.values[2], DType::int64));
      return {select(is_hit, -broadcast(reshape(l.operand(0), column), l.results[0].shape), 0)};
    },
    .gradient = nll_backward_gradient,
    .saves = saved_input(1) | saved_input(2),
    .samples = "37 37 -|3; 5 5 -|19; 2x5 2x5 -|3; 0 0 -|3",
};

// Each sample's loss, and whether the sample counts.
constexpr Op kNll{
    .name = "nll",
    .arguments = kArguments,
    .infer = [](const Call& c) -> Specs {
      return {{c.inputs[1].shape, c.inputs[0].dtype}, {c.inputs[1].shape, DType::bool_}};
    },
    .lower = [](const Lowering& l) -> Values {
      const Dim classes = l.inputs[0].shape[1];
      const Dims column = with_class_axis(l.inputs[1].shape, 1);
      const Value target = cast(l.values[1], DType::int64);
      const Value safe = select(is_counted(l), target, 0);
      const Value index = l.builder.check((0 <= safe) & (safe < l.builder.size(classes)), target, safe,
                                          {kCrossEntropy, "target", classes, true});
      const Value picked = reshape(gather(l.values[0], reshape(index, column), 1), l.inputs[1].shape);
      return {select(is_counted(l), -cast(picked, widened(picked.dtype())), 0), is_counted(l)};
    },
    .gradient =
        [](Backward& b) {
          b.set(0, call(kNllBackward, {b.grad(), b.input(1), b.input(2)}, {b.input_shape(0)[1]}));
        },
    .saves = saved_input(1) | saved_input(2),
    .precision = Precision::full,
    .samples = "37x3 37 -; 5x19 5 -; 2x3x5 2x5 -; 0x3 0 -",
};

void nll_backward_gradient(Backward& b) { b.set(0, call(kNll, {b.grad(), b.input(1), b.input(2)})); }

void check_arguments(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
  if (!is_floating(input.dtype()))
    fail({kCrossEntropy, "input", std::string(name(input.dtype())), "floats", ErrorKind::type});
  if (input.ndim() == 0) fail({kCrossEntropy, "input", "shape []", "[classes] or [batch, classes, ...]"});
  const size_t class_axis = input.ndim() == 1 ? 0 : 1;
  Shape labels = input.shape();
  labels.erase(class_axis);
  if (target.dtype() == DType::bool_ ||
      target.shape() != (is_floating(target.dtype()) ? input.shape() : labels)) {
    fail({kCrossEntropy, "target", describe(target),
          fmt::format("integer classes of shape {}, or probabilities of shape {}", to_string(labels),
                      to_string(input.shape())),
          target.shape() == labels ? ErrorKind::type : ErrorKind::value});
  }
  const Shape classes{input.shape()[class_axis]};
  if (options.weight.defined() && options.weight.shape() != classes) {
    fail({kCrossEntropy, "weight", describe(options.weight), "one value per class, " + to_string(classes)});
  }
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail({kCrossEntropy, "label_smoothing", fmt::format("{}", options.label_smoothing),
          "a number from 0 to 1"});
  }
}

Tensor batched_cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const Tensor log_probability = log_softmax(logits, 1);
  const int64_t classes = logits.dim(1);
  const double smoothing = options.label_smoothing;
  Tensor weight;
  if (options.weight.defined()) {
    Shape shape(logits.ndim(), 1);
    shape[1] = classes;
    weight = broadcast_to(reshape(cast(options.weight, logits.dtype()), shape), logits.shape());
  }
  const Tensor weighted = weight.defined() ? log_probability * weight : log_probability;

  Tensor losses, counts;
  if (is_floating(target.dtype())) {
    losses = -sum(weighted * cast(target, logits.dtype()), {1});
  } else {
    const Tensor ignored = Operand(options.ignore_index).tensor();
    const Results picked = call_all(kNll, std::array{weighted, target, ignored});
    losses = picked[0];
    counts = picked[1];
  }
  if (smoothing > 0) {
    const Tensor uniform = -mean(weighted, {1});
    losses = losses * (1 - smoothing) + (counts.defined() ? where(counts, uniform, 0) : uniform) * smoothing;
  }

  if (options.reduction == Reduction::none) return losses;
  if (options.reduction == Reduction::sum) return sum(losses);
  if (!counts.defined()) return mean(losses);
  if (weight.defined()) counts = -call(kNll, {weight, target, Operand(options.ignore_index).tensor()});
  return sum(losses) / sum(counts);
}

}  // namespace

Family loss_family() {
  static constexpr std::array family{&kNll, &kNllBackward};
  return family;
}

}  // namespace ops

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options) {
  ops::check_arguments(input, target, options);
  Tensor loss;
  graph::Trace::run_fused([&] {
    // The sum over a batch would overflow a 16-bit float.
    const Tensor logits = cast(input, widened(input.dtype()));
    loss = input.ndim() > 1
               ? ops::batched_cross_entropy(logits, target, options)
               : reshape(ops::batched_cross_entropy(unsqueeze(logits, 0), unsqueeze(target, 0), options), {});
    loss = cast(loss, input.dtype());
  });
  return loss;
}

}  // namespace glassine
