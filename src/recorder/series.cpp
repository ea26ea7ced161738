#include "recorder/series.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/cpu_count.h"
#include "base/fail.h"
#include "base/files.h"
#include "recorder/calibration.h"
#include "recorder/launcher.h"

namespace glassine::recorder {
namespace {

namespace setting = format::setting;

// Such as "0,1,4". Processes with the same list compete for those CPUs.
std::string allowed_cpus() {
  cpu_set_t mask;
  std::string list;
  if (::sched_getaffinity(0, sizeof(mask), &mask) != 0) return list;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) list.append(list.empty() ? "" : ",").append(std::to_string(cpu));
  }
  return list;
}

constexpr int64_t kFlightRecorderLimit = int64_t{1} << 30;
// A file takes this share of the retention, so that deleting one loses little.
constexpr int64_t kFilesPerLimit = 8, kFilesPerKeptTime = 4;
constexpr int64_t kShortestFileNs = 10'000'000;

std::string command_line() {
  try {
    std::string words = read_file("/proc/self/cmdline", 4096);
    if (words.ends_with('\0')) words.pop_back();
    std::ranges::replace(words, '\0', ' ');
    return words;
  } catch (const Error&) {
    return program_invocation_name;
  }
}

// Process ids repeat across containers, machines and exec.
std::string name_files(Notes& notes) {
  std::string name = fmt::format("capture_{}_{}", ::getpid(), random_letters(8));
  const Launch launch = launch_from_environment();
  for (const auto& [key, number] :
       {std::pair(setting::kRank, launch.rank), {setting::kDevice, launch.device}}) {
    notes.erase(std::string(key));
    if (!number) continue;
    notes.emplace(key, std::to_string(*number));
    name += fmt::format("_{}_{}", key, *number);
  }
  if (launch.world_size) notes[std::string(setting::kWorldSize)] = std::to_string(*launch.world_size);
  return name;
}

}  // namespace

Series::Series(Settings settings)
    : settings_(std::move(settings)),
      after_gap_(settings_.window.first_step > 0 || settings_.window.begin_ns > monotonic_ns()) {
  GLASSINE_ASSERT(settings_.ring_slots >= 2 && settings_.ring_slots <= 1U << 24);
  // Each thread's ring is part of every file, and must leave room for events.
  if (storage_limit() > 0) {
    const int64_t affordable = storage_limit() / 256 / static_cast<int64_t>(sizeof(format::Slot));
    settings_.ring_slots = static_cast<uint32_t>(std::min<int64_t>(settings_.ring_slots, affordable));
  }
}

bool Series::wants(int64_t step) const {
  return !ended_ && step >= settings_.window.first_step && step <= settings_.window.last_step;
}

void Series::open(uint64_t session, const Notes& shared_notes, const format::ClockSample& origin,
                  const Sites& sites) {
  if (name_.empty()) name_ = name_files(settings_.notes);
  const std::string suffix = segments_ == 0 ? "" : fmt::format(".{}", segments_);
  current_ = {.path = fmt::format("{}/{}{}.gsc", settings_.folder, name_, suffix), .session = session};
  capture_.emplace(current_.path, describe(shared_notes), settings_.ring_slots, origin, sites);
  capture_->count_dropped(std::exchange(lost_events_, 0));
  last_header_.reset();
  opened_ns_ = monotonic_ns();
  after_gap_ = false;
  ++segments_;
}

void Series::close() noexcept {
  if (!capture_) return;
  capture_->close();
  outcome_.dropped_events += capture_->file().header().dropped_events;
  outcome_.has_work = outcome_.has_work || capture_->has_work();
  if (!capture_->file().restore_if_deleted()) outcome_.lost_a_file = true;
  current_.bytes = capture_->file().length();
  current_.closed_ns = monotonic_ns();
  last_header_ = capture_->file().take_header();
  capture_.reset();
  try {
    closed_.push_back(std::move(current_));
  } catch (const std::bad_alloc&) {
    return;  // The file then stays for good.
  }
}

void Series::forget_files() {
  capture_.reset();
  last_header_.reset();
  closed_.clear();
  name_.clear();
  segments_ = 0;
  lost_events_ = 0;
  after_gap_ = settings_.window.first_step > 0 || settings_.window.begin_ns > monotonic_ns();
}

int64_t Series::deadline_ns() const {
  const int64_t kept_ns = settings_.retention.keep_last_ns;
  if (kept_ns == 0 || !capture_) return settings_.window.end_ns;
  return std::min(settings_.window.end_ns,
                  opened_ns_ + std::max(kept_ns / kFilesPerKeptTime, kShortestFileNs));
}

bool Series::is_file_full() const {
  return capture_ && storage_limit() > 0 &&
         capture_->event_bytes() >= static_cast<uint64_t>(storage_limit() / kFilesPerLimit);
}

void Series::delete_old_files(const std::function<void(uint64_t session)>& on_deleted) {
  if (storage_limit() == 0 || closed_.empty()) return;
  const int64_t kept_ns = settings_.retention.keep_last_ns;
  // The next file will be about as large as the last, and may be larger.
  uint64_t bytes = std::max<uint64_t>(closed_.back().bytes, storage_limit() / kFilesPerLimit) * 3 / 2;
  for (const ClosedFile& file : closed_) bytes += file.bytes;
  while (!closed_.empty()) {
    const ClosedFile& oldest = closed_.front();
    const bool is_stale = kept_ns > 0 && monotonic_ns() - oldest.closed_ns > kept_ns;
    if (!is_stale && bytes <= static_cast<uint64_t>(storage_limit())) return;
    ::unlink(oldest.path.c_str());
    on_deleted(oldest.session);
    bytes -= oldest.bytes;
    closed_.pop_front();
  }
  last_header_.reset();
}

void Series::count_lost_event() {
  if (last_header_) {
    ++reinterpret_cast<format::FileHeader*>(last_header_.get())->dropped_events;
    ++outcome_.dropped_events;
  } else {
    ++lost_events_;
  }
}

void Series::note(const std::string& key, const std::string& value) {
  settings_.notes[key] = value;
  if (capture_) capture_->write_notes({{key, value}});
}

Outcome Series::outcome() const {
  Outcome outcome = outcome_;
  outcome.dropped_events += lost_events_;
  for (const ClosedFile& file : closed_) outcome.files.push_back(file.path);
  return outcome;
}

Notes Series::describe(const Notes& shared_notes) const {
  Notes notes = settings_.notes;
  notes.insert(shared_notes.begin(), shared_notes.end());
  const auto add = [&](std::string_view key, std::string_view value) { notes[std::string(key)] = value; };
  utsname system{};
  ::uname(&system);
  add("glassine_version", GLASSINE_VERSION);
  add("command", command_line());
  add("pid", std::to_string(::getpid()));
  add("host", system.nodename);
  add("machine", system.machine);
  add("cpus", std::to_string(usable_cpu_count()));
  add("cpu_set", allowed_cpus());
  add("clock", detail::use_counter ? detail::kCounterName : "monotonic");
  add("ring_slots", std::to_string(settings_.ring_slots));
  add(setting::kSeries, name_);
  add(setting::kSegment, std::to_string(segments_));
  add(setting::kLevel, std::array{"none", "0", "1", "2"}.at(static_cast<size_t>(settings_.contents.level)));
  const Feature features = features_of(settings_.contents);
  if (includes(features, Feature::roofline)) add(setting::kMetrics, "1");
  if (!includes(features, Feature::hardware_counters)) notes.erase(std::string(setting::kNoCounters));
  if (after_gap_) add(setting::kAfterGap, "1");
  if (const int64_t kept_ns = settings_.retention.keep_last_ns)
    add(setting::kKeepLast, std::to_string(kept_ns));
  return notes;
}

int64_t Series::storage_limit() const {
  const profiler::Retention& retention = settings_.retention;
  if (retention.storage_limit > 0) return std::max(retention.storage_limit, kSmallestStorageLimit);
  return retention.keep_last_ns > 0 ? kFlightRecorderLimit : 0;
}

}  // namespace glassine::recorder
