// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

namespace glassine::profiler {
class Warnings;
}

namespace glassine::cli {

// Throws if the result cannot be written.
void print_result(std::string_view text);

// Prints "glassine: " and the message, with its further lines indented.
void tell(std::string_view message);

void tell_warnings(const profiler::Warnings& warnings);

}  // namespace glassine::cli
