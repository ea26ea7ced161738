#pragma once

#include "profiler/export/text_buffer.h"

namespace glassine::profiler {

// Passes on the JSON that `write` gives, with a line for each member and element.
void write_indented(TextBuffer& out, const std::function<void(TextBuffer&)>& write);

}  // namespace glassine::profiler
