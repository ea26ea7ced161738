#pragma once

#include "profiler/diagnosis/diagnosis.h"
#include "profiler/export/text_buffer.h"
#include "profiler/trace/warnings.h"

namespace glassine::profiler {

// The JSON that web/data.d.ts describes.
void write_report_data(const Diagnosis& diagnosis, std::string_view path,
                       const std::vector<Warning>& warnings, TextBuffer& out);

}  // namespace glassine::profiler
