#include "base/fail.h"

#include <system_error>

namespace glassine {

void fail(const BadArgument& bad) {
  fail(bad.kind, fmt::format("{}: argument '{}': got {}, wanted {}", bad.op, bad.arg, bad.got, bad.wanted));
}

void fail(ErrorKind kind, const std::string& message) { throw Error(kind, message); }

void fail_system(const std::string& what, int error_number) {
  fail(ErrorKind::io, fmt::format("{}: {}", what, std::generic_category().message(error_number)));
}

void fail_invariant(const char* condition, const char* file, int line) {
  fail(ErrorKind::state,
       fmt::format("internal error at {}:{}: {} does not hold; please report this", file, line, condition));
}

}  // namespace glassine
