#include "runtime/ops/dispatch.h"

#include "base/fail.h"
#include "glassine/autograd.h"
#include "glassine/ops.h"
#include "runtime/autograd/history.h"
#include "runtime/graph/eager.h"
#include "runtime/graph/trace.h"
#include "runtime/ops/autocast.h"
#include "runtime/ops/copy.h"
#include "runtime/ops/observer.h"
#include "runtime/ops/view.h"
#include "runtime/profiling/spans.h"

namespace glassine::ops {
namespace {

using Snapshots = SmallVector<Tensor, 4>;

bool is_exposed(const Tensor& tensor) { return tensor.impl().storage->is_exposed(); }

void check_defined(const Op& op, Inputs inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) fail({op.name, op.argument_name(i), "none", "a tensor", ErrorKind::type});
  }
}

// Copying a data set to gather one batch from it would cost far more than running that op alone.
bool is_too_large_to_copy(const Tensor& tensor) {
  constexpr int64_t kMostBytes = 1 << 20;
  return is_exposed(tensor) && tensor.numel() * item_size(tensor.dtype()) > kMostBytes;
}

// A graph runs later, when exposed memory may hold something else.
Inputs as_of_now(Inputs inputs, Snapshots& snapshots) {
  if (std::ranges::none_of(inputs, is_exposed)) return inputs;
  // A replay must read the memory itself.
  if (const graph::Capture* capture = graph::Trace::capture(); capture && !capture->is_sketch) return inputs;
  for (const Tensor& input : inputs) snapshots.push_back(is_exposed(input) ? snapshot(input) : input);
  return snapshots;
}

// Whether two indices can lead to one element. Only outside memory can be laid out so, broadcasts aside.
bool overlaps_itself(const Layout& layout) {
  SmallVector<std::pair<int64_t, int64_t>, 5> axes;
  for (size_t i = 0; i < layout.shape.size(); ++i) {
    if (layout.shape[i] == 0) return false;
    if (layout.shape[i] > 1) axes.push_back({std::abs(layout.strides[i]), layout.shape[i]});
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

void check_writable(const Op& op, size_t argument, const Tensor& destination) {
  const TensorImpl& tensor = destination.impl();
  const std::string_view arg = op.argument_name(argument);
  if (tensor.storage->is_read_only())
    fail({op.name, arg, "read-only memory", "a tensor that can be written; clone it"});
  if ((tensor.view && tensor.view->repeats) || (is_exposed(destination) && overlaps_itself(tensor.layout))) {
    fail({op.name, arg, "a broadcast view, whose elements share memory",
          "a tensor that can be written; clone it"});
  }
}

void check_holds_result(const Op& op, const TensorImpl& tensor, const Spec& result) {
  const std::string_view arg = op.arguments[0].name;
  if (result.shape != to_dims(tensor.layout.shape)) {
    fail({op.name, arg, "shape " + to_string(tensor.layout.shape),
          fmt::format("the result's shape {}, to be changed in place", to_string(result.shape))});
  }
  if (kind_of(result.dtype) > kind_of(tensor.dtype)) {
    fail({op.name, arg, std::string(name(tensor.dtype)),
          fmt::format("a dtype that can hold the {} result, to be changed in place", name(result.dtype)),
          ErrorKind::type});
  }
}

// Results are row-major, so the op is called with the axes in the order that they have in memory.
Results call_channels_last(const Op& op, Inputs inputs, const Attributes& attributes) {
  infer(op, inputs, attributes);  // So that an error shows the caller's shapes.
  Snapshots moved;
  for (const Tensor& input : inputs) {
    Shape shape = input.shape();
    while (!shape.empty() && shape.size() < 4) shape.insert(0, 1);
    moved.push_back(shape.empty() ? input : channels_last(reshape(input, shape)));
  }
  Results results = call_all(op, moved, attributes);
  for (Tensor& result : results) result = channels_first(result);
  return results;
}

bool stays_channels_last(const Op& op, Inputs inputs) {
  const auto fits = [](const Tensor& input) { return input.ndim() <= 4; };
  return op.is_elementwise && std::ranges::any_of(inputs, is_channels_last) &&
         std::ranges::all_of(inputs, fits);
}

Results call_with_autocast(const Op& op, Inputs inputs, const Attributes& attributes) {
  const CastRule rule(op.name, op.precision);
  const amp::Scope plain({});
  Snapshots converted;
  for (const Tensor& input : inputs) converted.push_back(rule.input(input));
  Results results = call_all(op, converted, attributes);
  results[0] = rule.result(results[0]);
  return results;
}

// At once and outside any graph, so that a failure is this op's.
[[gnu::cold]] Results run_observed(const Op& op, Inputs inputs, const Attributes& attributes) {
  for (const Tensor& input : inputs) input.impl().storage->prepare_read();
  try {
    Results results = graph::run_now(op, inputs, attributes);
    for (const Tensor& result : results) result.impl().storage->prepare_read();
    return results;
  } catch (const Error&) {
    observe_failure(op, inputs);
    throw;
  }
}

}  // namespace

Results call_all(const Op& op, Inputs inputs, const Attributes& attributes) {
  check_defined(op, inputs);
  if (op.view) {
    // A view does no work, and matters to a profile only as the origin of a gradient's.
    std::optional<profiling::OpSpan> span;
    if (recorder::enabled(recorder::Feature::host) && autograd::tracks_any(inputs)) span.emplace(op, inputs);
    return {make_view(inputs[0], {*op.view, attributes})};
  }
  if (stays_channels_last(op, inputs)) return call_channels_last(op, inputs, attributes);
  if (op.takes != Takes::anything && is_autocast_on()) return call_with_autocast(op, inputs, attributes);
  const profiling::OpSpan span(op, inputs);
  graph::Trace* trace = graph::Trace::current();
  const bool is_watched = is_observed() && !graph::Trace::capture();
  // A collective must not pass those that are recorded.
  if (trace && (is_watched || (!trace->must_stay_whole() && !op.communicates &&
                               std::ranges::any_of(inputs, is_too_large_to_copy))))
    trace = nullptr;
  Snapshots snapshots;
  const Inputs values = trace ? as_of_now(inputs, snapshots) : inputs;
  Results results = trace        ? trace->call(op, values, attributes, infer(op, values, attributes))
                    : is_watched ? run_observed(op, values, attributes)
                                 : graph::run_now(op, values, attributes);
  const CallTag tag = is_watched ? observe(op, values, results) : kNoTag;
  if (op.gradient && autograd::tracks_any(inputs))
    autograd::note_call(op, inputs, values, attributes, results, tag);
  return results;
}

void call_in_place(const Op& op, Inputs inputs, std::span<const int> destinations,
                   const Attributes& attributes) {
  for (const int destination : destinations) check_writable(op, destination, inputs[destination]);
  const profiling::OpSpan span(op, inputs);
  // Outside code can look at exposed memory at any time, so a write to it cannot wait.
  graph::Trace* trace = graph::Trace::current();
  if (trace && (trace->is_sketch() ||
                std::ranges::none_of(destinations, [&](int i) { return is_exposed(inputs[i]); }))) {
    Snapshots snapshots;
    trace->call_in_place(op, as_of_now(inputs, snapshots), attributes, destinations);
  } else {
    if (trace) trace->break_for(graph::Cause::shared_write);
    graph::run_now_in_place(op, inputs, attributes, destinations);
  }
  for (const int destination : destinations) inputs[destination].impl().storage->note_write();
  if (!is_observed() || graph::Trace::capture()) return;
  Results written;
  for (const int destination : destinations) written.push_back(inputs[destination]);
  observe(op, {}, written);
}

void modify(const Op& op, const Tensor& input, const Tensor& other) {
  constexpr std::array kFirst{0};
  const std::array inputs{input, other};
  check_defined(op, inputs);
  check_number_fits(op.name, op.arguments[1].name, other, input.dtype());
  const Spec result = infer(op, inputs, {})[0];
  check_holds_result(op, input.impl(), result);
  check_writable(op, 0, input);
  const amp::Scope plain({});  // The destination decides the dtype.
  const bool is_tracked = autograd::tracks_write(input, other);
  if (!is_tracked && result.dtype == input.dtype()) return call_in_place(op, inputs, kFirst);
  if (!is_tracked) return call_in_place(kAssign, std::array{input, call_all(op, inputs)[0]}, kFirst);

  autograd::check_may_modify(op, input);
  // The op's own gradient may need the old values, which are about to be lost.
  const Tensor value =
      &op == &kAssign ? other : call(op, {op.saves & saved_input(0) ? clone(input) : input, other});
  autograd::Rewrite rewrite(input, value);
  call_in_place(kAssign, std::array{input, value}, kFirst);
  rewrite.commit();
}

void modify_parts(const Op& op, Inputs inputs, const Attributes& attributes) {
  check_defined(op, inputs);
  infer(op, inputs, attributes);
  const auto is_tracked = [&](const Tensor& input) { return autograd::tracks_write(inputs[0], input); };
  if (std::ranges::any_of(inputs, is_tracked))
    return modify(kAssign, inputs[0], call_all(op, inputs, attributes)[0]);
  call_in_place(op, inputs, std::array{0}, attributes);
}

Tensor snapshot(const Tensor& tensor) { return std::move(graph::run_now(kClone, {&tensor, 1}, {})[0]); }

Tensor copy_to_save(const Tensor& tensor) {
  if (!graph::Trace::capture()) return snapshot(tensor);
  const NoGrad constant;
  return clone(tensor);
}

void check_number_fits(std::string_view op, std::string_view arg, const Tensor& tensor, DType dtype) {
  const TensorImpl& number = tensor.impl();
  if (!number.is_number || number.dtype != DType::int64 || !is_integer(dtype)) return;
  const int64_t value = *reinterpret_cast<const int64_t*>(number.data());
  if (!holds(dtype, value)) {
    fail({op, arg, std::to_string(value),
          fmt::format("a number that {} can hold; cast the tensor to a wider dtype", name(dtype))});
  }
}

}  // namespace glassine::ops
