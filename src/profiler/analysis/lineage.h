#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// Leads from any span back to the Python that caused it. Work of the backward pass leads to the frames of its
// forward operator.
class Lineage {
 public:
  explicit Lineage(const Trace& trace);

  // These give kNoRow where there is none.
  Row forward(Row span) const { return forward_[owner(span)]; }
  Row frame(Row span) const;
  Row module(Row span) const;

  std::string_view module_name(Row span) const;
  // The innermost line of Python source, from the frames or else from an operator's stack.
  std::string_view source(Row span) const;

 private:
  // The host span whose Python a task's is.
  Row owner(Row span) const;

  const Trace& trace_;
  FlatVector<Row> forward_, frame_;
  FlatVector<Row> module_, source_;  // Of frames.
};

// From each operator to each kernel that computes it, in order of the kernels.
std::vector<Link> kernel_links(const Trace& trace);

}  // namespace glassine::profiler
