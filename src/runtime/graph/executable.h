// A program fitted to actual sizes and to the thread count, ready to be replayed by one thread at a time.
#pragma once

#include <memory>
#include <span>
#include <variant>

#include "glassine/error.h"
#include "recorder/recorder.h"
#include "runtime/graph/program.h"
#include "runtime/kernel/launch.h"

namespace glassine::graph {

struct LaunchMode;

// An op met a value that it cannot take.
class FailedCheck : public Error {
 public:
  FailedCheck(const Error& error, int32_t call) : Error(error), call(call) {}
  int32_t call;  // As in Node.
};

class Executable {
 public:
  struct Result {
    Layout layout;
    DType dtype;
    int64_t bytes;
  };

  // `graph_number` is what profiles show; 0 stands for eager work.
  Executable(const Program& program, std::span<const int64_t> symbols = {}, uint32_t graph_number = 0,
             const LaunchMode* mode = nullptr);

  // `addresses` holds those of the inputs, then those of the results. Each call leases an arena of its own.
  // Stops at a bad index, and throws. `op_starts` names the record's calls in profiles, by their first
  // result.
  void run(std::span<std::byte* const> addresses, std::span<const uint64_t> op_starts = {}) const;
  // Tells other ranks, if it has collectives, that those which have not run never will.
  void break_off(const std::exception_ptr& failure) const noexcept;
  // As a part of another launch: in the caller's arena, and unseen by profiles and counters.
  void run_unrecorded(std::span<std::byte* const> addresses, std::byte* arena) const;

  const std::vector<Result>& results() const { return results_; }
  size_t launch_count() const { return launches_.size(); }
  // Of launches that are captured, or run side by side.
  size_t batch_count() const { return batches_.size(); }
  int64_t arena_bytes() const { return arena_bytes_; }
  // Whether it is worth letting an interpreter's other threads run meanwhile.
  bool takes_long() const { return takes_long_; }
  // Whether it is worth stopping halfway, and then leaves its inputs as they were.
  bool is_interruptible() const { return is_interruptible_; }
  bool checks_values() const { return checks_values_; }

 private:
  static constexpr int32_t kArena = -1;
  static constexpr int32_t kNothing = -2;

  struct Pointer {
    int32_t base;  // A place in `addresses`, or one of the two above.
    int64_t offset;
  };

  using Work = std::variant<kernel::Launch, std::unique_ptr<const kernel::Routine>>;

  struct Launch {
    Work work;
    std::vector<Pointer> pointers;
    std::optional<IndexCheck> check;
    std::vector<int32_t> calls;
    recorder::KernelSite description;
    size_t needed_at = 0;  // Of a collective: the launch before which it must have ended.
    mutable recorder::SiteId site = recorder::SiteId::none;  // Looked up when first recorded.
  };

  // The launches from `first` up to `end`.
  struct Batch {
    size_t first, end;
    // Of a captured one: all their operands in a row, valid for `arena`, but for those that `moving` lists.
    mutable std::vector<std::byte*> operands{};
    mutable const std::byte* arena = nullptr;
    std::vector<std::pair<size_t, Pointer>> moving{};
  };

  struct Bases {
    std::span<std::byte* const> addresses;
    std::byte* arena;

    std::byte* resolve(const Pointer& pointer) const;
  };

  static Work bind(const Step& step, std::span<const int64_t> symbols, kernel::KernelBatch* batch);
  void group_launches(const std::vector<int32_t>& waves);
  void capture_launches(const Program& program);

  static void start(const Launch& launch, kernel::Addresses operands);
  static void issue(const Launch& launch, const Bases& bases, std::span<const uint64_t> op_starts);
  void run_side_by_side(const Batch& batch, const Bases& bases, std::span<const uint64_t> op_starts) const;
  void replay(const Batch& batch, const Bases& bases) const;
  static void communicate(const Launch& launch, const Bases& bases, uint64_t op);
  void run_with_collectives(const Bases& bases, std::span<const uint64_t> op_starts, size_t& position) const;

  std::vector<Launch> launches_;
  std::vector<Batch> batches_;
  const LaunchMode* mode_;
  std::vector<StepMark> marks_;
  std::vector<Result> results_;
  int64_t arena_bytes_ = 0;
  bool takes_long_ = false, is_interruptible_ = false, checks_values_ = false, communicates_ = false;
};

}  // namespace glassine::graph
