// Settings, counters and the progress bar.
#include "glassine/runtime.h"

#include "bindings/bindings.h"
#include "glassine/progress.h"

namespace glassine::python {

void bind_runtime(nb::module_& module) {
  using runtime::Counters;
  nb::class_<Counters>(module, "Counters", "Totals over all threads since the process began.")
      .def_ro("launches", &Counters::launches, "Generated kernels and library routines run.")
      .def_ro("graphs_compiled", &Counters::graphs_compiled,
              "Sequences of ops that were new to a compiled function.")
      .def_ro("kernels_compiled", &Counters::kernels_compiled, "Kernels that LLVM compiled.")
      .def_ro("kernels_loaded", &Counters::kernels_loaded, "Kernels that the disk cache held.")
      .def("__repr__", [](const Counters& c) {
        return fmt::format(
            "Counters(launches={}, graphs_compiled={}, kernels_compiled={}, kernels_loaded={})", c.launches,
            c.graphs_compiled, c.kernels_compiled, c.kernels_loaded);
      });
  module.def("counters", runtime::counters, "How much the runtime has launched and compiled so far.")
      .def("get_num_threads", runtime::get_num_threads, "The most threads that one kernel uses.")
      .def("set_num_threads", runtime::set_num_threads, "count"_a,
           "Sets the most threads that one kernel uses.")
      .def("instruction_set", runtime::instruction_set,
           "What kernels are generated for: 'avx512', 'avx2' or 'baseline'.");

  nb::class_<Progress>(module, "Progress", "A progress bar on standard error, drawn only on a terminal.")
      .def(nb::init<std::string, int64_t>(), "label"_a, "total"_a)
      .def("advance", &Progress::advance, "count"_a = 1, "Counts finished work.")
      .def("set_note", &Progress::set_note, "note"_a, "Sets the text beside the bar.")
      .def("finish", &Progress::finish, "Ends the bar.");
}

}  // namespace glassine::python
