// What a moment of a step is put down to.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace glassine::profiler {

enum class Cause : uint8_t {
  compute,
  communication,
  copy,
  data_loading,
  dispatch,         // The host is in an operator or an API call.
  host_code,        // The host is in neither, which mostly means Python.
  launch,           // From a launch, or the kernel before, until a kernel starts.
  synchronisation,  // What a blocking call takes once the device is done.
  compilation,
  garbage_collection,
  allocation,
  unknown,
};
constexpr size_t kCauseCount = static_cast<size_t>(Cause::unknown) + 1;

struct CauseName {
  std::string_view key, words;
};
constexpr std::array<CauseName, kCauseCount> kCauseNames{{{"compute", "computing"},
                                                          {"communication", "communication"},
                                                          {"copy", "copies"},
                                                          {"data_loading", "data loading"},
                                                          {"dispatch", "operator dispatch"},
                                                          {"host_code", "host code"},
                                                          {"launch", "launch latency"},
                                                          {"synchronisation", "synchronisation"},
                                                          {"compilation", "compilation"},
                                                          {"garbage_collection", "garbage collection"},
                                                          {"allocation", "allocation"},
                                                          {"unknown", "untraced time"}}};

inline std::string_view key_of(Cause cause) { return kCauseNames[static_cast<size_t>(cause)].key; }
inline std::string_view words_of(Cause cause) { return kCauseNames[static_cast<size_t>(cause)].words; }

// Sums of whole nanoseconds stay exact in a double for 104 days.
struct CauseTimes {
  std::array<double, kCauseCount> ns{};

  double& operator[](Cause cause) { return ns[static_cast<size_t>(cause)]; }
  double operator[](Cause cause) const { return ns[static_cast<size_t>(cause)]; }

  double sum(std::initializer_list<Cause> causes) const {
    double sum_ns = 0;
    for (const Cause cause : causes) sum_ns += (*this)[cause];
    return sum_ns;
  }

  double total() const {
    double total_ns = 0;
    for (const double part_ns : ns) total_ns += part_ns;
    return total_ns;
  }

  void add(const CauseTimes& other, double weight = 1) {
    for (size_t index = 0; index < kCauseCount; ++index) ns[index] += weight * other.ns[index];
  }

  Cause largest() const {
    size_t best = 0;
    for (size_t index = 1; index < kCauseCount; ++index) best = ns[index] > ns[best] ? index : best;
    return static_cast<Cause>(best);
  }
};

}  // namespace glassine::profiler
