// The spans by which a kernel leads back to its ops, their cell and their line. While nothing is recorded,
// each costs one test. They are inline, since a kernel leaves little of any other code in the caches.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <utility>

#include "recorder/events.h"
#include "runtime/ops/op.h"

namespace glassine::profiling {

using recorder::Feature;
using recorder::SiteId;

// An op is known by the ticks at which it began; 0 stands for none.
using OpStart = uint64_t;

// Set by an interpreter: the site of the calling thread's innermost frame.
extern SiteId (*innermost_frame)() noexcept;

// The op that this thread is in.
inline OpStart current_op() noexcept { return recorder::whereabouts.op; }

class OpSpan {
 public:
  OpSpan(const Op& op, Inputs inputs) noexcept {
    if (!recorder::enabled(Feature::host)) return;
    recorder::Whereabouts& thread = recorder::whereabouts;
    site_ = static_cast<SiteId>(std::atomic_ref(op.site).load(std::memory_order_relaxed));
    origin_ = thread.forward != 0
                  ? recorder::argument(recorder::Key::forward, thread.forward)
                  : recorder::argument(recorder::Key::place, static_cast<uint64_t>(thread.cell));
    if (site_ == SiteId::none || recorder::enabled(Feature::shapes | Feature::stacks)) describe(op, inputs);
    start_ = recorder::now();
    outer_ = std::exchange(thread.op, start_);
  }
  ~OpSpan() {
    if (start_ == 0) return;
    recorder::record_span(site_, start_, recorder::now(), {&origin_, origin_.wide != 0 ? 1U : 0U});
    recorder::whereabouts.op = outer_;
  }
  OpSpan(const OpSpan&) = delete;
  OpSpan& operator=(const OpSpan&) = delete;

 private:
  void describe(const Op& op, Inputs inputs) noexcept;

  OpStart start_ = 0, outer_ = 0;
  SiteId site_{};
  recorder::Argument origin_{};
};

// The ops in its scope differentiate `forward`.
class BackwardScope {
 public:
  explicit BackwardScope(OpStart forward) noexcept
      : outer_(std::exchange(recorder::whereabouts.forward, forward)) {}
  ~BackwardScope() { recorder::whereabouts.forward = outer_; }
  BackwardScope(const BackwardScope&) = delete;
  BackwardScope& operator=(const BackwardScope&) = delete;

 private:
  OpStart outer_;
};

// Callers make one only while ops are recorded, since finding its site takes time.
class CellSpan {
 public:
  explicit CellSpan(SiteId site) noexcept
      : outer_(std::exchange(recorder::whereabouts.cell, site)), start_(recorder::now()) {}
  ~CellSpan() {
    recorder::record_span(std::exchange(recorder::whereabouts.cell, outer_), start_, recorder::now(), {});
  }
  CellSpan(const CellSpan&) = delete;
  CellSpan& operator=(const CellSpan&) = delete;

 private:
  SiteId outer_;
  uint64_t start_;
};

// A compilation, with its reason.
class CompileSpan {
 public:
  explicit CompileSpan(const char* what) noexcept;
  ~CompileSpan();
  CompileSpan(const CompileSpan&) = delete;
  CompileSpan& operator=(const CompileSpan&) = delete;

  bool is_recorded() const { return site_ != SiteId::none; }
  void set_reason(std::string reason) { reason_ = std::move(reason); }

 private:
  SiteId site_ = SiteId::none;
  uint64_t start_ = 0;
  std::string reason_;
};

}  // namespace glassine::profiling
