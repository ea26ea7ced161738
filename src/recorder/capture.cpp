#include "recorder/capture.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/fail.h"
#include "base/files.h"
#include "recorder/calibration.h"

namespace glassine::recorder {
namespace {

constexpr int64_t kRingRetryNs = 100'000'000;

int64_t monotonic_ns() noexcept { return static_cast<int64_t>(detail::monotonic_ns()); }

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

std::string encode_settings(const Settings& settings) {
  utsname system{};
  ::uname(&system);
  format::FieldWriter fields;
  const auto add = [&](std::string_view key, std::string_view value) {
    fields.text(key);
    fields.text(value);
  };
  add("glassine_version", GLASSINE_VERSION);
  add("command", command_line());
  add("pid", std::to_string(::getpid()));
  add("host", system.nodename);
  add("machine", system.machine);
  add("clock", detail::use_counter ? detail::kCounterName : "monotonic");
  add("ring_slots", std::to_string(settings.ring_slots));
  return fields.bytes();
}

}  // namespace

Capture::Capture(const Settings& settings, const format::ClockSample& origin, const Sites& sites)
    : sites_(sites),
      ring_slots_(settings.ring_slots),
      // Process ids repeat across containers, machines and exec.
      file_(fmt::format("{}/capture_{}_{}.gsc", settings.folder, ::getpid(), random_letters(8)),
            origin.unix_ns),
      origin_ns_(origin.monotonic_ns) {
  const bool begun = file_.append(format::ChunkType::settings, encode_settings(settings)) &&
                     file_.append(format::ChunkType::clock, format::bytes_of(origin)) && write_clock_sample();
  if (!begun) {
    const int error_number = errno;
    fail_system(fmt::format("cannot write a capture in '{}'", settings.folder), error_number);
  }
  write_new_sites();
}

void Capture::write_new_sites() noexcept {
  try {
    for (; sites_written_ < sites_.count(); ++sites_written_) {
      const uint32_t id = sites_written_ + 1;
      if (!file_.append(format::ChunkType::site, std::string(format::bytes_of(id)) + sites_.encoded(id)))
        return;
    }
  } catch (const std::bad_alloc&) {
    return;
  }
}

Ring Capture::acquire_ring() {
  if (idle_rings_.empty()) {
    if (monotonic_ns() < next_ring_attempt_ns_) return {};
    // Room for every ring, so that giving one back cannot fail.
    idle_rings_.reserve(ring_memory_.size() + 1);
    Mapping memory = file_.append_ring(Ring::bytes_for(ring_slots_));
    if (!memory) {
      next_ring_attempt_ns_ = monotonic_ns() + kRingRetryNs;
      return {};
    }
    const Ring fresh(memory.get(), ring_slots_);
    fresh.header().ring = static_cast<uint32_t>(ring_memory_.size());
    ring_memory_.push_back(std::move(memory));
    idle_rings_.push_back(fresh);
  }
  const Ring ring = idle_rings_.back();
  idle_rings_.pop_back();
  ring.header().thread_id = ::gettid();
  return ring;
}

void Capture::drain(Ring ring) noexcept {
  if (ring.filled().empty()) return;
  write_new_sites();
  // The rate is as good as the samples are far apart, so a new one pays only when that distance doubles.
  if (monotonic_ns() - sampled_ns_ > sampled_ns_ - origin_ns_) write_clock_sample();
  if (!file_.append(format::ChunkType::events, ring.bytes())) {
    count_dropped(std::ranges::count_if(
        ring.filled(), [](const format::Slot& slot) { return slot.site != format::kArgumentSite; }));
  }
  ring.begin_next_lap();
}

void Capture::release_ring(Ring ring) noexcept {
  // On a full disk the events are safest where they are, and the ring is not lent again.
  if (!ring.filled().empty() && !file_.append(format::ChunkType::events, ring.bytes())) return;
  ring.begin_next_lap();
  idle_rings_.push_back(ring);
}

void Capture::close() noexcept {
  write_new_sites();
  write_clock_sample();
  file_.header().closed = 1;
}

bool Capture::write_clock_sample() noexcept {
  const format::ClockSample sample = sample_clocks();
  sampled_ns_ = sample.monotonic_ns;
  return file_.append(format::ChunkType::clock, format::bytes_of(sample));
}

}  // namespace glassine::recorder
