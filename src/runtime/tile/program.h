// A traced tile kernel: integer statements, loops and branches around blocks of ordinary op calls.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "glassine/dtype.h"

namespace glassine {
struct Op;
}

namespace glassine::tiles {

// Where a running kernel holds one integer, or the bits of a double. One statement at most writes each.
using Slot = int32_t;
using Slots = std::vector<Slot>;

// The comments give a statement's slots.
enum class Action : uint8_t {
  add,  // These take (result, a, b).
  multiply,
  floor_divide,
  modulo,
  minimum,
  maximum,
  less,
  equal,
  element,        // (result, indices...) of buffer `subject`.
  valid_size,     // (result, axis) of buffer `subject`.
  set_valid,      // (sizes...) of buffer `subject`.
  allocate,       // (shape...) of buffer `subject`.
  alias,          // (shape...) of buffer `subject`, which is then on its `memory`.
  check,          // (condition, values for the message...); `subject` is an ErrorKind.
  guard,          // (condition), which must be `subject` for the path to be taken.
  loop,           // (index, start, stop, step) around body `subject`.
  parallel_loop,  // The same, with passes that are declared independent.
  block,          // Runs block `subject`.
};

struct Statement {
  Action action;
  Slots slots;
  int32_t subject = 0;
  std::string place;    // The user's file and line.
  std::string message;  // Of a check, with a "{}" for each value.
};

// One way through the branches of a loop's body, or of the kernel's. The prelude changes no tensor, and holds
// the guards; those of exactly one path hold.
struct Path {
  std::vector<Statement> prelude, statements;
};
using Body = std::vector<Path>;

// The kernel's tensor parameters come first, and then its temporaries.
struct BufferType {
  DType dtype;
  int32_t memory;           // The buffer that owns its elements: itself, unless it is an alias.
  bool is_written = false;  // Of an owner: anywhere in the kernel.
};

// What stands for the axis that an axis of an operand or of a window follows, where there is none.
inline constexpr int32_t kUnitAxis = -1;  // Of size 1.
inline constexpr int32_t kWholeAxis = -2;

inline constexpr int64_t kAnyTile = 0;
inline constexpr int64_t kNoTile = -1;

// A value of a block. Its operands come before it.
struct Node {
  enum class Kind : uint8_t {
    window,  // `slots` holds an offset per axis of `buffer`.
    number,  // `slots` holds it.
    call,    // `slots` holds the attributes, with ~i for the size of axis i.
    store,   // A call whose result is written to its first operand, which is a window.
  };
  struct Operand {
    int32_t node;
    std::vector<int32_t> axes;  // Of the result. Where that is shorter, the operand is cut to its size.
  };

  Kind kind;
  DType dtype;
  Slots shape;  // Only what is valid.
  Slots slots;
  int32_t buffer = -1;
  std::vector<int32_t> axes;  // Of the buffer.
  const Op* op = nullptr;
  std::vector<Operand> operands;
  std::vector<int64_t> tile;  // Per axis.
  bool is_product = false;
  std::string place;
};

// Connected nodes of a block, which run together one tile at a time.
struct Group {
  static constexpr int32_t kUncut = -1;
  struct Size {
    Slot slot;
    int32_t cut;  // A place in `tile`.

    friend bool operator==(Size, Size) = default;
  };

  std::vector<Node> nodes;  // Their shapes, and a call's attributes, are places in `sizes`.
  std::vector<Size> sizes;
  std::vector<int64_t> tile;  // One size for each axis along which the group is cut.
};

struct Program {
  std::vector<int64_t> slots;  // At the start.
  std::vector<BufferType> buffers;
  int32_t parameter_count = 0;
  std::vector<Body> bodies;  // The last is the kernel's own.
  std::vector<std::vector<Group>> blocks;
};

}  // namespace glassine::tiles
