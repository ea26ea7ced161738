// One HTML file with its script, style and data, which needs no network.
#pragma once

#include "profiler/diagnosis/comparison.h"
#include "profiler/export/text_buffer.h"
#include "profiler/trace/warnings.h"

namespace glassine::profiler {

constexpr std::string_view kReportFile = "report.html";

// The run was digested for the report. `path` is what to call it.
void write_report_page(const Diagnosis& diagnosis, std::string_view path,
                       const std::vector<Warning>& warnings, TextBuffer& out);
void write_comparison_page(const Comparison& comparison, TextBuffer& out);

// Throws if writing `file` would replace anything but such a page.
void check_page_is_ours(const std::string& file);

}  // namespace glassine::profiler
