#include "base/atomic_file.h"
#include "profiler/analysis/step_table.h"
#include "profiler/export/communication_json.h"
#include "profiler/export/database.h"
#include "profiler/export/sqlite_writer.h"

namespace glassine::profiler {
namespace {

template <class Member>
auto microseconds_in(Member member) {
  return [member](const StepTime& row) {
    const int64_t ns = std::invoke(member, row);
    return ns == kUnknown ? NAN : static_cast<double>(ns) / 1000;
  };
}

Table step_table(const Trace& trace, const StepIndex& steps) {
  return TableOf(step_times(trace, steps), trace.strings)
      .add("deviceId", &StepTime::device)
      .add("step", [](const StepTime& row) { return row.step == kUnknown ? "" : std::to_string(row.step); })
      .add("computing", microseconds_in(&StepTime::computing_ns))
      .add("communication_not_overlapped", microseconds_in(&StepTime::exposed_ns))
      .add("overlapped", microseconds_in(&StepTime::overlapped_ns))
      .add("communication", microseconds_in(&StepTime::communication_ns))
      .add("free", microseconds_in(&StepTime::free_ns))
      .add("stage", microseconds_in(&StepTime::stage_ns))
      .add("bubble", microseconds_in(&StepTime::bubble_ns))
      .add("communication_not_overlapped_and_exclude_receive",
           microseconds_in(&StepTime::exposed_without_receives_ns))
      .add("preparing", microseconds_in(&StepTime::preparing_ns))
      .take();
}

// Each table starts with the operator and its group, and has the step and the kind near its end.
template <class Item>
TableOf<Item> keyed_table(std::vector<Item> rows, const Strings& strings) {
  TableOf table(std::move(rows), strings);
  return std::move(table.add("hccl_op_name", &CollectiveKey::name).add("group_name", &CollectiveKey::group));
}

template <class Item>
TableOf<Item>& add_step(TableOf<Item>& table) {
  table.add("step", [](const CollectiveKey& row) { return step_label(row.step); });
  return table.add("type",
                   [](const CollectiveKey& row) { return row.is_point_to_point ? "p2p" : "collective"; });
}

template <class Item>
void add_traffic(TableOf<Item>& table) {
  table.add("transport_type", &Item::transport);
  table.add("transit_size",
            [](const Item& row) { return static_cast<double>(row.traffic.bytes) / kBytesPerMegabyte; });
  table.add("transit_time", [](const Item& row) { return row.traffic.time_ns / kNsPerMs; });
  table.add("bandwidth", [](const Item& row) { return four_decimals(row.traffic.gigabytes_per_second()); });
}

Table time_table(const Communication& communication) {
  const auto of_tasks = [](auto member) {
    return
        [member](const Collective& row) { return row.has_tasks ? std::invoke(member, row) / kNsPerMs : NAN; };
  };
  TableOf table = keyed_table(communication.collectives, communication.strings);
  table.add("start_timestamp", [](const Collective& row) {
    return row.start_ns == kUnknown ? NAN : static_cast<double>(row.start_ns) / 1000;
  });
  table.add("elapse_time", [](const Collective& row) { return row.elapsed_ns / kNsPerMs; });
  table.add("transit_time", of_tasks(&Collective::transit_ns))
      .add("wait_time", of_tasks(&Collective::wait_ns));
  table.add("synchronization_time", of_tasks(&Collective::synchronisation_ns))
      .add("idle_time", of_tasks(&Collective::idle_ns));
  return add_step(table).take();
}

Table bandwidth_table(const Communication& communication) {
  struct Packets : CollectiveKey {
    StringId transport;
    Traffic traffic, packets;
    double large_ratio;
  };
  std::vector<Packets> rows;
  for (const Collective& collective : communication.collectives) {
    for (const Transport& transport : collective.transports) {
      const double ratio =
          four_decimals(large_packet_ratio(transport, communication.strings[transport.name]));
      if (transport.by_size.empty()) rows.push_back({collective, transport.name, transport.total, {}, ratio});
      for (const auto& [bytes, packets] : transport.by_size)
        rows.push_back(
            {collective, transport.name, transport.total, {bytes, packets.count, packets.time_ns}, ratio});
    }
  }
  TableOf table = keyed_table(std::move(rows), communication.strings);
  add_traffic(table);
  table.add("large_packet_ratio", &Packets::large_ratio);
  table.add("package_size",
            [](const Packets& row) { return static_cast<double>(row.packets.bytes) / kBytesPerMegabyte; });
  table.add("count", [](const Packets& row) { return row.packets.count; });
  table.add("total_duration", [](const Packets& row) { return row.packets.time_ns / kNsPerMs; });
  return add_step(table).take();
}

Table matrix_table(const Communication& communication) {
  TableOf table = keyed_table(communication.links, communication.strings);
  table.add("src_rank", [](const LinkTraffic& row) { return std::to_string(row.source); });
  table.add("dst_rank", [](const LinkTraffic& row) { return std::to_string(row.target); });
  add_traffic(table);
  return add_step(table)
      .add("op_name", [&](const LinkTraffic& row) { return Verbatim{communication.strings[row.op]}; })
      .take();
}

}  // namespace

void write_analysis_database(const Trace& trace, const StepIndex& steps, const Communication& communication,
                             const std::string& path) {
  AtomicFile file(path);
  SqliteWriter database(file.draft(), '\'' + path + '\'');
  database.add("StepTraceTime", step_table(trace, steps));
  if (!communication.collectives.empty()) {
    database.add("CommAnalyzerTime", time_table(communication));
    database.add("CommAnalyzerBandwidth", bandwidth_table(communication));
    database.add("CommAnalyzerMatrix", matrix_table(communication));
  }
  database.commit();
  file.commit();
}

}  // namespace glassine::profiler
