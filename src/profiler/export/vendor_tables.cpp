#include "profiler/export/vendor_tables.h"

#include <array>
#include <cctype>

#include "base/text.h"

namespace glassine::profiler {
namespace {

constexpr int64_t kNoModel = 4294967295;

using Spelling = std::pair<std::string_view, std::string_view>;

std::string vendor_dtype(std::string_view dtype) {
  constexpr std::array<Spelling, 3> kIrregular{
      {{"float32", "FLOAT"}, {"float64", "DOUBLE"}, {"bfloat16", "DT_BF16"}}};
  for (const auto& [ours, theirs] : kIrregular) {
    if (dtype == ours) return std::string(theirs);
  }
  std::string capitals(dtype);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return capitals;
}

struct TensorCells {
  std::string shapes = "N/A", dtypes = "N/A", formats = "N/A";
};

TensorCells tensor_cells(const Strings& strings, const KernelDetail::Tensors& tensors) {
  if (tensors.dtypes == StringId::empty) return {};
  // The inner quotes are the vendors', and keep a spreadsheet from reading "64,784" as a number.
  TensorCells cells{'"' + std::string(strings[tensors.shapes]) + '"', "", ""};
  for (const std::string_view dtype : split(strings[tensors.dtypes], ';')) {
    const std::string_view separator = cells.formats.empty() ? "" : ";";
    cells.dtypes.append(separator).append(vendor_dtype(dtype));
    cells.formats.append(separator).append("ND");
  }
  return cells;
}

Cell text_or_na(std::string_view text) { return text.empty() ? Cell{NotApplicable{}} : Cell{text}; }
Cell number_or_na(const std::optional<int64_t>& number) {
  return number ? Cell{*number} : Cell{NotApplicable{}};
}
Cell not_applicable(size_t /*row*/) { return NotApplicable{}; }

void add_tensor_columns(Table& table, const Trace& trace, const std::vector<Launch>& launches,
                        KernelDetail::Tensors KernelDetail::* side,
                        const std::array<std::string_view, 3>& headers) {
  constexpr std::array kFields{&TensorCells::shapes, &TensorCells::dtypes, &TensorCells::formats};
  for (size_t field = 0; field < kFields.size(); ++field) {
    std::vector<std::string> by_detail;
    by_detail.reserve(trace.details.size());
    for (const KernelDetail& detail : trace.details) {
      by_detail.push_back(tensor_cells(trace.strings, detail.*side).*kFields[field]);
    }
    table.columns.push_back({headers[field], [&, texts = std::move(by_detail)](size_t row) {
                               return std::string_view(texts[trace.spans.detail[launches[row].span]]);
                             }});
  }
}

}  // namespace

Table op_summary_table(const Trace& trace, const std::vector<Launch>& launches) {
  const Spans& spans = trace.spans;
  const Strings& strings = trace.strings;
  const auto detail = [&](size_t row) -> const KernelDetail& {
    return trace.details[spans.detail[launches[row].span]];
  };
  Table table{.rows = launches.size()};
  const auto add = [&table](std::string_view header, std::function<Cell(size_t)> cell) {
    table.columns.push_back({header, std::move(cell)});
  };
  add("Device_id", [&](size_t row) { return int64_t{trace.device_of(launches[row].span)}; });
  add("Model ID", [detail](size_t row) { return int64_t{detail(row).graph.value_or(kNoModel)}; });
  add("Task ID", [&](size_t row) { return launches[row].task; });
  add("Stream ID", [&](size_t row) { return int64_t{spans.track[launches[row].span]}; });
  add("Op Name", [&](size_t row) { return strings[spans.name[launches[row].span]]; });
  add("OP Type", [&](size_t row) { return text_or_na(strings[spans.type[launches[row].span]]); });
  add("OP State",
      [detail](size_t row) { return std::string_view(detail(row).graph ? "static" : "dynamic"); });
  add("Task Type", [&, detail](size_t row) { return text_or_na(strings[detail(row).core]); });
  add("Task Start Time(us)", [&](size_t row) { return Timestamp{spans.start_ns[launches[row].span]}; });
  add("Task Duration(us)", [&](size_t row) { return Duration{spans.duration_ns[launches[row].span]}; });
  add("Task Wait Time(us)", [&](size_t row) { return Duration{launches[row].wait_ns}; });
  add("Block Dim", [detail](size_t row) { return int64_t{detail(row).blocks}; });
  add("Mix Block Dim", not_applicable);
  add("HF32 Eligible", not_applicable);
  add_tensor_columns(table, trace, launches, &KernelDetail::inputs,
                     {"Input Shapes", "Input Data Types", "Input Formats"});
  add_tensor_columns(table, trace, launches, &KernelDetail::outputs,
                     {"Output Shapes", "Output Data Types", "Output Formats"});
  add("Context ID", not_applicable);
  add("FLOPs", [detail](size_t row) { return number_or_na(detail(row).flops); });
  add("Bytes", [detail](size_t row) { return number_or_na(detail(row).bytes); });
  return table;
}

Table kernel_details_table(const Trace& trace, const std::vector<Launch>& launches) {
  constexpr std::array<Spelling, 6> kRenamed{{{"Op Name", "Name"},
                                              {"OP Type", "Type"},
                                              {"Task Type", "Accelerator Core"},
                                              {"Task Start Time(us)", "Start Time(us)"},
                                              {"Task Duration(us)", "Duration(us)"},
                                              {"Task Wait Time(us)", "Wait Time(us)"}}};
  Table table = op_summary_table(trace, launches);
  for (Column& column : table.columns) {
    for (const auto& [before, after] : kRenamed) {
      if (column.header == before) column.header = after;
    }
  }
  if (!trace.steps.empty()) {
    const auto step = [&](size_t row) {
      return launches[row].step ? Cell{*launches[row].step} : Cell{Empty{}};
    };
    table.columns.insert(table.columns.begin(), {"Step Id", step});
  }
  return table;
}

Table op_statistic_table(const std::vector<OpTypeTotal>& totals) {
  return {totals.size(),
          {{"Device_id", [&](size_t row) { return int64_t{totals[row].device}; }},
           {"OP Type", [&](size_t row) { return text_or_na(totals[row].type); }},
           {"Core Type", [&](size_t row) { return text_or_na(totals[row].core); }},
           {"Count", [&](size_t row) { return totals[row].durations.count; }},
           {"Total Time(us)", [&](size_t row) { return Duration{totals[row].durations.total_ns}; }},
           {"Min Time(us)", [&](size_t row) { return Duration{totals[row].durations.min_ns}; }},
           {"Avg Time(us)", [&](size_t row) { return Duration{totals[row].durations.mean_ns()}; }},
           {"Max Time(us)", [&](size_t row) { return Duration{totals[row].durations.max_ns}; }},
           {"Ratio(%)", [&](size_t row) { return 100 * totals[row].share; }}}};
}

}  // namespace glassine::profiler
