// Lazy recording: ops are noted instead of run, and run together when a result is needed.
#pragma once

#include <functional>
#include <mutex>

#include "runtime/graph/capture.h"
#include "runtime/graph/generalise.h"
#include "runtime/graph/graph_cache.h"
#include "runtime/ops/op.h"

namespace glassine::graph {

// Why pending ops must run before the function ends.
enum class Cause : uint8_t { value_read, shared_write, profiler };

// One thread records into it, and any thread that needs one of its tensors may complete it. No exposed
// storage may be given to it, since that could change before the graph runs.
class Trace final : public PendingWork {
 public:
  // The trace that this thread is recording, if any.
  static Trace* current();
  // What this thread's call is being captured into, if anything.
  static Capture* capture();
  // Whether this thread is in a compiled function whose graph may serve other sizes.
  static bool generalises();

  // Records the ops of `body` and runs them as one graph, compiled as `function` says if there is one. Inside
  // another such call they join its graph, and no capture is allowed. If `body` throws, what it recorded
  // until then still runs.
  static void run_fused(const std::function<void()>& body, Function* function = nullptr,
                        Capture* capture = nullptr);

  // `results` come from the op's shape rule.
  Results call(const Op& op, Inputs inputs, const Attributes& attributes, const Specs& results);
  // Result i is written to input destinations[i], whose shape and dtype it has.
  void call_in_place(const Op& op, Inputs inputs, const Attributes& attributes,
                     std::span<const int> destinations);
  // Makes it an output of a sketch.
  void add_result(const Tensor& tensor);

  // Marks the end of a training step in profiles, once the work that this thread has asked for has run.
  static void end_step(recorder::StepSource source);

  // Runs what is pending. It throws only on the recording thread, where it is a graph break; another thread
  // leaves the failure for that one to report.
  void complete() override;
  // A graph break, on the recording thread. It is an error where the graph must stay whole.
  void break_for(Cause cause);
  // Comes before any read of a tensor's value, which a capture would freeze.
  static void note_read(const TensorImpl& tensor);
  // Ends this thread's graph here by our own choice, which is no break. A capture goes on.
  static void cut();
  // The same for a destructor: a failure is thrown at the end of the compiled call.
  static void cut_quietly() noexcept;
  // This thread has another current stream. A capture stays on the one where it began.
  static void follow_stream() noexcept;

  bool must_stay_whole() const { return whole_ != nullptr || capture_ != nullptr; }
  bool is_sketch() const { return capture_ && capture_->is_sketch; }
  // Whether this call of a compiled function has had a block, after which its graphs are small.
  bool has_blocks() const { return has_blocks_; }
  void note_block() { has_blocks_ = true; }
  // Says which sizes will vary in this thread's present or next call of a compiled function.
  static void declare(std::span<const DeclaredAxes> arguments);
  // Drops those that no call has taken up.
  static void forget_declared();

 private:
  // A storage that the trace has met. Values describe it whole, in the shape of its first tensor.
  struct Slot {
    Ref<Storage> storage;
    bool is_promised = false;  // The trace will allocate it.
    ValueId value = -1;        // What it holds after the writes recorded so far, if there were any.
    ValueId original = -1;     // The input that it is, if it existed before.
  };

  friend class TracePool;
  friend class PhaseScope;

  void join(const std::function<void()>& body, const Function* function);
  void finish();
  void prepare(Inputs inputs);
  const std::string* line_to_note(const Op& op) const;
  ValueId record_call(const Op& op, Inputs inputs, const Attributes& attributes, size_t results);
  int32_t slot_for(const TensorImpl& tensor);
  ValueId add_input(const TensorImpl& tensor, const Layout& layout, int32_t slot, bool is_part);
  ValueId read(const TensorImpl& tensor);
  ValueId original_of(int32_t slot, const TensorImpl& tensor);
  void write(const TensorImpl& tensor, ValueId value);
  [[noreturn]] void refuse_break(Cause cause) const;
  void run_pending(bool ends_call);
  void execute(bool ends_call);
  void abandon_sketch();
  void reset();

  std::mutex mutex_;
  std::atomic<bool> has_work_{false}, is_full_{false};  // Read without the lock.
  Origin origin_;
  Queue* stream_ = nullptr;
  Record record_;
  std::vector<Slot> slots_;
  std::vector<std::byte*> addresses_;
  std::vector<uint64_t> op_starts_;  // By a call's first result, while ops are recorded.
  SourceLines lines_;
  Foresight foresight_;
  Capture* capture_ = nullptr;
  const Function* whole_ = nullptr;  // The innermost function in the call that allows no break.
  Phase phase_ = Phase::forward;
  std::atomic<bool> begins_phase_{false};  // The record does not say so yet.
  bool has_backward_ = false, has_blocks_ = false;

  std::exception_ptr unreported_failure_;  // Met by another thread that completed the trace.
};

// Says what this thread's ops are for, in a scope.
class PhaseScope {
 public:
  explicit PhaseScope(Phase phase);
  ~PhaseScope();
  PhaseScope(const PhaseScope&) = delete;
  PhaseScope& operator=(const PhaseScope&) = delete;

 private:
  Trace* trace_;
  Phase outer_ = Phase::forward;
};

}  // namespace glassine::graph
