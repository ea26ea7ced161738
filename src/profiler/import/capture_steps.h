// From the marks of one recording to its steps.
#pragma once

#include <array>

#include "profiler/trace/trace.h"
#include "recorder/format.h"

namespace glassine::profiler {

class StepMarks {
 public:
  // A stretch is recorded without a break. Call this before adding its events. Unless it `is_whole`, marks
  // may be missing before its first.
  void begin_stretch(bool starts_with_a_step, bool is_whole);
  // The stretch lost its first events, or the process did not see its end.
  void lose_start() { stretches_.back().starts_with_a_step = false; }
  void lose_end() { stretches_.back().has_end = false; }

  void add_mark(recorder::format::SiteKind kind, int64_t number, int64_t time_ns);
  // What a program does. Steps without any are not made up at the ends of a stretch.
  void add_work(int64_t start_ns, int64_t end_ns, bool computes);

  // By the profiler's marks, or else the program's, or else the optimizer's.
  std::vector<Step> steps();

 private:
  struct Mark {
    int64_t number, time_ns;
  };
  struct Stretch {
    bool starts_with_a_step = false, is_whole = true, has_end = true;
    std::array<std::vector<Mark>, 3> marks;  // The best kind first.
    Extent work;
    int64_t first_computing_ns = INT64_MAX, last_start_ns = INT64_MIN;
  };

  static void add_steps(Stretch& stretch, size_t kind, std::vector<Step>& steps);

  std::vector<Stretch> stretches_;
};

}  // namespace glassine::profiler
