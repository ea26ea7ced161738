#include "runtime/memory/regions.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "recorder/recorder.h"

namespace glassine::memory {
namespace {

constexpr size_t kHolesAlwaysKept = size_t{64} << 20;

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

size_t gap_to(const std::byte* address, size_t alignment) {
  return -std::bit_cast<uintptr_t>(address) % alignment;
}

size_t whole_pages(size_t bytes) { return bytes + -bytes % page_size(); }

std::byte* map_region(size_t bytes) {
  static const recorder::SiteId site = recorder::host_site("api", "allocate_from_system");
  const recorder::Span span(site, recorder::Feature::internals);
  const size_t slack = bytes >= 2 * kHugePage ? kHugePage : 0;
  void* mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapping);
  if (slack == 0) return start;
  const size_t gap = gap_to(start, kHugePage);
  if (gap != 0) munmap(start, gap);
  munmap(start + gap + bytes, slack - gap);
  madvise(start + gap, bytes, MADV_HUGEPAGE);
  return start + gap;
}

}  // namespace

void Regions::add_hole(std::byte* data, size_t bytes) {
  if (bytes == 0) return;
  holes_.emplace(data, bytes);
  holes_by_size_.emplace(bytes, data);
  in_holes_ += bytes;
}

void Regions::remove_hole(Ranges::iterator hole) {
  holes_by_size_.erase({hole->second, hole->first});
  in_holes_ -= hole->second;
  holes_.erase(hole);
}

std::byte* Regions::grow(size_t bytes, size_t room) {
  const size_t needed = whole_pages(bytes);
  if (needed > room) return nullptr;
  // Unasked, a large block gets a region of just its size: a huge page behind its end would be wasted.
  const size_t wished = next_ ? next_ : bytes < kHugePage / 2 ? kHugePage : 0;
  size_t size = std::clamp(whole_pages(wished), needed, room - room % page_size());
  std::byte* data = map_region(size);
  if (!data && size > needed) data = map_region(size = needed);
  if (!data) return nullptr;
  next_ = step_;
  mapped_.emplace(data, size);
  reserved_ += size;
  add_hole(data, size);
  return data;
}

std::byte* Regions::take(size_t bytes, size_t room) {
  const auto fit = holes_by_size_.lower_bound({bytes, nullptr});
  // Sizes that keep growing would otherwise leave a trail of holes.
  if (fit == holes_by_size_.end() && in_holes_ > std::max(kHolesAlwaysKept, reserved_ - in_holes_)) {
    const size_t before = reserved_;
    trim();
    return grow(bytes, room + (before - reserved_)) ? take(bytes, 0) : nullptr;
  }
  std::byte* data = fit != holes_by_size_.end() ? fit->second : grow(bytes, room);
  if (!data) return nullptr;
  const auto hole = holes_.find(data);
  const size_t rest = hole->second - bytes;
  remove_hole(hole);
  add_hole(data + bytes, rest);
  return data;
}

void Regions::give(std::byte* data, size_t bytes) {
  if (const auto after = holes_.find(data + bytes);
      after != holes_.end() && !mapped_.contains(after->first)) {
    bytes += after->second;
    remove_hole(after);
  }
  if (auto before = holes_.lower_bound(data); before != holes_.begin() && !mapped_.contains(data)) {
    if (--before; before->first + before->second == data) {
      data = before->first;
      bytes += before->second;
      remove_hole(before);
    }
  }
  add_hole(data, bytes);
}

void Regions::trim() {
  for (const auto& [start, size] : Ranges(holes_)) {
    // Each cut costs one of the process's limited mappings, so small holes inside a region stay.
    constexpr size_t kLeastCut = size_t{64} << 10;
    const auto region = std::prev(mapped_.upper_bound(start));
    const auto [region_start, region_size] = *region;
    if (size < kLeastCut && size != region_size) continue;
    std::byte* first = start + gap_to(start, page_size());
    std::byte* end = start + size - std::bit_cast<uintptr_t>(start + size) % page_size();
    if (end <= first || munmap(first, end - first) != 0) continue;
    reserved_ -= end - first;
    mapped_.erase(region);
    if (first != region_start) mapped_.emplace(region_start, first - region_start);
    if (end != region_start + region_size) mapped_.emplace(end, region_start + region_size - end);
    remove_hole(holes_.find(start));
    add_hole(start, first - start);
    add_hole(end, start + size - end);
  }
}

bool Regions::prefault(size_t bytes, size_t room) {
  std::byte* data = grow(bytes, room);
  for (size_t at = 0; data && at < bytes; at += page_size()) data[at] = {};
  return data != nullptr;
}

}  // namespace glassine::memory
