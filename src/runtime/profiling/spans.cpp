#include "runtime/profiling/spans.h"

#include <array>
#include <bit>
#include <utility>

namespace glassine::profiling {
namespace {

using recorder::Key;

struct KnownOp {
  uint64_t hash = 0;
  SiteId site = SiteId::none;
};

struct ThreadContext {
  OpStart op = 0, forward = 0;
  SiteId cell = SiteId::none;
  std::array<KnownOp, 1024> known_ops;  // Two that share a place take turns, at the price of a lock.
};
constinit thread_local ThreadContext context;

uint64_t mix(uint64_t hash, uint64_t word) {
  const auto product = static_cast<unsigned __int128>(hash ^ word) * 0x9E3779B97F4A7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

[[gnu::cold]] SiteId describe_op(const Op& op, Inputs inputs) noexcept {
  try {
    std::vector<recorder::TensorInfo> tensors;
    for (const Tensor& input : inputs)
      tensors.push_back({{input.shape().begin(), input.shape().end()}, std::string(name(input.dtype()))});
    return recorder::op_site(op.name, tensors);
  } catch (const std::bad_alloc&) {
    return SiteId::none;
  }
}

SiteId site_of(ThreadContext& thread, const Op& op, Inputs inputs) noexcept {
  uint64_t hash = mix(0, std::bit_cast<uintptr_t>(&op));
  for (const Tensor& input : inputs) {
    hash = mix(hash, static_cast<uint64_t>(input.dtype()) << 32 | static_cast<uint64_t>(input.ndim()));
    for (const int64_t size : input.shape()) hash = mix(hash, size);
  }
  KnownOp& known = thread.known_ops[hash % thread.known_ops.size()];
  if (known.hash != hash) known = {hash, describe_op(op, inputs)};
  return known.site;
}

}  // namespace

SiteId (*innermost_frame)() noexcept = nullptr;

OpStart current_op() noexcept { return context.op; }

void OpSpan::begin(const Op& op, Inputs inputs) noexcept {
  ThreadContext& thread = context;
  site_ = site_of(thread, op, recorder::enabled(Feature::shapes) ? inputs : Inputs());
  if (thread.forward != 0) {
    origin_ = recorder::argument(Key::forward, thread.forward);
  } else {
    const SiteId frame =
        innermost_frame && recorder::enabled(Feature::stacks) ? innermost_frame() : SiteId::none;
    origin_ = recorder::argument(Key::place,
                                 static_cast<uint64_t>(frame) << 32 | static_cast<uint64_t>(thread.cell));
  }
  start_ = recorder::now();
  current_ = &thread.op;
  outer_ = std::exchange(thread.op, start_);
}

void OpSpan::end() noexcept {
  recorder::record_span(site_, start_, recorder::now(), {&origin_, origin_.wide != 0 ? 1U : 0U});
  *current_ = outer_;
}

OpStart BackwardScope::exchange_forward(OpStart forward) noexcept {
  return std::exchange(context.forward, forward);
}

CellSpan::CellSpan(SiteId site) noexcept : outer_(std::exchange(context.cell, site)), span_(site) {}

CellSpan::~CellSpan() { context.cell = outer_; }

CompileSpan::CompileSpan(const char* what) noexcept {
  if (!recorder::enabled(Feature::host)) return;
  site_ = recorder::host_site("compile", what);
  start_ = recorder::now();
}

CompileSpan::~CompileSpan() {
  if (is_recorded()) recorder::finish_span(site_, start_, recorder::TextArguments(reason_).get());
}

}  // namespace glassine::profiling
