#include "runtime/graph/function.h"

#include <fmt/format.h>

#include <cstdlib>

#include "base/fail.h"

namespace glassine::graph {
namespace {

constexpr size_t kMostEntries = 256;

constinit std::atomic<uint64_t> function_count{0};

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

PassSet pass_named(std::string_view name, std::string_view source) {
  const auto* found = std::ranges::find(kPassNames, name);
  if (found == kPassNames.end())
    fail({"jit", source, fmt::format("'{}'", name),
          fmt::format("names among {}", fmt::join(kPassNames, ", "))});
  return bit_of(static_cast<Pass>(found - kPassNames.begin()));
}

PassSet passes_of(const JitOptions& options) {
  PassSet passes = options.level == JitLevel::O0 ? bit_of(Pass::dce) | bit_of(Pass::reuse) : kAllPasses;
  for (const std::string& name : options.disable_passes) passes &= ~pass_named(name, "disable_passes");
  constexpr const char* kVariable = "GLASSINE_DISABLE_PASSES";
  for (std::string_view rest = variable(kVariable); !rest.empty();) {
    const size_t length = std::min(rest.find_first_of(", "), rest.size());
    if (length != 0) passes &= ~pass_named(rest.substr(0, length), kVariable);
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return passes;
}

template <class Entry, class Matches, class Make>
Entry& entry_in(std::vector<Entry>& entries, const Matches& matches, const Make& make) {
  const auto found = std::find_if(entries.rbegin(), entries.rend(), matches);
  if (found != entries.rend()) return *found;
  if (entries.size() == kMostEntries) entries.erase(entries.begin());
  return entries.emplace_back(make());
}

void count(std::vector<Explanation::Event>& events, std::string_view line, std::string_view reason) {
  const auto matches = [&](const Explanation::Event& event) {
    return event.line == line && event.reason == reason;
  };
  ++entry_in(events, matches, [&] {
      return Explanation::Event{std::string(line), std::string(reason)};
    }).count;
}

}  // namespace

const std::string* (*caller_line)() noexcept = nullptr;

Function::Function(const JitOptions& options)
    : name(options.name),
      site(recorder::host_site("jit", name)),
      number(++function_count),
      passes(passes_of(options)),
      generalises(options.dynamic.value_or(options.level != JitLevel::O2)),
      fullgraph(options.fullgraph),
      dump_folder(options.dump_path.empty() ? variable("GLASSINE_DUMP_GRAPHS") : options.dump_path) {}

void Function::note_call(bool is_replay) {
  calls_.fetch_add(1, std::memory_order_relaxed);
  if (is_replay) replays_.fetch_add(1, std::memory_order_relaxed);
}

void Function::note_run(const Explanation::Graph& graph) {
  const std::lock_guard guard(mutex_);
  const auto matches = [&](const Explanation::Graph& other) { return other.number == graph.number; };
  ++entry_in(account_.graphs, matches, [&] { return graph; }).runs;
}

void Function::note_break(const std::string* line, std::string_view reason) {
  const std::lock_guard guard(mutex_);
  count(account_.breaks, line ? std::string_view(*line) : "", reason);
}

void Function::note_rerun(std::string_view reason) {
  const std::lock_guard guard(mutex_);
  count(account_.reruns, "", reason);
}

Explanation Function::explain() const {
  const std::lock_guard guard(mutex_);
  Explanation explanation = account_;
  explanation.name = name;
  explanation.calls = calls_;
  explanation.replays = replays_;
  return explanation;
}

}  // namespace glassine::graph
