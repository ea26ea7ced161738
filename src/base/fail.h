// Raises errors in the project's one shape.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "glassine/error.h"

namespace glassine {

// Reads as "matmul: argument 'other': got [48, 10], wanted 64 rows".
struct BadArgument {
  std::string_view op;
  std::string_view arg;
  std::string got;
  std::string wanted;
  ErrorKind kind = ErrorKind::value;
};

[[noreturn, gnu::cold]] void fail(const BadArgument& bad);
[[noreturn, gnu::cold]] void fail(ErrorKind kind, const std::string& message);

// Appends the system's words for `error_number` to `what`.
[[noreturn, gnu::cold]] void fail_system(const std::string& what, int error_number);

[[noreturn, gnu::cold]] void fail_invariant(const char* condition, const char* file, int line);

// Guards our own invariants. It throws, so that even a bug of ours leaves the interpreter running.
#define GLASSINE_ASSERT(condition) \
  ((condition) ? void() : ::glassine::fail_invariant(#condition, __FILE_NAME__, __LINE__))

}  // namespace glassine
