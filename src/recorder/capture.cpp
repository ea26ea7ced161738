#include "recorder/capture.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/fail.h"
#include "recorder/calibration.h"
#include "recorder/packing.h"

namespace glassine::recorder {
namespace {

constexpr int64_t kRingRetryNs = 100'000'000;

}  // namespace

Capture::Capture(std::string path, const Notes& notes, uint32_t ring_slots, const format::ClockSample& origin,
                 const Sites& sites)
    : sites_(sites),
      ring_slots_(ring_slots),
      packed_(new char[sizeof(format::RingHeader) + format::room_to_pack(ring_slots)]),
      file_(std::move(path), sample_clocks().unix_ns),
      origin_ns_(origin.monotonic_ns) {
  const bool begun = write_notes(notes) && file_.append(format::ChunkType::clock, format::bytes_of(origin)) &&
                     write_clock_sample();
  if (!begun) {
    const int error_number = errno;
    ::unlink(file_.path().c_str());
    fail_system(fmt::format("cannot write '{}'", file_.path()), error_number);
  }
  write_new_sites();
}

void Capture::write_new_sites() noexcept {
  if (sites_written_ == sites_.count()) return;
  try {
    std::vector<std::string> payloads;
    for (uint32_t id = sites_written_ + 1; id <= sites_.count(); ++id)
      payloads.push_back(std::string(format::bytes_of(id)) + sites_.encoded(id));
    if (file_.append_all(format::ChunkType::site, payloads)) sites_written_ = sites_.count();
  } catch (const std::bad_alloc&) {
    return;
  }
}

bool Capture::write_notes(const Notes& notes) noexcept {
  try {
    format::FieldWriter fields;
    for (const auto& [key, value] : notes) {
      fields.text(key);
      fields.text(value);
    }
    return file_.append(format::ChunkType::settings, fields.bytes());
  } catch (const std::bad_alloc&) {
    return false;
  }
}

Mapping Capture::acquire_ring() {
  if (idle_rings_.empty()) {
    if (monotonic_ns() < next_ring_attempt_ns_) return nullptr;
    // Room for every ring, so that giving one back cannot fail.
    idle_rings_.reserve(rings_ + 1);
    Mapping fresh = file_.append_ring(Ring::bytes_for(ring_slots_));
    if (!fresh) {
      next_ring_attempt_ns_ = monotonic_ns() + kRingRetryNs;
      return nullptr;
    }
    ring_in(fresh).header().ring = rings_++;
    idle_rings_.push_back(std::move(fresh));
  }
  Mapping memory = std::move(idle_rings_.back());
  idle_rings_.pop_back();
  ring_in(memory).header().thread_id = ::gettid();
  return memory;
}

void Capture::drain(Ring ring) noexcept {
  if (ring.filled().empty()) return;
  write_new_sites();
  // The rate is as good as the samples are far apart, so a new one pays only when that distance doubles.
  if (monotonic_ns() - sampled_ns_ > sampled_ns_ - origin_ns_) write_clock_sample();
  if (!write_events(ring)) {
    count_dropped(std::ranges::count_if(
        ring.filled(), [](const format::Slot& slot) { return slot.site != format::kArgumentSite; }));
  }
  ring.begin_next_lap();
}

void Capture::release_ring(Mapping memory) noexcept {
  Ring ring = ring_in(memory);
  // On a full disk the events are safest where they are, and the ring is not lent again.
  if (!ring.filled().empty() && !write_events(ring)) return;
  ring.begin_next_lap();
  idle_rings_.push_back(std::move(memory));
}

void Capture::look_for_work(Ring ring) noexcept {
  has_work_ = has_work_ || std::ranges::any_of(ring.filled(), [&](const format::Slot& slot) {
                return sites_.is_work(slot.site);
              });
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

bool Capture::write_events(Ring ring) noexcept {
  look_for_work(ring);
  std::memcpy(packed_.get(), &ring.header(), sizeof(format::RingHeader));
  const std::string_view payload(packed_.get(),
                                 format::pack(ring.filled(), &packed_[sizeof(format::RingHeader)]));
  if (!file_.append(format::ChunkType::packed_events, payload)) return false;
  event_bytes_ += payload.size();
  return true;
}

}  // namespace glassine::recorder
