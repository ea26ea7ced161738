#include "profiler/import/capture_events.h"

#include <bit>
#include <cmath>

#include "base/fail.h"
#include "base/numbers.h"
#include "profiler/import/capture_ranges.h"
#include "profiler/import/capture_sites.h"
#include "profiler/import/capture_steps.h"
#include "profiler/trace/field_keys.h"

namespace glassine::profiler {
namespace {

namespace format = recorder::format;
using format::Key;
using format::SiteKind;
using Files = std::span<const CaptureFile* const>;

constexpr WarningKind kUnknownSite{
    "unknown_site", Severity::loss,
    "Events were left out because their description is missing, after a full disk or damage to the file."};
constexpr WarningKind kUnknownKind{
    "unknown_event_kind", Severity::note,
    "Events of a kind that a later release added were left out; upgrade Glassine."};
constexpr WarningKind kUnfinished{
    "unfinished_collective", Severity::note,
    "The recording ends inside a collective. If the job hung there, look for the ranks that lack this note."};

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
    if (ns_per_tick_ <= 0 || origin_.unix_ns < 0 || origin_.unix_ns > kLatestNs - kFarthestNs) {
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
    if (since_origin < -kFarthestNs || since_origin > kFarthestNs) return std::nullopt;
    return origin_.unix_ns + static_cast<int64_t>(since_origin);
  }

 private:
  static constexpr int64_t kFarthestNs = int64_t{1} << 56;  // Over two years.

  format::ClockSample origin_{};
  double ns_per_tick_ = 0;
};

// An event's slot and those of its arguments.
struct Event {
  format::Slot slot;
  std::string_view arguments;

  template <class Visit>
  void for_each(Key key, Visit visit) const {
    for (format::FieldReader rest(arguments); !rest.rest().empty();) {
      if (const auto argument = rest.number<format::Slot>(); argument.narrow == static_cast<uint32_t>(key))
        visit(argument.wide);
    }
  }

  std::optional<uint64_t> argument(Key key) const {
    std::optional<uint64_t> found;
    for_each(key, [&](uint64_t value) { found = value; });
    return found;
  }

  int64_t amount(Key key) const { return static_cast<int64_t>(argument(key).value_or(kUnknown)); }

  // Its duration, number or size.
  uint64_t value() const {
    return slot.narrow != format::kOverflow ? slot.narrow
                                            : argument(Key{format::kOverflowKey}).value_or(UINT64_MAX);
  }

  std::string text() const {
    std::string joined;
    for_each(Key::text, [&](uint64_t bytes) { joined += format::bytes_of(bytes); });
    joined.erase(joined.find_last_not_of('\0') + 1);
    return joined;
  }
};

template <class Visit>
void for_each_event(std::string_view slots, Visit visit) {
  constexpr size_t kSize = sizeof(format::Slot);
  const auto slot_at = [&](size_t offset) {
    return format::FieldReader(slots.substr(offset)).number<format::Slot>();
  };
  for (size_t offset = 0; offset + kSize <= slots.size();) {
    const format::Slot slot = slot_at(offset);
    const size_t first = offset + kSize;
    offset = first;
    while (offset + kSize <= slots.size() && slot_at(offset).site == format::kArgumentSite) offset += kSize;
    if (slot.site != format::kArgumentSite) visit(Event{slot, slots.substr(first, offset - first)});
  }
}

bool is_span(SiteKind kind) {
  return kind == SiteKind::kernel || kind == SiteKind::host || kind == SiteKind::op ||
         kind == SiteKind::cell || kind == SiteKind::collective;
}

bool is_known(const CaptureSite& site) {
  return site.kind >= SiteKind::kernel && site.kind <= SiteKind::collective && site.kind != SiteKind::frame &&
         site.form <= format::MarkerForm::range_end;
}

// One line through all the files keeps the times of neighbouring segments in order.
std::vector<format::ClockSample> clock_of(Files files) {
  std::vector<format::ClockSample> samples;
  for (const CaptureFile* file : files) std::ranges::copy(file->chunks.clock, std::back_inserter(samples));
  return samples;
}

CaptureSettings settings_of(Files files) {
  CaptureSettings settings;
  for (const CaptureFile* file : files) {
    for (const auto& [key, value] : file->chunks.settings) settings[key] = value;
  }
  return settings;
}

class SeriesReader {
 public:
  SeriesReader(Files files, Reading& reading)
      : files_(files),
        reading_(reading),
        trace_(reading.trace),
        timeline_(clock_of(files), files.front()->path),
        settings_(settings_of(files)),
        sites_(trace_, settings_) {}

  std::vector<Step> read() {
    adopt_settings(settings_, trace_, reading_.warnings);
    for (const CaptureFile* file : files_) {
      for (const std::string_view site : file->chunks.sites) sites_.add(site);
    }
    find_first_moment();
    for (size_t index = 0; index < files_.size(); ++index) read_file(index);
    reading_.warnings.raise(kUnpaired, files_.back()->path,
                            ranges_.add_spans(trace_.spans, first_ns_, last_ns_));
    add_unfinished();
    link_to_ops();
    return marks_.steps();
  }

 private:
  // An op by its start in ticks, and a span that names it so.
  struct OpStart {
    uint64_t ticks;
    Row span;

    auto operator<=>(const OpStart&) const = default;
  };
  struct Skipped {
    int64_t unknown_sites = 0, unknown_kinds = 0, implausible = 0;
  };

  // Both ends are converted, and not the duration, so that rounding cannot break the nesting.
  std::optional<Extent> time_of(const Event& event, const CaptureSite& site) const {
    const std::optional<int64_t> start_ns = timeline_.unix_ns(event.slot.wide);
    const std::optional<int64_t> end_ns =
        is_span(site.kind) ? timeline_.unix_ns(event.slot.wide + event.value()) : start_ns;
    if (event.value() >= INT64_MAX || !start_ns || !end_ns || *end_ns < *start_ns) return std::nullopt;
    return Extent{*start_ns, *end_ns};
  }

  void find_first_moment() {
    const int64_t kept_ns = parse_integer(text_setting(settings_, format::setting::kKeepLast)).value_or(0);
    if (kept_ns <= 0) return;
    Extent all;
    for (const CaptureFile* file : files_) {
      for (const CaptureChunks::Events& events : file->chunks.events) {
        for_each_event(events.slots, [&](const Event& event) {
          const CaptureSite* site = sites_.find(event.slot.site);
          if (const auto time = site != nullptr ? time_of(event, *site) : std::nullopt)
            all.include(time->start_ns, time->end_ns);
        });
      }
    }
    if (all.duration_ns() > kept_ns) first_ns_ = all.end_ns - kept_ns;
  }

  void read_file(size_t index) {
    const CaptureFile& file = *files_[index];
    const bool is_next = file.segment == (index == 0 ? 0 : files_[index - 1]->segment + 1);
    const bool follows_gap =
        !is_next || text_setting(file.chunks.settings, format::setting::kAfterGap) == "1";
    if (index > 0 && !is_next) marks_.lose_end();
    if (index == 0 || follows_gap) marks_.begin_stretch(!follows_gap, file.chunks.is_whole);
    if (!file.chunks.is_closed && index + 1 == files_.size()) marks_.lose_end();

    place_ = reading_.add_file(file.path);
    for (const CaptureChunks::Events& events : file.chunks.events) {
      const uint32_t track = track_of(events.thread_id);
      for_each_event(events.slots, [&](const Event& event) { add_event(event, track); });
      reading_.options.advance(0);
    }
    const Skipped skipped = std::exchange(skipped_, {});
    reading_.warnings.raise(kUnknownSite, file.path, skipped.unknown_sites);
    reading_.warnings.raise(kUnknownKind, file.path, skipped.unknown_kinds);
    reading_.warnings.raise(kDamagedCapture, file.path, skipped.implausible);
  }

  uint32_t track_of(uint32_t thread_id) {
    const auto [entry, is_new] = tracks_.try_emplace(thread_id, static_cast<uint32_t>(trace_.tracks.size()));
    if (is_new) {
      trace_.tracks.push_back({.process_id = id_setting(settings_, "pid").value_or(0),
                               .thread_id = thread_id,
                               .device = id_setting(settings_, format::setting::kDevice).value_or(0),
                               .stream = entry->second,
                               .process_name = reading_.intern(text_setting(settings_, "command"))});
    }
    return entry->second;
  }

  void add_event(const Event& event, uint32_t track) {
    const CaptureSite* site = sites_.find(event.slot.site);
    const std::optional<Extent> time =
        site != nullptr && is_known(*site) ? time_of(event, *site) : std::nullopt;
    if (!time) {
      ++(site == nullptr    ? skipped_.unknown_sites
         : !is_known(*site) ? skipped_.unknown_kinds
                            : skipped_.implausible);
      return;
    }
    Span span = site->span;
    span.start_ns = time->start_ns;
    span.duration_ns = time->duration_ns();
    span.track = track;
    span.place = place_;
    last_ns_ = std::max(last_ns_, time->end_ns);
    if (site->kind == SiteKind::marker) {
      const std::string message = event.text();
      const bool is_end = site->form == format::MarkerForm::range_end;
      span.name = reading_.intern(is_end && message.empty() ? "end of a range" : message);
      if (site->form != format::MarkerForm::mark) ranges_.add(span, event.value(), !is_end);
    }
    if (span.start_ns < first_ns_) return marks_.lose_start();
    ++trace_.events;
    add_kept_event(event, *site, span);
  }

  void add_kept_event(const Event& event, const CaptureSite& site, const Span& span) {
    const auto value = static_cast<int64_t>(event.value());
    if (site.kind == SiteKind::collective && event.argument(Key::begins)) {
      begun_[event.slot.wide] = {span, event.amount(Key::sequence)};
      --trace_.events;
    } else if (is_span(site.kind)) {
      if (site.kind == SiteKind::collective) begun_.erase(event.slot.wide);
      add_span(event, span);
    } else if (site.kind == SiteKind::marker) {
      if (site.form != format::MarkerForm::range_end) marks_.add_work(span.start_ns, span.start_ns, false);
      if (site.form == format::MarkerForm::mark) trace_.spans.push_back(span);
    } else if (site.kind == SiteKind::counter) {
      const std::optional<uint64_t> bits = event.argument(Key::value);
      const double sample = bits ? std::bit_cast<double>(*bits) : NAN;
      skipped_.implausible += std::isfinite(sample) ? 0 : 1;
      if (std::isfinite(sample))
        trace_.counters.push_back({span.start_ns, sample, span.category, span.name, span.track, site.unit});
    } else if (site.kind == SiteKind::allocation || site.kind == SiteKind::release) {
      trace_.memory_events.push_back({span.start_ns, site.kind == SiteKind::release ? -value : value,
                                      event.amount(Key::address), event.amount(Key::allocated),
                                      event.amount(Key::reserved), span.track, reading_.intern("CPU")});
    } else {
      marks_.add_mark(site.kind, value, span.start_ns);
    }
  }

  void add_span(const Event& event, Span span) {
    const Row row = trace_.spans.size();
    // The collector runs when it likes, also between the last mark and the stop.
    if (trace_.strings[span.category] != "gc")
      marks_.add_work(span.start_ns, span.start_ns + span.duration_ns,
                      span.role == Role::op || span.role == Role::device);
    if (span.role == Role::op) ops_.push_back({event.slot.wide, row});
    if (!event.arguments.empty() && span.role == Role::op) {
      if (const auto place = event.argument(Key::place); place)
        span.detail = sites_.placed(span.detail, *place);
      if (const auto forward = event.argument(Key::forward)) forwards_.push_back({*forward, row});
    } else if (!event.arguments.empty() && span.role == Role::device) {
      event.for_each(Key::op, [&](uint64_t ticks) { computed_.push_back({ticks, row}); });
      if (reading_.is_full()) span.arguments = counts_of(event);
    } else if (!event.arguments.empty()) {
      Detail detail;
      detail.set(Field::reason, reading_.intern(event.text()));
      span.detail = trace_.details.intern(detail);
    }
    trace_.spans.push_back(span);
  }

  // As marks, since they have no duration to compare with other ranks'.
  void add_unfinished() {
    for (const auto& [ticks, collective] : begun_) {
      const auto& [span, sequence] = collective;
      const std::string name = fmt::format("{} {} of group '{}'", trace_.strings[span.name], sequence,
                                           trace_.strings[trace_.details.get(span.detail, Field::group)]);
      reading_.warnings.raise(kUnfinished, fmt::format("{}, in {}", files_.back()->path, name));
      Span mark = span;
      mark.name = reading_.intern("unfinished " + name);
      mark.role = Role::instant;
      mark.kind = {};
      trace_.spans.push_back(mark);
    }
  }

  ArgumentsId counts_of(const Event& event) {
    constexpr std::array<std::pair<Key, std::string_view>, 5> kCounts{
        {{Key::sequence, "Seq"},
         {Key::cycles, kCycles},
         {Key::instructions, kInstructions},
         {Key::cache_misses, kCacheMisses},
         {Key::cache_references, kCacheReferences}}};
    std::array<int64_t, kCounts.size()> counts{};
    size_t found = 0;
    std::string pattern;
    for (const auto& [key, name] : kCounts) {
      const int64_t count = event.amount(key);
      if (count < 0) continue;
      pattern.append(found == 0 ? "{\"" : ",\"").append(name).append("\":") += Arguments::kHole;
      counts[found++] = count;
    }
    if (found == 0) return ArgumentsId::none;
    return trace_.arguments.add(trace_.arguments.intern_pattern(pattern + '}'), {counts.data(), found});
  }

  // Ops of several threads can start on the same tick, and then the one on the span's own is meant.
  Row op_named_by(OpStart name) const {
    Row found = kNoRow;
    auto op = std::ranges::lower_bound(ops_, OpStart{name.ticks, 0});
    constexpr int kMostTried = 64;
    for (int tried = 0; tried < kMostTried && op != ops_.end() && op->ticks == name.ticks; ++op, ++tried) {
      if (op->span == name.span) continue;
      if (trace_.spans.track[op->span] == trace_.spans.track[name.span]) return op->span;
      found = std::min(found, op->span);
    }
    return found;
  }

  void link_to_ops() {
    std::ranges::sort(ops_);
    PendingLinks& links = reading_.links;
    links.later_is_outer = true;
    for (const OpStart name : forwards_) {
      if (const Row op = op_named_by(name); op != kNoRow) links.backwards.push_back({op, name.span});
    }
    Row last_kernel = kNoRow;
    for (const OpStart name : computed_) {
      const Row op = op_named_by(name);
      if (op == kNoRow) continue;
      if (std::exchange(last_kernel, name.span) != name.span) links.operators.push_back({op, name.span});
      trace_.spans.fused.push_back({op, name.span});
    }
  }

  Files files_;
  Reading& reading_;
  Trace& trace_;
  Timeline timeline_;
  CaptureSettings settings_;
  CaptureSites sites_;
  StepMarks marks_;
  MarkedRanges ranges_;
  std::unordered_map<uint32_t, uint32_t> tracks_;       // By thread id.
  std::map<uint64_t, std::pair<Span, int64_t>> begun_;  // Collectives with their numbers, by their starts.
  std::vector<OpStart> ops_, forwards_, computed_;
  int64_t first_ns_ = INT64_MIN, last_ns_ = INT64_MIN;  // Events before the first are not kept.
  Place place_;                                         // These two are of the file that is being read.
  Skipped skipped_;
};

}  // namespace

std::vector<Step> read_series(Files files, Reading& reading) { return SeriesReader(files, reading).read(); }

}  // namespace glassine::profiler
