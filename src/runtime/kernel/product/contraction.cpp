#include "runtime/kernel/product/contraction.h"

#include <algorithm>

namespace glassine::kernel {

IndexMap& IndexMap::add(int64_t size, int64_t stride) {
  Axis& last = axes_.back();
  if (size == 1) return *this;
  if (last.size == 1 || last.stride == size * stride) {
    last = {last.size * size, stride};
  } else {
    axes_.push_back({size, stride});
  }
  return *this;
}

int64_t IndexMap::period() const {
  int64_t inner = 1;
  for (size_t i = 1; i < axes_.size(); ++i) inner *= axes_[i].size;
  return inner;
}

std::optional<int64_t> IndexMap::stride() const {
  return axes_.size() == 1 ? std::optional(axes_[0].stride) : std::nullopt;
}

int64_t IndexMap::adjacent_run() const {
  const auto* axis = std::ranges::find(axes_, 1, &Axis::stride);
  return axis == axes_.end() ? 1 : axis->size;
}

int64_t IndexMap::at(int64_t index) const {
  int64_t offset = 0;
  for (size_t i = axes_.size(); i-- > 1; index /= axes_[i].size)
    offset += index % axes_[i].size * axes_[i].stride;
  return offset + index * axes_[0].stride;
}

void IndexMap::fill(int64_t first, int64_t count, int64_t* offsets) const {
  const auto [size, stride] = axes_.back();
  for (int64_t place = axes_.size() == 1 ? first : first % size; count > 0; place = 0) {
    const int64_t run = std::min(count, size - place), start = at(first);
#pragma GCC unroll 4
    for (int64_t i = 0; i < run; ++i) offsets[i] = start + i * stride;
    offsets += run;
    first += run;
    count -= run;
  }
}

}  // namespace glassine::kernel
