#include "profiler/import/load.h"

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profiler/import/dialects/dialects.h"
#include "profiler/import/json/document.h"
#include "profiler/import/search.h"
#include "profiler/trace/places.h"

namespace glassine::profiler {
namespace {

constexpr WarningKind kFarInstant{
    "far_instant", Severity::note,
    "Instants such as 'Record Window End' lie far after the recording, and were moved to its end."};
constexpr WarningKind kNoEvents{"no_events", Severity::note,
                                "A trace holds no event; check that the profiler was started and stepped."};

// The size of every list that importers add to.
class Sizes {
 public:
  explicit Sizes(Reading& reading)
      : reading_(reading), spans_(reading.trace.spans.size()), events_(reading.trace.events) {
    for_each_list([this](const auto& list, uint16_t /*content*/) { sizes_.push_back(list.size()); });
  }

  // Takes back what a failed importer added.
  void restore() {
    reading_.trace.spans.truncate(spans_);
    reading_.trace.events = events_;
    size_t index = 0;
    for_each_list([&](auto& list, uint16_t /*content*/) {
      if constexpr (requires { list.truncate(0); }) {
        list.truncate(sizes_[index++]);
      } else {
        list.resize(sizes_[index++]);
      }
    });
  }

  uint16_t added_content() {
    uint16_t added = 0;
    size_t index = 0;
    for_each_list(
        [&](const auto& list, uint16_t content) { added |= list.size() > sizes_[index++] ? content : 0; });
    const Spans& spans = reading_.trace.spans;
    for (Row row = spans_; row < spans.size(); ++row) {
      const Role role = spans.role[row];
      added |= (spans.is_kernel(row) ? kKernels : 0) | (role == Role::api ? kApiCalls : 0) |
               (role == Role::op ? kOperators : 0) | (role == Role::step ? kSteps : 0);
    }
    return added;
  }

  size_t added_rows() {
    size_t rows = 0, index = 0;
    for_each_list([&](const auto& list, uint16_t /*content*/) { rows += list.size() - sizes_[index++]; });
    return rows;
  }

  bool has_added_events() const { return reading_.trace.events > events_; }

 private:
  template <class Visit>
  void for_each_list(Visit visit) {
    Trace& trace = reading_.trace;
    GivenTables& given = trace.given;
    PendingLinks& links = reading_.links;
    visit(trace.steps, kSteps);
    visit(trace.memory_events, kBlocks | kMemorySamples);
    visit(given.kernels, kKernels);
    visit(given.step_times, kStepTimes);
    visit(given.api_totals, kApiCalls);
    visit(given.operator_calls, kOperators);
    visit(given.blocks, kBlocks);
    visit(given.memory, kMemorySamples);
    visit(given.data_loading, kDataLoading);
    visit(given.collectives, kCollectives);
    visit(given.links, kLinks);
    std::apply([&](auto&... lists) { (visit(lists, 0), ...); },
               std::tie(trace.counters, trace.flows, links.launches, links.operators, links.backwards,
                        links.ends, links.correlations, links.forward_sequences, links.backward_sequences));
  }

  Reading& reading_;
  Row spans_;
  int64_t events_;
  std::vector<size_t> sizes_;
};

void read_description(const std::string& path, std::map<std::string, std::string>& members,
                      Warnings& warnings) {
  constexpr WarningKind kBadDescription{
      "bad_description", Severity::note,
      "A file of settings or metadata could not be read; no figure depends on it."};
  try {
    if (path.empty()) return;
    const json::Value document = json::read_document(path, warnings);
    for (const json::Value& member : document.items) members[member.key] = member.serialised();
  } catch (const Error& error) {
    warnings.raise(kBadDescription, error.what());
  }
}

bool has_data_loading(const Trace& trace, Row first_row) {
  Memo<bool> loads;
  for (Row row = first_row; row < trace.spans.size(); ++row) {
    if (loads.get(trace.spans.name[row], [&] { return loads_data(trace.name_of(row)); })) return true;
  }
  return false;
}

// Returns whether any of its files could be used.
bool read_recording(const Recording& recording, Reading& reading, std::vector<Error>& errors) {
  reading.first_row = reading.trace.spans.size();
  reading.content = 0;
  reading.part = recording.part;
  reading.device = recording.device;
  reading.documents = recording.documents.get();
  bool has_read = false;
  for (auto source = recording.sources.begin(); source != recording.sources.end();) {
    const Importer& importer = *source->importer;
    std::vector<std::string> paths;
    for (; source != recording.sources.end() && source->importer == &importer; ++source)
      paths.push_back(source->path);
    if (importer.content == kDataLoading && has_data_loading(reading.trace, reading.first_row)) continue;
    if ((importer.content & ~reading.content) == 0) continue;
    Sizes before(reading);
    try {
      importer.read(paths, reading);
    } catch (const Error& error) {
      before.restore();
      errors.push_back(error);
      continue;
    }
    has_read = true;
    if (source == recording.sources.end() && importer.content == kTimeline) break;
    const uint16_t added = before.added_content();
    if (importer.content == kTimeline && before.has_added_events()) {
      // A timeline with kernels gives the step times.
      const bool has_kernels = (added & kKernels) != 0;
      reading.content |= kTimeline | (has_kernels ? kStepTimes : 0);
    } else if (!before.has_added_events() && importer.content != kKernelDetails) {
      reading.trace.events += static_cast<int64_t>(before.added_rows());
    }
    reading.content |= added;
  }
  read_description(recording.settings_file, reading.trace.settings, reading.warnings);
  read_description(recording.metadata_file, reading.trace.metadata, reading.warnings);
  return has_read;
}

// A step can be marked on several threads, and listed besides.
void collect_steps(Trace& trace) {
  std::vector<Step> steps = std::move(trace.steps);
  // Of several processes, that with the most steps gives their ranges.
  std::map<int64_t, std::vector<Step>> processes = marked_steps(trace);
  const auto most =
      std::ranges::max_element(processes, {}, [](const auto& process) { return process.second.size(); });
  if (most != processes.end()) steps.insert(steps.end(), most->second.begin(), most->second.end());
  std::ranges::sort(steps, {}, [](const Step& step) { return std::pair(step.number, step.start_ns); });
  trace.steps.clear();
  for (const Step& step : steps) {
    Step* last = trace.steps.empty() ? nullptr : &trace.steps.back();
    if (last == nullptr || last->number != step.number || last->end_ns < step.start_ns) {
      trace.steps.push_back(step);
    } else {
      last->end_ns = std::max(last->end_ns, step.end_ns);
    }
  }
  std::ranges::sort(trace.steps, {}, [](const Step& step) { return std::pair(step.start_ns, step.number); });
}

void check_instants(Trace& trace, Warnings& warnings) {
  constexpr int64_t kMinuteNs = 60'000'000'000;
  Spans& spans = trace.spans;
  if (spans.start_ns.empty() || spans.role[spans.size() - 1] != Role::instant) return;
  const Extent extent = extent_of(trace);
  const int64_t far_ns = extent.end_ns + std::max(kMinuteNs, std::min(extent.duration_ns(), kLongestNs));
  Row first = spans.size();
  while (first > 0 && spans.start_ns[first - 1] > far_ns && spans.role[first - 1] == Role::instant) --first;
  for (Row span = first; span < spans.size() && first > 0; ++span) {
    warnings.raise_at(kFarInstant, trace.files[spans.place[span].file], spans.place[span].offset);
    spans.start_ns[span] = std::max(extent.end_ns, spans.start_ns[first - 1]);
  }
}

void find_process(Trace& trace) {
  const Spans& spans = trace.spans;
  const Role* role = std::ranges::find_if(
      spans.role, [](Role one) { return one == Role::step || one == Role::op || one == Role::api; });
  if (trace.origin.process_id == kUnknown && role != spans.role.end())
    trace.origin.process_id = trace.tracks[spans.track[role - spans.role.begin()]].process_id;
}

}  // namespace

Trace load(std::span<const Recording> recordings, const LoadOptions& options, Warnings& warnings) {
  Trace trace;
  Reading reading(trace, warnings, options);
  const std::vector<Warning> earlier = warnings.list();
  std::vector<Error> errors;
  bool has_read = false;
  for (const Recording& recording : recordings) has_read |= read_recording(recording, reading, errors);
  for (const Error& error : std::span(errors).subspan(has_read ? 0 : 1))
    warnings.raise(kUnreadable, error.what());
  if (!has_read) fail(errors.front().kind(), errors.front().what());

  if (recordings.front().rank) trace.origin.rank = recordings.front().rank;
  trace.origin.is_derived |= recordings.front().is_derived;
  if (trace.origin.producer.empty()) trace.origin.producer = kAscend;
  if (trace.events == 0) warnings.raise(kNoEvents, recordings.front().path);
  options.advance(0);
  link_spans(trace, std::move(reading.links), warnings, options.threads);
  options.advance(0);
  if (recordings.front().family == Family::capture) hand_down_places(trace);
  collect_steps(trace);
  check_instants(trace, warnings);
  find_process(trace);
  for (const Warning& warning : warnings.list()) {
    const auto before = std::ranges::find(earlier, warning.code, &Warning::code);
    const bool is_new = before == earlier.end() || before->count < warning.count;
    // Missing kernels show again in what we write.
    if (is_new && warning.severity == Severity::loss && warning.code != "missing_kernels")
      trace.losses.emplace_back(warning.code);
  }
  return trace;
}

}  // namespace glassine::profiler
