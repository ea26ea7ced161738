#include "runtime/jit/replay.h"

#include "glassine/amp.h"
#include "runtime/autograd/engine.h"
#include "runtime/graph/trace.h"
#include "runtime/jit/replayed_call.h"
#include "runtime/ops/observer.h"

namespace glassine::graph {
namespace {

constexpr size_t kMostReplays = 64;

JitOptions as_whole(JitOptions options) {
  options.fullgraph = true;
  return options;
}

std::vector<int64_t> key_of(const Replays::Request& request) {
  const amp::Policy policy = amp::policy();
  std::vector<int64_t> key;
  key.reserve(4 + 8 * request.arguments.size());
  key = {request.variant, is_grad_enabled(), static_cast<int64_t>(policy.mode()),
         static_cast<int64_t>(policy.dtype())};
  for (const std::string& op : policy.ops())
    key.push_back(static_cast<int64_t>(std::hash<std::string>()(op)));
  for (const Tensor& argument : request.arguments) {
    const TensorImpl& tensor = argument.impl();
    key.push_back(argument.ndim() << 16 | static_cast<int64_t>(tensor.dtype) << 2 | tensor.is_number << 1 |
                  static_cast<bool>(tensor.view));
    key.insert(key.end(), tensor.layout.shape.begin(), tensor.layout.shape.end());
    key.insert(key.end(), tensor.layout.strides.begin(), tensor.layout.strides.end());
  }
  return key;
}

std::string_view obstacle_to(const Replays::Request& request) {
  if (Trace::current()) return "it was called in another compiled function, whose graph it joined";
  if (autograd::is_differentiating() ||
      (is_grad_enabled() && std::ranges::any_of(request.arguments, &Tensor::requires_grad)))
    return "it was being differentiated";
  return ops::is_observed() ? "its ops were being dumped or checked" : request.obstacle;
}

}  // namespace

Replays::Replays(JitOptions options) : function_(as_whole(std::move(options))) {}

std::shared_ptr<const Replay> Replays::find(const std::vector<int64_t>& key,
                                            std::string_view& reason_for_none) {
  decltype(known_) outdated;  // Dropped after the lock, since that may need an interpreter's.
  const std::lock_guard guard(mutex_);
  if (const uint64_t now = replay_epoch(); std::exchange(epoch_, now) != now) outdated.swap(known_);
  const auto found =
      std::ranges::find(known_, key, [](const auto& entry) -> const auto& { return entry.first; });
  if (found != known_.end()) return found->second;
  if (!outdated.empty())
    reason_for_none = "a cell's attribute, a hook, a setting, a generator or a `grad` had changed";
  if (!known_.empty()) reason_for_none = "its arguments, the autocast or the gradient mode were new";
  return nullptr;
}

Replays::Outcome Replays::run_plainly(const Request& request, std::string_view reason) {
  function_.note_call(false);
  function_.note_rerun(reason);
  Outcome outcome;
  Trace::run_fused([&] { outcome.tensors = request.body()(request.arguments); }, &function_);
  if (request.describe_result) outcome.description = request.describe_result();
  return outcome;
}

Replays::Outcome Replays::capture(const Request& request, std::vector<int64_t> key) {
  function_.note_call(false);
  const uint64_t epoch = replay_epoch();
  Outcome outcome;
  const auto replay = std::make_shared<Replay>(function_, request, outcome);
  if (!replay->obstacle().empty() || replay_epoch() != epoch) {
    function_.note_rerun(replay_epoch() != epoch
                             ? "it sets a cell's attribute, a hook, a generator's state or a `grad`"
                             : replay->obstacle());
    return outcome;
  }
  std::shared_ptr<const Replay> oldest;
  const std::lock_guard guard(mutex_);
  if (known_.size() == kMostReplays) {
    oldest = std::move(known_.front().second);
    known_.erase(known_.begin());
  }
  if (epoch == epoch_ && !key.empty()) known_.emplace_back(std::move(key), replay);
  return outcome;
}

Replays::Outcome Replays::call(const Request& request) {
  const recorder::Span span(function_.site);
  if (const std::string_view obstacle = obstacle_to(request); !obstacle.empty())
    return run_plainly(request, obstacle);
  std::vector<int64_t> key = key_of(request);
  std::string_view reason;
  const std::shared_ptr<const Replay> replay = find(key, reason);
  if (!replay) {
    if (!reason.empty()) function_.note_rerun(reason);
    return capture(request, std::move(key));
  }
  if (!replay->suits(request.arguments)) {
    function_.note_rerun("it writes to memory that an argument or NumPy shares");
    return capture(request, {});
  }
  function_.note_call(true);
  return replay->run(function_, request);
}

}  // namespace glassine::graph
