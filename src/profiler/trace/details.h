// What a file says about a span besides its name and time. Many spans share one detail.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "profiler/trace/strings.h"

namespace glassine::profiler {

// Every value is text. Tensors are separated by ';' and sizes by ',': "64,784;128".
enum class Field : uint8_t {
  // Kernels, in Ascend's terms.
  op_type,
  core,
  task_type,
  model,
  task,
  state,
  blocks,
  mix_blocks,
  hf32,
  context,
  // Kernels and operators.
  input_shapes,
  input_dtypes,
  input_formats,
  output_shapes,
  output_dtypes,
  output_formats,
  constants,  // Of a convolution or an attention: the values of the inputs that are no tensors.
  flops,
  bytes,
  grid,
  block,
  stack,
  node,  // In the framework's graph.
  hlo_op,
  step,
  level,  // Of an API call.
  // Of our own captures.
  cell,        // Its path.
  source,      // A kernel's line of Python.
  ops,         // The names of those that a kernel computes, separated by ';'.
  forward_op,  // The name of the op that backward work differentiates.
  reason,      // Of a compilation.
  domain,      // Of a marker.
  roofline,    // The ns that a kernel takes at this machine's limit.
  bound,       // Which limit that is: "compute" or "memory".
  // Collectives and their tasks.
  collective,
  group,
  group_size,
  elements,
  output_elements,
  dtype,
  transport,
  link,
  source_rank,
  target_rank,
  // From here on, no argument of a trace event gives them.
  metrics,  // The values under `Trace::metric_names`, each ending in a tab.
};
constexpr size_t kKeyedFieldCount = static_cast<size_t>(Field::metrics), kFieldCount = kKeyedFieldCount + 1;

// A summary reads the fields that say what a span is and that findings need.
inline bool is_in_summary(Field field) {
  switch (field) {
    case Field::model:
    case Field::task:
    case Field::context:
    case Field::grid:
    case Field::block:
    case Field::node:
    case Field::metrics:
      return false;
    default:
      return true;
  }
}

enum class DetailId : uint32_t { none = 0 };

class Detail {
 public:
  // An empty value changes nothing.
  void set(Field field, StringId value) {
    if (value == StringId::empty) return;
    values_[static_cast<size_t>(field)] = value;
    present_ |= uint64_t{1} << static_cast<size_t>(field);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (uint64_t rest = present_; rest != 0; rest &= rest - 1) {
      const int index = std::countr_zero(rest);
      visit(static_cast<Field>(index), values_[index]);
    }
  }

 private:
  uint64_t present_ = 0;
  std::array<StringId, kFieldCount> values_;
};

// Holds each distinct detail once, as a list of the fields that it has.
class Details {
 public:
  DetailId intern(const Detail& detail);
  Detail operator[](DetailId id) const;
  StringId get(DetailId id, Field field) const;

 private:
  Strings packed_;
};

}  // namespace glassine::profiler
