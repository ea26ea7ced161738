#include "runtime/tile/kernel.h"

#include <bit>

#include "base/fail.h"
#include "runtime/autograd/history.h"
#include "runtime/ops/copy.h"
#include "runtime/ops/dispatch.h"
#include "runtime/tile/machine.h"
#include "runtime/tile/product.h"
#include "runtime/tile/survey.h"

namespace glassine::tiles {

class Kernel : public Op {
 public:
  std::string own_name;
  std::vector<std::string> parameters;
  Program program;
  std::vector<int> written;  // Of the parameters.
  kernel::RoutineKind routine{};
};

namespace {

// A routine's functions are given nothing else, so its one attribute is the kernel's address.
const Kernel& kernel_at(Dim address) { return *std::bit_cast<const Kernel*>(address.value()); }

Specs infer_results(const Call& call) {
  Specs results;
  for (const int i : kernel_at(call.attributes[0]).written)
    results.push_back({call.inputs[i].shape, call.inputs[i].dtype});
  return results;
}

graph::Values lower_kernel(const Lowering& l) {
  graph::Node node{.kind = graph::NodeKind::call};
  node.routine = &kernel_at(l.attributes[0]).routine;
  node.attributes = l.attributes;
  for (const graph::Value& input : l.values) node.arguments.push_back(input.id);
  graph::Values results;
  for (const Spec& result : l.results) {
    node.shape = result.shape;
    node.dtype = result.dtype;
    results.push_back(l.builder.add(node));
    node = {.kind = graph::NodeKind::extra_result};
    node.arguments.push_back(results[0].id);
  }
  return results;
}

Products count_products(const Call& call, const Specs&) {
  std::vector<kernel::Array> parameters;
  for (const Spec& input : call.inputs)
    parameters.push_back({input.dtype, Layout::row_major(evaluate(input.shape))});
  const std::optional<Frame::Cost> cost =
      survey_kernel(first_frame(kernel_at(call.attributes[0]).program, parameters));
  return {cost ? as_count(cost->products) : 0};
}

// Each would be written back whole, over what the kernel wrote to the other.
void check_outputs_differ(const Kernel& kernel, const Tensors& arguments) {
  for (const int i : kernel.written) {
    for (const int j : kernel.written) {
      const TensorImpl &a = arguments[i].impl(), &b = arguments[j].impl();
      if (i >= j) continue;
      // A storage that a graph has only promised has no address yet.
      const bool is_shared = a.storage == b.storage;
      if (!is_shared && !(a.storage->is_exposed() && b.storage->is_exposed())) continue;
      const auto start = [&](const TensorImpl& tensor) {
        return (is_shared ? 0 : std::bit_cast<int64_t>(tensor.storage->data())) +
               tensor.layout.offset * item_size(tensor.dtype);
      };
      // Strided views may interleave, so only their first element is sure to be theirs.
      const auto end = [&](const TensorImpl& tensor) {
        const int64_t count = product(tensor.layout.shape);
        return start(tensor) + (tensor.layout.is_row_major() ? count : count > 0) * item_size(tensor.dtype);
      };
      if (std::max(start(a), start(b)) >= std::min(end(a), end(b))) continue;
      fail({kernel.name, kernel.parameters[j], fmt::format("memory that '{}' has too", kernel.parameters[i]),
            "memory of its own, since the kernel writes both"});
    }
  }
}

void call_with_gradient(const Kernel& kernel, const Tensors& arguments, const Attributes& attributes,
                        CustomGradient gradient) {
  Tensors inputs, results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!kernel.program.buffers[i].is_written) {
      inputs.push_back(arguments[i]);
    } else if (arguments[i].requires_grad()) {
      fail({kernel.name, kernel.parameters[i], "a tensor that requires a gradient",
            "one that does not, since the kernel writes it; pass a new tensor, or use no_grad",
            ErrorKind::state});
    } else {
      results.push_back(stop_gradient(arguments[i]));
    }
  }
  // The gradient needs the values from before the call.
  for (Tensor& input : inputs) {
    const auto shares = [&](const Tensor& result) { return result.impl().storage == input.impl().storage; };
    if (std::ranges::any_of(results, shares)) input = ops::call(ops::kClone, {input});
  }
  ops::call_in_place(kernel, arguments, kernel.written, attributes);
  results = with_gradient(inputs, results, std::move(gradient));
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& destination = arguments[kernel.written[i]];
    if (autograd::tracks_write(destination, results[i])) autograd::Rewrite(destination, results[i]).commit();
  }
}

}  // namespace

const Op* find_op(std::string_view name) {
  if (name == kTiledProduct.name) return &kTiledProduct;
  const auto found = std::ranges::find(all_ops(), name, &Op::name);
  return found == all_ops().end() ? nullptr : *found;
}

DType result_dtype(const Op& op, const std::vector<DType>& dtypes, const std::vector<int64_t>& ranks,
                   const Shape& attributes) {
  std::vector<Spec> inputs;
  inputs.reserve(dtypes.size());
  for (size_t i = 0; i < dtypes.size(); ++i)
    inputs.push_back({Dims(std::max<int64_t>(ranks[i], 0), 1), dtypes[i], ranks[i] < 0});
  return infer({op, inputs, to_dims(attributes)})[0].dtype;
}

const Kernel& make_kernel(const std::string& name, std::vector<std::string> parameters, Program program) {
  Kernel& made = *new Kernel{};
  made.own_name = "PYPTO_" + name;
  made.name = made.own_name;
  made.parameters = std::move(parameters);
  for (size_t i = 0; i < std::min(made.parameters.size(), kMaxArguments); ++i)
    made.arguments[i].name = made.parameters[i];
  made.infer = infer_results;
  made.lower = lower_kernel;
  made.products = count_products;
  made.takes = Takes::anything;

  made.program = std::move(program);
  std::vector<BufferType>& buffers = made.program.buffers;
  const int32_t parameter_count = made.program.parameter_count = static_cast<int32_t>(made.parameters.size());
  bool multiplies = false;
  for (const std::vector<Group>& block : made.program.blocks) {
    for (const Group& group : block) {
      for (const Node& node : group.nodes) {
        multiplies |= node.is_product;
        if (node.kind == Node::Kind::store)
          buffers[buffers[group.nodes[node.operands[0].node].buffer].memory].is_written = true;
      }
    }
  }
  for (int i = 0; i < parameter_count; ++i) {
    if (buffers[i].is_written) made.written.push_back(i);
  }
  const bool reshapes_a_parameter =
      std::any_of(buffers.begin() + parameter_count, buffers.end(),
                  [&](const BufferType& type) { return type.memory < parameter_count; });
  made.routine = {
      .type = "PyPTO",
      .engine = multiplies ? recorder::Engine::matrix : recorder::Engine::vector,
      .accepts = reshapes_a_parameter ? kernel::row_major_only : kernel::any_strides,
      .bind =
          [](kernel::Arrays operands, const Shape& attributes) {
            return bind_program(kernel_at(attributes[0]).program, operands);
          },
      .overwrites = [](size_t result,
                       const Attributes& attributes) { return kernel_at(attributes[0]).written[result]; },
  };
  return made;
}

const Program& program_of(const Kernel& kernel) { return kernel.program; }

void call(const Kernel& kernel, const Tensors& arguments,
          const std::function<CustomGradient()>& make_gradient) {
  GLASSINE_ASSERT(arguments.size() == kernel.parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    GLASSINE_ASSERT(arguments[i].dtype() == kernel.program.buffers[i].dtype);
  GLASSINE_ASSERT(!kernel.written.empty());
  check_outputs_differ(kernel, arguments);
  const Attributes attributes{std::bit_cast<int64_t>(&kernel)};
  if (autograd::tracks_any(arguments))
    return call_with_gradient(kernel, arguments, attributes, make_gradient());
  ops::call_in_place(kernel, arguments, kernel.written, attributes);
}

}  // namespace glassine::tiles
