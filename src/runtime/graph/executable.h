// A program fitted to actual sizes and to the thread count, ready to be replayed by one thread at a time.
#pragma once

#include <memory>
#include <span>
#include <variant>

#include "recorder/recorder.h"
#include "runtime/graph/program.h"
#include "runtime/kernel/launch.h"

namespace glassine::graph {

class Executable {
 public:
  struct Result {
    Layout layout;
    DType dtype;
    int64_t bytes;
  };

  // `graph_number` is what profiles show; 0 stands for eager work.
  Executable(const Program& program, std::span<const int64_t> symbols = {}, uint32_t graph_number = 0);

  // `addresses` holds those of the inputs, then those of the results. Each call leases an arena of its own.
  // Stops at a bad index, and throws. `op_starts` names the record's calls in profiles, by their first
  // result.
  void run(std::span<std::byte* const> addresses, std::span<const uint64_t> op_starts = {}) const;

  const std::vector<Result>& results() const { return results_; }
  size_t launch_count() const { return launches_.size(); }
  int64_t arena_bytes() const { return arena_bytes_; }
  // Whether it is worth letting an interpreter's other threads run meanwhile.
  bool takes_long() const { return takes_long_; }

 private:
  static constexpr int32_t kArena = -1;
  static constexpr int32_t kNothing = -2;

  struct Pointer {
    int32_t base;  // A place in `addresses`, or one of the two above.
    int64_t offset;
  };

  struct Launch {
    std::variant<kernel::Launch, std::unique_ptr<const kernel::Routine>> work;
    std::vector<Pointer> pointers;
    std::optional<IndexCheck> check;
    std::vector<int32_t> calls;
    recorder::KernelSite description;
    mutable recorder::SiteId site = recorder::SiteId::none;  // Looked up when first recorded.
  };

  std::vector<Launch> launches_;
  std::vector<StepMark> marks_;
  std::vector<Result> results_;
  int64_t arena_bytes_ = 0;
  bool takes_long_ = false;
};

}  // namespace glassine::graph
