#include "glassine/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace glassine {
namespace {

constexpr int64_t kRedrawMs = 100;
constexpr size_t kNarrowestBar = 5, kWidestBar = 30;

// The coarse clock costs a few nanoseconds and is exact enough to pace drawing.
int64_t now_ms() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * int64_t{1000} + time.tv_nsec / 1'000'000;
}

bool can_draw() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// One less than the terminal has: some terminals wrap as soon as the last column is written.
size_t usable_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

std::string format_seconds(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = static_cast<int64_t>(std::min(seconds + 0.5, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

class Progress::Bar {
 public:
  Bar(std::string label, int64_t total) : label_(std::move(label)), total_(total) { draw(false); }

  void advance(int64_t count) {
    done_ += count;
    if (now_ms() - drawn_ms_ >= kRedrawMs) draw(false);
  }

  void set_note(std::string note) { note_ = std::move(note); }

  void draw(bool last) {
    drawn_ms_ = now_ms();
    const std::string line = fmt::format("\r{}\x1b[K{}", render(last, usable_columns()), last ? "\n" : "");
    std::fwrite(line.data(), 1, line.size(), stderr);
  }

 private:
  std::string render(bool last, size_t columns) const {
    const double fraction =
        total_ == 0 ? 1 : std::clamp(static_cast<double>(done_) / static_cast<double>(total_), 0.0, 1.0);
    const double elapsed = static_cast<double>(drawn_ms_ - started_ms_) / 1000;
    const std::string total = format_count(total_);
    std::string figures = fmt::format("{:>{}}/{}", format_count(done_), total.size(), total);
    if (last) {
      figures += " in " + format_seconds(elapsed);
    } else if (fraction > 0) {
      figures += ", " + format_seconds(elapsed * (1 - fraction) / fraction) + " left";
    }
    if (!note_.empty()) figures += "  " + printable(note_);

    // The bar gives way to the text.
    std::string line = shorten(label_, columns / 2) + ' ';
    const size_t taken = display_width(line) + display_width(figures) + std::string_view("[] ").size();
    if (taken + kNarrowestBar <= columns) {
      const size_t width = std::min(columns - taken, kWidestBar);
      const auto filled = static_cast<size_t>(fraction * static_cast<double>(width));
      line += fmt::format("[{:<{}}] ", std::string(filled, '#'), width);
    }
    return shorten(line + figures, columns);
  }

  std::string label_, note_;
  int64_t total_, done_ = 0;
  int64_t started_ms_ = now_ms(), drawn_ms_ = 0;
};

Progress::Progress(std::string label, int64_t total) {
  if (total < 0)
    fail({.op = "Progress", .arg = "total", .got = std::to_string(total), .wanted = "0 or more"});
  if (can_draw()) bar_ = std::make_unique<Bar>(std::move(label), total);
}

Progress::~Progress() {
  try {
    finish();
  } catch (const std::exception&) {
    std::fputc('\n', stderr);
  }
}

void Progress::advance(int64_t count) {
  if (bar_) bar_->advance(count);
}

void Progress::set_note(std::string note) {
  if (bar_) bar_->set_note(std::move(note));
}

void Progress::finish() {
  if (const std::unique_ptr<Bar> bar = std::move(bar_)) bar->draw(true);
}

}  // namespace glassine
