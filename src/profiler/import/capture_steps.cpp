#include "profiler/import/capture_steps.h"

namespace glassine::profiler {
namespace {

using recorder::format::SiteKind;

constexpr size_t kProfilers = 0, kPrograms = 1, kOptimizers = 2;

}  // namespace

void StepMarks::begin_stretch(bool starts_with_a_step, bool is_whole) {
  stretches_.push_back({starts_with_a_step, is_whole});
}

// Each is kept as the mark of the step that ends.
void StepMarks::add_mark(SiteKind kind, int64_t number, int64_t time_ns) {
  Stretch& stretch = stretches_.back();
  if (kind == SiteKind::profiler_step) return stretch.marks[kProfilers].push_back({number - 1, time_ns});
  stretch.marks[kind == SiteKind::program_step ? kPrograms : kOptimizers].push_back({number, time_ns});
}

void StepMarks::add_work(int64_t start_ns, int64_t end_ns, bool computes) {
  Stretch& stretch = stretches_.back();
  stretch.work.include(start_ns, std::max(end_ns, start_ns + 1));
  stretch.last_start_ns = std::max(stretch.last_start_ns, start_ns);
  if (computes) stretch.first_computing_ns = std::min(stretch.first_computing_ns, start_ns);
}

// A step runs from the mark before it; one whose earlier mark was lost has no known start and is left out.
void StepMarks::add_steps(Stretch& stretch, size_t kind, std::vector<Step>& steps) {
  std::vector<Mark>& marks = stretch.marks[kind];
  if (marks.empty()) return;
  std::ranges::sort(marks, {}, [](Mark mark) { return std::pair(mark.number, mark.time_ns); });
  Mark previous = marks.front();
  const bool has_opening_step =
      kind != kProfilers || (previous.number >= 0 && stretch.first_computing_ns < previous.time_ns);
  if (stretch.starts_with_a_step && (stretch.is_whole || previous.number == 0) && has_opening_step) {
    previous = {previous.number - 1, stretch.work.start_ns};
    for (const std::vector<Mark>& of_a_kind : stretch.marks) {
      for (const Mark mark : of_a_kind) previous.time_ns = std::min(previous.time_ns, mark.time_ns);
    }
  }
  for (Mark mark : marks) {
    // Racing threads can draw their numbers and read the clock in different orders.
    mark.time_ns = std::max(mark.time_ns, previous.time_ns);
    if (mark.number - 1 == previous.number) steps.push_back({mark.number, previous.time_ns, mark.time_ns});
    previous = mark;
  }
  if (kind == kProfilers && stretch.has_end && stretch.last_start_ns >= previous.time_ns)
    steps.push_back({previous.number + 1, previous.time_ns, stretch.work.end_ns});
}

std::vector<Step> StepMarks::steps() {
  std::vector<Step> steps;
  for (const size_t kind : {kProfilers, kPrograms, kOptimizers}) {
    if (std::ranges::all_of(stretches_,
                            [kind](const Stretch& stretch) { return stretch.marks[kind].empty(); }))
      continue;
    for (Stretch& stretch : stretches_) add_steps(stretch, kind, steps);
    break;
  }
  return steps;
}

}  // namespace glassine::profiler
