#include "glassine/streams.h"

#include <nanobind/stl/map.h>

#include "bindings/bindings.h"
#include "runtime/process/affinity.h"
#include "runtime/process/queue.h"

namespace glassine::python {

void bind_streams(nb::module_& module) {
  using runtime::Event, runtime::Stream;
  nb::class_<Event> event(module, "Event");
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<int>())
      .def("synchronize", &Stream::synchronize)
      .def("query", &Stream::query)
      .def("wait_event", &Stream::wait_event)
      .def("wait_stream", &Stream::wait_stream)
      .def_prop_ro("id", &Stream::id)
      .def_prop_ro("priority", &Stream::priority);
  event.def(nb::init<bool, bool>())
      .def("record", &Event::record)
      .def("synchronize", &Event::synchronize)
      .def("query", &Event::query)
      .def("elapsed_time", &Event::elapsed_time);
  module.def("current_stream", runtime::current_stream)
      .def("default_stream", runtime::default_stream)
      .def("communication_stream", runtime::communication_stream)
      .def("set_cur_stream", runtime::set_cur_stream)
      .def("synchronize", runtime::synchronize, "Waits for the work of all streams.")
      .def("let_streams_finish", Queue::let_all_finish)
      .def("launch_blocking", runtime::launch_blocking)
      .def("dispatch_threads_num", runtime::dispatch_threads_num)
      .def("set_cpu_affinity", runtime::set_cpu_affinity)
      .def("follow_dataset_affinity", [] { follow_affinity(Module::datasets); });
}

}  // namespace glassine::python
