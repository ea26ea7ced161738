#pragma once

#include <string>

#include "profiler/export/table.h"

namespace glassine::profiler {

// Writes times in microseconds and fractions with three decimals, as the Ascend tools do.
void write_csv(const Table& table, const std::string& path);

}  // namespace glassine::profiler
