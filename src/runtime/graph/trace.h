// Lazy recording: ops are noted instead of run, and run together when a result is needed.
#pragma once

#include <functional>
#include <mutex>

#include "runtime/graph/graph_cache.h"
#include "runtime/ops/op.h"

namespace glassine::graph {

// One thread records into it, and any thread that needs one of its tensors may complete it. No exposed
// storage may be given to it, since that could change before the graph runs.
class Trace final : public PendingWork {
 public:
  // The trace that this thread is recording, if any.
  static Trace* current();

  // Records the ops of `body` and runs them as one graph. Inside another such call they join its graph.
  // If `body` throws, what it recorded until then still runs.
  static void run_fused(const std::function<void()>& body, Origin origin = {});

  // `results` come from the op's shape rule.
  Results call(const Op& op, Inputs inputs, const Attributes& attributes, const Specs& results);
  // Result i is written to input destinations[i], whose shape and dtype it has.
  void call_in_place(const Op& op, Inputs inputs, const Attributes& attributes,
                     std::span<const int> destinations);

  // Marks the end of a training step in profiles, once the work that this thread has asked for has run.
  static void end_step(recorder::StepSource source);
  // It is told of each such end on the same thread, outside any compiled function. Set it before threads run.
  static void set_step_listener(std::function<void(recorder::StepSource)> listener);

  // Throws only on the recording thread; another leaves the failure for it to report.
  void complete() override;

 private:
  // A storage that the trace has met. Values describe it whole, in the shape of its first tensor.
  struct Slot {
    Ref<Storage> storage;
    bool is_promised = false;  // The trace will allocate it.
    ValueId value = -1;        // What it holds after the writes recorded so far, if there were any.
    ValueId original = -1;     // The input that it is, if it existed before.
  };

  friend class TracePool;

  void finish();
  void prepare(Inputs inputs);
  ValueId record_call(const Op& op, Inputs inputs, const Attributes& attributes, size_t results);
  int32_t slot_for(const Ref<Storage>& storage);
  ValueId read(const TensorImpl& tensor);
  ValueId original_of(int32_t slot, const TensorImpl& tensor);
  void write(const TensorImpl& tensor, ValueId value);
  void execute();
  void reset();

  std::mutex mutex_;
  std::atomic<bool> has_work_{false}, is_full_{false};  // Read without the lock.
  Origin origin_;
  Record record_;
  std::vector<Slot> slots_;
  std::vector<std::byte*> addresses_;
  std::vector<uint64_t> op_starts_;  // By a call's first result, while ops are recorded.

  std::exception_ptr unreported_failure_;  // Met by another thread that completed the trace.
};

}  // namespace glassine::graph
