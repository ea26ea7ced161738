#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "profiler/trace/arguments.h"
#include "profiler/trace/details.h"
#include "profiler/trace/flat_vector.h"

namespace glassine::profiler {

// All but `none` are kernels: what counts as a device's work.
enum class SpanKind : uint8_t { none, compute, communication, memory };
constexpr std::array<std::string_view, 4> kKindNames{"none", "compute", "communication", "memory"};

// What a span is. An operator that ran on a CPU also has a kind, since it stands for a kernel.
enum class Role : uint8_t {
  annotation,  // A named range of the host.
  op,          // A framework's operator.
  api,         // A call of a device's runtime or driver.
  step,
  frame,     // Of Python.
  device,    // A task of a device: a kernel if it has a kind, else bookkeeping such as an event.
  transfer,  // A task inside a collective.
  instant,
  other,  // Repeats or describes time that other spans hold.
};
constexpr std::array<std::string_view, 9> kRoleNames{"annotation", "operator", "api",     "step", "frame",
                                                     "device",     "transfer", "instant", "other"};

inline std::string_view name_of(SpanKind kind) { return kKindNames[static_cast<size_t>(kind)]; }
// `none` for any other text.
inline SpanKind kind_named(std::string_view name) {
  return static_cast<SpanKind>((std::ranges::find(kKindNames, name) - kKindNames.begin()) %
                               kKindNames.size());
}
inline std::string_view name_of(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

// What the tables of operators list.
inline bool is_operator(Role role) { return role == Role::op || role == Role::annotation; }

// Indexes `Spans`.
using Row = uint32_t;
constexpr Row kNoRow = UINT32_MAX;
constexpr Row kRowsWorthThreads = 100'000;

// Where an event stands: a file of `Trace::files`, and a byte of its text.
struct Place {
  uint64_t file : 16 = 0;
  uint64_t offset : 48 = 0;
};

struct Span {
  int64_t start_ns = 0, duration_ns = 0;
  StringId name{}, category{};
  uint32_t track = 0;
  DetailId detail{};
  Role role = Role::annotation;
  SpanKind kind = SpanKind::none;
  Place place;
  ArgumentsId arguments{};
};

struct Link {
  Row source, target;
};

// The categories that have a meaning in our own captures.
constexpr std::string_view kCellCategory = "cell", kMarkerCategory = "mstx", kCompileCategory = "compile";

// One column for each field of Span, and the links between spans.
struct Spans {
  FlatVector<int64_t> start_ns, duration_ns;
  FlatVector<StringId> name, category;
  FlatVector<uint32_t> track;
  FlatVector<DetailId> detail;
  FlatVector<Role> role;
  FlatVector<SpanKind> kind;
  FlatVector<Place> place;
  FlatVector<ArgumentsId> arguments;  // Empty as long as no span has any.

  // The links are empty until the trace is finished.
  FlatVector<Row> parent;  // The innermost span around it on its track. Python frames nest apart.
  FlatVector<Row> op;      // The innermost operator or annotation around it, or around its launch.
  FlatVector<Row> cause;   // A task's launch, a transfer's collective, a backward operator's forward one.
  // From each op that a compiled kernel computes to that kernel. A kernel's are together, the main op first.
  FlatVector<Link> fused;

  Row size() const { return static_cast<Row>(start_ns.size()); }
  int64_t end_ns(Row row) const { return start_ns[row] + duration_ns[row]; }
  bool is_kernel(Row row) const { return kind[row] != SpanKind::none; }
  ArgumentsId arguments_of(Row row) const { return arguments.empty() ? ArgumentsId::none : arguments[row]; }

  Row push_back(const Span& span);
  void set_arguments(Row row, ArgumentsId id);
  void truncate(Row rows);

  // By start and then longest first, so that a span comes before those inside it. Ties keep their order,
  // unless `later_is_outer`.
  FlatVector<Row> order_by_time(bool later_is_outer = false) const;

  // Keeps the rows of `order`, in that order. Returns the new row of each old one, or kNoRow.
  FlatVector<Row> reorder(const FlatVector<Row>& order, int threads = 1);
};

}  // namespace glassine::profiler
