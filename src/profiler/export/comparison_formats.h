#pragma once

#include "profiler/diagnosis/comparison.h"
#include "profiler/export/text_buffer.h"

namespace glassine::profiler {

// For a terminal of 80 columns, and for a pull request. Both show the largest changes and sum up the rest.
std::string comparison_text(const Comparison& comparison);
std::string comparison_markdown(const Comparison& comparison);

// Format 1 of `glassine compare --json`. Keys may be added, and never removed or changed.
void write_comparison_json(const Comparison& comparison, TextBuffer& out);

}  // namespace glassine::profiler
