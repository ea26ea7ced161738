#include "profiler/diagnosis/device_peaks.h"

#include "base/numbers.h"
#include "base/text.h"
#include "profiler/import/json/document.h"

namespace glassine::profiler {
namespace {

struct KnownDevice {
  std::string_view name, variant;
  double float64, float32, float16, gigabytes_per_s;  // Dense TFLOP/s; float32 with TF32 where there is that.
};

// From the makers' data sheets. The first match holds. An MI250 shows as two devices, and these are one's.
constexpr auto kKnownDevices = std::to_array<KnownDevice>({
    {"H200", "", 67, 495, 989, 4800},
    {"H100", "PCIe", 51, 378, 756, 2000},
    {"H100", "NVL", 60, 418, 835, 3900},
    {"H100", "", 67, 495, 989, 3350},
    {"A100", "SXM4-80GB", 19.5, 156, 312, 2039},
    {"A100", "80GB", 19.5, 156, 312, 1935},
    {"A100-", "", 19.5, 156, 312, 1555},
    {"V100", "PCIE", 7, 14, 112, 900},
    {"V100", "", 7.8, 15.7, 125, 900},
    {"Tesla T4", "", 0.25, 8.1, 65, 320},
    {"MI300X", "", 163.4, 163.4, 1307.4, 5300},
    {"MI250", "", 47.9, 47.9, 191.5, 1638},
});

// Keys are "flops_per_s/<threads>/<dtype>" and "bytes_per_s/<threads>/<bytes touched>".
DevicePeaks measured_peaks(const std::string& roofline) {
  DevicePeaks peaks;
  std::pair<int64_t, int64_t> widest;
  for (const json::Value& entry : json::parse_leniently(roofline).items) {
    const std::vector<std::string_view> parts = split(entry.key, '/');
    if (parts.size() != 3) continue;
    const std::pair reach(parse_integer(parts[2]).value_or(0), parse_integer(parts[1]).value_or(0));
    if (parts[0] == "flops_per_s") {
      double& peak = parts[2] == "float64"   ? peaks.float64
                     : parts[2] == "float32" ? peaks.float32
                                             : peaks.float16;
      peak = std::max(peak, entry.real());
    } else if (reach > widest) {
      widest = reach;
      peaks.bytes_per_s = entry.real();
    }
  }
  if (peaks.float16 == 0) peaks.float16 = peaks.float32;
  return peaks;
}

}  // namespace

DevicePeaks peaks_of(const Trace& trace, Peaks given) {
  DevicePeaks peaks;
  const std::string_view name =
      trace.device_names.empty() ? std::string_view() : trace.device_names.begin()->second;
  const auto known = std::ranges::find_if(kKnownDevices, [&](const KnownDevice& device) {
    return contains(name, device.name) && contains(name, device.variant);
  });
  if (const auto measured = trace.settings.find("roofline"); measured != trace.settings.end()) {
    peaks = measured_peaks(measured->second);
  } else if (known != kKnownDevices.end() && std::ranges::count(trace.spans.role, Role::device) > 0) {
    peaks = {known->float64 * 1e12, known->float32 * 1e12, known->float16 * 1e12,
             known->gigabytes_per_s * 1e9};
  }
  if (given.flops_per_s > 0) peaks.float64 = peaks.float32 = peaks.float16 = given.flops_per_s;
  if (given.bytes_per_s > 0) peaks.bytes_per_s = given.bytes_per_s;
  return peaks;
}

}  // namespace glassine::profiler
