#include "profiler/trace/trace.h"

#include <algorithm>
#include <numeric>

namespace glassine::profiler {
namespace {

template <class T>
void permute(std::vector<T>& column, const std::vector<size_t>& order) {
  std::vector<T> permuted(column.size());
  for (size_t row = 0; row < order.size(); ++row) permuted[row] = column[order[row]];
  column.swap(permuted);
}

}  // namespace

Strings::Strings() { intern(""); }
Strings::~Strings() = default;
Strings::Strings(Strings&&) noexcept = default;
Strings& Strings::operator=(Strings&&) noexcept = default;

StringId Strings::intern(std::string_view text) {
  if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
  const auto id = static_cast<StringId>(texts_.size());
  ids_.emplace(texts_.emplace_back(text), id);
  return id;
}

void Spans::push_back(const Span& span) {
  start_ns.push_back(span.start_ns);
  duration_ns.push_back(span.duration_ns);
  name.push_back(span.name);
  type.push_back(span.type);
  track.push_back(span.track);
  detail.push_back(span.detail);
  kind.push_back(span.kind);
}

void Spans::sort() {
  std::vector<size_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [this](size_t a, size_t b) {
    if (start_ns[a] != start_ns[b]) return start_ns[a] < start_ns[b];
    return duration_ns[a] != duration_ns[b] ? duration_ns[a] > duration_ns[b] : a < b;
  });
  permute(start_ns, order);
  permute(duration_ns, order);
  permute(name, order);
  permute(type, order);
  permute(track, order);
  permute(detail, order);
  permute(kind, order);
}

}  // namespace glassine::profiler
