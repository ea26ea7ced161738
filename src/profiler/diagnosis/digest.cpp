#include "profiler/diagnosis/digest.h"

#include <span>
#include <unordered_map>
#include <utility>

#include "base/threads.h"
#include "profiler/analysis/kernels.h"
#include "profiler/analysis/steps.h"
#include "profiler/diagnosis/arrivals.h"
#include "profiler/diagnosis/operator_kinds.h"
#include "profiler/diagnosis/rules.h"
#include "profiler/diagnosis/statistics.h"

namespace glassine::profiler {
namespace {

constexpr size_t kMostParts = 2'000, kMostRows = 2'000, kMostHolders = 100, kMemoryStretches = 600;

// A vendor's table of steps has no more than this.
std::vector<StepCauses> steps_from_tables(const Trace& trace) {
  StepSplits splits = step_splits(trace);
  if (splits.steps.empty() && splits.whole.duration_ns > 0)
    splits.steps.push_back({kUnknown, kUnknown, splits.whole});
  std::vector<StepCauses> steps;
  for (const auto& [number, start_ns, split] : splits.steps) {
    CauseTimes& path = steps.emplace_back(StepCauses{number, start_ns, split.duration_ns}).path;
    path[Cause::compute] = static_cast<double>(split.compute_ns);
    path[Cause::communication] = static_cast<double>(split.communication_ns);
    path[Cause::unknown] = static_cast<double>(split.duration_ns) - path.total();
  }
  return steps;
}

// A job's very first step also sets things up. Ours starts with the process.
uint32_t count_warm_up(const Trace& trace, const std::vector<StepCauses>& steps) {
  if (steps.size() < 2 || steps.front().number != 0) return 0;
  std::vector<double> later;
  for (size_t index = 1; index < steps.size(); ++index)
    later.push_back(static_cast<double>(steps[index].duration_ns));
  return trace.origin.producer == kGlassine ||
                 static_cast<double>(steps.front().duration_ns) > 1.5 * median(later)
             ? 1
             : 0;
}

// Fills in the steps' causes and the path's parts. Returns the longest piece of each cause.
LongestPieces follow_path(const Trace& trace, const WorkGraph& graph, RankDigest& result) {
  const Spans& spans = trace.spans;
  struct Sum {
    Row example = kNoRow;
    double all_ns = 0, steady_ns = 0;
  };
  std::array<std::unordered_map<uint64_t, Sum>, kCauseCount> sums;       // By name and operator.
  std::array<std::vector<std::pair<uint64_t, Sum*>>, kCauseCount> last;  // By name.
  LongestPieces longest;
  longest.fill({0, 0, kNoRow, Cause::unknown});
  graph.for_each_critical_piece([&](size_t step, const Piece& piece) {
    const auto cause = static_cast<size_t>(piece.cause);
    const Row op =
        piece.span != kNoRow && spans.role[piece.span] == Role::device ? spans.op[piece.span] : kNoRow;
    const uint64_t name = piece.span == kNoRow ? 0 : static_cast<uint64_t>(spans.name[piece.span]);
    const uint64_t key = name << 32 | (op == kNoRow ? 0 : static_cast<uint64_t>(spans.name[op]));
    if (name >= last[cause].size()) last[cause].resize(2 * name + 1);
    auto& [known_key, sum] = last[cause][name];
    if (sum == nullptr || known_key != key)
      last[cause][name] = {key, &sums[cause].try_emplace(key, Sum{piece.span}).first->second};
    result.steps[step].path[piece.cause] += piece.duration_ns();
    sum->all_ns += piece.duration_ns();
    if (step < result.warm_up) return;
    sum->steady_ns += piece.duration_ns();
    if (piece.duration_ns() > longest[cause].duration_ns()) longest[cause] = piece;
  });
  for (size_t cause = 0; cause < kCauseCount; ++cause) {
    for (const auto& [key, sum] : sums[cause]) {
      const bool is_named = sum.example != kNoRow;
      result.parts.push_back({static_cast<Cause>(cause),
                              std::string(is_named ? trace.name_of(sum.example) : ""),
                              std::string(is_named ? operator_of(trace, sum.example) : ""),
                              sum.all_ns / static_cast<double>(result.steps.size()),
                              sum.steady_ns / static_cast<double>(result.steady_steps())});
    }
  }
  return longest;
}

// The smallest lose their names, so that the sum still holds.
void settle_parts(RankDigest& result) {
  std::vector<PathPart>& parts = result.parts;
  std::ranges::sort(parts, {}, [](const PathPart& part) {
    return std::tuple(-part.mean_ns, part.cause, std::string_view(part.name), std::string_view(part.op));
  });
  if (parts.size() > kMostParts) parts.resize(kMostParts);
  CauseTimes all, steady = result.mean(&StepCauses::path);
  for (const StepCauses& step : result.steps)
    all.add(step.path, 1 / static_cast<double>(result.steps.size()));
  for (const PathPart& part : parts) {
    all[part.cause] -= part.mean_ns;
    steady[part.cause] -= part.steady_ns;
  }
  for (size_t cause = 0; cause < kCauseCount; ++cause) {
    if (all.ns[cause] >= 1)
      parts.push_back({static_cast<Cause>(cause), "", "", all.ns[cause], steady.ns[cause]});
  }
}

double utilisation(const OperatorWork& work, double device_ns) {
  constexpr double kMostUncounted = 0.05;
  double at_peak_ns = 0, counted_ns = 0, uncounted_ns = work.uncounted_ns;
  for (const RooflineRow& row : work.rows) {
    if (!row.is_product) continue;
    const double peak = work.peaks.flops_per_s(row.dtype);
    const bool is_counted = row.flops > 0 && peak > 0 && row.dtype != "float8";
    (is_counted ? counted_ns : uncounted_ns) += row.time_ns;
    if (is_counted) at_peak_ns += 1e9 * row.flops / peak;
  }
  return at_peak_ns > 0 && device_ns > 0 && uncounted_ns <= kMostUncounted * counted_ns
             ? at_peak_ns / device_ns
             : -1;
}

// Threads that compete for a CPU make equal calls take unequal times. Shapes are often unknown, so a call
// is measured only against those in the same place of the other steps.
double kernel_delay_ns(const Trace& trace, Extent range, std::span<const StepCauses> steps) {
  struct Calls {
    size_t step = 0, place = 0;
    std::vector<Durations> by_place;
  };
  const Spans& spans = trace.spans;
  std::unordered_map<uint64_t, Calls> kernels;
  size_t step = 0;
  for (Row span = 0; span < spans.size(); ++span) {
    const int64_t start_ns = spans.start_ns[span];
    if (spans.kind[span] != SpanKind::compute || start_ns < range.start_ns || start_ns >= range.end_ns)
      continue;
    while (step + 1 < steps.size() && steps[step + 1].start_ns <= start_ns) ++step;
    Calls& calls =
        kernels[static_cast<uint64_t>(spans.name[span]) << 32 | static_cast<uint64_t>(spans.detail[span])];
    if (std::exchange(calls.step, step) != step || steps.size() == 1) calls.place = 0;
    if (calls.place == calls.by_place.size()) calls.by_place.emplace_back();
    calls.by_place[calls.place++].add(spans.duration_ns[span]);
  }
  double delay_ns = 0;
  for (const auto& [key, calls] : kernels) {
    for (const Durations& time : calls.by_place)
      delay_ns += static_cast<double>(time.total_ns) -
                  static_cast<double>(time.count) * static_cast<double>(time.min_ns);
  }
  return delay_ns;
}

double computing_ns(const Trace& trace, const RankDigest& result) {
  const StepSplits splits = step_splits(trace);
  if (splits.steps.size() != result.steps.size())
    return static_cast<double>(splits.whole.compute_ns) / static_cast<double>(result.steps.size());
  double sum_ns = 0;
  for (size_t index = result.warm_up; index < splits.steps.size(); ++index)
    sum_ns += static_cast<double>(splits.steps[index].split.compute_ns);
  return sum_ns / static_cast<double>(result.steady_steps());
}

int32_t most_threads(const Trace& trace) {
  int64_t most = 0;
  Memo<int64_t> threads;
  for (Row span = 0; span < trace.spans.size(); ++span) {
    if (trace.spans.is_kernel(span))
      most = std::max(
          most, threads.get(trace.spans.detail[span], [&] { return trace.number(span, Field::blocks); }));
  }
  return static_cast<int32_t>(std::min<int64_t>(most, INT32_MAX));
}

std::map<std::string, double> operator_times(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::map<std::string, double> times_ns;
  std::unordered_map<uint64_t, double*> known;  // By the names of the kernel and of its operator.
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.kind[span] != SpanKind::compute) continue;
    const StringId op = spans.op[span] == kNoRow ? StringId::empty : spans.name[spans.op[span]];
    double*& time_ns = known[static_cast<uint64_t>(spans.name[span]) << 32 | static_cast<uint64_t>(op)];
    if (time_ns == nullptr) time_ns = &times_ns[std::string(operator_of(trace, span))];
    *time_ns += static_cast<double>(spans.duration_ns[span]);
  }
  return times_ns;
}

void add_views(const Trace& trace, const WorkGraph& graph, Extent steady, RankDigest& result) {
  for (const KernelTotal& total : kernel_totals(trace))
    result.kernels.push_back({std::string(trace.strings[total.name]), total.kind, total.durations});
  result.flame = flame(trace, steady);
  result.timelines = timelines(trace, graph);
}

}  // namespace

CauseTimes RankDigest::mean(CauseTimes StepCauses::* times) const {
  CauseTimes sum;
  for (size_t index = warm_up; index < steps.size(); ++index) sum.add(steps[index].*times);
  for (double& part_ns : sum.ns) part_ns /= static_cast<double>(std::max<int64_t>(steady_steps(), 1));
  return sum;
}

RankDigest digest(const Trace& trace, const DigestOptions& options) {
  RankDigest result{.rank = trace.rank(), .origin = trace.origin, .stage = pipeline_stage(trace)};
  for (const Step& step : trace.steps)
    result.steps.push_back({step.number, step.start_ns, step.duration_ns()});
  result.warm_up = count_warm_up(trace, result.steps);
  Extent steady = trace.steps.empty() ? extent_of(trace) : Extent();
  for (size_t index = result.warm_up; index < trace.steps.size(); ++index)
    steady.include(trace.steps[index].start_ns, trace.steps[index].end_ns);

  std::optional<WorkGraph> graph;
  LongestPieces longest{};
  OperatorWork work;
  Communication traffic;
  const auto trace_path = [&] {
    graph.emplace(trace);
    if (trace.steps.empty() && !steady.empty())
      result.steps.push_back({kUnknown, steady.start_ns, steady.duration_ns()});
    longest = follow_path(trace, *graph, result);
    graph->for_each_idle_piece([&](size_t step, const Piece& piece, int32_t /*device*/) {
      result.steps[step].idle[piece.cause] +=
          piece.duration_ns() / static_cast<double>(graph->device_count());
    });
  };
  const auto count_work = [&] {
    work = operator_work(trace, options.peaks, steady);
    if (!trace.given.collectives.empty() || !trace.given.links.empty() ||
        std::ranges::count(trace.spans.kind, SpanKind::communication) > 0)
      traffic = communication(trace, StepIndex(trace));
    result.memory = memory_curve(trace);
  };
  run_tasks({trace_path, count_work},
            trace.spans.size() < kRowsWorthThreads ? 1 : std::min(options.threads, 2));

  result.has_kernels =
      std::ranges::any_of(trace.spans.kind, [](SpanKind kind) { return kind != SpanKind::none; });
  result.has_host = graph->has_host();
  result.has_device = graph->device_count() > 0;
  const bool has_only_tables = !result.has_kernels && !trace.given.step_times.empty();
  if (has_only_tables) {
    result.steps = steps_from_tables(trace);
    result.warm_up = count_warm_up(trace, result.steps);
    result.parts.clear();
    result.has_host = false;
    result.has_device = true;
  }
  result.has_steps = !result.steps.empty() && result.steps.front().number != kUnknown;
  if (result.has_device && !trace.device_names.empty())
    result.device_name = trace.device_names.begin()->second;
  if (result.steps.empty()) return result;
  const auto steps = static_cast<double>(result.steady_steps());
  settle_parts(result);
  add_arrivals(traffic, result);

  if (trace.origin.producer == kGlassine) result.origin.threads = most_threads(trace);
  if (!result.has_device && result.origin.cpus > 0)
    result.kernel_delay_ns =
        kernel_delay_ns(trace, steady, std::span(result.steps).subspan(result.warm_up)) / steps;
  if (result.stage >= 0) result.computing_ns = computing_ns(trace, result);
  result.peaks = work.peaks;
  result.utilisation = utilisation(
      work, result.step_ns() * steps * static_cast<double>(std::max<size_t>(graph->device_count(), 1)));
  result.communication_gain_ns = result.mean(&StepCauses::path)[Cause::communication];
  if (!has_only_tables) {
    const RankFacts facts(trace, *graph, result, work, traffic, longest, steady);
    if (result.communication_gain_ns > 0)
      result.communication_gain_ns = facts.gain_without(Cause::communication);
    result.findings = rank_findings(facts);
  }

  if (options.scope == Scope::findings) {
    result.memory = {};
    result.parts.resize(std::min(result.parts.size(), kMainParts));
    return result;
  }
  result.holders = holders_at_peak(trace, result.memory);
  if (result.holders.size() > kMostHolders)
    result.holders.erase(result.holders.begin() + kMostHolders - 1, result.holders.end() - 1);
  result.memory.thin(kMemoryStretches);
  result.operators_ns = operator_times(trace);
  if (options.scope == Scope::comparison) return result;
  result.roofline = std::move(work.rows);
  keep_largest(result.roofline, kMostRows, [](const RooflineRow& row) { return row.time_ns; });
  add_views(trace, *graph, steady, result);
  return result;
}

}  // namespace glassine::profiler
