// The spans by which a kernel leads back to its ops, their cell and their line. While nothing is recorded,
// each costs one test.
#pragma once

#include <span>
#include <string>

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
OpStart current_op() noexcept;

class OpSpan {
 public:
  OpSpan(const Op& op, Inputs inputs) noexcept {
    if (recorder::enabled(Feature::host)) begin(op, inputs);
  }
  ~OpSpan() {
    if (start_ != 0) end();
  }
  OpSpan(const OpSpan&) = delete;
  OpSpan& operator=(const OpSpan&) = delete;

 private:
  void begin(const Op& op, Inputs inputs) noexcept;
  void end() noexcept;

  OpStart start_ = 0, outer_ = 0;
  OpStart* current_ = nullptr;  // The thread's, which is dear to look up twice.
  SiteId site_{};
  recorder::Argument origin_{};
};

// The ops in its scope differentiate `forward`.
class BackwardScope {
 public:
  explicit BackwardScope(OpStart forward) noexcept : is_active_(recorder::enabled(Feature::host)) {
    if (is_active_) outer_ = exchange_forward(forward);
  }
  ~BackwardScope() {
    if (is_active_) exchange_forward(outer_);
  }
  BackwardScope(const BackwardScope&) = delete;
  BackwardScope& operator=(const BackwardScope&) = delete;

 private:
  static OpStart exchange_forward(OpStart forward) noexcept;

  bool is_active_;
  OpStart outer_ = 0;
};

// Callers make one only while ops are recorded, since finding its site takes time.
class CellSpan {
 public:
  explicit CellSpan(SiteId site) noexcept;
  ~CellSpan();
  CellSpan(const CellSpan&) = delete;
  CellSpan& operator=(const CellSpan&) = delete;

 private:
  SiteId outer_;
  recorder::Span span_;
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
