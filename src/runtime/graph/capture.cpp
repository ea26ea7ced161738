#include "runtime/graph/capture.h"

#include "base/fail.h"
#include "glassine/ops.h"
#include "runtime/graph/sketch.h"
#include "runtime/graph/trace.h"

namespace glassine::graph {
namespace {

constinit std::atomic<uint64_t> epoch{0};

}  // namespace

void outdate_replays() noexcept { epoch.fetch_add(1, std::memory_order_relaxed); }
uint64_t replay_epoch() noexcept { return epoch.load(std::memory_order_relaxed); }

Sketch sketch(std::string_view caller, const std::function<Tensors()>& body) {
  if (Trace::current())
    fail(ErrorKind::state, fmt::format("{}: call it outside any compiled function", caller));
  Capture capture{
      .is_sketch = true,
      .remedy = fmt::format("A file from {} holds one graph: express it in ops, such as `where`", caller)};
  Trace::run_fused(
      [&] {
        for (const Tensor& result : body()) {
          // Shared memory may have strides that no chain of views leads to.
          Trace::current()->add_result(result.impl().storage->is_exposed() ? clone(result) : result);
        }
      },
      nullptr, &capture);
  if (!capture.obstacle.empty()) fail(ErrorKind::state, fmt::format("{}: {}", caller, capture.obstacle));
  return {std::move(capture.record), std::move(capture.inputs)};
}

}  // namespace glassine::graph
