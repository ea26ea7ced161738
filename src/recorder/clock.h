// The capture's clock: the CPU's counter where the kernel itself trusts it, else CLOCK_MONOTONIC.
#pragma once

#include <cstdint>

namespace glassine::recorder {
namespace detail {

extern bool use_counter;  // Set as the library loads.
uint64_t monotonic_ns() noexcept;

// The name is the kernel's, in /sys/devices/system/clocksource.
#if defined(__x86_64__)
constexpr const char* kCounterName = "tsc";
inline uint64_t read_counter() noexcept { return __builtin_ia32_rdtsc(); }
#elif defined(__aarch64__)
constexpr const char* kCounterName = "arch_sys_counter";
inline uint64_t read_counter() noexcept {
  uint64_t ticks;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
#else
constexpr const char* kCounterName = "none";
inline uint64_t read_counter() noexcept { return monotonic_ns(); }
#endif

}  // namespace detail

// Reads the capture's clock, in its own ticks.
inline uint64_t now() noexcept {
  return detail::use_counter ? detail::read_counter() : detail::monotonic_ns();
}

}  // namespace glassine::recorder
