#include "cli/console.h"

#include <cerrno>
#include <cstdio>

#include "base/fail.h"
#include "base/text.h"
#include "profiler/trace/warnings.h"

namespace glassine::cli {

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_system("cannot write to standard output", errno);
  }
}

void tell(std::string_view message) {
  std::string text = "glassine:";
  for (const std::string_view line : split(message, '\n'))
    text += (text.back() == '\n' ? "  " : " ") + printable(line) + '\n';
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void tell_warnings(const profiler::Warnings& warnings) {
  for (const profiler::Warning& warning : warnings.list()) {
    tell(fmt::format("warning: {} ({})\n{}\n{}", warning.code, format_count(warning.count), warning.advice,
                     warning.where));
  }
}

}  // namespace glassine::cli
