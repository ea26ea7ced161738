// The profiler's core, and the events that Python makes itself.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "bindings/callbacks.h"
#include "glassine/profiler.h"
#include "glassine/recorder.h"
#include "recorder/events.h"
#include "recorder/launcher.h"
#include "runtime/graph/steps.h"
#include "runtime/graph/trace.h"

namespace glassine::python {
namespace {

using recorder::Feature;

void run_pending_ops() {
  if (graph::Trace* trace = graph::Trace::current()) trace->break_for(graph::Cause::profiler);
}

void bind_options(nb::module_& module) {
  using namespace profiler;
  nb::class_<Schedule>(module, "Schedule")
      .def(nb::init<int64_t, int64_t, int64_t, int64_t, int64_t, bool>())
      .def("action", [](const Schedule& self, int64_t step) { return static_cast<int>(self(step)); });
  nb::class_<Contents>(module, "Contents")
      .def(
          "__init__",
          [](Contents* self, int level, bool host, bool kernels, bool record_shapes, bool with_stack,
             bool profile_memory, bool data_process, bool l2_cache, bool markers,
             std::vector<std::string> include, std::vector<std::string> exclude) {
            new (self) Contents{static_cast<Level>(level),
                                host,
                                kernels,
                                record_shapes,
                                with_stack,
                                profile_memory,
                                data_process,
                                l2_cache,
                                markers,
                                std::move(include),
                                std::move(exclude)};
          },
          nb::kw_only(), "level"_a, "host"_a, "kernels"_a, "record_shapes"_a, "with_stack"_a,
          "profile_memory"_a, "data_process"_a, "l2_cache"_a, "markers"_a, "include_domains"_a,
          "exclude_domains"_a);
}

void bind_profiler(nb::module_& module) {
  using namespace profiler;
  const auto make = [](Profiler* self, const nb::bytes& folder, std::string worker, Contents contents,
                       int64_t keep_last_ns, int64_t storage_limit, std::vector<std::string> host_sys,
                       std::map<std::string, std::string> settings, int64_t first_step, nb::handle schedule,
                       nb::handle on_trace_ready, nb::handle on_warning) {
    ProfilerOptions options{.folder = {folder.c_str(), folder.size()},
                            .worker = std::move(worker),
                            .contents = std::move(contents),
                            .retention = {keep_last_ns, storage_limit},
                            .host_sys = std::move(host_sys),
                            .first_step = first_step,
                            .on_trace_ready = [call = Held(on_trace_ready)](Profiler&) { call.get()(); },
                            .on_warning =
                                [call = Held(on_warning)](const std::string& message) {
                                  call.get()(nb::bytes(message.data(), message.size()));
                                },
                            .settings = std::move(settings)};
    if (nb::isinstance<Schedule>(schedule)) {
      options.schedule = nb::cast<Schedule>(schedule);
    } else if (!schedule.is_none()) {
      options.schedule = [call = Held(schedule)](int64_t step) {
        return static_cast<Action>(nb::cast<int>(call.get()(step)));
      };
    }
    new (self) Profiler(std::move(options));
  };
  nb::class_<Profiler>(module, "Profiler")
      .def("__init__", make, nb::kw_only(), "folder"_a, "worker"_a, "contents"_a, "keep_last_ns"_a,
           "storage_limit"_a, "host_sys"_a, "settings"_a, "first_step"_a, "schedule"_a.none(),
           "on_trace_ready"_a, "on_warning"_a)
      .def("start", &Profiler::start)
      .def("step",
           [](Profiler& self, bool waits) {
             if (waits) run_pending_ops();
             self.step();
           })
      .def("stop", &Profiler::stop)
      .def("cancel", &Profiler::cancel)
      .def("add_metadata_json", &Profiler::add_metadata_json)
      .def_prop_ro("is_running", &Profiler::is_running)
      .def_prop_ro("step_number", &Profiler::step_number)
      .def_prop_ro("action", [](const Profiler& self) { return static_cast<int>(self.action()); })
      .def_prop_ro("folder",
                   [](const Profiler& self) { return nb::bytes(self.folder().data(), self.folder().size()); })
      .def_prop_ro("cycle_is_empty", &Profiler::cycle_is_empty);
  module.def("run_pending_ops", run_pending_ops);
  module.def("set_step_listener", [](nb::handle listener) {
    graph::set_step_listener([call = Held(listener)](recorder::StepSource source) {
      const nb::gil_scoped_acquire lock;
      call.get()(source == recorder::StepSource::program);
    });
  });
  module.def("make_folders", [](const nb::bytes& path) { make_folders(path.c_str()); });
  // Whole or not at all, and never in place of a file that is there.
  module.def("create_file", [](const nb::bytes& path, std::string_view content) {
    AtomicFile file(path.c_str());
    file.write(content);
    return ::link(file.draft().c_str(), path.c_str()) == 0;
  });
  module.def("rank_and_world_size", [] {
    const recorder::Launch launch = recorder::launch_from_environment();
    return std::pair(launch.rank.value_or(0), launch.world_size.value_or(1));
  });
}

void bind_events(nb::module_& module) {
  module
      .def(
          "end_step", [] { graph::Trace::end_step(recorder::StepSource::program); },
          "Marks the end of a step in the profile. The optimizer's own marks then no longer count.")
      .def(
          "is_recording", [] { return glassine_is_recording() != 0; },
          "Whether this process is being recorded.")
      .def("records_markers", [] { return recorder::enabled(Feature::markers); })
      .def("mark",
           [](const nb::bytes& message, const nb::bytes& domain) {
             recorder::mark({message.c_str(), message.size()}, {domain.c_str(), domain.size()});
           })
      .def("start_range",
           [](const nb::bytes& message, const nb::bytes& domain) {
             return recorder::start_range({message.c_str(), message.size()}, {domain.c_str(), domain.size()});
           })
      .def("end_range", recorder::end_range);

  // A span of host work lies between `start` and `finish`.
  struct HostSite {
    recorder::SiteId id;
  };
  nb::class_<HostSite>(module, "HostSite")
      .def("__init__",
           [](HostSite* self, const std::string& category, const std::string& name) {
             new (self) HostSite{recorder::host_site(category, name)};
           })
      .def_static("start", [] { return recorder::enabled(Feature::host) ? recorder::now() : 0; })
      .def("finish", [](const HostSite& self, uint64_t start) {
        if (start != 0 && recorder::enabled(Feature::host)) recorder::finish_span(self.id, start);
      });

  struct QueueSite {
    recorder::SiteId id;
  };
  nb::class_<QueueSite>(module, "QueueSite")
      .def("__init__",
           [](QueueSite* self, const std::string& name) {
             new (self) QueueSite{recorder::counter_site("dataset", name, "rows")};
           })
      .def("count", [](const QueueSite& self, double rows) {
        if (recorder::enabled(Feature::queues)) recorder::record_count(self.id, rows);
      });
}

}  // namespace

void bind_recording(nb::module_& module) {
  bind_options(module);
  bind_profiler(module);
  bind_events(module);
}

}  // namespace glassine::python
