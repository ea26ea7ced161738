#include "runtime/profiling/spans.h"

#include <array>
#include <bit>

namespace glassine::profiling {
namespace {

struct KnownOp {
  uint64_t hash = 0;
  SiteId site = SiteId::none;
};

// With their shapes. Two that share a place take turns, at the price of a lock.
constinit thread_local std::array<KnownOp, 1024> known_ops;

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

SiteId site_with_shapes(const Op& op, Inputs inputs) noexcept {
  uint64_t hash = mix(0, std::bit_cast<uintptr_t>(&op));
  for (const Tensor& input : inputs) {
    hash = mix(hash, static_cast<uint64_t>(input.dtype()) << 32 | static_cast<uint64_t>(input.ndim()));
    for (const int64_t size : input.shape()) hash = mix(hash, size);
  }
  KnownOp& known = known_ops[hash % known_ops.size()];
  if (known.hash != hash) known = {hash, describe_op(op, inputs)};
  return known.site;
}

}  // namespace

SiteId (*innermost_frame)() noexcept = nullptr;

void OpSpan::describe(const Op& op, Inputs inputs) noexcept {
  if (recorder::enabled(Feature::shapes)) {
    site_ = site_with_shapes(op, inputs);
  } else if (site_ == SiteId::none) {
    site_ = describe_op(op, {});
    std::atomic_ref(op.site).store(static_cast<uint32_t>(site_), std::memory_order_relaxed);
  }
  if (recorder::whereabouts.forward == 0 && innermost_frame && recorder::enabled(Feature::stacks))
    origin_.wide |= static_cast<uint64_t>(innermost_frame()) << 32;
}

CompileSpan::CompileSpan(const char* what) noexcept {
  if (!recorder::enabled(Feature::host)) return;
  site_ = recorder::host_site("compile", what);
  start_ = recorder::now();
}

CompileSpan::~CompileSpan() {
  if (is_recorded()) recorder::finish_span(site_, start_, recorder::TextArguments(reason_).get());
}

}  // namespace glassine::profiling
