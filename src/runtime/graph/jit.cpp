#include "glassine/jit.h"

#include "runtime/graph/trace.h"

namespace glassine::detail {

JitName::JitName(const std::string& name) : site_(static_cast<uint32_t>(recorder::host_site("jit", name))) {}

void JitName::run(const std::function<void()>& body) const {
  const recorder::Span span(static_cast<recorder::SiteId>(site_));
  graph::Trace::run_fused(body, {.function = static_cast<recorder::SiteId>(site_)});
}

}  // namespace glassine::detail
