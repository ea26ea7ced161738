#include "runtime/memory/labels.h"

#include "base/fail.h"
#include "base/text.h"
#include "runtime/graph/function.h"
#include "runtime/memory/pool.h"
#include "runtime/memory/tracker.h"
#include "runtime/tensor/layout.h"

namespace glassine::memory {
namespace {

// Finding the user's line takes up to a microsecond.
constexpr size_t kLeastWithLine = size_t{1} << 20;
constexpr size_t kMostListed = 10;

constinit Label* newest_label = nullptr;  // The list is guarded by `totals.lock`.

std::string to_text(const Purpose& purpose) {
  if (purpose.role == Role::workspace) return "the workspace of a running kernel or graph";
  return fmt::format("{} {}{}{}{}{}", name(purpose.dtype), to_string(purpose.shape),
                     purpose.maker.empty() ? "" : " from ", purpose.maker, purpose.line ? " at " : "",
                     purpose.line ? *purpose.line : "");
}

}  // namespace

constinit size_t least_labelled_bytes = size_t{64} << 10;

Label* Label::open(const std::byte* data, size_t bytes, bool is_plugged) {
  auto* label = new Label;
  label->bytes_ = bytes;
  if (Tracker* tracker = Tracker::active()) label->row_ = tracker->open(data, bytes, is_plugged);
  const std::lock_guard guard(totals.lock);
  label->next_ = std::exchange(newest_label, label);
  if (label->next_) label->next_->previous_ = label;
  return label;
}

void Label::close(Label* label) noexcept {
  if (label->row_ >= 0) Tracker::active()->close(label->row_);
  std::unique_lock guard(totals.lock);
  (label->previous_ ? label->previous_->next_ : newest_label) = label->next_;
  if (label->next_) label->next_->previous_ = label->previous_;
  guard.unlock();
  label->release();
}

void Label::describe(Role role, DType dtype, const Shape& shape, std::string_view maker) {
  Purpose purpose{role, dtype, shape, std::string(maker),
                  bytes_ >= kLeastWithLine || row_ >= 0 ? graph::find_caller_line() : nullptr};
  if (row_ >= 0) Tracker::active()->describe(row_, purpose);
  const std::lock_guard guard(totals.lock);
  purpose_ = std::move(purpose);
}

void Label::note_use() const {
  if (row_ >= 0) Tracker::active()->note_use(row_);
}

std::string list_largest_blocks(size_t allocated) {
  std::vector<std::pair<size_t, Purpose>> blocks;
  std::unique_lock guard(totals.lock);
  for (const Label* label = newest_label; label != nullptr; label = label->next_)
    blocks.emplace_back(label->bytes_, label->purpose_);
  guard.unlock();

  // Alike ones share a line, so that a leak of many shows as plainly as one giant.
  struct Line {
    size_t bytes = 0, count = 0;
  };
  std::map<std::string, Line> by_text;
  for (const auto& [bytes, purpose] : blocks) {
    Line& line = by_text[to_text(purpose)];
    line = {line.bytes + bytes, line.count + 1};
  }
  std::vector<std::pair<std::string, Line>> lines(by_text.begin(), by_text.end());
  std::ranges::sort(lines, std::greater(), [](const auto& entry) { return entry.second.bytes; });
  if (lines.size() > kMostListed) lines.resize(kMostListed);
  if (lines.empty()) return {};

  std::string text = "\nThe largest live tensors:";
  const auto add = [&](size_t bytes, const std::string& what) {
    text += fmt::format("\n  {:>9}  {}", format_bytes(static_cast<int64_t>(bytes)), what);
  };
  for (const auto& [what, line] : lines) {
    add(line.bytes, line.count > 1 ? fmt::format("{} x {}", line.count, what) : what);
    allocated -= std::min(allocated, line.bytes);
  }
  if (allocated != 0) add(allocated, "all others");
  return text;
}

}  // namespace glassine::memory
