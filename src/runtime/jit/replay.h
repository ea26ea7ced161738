// Calls that skip the function's body, where an earlier call has shown all that it would do.
#pragma once

#include "runtime/graph/function.h"

namespace glassine::graph {

class Replay;

// Any thread may call it.
class Replays {
 public:
  using Body = std::function<Tensors(const Tensors& arguments)>;

  struct Request {
    const Tensors& arguments;
    // Gives the function, in a form that may be kept for a backward pass.
    std::function<Body()> body;
    int64_t variant = 0;          // Stands for the arguments that are no tensors.
    std::string_view obstacle{};  // Why this call cannot be replayed, if the caller knows of a reason.
    // Called after the body: whatever the caller needs in order to rebuild its result from the tensors.
    std::function<std::shared_ptr<void>()> describe_result{};
  };
  struct Outcome {
    Tensors tensors;
    std::shared_ptr<void> description;
  };

  explicit Replays(JitOptions options);

  Outcome call(const Request& request);
  Function& function() { return function_; }

 private:
  std::shared_ptr<const Replay> find(const std::vector<int64_t>& key, std::string_view& reason_for_none);
  Outcome run_plainly(const Request& request, std::string_view reason);
  // With an empty key, the replay is not kept.
  Outcome capture(const Request& request, std::vector<int64_t> key);

  Function function_;
  std::mutex mutex_;
  uint64_t epoch_ = 0;
  std::vector<std::pair<std::vector<int64_t>, std::shared_ptr<const Replay>>> known_;  // The latest last.
};

}  // namespace glassine::graph
