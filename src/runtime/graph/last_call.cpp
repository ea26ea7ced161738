#include "runtime/graph/last_call.h"

#include "runtime/ops/op.h"

namespace glassine {
namespace graph {
namespace {

// A loop with a break in it could otherwise keep records without end. Equal ones are counted, not kept.
constexpr size_t kMostRecords = 1024;

struct CallRecords {
  std::vector<std::pair<SharedWords, int64_t>> records;
  Flops counted;  // Of those that are no longer kept.
};

struct LastCalls {
  CallRecords present;
  std::array<CallRecords, 2> finished;  // Without and with a backward pass.
};
thread_local LastCalls last_calls;

void count(RecordWords words, int64_t times, Flops& flops) {
  std::vector<Spec> values;
  Phase phase = Phase::forward;
  for (const Record::Item& item : Record::items_of(words)) {
    if (item.tag == Record::Tag::phase) phase = static_cast<Phase>(item.small);
    if (item.tag == Record::Tag::input) values.push_back(item.spec());
    if (item.tag != Record::Tag::call) continue;
    std::vector<Spec> inputs;
    for (const int64_t id : item.arguments()) inputs.push_back(values[id]);
    const Attributes attributes = dims_of(item.attributes());
    const Call call{item.op(), inputs, attributes};
    const Specs results = infer(call);
    values.insert(values.end(), results.begin(), results.end());
    const Products products = call.op.products ? call.op.products(call, results) : Products();
    flops.model += phase == Phase::recompute ? 0 : times * products.needed;
    flops.hardware += times * (products.needed + products.repeated);
  }
}

Flops flops_of(const CallRecords& call) {
  Flops flops = call.counted;
  for (const auto& [words, times] : call.records) count(*words, times, flops);
  return flops;
}

}  // namespace

void note_part_of_call(const Runnable& runnable, bool is_first) {
  CallRecords& call = last_calls.present;
  if (is_first || call.records.size() == kMostRecords) {
    call.counted = is_first ? Flops() : flops_of(call);
    call.records.clear();
  }
  call.counted.is_dynamic |= runnable.graph->is_dynamic;
  const auto found = std::ranges::find(call.records, runnable.words,
                                       [](const auto& entry) -> const SharedWords& { return entry.first; });
  ++(found == call.records.end() ? call.records.emplace_back(runnable.words, 0) : *found).second;
}

void note_end_of_call(bool has_backward) { std::swap(last_calls.present, last_calls.finished[has_backward]); }

}  // namespace graph

std::optional<Flops> flops_of_last_call(bool with_backward) {
  const graph::CallRecords& call = graph::last_calls.finished[with_backward];
  return call.records.empty() ? std::nullopt : std::optional(graph::flops_of(call));
}

}  // namespace glassine
