// A digest as bytes, for its way from the machine that has the trace.
#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "base/checksum.h"
#include "base/fail.h"
#include "profiler/diagnosis/digest.h"

namespace glassine::profiler {

// A structured binding must name every member, so one that is added and not listed here does not compile.
#define GLASSINE_MEMBERS(Type, ...)                \
  template <class Archive>                         \
  void serialize(Archive& archive, Type& record) { \
    auto& [__VA_ARGS__] = record;                  \
    archive(__VA_ARGS__);                          \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
GLASSINE_MEMBERS(Origin, producer, rank, world_size, host, command, process_id, is_derived, cpus, threads,
                 cpu_set)
GLASSINE_MEMBERS(CauseTimes, ns)
GLASSINE_MEMBERS(StepCauses, number, start_ns, duration_ns, path, idle)
GLASSINE_MEMBERS(PathPart, cause, name, op, mean_ns, steady_ns)
GLASSINE_MEMBERS(Finding, kind, title, cost_ns, evidence, advice, source, is_estimate, has_prediction, ranks,
                 steps, step_ns, predicted_step_ns)
GLASSINE_MEMBERS(Arrival, key, start_ns, duration_ns, step, message)
GLASSINE_MEMBERS(Message, group, type, bytes, group_size)
GLASSINE_MEMBERS(Traffic, bytes, count, time_ns)
GLASSINE_MEMBERS(LinkTotal, group, transport, source, target, traffic)
GLASSINE_MEMBERS(RooflineRow, op, shapes, dtype, is_product, calls, time_ns, flops, bytes, limit_ns,
                 is_memory_bound)
GLASSINE_MEMBERS(DevicePeaks, float64, float32, float16, bytes_per_s)
GLASSINE_MEMBERS(MemoryPoint, time_ns, allocated, reserved)
GLASSINE_MEMBERS(MemoryCurve, device, has_totals, points)
GLASSINE_MEMBERS(MemoryHolder, op, source, bytes, blocks)
GLASSINE_MEMBERS(Durations, count, total_ns, min_ns, max_ns)
GLASSINE_MEMBERS(KernelRow, name, kind, durations)
GLASSINE_MEMBERS(Timeline::Bar, start_ns, duration_ns, name, lane, depth, style)
GLASSINE_MEMBERS(Timeline, rank, step, duration_ns, left_out, lanes, names, bars)
GLASSINE_MEMBERS(RankDigest, rank, origin, device_name, stage, has_steps, has_host, has_device, has_kernels,
                 steps, warm_up, parts, findings, computing_ns, communication_gain_ns, kernel_delay_ns,
                 arrivals, messages, steps_with_arrivals, links, roofline, peaks, utilisation, memory,
                 holders, operators_ns, kernels, flame, timelines)
// NOLINTEND(bugprone-macro-parentheses)

namespace {

// Raise the number with any change above.
constexpr std::string_view kFormat = "glassine digest 1\n";
constexpr size_t kChecksumDigits = 8;

std::string seal(std::string_view body) { return fmt::format("{:08x}", checksum(body)); }

}  // namespace

std::string to_bytes(const RankDigest& digest) {
  std::ostringstream body;
  cereal::PortableBinaryOutputArchive archive(body);
  archive(digest);
  return std::string(kFormat) + seal(body.view()) + body.str();
}

RankDigest digest_from_bytes(std::string_view bytes) {
  if (!bytes.starts_with(kFormat))
    fail(ErrorKind::value, "a digest is not of this release; install the same Glassine on every machine");
  const std::string_view rest = bytes.substr(kFormat.size()),
                         body = rest.substr(std::min(rest.size(), kChecksumDigits));
  if (!rest.starts_with(seal(body))) fail(ErrorKind::value, "a digest was damaged on its way; make it again");
  std::istringstream stream{std::string(body)};
  RankDigest digest;
  cereal::PortableBinaryInputArchive archive(stream);
  archive(digest);
  return digest;
}

}  // namespace glassine::profiler
