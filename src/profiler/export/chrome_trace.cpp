#include "profiler/export/chrome_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "profiler/export/text_buffer.h"

namespace glassine::profiler {
namespace {

// The steps have a lane of their own: a mark can fall inside a span, and the two would not nest.
constexpr std::string_view kStepLane = R"("pid":1,"tid":1)";
constexpr size_t kFirstFreeId = 2;

std::string kernel_arguments(const Strings& strings, const KernelDetail& detail) {
  std::string members;
  const auto add = [&](std::string_view key, const std::string& value) {
    members += fmt::format(R"({}"{}":{})", members.empty() ? "" : ",", key, value);
  };
  if (detail.graph) add("Model Id", std::to_string(*detail.graph));
  if (detail.inputs.dtypes != StringId::empty) {
    add("Input Dims", json_string(strings[detail.inputs.shapes]));
    add("Input type", json_string(strings[detail.inputs.dtypes]));
  }
  if (detail.flops) add("FLOPs", std::to_string(*detail.flops));
  if (detail.bytes) add("Bytes", std::to_string(*detail.bytes));
  return members.empty() ? "" : fmt::format(R"(,"args":{{{}}})", members);
}

class ChromeTraceWriter {
 public:
  explicit ChromeTraceWriter(const Trace& trace) : trace_(trace) {
    if (trace.spans.size() > 0) origin_ns_ = trace.spans.start_ns.front();
    if (!trace.steps.empty()) origin_ns_ = std::min(origin_ns_, trace.steps.front().start_ns);
  }

  void write(AtomicFile& file) {
    out_.add("[");
    write_steps(file);
    write_spans(file, write_lanes());
    out_.add("\n]\n").commit(file);
  }

 private:
  TextBuffer& begin_event(std::string_view phase, std::string_view lane) {
    out_.add(is_first_event_ ? "\n" : ",\n");
    is_first_event_ = false;
    return out_.add(R"({"ph":")").add(phase).add("\",").add(lane);
  }

  TextBuffer& begin_span(std::string_view lane, int64_t start_ns, int64_t duration_ns) {
    begin_event("X", lane).add(R"(,"ts":)").add_microseconds(start_ns - origin_ns_);
    return out_.add(R"(,"dur":)").add_microseconds(duration_ns);
  }

  void write_name(std::string_view what, std::string_view lane, std::string_view name) {
    begin_event("M", lane).add(
        fmt::format(R"(,"name":"{}","args":{{"name":{}}}}})", what, json_string(name)));
  }

  void write_steps(AtomicFile& file) {
    if (trace_.steps.empty()) return;
    write_name("process_name", kStepLane, "Steps");
    write_name("thread_name", kStepLane, "Steps");
    for (const Step& step : trace_.steps) {
      begin_span(kStepLane, step.start_ns, step.duration_ns());
      out_.add(R"(,"cat":"step","name":"ProfilerStep#)").add_integer(step.number).add("\"}").spill(file);
    }
  }

  // Names the processes and threads, and returns each track's "pid" and "tid" members. Like Linux, it gives
  // a process the id of its first thread.
  std::vector<std::string> write_lanes() {
    std::vector<std::string> lanes;
    std::map<int64_t, size_t> pids;
    for (const Track& track : trace_.tracks) {
      const size_t tid = kFirstFreeId + lanes.size();
      const auto [pid, is_new] = pids.try_emplace(track.process_id, tid);
      const std::string& lane = lanes.emplace_back(fmt::format(R"("pid":{},"tid":{})", pid->second, tid));
      if (is_new) {
        write_name("process_name", lane,
                   fmt::format("{} (pid {})", trace_.strings[track.process_name], track.process_id));
      }
      write_name("thread_name", lane, fmt::format("Thread {}", track.thread_id));
    }
    return lanes;
  }

  void write_spans(AtomicFile& file, const std::vector<std::string>& lanes) {
    std::vector<std::string> texts(trace_.strings.size()), arguments(trace_.details.size());
    for (size_t id = 0; id < texts.size(); ++id)
      texts[id] = json_string(trace_.strings[static_cast<StringId>(id)]);
    for (size_t id = 0; id < arguments.size(); ++id)
      arguments[id] = kernel_arguments(trace_.strings, trace_.details[id]);

    const Spans& spans = trace_.spans;
    for (size_t span = 0; span < spans.size(); ++span) {
      begin_span(lanes[spans.track[span]], spans.start_ns[span], spans.duration_ns[span]);
      out_.add(R"(,"cat":)");
      out_.add(spans.is_kernel(span) ? std::string_view(R"("kernel")")
                                     : texts[static_cast<size_t>(spans.type[span])]);
      out_.add(R"(,"name":)").add(texts[static_cast<size_t>(spans.name[span])]);
      out_.add(arguments[spans.detail[span]]).add("}").spill(file);
    }
  }

  const Trace& trace_;
  int64_t origin_ns_ = INT64_MAX;
  TextBuffer out_;
  bool is_first_event_ = true;
};

}  // namespace

void write_chrome_trace(const Trace& trace, const std::string& path) {
  AtomicFile file(path);
  ChromeTraceWriter(trace).write(file);
}

}  // namespace glassine::profiler
