#include "glassine/memory.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/tuple.h>

#include <bit>

#include "bindings/bindings.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/long_call.h"

namespace glassine::python {

void bind_memory(nb::module_& module) {
  using namespace runtime;
  module
      .def("set_memory",
           [](size_t init, size_t increase, size_t most, bool saves_memory, size_t huge_pages) {
             set_memory({init, increase, most, saves_memory, huge_pages});
           })
      .def(
          "memory_allocated", [] { return memory::usage().allocated; },
          "The bytes that tensors and running kernels hold, each block rounded up to 512.")
      .def(
          "memory_reserved", [] { return memory::usage().reserved; },
          "The bytes that the pools hold: those allocated, and those kept for reuse.")
      .def("reset_max_memory_allocated", reset_max_memory_allocated,
           "Starts the peak of `memory_allocated` again, from its present value.")
      .def("reset_max_memory_reserved", reset_max_memory_reserved,
           "Starts the peak of `memory_reserved` again, from its present value.")
      .def("empty_cache", empty_cache, "Hands the memory that no tensor uses back to the system.")
      .def("memory_replay", [](const std::vector<std::tuple<int64_t, int64_t, size_t>>& rows) {
        std::vector<TrackedBlock> blocks;
        blocks.reserve(rows.size());
        for (const auto& [start, end, size] : rows) blocks.push_back({start, end, size});
        const LongCall long_call;
        return memory_replay(blocks);
      });

  nb::class_<MemoryStats>(module, "MemoryStats")
      .def("__init__", [](MemoryStats* stats) { new (stats) MemoryStats(memory_stats()); })
      .def_ro("allocated", &MemoryStats::allocated)
      .def_ro("reserved", &MemoryStats::reserved)
      .def_ro("max_allocated", &MemoryStats::max_allocated)
      .def_ro("max_reserved", &MemoryStats::max_reserved)
      .def_ro("increase_size", &MemoryStats::increase_size)
      .def_prop_ro("regions", [](const MemoryStats& stats) {
        std::vector<std::tuple<uintptr_t, size_t>> regions;
        regions.reserve(stats.regions.size());
        for (const auto& [address, size] : stats.regions) regions.emplace_back(address, size);
        return regions;
      });

  nb::class_<PluggableAllocator>(module, "PluggableAllocator")
      .def_static("load", &PluggableAllocator::load,
                  nb::sig("def load(library: Any, alloc_name: str, free_name: str, /) -> PluggableAllocator"))
      .def_prop_ro("alloc",
                   [](const PluggableAllocator& self) { return std::bit_cast<uintptr_t>(self.alloc); })
      .def_prop_ro("free",
                   [](const PluggableAllocator& self) { return std::bit_cast<uintptr_t>(self.free); });
  nb::class_<MemPool>(module, "MemPool").def(nb::init<PluggableAllocator>());
  // Left by a call, since a collector may destroy it late and on any thread.
  struct PoolScope {
    std::unique_ptr<UseMemPool> scope;
    explicit PoolScope(const MemPool& pool) : scope(std::make_unique<UseMemPool>(pool)) {}
    PoolScope(const PoolScope&) = delete;
    ~PoolScope() { std::ignore = scope.release(); }
  };
  nb::class_<PoolScope>(module, "PoolScope")
      .def(nb::init<const MemPool&>())
      .def("leave", [](PoolScope& self) { self.scope.reset(); });
}

}  // namespace glassine::python
