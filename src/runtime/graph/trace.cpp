#include "runtime/graph/trace.h"

#include <cxxabi.h>
#include <pthread.h>

#include <array>
#include <deque>

#include "base/fail.h"
#include "runtime/ops/observer.h"
#include "runtime/ops/view.h"
#include "runtime/process/long_call.h"
#include "runtime/profiling/spans.h"

namespace glassine::graph {
namespace {

// A longer record is cut, so that a long Python loop needs bounded memory and compile time.
constexpr size_t kMostWords = size_t{1} << 17;

thread_local Trace* recording = nullptr;

// Never destroyed, since it may belong to an interpreter.
const std::function<void(recorder::StepSource)>* step_listener = nullptr;
thread_local std::vector<recorder::StepSource> untold_steps;

void tell_steps() {
  if (!step_listener) return;
  for (const recorder::StepSource source : std::exchange(untold_steps, {})) (*step_listener)(source);
}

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

void Trace::run_fused(const std::function<void()>& body, Origin origin) {
  if (recording) return body();
  recording = &TracePool::for_this_thread();
  recording->origin_ = origin;
  std::exception_ptr failure;
  try {
    body();
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being ended, and swallowing that would abort the process.
  } catch (...) {
    failure = std::current_exception();
  }
  // If the recorded work fails too, that is the error which eager code would have met first.
  recording->finish();
  if (failure) std::rethrow_exception(failure);
  tell_steps();
}

void Trace::finish() {
  const std::unique_ptr<Trace, void (*)(Trace*)> stop_recording(this, [](Trace*) { recording = nullptr; });
  complete();
  if (unreported_failure_) std::rethrow_exception(std::exchange(unreported_failure_, nullptr));
}

// Other traces are completed before this one's lock is taken, so that no two locks are ever held.
void Trace::prepare(Inputs inputs) {
  if (is_full_.load(std::memory_order_relaxed)) complete();
  for (const Tensor& input : inputs) input.impl().storage->prepare_read(this);
}

int32_t Trace::slot_for(const Ref<Storage>& storage) {
  int32_t slot = storage->slot_of(*this);
  if (slot < 0) {
    GLASSINE_ASSERT(storage->data() != nullptr);
    slot = static_cast<int32_t>(slots_.size());
    slots_.emplace_back(storage);
    storage->enlist(*this, slot);
  }
  return slot;
}

ValueId Trace::original_of(int32_t slot, const TensorImpl& tensor) {
  ValueId& original = slots_[slot].original;
  if (original < 0) {
    addresses_.push_back(tensor.storage->data());
    original = tensor.view
                   ? record_.add_input(tensor.dtype, false,
                                       Layout::row_major(tensor.chain_from(nullptr)[0]->source_shape), slot)
                   : record_.add_input(tensor.dtype, tensor.is_number, tensor.layout, slot);
  }
  return original;
}

ValueId Trace::read(const TensorImpl& tensor) {
  const int32_t slot = slot_for(tensor.storage);
  ValueId value = slots_[slot].value;
  if (value < 0) {
    if (!tensor.view) return original_of(slot, tensor);
    // A view of untouched memory is an input of its own, so that the next slice of a data set is no new
    // graph.
    addresses_.push_back(tensor.data());
    return record_.add_input(tensor.dtype, false, tensor.layout, slot);
  }
  if (!tensor.view) return value;
  for (const ViewStep* step : tensor.chain_from(nullptr)) {
    value = record_.add_call(ops::view_op(step->view.kind), {&value, 1}, step->view.attributes, 1);
  }
  return value;
}

void Trace::write(const TensorImpl& tensor, ValueId value) {
  const int32_t index = slot_for(tensor.storage);
  Slot& slot = slots_[index];
  if (slot.value < 0) slot.value = original_of(index, tensor);
  if (tensor.view)
    value = record_.add_call(ops::kUpdateView, std::array{slot.value, value},
                             ops::encode(tensor.chain_from(nullptr)), 1);
  slot.value = value;
  tensor.storage->set_producer(*this);
}

ValueId Trace::record_call(const Op& op, Inputs inputs, const Attributes& attributes, size_t results) {
  has_work_.store(true, std::memory_order_relaxed);
  is_full_.store(record_.words().size() > kMostWords, std::memory_order_relaxed);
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
  const std::lock_guard guard(mutex_);
  ValueId value = record_call(op, inputs, attributes, results.size());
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
  for (const int destination : destinations) inputs[destination].impl().storage->prepare_write(this);
  const std::lock_guard guard(mutex_);
  ValueId value = record_call(op, inputs, attributes, destinations.size());
  for (const int destination : destinations) write(inputs[destination].impl(), value++);
}

void Trace::end_step(recorder::StepSource source) {
  if (ops::is_observed()) ops::observe_step(source);
  if (step_listener) untold_steps.push_back(source);
  if (!recording) {
    recorder::end_step(source);
    return tell_steps();
  }
  const std::lock_guard guard(recording->mutex_);
  recording->has_work_.store(true, std::memory_order_relaxed);
  recording->record_.add_step_mark(source);
}

void Trace::set_step_listener(std::function<void(recorder::StepSource)> listener) {
  step_listener = new auto(std::move(listener));
}

void Trace::complete() {
  if (!has_work_.load(std::memory_order_acquire)) return;
  const LongCall long_call;
  const std::lock_guard guard(mutex_);
  try {
    execute();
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

void Trace::execute() {
  if (record_.words().empty()) return;
  // A storage that only the trace still holds can never be read, so its value need not reach memory.
  SmallVector<Storage*, 16> wanted;
  for (const Slot& slot : slots_) {
    if (slot.value < 0 || slot.storage->has_one_owner()) continue;
    if (slot.is_promised) {
      record_.add_output(slot.value);
      wanted.push_back(slot.storage.get());
    } else {
      record_.add_write_back(slot.original, slot.value);
    }
  }
  const Executable& executable = executable_for(record_, origin_);
  ++origin_.part;
  SmallVector<memory::Block, 16> blocks;
  for (const Executable::Result& result : executable.results()) {
    blocks.push_back(memory::Block(result.bytes));
    addresses_.push_back(blocks.back().data());
  }
  executable.run(addresses_, op_starts_);
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i]->fulfil(std::move(blocks[i]));
}

void Trace::reset() {
  for (const Slot& slot : slots_) {
    if (slot.value >= 0) slot.storage->clear_producer();
    slot.storage->dismiss(*this);
  }
  slots_.clear();
  addresses_.clear();
  op_starts_.clear();
  record_.clear();
  is_full_.store(false, std::memory_order_relaxed);

  has_work_.store(false, std::memory_order_release);
}

}  // namespace glassine::graph
