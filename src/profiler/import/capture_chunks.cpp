#include "profiler/import/capture_chunks.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "recorder/packing.h"

namespace glassine::profiler {
namespace {

namespace format = recorder::format;

constexpr WarningKind kTruncated{
    "truncated", Severity::loss,
    "A capture is cut short and its later events are missing; copy it again from its source."};
constexpr WarningKind kDropped{
    "dropped_events", Severity::loss,
    "The recorder dropped events that it could not write; free disk space or raise the file size limit."};
constexpr WarningKind kIncomplete{"incomplete", Severity::loss,
                                  "A process is still running, or ended by a signal, exec or _exit; the "
                                  "spans that it had finished are here."};

format::FileHeader read_header(std::string_view file, const std::string& path) {
  format::FieldReader fields(file);
  const auto header = fields.number<format::FileHeader>();
  if (!fields.ok()) {
    fail(ErrorKind::value,
         fmt::format("'{}' is cut off within its header; copy it again from its source", path));
  }
  const auto is_known = [](uint32_t version) { return version >= 1 && version <= format::kVersion; };
  if (is_known(header.version)) return header;
  if (is_known(__builtin_bswap32(header.version))) {
    fail(ErrorKind::value,
         fmt::format("'{}' comes from a machine of the other byte order; read it on one", path));
  }
  fail(ErrorKind::value,
       fmt::format("'{}' has capture format {}, and this release reads up to {}; upgrade Glassine", path,
                   header.version, format::kVersion));
}

void add_settings(std::string_view payload, CaptureSettings& settings) {
  for (format::FieldReader fields(payload); fields.ok() && !fields.rest().empty();) {
    const std::string_view key = fields.text(), value = fields.text();
    if (fields.ok()) settings[key] = value;
  }
}

class Splitter {
 public:
  Splitter(std::string_view file, const std::string& path, Warnings& warnings)
      : file_(file), path_(path), warnings_(warnings), header_(read_header(file, path)) {}

  CaptureChunks split() && {
    warnings_.raise(kDropped, path_, static_cast<int64_t>(header_.dropped_events));
    if (header_.closed == 0) warnings_.raise(kIncomplete, path_);
    if (file_.size() < header_.length) warnings_.raise(kTruncated, at(file_.size()));
    chunks_.is_closed = header_.closed != 0;
    chunks_.is_whole = header_.dropped_events == 0;

    bool lost_track = false;
    for (size_t offset = sizeof header_; offset + sizeof(format::ChunkHeader) <= file_.size();) {
      format::FieldReader fields(file_.substr(offset));
      const auto chunk = fields.number<format::ChunkHeader>();
      if (chunk.header_checksum == format::checksum_of(chunk)) {
        lost_track = false;
        take_chunk(chunk, fields.rest().substr(0, chunk.size), offset);
        offset += sizeof chunk + format::padded(chunk.size);
      } else {
        if (!lost_track) report_damage(offset);
        lost_track = true;
        offset += format::kAlignment;
      }
    }
    for (const std::string_view ring : rings_) take_events(without_stale_slots(ring));
    return std::move(chunks_);
  }

 private:
  std::string at(size_t offset) const { return fmt::format("{} at byte {}", path_, offset); }

  // Beyond the header's length lies at most an append that never finished; its events are still in a ring.
  bool was_finished(size_t offset) const { return offset < header_.length; }

  void report_damage(size_t offset) {
    if (!was_finished(offset)) return;
    warnings_.raise(kDamagedCapture, at(offset));
    chunks_.is_whole = false;
  }

  void take_chunk(const format::ChunkHeader& chunk, std::string_view payload, size_t offset) {
    if (chunk.type == format::ChunkType::ring) {
      const uint64_t filled = format::FieldReader(payload).number<format::RingHeader>().filled();
      if (sizeof(format::RingHeader) + filled * sizeof(format::Slot) > chunk.size)
        return report_damage(offset);
      rings_.push_back(payload);
    } else if (payload.size() < chunk.size) {
      if (was_finished(offset)) take_any_events(chunk.type, payload);
    } else if (checksum(payload) != chunk.payload_checksum) {
      report_damage(offset);
    } else {
      take_sound_payload(chunk.type, payload);
    }
  }

  // Types that a later release added are passed over.
  void take_sound_payload(format::ChunkType type, std::string_view payload) {
    if (type == format::ChunkType::settings) add_settings(payload, chunks_.settings);
    if (type == format::ChunkType::site) chunks_.sites.push_back(payload);
    take_any_events(type, payload);
    if (type == format::ChunkType::clock && payload.size() >= sizeof(format::ClockSample)) {
      chunks_.clock.push_back(format::FieldReader(payload).number<format::ClockSample>());
    }
  }

  void take_any_events(format::ChunkType type, std::string_view payload) {
    if (type == format::ChunkType::events) take_events(payload);
    if (type != format::ChunkType::packed_events) return;
    format::FieldReader fields(payload);
    const auto ring = fields.number<format::RingHeader>();
    std::string& slots =
        *chunks_.unpacked.emplace_back(std::make_shared<std::string>(format::bytes_of(ring)));
    format::unpack(fields.rest(), ring.filled(), slots);
    take_events(slots);
  }

  // A process killed between appending a ring and emptying it leaves the same lap in both places.
  void take_events(std::string_view payload) {
    format::FieldReader fields(payload);
    const auto ring = fields.number<format::RingHeader>();
    if (ring.filled() == 0) return;
    LastLap& last = last_laps_[ring.ring];
    if (ring.lap() <= last.number) return;
    last = {ring.lap(), payload};
    chunks_.events.push_back({ring.thread_id, fields.rest().substr(0, ring.filled() * sizeof(format::Slot))});
  }

  // A ring has no checksum, and a damaged count would bring back what its last lap left in the slots.
  std::string_view without_stale_slots(std::string_view payload) {
    const auto ring = format::FieldReader(payload).number<format::RingHeader>();
    const LastLap& last = last_laps_[ring.ring];
    if (ring.lap() <= last.number) return payload;
    const size_t end =
        std::min({sizeof ring + ring.filled() * sizeof(format::Slot), payload.size(), last.payload.size()});
    for (size_t offset = sizeof ring; offset + sizeof(format::Slot) <= end; offset += sizeof(format::Slot)) {
      const std::string_view slot = payload.substr(offset, sizeof(format::Slot));
      const bool is_event = format::FieldReader(slot).number<format::Slot>().site != format::kArgumentSite;
      if (!is_event || slot != last.payload.substr(offset, slot.size())) continue;
      report_damage(payload.data() - file_.data());
      return payload.substr(0, offset);
    }
    return payload;
  }

  struct LastLap {
    int64_t number = -1;
    std::string_view payload;
  };

  std::string_view file_;
  const std::string& path_;
  Warnings& warnings_;
  format::FileHeader header_;
  CaptureChunks chunks_;
  std::vector<std::string_view> rings_;
  std::unordered_map<uint32_t, LastLap> last_laps_;  // By ring.
};

}  // namespace

CaptureChunks split_capture(std::string_view file, const std::string& path, Warnings& warnings) {
  return Splitter(file, path, warnings).split();
}

CaptureSettings opening_settings(std::string_view head) {
  CaptureSettings settings;
  for (size_t offset = sizeof(format::FileHeader); offset + sizeof(format::ChunkHeader) <= head.size();) {
    format::FieldReader fields(head.substr(offset));
    const auto chunk = fields.number<format::ChunkHeader>();
    if (chunk.header_checksum != format::checksum_of(chunk)) break;
    const std::string_view payload = fields.rest().substr(0, chunk.size);
    if (chunk.type == format::ChunkType::settings &&
        (payload.size() < chunk.size || checksum(payload) == chunk.payload_checksum))
      add_settings(payload, settings);
    offset += sizeof chunk + format::padded(chunk.size);
  }
  return settings;
}

}  // namespace glassine::profiler
