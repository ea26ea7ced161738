#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "base/atomic_file.h"
#include "base/cpu_count.h"
#include "base/text.h"
#include "bindings/errors.h"
#include "glassine/analysis.h"
#include "profiler/export/comparison_formats.h"
#include "profiler/export/diagnosis_formats.h"
#include "profiler/export/page.h"
#include "profiler/export/summary_formats.h"
#include "profiler/profile.h"

namespace glassine::python {
namespace {

namespace nb = nanobind;
using profiler::ColumnData;
using profiler::Profile;

// Lets Ctrl-C through. Taking the interpreter can mean waiting for another thread, so it is done seldom.
void check_signals(int64_t /*bytes*/) {
  thread_local std::chrono::steady_clock::time_point next;
  if (std::chrono::steady_clock::now() < next) return;
  next = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  const nb::gil_scoped_acquire interpreter;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

template <class Call>
auto without_interpreter(Call call) {
  const nb::gil_scoped_release released;
  return call();
}

// NumPy takes over the vector's memory.
template <class Element, class Stored>
nb::object to_numpy(std::vector<Stored>&& values) {
  auto kept = std::make_unique<std::vector<Stored>>(std::move(values));
  const nb::capsule owner(kept.get(),
                          [](void* vector) noexcept { delete static_cast<std::vector<Stored>*>(vector); });
  std::vector<Stored>& data = *kept.release();
  data.reserve(1);
  return nb::cast(nb::ndarray<nb::numpy, Element, nb::ndim<1>>(data.data(), {data.size()}, owner));
}

// For each column: its name, its values, where it is null, and the texts that its values index or None.
nb::list to_python(std::vector<ColumnData> columns) {
  nb::list converted;
  for (ColumnData& column : columns) {
    nb::list texts;
    for (size_t id = 0; id < column.texts.size(); ++id) {
      const std::string_view text = column.texts[static_cast<profiler::StringId>(id)];
      texts.append(nb::str(text.data(), text.size()));
    }
    const bool is_real = column.type == profiler::ColumnType::real;
    converted.append(nb::make_tuple(
        column.header,
        is_real ? to_numpy<double>(std::move(column.reals)) : to_numpy<int64_t>(std::move(column.integers)),
        to_numpy<bool>(std::move(column.is_null)),
        column.type == profiler::ColumnType::text ? nb::object(texts) : nb::none()));
  }
  return converted;
}

profiler::Request request_of(const nb::bytes& path, const std::string& capture, const std::string& ranks,
                             const std::string& steps, int threads) {
  profiler::Request request{std::string(path.c_str(), path.size()), capture};
  if (!ranks.empty()) request.ranks = profiler::NumberSet::parse(ranks, "ranks");
  if (!steps.empty()) request.steps = profiler::NumberSet::parse(steps, "steps");
  request.options.threads = threads > 0 ? threads : usable_cpu_count();
  request.options.advance = check_signals;
  return request;
}

void open_profile(Profile* self, const nb::bytes& path, const std::string& capture, const std::string& ranks,
                  const std::string& steps, int threads) {
  profiler::Request request = request_of(path, capture, ranks, steps, threads);
  without_interpreter([&] { return new (self) Profile(std::move(request)); });
}

std::vector<std::string> table_names() {
  std::vector<std::string> names;
  for (const auto& [name, table] : profiler::empty_tables()) names.emplace_back(name);
  return names;
}

std::vector<std::string> losses(const Profile& profile) {
  std::vector<std::string> messages;
  for (const profiler::Warning& warning : profile.warnings().list()) {
    if (warning.severity == profiler::Severity::loss || warning.code == "older_runs")
      messages.push_back(std::string(warning.code) + ": " + valid_utf8(warning.message()));
  }
  return messages;
}

// A tuple for each row, in the order of the members of profiler::Average.
nb::list averages(const Profile& profile, bool by_shapes, int frames) {
  nb::list rows;
  for (const profiler::Average& row :
       without_interpreter([&] { return profile.averages({by_shapes, frames}); })) {
    rows.append(nb::make_tuple(valid_utf8(row.name), valid_utf8(row.shapes), valid_utf8(row.stack), row.count,
                               row.host_ns.self, row.host_ns.total, row.device_ns.self, row.device_ns.total,
                               row.host_bytes.self, row.host_bytes.total, row.device_bytes.self,
                               row.device_bytes.total, row.flops));
  }
  return rows;
}

// The folders that were written, and the warnings.
nb::tuple analyse(const nb::bytes& path, const std::vector<std::string>& export_type,
                  std::optional<bool> simplifies, const std::vector<int64_t>& step_list, bool pretty,
                  int threads) {
  const std::string folder(path.c_str(), path.size());
  const profiler::AnalysisOptions options{export_type, simplifies, step_list,
                                          pretty,      threads,    [] { check_signals(0); }};
  const profiler::AnalysisResult result =
      without_interpreter([&] { return profiler::analyse(folder, options); });
  nb::list folders, warnings;
  for (const std::string& written : result.folders) folders.append(nb::bytes(written.data(), written.size()));
  for (const std::string& warning : result.warnings) warnings.append(valid_utf8(warning));
  return nb::make_tuple(folders, warnings);
}

// Gives `take` each rank's digest as soon as it is made. Returns each warning's code, whether it is a loss,
// and its message.
nb::list digest_ranks(const nb::bytes& path, const std::string& capture, const std::string& ranks,
                      const std::string& steps, int threads, double flops_per_s, double bytes_per_s,
                      const nb::callable& take) {
  const profiler::Request request = request_of(path, capture, ranks, steps, threads);
  profiler::Warnings warnings;
  without_interpreter([&] {
    profiler::Session(request, warnings).for_each_rank([&](const profiler::Trace& trace) {
      const std::string bytes = to_bytes(
          digest(trace, {profiler::Scope::report, {flops_per_s, bytes_per_s}, request.options.threads}));
      const nb::gil_scoped_acquire interpreter;
      take(nb::bytes(bytes.data(), bytes.size()));
    });
  });
  nb::list told;
  for (const profiler::Warning& warning : warnings.list())
    told.append(nb::make_tuple(std::string(warning.code), warning.severity == profiler::Severity::loss,
                               valid_utf8(warning.message())));
  return told;
}

using Told = std::vector<std::tuple<std::string, bool, std::string>>;

std::string report_page(const profiler::Diagnosis& diagnosis, const std::string& name, const Told& told) {
  std::vector<profiler::Warning> warnings;
  for (const auto& [code, is_loss, message] : told)
    warnings.push_back({{code, is_loss ? profiler::Severity::loss : profiler::Severity::note, message}, 1});
  return profiler::text_of(
      [&](profiler::TextBuffer& out) { write_report_page(diagnosis, name, warnings, out); });
}

void bind_diagnosis(nb::module_& module) {
  using profiler::Comparison;
  using profiler::Diagnosis;
  using profiler::text_of;
  using profiler::TextBuffer;
  module.def("digest_ranks", digest_ranks,
             nb::sig("def digest_ranks(path: bytes, capture: str, ranks: str, steps: str, threads: int, "
                     "flops_per_s: float, bytes_per_s: float, "
                     "take: typing.Callable[[bytes], object], /) -> list[tuple[str, bool, str]]"));
  module.def("save_page", [](const nb::bytes& path, const std::string& page) {
    const std::string file(path.c_str(), path.size());
    profiler::check_page_is_ours(file);
    write_file_atomically(file, page);
  });
  nb::class_<Diagnosis>(module, "Diagnosis")
      .def(nb::init<>())
      .def("add",
           [](Diagnosis& self, const nb::bytes& bytes) {
             self.add(profiler::digest_from_bytes({bytes.c_str(), bytes.size()}));
           })
      .def("finish", &Diagnosis::finish)
      .def("text", [](const Diagnosis& self) { return valid_utf8(diagnosis_text(self)); })
      .def("json",
           [](const Diagnosis& self) {
             return text_of(
                        [&](TextBuffer& out) { write_diagnosis_members(self, out.add("{\"format\": 1")); }) +
                    '}';
           })
      .def("page", report_page);
  nb::class_<Comparison>(module, "Comparison")
      .def("text", [](const Comparison& self) { return valid_utf8(comparison_text(self)); })
      .def("markdown", [](const Comparison& self) { return valid_utf8(comparison_markdown(self)); })
      .def("json",
           [](const Comparison& self) {
             return text_of([&](TextBuffer& out) { write_comparison_json(self, out); });
           })
      .def("page", [](const Comparison& self) {
        return text_of([&](TextBuffer& out) { write_comparison_page(self, out); });
      });
  module.def("compare", profiler::compare);
}

}  // namespace
}  // namespace glassine::python

NB_MODULE(_profiler, module) {
  using namespace glassine::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_diagnosis(module);
  module.def("table_names", table_names);
  module.def(
      "analyse", analyse, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
      nb::sig(
          "def analyse(path: bytes, export_type: list[str], simplifies: bool | None, step_list: list[int], "
          "pretty: bool, threads: int, /) -> tuple[list[bytes], list[str]]"));
  nb::class_<Profile>(module, "Profile")
      .def("__init__", open_profile)
      .def("path",
           [](const Profile& profile) { return nb::bytes(profile.path().data(), profile.path().size()); })
      .def("losses", losses)
      .def("averages", averages,
           nb::sig("def averages(self, by_shapes: bool, frames: int, /) -> list[typing.Any]"))
      .def("write_timeline",
           [](const Profile& profile, const nb::bytes& path) {
             const std::string file(path.c_str(), path.size());
             without_interpreter([&] { profile.write_timeline(file); });
           })
      .def("summary_json", &Profile::summary_json, nb::call_guard<nb::gil_scoped_release>())
      .def(
          "table",
          [](Profile& profile, const std::string& name, const std::vector<std::string>& columns) {
            return to_python(without_interpreter([&] { return profile.table(name, columns); }));
          },
          nb::sig("def table(self, name: str, columns: list[str], /) -> list[typing.Any]"))
      .def(
          "query",
          [](Profile& profile, const std::string& sql) {
            return to_python(without_interpreter([&] { return profile.query(sql); }));
          },
          nb::sig("def query(self, sql: str, /) -> list[typing.Any]"));
}
