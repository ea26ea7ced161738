#include "runtime/tile/frame.h"

#include <cstring>

#include "base/fail.h"

namespace glassine::tiles {
namespace {

[[noreturn]] void fail_at(const Statement& statement, ErrorKind kind, std::string_view message) {
  fail(kind, fmt::format("{}: {}", statement.place, message));
}

int64_t compute(const Statement& statement, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  switch (statement.action) {
    case Action::add:
      overflows = __builtin_add_overflow(a, b, &result);
      break;
    case Action::multiply:
      overflows = __builtin_mul_overflow(a, b, &result);
      break;
    case Action::floor_divide:
    case Action::modulo: {
      if (b == 0) fail_at(statement, ErrorKind::value, fmt::format("{} is divided by 0", a));
      overflows = a == INT64_MIN && b == -1;
      if (overflows) break;
      const int64_t overshoots = a % b != 0 && (a < 0) != (b < 0);
      return statement.action == Action::modulo ? a % b + overshoots * b : a / b - overshoots;
    }
    case Action::minimum:
      return std::min(a, b);
    case Action::maximum:
      return std::max(a, b);
    case Action::less:
      return a < b;
    default:
      return a == b;
  }
  if (overflows)
    fail_at(statement, ErrorKind::value, fmt::format("arithmetic on {} and {} overflows 64 bits", a, b));
  return result;
}

template <class Signed>
int64_t integer_at(const std::byte* address, bool is_signed) {
  Signed value = 0;
  std::memcpy(&value, address, sizeof value);
  return is_signed ? int64_t{value} : static_cast<int64_t>(static_cast<std::make_unsigned_t<Signed>>(value));
}

int64_t element_of(const Frame& frame, const Statement& statement) {
  const Buffer& buffer = frame.buffers[statement.subject];
  const DType dtype = frame.program->buffers[statement.subject].dtype;
  const int64_t bytes = item_size(dtype);
  const std::byte* address = buffer.data;
  for (size_t axis = 0; axis < buffer.layout.shape.size(); ++axis) {
    const int64_t index = frame.slots[statement.slots[axis + 1]];
    GLASSINE_ASSERT(0 <= index && index < buffer.layout.shape[axis]);
    address += index * buffer.layout.strides[axis] * bytes;
  }
  const auto read = bytes == 1   ? integer_at<int8_t>
                    : bytes == 2 ? integer_at<int16_t>
                    : bytes == 4 ? integer_at<int32_t>
                                 : integer_at<int64_t>;
  return read(address, is_signed_integer(dtype));
}

[[noreturn]] void fail_check(const Frame& frame, const Statement& check) {
  std::string message = check.message;
  for (size_t i = 1; i < check.slots.size(); ++i)
    message.replace(message.find("{}"), 2, std::to_string(frame.slots[check.slots[i]]));
  fail_at(check, static_cast<ErrorKind>(check.subject), message);
}

int64_t bytes_of(const Shape& shape, DType dtype, const Statement& statement) {
  int64_t bytes = item_size(dtype), bound = bytes;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bound, std::max<int64_t>(size, 1), &bound) || bound > Dim::kLimit)
      fail_at(statement, ErrorKind::value, "no tensor can have the shape " + to_string(shape));
    bytes *= size;
  }
  return bytes;
}

}  // namespace

Frame first_frame(const Program& program, kernel::Arrays parameters) {
  Frame frame{&program, program.slots, std::vector<Buffer>(program.buffers.size())};
  for (int32_t i = 0; i < program.parameter_count; ++i)
    frame.buffers[i] = {nullptr, parameters[i].layout, parameters[i].layout.shape};
  return frame;
}

void Frame::execute(const Statement& statement) {
  const auto value = [&](size_t i) -> int64_t& { return slots[statement.slots[i]]; };
  if (statement.action <= Action::equal) {
    value(0) = compute(statement, value(1), value(2));
  } else if (statement.action == Action::check) {
    if (value(0) == 0) fail_check(*this, statement);
  } else if (statement.action == Action::element) {
    value(0) = element_of(*this, statement);
  } else if (statement.action == Action::valid_size) {
    value(0) = buffers[statement.subject].valid[value(1)];
  } else {
    Buffer& buffer = buffers[statement.subject];
    buffer.valid.clear();
    for (const Slot size : statement.slots) buffer.valid.push_back(slots[size]);
    if (statement.action == Action::set_valid) return;
    const BufferType& type = program->buffers[statement.subject];
    const int64_t bytes = bytes_of(buffer.valid, type.dtype, statement);
    buffer.layout.shape = buffer.valid;
    buffer.layout.make_row_major();
    if (statement.action == Action::allocate) return;
    const Buffer& owner = buffers[type.memory];
    GLASSINE_ASSERT(owner.layout.is_row_major() &&
                    bytes == bytes_of(owner.layout.shape, program->buffers[type.memory].dtype, statement));
    buffer.data = owner.data;
  }
}

Passes Frame::passes_of(const Statement& loop) const {
  const int64_t start = slots[loop.slots[1]], stop = slots[loop.slots[2]], step = slots[loop.slots[3]];
  int64_t distance = 0;
  if (step == 0 || __builtin_sub_overflow(stop, start, &distance) || distance == INT64_MIN) {
    fail_at(loop, ErrorKind::value,
            fmt::format("loop: cannot count from {} to {} in steps of {}", start, stop, step));
  }
  if (distance == 0 || (distance < 0) != (step < 0)) return {start, step, 0};
  return {start, step, distance / step + (distance % step != 0)};
}

Frame::Cost Frame::cost_of(const Group& group) const {
  const auto elements_of = [&](const Node& node) {
    double count = 1;
    for (size_t axis = 0; axis < node.shape.size(); ++axis)
      count *= static_cast<double>(size_of(group, node, axis));
    return count;
  };
  Cost cost;
  for (const Node& node : group.nodes) {
    if (node.kind == Node::Kind::window) cost.elements += elements_of(node);
    if (node.kind != Node::Kind::call) continue;
    const Node& first = group.nodes[node.operands[0].node];
    const double flops =
        node.is_product
            ? 2 * elements_of(node) * static_cast<double>(size_of(group, first, first.shape.size() - 1))
            : std::max(elements_of(node), elements_of(first));
    cost.flops += flops;
    if (node.is_product) cost.products += flops;
  }
  return cost;
}

}  // namespace glassine::tiles
