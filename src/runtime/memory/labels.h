// What live blocks are for, to be told when memory runs out and written down by the block tracker.
#pragma once

#include <string>
#include <string_view>

#include "glassine/detail/ref.h"
#include "glassine/dtype.h"
#include "glassine/tensor.h"

namespace glassine::memory {

enum class Role : uint8_t { workspace, given, op_result, graph_result };

struct Purpose {
  Role role = Role::workspace;
  DType dtype = DType::uint8;
  Shape shape;
  std::string maker;                  // An op or a compiled function.
  const std::string* line = nullptr;  // The user's.
};

class Label final : public detail::RefCounted {
 public:
  static Label* open(const std::byte* data, size_t bytes, bool is_plugged);
  static void close(Label* label) noexcept;

  // For the block's owner, on the thread that asked for the block.
  void describe(Role role, DType dtype, const Shape& shape, std::string_view maker = {});
  // The tracker's last task reads or writes it.
  void note_use() const;

 private:
  friend std::string list_largest_blocks(size_t allocated);

  Label *previous_ = nullptr, *next_ = nullptr;
  size_t bytes_ = 0;
  int64_t row_ = -1;  // The tracker's.
  Purpose purpose_;
};

// Labels cost too much for small blocks, unless those are tracked.
extern constinit size_t least_labelled_bytes;
inline bool wants_label(size_t bytes) { return bytes >= least_labelled_bytes; }

// Lines for the end of a message; `allocated` is the total, small blocks included.
std::string list_largest_blocks(size_t allocated);

}  // namespace glassine::memory
