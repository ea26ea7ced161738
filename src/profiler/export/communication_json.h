#pragma once

#include "profiler/analysis/communication.h"
#include "profiler/export/text_buffer.h"

namespace glassine::profiler {

// communication.json and communication_matrix.json.
void write_communication(const Communication& communication, TextBuffer& out);
void write_communication_matrix(const Communication& communication, TextBuffer& out);

// One entry of the first.
void write_collective(const Collective& row, const Strings& strings, TextBuffer& out);

// "step50", or "step" without one.
std::string step_label(int64_t step);

// To the four decimals of the vendors' ratios and bandwidths.
double four_decimals(double value);

}  // namespace glassine::profiler
