// The tables of msprof and torch_npu, with their headers and spellings. Each refers to its arguments.
#pragma once

#include <vector>

#include "profiler/analysis/kernels.h"
#include "profiler/export/table.h"

namespace glassine::profiler {

Table op_summary_table(const Trace& trace, const std::vector<Launch>& launches);
Table kernel_details_table(const Trace& trace, const std::vector<Launch>& launches);
Table op_statistic_table(const std::vector<OpTypeTotal>& totals);

}  // namespace glassine::profiler
