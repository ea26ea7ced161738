// Records known events, for the tests of the command. Each argument is one action, done in order:
//   train=N   N steps of three kernels inside a "jit" span, the first of which compiles
//   name=TEXT one kernel of that name
//   mark      the program's own end of a step
//   kill      ends the process with SIGKILL
#include <csignal>
#include <cstdlib>
#include <string>

#include "glassine/recorder.h"
#include "recorder/recorder.h"

namespace {

using glassine::recorder::Span;
namespace recorder = glassine::recorder;

void train(int steps) {
  const recorder::SiteId jit = recorder::host_site("jit", "train_step");
  const recorder::SiteId dense =
      recorder::kernel_site({.name = "dense+relu",
                             .type = "matmul",
                             .engine = recorder::Engine::matrix,
                             .graph = 1,
                             .threads = 2,
                             .inputs = {{{64, 784}, "float32"}, {{128, 784}, "bfloat16"}},
                             .outputs = {{{64, 128}, "float32"}},
                             .flops = 12'845'056,
                             .bytes = 434'176});
  const recorder::SiteId sum = recorder::kernel_site({.name = "sum",
                                                      .type = "sum",
                                                      .inputs = {{{64}, "int64"}},
                                                      .outputs = {{{}, "int64"}},
                                                      .flops = 64,
                                                      .bytes = 520});
  for (int step = 0; step < steps; ++step) {
    const Span call(jit);
    if (step == 0) {
      const Span graph(recorder::host_site("compile", "graph"));
      const Span kernel(recorder::host_site("compile", "kernel"));
    }
    for (const recorder::SiteId site : {dense, dense, sum}) const Span launch(site);
    recorder::end_step(recorder::StepSource::optimizer);
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string action = argv[i], value = action.substr(action.find('=') + 1);
    if (action.starts_with("train=")) {
      train(std::stoi(value));
    } else if (action.starts_with("name=")) {
      const Span launch(recorder::kernel_site({.name = value, .type = value}));
    } else if (action == "mark") {
      glassine_end_step();
    } else if (action == "kill") {
      std::raise(SIGKILL);
    } else {
      return 99;
    }
  }
}
