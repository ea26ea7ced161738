#include "profiler/import/capture.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/fail.h"
#include "base/files.h"
#include "profiler/import/capture_chunks.h"

namespace glassine::profiler {
namespace {

namespace format = recorder::format;

constexpr WarningKind kUnknownSite{
    "unknown_site", Severity::loss,
    "Events were left out because their description is missing, after a full disk or damage to the file."};
constexpr WarningKind kUnknownKind{
    "unknown_event_kind", Severity::note,
    "Events of a kind that a later release added were left out; upgrade Glassine."};
constexpr WarningKind kOtherSteps{"steps_of_other_processes", Severity::note,
                                  "Several processes marked steps, and those of the one with the most are "
                                  "used; for another, pass its file."};

// Turns ticks into time along the line through the first and last samples. Doubles hold only distances
// from the first, which keeps every nanosecond for weeks.
class Timeline {
 public:
  Timeline(const std::vector<format::ClockSample>& samples, const std::string& path) {
    if (samples.size() >= 2) {
      origin_ = samples.front();
      const format::ClockSample& last = samples.back();
      const uint64_t elapsed_ns = static_cast<uint64_t>(last.monotonic_ns) - origin_.monotonic_ns;
      if (last.ticks > origin_.ticks) {
        ns_per_tick_ = static_cast<double>(elapsed_ns) / static_cast<double>(last.ticks - origin_.ticks);
      }
    }
    if (ns_per_tick_ <= 0 || origin_.unix_ns < 0 || origin_.unix_ns > INT64_MAX - 2 * kLongestNs) {
      fail(ErrorKind::value,
           fmt::format(
               "'{}' is cut off or damaged where its clock is calibrated; copy it again from its source",
               path));
    }
  }

  // Null for a time that only damage explains.
  std::optional<int64_t> unix_ns(uint64_t ticks) const {
    const double since_origin =
        static_cast<double>(static_cast<int64_t>(ticks - origin_.ticks)) * ns_per_tick_;
    if (since_origin < -kLongestNs || since_origin > kLongestNs) return std::nullopt;
    return origin_.unix_ns + static_cast<int64_t>(since_origin);
  }

 private:
  static constexpr int64_t kLongestNs = int64_t{1} << 56;  // Over two years.

  format::ClockSample origin_{};
  double ns_per_tick_ = 0;
};

struct Site {
  format::SiteKind kind;
  Span span;  // Lacks its time and track.
};

struct StepMark {
  int64_t number, time_ns;
};

// A step runs from the mark before it; one whose earlier mark was lost has no known start and is left out.
std::vector<Step> steps_between(std::vector<StepMark>& marks, int64_t first_event_ns) {
  std::ranges::sort(marks, {}, &StepMark::number);
  std::vector<Step> steps;
  StepMark previous{-1, first_event_ns};
  for (StepMark mark : marks) {
    // Racing threads can draw their numbers and read the clock in different orders.
    mark.time_ns = std::max(mark.time_ns, previous.time_ns);
    if (mark.number - 1 == previous.number) steps.push_back({mark.number, previous.time_ns, mark.time_ns});
    previous = mark;
  }
  return steps;
}

class CaptureReader {
 public:
  CaptureReader(const CaptureChunks& chunks, const std::string& path, Trace& trace, Warnings& warnings)
      : path_(path), trace_(trace), warnings_(warnings), timeline_(chunks.clock, path) {
    read_settings(format::FieldReader(chunks.settings));
    for (const std::string_view site : chunks.sites) read_site(format::FieldReader(site));
  }

  void read_events(const CaptureChunks::Events& events) {
    const uint32_t track = track_of(events.thread_id);
    format::FieldReader slots(events.slots);
    while (slots.rest().size() >= sizeof(format::Slot)) {
      const auto event = slots.number<format::Slot>();
      if (event.site == format::kArgumentSite) continue;
      uint64_t value = event.narrow;
      if (event.narrow == format::kOverflow) {
        const auto argument = format::FieldReader(slots).number<format::Slot>();
        const bool present =
            argument.site == format::kArgumentSite && argument.narrow == format::kOverflowKey;
        value = present ? argument.wide : UINT64_MAX;
      }
      add_event(event, value, track);
    }
  }

  void finish() {
    warnings_.raise(kUnknownSite, path_, unknown_sites_);
    warnings_.raise(kUnknownKind, path_, unknown_kinds_);
    warnings_.raise(kDamagedCapture, path_, implausible_);

    std::vector<Step> steps =
        steps_between(program_marks_.empty() ? optimizer_marks_ : program_marks_, first_event_ns_);
    if (!steps.empty() && !trace_.steps.empty()) warnings_.raise(kOtherSteps, path_);
    if (steps.size() > trace_.steps.size()) trace_.steps = std::move(steps);
  }

 private:
  void read_settings(format::FieldReader fields) {
    while (fields.ok() && !fields.rest().empty()) {
      const std::string_view key = fields.text(), value = fields.text();
      if (key == "pid") std::from_chars(value.data(), value.data() + value.size(), process_.process_id);
      if (key != "command") continue;
      process_.process_name = trace_.strings.intern(value);
      if (trace_.command.empty()) trace_.command = value;
    }
  }

  void read_site(format::FieldReader fields) {
    const auto id = fields.number<uint32_t>();
    Site site{.kind = fields.number<format::SiteKind>()};
    if (site.kind == format::SiteKind::kernel || site.kind == format::SiteKind::host) {
      site.span.name = trace_.strings.intern(fields.text());
      site.span.type = trace_.strings.intern(fields.text());
    }
    if (site.kind == format::SiteKind::kernel) {
      site.span.kind = SpanKind::compute;
      site.span.detail = static_cast<uint32_t>(trace_.details.size());
      trace_.details.push_back(read_detail(fields));
    }
    if (fields.ok()) sites_.emplace(id, site);
  }

  KernelDetail read_detail(format::FieldReader& fields) {
    KernelDetail detail;
    const bool matrix = fields.number<format::EngineCode>() == format::EngineCode::matrix;
    detail.core = trace_.strings.intern(matrix ? "AI_CORE" : "AI_VECTOR_CORE");
    if (const auto graph = fields.number<uint32_t>(); graph != 0) detail.graph = graph;
    detail.blocks = fields.number<uint32_t>();
    detail.flops = fields.number<int64_t>();
    detail.bytes = fields.number<int64_t>();
    detail.inputs = read_tensors(fields);
    detail.outputs = read_tensors(fields);
    return detail;
  }

  KernelDetail::Tensors read_tensors(format::FieldReader& fields) {
    std::string shapes, dtypes;
    const auto count = fields.number<uint32_t>();
    for (uint32_t tensor = 0; tensor < count && fields.ok(); ++tensor) {
      const char* separator = tensor == 0 ? "" : ";";
      dtypes.append(separator).append(fields.text());
      shapes.append(separator);
      const auto rank = fields.number<uint32_t>();
      for (uint32_t axis = 0; axis < rank && fields.ok(); ++axis) {
        shapes.append(axis == 0 ? "" : ",").append(std::to_string(fields.number<int64_t>()));
      }
    }
    return {trace_.strings.intern(shapes), trace_.strings.intern(dtypes)};
  }

  uint32_t track_of(uint32_t thread_id) {
    const auto [entry, is_new] = tracks_.try_emplace(thread_id, static_cast<uint32_t>(trace_.tracks.size()));
    if (is_new) trace_.tracks.emplace_back(process_).thread_id = thread_id;
    return entry->second;
  }

  void add_event(const format::Slot& event, uint64_t value, uint32_t track) {
    const auto found = sites_.find(event.site);
    if (found == sites_.end()) {
      ++unknown_sites_;
      return;
    }
    const Site& site = found->second;
    const bool is_span = site.kind == format::SiteKind::kernel || site.kind == format::SiteKind::host;
    std::vector<StepMark>* marks = site.kind == format::SiteKind::program_step     ? &program_marks_
                                   : site.kind == format::SiteKind::optimizer_step ? &optimizer_marks_
                                                                                   : nullptr;
    if (!is_span && marks == nullptr) {
      ++unknown_kinds_;
      return;
    }
    // Both ends are converted, and not the duration, so that rounding cannot break the nesting.
    const std::optional<int64_t> start_ns = timeline_.unix_ns(event.wide);
    const std::optional<int64_t> end_ns = is_span ? timeline_.unix_ns(event.wide + value) : start_ns;
    if (value > INT64_MAX || !start_ns || !end_ns || *end_ns < *start_ns) {
      ++implausible_;
      return;
    }
    ++trace_.events;
    first_event_ns_ = std::min(first_event_ns_, *start_ns);
    if (marks != nullptr) return marks->push_back({static_cast<int64_t>(value), *start_ns});
    Span span = site.span;
    span.start_ns = *start_ns;
    span.duration_ns = *end_ns - *start_ns;
    span.track = track;
    trace_.spans.push_back(span);
  }

  const std::string& path_;
  Trace& trace_;
  Warnings& warnings_;
  Timeline timeline_;
  Track process_;  // What the tracks of this file share.
  std::unordered_map<uint32_t, Site> sites_;
  std::unordered_map<uint32_t, uint32_t> tracks_;  // By thread id.
  std::vector<StepMark> program_marks_, optimizer_marks_;
  int64_t first_event_ns_ = INT64_MAX;
  int64_t unknown_sites_ = 0, unknown_kinds_ = 0, implausible_ = 0;
};

}  // namespace

std::optional<Identity> sniff_capture(std::string_view head) {
  if (!head.starts_with(format::bytes_of(format::kMagic))) return std::nullopt;
  return Identity{.started_ns = format::FieldReader(head).number<format::FileHeader>().started_ns};
}

void read_capture(const std::string& path, Trace& trace, Warnings& warnings) {
  const std::string file = read_file(path);
  const CaptureChunks chunks = split_capture(file, path, warnings);
  CaptureReader reader(chunks, path, trace, warnings);
  for (const CaptureChunks::Events& events : chunks.events) reader.read_events(events);
  reader.finish();
}

}  // namespace glassine::profiler
