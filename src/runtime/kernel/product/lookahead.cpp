#include "runtime/kernel/product/lookahead.h"

#include <algorithm>
#include <bit>

#include "runtime/kernel/product/blocking.h"

namespace glassine::kernel {
namespace {

std::vector<int64_t> lines_along(const IndexMap& index, int64_t count, int64_t element_bytes) {
  std::vector<int64_t> lines(std::min(count, index.size()));
  index.fill(0, std::ssize(lines), lines.data());
  for (int64_t& line : lines) line = line * element_bytes / kLineBytes * kLineBytes;
  if (!std::ranges::is_sorted(lines)) std::ranges::sort(lines);
  lines.erase(std::ranges::unique(lines).begin(), lines.end());
  return lines;
}

}  // namespace

LineList::LineList(const IndexMap& rows, int64_t row_count, const IndexMap& columns, int64_t column_count,
                   int64_t element_bytes)
    : element_bytes_(element_bytes) {
  std::vector<int64_t> outer = lines_along(rows, row_count, element_bytes);
  std::vector<int64_t> inner = lines_along(columns, column_count, element_bytes);
  if (inner.back() > outer.back()) outer.swap(inner);
  if (outer[0] + inner[0] < 0 || outer.back() + inner.back() > INT32_MAX) return;
  lines_.reserve(outer.size() * inner.size());
  for (const int64_t row : outer) {
    for (const int64_t line : inner) lines_.push_back(static_cast<int32_t>(row + line));
  }
}

Lookahead LineList::from(const void* array, int64_t offset) const {
  return {std::bit_cast<uintptr_t>(array) + offset * element_bytes_, lines_.data(),
          lines_.data() + lines_.size()};
}

}  // namespace glassine::kernel
