// The sites of one process: what its events share.
#pragma once

#include <unordered_map>

#include "profiler/import/capture_settings.h"

namespace glassine::profiler {

struct CaptureSite {
  recorder::format::SiteKind kind;
  // Lacks its time, its track and its place. Of a counter, `category` is the group; of a frame, `name` is its
  // line of a stack.
  Span span;
  StringId unit{};                      // Of a counter.
  recorder::format::MarkerForm form{};  // Of a marker.
  uint32_t caller = 0;                  // Of a frame.
};

class CaptureSites {
 public:
  CaptureSites(Trace& trace, const CaptureSettings& settings) : trace_(trace), roofline_(settings) {}

  void add(std::string_view payload);
  // Null if there is none.
  const CaptureSite* find(uint32_t id) const;

  // The detail of an op with the cell and the stack that its argument `place` names.
  DetailId placed(DetailId detail, uint64_t place);

 private:
  using Fields = recorder::format::FieldReader;

  StringId text(Fields& fields) { return trace_.strings.intern(fields.text()); }
  void read_kernel(Fields& fields, Span& span);
  void read_collective(Fields& fields, Span& span);
  void read_host(Fields& fields, Span& span);
  void read_cell(Fields& fields, Span& span);
  // Returns their dtypes.
  std::string read_tensors(Fields& fields, Detail& detail, Field of_shapes, Field of_dtypes);
  StringId stack_of(uint32_t frame);

  Trace& trace_;
  Roofline roofline_;
  std::unordered_map<uint32_t, CaptureSite> sites_;
  std::map<std::pair<DetailId, uint64_t>, DetailId> placed_;
};

}  // namespace glassine::profiler
