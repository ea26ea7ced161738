#pragma once

#include <algorithm>
#include <vector>

namespace glassine::profiler {

// 0 for no values.
inline double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 == 1 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

// The median of sorted values, at least two, without the one at `index`.
inline double median_of_others(const std::vector<double>& sorted, size_t index) {
  const auto other = [&](size_t place) { return sorted[place < index ? place : place + 1]; };
  const size_t count = sorted.size() - 1;
  return (other((count - 1) / 2) + other(count / 2)) / 2;
}

// Keeps the `count` items of greatest weight, the greatest first.
template <class Item, class Weight>
void keep_largest(std::vector<Item>& items, size_t count, Weight weight) {
  const auto last = items.begin() + static_cast<ptrdiff_t>(std::min(count, items.size()));
  std::partial_sort(items.begin(), last, items.end(),
                    [&](const Item& a, const Item& b) { return weight(a) > weight(b); });
  items.erase(last, items.end());
}

}  // namespace glassine::profiler
