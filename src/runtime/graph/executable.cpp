#include "runtime/graph/executable.h"

#include <array>
#include <bit>

#include "base/fail.h"
#include "runtime/graph/arena_plan.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/counters.h"
#include "runtime/profiling/kernel_span.h"

namespace glassine::graph {
namespace {

// Bytes moved plus FLOPs: some tens of microseconds.
constexpr double kLongWork = 1e6;

Layout evaluate(const SymbolicLayout& layout, std::span<const int64_t> symbols) {
  return {evaluate(layout.shape, symbols), evaluate(layout.strides, symbols),
          layout.offset.evaluate(symbols)};
}

int64_t element_bytes(const Place& place) { return place.buffer == kNoBuffer ? 1 : item_size(place.dtype); }

kernel::Launch bind_kernel(const Step& step, std::span<const int64_t> symbols) {
  kernel::Nest nest{.shape = evaluate(step.space, symbols), .reduced = step.reduced};
  for (const Access& access : step.operands) {
    const Layout layout = evaluate(access.place.layout, symbols);
    kernel::OperandStrides operand{element_bytes(access.place), Strides(nest.shape.size(), 0)};
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
      if (layout.shape[axis] != 1) operand.strides[axis] = layout.strides[axis];
    }
    if (access.indexed_axis) operand.indexed = std::exchange(operand.strides[*access.indexed_axis], 0);
    nest.operands.push_back(std::move(operand));
  }
  return {step.body, nest};
}

std::unique_ptr<const kernel::Routine> bind_routine(const Step& step, std::span<const int64_t> symbols) {
  std::vector<kernel::Array> operands;
  operands.reserve(step.operands.size());
  for (const Access& access : step.operands)
    operands.push_back({access.place.dtype, evaluate(access.place.layout, symbols)});
  return step.routine->bind(operands, evaluate(step.attributes, symbols));
}

// Costs come from the step itself, so that they are right for fused kernels too.
recorder::KernelSite describe(const Step& step, std::span<const int64_t> symbols) {
  recorder::KernelSite site{.name = step.name, .type = step.type};
  const int64_t points = product(evaluate(step.space, symbols));
  if (__builtin_mul_overflow(points, step.body.flops(), &site.flops)) site.flops = INT64_MAX;
  for (const Access& access : step.operands) {
    if (access.place.buffer == kNoBuffer) continue;
    const Layout layout = evaluate(access.place.layout, symbols);
    recorder::TensorInfo tensor{.dtype = std::string(name(access.place.dtype))};
    int64_t elements = 1;
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
      // A broadcast operand is shown as it was before.
      const bool repeats = layout.strides[axis] == 0;
      if (!repeats || !tensor.shape.empty()) tensor.shape.push_back(repeats ? 1 : layout.shape[axis]);
      if (!repeats) elements *= layout.shape[axis];
    }
    site.bytes +=
        (access.indexed_axis ? std::min(elements, points) : elements) * item_size(access.place.dtype);
    (access.is_written ? site.outputs : site.inputs).push_back(std::move(tensor));
  }
  return site;
}

[[noreturn]] void report(const IndexCheck& check, int64_t index) {
  const int64_t size = check.size.value();
  if (check.kind == IndexCheck::Kind::divisor)
    fail({check.op, check.argument, "0", "an integer divisor other than 0"});
  std::string wanted =
      fmt::format("an index from {} to {}", check.kind == IndexCheck::Kind::index ? -size : 0, size - 1);
  if (check.kind == IndexCheck::Kind::class_number)
    wanted = fmt::format("a class from 0 to {}, or ignore_index", size - 1);
  if (size == 0) wanted = "no index, since the axis is empty";
  fail({check.op, check.argument, std::to_string(index), wanted, ErrorKind::index});
}

}  // namespace

Executable::Executable(const Program& program, std::span<const int64_t> symbols, uint32_t graph_number)
    : marks_(program.marks) {
  for (const Output& output : program.outputs) {
    results_.push_back({Layout::row_major(evaluate(output.shape, symbols)), output.dtype,
                        (product(output.shape) * item_size(output.dtype)).evaluate(symbols)});
  }
  const ArenaPlan plan = plan_arena(program, symbols);
  arena_bytes_ = plan.bytes;
  const auto pointer_to = [&](const Place& place) -> Pointer {
    const int64_t offset = place.layout.offset.evaluate(symbols) * element_bytes(place);
    if (place.buffer == kNoBuffer) return {kNothing, offset};
    const Buffer& buffer = program.buffers[place.buffer];
    if (buffer.kind == Buffer::Kind::temporary) return {kArena, plan.offsets[place.buffer] + offset};
    return {buffer.number + (buffer.kind == Buffer::Kind::output ? program.input_count : 0), offset};
  };

  double work = 0;
  for (const Step& step : program.steps) {
    Launch& launch = launches_.emplace_back(step.routine ? Launch{bind_routine(step, symbols)}
                                                         : Launch{bind_kernel(step, symbols)});
    for (const Access& access : step.operands) launch.pointers.push_back(pointer_to(access.place));
    launch.calls = step.calls;
    launch.check = step.check;
    if (launch.check) launch.check->size = step.check->size.evaluate(symbols);

    recorder::KernelSite& site = launch.description = describe(step, symbols);
    site.graph = graph_number;
    if (step.routine) {
      const kernel::Routine& routine = *std::get<1>(launch.work);
      site.engine = step.routine->engine;
      site.threads = routine.threads();
      site.flops = routine.flops();
    } else {
      site.threads = std::get<0>(launch.work).threads();
    }
    work += static_cast<double>(site.flops) + static_cast<double>(site.bytes);
  }
  takes_long_ = work > kLongWork;
}

void Executable::run(std::span<std::byte* const> addresses, std::span<const uint64_t> op_starts) const {
  static const recorder::SiteId run_site = recorder::host_site("api", "run_graph");
  const recorder::Span run_span(run_site, recorder::Feature::internals);
  const memory::Block arena = arena_bytes_ ? memory::Block(arena_bytes_) : memory::Block();
  auto mark = marks_.begin();
  const auto end_steps_before = [&](int64_t launch) {
    for (; mark != marks_.end() && mark->before == launch; ++mark) recorder::end_step(mark->source);
  };
  SmallVector<std::byte*, kernel::kMaxOperands> operands;
  for (const Launch& launch : launches_) {
    end_steps_before(&launch - launches_.data());
    operands.clear();
    for (const auto [base, offset] : launch.pointers) {
      std::byte* start = base >= 0 ? addresses[base] : base == kArena ? arena.data() : nullptr;
      operands.push_back(std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(start) + offset));
    }
    live_counters.launches.fetch_add(1, std::memory_order_relaxed);
    std::optional<profiling::KernelSpan> span;
    if (recorder::enabled(recorder::Feature::kernels)) {
      if (launch.site == recorder::SiteId::none) launch.site = recorder::kernel_site(launch.description);
      span.emplace(launch.site, launch.description.threads, launch.calls, op_starts);
    }
    if (const auto* routine = std::get_if<1>(&launch.work)) {
      (*routine)->run(operands);
    } else if (const auto fault = std::get<0>(launch.work).run(operands)) {
      report(*launch.check, *fault);
    }
  }
  end_steps_before(std::ssize(launches_));
}

}  // namespace glassine::graph
