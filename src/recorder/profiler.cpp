// Turns a schedule's actions into cycles.
#include "glassine/profiler.h"

#include <cstdio>
#include <exception>
#include <utility>

#include "base/fail.h"
#include "base/permissions.h"
#include "base/text.h"
#include "recorder/cycle.h"
#include "recorder/process.h"

namespace glassine::profiler {
namespace {

bool records(Action action) { return action == Action::record || action == Action::record_and_save; }

}  // namespace

class Profiler::State {
 public:
  State(Profiler& owner, ProfilerOptions options)
      : owner_(owner), options_(std::move(options)), step_(options_.first_step) {
    if (step_ < 0) fail({"profiler", "first_step", std::to_string(step_), "0 or more"});
    if (const auto* schedule = options_.schedule.target<Schedule>()) (*schedule)(step_);
    recorder::check_options(options_);
  }

  bool is_running() const { return running_ && !is_inherited(); }

  void start() {
    if (is_running()) {
      warn("the profiler is running already; start() does nothing until stop()");
      return throw_deferred();
    }
    if (is_inherited()) return;
    if (in_handler_) return warn("start() does nothing inside on_trace_ready; use a schedule that repeats");
    const Action first = action_at(step_);
    running_ = true;
    recorded_since_start_ = false;
    enter(first);
    if (options_.schedule) mark_step();
    throw_deferred();
  }

  void step() {
    if (!is_running()) return;
    if (in_handler_) return warn("step() does nothing inside on_trace_ready; call it after each step");
    const Action next = action_at(step_ + 1);
    // Only now is it known that this program marks its steps.
    if (cycle_ && !options_.schedule && steps_in_cycle_ == 0)
      cycle_->recording().begin_step(step_, began_ticks_);
    ++step_;
    ++steps_in_cycle_;
    mark_step();
    if (action_ == Action::record_and_save) {
      end_cycle(Fate::saved);
    } else if (action_ == Action::record && !records(next)) {
      warn("the schedule went from RECORD to a step that is not recorded; end a cycle with RECORD_AND_SAVE");
      end_cycle(Fate::kept);
    } else if (action_ == Action::warmup && next == Action::none) {
      warn("the schedule went from WARMUP to NONE; follow a warm-up with RECORD");
    }
    if (action_ == Action::record && records(next)) {
      action_ = next;
    } else if (running_) {  // The handler may have stopped it.
      enter(next);
      mark_step();
    }
    throw_deferred();
  }

  void stop(bool cancels) {
    if (!is_running()) return;
    running_ = false;
    action_ = Action::none;
    rehearsal_.reset();
    if (in_handler_) return;
    if (!cancels && !recorded_since_start_) {
      warn(
          fmt::format("the profiler stopped at step {}, before its schedule recorded one; call step() after "
                      "each step, or lower skip_first, wait and warmup",
                      step_));
    }
    end_cycle(cancels ? Fate::erased : Fate::saved);
    throw_deferred();
  }

  void add_metadata_json(const std::string& key, const std::string& json) {
    const std::string name = std::string(recorder::format::setting::kMetadataPrefix) + key;
    options_.settings[name] = json;
    if (cycle_) cycle_->recording().note(name, json);
  }

 private:
  friend class Profiler;
  enum class Fate : uint8_t { saved, kept, erased };

  bool is_inherited() const { return forks_ != recorder::gate.forks; }
  Action action_at(int64_t step) const {
    return options_.schedule ? options_.schedule(step) : Action::record;
  }

  void mark_step() const {
    if (cycle_) cycle_->recording().begin_step(step_);
  }

  void enter(Action action) {
    action_ = action;
    if (action == Action::warmup && !rehearsal_)
      rehearsal_.emplace(recorder::Settings{.contents = options_.contents});
    if (action != Action::warmup) rehearsal_.reset();
    if (!records(action)) return;
    recorded_since_start_ = true;
    try {
      cycle_ = std::make_unique<recorder::Cycle>(options_);
    } catch (const std::exception& error) {
      return warn(fmt::format("{}; the program goes on, and this cycle is not recorded", error.what()));
    }
    if (cycle_->recording().took_over() && !std::exchange(said_who_wins_, true)) {
      warn(
          "another recording, such as `glassine record`, is under way; this profiler takes the events while "
          "it records, and the other goes on afterwards");
    }
    steps_in_cycle_ = 0;
    follows_a_cycle_ = options_.schedule && !folder_.empty();
    began_ticks_ = recorder::now();
  }

  void end_cycle(Fate fate) {
    const std::unique_ptr<recorder::Cycle> cycle = std::move(cycle_);
    if (!cycle) return;
    const recorder::Cycle::Ending ending = cycle->finish();
    if (fate == Fate::erased) return cycle->erase();
    if (!report_faults(ending, cycle->folder())) return;
    const std::string previous = std::exchange(folder_, cycle->folder());
    cycle_is_empty_ = follows_a_cycle_ && steps_in_cycle_ == 0 && !ending.outcome.has_work;
    if (fate == Fate::saved && options_.on_trace_ready) {
      in_handler_ = true;
      defer_errors([&] { options_.on_trace_ready(owner_); });
      in_handler_ = false;
    }
    if (!std::exchange(cycle_is_empty_, false)) return;
    cycle->erase();
    folder_ = previous;
  }

  // False if nothing is left of the capture.
  bool report_faults(const recorder::Cycle::Ending& ending, const std::string& folder) {
    if (ending.outcome.lost_a_file) {
      warn(fmt::format("'{}' vanished while it was recorded and cannot be made again; this cycle is lost",
                       folder));
      return false;
    }
    const std::string command = "glassine analyze --in-place " + shell_quoted(folder);
    if (ending.folder_had_vanished) {
      warn(fmt::format("'{}' vanished while it was recorded, and has been made again; `{}` analyses it",
                       folder, command));
    }
    if (ending.outcome.dropped_events > 0) {
      warn(fmt::format("{} events could not be written to '{}'; free disk space, and `{}` analyses the rest",
                       format_count(static_cast<int64_t>(ending.outcome.dropped_events)), folder, command));
    }
    return true;
  }

  void warn(const std::string& message) {
    if (options_.on_warning) {
      defer_errors([&] { options_.on_warning(message); });
    } else {
      std::fprintf(stderr, "glassine: warning: %s\n", message.c_str());
    }
  }

  // What a callback throws waits for the end of the transition, so that the profiler stays in step.
  template <class Call>
  void defer_errors(const Call& call) {
    try {
      call();
    } catch (const std::exception&) {
      if (!deferred_) deferred_ = std::current_exception();
    }
  }

  void throw_deferred() {
    if (deferred_) std::rethrow_exception(std::exchange(deferred_, nullptr));
  }

  Profiler& owner_;
  ProfilerOptions options_;
  const uint32_t forks_ = recorder::gate.forks;
  int64_t step_, steps_in_cycle_ = 0;
  Action action_ = Action::none;
  std::optional<recorder::Recording> rehearsal_;
  std::unique_ptr<recorder::Cycle> cycle_;
  uint64_t began_ticks_ = 0;
  std::string folder_;
  std::exception_ptr deferred_;
  bool running_ = false, in_handler_ = false, recorded_since_start_ = false, said_who_wins_ = false;
  bool follows_a_cycle_ = false, cycle_is_empty_ = false;
};

Profiler::Profiler(ProfilerOptions options) : state_(std::make_unique<State>(*this, std::move(options))) {}

Profiler::~Profiler() {
  try {
    stop();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "glassine: warning: %s\n", error.what());
  }
}

void Profiler::start() { state_->start(); }
void Profiler::step() { state_->step(); }
void Profiler::stop() { state_->stop(false); }
void Profiler::cancel() { state_->stop(true); }

void Profiler::add_metadata_json(const std::string& key, const std::string& json) {
  state_->add_metadata_json(key, json);
}

bool Profiler::is_running() const { return state_->is_running(); }
int64_t Profiler::step_number() const { return state_->step_; }
Action Profiler::action() const { return state_->action_; }
const std::string& Profiler::folder() const { return state_->folder_; }
bool Profiler::cycle_is_empty() const { return state_->cycle_is_empty_; }

}  // namespace glassine::profiler
