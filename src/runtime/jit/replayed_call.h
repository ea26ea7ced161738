// One captured call: its record, where its inputs come from, and how its results are put together.
#pragma once

#include "runtime/autograd/recompute.h"
#include "runtime/graph/capture.h"
#include "runtime/jit/replay.h"

namespace glassine::graph {

class Replay {
 public:
  // Makes the call, whose outcome is right even where there is an obstacle to replaying it.
  Replay(Function& function, const Replays::Request& request, Replays::Outcome& outcome);

  const std::string& obstacle() const { return capture_.obstacle; }
  // Whether nothing that it writes is also reached another way.
  bool suits(const Tensors& arguments) const;
  Replays::Outcome run(Function& function, const Replays::Request& request) const;

 private:
  static constexpr int32_t kNone = -1;

  struct Input {
    int32_t argument = kNone;  // Otherwise it is the captured tensor, or a number of a draw.
    int64_t offset = 0;        // In bytes from the argument's first element.
    int32_t number = kNone;    // Two for each draw: its seed and its offset.
  };
  struct Result {
    int32_t argument = kNone, output = kNone;  // Otherwise it is `tensor` itself.
    std::vector<View> views;                   // Of the argument.
    Tensor tensor;                             // Of an output, with no storage.
    bool has_history = false;
  };
  // Which of a generator's draws in the call it is.
  struct Draw {
    size_t generator, place;
  };

  int32_t argument_behind(const TensorImpl& tensor) const;
  void place_draws();
  void place_inputs();
  void place_writes(const Tensors& arguments);
  void place_results(const Tensors& results);
  std::vector<int64_t> draw_numbers() const;
  Tensors with_history(Tensors results, const Replays::Request& request, Generator::State random) const;

  Capture capture_;
  std::vector<Input> inputs_;
  std::vector<int32_t> written_arguments_;
  std::vector<const Storage*>
      captured_;  // Sorted: all that it reads or writes, other than through arguments.
  std::vector<std::pair<Generator*, size_t>> generators_;  // With the number of draws from each.
  std::vector<Draw> draws_;
  std::vector<Result> results_;
  autograd::Sources sources_;
  std::shared_ptr<void> description_;
};

}  // namespace glassine::graph
