#include "profiler/trace/warnings.h"

#include <algorithm>

namespace glassine::profiler {

void Warnings::raise(const WarningKind& kind, std::string_view where, int64_t count) {
  if (count <= 0) return;
  if (const auto known = std::ranges::find(list_, kind.code, &Warning::code); known != list_.end()) {
    known->count += std::min(count, INT64_MAX - known->count);
    return;
  }
  list_.insert(std::ranges::upper_bound(list_, kind.severity, {}, &Warning::severity),
               {kind, count, std::string(where)});
}

}  // namespace glassine::profiler
