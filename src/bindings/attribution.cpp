// All state here is guarded by the interpreter's lock, and is never destroyed, since that would need it.
#include "bindings/attribution.h"

#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "bindings/callbacks.h"
#include "runtime/graph/function.h"
#include "runtime/profiling/spans.h"

namespace glassine::python {
namespace {

using recorder::SiteId;

// Code that is made in a loop would otherwise be kept for ever.
constexpr size_t kMostKnownFrames = 1 << 16;

struct FrameKey {
  SiteId caller;
  const void* code;
  int instruction;
  friend bool operator==(const FrameKey&, const FrameKey&) = default;
};

struct CellKey {
  SiteId caller;
  const void* cell;
  friend bool operator==(const CellKey&, const CellKey&) = default;
};

struct KeyHash {
  size_t operator()(const CellKey& key) const {
    return std::bit_cast<uintptr_t>(key.cell) + static_cast<size_t>(key.caller) * 0x9E3779B97F4A7C15;
  }
  size_t operator()(const FrameKey& key) const {
    return (*this)(CellKey{key.caller, key.code}) * 31 + key.instruction;
  }
};

struct KnownFrame {
  nb::object code;  // Held, so that no other takes its address.
  SiteId site;
};

struct KnownLine {
  nb::object code;
  const std::string* text;  // Null in our own files.
};

struct KnownCell {
  nb::weakref cell;
  SiteId site;
};

struct Attribution {
  std::string package_prefix;
  nb::object name_cell;
  std::unordered_map<FrameKey, KnownFrame, KeyHash> frames;
  std::unordered_map<CellKey, KnownCell, KeyHash> cells;
  std::unordered_map<SiteId, nb::object> named;  // The cells' paths.
  std::unordered_map<FrameKey, KnownLine, KeyHash> lines;
  std::unordered_set<std::string> texts;  // Of the lines, which traces point to.
  size_t cells_at_next_sweep = 1024;
};
Attribution* attribution = nullptr;
constinit thread_local PyObject* innermost_cell = nullptr;

// A file's name may hold bytes that are not UTF-8.
std::string text_of(nb::handle text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "replace"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

// Our own frames are left out, so that the innermost one is the user's line.
SiteId site_of_frame(SiteId caller, PyFrameObject* frame) {
  nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  const FrameKey key{caller, code.ptr(), PyFrame_GetLasti(frame)};
  if (const auto found = attribution->frames.find(key); found != attribution->frames.end())
    return found->second.site;
  const std::string file = text_of(code.attr("co_filename"));
  const SiteId site =
      file.starts_with(attribution->package_prefix)
          ? caller
          : recorder::frame_site(caller, file, PyFrame_GetLineNumber(frame), text_of(code.attr("co_name")));
  attribution->frames.emplace(key, KnownFrame{std::move(code), site});
  return site;
}

SiteId innermost_frame() noexcept {
  if (!PyGILState_Check() || PyErr_Occurred()) return SiteId::none;
  try {
    if (attribution->frames.size() > kMostKnownFrames) std::exchange(attribution->frames, {}).clear();
    // Each is kept alive by the call that it stands for.
    SmallVector<PyFrameObject*, 64> stack;
    for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
      stack.push_back(frame);
      frame = PyFrame_GetBack(frame);
      Py_XDECREF(frame);
    }
    PyErr_Clear();
    SiteId site = SiteId::none;
    for (size_t i = stack.size(); i-- > 0;) site = site_of_frame(site, stack[i]);
    return site;
  } catch (const std::exception&) {
    return SiteId::none;
  }
}

// The innermost frame that is not ours.
const std::string* caller_line() noexcept {
  if (!Py_IsInitialized() || !PyGILState_Check() || PyErr_Occurred()) return nullptr;
  try {
    auto& lines = attribution->lines;
    if (lines.size() > kMostKnownFrames) std::exchange(lines, {}).clear();
    for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
      nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
      const FrameKey key{SiteId::none, code.ptr(), PyFrame_GetLasti(frame)};
      auto found = lines.find(key);
      if (found == lines.end()) {
        const std::string file = text_of(code.attr("co_filename"));
        const std::string text =
            fmt::format("{}:{} in {}", file, PyFrame_GetLineNumber(frame), text_of(code.attr("co_name")));
        const bool is_ours = file.starts_with(attribution->package_prefix);
        found = lines
                    .emplace(key, KnownLine{std::move(code),
                                            is_ours ? nullptr : &*attribution->texts.insert(text).first})
                    .first;
      }
      if (found->second.text) return found->second.text;
      frame = PyFrame_GetBack(frame);
      Py_XDECREF(frame);
    }
    PyErr_Clear();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the message then names no line.
  }
  return nullptr;
}

bool refers_to(const nb::weakref& reference, nb::handle object) {
#if PY_VERSION_HEX < 0x030D0000
  return PyWeakref_GET_OBJECT(reference.ptr()) == object.ptr();
#else
  return reference().is(object);
#endif
}

[[gnu::cold]] SiteId name_cell(const CellKey& key, nb::handle cell) {
  const auto caller = attribution->named.find(key.caller);
  const bool has_caller = caller != attribution->named.end() && innermost_cell != nullptr;
  const nb::tuple arguments =
      has_caller ? nb::make_tuple(cell, nb::handle(innermost_cell), caller->second) : nb::make_tuple(cell);
  const nb::object path = nb::steal(call_python(attribution->name_cell.ptr(), arguments.ptr(), nullptr));
  if (!path.is_valid()) throw nb::python_error();
  KnownCell known{nb::weakref(cell),
                  recorder::cell_site(text_of(path), text_of(cell.type().attr("__name__")))};
  attribution->named.emplace(known.site, path);
  auto& cells = attribution->cells;
  if (cells.size() >= attribution->cells_at_next_sweep) {
    std::erase_if(cells, [](const auto& entry) { return refers_to(entry.second.cell, Py_None); });
    attribution->cells_at_next_sweep = 2 * cells.size() + 1024;
  }
  return cells.insert_or_assign(key, std::move(known)).first->second.site;
}

SiteId site_of_cell(nb::handle cell) {
  const CellKey key{recorder::whereabouts.cell, cell.ptr()};
  const auto found = attribution->cells.find(key);
  const bool is_known = found != attribution->cells.end() && refers_to(found->second.cell, cell);
  return is_known ? found->second.site : name_cell(key, cell);
}

}  // namespace

PyObject* call_in_cell_span(PyObject* cell, PyObject* construct, PyObject* args, PyObject* kwargs) {
  SiteId site = SiteId::none;
  try {
    if (attribution) site = site_of_cell(cell);
  } catch (nb::python_error& error) {
    // Only Ctrl-C and its like may reach the job.
    if (!error.matches(PyExc_Exception)) {
      error.restore();
      return nullptr;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the cell then has no span.
  }
  if (site == SiteId::none) return call_python(construct, args, kwargs);
  const profiling::CellSpan span(site);
  PyObject*& innermost = innermost_cell;
  PyObject* caller = std::exchange(innermost, cell);
  PyObject* result = call_python(construct, args, kwargs);
  innermost = caller;
  return result;
}

void bind_attribution(nb::module_& module) {
  module.def(
      "set_attribution",
      [](nb::handle package_prefix, nb::object name_cell) {
        attribution = new Attribution{text_of(package_prefix), std::move(name_cell)};
        profiling::innermost_frame = innermost_frame;
        graph::caller_line = caller_line;
      },
      nb::sig("def set_attribution(package_prefix: str, name_cell: Any, /) -> None"));
}

}  // namespace glassine::python
