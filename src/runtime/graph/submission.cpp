#include "runtime/graph/submission.h"

#include "base/fail.h"
#include "recorder/events.h"
#include "runtime/graph/function.h"
#include "runtime/process/interruption.h"
#include "runtime/process/long_call.h"

namespace glassine::graph {
namespace {

void run_naming_lines(const Executable& executable, std::span<std::byte* const> addresses,
                      std::span<const uint64_t> op_starts, const SourceLines* lines,
                      const std::string* line = nullptr) {
  try {
    executable.run(addresses, op_starts);
  } catch (const FailedCheck& error) {
    if (lines) {
      const auto found = std::ranges::find(*lines, error.call, &SourceLines::value_type::first);
      if (found != lines->end()) line = found->second;
    }
    if (!line) throw;
    fail(error.kind(), fmt::format("{} (called at {})", error.what(), *line));
  }
}

}  // namespace

class Submission::GraphJob final : public Job {
 public:
  void run() override {
    check_operands();
    recorder::whereabouts.op = op;
    const std::unique_ptr<GraphJob, void (*)(GraphJob*)> leave_pool(
        this, [](GraphJob*) { memory::set_thread_pool(nullptr); });
    memory::set_thread_pool(pool);
    if (memory::Tracker* tracker = memory::Tracker::active()) tracker->begin_task(Queue::running()->id());
    run_naming_lines(runnable->executable, addresses, op_starts, &lines, line);
  }

  void abandon(const std::exception_ptr& failure) override {
    for (const Ref<Storage>& result : results) result->note_failure(failure);
    runnable->executable.break_off(failure);
  }

  void check_operands() const {
    for (const auto& [storage, access] : operands) storage->check_has_value();
  }

  SmallVector<std::pair<Ref<Storage>, Use>, 4> operands;
  SmallVector<Ref<Storage>, 2> results;
  SharedRunnable runnable;
  SmallVector<std::byte*, 6> addresses;
  std::vector<int64_t> numbers;
  std::vector<uint64_t> op_starts;
  SourceLines lines;
  const std::string* line = nullptr;
  uint64_t op = recorder::whereabouts.op;
  std::shared_ptr<memory::Pool> pool = memory::thread_pool();
};

void Submission::Deleter::operator()(GraphJob* job) const { delete job; }

void Submission::begin(Queue* stream, bool communicates) {
  if (memory::Tracker* tracker = memory::Tracker::active()) {
    tracker->begin_task(stream ? stream->id() : 0);
    is_tracked_ = true;
  }
  if (!stream) {
    if (stream::has_holds) stream::wait_for_holds();
    return;
  }
  stream_ = stream;
  // Every rank must start its collectives in one order, which two streams' threads would not keep.
  queue_ = communicates ? &Queue::communication() : stream;
  job_.reset(new GraphJob);
}

void Submission::keep(const Ref<Storage>& storage, Use access) {
  job_->bytes += storage->add_awaited(job_->after, access);
  job_->operands.emplace_back(storage, access);
  has_exposed_ |= storage->is_exposed();
}

// Outside code may touch exposed memory as soon as the call returns.
void Submission::stay_on_this_thread() {
  const bool has_effects = queue_ != stream_ || std::ranges::any_of(job_->operands, [](const auto& operand) {
                             return operand.second == Use::write;
                           });
  // Those must not pass a failure.
  if (has_effects) stream_->last().wait();
  for (const auto& [storage, access] : job_->operands) storage->wait_for_streams(access);
  job_.reset();
  queue_ = nullptr;
}

void Submission::keep_result(const Ref<Storage>& storage, const Executable::Result& result) {
  job_->results.push_back(storage);
  job_->bytes += result.bytes;
}

void Submission::run(const SharedRunnable& runnable, std::span<std::byte* const> addresses,
                     const Details& details) {
  const Executable& executable = runnable->executable;
  if (!job_) {
    const LongCall long_call(executable.takes_long());
    // A compiled function's body may have put its results in the place of older tensors already.
    const bool is_function = role_ == memory::Role::graph_result && !maker_.empty();
    const InterruptionWatch watch(executable.is_interruptible(), is_function);
    return run_naming_lines(executable, addresses, details.op_starts, details.lines);
  }

  job_->runnable = runnable;
  job_->addresses.append(addresses.begin(), addresses.end());
  job_->op_starts.assign(details.op_starts.begin(), details.op_starts.end());
  // On another thread, a kernel no longer lies within the span of its op.
  if (role_ == memory::Role::op_result && job_->op != 0)
    job_->op_starts.assign(addresses.size() + 1, job_->op);
  if (details.numbers) job_->numbers = std::move(*details.numbers);
  if (details.lines) job_->lines = *details.lines;
  if (executable.checks_values()) job_->line = find_caller_line();
  if (queue_ != stream_) add_ticket(job_->after, stream_->last());

  // The job may be gone as soon as it is submitted.
  auto uses = job_->operands;
  for (const Ref<Storage>& result : job_->results) uses.emplace_back(result, Use::write);
  Ticket ticket = queue_->submit(std::unique_ptr<Job>(job_.release()));
  for (const auto& [storage, access] : uses) storage->note_queued(ticket, access);
  if (queue_ != stream_) ticket = stream_->submit({}, {ticket});
  if (stream::is_blocking.load(std::memory_order_relaxed)) ticket.wait();
}

}  // namespace glassine::graph
