// One run of an executable: at once on the default stream, and else as a job that keeps its memory alive.
#pragma once

#include "runtime/graph/capture.h"
#include "runtime/graph/graph_cache.h"
#include "runtime/memory/tracker.h"
#include "runtime/stream/current.h"
#include "runtime/tensor/storage.h"

namespace glassine::graph {

class Submission {
 public:
  struct Details {
    std::span<const uint64_t> op_starts{};
    const SourceLines* lines = nullptr;
    std::vector<int64_t>* numbers = nullptr;  // Some addresses point into it, so a job takes it over.
  };

  // `maker` names the work in lists of blocks.
  Submission(Queue* stream, bool communicates, memory::Role role, std::string_view maker)
      : role_(role), maker_(maker) {
    if (stream || memory::Tracker::active() || stream::has_holds.load(std::memory_order_relaxed))
      begin(stream, communicates);
  }

  // The storage's traces must be complete. On the default stream these wait for other streams' work.
  void read(const Ref<Storage>& storage) { use(storage, Use::read); }
  void write(const Ref<Storage>& storage) { use(storage, Use::write); }
  // Follows those: where it will run, which its executable must be meant for.
  Queue* choose_queue() {
    if (job_ && has_exposed_) stay_on_this_thread();
    return queue_;
  }
  // Memory for a result, and the storage that has it or will.
  memory::Block allocate(const Executable::Result& result) const {
    memory::Block block(result.bytes);
    if (memory::Label* label = block.label())
      label->describe(role_, result.dtype, result.layout.shape, maker_);
    return block;
  }
  void fill(const Ref<Storage>& storage, const Executable::Result& result) {
    if (job_) keep_result(storage, result);
  }
  // Both of those.
  Ref<Storage> make_result(const Executable::Result& result) {
    auto storage = Ref<Storage>::make(result.bytes, allocate(result));
    fill(storage, result);
    return storage;
  }

  void run(const SharedRunnable& runnable, std::span<std::byte* const> addresses, const Details& details);

 private:
  class GraphJob;
  struct Deleter {
    void operator()(GraphJob* job) const;
  };

  void begin(Queue* stream, bool communicates);
  void use(const Ref<Storage>& storage, Use access) {
    if (is_tracked_) storage->note_use();
    job_ ? keep(storage, access) : storage->wait_for_streams(access);
  }
  void stay_on_this_thread();
  void keep(const Ref<Storage>& storage, Use access);
  void keep_result(const Ref<Storage>& storage, const Executable::Result& result);

  Queue *stream_ = nullptr, *queue_ = nullptr;
  std::unique_ptr<GraphJob, Deleter> job_;
  memory::Role role_;
  std::string_view maker_;
  bool is_tracked_ = false, has_exposed_ = false;
};

}  // namespace glassine::graph
