#include "runtime/autograd/custom.h"

#include "base/fail.h"
#include "glassine/ops.h"
#include "runtime/autograd/history.h"
#include "runtime/profiling/spans.h"

namespace glassine {
namespace autograd {
namespace {

Edge result_node(const Edge& function, size_t number) {
  return node_over(kCustomResult, {static_cast<int64_t>(number)}, {{function, {}, DType::float32}});
}

}  // namespace

constexpr Op kCustom{.name = "bprop"};
constexpr Op kCustomResult{.name = "bprop"};

void run_custom(const Edge& node, Tensors grads, Backward& backward) {
  if (node->is_released) fail_released(kCustom.name);
  const Custom& custom = *node->custom;
  Tensors inputs, results;
  for (size_t i = 0; i < custom.inputs.size(); ++i) {
    inputs.push_back(unpack(custom.inputs[i], kCustom.name, std::to_string(i), node->inputs[i].edge));
  }
  for (size_t i = 0; i < custom.results.size(); ++i) {
    const bool has_history = is_inexact(custom.result_types[i].second);
    results.push_back(
        unpack(custom.results[i], kCustom.name, "", has_history ? result_node(node, i) : Edge()));
  }
  grads.resize(custom.result_types.size());
  for (size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) grads[i] = zeros(custom.result_types[i].first, custom.result_types[i].second);
  }
  // A copy, since a pass that the gradient starts may release the node.
  const Tensors input_grads = CustomGradient(custom.gradient)(inputs, results, grads);
  if (input_grads.size() != node->inputs.size()) {
    fail({kCustom.name, "result", fmt::format("{} gradients", input_grads.size()),
          fmt::format("{}, one per input", node->inputs.size())});
  }
  for (size_t i = 0; i < input_grads.size(); ++i) {
    if (!input_grads[i].defined() || !backward.needs(i)) continue;
    const Dims shape = to_dims(input_grads[i].shape());
    if (graph::broadcast_shapes(shape, to_dims(backward.input_shape(i))) != shape) {
      fail({kCustom.name, "result", fmt::format("{} at position {}", describe(input_grads[i]), i),
            "the input's shape " + to_string(backward.input_shape(i))});
    }
    backward.set(i, input_grads[i]);
  }
}

Tensors attach_custom(SmallVector<Node::Input, 3>&& inputs, const Tensors& results, Custom custom) {
  const profiling::OpSpan span(kCustom, results);  // So that the gradient's kernels have a forward op.
  const Edge node = node_over(kCustom, {}, std::move(inputs));
  Tensors tracked;
  for (const Tensor& result : results) {
    custom.result_types.emplace_back(result.shape(), result.dtype());
    tracked.push_back(alias_of(result));
    if (is_inexact(result.dtype())) attach(tracked.back(), result_node(node, tracked.size() - 1));
  }
  node->custom = std::make_unique<Custom>(std::move(custom));
  return tracked;
}

}  // namespace autograd

Tensors with_gradient(const Tensors& inputs, const Tensors& results, CustomGradient gradient,
                      bool keeps_values) {
  if (!autograd::tracks_any(inputs)) return results;
  autograd::Custom custom{.gradient = std::move(gradient)};
  SmallVector<autograd::Node::Input, 3> sources;
  for (const Tensor& input : inputs) sources.push_back(autograd::input_for(input));
  if (keeps_values) {
    for (const Tensor& input : inputs) custom.inputs.emplace_back(input, 0);
    for (const Tensor& result : results) custom.results.emplace_back(result, 0);
  }
  return autograd::attach_custom(std::move(sources), results, std::move(custom));
}

}  // namespace glassine
