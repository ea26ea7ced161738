#include <array>
#include <cctype>

#include "base/numbers.h"
#include "base/text.h"
#include "profiler/analysis/kernels.h"
#include "profiler/analysis/rates.h"
#include "profiler/export/vendor_tables.h"
#include "profiler/trace/field_keys.h"

namespace glassine::profiler {
namespace {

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

Cell text_or_na(std::string_view text) { return text.empty() ? Cell{NotApplicable{}} : Cell{text}; }
Cell number_or_na(int64_t number) { return number == kUnknown ? Cell{NotApplicable{}} : Cell{number}; }

struct TensorFields {
  Field shapes, dtypes, formats;
};

std::array<std::string, 3> tensor_cells(const Trace& trace, DetailId detail, TensorFields fields) {
  const auto text = [&](Field field) { return std::string(trace.strings[trace.details.get(detail, field)]); };
  if (text(fields.dtypes).empty() && text(fields.shapes).empty()) return {};
  // The inner quotes are the vendors', and keep a spreadsheet from reading "64,784" as a number.
  std::array cells{'"' + text(fields.shapes) + '"', text(fields.dtypes), text(fields.formats)};
  if (trace.origin.producer != kGlassine) return cells;
  cells[1] = cells[2] = "";
  for (const std::string dtypes = text(fields.dtypes); const std::string_view dtype : split(dtypes, ';')) {
    const std::string_view separator = cells[2].empty() ? "" : ";";
    cells[1].append(separator).append(vendor_dtype(dtype));
    cells[2].append(separator).append("ND");
  }
  return cells;
}

void add_tensor_columns(TableOf<Launch>& table, const Trace& trace, TensorFields fields,
                        const std::array<std::string_view, 3>& headers) {
  const auto cells = std::make_shared<Memo<std::array<std::string, 3>>>();
  // PyTorch records the shapes of operators only.
  const bool borrows = trace.origin.producer == kPyTorch;
  for (size_t index = 0; index < headers.size(); ++index) {
    table.add(headers[index], [&trace, cells, fields, borrows, index](const Launch& launch) {
      const Spans& spans = trace.spans;
      const bool is_borrowed =
          borrows && spans.role[launch.span] == Role::device && spans.op[launch.span] != kNoRow;
      const DetailId detail = spans.detail[is_borrowed ? spans.op[launch.span] : launch.span];
      return text_or_na(cells->get(detail, [&] { return tensor_cells(trace, detail, fields); })[index]);
    });
  }
}

int64_t block_count(const Trace& trace, Row span) {
  const std::string_view grid = trace.field(span, Field::grid);
  if (grid.empty()) return trace.number(span, Field::blocks);
  int64_t blocks = 1;
  for (const std::string_view size : split(grid, ',')) {
    if (__builtin_mul_overflow(blocks, parse_integer(trim(size)).value_or(1), &blocks)) return kUnknown;
  }
  return blocks;
}

// Its values each end in a tab.
Cell metric(std::string_view metrics, size_t index) {
  for (; index > 0 && !metrics.empty(); --index) metrics.remove_prefix(metrics.find('\t') + 1);
  return text_or_na(metrics.substr(0, metrics.find('\t')));
}

Cell rounded_or_na(double number) {
  return std::isnan(number) ? Cell{NotApplicable{}} : Cell{Rounded{number}};
}

template <class Test>
bool any_kernel(const Trace& trace, Test test) {
  for (Row span = 0; span < trace.spans.size(); ++span) {
    if (trace.spans.is_kernel(span) && test(span)) return true;
  }
  return false;
}

void add_lineage_columns(TableOf<Launch>& table, const Trace& trace) {
  for (const auto& [header, name] :
       {std::pair("Operators", Field::ops), std::pair("Forward Operator", Field::forward_op),
        std::pair("Cell Path", Field::cell), std::pair("Source Line", Field::source)}) {
    const auto text = [&trace, field = name](Row span) { return trace.field(span, field); };
    if (any_kernel(trace, [&](Row span) { return !text(span).empty(); }))
      table.add(header, [text](const Launch& row) { return text_or_na(text(row.span)); });
  }
}

void add_rate_columns(TableOf<Launch>& table, const Trace& trace) {
  const auto rate = [&trace](double Rates::* member, double scale) {
    return [&trace, member, scale](const Launch& row) {
      return rounded_or_na(rates_of(trace, row.span).*member * scale);
    };
  };
  table.add("GFLOP/s", rate(&Rates::flops_per_s, 1e-9))
      .add("GB/s", rate(&Rates::bytes_per_s, 1e-9))
      .add("Roofline(%)", rate(&Rates::roofline_share, 100))
      .add("Roofline Bound",
           [&trace](const Launch& row) { return text_or_na(trace.field(row.span, Field::bound)); });
}

void add_count_columns(TableOf<Launch>& table, const Trace& trace) {
  for (const std::string_view key : {kCycles, kInstructions, kCacheMisses, kCacheReferences}) {
    const auto count = [&trace, key](Row span) { return hardware_count(trace, span, key); };
    if (any_kernel(trace, [&](Row span) { return count(span) != kUnknown; }))
      table.add(key, [count](const Launch& row) { return number_or_na(count(row.span)); });
  }
}

Table launch_table(const Trace& trace, const StepIndex& steps, bool has_step_column) {
  const Spans& spans = trace.spans;
  const auto types = std::make_shared<KernelTypes>(trace);
  const auto text = [&trace](Field field) {
    return [&trace, field](const Launch& row) { return text_or_na(trace.field(row.span, field)); };
  };
  const auto stream = [&trace](const Launch& row) {
    return trace.tracks[trace.spans.track[row.span]].stream;
  };
  TableOf table(launches(trace, steps), trace.strings);
  if (has_step_column) table.add("Step Id", &Launch::step);
  table.add("Device_id", [&](const Launch& row) { return trace.device_of(row.span); });
  table.add("Model ID", [&](const Launch& row) {
    return parse_integer(trace.field(row.span, Field::model)).value_or(kNoId);
  });
  table.add("Task ID", [stream](const Launch& row) {
    return number_or_na(stream(row) == kUnknown ? kUnknown : row.task);
  });
  table.add("Stream ID", [stream](const Launch& row) { return number_or_na(stream(row)); });
  table.add("Op Name", [&](const Launch& row) { return spans.name[row.span]; });
  table.add("OP Type", [types](const Launch& row) { return text_or_na(types->type_of(row.span)); });
  table.add("OP State", text(Field::state));
  table.add("Task Type", [types](const Launch& row) { return text_or_na(types->core_of(row.span)); });
  table.add("Task Start Time(us)", [&](const Launch& row) { return Timestamp{spans.start_ns[row.span]}; });
  table.add("Task Duration(us)", [&](const Launch& row) { return Duration{spans.duration_ns[row.span]}; });
  table.add("Task Wait Time(us)", [](const Launch& row) { return Duration{row.wait_ns}; });
  table.add("Block Dim",
            [&](const Launch& row) { return std::max<int64_t>(block_count(trace, row.span), 0); });
  table.add("Mix Block Dim", text(Field::mix_blocks)).add("HF32 Eligible", text(Field::hf32));
  add_tensor_columns(table, trace, {Field::input_shapes, Field::input_dtypes, Field::input_formats},
                     {"Input Shapes", "Input Data Types", "Input Formats"});
  add_tensor_columns(table, trace, {Field::output_shapes, Field::output_dtypes, Field::output_formats},
                     {"Output Shapes", "Output Data Types", "Output Formats"});
  table.add("Context ID", [&](const Launch& row) {
    const int64_t context = trace.number(row.span, Field::context);
    return number_or_na(context == kNoId ? kUnknown : context);
  });
  for (size_t index = 0; index < trace.metric_names.size(); ++index)
    table.add(trace.metric_names[index], [&trace, index](const Launch& row) {
      return metric(trace.field(row.span, Field::metrics), index);
    });
  table.add("FLOPs", text(Field::flops)).add("Bytes", text(Field::bytes));
  if (trace.origin.producer != kGlassine) return table.take();
  add_lineage_columns(table, trace);
  if (trace.wishes.rates) add_rate_columns(table, trace);
  add_count_columns(table, trace);
  return table.take();
}

}  // namespace

Table op_summary_table(const Trace& trace, const StepIndex& steps) {
  return launch_table(trace, steps, false);
}

Table kernel_details_table(const Trace& trace, const StepIndex& steps) {
  constexpr std::array<Spelling, 6> kRenamed{{{"Op Name", "Name"},
                                              {"OP Type", "Type"},
                                              {"Task Type", "Accelerator Core"},
                                              {"Task Start Time(us)", "Start Time(us)"},
                                              {"Task Duration(us)", "Duration(us)"},
                                              {"Task Wait Time(us)", "Wait Time(us)"}}};
  Table table = launch_table(trace, steps, !trace.steps.empty());
  for (Column& column : table.columns) {
    for (const auto& [before, after] : kRenamed) {
      if (column.header == before) column.header = after;
    }
  }
  return table;
}

Table l2_cache_table(const Trace& trace, const StepIndex& steps) {
  const auto count = [&trace](std::string_view key) {
    return [&trace, key](const Launch& row) { return hardware_count(trace, row.span, key); };
  };
  const auto misses = count(kCacheMisses), references = count(kCacheReferences);
  std::vector<Launch> rows =
      trace.origin.producer == kGlassine ? launches(trace, steps) : std::vector<Launch>();
  std::erase_if(rows, [&](const Launch& row) { return misses(row) == kUnknown; });
  return TableOf(std::move(rows), trace.strings)
      .add("Stream Id", [&](const Launch& row) { return trace.tracks[trace.spans.track[row.span]].stream; })
      .add("Task Id", &Launch::task)
      .add("Hit Rate",
           [=](const Launch& row) {
             if (references(row) <= 0) return rounded_or_na(NAN);
             // The two counters are read one after the other, so misses can outnumber references.
             const double missed = static_cast<double>(misses(row)) / static_cast<double>(references(row));
             return rounded_or_na(std::max(1 - missed, 0.0));
           })
      .add("Victim Rate", [](const Launch& /*row*/) { return Cell{NotApplicable{}}; })
      .add("Op Name", [&](const Launch& row) { return trace.spans.name[row.span]; })
      .add(kCacheMisses, misses)
      .add(kCacheReferences, references)
      .take();
}

Table op_statistic_table(const Trace& trace) {
  using Total = const OpTypeTotal&;
  return TableOf(op_type_totals(trace), trace.strings)
      .add("Device_id", &OpTypeTotal::device)
      .add("OP Type", [](Total row) { return text_or_na(row.type); })
      .add("Core Type", [](Total row) { return text_or_na(row.core); })
      .add("Count", [](Total row) { return row.durations.count; })
      .add("Total Time(us)", [](Total row) { return Duration{row.durations.total_ns}; })
      .add("Min Time(us)", [](Total row) { return Duration{row.durations.min_ns}; })
      .add("Avg Time(us)", [](Total row) { return Duration{row.durations.mean_ns()}; })
      .add("Max Time(us)", [](Total row) { return Duration{row.durations.max_ns}; })
      .add("Ratio(%)", [](Total row) { return Rounded{100 * row.share}; })
      .take();
}

}  // namespace glassine::profiler
