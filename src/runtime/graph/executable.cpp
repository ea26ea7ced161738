#include "runtime/graph/executable.h"

#include <array>
#include <bit>

#include "base/fail.h"
#include "runtime/graph/arena_plan.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/counters.h"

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
  std::string wanted = check.is_class ? fmt::format("a class from 0 to {}, or ignore_index", size - 1)
                                      : fmt::format("an index from {} to {}", -size, size - 1);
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
    const auto layout = [&](size_t operand) {
      return evaluate(step.operands[operand].place.layout, symbols);
    };
    Launch& launch = launches_.emplace_back(step.is_matmul ? Launch{kernel::Matmul(layout(0), layout(1))}
                                                           : Launch{bind_kernel(step, symbols)});
    for (const Access& access : step.operands) launch.pointers.push_back(pointer_to(access.place));
    launch.check = step.check;
    if (launch.check) launch.check->size = step.check->size.evaluate(symbols);

    recorder::KernelSite& site = launch.description = describe(step, symbols);
    site.graph = graph_number;
    site.threads = std::visit([](const auto& bound) { return bound.threads(); }, launch.work);
    if (const auto* matmul = std::get_if<kernel::Matmul>(&launch.work)) {
      site.engine = recorder::Engine::matrix;
      site.flops = matmul->flops();
    }
    work += static_cast<double>(site.flops) + static_cast<double>(site.bytes);
  }
  takes_long_ = work > kLongWork;
}

void Executable::run(std::span<std::byte* const> addresses) const {
  const memory::Block arena = arena_bytes_ ? memory::Block(arena_bytes_) : memory::Block();
  auto mark = marks_.begin();
  const auto end_steps_before = [&](int64_t launch) {
    for (; mark != marks_.end() && mark->before == launch; ++mark) recorder::end_step(mark->source);
  };
  for (const Launch& launch : launches_) {
    end_steps_before(&launch - launches_.data());
    std::array<std::byte*, kernel::kMaxOperands> operands;
    for (size_t i = 0; i < launch.pointers.size(); ++i) {
      const auto [base, offset] = launch.pointers[i];
      std::byte* start = base >= 0 ? addresses[base] : base == kArena ? arena.data() : nullptr;
      operands[i] = std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(start) + offset);
    }
    if (recorder::enabled() && launch.site == recorder::SiteId::none)
      launch.site = recorder::kernel_site(launch.description);
    live_counters.launches.fetch_add(1, std::memory_order_relaxed);
    const recorder::Span span(launch.site);
    if (const auto* matmul = std::get_if<kernel::Matmul>(&launch.work)) {
      matmul->run(operands[0], operands[1], operands[2]);
    } else if (const auto fault =
                   std::get<kernel::Launch>(launch.work).run({operands.data(), launch.pointers.size()})) {
      report(*launch.check, *fault);
    }
  }
  end_steps_before(std::ssize(launches_));
}

}  // namespace glassine::graph
