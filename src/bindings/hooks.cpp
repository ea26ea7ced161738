// Where the runtime calls into Python: hooks, custom gradients, recomputation and the observer of ops.
#include "bindings/callbacks.h"
#include "glassine/autograd.h"
#include "glassine/random.h"
#include "runtime/autograd/history.h"
#include "runtime/graph/trace.h"
#include "runtime/ops/observer.h"

namespace glassine::python {
namespace {

HookHandle add_hook(const Tensor& tensor, nb::handle hook) {
  return register_hook(tensor, [held = Held(hook)](const Tensor& grad) {
    const nb::object result = held.get()(Tensor(grad));
    return result.is_none() ? Tensor() : TensorLike{result}.get("register_hook", "the hook's result");
  });
}

nb::tuple add_gradient(const Tensors& inputs, const Tensors& results, nb::handle gradient,
                       bool keeps_values) {
  const auto call = [held = Held(gradient)](const Tensors& saved_inputs, const Tensors& saved_results,
                                            const Tensors& grads) {
    const nb::tuple items(held.get()(tuple_of(saved_inputs), tuple_of(saved_results), tuple_of(grads)));
    for (const nb::handle item : items) {
      if (!item.is_none()) TensorLike{item}.get("bprop", "result");
    }
    return tensors_in(items);
  };
  return tuple_of(with_gradient(inputs, results, call, keeps_values));
}

nb::object call_twice(nb::handle function, nb::handle arguments) {
  // Emptied after the first call, so that it keeps no result alive.
  const auto first_result = std::make_shared<std::optional<Held>>();
  Tensors results = recompute(
      [held = Held(function), slot = std::weak_ptr(first_result)] {
        const nb::object result = held.get()();
        if (const auto first = slot.lock()) first->emplace(result);
        return collect_tensors(result);
      },
      collect_tensors(arguments));
  return with_tensors(first_result->value().get(), std::move(results));
}

// The number of each tensor's node, and by number each node's op and its inputs' nodes and shapes.
nb::tuple history_of(const Tensors& tensors) {
  std::vector<autograd::Edge> pending;
  const auto reach = [&](const autograd::Edge& node) {
    if (!node) return std::optional<uint64_t>();
    pending.push_back(node);
    return std::optional(node->number);
  };
  nb::list roots;
  for (const Tensor& tensor : tensors) roots.append(reach(autograd::edge_of(tensor)));
  const nb::dict nodes;
  while (!pending.empty()) {
    const autograd::Edge node = pending.back();
    pending.pop_back();
    if (nodes.contains(node->number)) continue;
    nb::list inputs;
    for (const autograd::Node::Input& input : node->inputs)
      inputs.append(nb::make_tuple(reach(input.edge), input.shape));
    nodes[nb::cast(node->number)] = nb::make_tuple(node->is_leaf() ? "" : node->op->name, inputs);
  }
  return nb::make_tuple(roots, nodes);
}

// Python's set_state reads a tensor, which a traced function may not.
nb::object call_and_rewind_generator(nb::handle function) {
  const Generator::State before = default_generator().state();
  nb::object result = function();
  default_generator().set_state(before);
  return result;
}

class PythonObserver final : public ops::Observer {
 public:
  explicit PythonObserver(nb::handle observer) : observer_(observer) {}

  ops::CallTag on_call(std::string_view op, Inputs inputs, Inputs results, ops::CallTag forward) override {
    const nb::gil_scoped_acquire lock;
    return nb::cast<ops::CallTag>(
        observer_.get().attr("on_call")(op, constants(inputs), constants(results), forward));
  }
  void on_failure(std::string_view op, Inputs inputs, ops::CallTag forward) override {
    const nb::gil_scoped_acquire lock;
    observer_.get().attr("on_failure")(op, constants(inputs), forward);
  }
  void on_step(recorder::StepSource source) override {
    const nb::gil_scoped_acquire lock;
    observer_.get().attr("on_step")(source == recorder::StepSource::program);
  }

 private:
  static nb::tuple constants(Inputs tensors) {
    Tensors detached;
    std::ranges::transform(tensors, std::back_inserter(detached), stop_gradient);
    return tuple_of(std::move(detached));
  }

  Held observer_;
};

}  // namespace

void bind_hooks(nb::module_& module) {
  nb::class_<HookHandle>(module, "GradientHookHandle").def("remove", &HookHandle::remove);
  module.def("register_hook", add_hook)
      .def("with_gradient", add_gradient,
           nb::sig("def with_gradient(inputs: Sequence[Tensor], results: Sequence[Tensor], gradient: Any, "
                   "keeps_values: bool, /) -> tuple[Tensor, ...]"))
      .def("recompute", call_twice, nb::sig("def recompute(function: Any, arguments: Any, /) -> Any"))
      .def("is_recomputing", is_recomputing)
      .def("history_of", history_of,
           nb::sig("def history_of(tensors: Sequence[Tensor], /) -> tuple[list[int | None], dict[int, Any]]"))
      .def("call_and_rewind_generator", call_and_rewind_generator,
           nb::sig("def call_and_rewind_generator(function: Any, /) -> Any"))
      .def("is_sketching", [] { return graph::Trace::current() && graph::Trace::current()->is_sketch(); })
      .def("collect_tensors", collect_tensors, "value"_a.none())
      .def("with_tensors", with_tensors, "value"_a.none(), "tensors"_a,
           nb::sig("def with_tensors(value: Any, tensors: Sequence[Tensor]) -> Any"))
      .def(
          "set_observer",
          [](nb::handle observer) {
            ops::set_observer(observer.is_none() ? nullptr : std::make_shared<PythonObserver>(observer));
          },
          "observer"_a.none());
}

}  // namespace glassine::python
