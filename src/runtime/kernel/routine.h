// Work that is no loop nest over an expression: a library's primitive, or an algorithm of our own.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "recorder/recorder.h"
#include "runtime/tensor/layout.h"

namespace glassine::kernel {

struct Array {
  DType dtype;
  Layout layout;
};

// The inputs and then the results, which are row-major and overlap nothing.
using Arrays = std::span<const Array>;
using Addresses = std::span<std::byte* const>;

struct Range {
  int64_t first, count;
  int64_t end() const { return first + count; }
};

// Hears of a block of a matrix as soon as that is complete, on the thread that has it in its cache.
using BlockListener = std::function<void(Range rows, Range columns)>;

// Fitted to sizes, strides and the thread count. One thread at a time may run it.
class Routine {
 public:
  virtual ~Routine() = default;
  virtual void run(Addresses addresses) const = 0;
  // Whether its result is one matrix, and it can run for a listener.
  virtual bool reports_blocks() const { return false; }
  virtual void run_reporting(Addresses /*addresses*/, const BlockListener& /*listener*/) const {}
  // For one that communicates: it will not run, for a cause that the other ranks cannot know.
  virtual void break_off(std::string_view /*cause*/) const {}
  virtual int threads() const = 0;
  virtual int64_t flops() const = 0;
};

// Which parts of a routine's one result can be computed apart, by the same routine.
enum class Parts : uint8_t {
  none,
  images,  // Along the first axis, which the first input shares.
  tiles,   // Rows, which the first input shares, and columns, which the second does.
};

// Other ranks wait for a routine that communicates, so it is never dropped, shared, or moved past another.
enum class Communicates : uint8_t { no, in_order, early };

struct RoutineKind {
  std::string_view type;  // Groups its launches in profiles.
  recorder::Engine engine;
  // An input that it does not accept is made row-major first.
  bool (*accepts)(size_t input, const SymbolicLayout& layout);
  std::unique_ptr<const Routine> (*bind)(Arrays operands, const Shape& attributes);
  // The input whose very memory a result may be given, or -1. It is given other memory where that is not
  // safe.
  int (*overwrites)(size_t result, const Attributes& attributes) = nullptr;
  Parts parts = Parts::none;
  Communicates communicates = Communicates::no;
};

inline bool any_strides(size_t, const SymbolicLayout&) { return true; }
inline bool row_major_only(size_t, const SymbolicLayout& layout) { return layout.is_row_major(); }

template <class T, auto... extras>
std::unique_ptr<const Routine> bind_as(Arrays operands, const Shape& attributes) {
  return std::make_unique<T>(operands, attributes, extras...);
}

}  // namespace glassine::kernel
