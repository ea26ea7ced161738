// Calls a cell, and names it in profiles by its path from the outermost cell's class: "Net.blocks.3".
#include <cxxabi.h>

#include <cstdlib>
#include <typeinfo>

#include "base/text.h"
#include "glassine/nn.h"
#include "runtime/profiling/spans.h"

namespace glassine::nn {
namespace {

std::string class_name(const Cell& cell) {
  const char* mangled = typeid(cell).name();
  const std::unique_ptr<char, void (*)(void*)> full(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                    std::free);
  const std::string_view name = full ? full.get() : mangled;
  return std::string(after_last(name.substr(0, name.find('<')), "::"));
}

}  // namespace

struct Cell::Call {
  Call(const Cell& called, recorder::SiteId its_site) : cell(called), site(its_site), caller(innermost) {
    innermost = this;
  }
  ~Call() { innermost = caller; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  static inline thread_local const Call* innermost = nullptr;
  const Cell& cell;
  recorder::SiteId site;
  const Call* caller;
};

Tensor Cell::operator()(const Tensor& input) const {
  if (!recorder::enabled(recorder::Feature::host)) return construct(input);
  const Call* caller = Call::innermost;
  const uint64_t callers_site = caller ? static_cast<uint64_t>(caller->site) : 0;
  uint64_t sites = sites_.load(std::memory_order_relaxed);
  if (sites == 0 || sites >> 32 != callers_site) {
    sites =
        callers_site << 32 | static_cast<uint64_t>(recorder::cell_site(path_in(caller), class_name(*this)));
    sites_.store(sites, std::memory_order_relaxed);
  }
  const Call call(*this, static_cast<recorder::SiteId>(static_cast<uint32_t>(sites)));
  const profiling::CellSpan span(call.site);
  return construct(input);
}

std::string Cell::path_in(const Call* caller) const {
  const std::string inner = caller ? caller->cell.path_to(*this) : "";
  return inner.empty() ? class_name(*this) : caller->cell.path_in(caller->caller) + inner;
}

// Empty if it is none.
std::string Cell::path_to(const Cell& descendant) const {
  for (const auto& [name, child] : cells_) {
    const std::string rest = child->path_to(descendant);
    if (child.get() == &descendant || !rest.empty()) return std::string(".").append(name).append(rest);
  }
  return {};
}

}  // namespace glassine::nn
