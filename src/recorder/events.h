// Events that say more than a span does. Nothing here throws or stops the job.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "recorder/format.h"
#include "recorder/recorder.h"

namespace glassine::recorder {

using format::Key;
using Argument = format::Slot;
using Arguments = std::span<const Argument>;

constexpr Argument argument(Key key, uint64_t value) {
  return {value, format::kArgumentSite, static_cast<uint32_t>(key)};
}

// Text as arguments, cut between characters if it is too long.
class TextArguments {
 public:
  static constexpr size_t kMostBytes = 1024;

  explicit TextArguments(std::string_view text) noexcept;
  Arguments get() const noexcept { return {slots_.data(), count_}; }

 private:
  std::array<Argument, kMostBytes / sizeof(uint64_t)> slots_;
  size_t count_ = 0;
};

// Where a thread is in its model. It lives here because this library's thread storage is small enough to be
// reached without a call.
struct Whereabouts {
  uint64_t op = 0, forward = 0;  // Starts of ops, as in `Key::op` and `Key::forward`.
  SiteId cell = SiteId::none;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Whereabouts whereabouts;

// These take a lock, so callers keep the id. Equal descriptions get one id.
SiteId op_site(std::string_view name, const std::vector<TensorInfo>& inputs) noexcept;
SiteId cell_site(std::string_view path, std::string_view class_name) noexcept;
SiteId frame_site(SiteId caller, std::string_view file, uint32_t line, std::string_view function) noexcept;
SiteId counter_site(std::string_view group, std::string_view name, std::string_view unit) noexcept;
SiteId collective_site(std::string_view name, std::string_view group, uint32_t group_size,
                       std::string_view dtype, int64_t elements, int64_t output_elements) noexcept;

// As `finish_span` without arguments, these say whether a capture has the event or has counted it as dropped.
bool finish_span(SiteId site, uint64_t start, Arguments arguments) noexcept;
bool record_span(SiteId site, uint64_t start, uint64_t end, Arguments arguments) noexcept;
bool record_moment(SiteId site, uint64_t value, Arguments arguments) noexcept;

void record_count(SiteId counter, double value) noexcept;

struct MemoryChange {
  const void* address;
  uint64_t bytes, allocated, reserved;  // The last two are the process's totals afterwards.
};
void record_allocation(const MemoryChange& change) noexcept;
void record_release(const MemoryChange& change) noexcept;

// Markers, as glassine/recorder.h describes them.
void mark(std::string_view message, std::string_view domain) noexcept;
uint32_t start_range(std::string_view message, std::string_view domain) noexcept;
void end_range(uint32_t id) noexcept;

// Adds a setting, such as the machine's roofline, to the open capture and every later one.
void note(const std::string& key, const std::string& value) noexcept;

}  // namespace glassine::recorder
