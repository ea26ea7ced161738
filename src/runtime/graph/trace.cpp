#include "runtime/graph/trace.h"

#include <cxxabi.h>
#include <pthread.h>

#include <array>
#include <deque>

#include "base/fail.h"
#include "runtime/graph/function.h"
#include "runtime/graph/last_call.h"
#include "runtime/graph/steps.h"
#include "runtime/graph/submission.h"
#include "runtime/ops/observer.h"
#include "runtime/ops/view.h"
#include "runtime/process/long_call.h"
#include "runtime/profiling/spans.h"

namespace glassine::graph {
namespace {

// A longer record is cut, so that a long Python loop needs bounded memory and compile time.
constexpr size_t kMostWords = size_t{1} << 17;

thread_local Trace* recording = nullptr;

constexpr std::array<std::string_view, 3> kCauses{
    "a tensor's value is needed, as by `if`, `print`, `item`, NumPy or a shape that depends on data",
    "an op writes to memory that NumPy or DLPack shares", "the profiler starts or stops"};

}  // namespace

// Storages may keep a trace's address, so a thread that ends leaves its trace to the next one.
class TracePool {
 public:
  static Trace& for_this_thread() {
    thread_local const std::unique_ptr<Trace, void (*)(Trace*)> own(instance().take(), [](Trace* trace) {
      const std::lock_guard guard(instance().mutex_);
      instance().spare_.push_back(trace);
    });
    return *own;
  }

 private:
  // A fork waits for running graphs: their threads do not exist in the child, which may need their tensors.
  TracePool() { pthread_atfork(lock_all, unlock_all, unlock_all); }

  static TracePool& instance() {
    static auto* pool = new TracePool;
    return *pool;
  }
  static void lock_all() {
    instance().mutex_.lock();
    for (Trace& trace : instance().all_) trace.mutex_.lock();
  }
  static void unlock_all() {
    for (Trace& trace : instance().all_) trace.mutex_.unlock();
    instance().mutex_.unlock();
  }

  Trace* take() {
    const std::lock_guard guard(mutex_);
    if (spare_.empty()) return &all_.emplace_back();
    Trace* trace = spare_.back();
    spare_.pop_back();
    return trace;
  }

  std::mutex mutex_;
  std::deque<Trace> all_;
  std::vector<Trace*> spare_;
};

Trace* Trace::current() { return recording; }

Capture* Trace::capture() { return recording ? recording->capture_ : nullptr; }

bool Trace::generalises() {
  return recording && recording->origin_.function && recording->origin_.function->generalises;
}

void Trace::declare(std::span<const DeclaredAxes> arguments) {
  Trace& trace = TracePool::for_this_thread();
  const std::lock_guard guard(trace.mutex_);
  trace.foresight_.arguments.insert(trace.foresight_.arguments.end(), arguments.begin(), arguments.end());
}

void Trace::forget_declared() {
  if (!recording) TracePool::for_this_thread().foresight_.arguments.clear();
}

void Trace::run_fused(const std::function<void()>& body, Function* function, Capture* capture) {
  if (recording) {
    GLASSINE_ASSERT(capture == nullptr);
    return recording->join(body, function);
  }
  Trace& trace = *(recording = &TracePool::for_this_thread());
  trace.origin_ = {function};
  trace.stream_ = stream::current;
  trace.capture_ = capture;
  trace.whole_ = function && function->fullgraph ? function : nullptr;
  trace.has_backward_ = trace.has_blocks_ = false;
  trace.begins_phase_.store(false, std::memory_order_relaxed);
  std::exception_ptr failure;
  try {
    body();
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being ended, and swallowing that would abort the process.
  } catch (...) {
    failure = std::current_exception();
  }
  // If the recorded work fails too, that is the error which eager code would have met first.
  trace.finish();
  if (failure) std::rethrow_exception(failure);
  tell_steps();
}

void Trace::join(const std::function<void()>& body, const Function* function) {
  if (!function || !function->fullgraph) return body();
  const auto restore = [outer = std::exchange(whole_, function)](Trace* trace) { trace->whole_ = outer; };
  const std::unique_ptr<Trace, decltype(restore)> scope(this, restore);
  body();
}

void Trace::finish() {
  const std::unique_ptr<Trace, void (*)(Trace*)> stop_recording(this, [](Trace* trace) {
    if (trace->origin_.function) trace->foresight_.arguments.clear();
    recording = nullptr;
  });
  run_pending(true);
  if (unreported_failure_) std::rethrow_exception(std::exchange(unreported_failure_, nullptr));
  if (origin_.function && origin_.part > 0) note_end_of_call(has_backward_);
}

// Other traces are completed before this one's lock is taken, so that no two locks are ever held.
void Trace::prepare(Inputs inputs) {
  if (is_full_.load(std::memory_order_relaxed)) cut();
  for (const Tensor& input : inputs) input.impl().storage->complete_writer(this);
}

int32_t Trace::slot_for(const TensorImpl& tensor) {
  const Ref<Storage>& storage = tensor.storage;
  int32_t slot = storage->slot_of(*this);
  if (slot < 0) {
    GLASSINE_ASSERT(storage->data() != nullptr);
    slot = static_cast<int32_t>(slots_.size());
    slots_.emplace_back(storage);
    storage->enlist(*this, slot);
  }
  if (capture_ && !slots_[slot].is_promised) capture_->touched.push_back(alias_of(tensor));
  return slot;
}

// `layout` is the tensor's own if it is read as a part of its storage, and else the whole storage's.
ValueId Trace::add_input(const TensorImpl& tensor, const Layout& layout, int32_t slot, bool is_part) {
  addresses_.push_back(is_part ? tensor.data() : tensor.storage->data());
  if (origin_.function) foresight_.derived_inputs.push_back(is_part || origin_.part > 0);
  if (capture_) {
    TensorImpl& kept = capture_->inputs.emplace_back(alias_of(tensor)).impl();
    kept.layout = layout;
    if (!is_part) kept.view = {};
  }
  const ValueId value = record_.add_input(tensor.dtype, tensor.is_number, layout, slot);
  if (tensor.is_literal && origin_.function)
    record_.fix_last_input(*reinterpret_cast<const int64_t*>(tensor.data()));
  return value;
}

ValueId Trace::original_of(int32_t slot, const TensorImpl& tensor) {
  ValueId& original = slots_[slot].original;
  if (original >= 0) return original;
  if (!tensor.view) return original = add_input(tensor, tensor.layout, slot, false);
  return original =
             add_input(tensor, Layout::row_major(tensor.chain_from(nullptr)[0]->source_shape), slot, false);
}

ValueId Trace::read(const TensorImpl& tensor) {
  const int32_t slot = slot_for(tensor);
  ValueId value = slots_[slot].value;
  // A view of untouched memory is an input of its own, so that the next slice of a data set is no new graph.
  if (value < 0 && tensor.view && !is_sketch()) return add_input(tensor, tensor.layout, slot, true);
  if (value < 0) value = original_of(slot, tensor);
  if (!tensor.view) return value;
  for (const ViewStep* step : tensor.chain_from(nullptr)) {
    value = record_.add_call(ops::view_op(step->view.kind), {&value, 1}, step->view.attributes, 1);
  }
  return value;
}

void Trace::write(const TensorImpl& tensor, ValueId value) {
  const int32_t index = slot_for(tensor);
  Slot& slot = slots_[index];
  if (slot.value < 0) slot.value = original_of(index, tensor);
  if (tensor.view)
    value = record_.add_call(ops::kUpdateView, std::array{slot.value, value},
                             ops::encode(tensor.chain_from(nullptr)), 1);
  slot.value = value;
  tensor.storage->set_producer(*this);
}

const std::string* Trace::line_to_note(const Op& op) const {
  return op.checks_values && origin_.function ? find_caller_line() : nullptr;
}

ValueId Trace::record_call(const Op& op, Inputs inputs, const Attributes& attributes, size_t results) {
  has_work_.store(true, std::memory_order_relaxed);
  is_full_.store(record_.words().size() > kMostWords, std::memory_order_relaxed);
  if (begins_phase_.load(std::memory_order_relaxed)) {
    begins_phase_.store(false, std::memory_order_relaxed);
    record_.add_phase(phase_);
  }
  SmallVector<ValueId, kMaxArguments> values;
  for (const Tensor& input : inputs) values.push_back(read(input.impl()));
  const ValueId first = record_.add_call(op, values, attributes, results);
  if (recorder::enabled(recorder::Feature::host)) {
    op_starts_.resize(first);
    op_starts_.push_back(profiling::current_op());
  }
  return first;
}

Results Trace::call(const Op& op, Inputs inputs, const Attributes& attributes, const Specs& results) {
  prepare(inputs);
  const std::string* line = line_to_note(op);
  const std::lock_guard guard(mutex_);
  ValueId value = record_call(op, inputs, attributes, results.size());
  if (line) lines_.emplace_back(value, line);
  Results tensors;
  for (const Spec& spec : results) {
    auto storage = Ref<Storage>::make((product(spec.shape) * item_size(spec.dtype)).value(), *this,
                                      static_cast<int32_t>(slots_.size()));
    slots_.emplace_back(storage, true, value++);

    tensors.push_back(Tensor(Ref<TensorImpl>::make(std::move(storage), spec.shape, spec.dtype)));
  }
  return tensors;
}

void Trace::call_in_place(const Op& op, Inputs inputs, const Attributes& attributes,
                          std::span<const int> destinations) {
  prepare(inputs);
  for (const int destination : destinations) inputs[destination].impl().storage->complete_users(this);
  const std::string* line = line_to_note(op);
  const std::lock_guard guard(mutex_);
  ValueId value = record_call(op, inputs, attributes, destinations.size());
  if (line) lines_.emplace_back(value, line);
  for (const int destination : destinations) write(inputs[destination].impl(), value++);
}

void Trace::add_result(const Tensor& tensor) {
  prepare({&tensor, 1});
  const std::lock_guard guard(mutex_);
  has_work_.store(true, std::memory_order_relaxed);
  record_.add_output(read(tensor.impl()));
}

void Trace::end_step(recorder::StepSource source) {
  if (recording && recording->is_sketch()) return;
  if (ops::is_observed()) ops::observe_step(source);
  note_untold_step(source);
  if (!recording) {
    recorder::end_step(source);
    return tell_steps();
  }
  const std::lock_guard guard(recording->mutex_);
  recording->has_work_.store(true, std::memory_order_relaxed);
  recording->record_.add_step_mark(source);
  if (recording->capture_) recording->capture_->steps.push_back(source);
}

void Trace::complete() { recording == this ? break_for(Cause::value_read) : run_pending(false); }

void Trace::refuse_break(Cause cause) const {
  const std::string* line = find_caller_line();
  const Function* function = capture_ ? origin_.function : whole_;
  fail(ErrorKind::state,
       fmt::format(
           "{}graph break{}: {}. {}", function ? function->name + ": " : "", line ? " at " + *line : "",
           kCauses[static_cast<size_t>(cause)],
           capture_ ? capture_->remedy : "Move that out of the function, or compile it without fullgraph"));
}

void Trace::break_for(Cause cause) {
  const bool has_work = has_work_.load(std::memory_order_acquire);
  if (capture_ && cause != Cause::value_read && !is_sketch()) {
    // Nothing is frozen by it, so the call need only go without a replay.
    const std::lock_guard guard(mutex_);
    capture_->obstacle = kCauses[static_cast<size_t>(cause)];
  } else if (has_work && must_stay_whole()) {
    refuse_break(cause);
  }
  if (has_work && origin_.function)
    origin_.function->note_break(find_caller_line(), kCauses[static_cast<size_t>(cause)]);
  run_pending(false);
}

void Trace::note_read(const TensorImpl& tensor) {
  const Capture* capture = Trace::capture();
  if (!capture) return;
  const auto is_read = [&](const Tensor& argument) { return argument.impl().storage == tensor.storage; };
  if (!tensor.is_number || std::ranges::any_of(capture->arguments, is_read))
    recording->refuse_break(Cause::value_read);
}

void Trace::cut() {
  if (recording && !recording->capture_) recording->run_pending(false);
}

void Trace::cut_quietly() noexcept {
  try {
    cut();
  } catch (...) {
    const std::lock_guard guard(recording->mutex_);
    if (!recording->unreported_failure_) recording->unreported_failure_ = std::current_exception();
  }
}

void Trace::follow_stream() noexcept {
  if (!recording || recording->capture_) return;
  cut_quietly();
  const std::lock_guard guard(recording->mutex_);
  recording->stream_ = stream::current;
}

void Trace::run_pending(bool ends_call) {
  if (!has_work_.load(std::memory_order_acquire)) return;
  const LongCall long_call;
  const std::lock_guard guard(mutex_);
  try {
    execute(ends_call);
  } catch (...) {
    for (const Slot& slot : slots_) {
      if (slot.is_promised) slot.storage->abandon(std::current_exception());
    }
    if (recording == this) {
      reset();
      throw;
    }
    unreported_failure_ = std::current_exception();
  }
  reset();
}

void Trace::execute(bool ends_call) {
  if (record_.words().empty()) return;
  // A storage that only the trace still holds can never be read, so its value need not reach memory.
  SmallVector<const Slot*, 16> wanted;
  for (const Slot& slot : slots_) {
    if (slot.value < 0 || slot.storage->has_one_owner() || (slot.is_promised && is_sketch())) continue;
    if (capture_) (slot.is_promised ? capture_->outputs : capture_->written).push_back(slot.storage);
    if (slot.is_promised) {
      record_.add_output(slot.value);
      wanted.push_back(&slot);
    } else {
      record_.add_write_back(slot.original, slot.value);
    }
  }
  if (capture_) {
    capture_->record = record_;
    capture_->lines = lines_;
    capture_->has_backward = has_backward_;
    if (!ends_call && capture_->obstacle.empty()) capture_->obstacle = "another thread needed a tensor of it";
    if (is_sketch()) return abandon_sketch();
  }
  Submission submission(stream_, record_.communicates(), memory::Role::graph_result,
                        origin_.function ? std::string_view(origin_.function->name) : "");
  for (const Slot& slot : slots_) {
    if (!slot.is_promised) slot.value < 0 ? submission.read(slot.storage) : submission.write(slot.storage);
  }
  origin_.foresight = origin_.function && !foresight_.arguments.empty() ? &foresight_ : nullptr;
  origin_.queue = submission.choose_queue();
  const SharedRunnable& runnable = runnable_for(record_, origin_);
  if (origin_.function) {
    origin_.function->note_run(*runnable->graph);
    if (recording == this) note_part_of_call(*runnable, origin_.part == 0);
  }
  ++origin_.part;
  SmallVector<memory::Block, 16> blocks;
  for (const Executable::Result& result : runnable->executable.results()) {
    submission.fill(wanted[blocks.size()]->storage, result);
    addresses_.push_back(blocks.emplace_back(submission.allocate(result)).data());
  }
  submission.run(runnable, addresses_, {op_starts_, &lines_});
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i]->storage->fulfil(std::move(blocks[i]));
}

void Trace::abandon_sketch() {
  const auto failure = std::make_exception_ptr(Error(ErrorKind::state, "it was only recorded, for export"));
  for (const Slot& slot : slots_) {
    if (slot.is_promised) slot.storage->abandon(failure);
  }
}

void Trace::reset() {
  for (const Slot& slot : slots_) {
    if (slot.value >= 0) slot.storage->clear_producer();
    slot.storage->dismiss(*this);
  }
  slots_.clear();
  addresses_.clear();
  op_starts_.clear();
  lines_.clear();
  foresight_.derived_inputs.clear();
  record_.clear();
  begins_phase_.store(phase_ != Phase::forward, std::memory_order_relaxed);
  is_full_.store(false, std::memory_order_relaxed);
  has_work_.store(false, std::memory_order_release);
}

PhaseScope::PhaseScope(Phase phase) : trace_(recording && recording->origin_.function ? recording : nullptr) {
  if (!trace_) return;
  const std::lock_guard guard(trace_->mutex_);
  outer_ = trace_->phase_;
  if (outer_ != Phase::recompute) trace_->phase_ = phase;
  trace_->begins_phase_ = trace_->has_backward_ = true;
}

PhaseScope::~PhaseScope() {
  if (!trace_) return;
  const std::lock_guard guard(trace_->mutex_);
  trace_->phase_ = outer_;
  trace_->begins_phase_ = true;
}

}  // namespace glassine::graph
