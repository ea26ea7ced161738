// Goes down an executable's launches.
#include <bit>

#include "base/fail.h"
#include "glassine/runtime.h"
#include "runtime/graph/executable.h"
#include "runtime/graph/launch_modes.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/counters.h"
#include "runtime/process/interruption.h"
#include "runtime/process/queue.h"
#include "runtime/process/threads.h"
#include "runtime/profiling/kernel_span.h"

namespace glassine::graph {
namespace {

using Operands = SmallVector<std::byte*, kernel::kMaxOperands + 4>;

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

// One for all of a thread's captured graphs. Asking for 0 bytes gives it back.
std::byte* kept_arena(int64_t bytes) {
  thread_local memory::Block block;
  thread_local int64_t size = 0;
  if (bytes > size || bytes == 0) {
    size = 0;
    block = {};
    if (bytes != 0) block = memory::Block(bytes);
    size = bytes;
  }
  return block.data();
}

}  // namespace

// As integers, since a position operand's "address" is a mere number.
std::byte* Executable::Bases::resolve(const Pointer& pointer) const {
  std::byte* start = pointer.base >= 0 ? addresses[pointer.base] : pointer.base == kArena ? arena : nullptr;
  return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(start) + pointer.offset);
}

void Executable::start(const Launch& launch, kernel::Addresses operands) {
  std::optional<int64_t> fault;
  if (const auto* routine = std::get_if<1>(&launch.work)) {
    (*routine)->run(operands);
  } else {
    fault = std::get<0>(launch.work).run(operands);
  }
  if (is_interrupted()) throw Interrupted();
  if (!fault) return;
  try {
    report(*launch.check, *fault);
  } catch (const Error& error) {
    throw FailedCheck(error, launch.check->call);
  }
}

void Executable::issue(const Launch& launch, const Bases& bases, std::span<const uint64_t> op_starts) {
  Operands operands;
  for (const Pointer& pointer : launch.pointers) operands.push_back(bases.resolve(pointer));
  live_counters.launches.fetch_add(1, std::memory_order_relaxed);
  std::optional<profiling::KernelSpan> span;
  if (recorder::enabled(recorder::Feature::kernels)) {
    if (launch.site == recorder::SiteId::none) launch.site = recorder::kernel_site(launch.description);
    span.emplace(launch.site, launch.description.threads, launch.calls, op_starts);
  }
  start(launch, operands);
}

void Executable::run_side_by_side(const Batch& batch, const Bases& bases,
                                  std::span<const uint64_t> op_starts) const {
  const size_t count = batch.end - batch.first, groups = std::min<size_t>(mode_->groups, count);
  std::atomic<size_t> next{0};
  parallel_for_throwing(std::min(mode_->threads, runtime::get_num_threads()), [&](int) {
    for (size_t group = next++; group < groups; group = next++) {
      for (size_t i = count * group / groups; i < count * (group + 1) / groups; ++i)
        issue(launches_[batch.first + i], bases, op_starts);
    }
  });
}

void Executable::replay(const Batch& batch, const Bases& bases) const {
  const std::span launches = std::span(launches_).subspan(batch.first, batch.end - batch.first);
  if (std::exchange(batch.arena, bases.arena) != bases.arena) {
    auto operand = batch.operands.begin();
    for (const Launch& launch : launches) {
      for (const Pointer& pointer : launch.pointers) *operand++ = bases.resolve(pointer);
    }
  }
  for (const auto& [position, pointer] : batch.moving) batch.operands[position] = bases.resolve(pointer);
  live_counters.launches.fetch_add(std::ssize(launches), std::memory_order_relaxed);
  kernel::Addresses rest = batch.operands;
  for (const Launch& launch : launches) {
    start(launch, rest.first(launch.pointers.size()));
    rest = rest.subspan(launch.pointers.size());
  }
}

// It records its own span.
void Executable::communicate(const Launch& launch, const Bases& bases, uint64_t op) {
  Operands operands;
  for (const Pointer& pointer : launch.pointers) operands.push_back(bases.resolve(pointer));
  live_counters.launches.fetch_add(1, std::memory_order_relaxed);
  const auto restore = [outer = std::exchange(recorder::whereabouts.op, op)](uint64_t* own) { *own = outer; };
  const std::unique_ptr<uint64_t, decltype(restore)> scope(&recorder::whereabouts.op, restore);
  start(launch, operands);
}

void Executable::run_with_collectives(const Bases& bases, std::span<const uint64_t> op_starts,
                                      size_t& position) const {
  // Whatever happens here, the memory stays until the communication stream has done with it.
  struct Travelling {
    std::exception_ptr failure;
    std::atomic<bool> has_failed{false};
    std::vector<std::pair<size_t, Ticket>> tickets;  // With the launch that needs each.
    ~Travelling() {
      for (const auto& [needed_at, ticket] : tickets) ticket.wait_quietly();
    }
    void wait_for(size_t launch) const {
      for (const auto& [needed_at, ticket] : tickets) {
        if (needed_at == launch) ticket.wait_quietly();
      }
      if (has_failed) std::rethrow_exception(failure);
    }
  } travelling;

  auto mark = marks_.begin();
  for (;; ++position) {
    const size_t i = position;
    travelling.wait_for(i);
    for (; mark != marks_.end() && mark->before == static_cast<int32_t>(i); ++mark)
      recorder::end_step(mark->source);
    if (i == launches_.size()) return;
    const Launch& launch = launches_[i];
    if (launch.needed_at == 0) {
      issue(launch, bases, op_starts);
      continue;
    }
    const auto call = static_cast<size_t>(launch.calls.front());
    const uint64_t op = call < op_starts.size() ? op_starts[call] : profiling::current_op();
    // With nothing to overlap, another thread would only add its waking.
    if (Queue::running() || (launch.needed_at == i + 1 && travelling.tickets.empty())) {
      communicate(launch, bases, op);
      continue;
    }
    travelling.tickets.emplace_back(launch.needed_at, Ticket());
    travelling.tickets.back().second = Queue::communication().submit([&, op] {
      try {
        if (!travelling.has_failed) communicate(launch, bases, op);
      } catch (...) {
        travelling.failure = std::current_exception();
        travelling.has_failed = true;
      }
    });
  }
}

void Executable::run(std::span<std::byte* const> addresses, std::span<const uint64_t> op_starts) const {
  static const recorder::SiteId run_site = recorder::host_site("api", "run_graph");
  const recorder::Span run_span(run_site, recorder::Feature::internals);
  constinit thread_local bool keeps_arena = false;
  // A stream's thread would never come to give its arena back.
  const bool captures = mode_ && mode_->captures && !Queue::running();
  if (keeps_arena && !(launch_mode() && launch_mode()->captures)) keeps_arena = kept_arena(0) != nullptr;
  keeps_arena |= captures;
  const memory::Block leased =
      arena_bytes_ && !captures ? memory::Block(memory::size_to_borrow(arena_bytes_)) : memory::Block();
  const Bases bases{addresses, captures ? kept_arena(arena_bytes_ + 1) : leased.data()};
  if (communicates_) {
    size_t position = 0;
    try {
      return run_with_collectives(bases, op_starts, position);
    } catch (...) {
      // A caller can make up for none of the collectives or for all, but not for some.
      const auto middle = launches_.begin() + static_cast<int64_t>(position);
      const auto is_collective = [](const Launch& launch) { return launch.needed_at != 0; };
      if (std::any_of(launches_.begin(), middle, is_collective) &&
          std::any_of(middle, launches_.end(), is_collective))
        break_off(std::current_exception());
      throw;
    }
  }

  auto mark = marks_.begin();
  // A profile shows each launch, which a captured segment does not.
  auto batch = mode_ && mode_->captures && recorder::enabled(recorder::Feature::kernels) ? batches_.end()
                                                                                         : batches_.begin();
  for (size_t i = 0;;) {
    for (; mark != marks_.end() && mark->before == static_cast<int32_t>(i); ++mark)
      recorder::end_step(mark->source);
    if (i == launches_.size()) return;
    if (batch == batches_.end() || batch->first != i) {
      issue(launches_[i++], bases, op_starts);
      continue;
    }
    mode_->captures ? replay(*batch, bases) : run_side_by_side(*batch, bases, op_starts);
    i = batch++->end;
  }
}

void Executable::break_off(const std::exception_ptr& failure) const noexcept {
  try {
    try {
      std::rethrow_exception(failure);
    } catch (const std::exception& cause) {
      for (const Launch& launch : launches_) {
        if (launch.needed_at != 0) std::get<1>(launch.work)->break_off(cause.what());
      }
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the other ranks then time out.
  }
}

void Executable::run_unrecorded(std::span<std::byte* const> addresses, std::byte* arena) const {
  const Bases bases{addresses, arena};
  for (const Launch& launch : launches_) {
    Operands operands;
    for (const Pointer& pointer : launch.pointers) operands.push_back(bases.resolve(pointer));
    start(launch, operands);
  }
}

}  // namespace glassine::graph
