// The Profiler as a C++ program sees it. tests/python/test_profiler_*.py read what it records.
#include "glassine/profiler.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "glassine/error.h"
#include "glassine/recorder.h"

namespace glassine::profiler {
namespace {

namespace fs = std::filesystem;

class Cycles : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder_); }

  ProfilerOptions options(std::function<Action(int64_t)> schedule) {
    return {.folder = folder_,
            .contents = {.markers = true},
            .schedule = std::move(schedule),
            .on_trace_ready = [this](Profiler& profiler) { saved_at_.push_back(profiler.step_number()); },
            .on_warning = [this](const std::string& message) { warnings_.push_back(message); }};
  }

  int64_t folders() const { return std::distance(fs::directory_iterator(folder_), {}); }

  std::string folder_ = fs::temp_directory_path() / "glassine-test-XXXXXX";
  std::vector<int64_t> saved_at_;
  std::vector<std::string> warnings_;
};

TEST_F(Cycles, OnlyActiveStepsAreRecorded) {
  Profiler profiler(options(Schedule{.wait = 1, .warmup = 1, .active = 2, .repeat = 2, .skip_first = 1}));
  profiler.start();
  std::string recorded;
  for (int step = 0; step < 11; ++step, profiler.step()) {
    const MarkedRange range("step");
    recorded += glassine_is_recording() != 0 ? 'R' : '.';
  }
  profiler.stop();
  EXPECT_EQ(recorded, "...RR..RR..");
  EXPECT_EQ(saved_at_, (std::vector<int64_t>{5, 9}));
  EXPECT_EQ(folders(), 2);
  EXPECT_TRUE(warnings_.empty());
}

TEST_F(Cycles, AnEmptyLastCycleLeavesNoFolder) {
  Profiler profiler(options(Schedule{}));
  profiler.start();
  for (int step = 0; step < 3; ++step, profiler.step()) glassine_mark("work", nullptr);
  profiler.stop();
  EXPECT_EQ(folders(), 3);
  EXPECT_TRUE(fs::exists(profiler.folder()));
}

TEST_F(Cycles, AScheduleThatBreaksOffIsWarnedOf) {
  const std::vector actions{Action::warmup, Action::none,   Action::record,
                            Action::warmup, Action::record, Action::none};
  Profiler profiler(options([&](int64_t step) { return actions.at(step); }));
  profiler.start();
  for (size_t step = 1; step < actions.size(); ++step) profiler.step();
  profiler.stop();
  EXPECT_EQ(warnings_.size(), 3U);
  EXPECT_TRUE(saved_at_.empty());
  EXPECT_EQ(folders(), 2);
}

TEST_F(Cycles, AHandlerThatThrowsLeavesTheScheduleInStep) {
  ProfilerOptions throwing = options(Schedule{.repeat = 2});
  throwing.on_trace_ready = [](Profiler&) { throw std::runtime_error("the user's"); };
  Profiler profiler(throwing);
  profiler.start();
  EXPECT_THROW(profiler.step(), std::runtime_error);
  EXPECT_EQ(glassine_is_recording(), 1);
  EXPECT_THROW(profiler.step(), std::runtime_error);
  EXPECT_EQ(glassine_is_recording(), 0);
}

TEST_F(Cycles, CancellingDeletesTheCycle) {
  Profiler profiler(options(nullptr));
  profiler.start();
  glassine_mark("work", nullptr);
  profiler.cancel();
  EXPECT_EQ(folders(), 0);
  EXPECT_TRUE(saved_at_.empty());
}

TEST_F(Cycles, BadOptionsAreRefusedAtOnce) {
  EXPECT_THROW(Profiler(options(Schedule{.active = 0})), Error);
  EXPECT_THROW(Profiler({.folder = folder_, .worker = "a/b"}), Error);
  EXPECT_THROW(Profiler({.folder = folder_, .retention = {.storage_limit = 1}}), Error);
  EXPECT_THROW(Profiler({.folder = folder_, .host_sys = {"gpu"}}), Error);
  EXPECT_THROW(Profiler({.folder = "/dev/null/profiles"}), Error);
}

}  // namespace
}  // namespace glassine::profiler
