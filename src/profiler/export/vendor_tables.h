// The tables of msprof, torch_npu and MindSpore, with their headers and spellings. Each refers to the trace.
#pragma once

#include <span>

#include "profiler/analysis/step_index.h"
#include "profiler/export/table.h"

namespace glassine::profiler {

Table op_summary_table(const Trace& trace, const StepIndex& steps);
Table kernel_details_table(const Trace& trace, const StepIndex& steps);
Table l2_cache_table(const Trace& trace, const StepIndex& steps);
Table op_statistic_table(const Trace& trace);
Table api_statistic_table(const Trace& trace);
Table operator_details_table(const Trace& trace);
Table step_trace_time_table(const Trace& trace, const StepIndex& steps);
Table operator_memory_table(const Trace& trace);
Table memory_record_table(const Trace& trace);
Table dataset_table(const Trace& trace);

// The tables that only our own captures fill. They are written where they have rows.
struct CaptureTable {
  std::string_view file;
  Table (*make)(const Trace& trace, const StepIndex& steps);
};
std::span<const CaptureTable> capture_tables();

// The vendors' "no id".
constexpr int64_t kNoId = UINT32_MAX;

// What an allocator's samples are listed under.
std::string_view component_of(const Trace& trace, const MemorySample& sample);

}  // namespace glassine::profiler
