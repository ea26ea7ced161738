#include "profiler/diagnosis/operator_kinds.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profiler/analysis/kernel_names.h"

namespace glassine::profiler {
namespace {

// "gelu" for "aten::gelu_backward", "GeluGrad" and "gelu.3".
std::string stem_of(std::string_view name) {
  std::string stem = lower_case(after_last(name, "::"));
  stem.erase(std::min(stem.find('.'), stem.size()));
  std::erase(stem, '_');
  for (const std::string_view ending : {"v2", "v3", "backward", "grad"}) {
    if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
  }
  return stem;
}

bool is_library(std::string_view frame) {
  return contains_any(frame, {"site-packages/", "dist-packages/", "/lib/python"}) ||
         starts_with_any(frame,
                         {"torch/", "torch_npu/", "torchvision/", "transformers/", "jax/", "mindspore/",
                          "glassine_hook", "contextlib.py", "runpy.py", "threading.py"}) ||
         contains(frame, "/host/hook/");
}

// Is shown frames from the innermost outwards.
class LineFinder {
 public:
  // Returns whether the search is over.
  bool see(std::string_view frame) {
    if (!contains(frame, ".py") || frame.starts_with("<built-in")) return false;
    const bool is_users = !is_library(frame);
    if (is_users || line_.empty()) line_ = trim(frame);
    return is_users;
  }

  std::string_view line() const { return line_; }

 private:
  std::string_view line_;
};

}  // namespace

std::string_view family_of(std::string_view name) {
  const std::string lower = lower_case(name), stem = stem_of(name);
  if (contains_any(lower, {"attention", "attn", "flash", "fmha", "sdpa"})) return "attention";
  if (contains_any(lower, {"convolution", "conv1d", "conv2d", "conv3d", "cudnn_conv", "scudnn", "dgrad",
                           "wgrad", "fprop"}) ||
      stem == "conv")
    return "convolution";
  if (contains_any(lower, {"matmul", "gemm", "gemv", "nvjet", "cijk_"}) ||
      is_any_of(stem, {"mm", "addmm", "bmm", "baddbmm", "linear", "dense", "dot", "dotgeneral", "einsum",
                       "mv", "addmv"}))
    return "matmul";
  if (contains_any(stem, {"batchnorm", "layernorm", "groupnorm", "rmsnorm", "instancenorm", "bntraining"}))
    return "normalisation";
  if (contains_any(stem, {"softmax", "crossentropy", "loss"})) return "softmax and loss";
  if (contains(stem, "pool")) return "pooling";
  if (contains_any(stem, {"adam", "sgd", "foreach", "momentum", "rmsprop"})) return "optimizer";
  if (contains_any(stem, {"embedding", "gather", "scatter", "index"})) return "indexing";
  if (is_any_of(stem, {"add",      "sub",     "rsub",    "subtract",   "mul",      "muls",     "adds",
                       "multiply", "div",     "realdiv", "divide",     "neg",      "negative", "pow",
                       "square",   "sqrt",    "rsqrt",   "reciprocal", "exp",      "log",      "abs",
                       "sin",      "cos",     "erf",     "tanh",       "sigmoid",  "relu",     "threshold",
                       "gelu",     "silu",    "swish",   "leakyrelu",  "hardtanh", "clamp",    "clampmin",
                       "maximum",  "minimum", "where",   "maskedfill", "lerp",     "addcmul",  "addcdiv",
                       "cast",     "dropout"}) ||
      contains(lower, "elementwise"))
    return "elementwise";
  if (is_any_of(stem, {"sum", "mean", "max", "min", "amax", "argmax", "norm", "var", "std"}) ||
      stem.starts_with("reduce"))
    return "reduction";
  if (is_any_of(stem, {"copy", "tocopy", "to", "contiguous", "clone", "cat", "concat", "stack", "transpose",
                       "transdata", "tensormove"}))
    return "data movement";
  return "";
}

std::string_view operator_of(const Trace& trace, Row kernel) {
  const Spans& spans = trace.spans;
  if (spans.role[kernel] != Role::device) return trace.name_of(kernel);
  if (const Row op = spans.op[kernel]; op != kNoRow && spans.role[op] == Role::op) return trace.name_of(op);
  for (const Field field : {Field::op_type, Field::hlo_op}) {
    if (const std::string_view given = trace.field(kernel, field); !given.empty()) return given;
  }
  return base_name(trace.name_of(kernel));
}

std::string_view source_at(const Trace& trace, uint32_t track, int64_t time_ns) {
  constexpr Row kMostSearched = 20'000;
  const Spans& spans = trace.spans;
  auto row = static_cast<Row>(std::ranges::upper_bound(spans.start_ns, time_ns) - spans.start_ns.begin());
  for (const Row last = row - std::min(row, kMostSearched); row > last;) {
    --row;
    // Ascend's API calls are on another track than their thread's frames.
    if (spans.role[row] != Role::frame ||
        trace.tracks[spans.track[row]].thread_id != trace.tracks[track].thread_id)
      continue;
    LineFinder finder;
    for (; row != kNoRow; row = spans.parent[row]) {
      if (spans.end_ns(row) > time_ns && finder.see(trace.name_of(row))) break;
    }
    return finder.line();
  }
  return "";
}

std::string_view source_of(const Trace& trace, Row span) {
  if (span == kNoRow) return "";
  const Spans& spans = trace.spans;
  if (const std::string_view line = trace.field(span, Field::source); !line.empty()) return line;
  if (spans.role[span] == Role::device) span = spans.op[span] != kNoRow ? spans.op[span] : spans.cause[span];
  if (span == kNoRow) return "";
  constexpr int kMostLevels = 32;
  Row op = span;
  for (int level = 0; level < kMostLevels && op != kNoRow; ++level, op = spans.op[op]) {
    LineFinder finder;
    for (const std::string_view frame : split(trace.field(op, Field::stack), ';')) {
      if (finder.see(frame)) break;
    }
    if (!finder.line().empty()) return finder.line();
  }
  return source_at(trace, spans.track[span], spans.start_ns[span]);
}

}  // namespace glassine::profiler
