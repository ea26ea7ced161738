#include "profiler/analysis/communication.h"

#include <fmt/core.h>

#include <set>

#include "base/numbers.h"
#include "base/text.h"
#include "profiler/analysis/kernels.h"

namespace glassine::profiler {
namespace {

int64_t element_bytes(std::string_view dtype) {
  const std::string name = lower_case(after_last(dtype, "::"));
  if (is_any_of(name, {"complexdouble", "complex128"})) return 16;
  if (is_any_of(name, {"double", "long", "long int", "fp64", "float64", "complex64", "int64", "uint64",
                       "complexfloat"}))
    return 8;
  if (is_any_of(name, {"float", "int", "fp32", "float32", "int32", "uint32"})) return 4;
  if (is_any_of(name,
                {"half", "bfloat16", "short", "short int", "fp16", "float16", "bfp16", "int16", "uint16"}))
    return 2;
  return is_any_of(name, {"byte", "bool", "char", "unsigned char", "signed char", "int8", "uint8"}) ||
                 name.starts_with("float8")
             ? 1
             : 0;
}

// The larger of its input and its output. Gloo's operators have only their shapes.
int64_t message_bytes(const Trace& trace, Row span) {
  int64_t elements =
      std::max(trace.number(span, Field::elements), trace.number(span, Field::output_elements));
  std::string_view dtype = trace.field(span, Field::dtype);
  if (const std::string_view shapes = trace.field(span, Field::input_shapes);
      elements == kUnknown && !shapes.empty()) {
    dtype = split(trace.field(span, Field::input_dtypes), ';').front();
    elements = 1;
    for (const std::string_view size : split(split(shapes, ';').front(), ',')) {
      if (__builtin_mul_overflow(elements, parse_integer(size).value_or(-1), &elements) || elements < 0)
        return kUnknown;
    }
  }
  int64_t bytes = 0;
  return elements < 0 || element_bytes(dtype) == 0 ||
                 __builtin_mul_overflow(elements, element_bytes(dtype), &bytes)
             ? kUnknown
             : bytes;
}

// "allreduce" for "hcom_allReduce_", "gloo:all_reduce" and "ncclKernel_AllReduce_RING_LL_Sum_float".
std::string plain_type(std::string_view type) {
  if (type.starts_with("nccl") && contains(type, "_")) type = split(type, '_')[1];
  std::string plain = lower_case(after_last(after_last(type, "hcom_"), ":"));
  std::erase_if(plain, [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); });
  return plain;
}

class Builder {
 public:
  Builder(const Trace& trace, const StepIndex& steps) : trace_(trace), steps_(steps), types_(trace) {
    const Spans& spans = trace.spans;
    for (Row span = 0; span < spans.size(); ++span) {
      if (spans.role[span] == Role::transfer && spans.cause[span] != kNoRow)
        transfers_[spans.cause[span]].push_back(span);
    }
  }

  Communication build() && {
    const Spans& spans = trace_.spans;
    for (Row span = 0; span < spans.size(); ++span) {
      if (spans.kind[span] == SpanKind::communication) add(span);
    }
    if (!trace_.given.collectives.empty()) adopt_given();
    if (trace_.given.links.empty()) pick_links();
    for (LinkTraffic link : trace_.given.links) {
      for (StringId* id : {&link.name, &link.group, &link.transport, &link.op}) *id = copy(*id);
      result_.links.push_back(link);
    }
    const Strings& strings = result_.strings;
    std::ranges::sort(result_.links, {}, [&](const LinkTraffic& link) {
      return std::tuple(link.step, strings[link.group], strings[link.name], link.source, link.target);
    });
    return std::move(result_);
  }

 private:
  StringId intern(std::string_view text) { return result_.strings.intern(text); }
  StringId copy(StringId id) { return intern(trace_.strings[id]); }

  // Before 2024, only the operator around the launch described the collective.
  Row description_of(Row span) const {
    Row row = span;
    for (int level = 0; level < 3 && row != kNoRow; ++level, row = trace_.spans.op[row]) {
      if (!trace_.field(row, Field::collective).empty()) return row;
    }
    return span;
  }

  void add(Row span) {
    const Row described = description_of(span);
    const std::string_view name = trace_.name_of(span),
                           given_type = trace_.field(described, Field::collective);
    const std::string type = plain_type(given_type.empty() ? types_.type_of(span) : given_type);
    std::string_view group = trace_.field(described, Field::group);
    // HCCL's names hold the last digits of their group's id.
    if (group.empty())
      group = name.starts_with("hcom_") && contains(name, "__") ? split(after_last(name, "__"), '_').front()
                                                                : "0";

    Collective row{
        {.step = steps_.of(span), .group = intern(group), .is_point_to_point = is_point_to_point(type)}};
    // Elsewhere ranks match a collective by its place among those of its group. Only two take part in a send.
    int64_t& place = places_[{row.step, row.group, row.is_point_to_point}];
    row.name = intern(name.starts_with("hcom_") ? name : fmt::format("{}__{}_{}", type, group, place));
    if (!names_.emplace(row.step, row.group, row.name).second)
      row.name = intern(fmt::format("{}_{}", name, place));
    ++place;
    row.span = span;
    row.type = intern(type);
    row.start_ns = trace_.spans.start_ns[span];
    row.elapsed_ns = static_cast<double>(trace_.spans.duration_ns[span]);
    row.bytes = message_bytes(trace_, described);
    row.group_size = trace_.number(described, Field::group_size);
    if (const auto found = transfers_.find(span); found != transfers_.end())
      add_transfers(row, found->second);
    result_.collectives.push_back(std::move(row));
  }

  // "HCCS", "RDMA" and so on; empty for a task that moves no data.
  std::string_view transport_of(Row task) const {
    constexpr int64_t kNotificationBytes = 4;
    const std::string_view name = trace_.name_of(task), link = trace_.field(task, Field::link);
    if (starts_with_any(name, {"RDMASend", "RDMA_PAYLOAD"}))
      return trace_.number(task, Field::bytes) > kNotificationBytes ? "RDMA" : "";
    if (!starts_with_any(name, {"Memcpy", "Reduce"})) return "";
    return link.starts_with("HCCS") ? "HCCS" : link == "PCIE" || link == "SIO" ? link : "LOCAL";
  }

  // A send only posts its data, which has arrived when the plane's next wait ends.
  double transfer_ns(std::span<const Row> rest, std::string_view transport) const {
    const Spans& spans = trace_.spans;
    constexpr size_t kMostTasksBetween = 256;
    for (const Row later : rest.first(transport == "RDMA" ? std::min(rest.size(), kMostTasksBetween) : 0)) {
      if (spans.track[later] == spans.track[rest[0]] && trace_.name_of(later) == "Notify_Wait")
        return static_cast<double>(spans.end_ns(later) - spans.start_ns[rest[0]]);
    }
    return static_cast<double>(spans.duration_ns[rest[0]]);
  }

  void add_transfers(Collective& row, std::span<const Row> tasks) {
    const Spans& spans = trace_.spans;
    const auto plane_of = [&](Row task) { return trace_.tracks[spans.track[task]].thread_id; };
    // The main plane is the first that moves data between devices.
    std::pair<bool, int64_t> main(true, INT64_MAX);
    for (const Row task : tasks)
      main = std::min(main, {is_any_of(transport_of(task), {"", "LOCAL"}), plane_of(task)});

    row.has_tasks = true;
    std::map<std::string_view, Transport> transports;
    std::map<std::pair<int64_t, int64_t>, LinkTraffic> links;
    double posted_until_ns = 0;  // Counted from the collective's start.
    for (size_t index = 0; index < tasks.size(); ++index) {
      const Row task = tasks[index];
      const std::string_view transport = transport_of(task);
      const Traffic traffic{std::max<int64_t>(trace_.number(task, Field::bytes), 0), 1,
                            transfer_ns(tasks.subspan(index), transport)};
      const auto start_ns = static_cast<double>(spans.start_ns[task] - row.start_ns);
      const bool is_main = plane_of(task) == main.second;
      if (is_main && trace_.name_of(task) == "Notify_Wait" && start_ns >= posted_until_ns) {
        row.wait_ns += traffic.time_ns;
        if (row.transit_ns == 0) row.synchronisation_ns += traffic.time_ns;
      }
      if (transport.empty()) continue;
      const int64_t source = trace_.number(task, Field::source_rank),
                    given_target = trace_.number(task, Field::target_rank);
      const int64_t target = given_target == UINT32_MAX || given_target < 0 ? source : given_target;
      if (source >= 0)
        links.try_emplace({source, target}, LinkTraffic{row, source, target, intern(transport), row.name})
            .first->second.traffic.add(traffic);
      if (transport == "LOCAL") continue;
      if (is_main) row.transit_ns += traffic.time_ns;
      if (is_main && transport == "RDMA") posted_until_ns = start_ns + traffic.time_ns;
      transports[transport].total.add(traffic);
      transports[transport].by_size[traffic.bytes].add(traffic);
      if (transport != "RDMA") transports["SDMA"].total.add(traffic);
    }
    for (auto& [name, transport] : transports)
      row.transports.emplace_back(std::move(transport)).name = intern(name);
    for (const auto& [ends, link] : links) links_[{row.step, row.group, row.type, ends}].push_back(link);
  }

  // For each link and type of collective, the matrix shows the fastest, the median, the slowest and the sum.
  void pick_links() {
    for (auto& [key, links] : links_) {
      std::ranges::sort(links, {}, [](const LinkTraffic& link) {
        return std::pair(-link.traffic.gigabytes_per_second(), link.op);
      });
      const auto pick = [&](std::string_view label, const LinkTraffic& link) -> LinkTraffic& {
        result_.links.push_back(link);
        result_.links.back().name = intern(fmt::format("{}-{}", result_.strings[get<2>(key)], label));
        return result_.links.back();
      };
      pick("top1", links.front());
      pick("middle", links[links.size() / 2]);
      for (size_t place = 1; place <= std::min<size_t>(links.size(), 3); ++place)
        pick(fmt::format("bottom{}", place), links[links.size() - place]);
      LinkTraffic& total = pick("total", links.front());
      total.op = StringId::empty;
      for (const LinkTraffic& link : std::span(links).subspan(1)) total.traffic.add(link.traffic);
    }
  }

  // The spans add what the vendor's rows lack.
  void adopt_given() {
    std::map<std::pair<int64_t, StringId>, Collective> measured;
    for (Collective& row : std::exchange(result_.collectives, {}))
      measured[{row.step, row.name}] = std::move(row);
    for (Collective row : trace_.given.collectives) {
      row.type = intern(plain_type(split(after_last(trace_.strings[row.name], "hcom_"), '_').front()));
      row.name = copy(row.name);
      row.group = copy(row.group);
      for (Transport& transport : row.transports) transport.name = copy(transport.name);
      if (const auto found = measured.find({row.step, row.name}); found != measured.end()) {
        row.span = found->second.span;
        row.start_ns = found->second.start_ns;
        row.bytes = found->second.bytes;
        row.group_size = found->second.group_size;
      }
      result_.collectives.push_back(std::move(row));
    }
    std::ranges::sort(result_.collectives, {},
                      [](const Collective& row) { return std::pair(row.start_ns, row.name); });
  }

  const Trace& trace_;
  const StepIndex& steps_;
  KernelTypes types_;
  Communication result_;
  std::map<Row, std::vector<Row>> transfers_;
  std::map<std::tuple<int64_t, StringId, bool>, int64_t> places_;
  std::set<std::tuple<int64_t, StringId, StringId>> names_;
  std::map<std::tuple<int64_t, StringId, StringId, std::pair<int64_t, int64_t>>, std::vector<LinkTraffic>>
      links_;
};

}  // namespace

Communication communication(const Trace& trace, const StepIndex& steps) {
  return Builder(trace, steps).build();
}

double large_packet_ratio(const Transport& transport, std::string_view name) {
  const int64_t large_bytes = name == "RDMA" ? 500'000 : 32'000'000;
  double large = 0, all = 0;
  for (const auto& [bytes, traffic] : transport.by_size) {
    all += static_cast<double>(traffic.count);
    large += bytes >= large_bytes ? static_cast<double>(traffic.count) : 0;
  }
  return all > 0 ? large / all : 0;
}

}  // namespace glassine::profiler
