#include <fmt/core.h>

#include <set>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profiler/analysis/kernels.h"
#include "profiler/analysis/memory.h"
#include "profiler/export/catalogue.h"
#include "profiler/export/database.h"
#include "profiler/export/sqlite_writer.h"
#include "profiler/export/vendor_tables.h"

namespace glassine::profiler {
namespace {

// One of the vendor's tables of codes. Names that it lacks get codes behind its own.
class Codes {
 public:
  using Entry = std::pair<int64_t, std::string>;

  Codes(std::vector<Entry> entries, int64_t first_free) : entries_(std::move(entries)), next_(first_free) {
    for (const auto& [code, name] : entries_) codes_[name] = code;
  }

  // For a table that counts from 0.
  static Codes counting(Words names) {
    std::vector<Entry> entries;
    for (const std::string_view name : names) entries.emplace_back(entries.size(), name);
    return {std::move(entries), 100};
  }

  int64_t operator[](std::string_view name) {
    if (name.empty()) return kUnknown;
    const auto [entry, is_new] = codes_.try_emplace(std::string(name), next_);
    if (is_new) entries_.emplace_back(next_++, name);
    return entry->second;
  }

  Table table(const Strings& strings) const {
    return TableOf(entries_, strings).add("id", &Entry::first).add("name", &Entry::second).take();
  }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, int64_t> codes_;
  int64_t next_;
};

// A span's row is its task id and its connection. A task shares the connection of its launch.
class TimelineDatabase {
 public:
  TimelineDatabase(const Trace& trace, SqliteWriter& database)
      : trace_(trace), spans_(trace.spans), database_(database), types_(trace) {}

  void write() {
    write_descriptions();
    write_tasks();
    write_kernels();
    write_collectives();
    write_api_calls();
    write_framework_calls();
    write_memory();
    for (const auto& [name, codes] :
         {std::pair("ENUM_API_TYPE", &levels_), std::pair("ENUM_HCCL_DATA_TYPE", &dtypes_),
          std::pair("ENUM_HCCL_LINK_TYPE", &links_), std::pair("ENUM_HCCL_TRANSPORT_TYPE", &transports_)}) {
      database_.add(name, codes->table(texts_));
    }
    std::vector<StringId> ids(texts_.size());
    for (size_t id = 0; id < ids.size(); ++id) ids[id] = static_cast<StringId>(id);
    const Table texts =
        TableOf(std::move(ids), texts_)
            .add("id", [](StringId id) { return static_cast<int64_t>(id); })
            .add("value",
                 [this](StringId id) { return id == StringId::empty ? "N/A" : valid_utf8(texts_[id]); })
            .take();
    database_.create("STRING_IDS", texts, true);
    database_.insert("STRING_IDS", texts);
  }

 private:
  int64_t text(std::string_view value) { return static_cast<int64_t>(texts_.intern(value)); }
  const Track& track(Row span) const { return trace_.tracks[spans_.track[span]]; }

  template <class Keep>
  TableOf<Row> spans_where(Keep keep) const {
    std::vector<Row> rows;
    for (Row span = 0; span < spans_.size(); ++span) {
      if (keep(span)) rows.push_back(span);
    }
    return {std::move(rows), texts_};
  }

  TableOf<Row>& add_times(TableOf<Row>& table) const {
    return table.add("startNs", [this](Row span) { return spans_.start_ns[span]; })
        .add("endNs", [this](Row span) { return spans_.end_ns(span); });
  }

  auto name() {
    return [this](Row span) { return text(trace_.name_of(span)); };
  }
  auto text_in(Field field) {
    return [this, field](Row span) { return text(trace_.field(span, field)); };
  }
  auto number_in(Field field, int64_t otherwise = kUnknown) const {
    return [this, field, otherwise](Row span) {
      return parse_integer(trace_.field(span, field)).value_or(otherwise);
    };
  }
  auto code_in(Field field, Codes& codes) const {
    return [this, field, &codes](Row span) { return codes[trace_.field(span, field)]; };
  }
  auto is_stand_in() const {
    return [this](Row span) { return is_operator(spans_.role[span]); };
  }
  auto thread() const {
    return [this](Row span) {
      // CANN's lane has a pid of its own.
      const int64_t process =
          trace_.origin.process_id != kUnknown ? trace_.origin.process_id : track(span).process_id;
      return (process & INT32_MAX) << 32 | (track(span).thread_id & UINT32_MAX);
    };
  }
  int64_t connection(Row task) const {
    return spans_.role[task] == Role::device && spans_.cause[task] != kNoRow ? spans_.cause[task] : task;
  }
  auto connection() const {
    return [this](Row task) { return connection(task); };
  }

  void write_descriptions() {
    using Entry = std::pair<std::string, std::string>;
    std::vector<Entry> entries{{"SCHEMA_VERSION_MAJOR", "1"},
                               {"SCHEMA_VERSION_MINOR", "0"},
                               {"SCHEMA_VERSION_MICRO", "0"},
                               {"SCHEMA_VERSION", "1.0.0"}};
    entries.emplace_back(kDatabaseFormatKey, std::to_string(kDatabaseFormat));
    entries.emplace_back(kDatabaseProducerKey, trace_.origin.producer);
    std::ranges::copy_if(trace_.metadata, std::back_inserter(entries),
                         [](const auto& entry) { return entry.second.starts_with('{'); });
    database_.add("META_DATA",
                  TableOf(entries, texts_).add("name", &Entry::first).add("value", &Entry::second).take());

    std::map<int32_t, std::string> devices;
    for (Row span = 0; span < spans_.size(); ++span) {
      if (spans_.is_kernel(span)) devices.try_emplace(trace_.device_of(span));
    }
    if (devices.empty())
      devices.try_emplace(trace_.given.step_times.empty() ? 0 : trace_.given.step_times.front().device);
    using Device = std::pair<int32_t, std::string>;
    std::vector<Device> rows;
    rows.reserve(devices.size());
    for (const auto& [id, unused] : devices)
      rows.emplace_back(id, trace_.device_names.contains(id) ? trace_.device_names.at(id) : "");
    database_.add("NPU_INFO",
                  TableOf(rows, texts_).add("id", &Device::first).add("name", &Device::second).take());
    database_.add("RANK_DEVICE_MAP",
                  TableOf(rows, texts_)
                      .add("rankId", [this](const Device& /*row*/) { return trace_.rank(); })
                      .add("deviceId", &Device::first)
                      .take());
    database_.add("HOST_INFO",
                  TableOf(std::vector{trace_.origin.host.empty() ? "unknown" : trace_.origin.host}, texts_)
                      .add("hostUid", [](const std::string& host) { return std::to_string(checksum(host)); })
                      .add("hostName", [](const std::string& host) { return host; })
                      .take());
    database_.add("STEP_TIME", TableOf(trace_.steps, texts_)
                                   .add("id", &Step::number)
                                   .add("startNs", &Step::start_ns)
                                   .add("endNs", &Step::end_ns)
                                   .take());
  }

  // Our column `name` keeps the names of copies, which the vendor's tasks lack.
  void write_tasks() {
    TableOf table = spans_where([this](Row span) {
      return spans_.kind[span] != SpanKind::communication &&
             (spans_.is_kernel(span) || spans_.role[span] == Role::device ||
              spans_.role[span] == Role::transfer);
    });
    add_times(table)
        .add("deviceId", [this](Row span) { return trace_.device_of(span); })
        .add("connectionId", connection());
    table.add("globalTaskId", std::identity()).add("globalPid", [this](Row /*span*/) {
      return trace_.origin.process_id;
    });
    table.add("taskType", [this](Row span) {
      return text(spans_.kind[span] == SpanKind::memory ? "MEMCPY_ASYNC"
                                                        : trace_.field(span, Field::task_type));
    });
    table.add("contextId", number_in(Field::context, kNoId));
    table.add("streamId", [this](Row span) {
      return spans_.role[span] == Role::op ? track(span).thread_id : track(span).stream;
    });
    table.add("taskId", number_in(Field::task))
        .add("modelId", number_in(Field::model, kNoId))
        .add("name", name())
        .add("isOperator", is_stand_in());
    database_.add("TASK", table.take());
  }

  void write_kernels() {
    const auto quoted = [this](Field field) {
      return [this, field](Row span) {
        return text(trace_.field(span, field).empty() ? ""
                                                      : fmt::format("\"{}\"", trace_.field(span, field)));
      };
    };
    TableOf table = spans_where([this](Row span) { return spans_.kind[span] == SpanKind::compute; });
    table.add("name", name())
        .add("globalTaskId", std::identity())
        .add("blockDim", number_in(Field::blocks, 0))
        .add("mixBlockDim", number_in(Field::mix_blocks, 0));
    table.add("taskType", [this](Row span) { return text(types_.core_of(span)); })
        .add("opType", [this](Row span) { return text(types_.type_of(span)); });
    table.add("inputFormats", text_in(Field::input_formats))
        .add("inputDataTypes", text_in(Field::input_dtypes))
        .add("inputShapes", quoted(Field::input_shapes));
    table.add("outputFormats", text_in(Field::output_formats))
        .add("outputDataTypes", text_in(Field::output_dtypes))
        .add("outputShapes", quoted(Field::output_shapes));
    table.add("attrInfo", [](Row /*span*/) { return 0; })
        .add("opState", text_in(Field::state))
        .add("hf32Eligible", text_in(Field::hf32));
    database_.add("COMPUTE_TASK_INFO",
                  table.add("flops", number_in(Field::flops)).add("bytes", number_in(Field::bytes)).take());

    struct Metric {
      Row span;
      int64_t name;
      double value;
    };
    std::vector<Metric> metrics;
    for (Row span = 0; span < spans_.size() && !trace_.metric_names.empty(); ++span) {
      const std::vector<std::string_view> values = split(trace_.field(span, Field::metrics), '\t');
      for (size_t index = 0; index < std::min(values.size(), trace_.metric_names.size()); ++index) {
        if (const std::optional<double> value = parse_real(values[index]))
          metrics.push_back({span, text(trace_.metric_names[index]), *value});
      }
    }
    database_.add("TASK_PMU_INFO", TableOf(std::move(metrics), texts_)
                                       .add("globalTaskId", &Metric::span)
                                       .add("name", &Metric::name)
                                       .add("value", &Metric::value)
                                       .take());
  }

  void write_collectives() {
    const auto unknown = [](Row /*span*/) { return kUnknown; };
    TableOf ops = spans_where([this](Row span) { return spans_.kind[span] == SpanKind::communication; });
    add_times(ops.add("opName", name()))
        .add("connectionId", connection())
        .add("groupName", text_in(Field::group))
        .add("opId", std::identity());
    ops.add("relay", unknown)
        .add("retry", unknown)
        .add("dataType", code_in(Field::dtype, dtypes_))
        .add("algType", unknown)
        .add("count", number_in(Field::elements));
    ops.add("opType", [this](Row span) { return text(types_.type_of(span)); })
        .add("deviceId", [this](Row span) { return trace_.device_of(span); });
    database_.add("COMMUNICATION_OP", ops.add("isOperator", is_stand_in()).take());

    const auto of_collective = [this](auto get) {
      return [this, get](Row span) {
        return spans_.cause[span] == kNoRow ? kUnknown : int64_t{get(spans_.cause[span])};
      };
    };
    TableOf tasks = spans_where([this](Row span) { return spans_.role[span] == Role::transfer; });
    tasks.add("name", of_collective(name())).add("globalTaskId", std::identity()).add("taskType", name());
    tasks.add("planeId", [this](Row span) {
      return parse_integer(after_last(trace_.strings[track(span).thread_name], " ")).value_or(0);
    });
    tasks.add("groupName", of_collective(text_in(Field::group)))
        .add("notifyId", unknown)
        .add("rdmaType", unknown);
    tasks.add("srcRank", number_in(Field::source_rank))
        .add("dstRank", number_in(Field::target_rank))
        .add("transportType", code_in(Field::transport, transports_));
    tasks.add("size", number_in(Field::bytes))
        .add("dataType", unknown)
        .add("linkType", code_in(Field::link, links_))
        .add("opId", of_collective(std::identity()));
    database_.add("COMMUNICATION_TASK_INFO", tasks.take());
  }

  void write_api_calls() {
    TableOf table = spans_where([this](Row span) { return spans_.role[span] == Role::api; });
    add_times(table).add("type", [this](Row span) {
      const std::string_view level = trace_.field(span, Field::level);
      return levels_[level.empty() ? trace_.strings[spans_.category[span]] : level];
    });
    table.add("globalTid", thread()).add("connectionId", std::identity());
    database_.add(
        "CANN_API",
        table.add("name", [this](Row span) { return text(after_last(trace_.name_of(span), "@")); }).take());
  }

  void write_framework_calls() {
    using Pair = std::pair<int64_t, int64_t>;
    std::set<Pair> connections;
    for (Row span = 0; span < spans_.size(); ++span) {
      if (spans_.role[span] == Role::device && spans_.op[span] != kNoRow)
        connections.emplace(spans_.op[span], connection(span));
      if (!is_operator(spans_.role[span]) || spans_.cause[span] == kNoRow) continue;
      for (const Row end : {span, spans_.cause[span]})
        connections.emplace(end, int64_t{spans_.size()} + span);
    }
    database_.add("CONNECTION_IDS", TableOf(std::vector(connections.begin(), connections.end()), texts_)
                                        .add("id", &Pair::first)
                                        .add("connectionId", &Pair::second)
                                        .take());

    std::set<StringId> stacks;
    const auto unknown = [](Row /*span*/) { return kUnknown; };
    TableOf calls = spans_where([this](Row span) {
      return is_operator(spans_.role[span]) || spans_.role[span] == Role::step ||
             spans_.role[span] == Role::frame;
    });
    add_times(calls)
        .add("globalTid", thread())
        .add("connectionId", std::identity())
        .add("name", name())
        .add("sequenceNumber", unknown)
        .add("fwdThreadId", unknown);
    calls.add("inputDtypes", text_in(Field::input_dtypes)).add("inputShapes", text_in(Field::input_shapes));
    calls.add("callchainId", [&](Row span) {
      const StringId stack = trace_.field_id(span, Field::stack);
      return stack == StringId::empty ? kUnknown : static_cast<int64_t>(*stacks.insert(stack).first);
    });
    calls.add("type", [this](Row span) {
      const Role role = spans_.role[span];
      return static_cast<int64_t>(role == Role::frame        ? ApiType::frame
                                  : role == Role::annotation ? ApiType::marker
                                                             : ApiType::op);
    });
    calls.add("kernelKind",
              [this](Row span) { return spans_.is_kernel(span) ? name_of(spans_.kind[span]) : ""; });
    database_.add("PYTORCH_API", calls.take());

    struct Frame {
      int64_t id, text, depth;
    };
    std::vector<Frame> frames;
    for (const StringId stack : stacks) {
      int64_t depth = 0;
      for (const std::string_view frame : split(trace_.strings[stack], ';'))
        frames.push_back({static_cast<int64_t>(stack), text(trim(frame)), depth++});
    }
    database_.add("PYTORCH_CALLCHAINS", TableOf(std::move(frames), texts_)
                                            .add("id", &Frame::id)
                                            .add("stack", &Frame::text)
                                            .add("stackDepth", &Frame::depth)
                                            .take());
  }

  template <class Item>
  void add_pool(TableOf<Item>& table, const std::string& prefix, PoolState Item::* pool) {
    table.add(prefix + "Allocated", [pool](const Item& row) { return (row.*pool).allocated; });
    table.add(prefix + "Reserved", [pool](const Item& row) { return (row.*pool).reserved; });
    table.add(prefix + "Active", [pool](const Item& row) { return (row.*pool).active; });
  }

  // Our column `deviceType` tells the host's memory from a device's.
  template <class Item>
  Table with_device(TableOf<Item>& table) {
    table.add("streamPtr", &Item::stream).add("deviceId", [this](const Item& row) {
      return parse_integer(after_last(trace_.strings[row.device], ":")).value_or(-1);
    });
    return table.add("deviceType", &Item::device).take();
  }

  void write_memory() {
    using Block = const MemoryBlock&;
    TableOf blocks(memory_blocks(trace_), trace_.strings);
    blocks.add("name", [this](Block row) { return text(trace_.strings[row.name]); })
        .add("size", &MemoryBlock::bytes);
    blocks.add("allocationTime", &MemoryBlock::allocated_ns)
        .add("releaseTime", &MemoryBlock::released_ns)
        .add("activeReleaseTime", &MemoryBlock::returned_ns);
    blocks.add("duration", [](Block row) { return row.age_at(row.released_ns); })
        .add("activeDuration", [](Block row) { return row.age_at(row.returned_ns); });
    add_pool(blocks, "allocationTotal", &MemoryBlock::at_allocation);
    add_pool(blocks, "releaseTotal", &MemoryBlock::at_release);
    database_.add("OP_MEMORY", with_device(blocks));

    TableOf samples(memory_samples(trace_), trace_.strings);
    samples.add("component", [this](const MemorySample& row) { return text(component_of(trace_, row)); })
        .add("timestamp", &MemorySample::time_ns);
    add_pool(samples, "total", &MemorySample::pool);
    database_.add("MEMORY_RECORD", with_device(samples));
  }

  const Trace& trace_;
  const Spans& spans_;
  SqliteWriter& database_;
  KernelTypes types_;
  Strings texts_;
  Codes levels_{{{5000, "runtime"},
                 {5500, "hccl"},
                 {10000, "node"},
                 {15000, "model"},
                 {20000, "acl"},
                 {50001, "op"},
                 {50002, "queue"},
                 {50003, "trace"},
                 {50004, "mstx"}},
                60000};
  Codes dtypes_ = Codes::counting({"INT8", "INT16", "INT32", "FP16", "FP32", "INT64", "UINT64", "UINT8",
                                   "UINT16", "UINT32", "FP64", "BFP16", "INT128"});
  Codes links_ = Codes::counting({"ON_CHIP", "HCCS", "PCIE", "ROCE", "SIO", "HCCS_SW", "STANDARD_ROCE"});
  Codes transports_ = Codes::counting({"SDMA", "RDMA", "LOCAL"});
};

// What our captures hold beyond the vendor's schema, as queries show it.
void add_query_tables(const Trace& trace, SqliteWriter& database) {
  RankTables rank(trace, 0);
  for (const auto& [name, make] : catalogue()) {
    if (!is_any_of(name, {"kernels", "kernel_operators", "markers", "compilations", "counters"})) continue;
    database.add("glassine_" + std::string(name), make(rank));
  }
}

}  // namespace

void write_timeline_database(const Trace& trace, const std::string& path) {
  AtomicFile file(path);
  SqliteWriter database(file.draft(), '\'' + path + '\'');
  TimelineDatabase(trace, database).write();
  if (trace.origin.producer == kGlassine) add_query_tables(trace, database);
  database.commit();
  file.commit();
}

}  // namespace glassine::profiler
