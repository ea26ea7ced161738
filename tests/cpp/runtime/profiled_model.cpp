// The manual's C++ profiler around a small model, for tests/python/test_profiler_attribution.py.
#include "glassine/analysis.h"
#include "glassine/glassine.h"

int main() {
  namespace gs = glassine;
  namespace gp = glassine::profiler;
  const auto inner = std::make_shared<gs::nn::SequentialCell>();
  inner->append(std::make_shared<gs::nn::ReLU>());
  inner->append(std::make_shared<gs::nn::Dense>(8, 2, false));
  const gs::nn::SequentialCell net{std::make_shared<gs::nn::Dense>(4, 8, false), inner};
  const gs::Tensor input = gs::ones({3, 4});

  gp::Profiler profiler({.folder = "profiles",
                         .contents = {.level = gp::Level::level1},
                         .schedule = gp::Schedule{.wait = 1, .warmup = 1, .active = 3, .repeat = 1},
                         .on_trace_ready = [](gp::Profiler& p) { gp::analyse(p.folder()); }});
  profiler.start();
  for (int step = 0; step < 10; ++step, profiler.step()) net(input);
}
