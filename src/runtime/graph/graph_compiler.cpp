#include "runtime/graph/graph_compiler.h"

#include <bit>
#include <chrono>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "runtime/graph/compile_reason.h"
#include "runtime/passes/listing.h"
#include "runtime/process/counters.h"
#include "runtime/profiling/spans.h"

namespace glassine::graph {
namespace {

constexpr size_t kMostMembers = 4, kMostSamples = 8;

uint64_t key_of(const Function& function, uint64_t detail) {
  return function.number * 0x9E3779B97F4A7C15 ^ detail;
}

void write_dumps(const std::filesystem::path& folder, int64_t number, const Dumps& dumps) {
  const std::filesystem::path own = folder / fmt::format("graph_{}", number);
  make_folders(own);
  for (size_t i = 0; i < dumps.size(); ++i)
    write_file_atomically(own / fmt::format("{}_{}.txt", i, dumps[i].first), dumps[i].second);
}

}  // namespace

GraphCompiler::Member GraphCompiler::generalise(Family& family, const SharedWords& words,
                                                const Origin& origin, Dumps* dumps) {
  const auto attempt = [&](std::vector<SharedWords> samples, const Foresight* foresight) -> Member {
    if (samples.size() == kMostSamples) samples.erase(samples.begin() + 1);
    samples.push_back(words);
    std::vector<RecordWords> records;
    records.reserve(samples.size());
    for (const SharedWords& sample : samples) records.emplace_back(*sample);
    try {
      return {samples, std::make_shared<GeneralProgram>(records, foresight, origin.function->passes, dumps)};
    } catch (const Error&) {
      // They differ in more than sizes: in an axis, say, or in what is broadcast.
      if (dumps) dumps->clear();
      return {};
    }
  };
  for (size_t i = family.size(); i-- > 0;) {
    Member member = attempt(family[i].samples, origin.foresight);
    if (!member.general) continue;
    family.erase(family.begin() + static_cast<int64_t>(i));
    return member;
  }
  return origin.foresight ? attempt({}, origin.foresight) : Member();
}

std::string GraphCompiler::reason_to_compile(const Family& family, const SharedWords& words,
                                             const Origin& origin) {
  const uint64_t key = key_of(*origin.function, origin.part);
  const std::vector<SharedWords>* known = latest_.find(key);
  std::vector<SharedWords> latest = known ? *known : std::vector<SharedWords>();
  const auto shared_words = [&](const SharedWords& other) {
    return std::ranges::mismatch(*words, *other).in1 - words->begin();
  };
  const std::vector<SharedWords>& earlier = family.empty() ? latest : family.back().samples;
  const SharedWords closest =
      earlier.empty() ? nullptr : *std::ranges::max_element(earlier, {}, shared_words);
  latest.resize(std::min(latest.size(), kMostMembers));
  latest.insert(latest.begin(), words);
  latest_.insert(key, latest, latest.size() * (words->size() + kWordsPerEntry));
  if (!closest)
    return (origin.part == 0 ? "first call: " : "first run of a later part: ") + describe_record(*words);
  const std::string change = describe_change(*closest, *words);
  return change.empty() ? "the number of threads or the way of launching changed, or the cache had dropped it"
                        : change;
}

Runnable GraphCompiler::compile(const SharedWords& words, const Origin& origin, const LaunchMode* mode) {
  const Function& function = *origin.function;
  const uint64_t key = key_of(function, structure_of(*words) ^ std::bit_cast<uintptr_t>(mode));
  const Family* known = families_.find(key);
  Family family = known ? *known : Family();
  for (const Member& member : family) {
    const auto symbols = member.general ? member.general->match(*words) : std::nullopt;
    if (!symbols) continue;
    static const recorder::SiteId site = recorder::host_site("api", "fit_graph");
    const recorder::Span span(site);
    return {words,
            {member.general->program(), *symbols, static_cast<uint32_t>(member.graph->number), mode},
            member.graph};
  }

  profiling::CompileSpan span("graph");
  const auto start = std::chrono::steady_clock::now();
  Explanation::Graph graph{.reason = reason_to_compile(family, words, origin)};
  span.set_reason(graph.reason);
  std::erase_if(family,
                [&](const Member& member) { return !member.general && *member.samples[0] == *words; });
  Dumps texts;
  Dumps* dumps = function.dump_folder.empty() ? nullptr : &texts;
  Member member =
      function.generalises || origin.foresight ? generalise(family, words, origin, dumps) : Member();
  const Program own = member.general ? Program() : compile_program(Record(*words), function.passes, dumps);
  const Program& program = member.general ? member.general->program() : own;
  const std::vector<int64_t> symbols =
      member.general ? member.general->match(*words).value() : std::vector<int64_t>();
  graph.number = ++live_counters.graphs_compiled;
  Executable executable(program, symbols, static_cast<uint32_t>(graph.number), mode);

  graph.ops = std::ranges::count(Record::items_of(*words), Record::Tag::call, &Record::Item::tag);
  graph.launches = static_cast<int64_t>(executable.launch_count());
  graph.batches = static_cast<int64_t>(executable.batch_count());
  graph.is_dynamic = !symbols.empty();
  graph.compile_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (dumps) {
    texts.emplace_back(program.reuses_buffers ? "reuse" : "arena", listing(plan_arena(program, symbols)));
    write_dumps(function.dump_folder, graph.number, texts);
  }
  member.graph = std::make_shared<Explanation::Graph>(std::move(graph));
  if (!member.general) member.samples = {words};
  if (family.size() == kMostMembers) family.erase(family.begin());
  family.push_back(member);
  const size_t weight = family.size() * (words->size() + kWordsPerEntry);
  families_.insert(key, std::move(family), weight);
  return {words, std::move(executable), member.graph};
}

}  // namespace glassine::graph
