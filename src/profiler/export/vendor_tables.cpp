#include "profiler/export/vendor_tables.h"

#include <ranges>

#include "profiler/analysis/memory.h"
#include "profiler/analysis/operators.h"
#include "profiler/analysis/step_table.h"

namespace glassine::profiler {
namespace {

template <class Member>
auto duration_in(Member member) {
  return [member](const auto& row) { return Duration{std::invoke(member, row)}; };
}

template <class Item>
void add_pool_columns(TableOf<Item>& table, const std::string& prefix, PoolState Item::* pool) {
  for (const auto& [name, amount] :
       {std::pair("Allocated", &PoolState::allocated), std::pair("Reserved", &PoolState::reserved),
        std::pair("Active", &PoolState::active)}) {
    table.add(prefix + "Total " + name + "(MB)", [pool, part = amount](const Item& row) {
      const int64_t bytes = row.*pool.*part;
      return bytes == kUnknown ? NAN : static_cast<double>(bytes) / 0x1p20;
    });
  }
}

}  // namespace

std::string_view component_of(const Trace& trace, const MemorySample& sample) {
  return sample.component == StringId::empty ? trace.origin.producer : trace.strings[sample.component];
}

Table api_statistic_table(const Trace& trace) {
  using Total = const ApiRow&;
  return TableOf(api_totals(trace), trace.strings)
      .add("Device_id", [](Total /*row*/) { return "host"; })
      .add("Level", &ApiRow::level)
      .add("API Name", &ApiRow::name)
      .add("Time(us)", [](Total row) { return Duration{row.durations.total_ns}; })
      .add("Count", [](Total row) { return row.durations.count; })
      .add("Avg(us)", [](Total row) { return Duration{row.durations.mean_ns()}; })
      .add("Min(us)", [](Total row) { return Duration{row.durations.min_ns}; })
      .add("Max(us)", [](Total row) { return Duration{row.durations.max_ns}; })
      .add("Variance", [](Total row) { return Rounded{row.variance_us2}; })
      .take();
}

Table operator_details_table(const Trace& trace) {
  TableOf table(operator_calls(trace), trace.strings);
  table.add("Name", &OperatorCall::name)
      .add("Input Shapes", &OperatorCall::shapes)
      .add("Call Stack", &OperatorCall::stack)
      .add("Host Self Duration(us)", duration_in(&OperatorCall::host_self_ns))
      .add("Host Total Duration(us)", duration_in(&OperatorCall::host_total_ns))
      .add("Device Self Duration(us)", duration_in(&OperatorCall::device_self_ns))
      .add("Device Total Duration(us)", duration_in(&OperatorCall::device_total_ns))
      .add("Device Self Duration With AICore(us)", duration_in(&OperatorCall::core_self_ns))
      .add("Device Total Duration With AICore(us)", duration_in(&OperatorCall::core_total_ns));
  for (const auto& [header, name] :
       {std::pair("Forward Operator", Field::forward_op), std::pair("Cell Path", Field::cell)}) {
    const auto text = [&trace, field = name](Row span) {
      return span == kNoRow ? "" : trace.field(span, field);
    };
    const auto has_text = [&](Row span) {
      return is_operator(trace.spans.role[span]) && !text(span).empty();
    };
    if (trace.origin.producer == kGlassine &&
        std::ranges::any_of(std::views::iota(Row{0}, trace.spans.size()), has_text))
      table.add(header, [text](const OperatorCall& call) { return text(call.span); });
  }
  return table.take();
}

Table step_trace_time_table(const Trace& trace, const StepIndex& steps) {
  return TableOf(step_times(trace, steps), trace.strings)
      .add("Device_id", &StepTime::device)
      .add("Step", &StepTime::step)
      .add("Computing", duration_in(&StepTime::computing_ns))
      .add("Communication(Not Overlapped)", duration_in(&StepTime::exposed_ns))
      .add("Overlapped", duration_in(&StepTime::overlapped_ns))
      .add("Communication", duration_in(&StepTime::communication_ns))
      .add("Free", duration_in(&StepTime::free_ns))
      .add("Stage", duration_in(&StepTime::stage_ns))
      .add("Bubble", duration_in(&StepTime::bubble_ns))
      .add("Communication(Not Overlapped and Exclude Receive)",
           duration_in(&StepTime::exposed_without_receives_ns))
      .add("Preparing", duration_in(&StepTime::preparing_ns))
      .take();
}

Table operator_memory_table(const Trace& trace) {
  using Block = const MemoryBlock&;
  TableOf table(memory_blocks(trace), trace.strings);
  table.add("Name", &MemoryBlock::name)
      .add("Size(KB)", [](Block row) { return static_cast<double>(row.bytes) / 0x1p10; })
      .add("Allocation Time(us)", [](Block row) { return Timestamp{row.allocated_ns}; })
      .add("Release Time(us)", [](Block row) { return Timestamp{row.released_ns}; })
      .add("Active Release Time(us)", [](Block row) { return Timestamp{row.returned_ns}; })
      .add("Duration(us)", [](Block row) { return Duration{row.age_at(row.released_ns)}; })
      .add("Active Duration(us)", [](Block row) { return Duration{row.age_at(row.returned_ns)}; });
  add_pool_columns(table, "Allocation ", &MemoryBlock::at_allocation);
  add_pool_columns(table, "Release ", &MemoryBlock::at_release);
  return table.add("Stream Ptr", &MemoryBlock::stream).add("Device Type", &MemoryBlock::device).take();
}

Table memory_record_table(const Trace& trace) {
  TableOf table(memory_samples(trace), trace.strings);
  table.add("Component", [&trace](const MemorySample& row) { return component_of(trace, row); });
  table.add("Timestamp(us)", [](const MemorySample& row) { return Timestamp{row.time_ns}; });
  add_pool_columns(table, "", &MemorySample::pool);
  return table.add("Stream Ptr", &MemorySample::stream).add("Device Type", &MemorySample::device).take();
}

Table dataset_table(const Trace& trace) {
  return TableOf(data_loading(trace), trace.strings)
      .add("Operation", &DataLoadingRow::operation)
      .add("Stage", &DataLoadingRow::stage)
      .add("Occurrences", [](const DataLoadingRow& row) { return row.durations.count; })
      .add("Avg. time (us)", [](const DataLoadingRow& row) { return Duration{row.durations.mean_ns()}; })
      .add("Custom Info", &DataLoadingRow::info)
      .take();
}

}  // namespace glassine::profiler
