#include "runtime/passes/listing.h"

#include <array>
#include <bit>

#include "base/fail.h"
#include "runtime/tensor/promotion.h"

namespace glassine::graph {
namespace {

template <class Enum>
std::string_view word_of(Enum value, std::string_view words) {
  for (int i = 0; i < static_cast<int>(value); ++i) words.remove_prefix(words.find(' ') + 1);
  return words.substr(0, words.find(' '));
}

// In the order of the enumerations.
constexpr std::string_view kOpcodes =
    "constant load position gather check copy cast neg abs sqrt exp log tanh erf sin cos floor round libm "
    "add sub "
    "mul div remainder pow max min equal not_equal less less_equal bit_and bit_or bit_xor shift_left "
    "shift_right "
    "real imaginary complex select philox";
static_assert(std::ranges::count(kOpcodes, ' ') == static_cast<int>(kernel::Opcode::philox));
constexpr std::string_view kKinds =
    "input constant iota view map gather check reduce scatter update blank call result";
static_assert(std::ranges::count(kKinds, ' ') == static_cast<int>(NodeKind::extra_result));
constexpr std::string_view kViews = "reshape permute slice broadcast window";
constexpr std::string_view kStores = "assign scatter scatter_add sum max min";

std::string number_of(int64_t bits, DType dtype) {
  return is_floating(dtype) ? fmt::format("{}", std::bit_cast<double>(bits)) : std::to_string(bits);
}

std::string operation_of(const Node& node) {
  const std::string_view kind = word_of(node.kind, kKinds);
  switch (node.kind) {
    case NodeKind::constant:
      return fmt::format("{} {}", kind, number_of(node.immediate, node.dtype));
    case NodeKind::view:
      return fmt::format("{} {}", word_of(node.view.kind, kViews), to_string(node.view.attributes));
    case NodeKind::map:
      return std::string(word_of(node.opcode, kOpcodes));
    case NodeKind::reduce:
      return std::string(word_of(node.store, kStores));
    case NodeKind::input:
    case NodeKind::gather:
      return fmt::format("{} {}", kind, node.immediate);
    case NodeKind::scatter:
      return fmt::format("{} {}", word_of(node.store, kStores), node.immediate);
    case NodeKind::call:
      return std::string(node.routine->type);
    default:
      return std::string(kind);
  }
}

std::string text_of(const Program& program, const Access& access) {
  const auto& [buffer, dtype, layout] = access.place;
  const std::string home =
      buffer == kNoBuffer
          ? "positions"
          : fmt::format("{} b{}", word_of(program.buffers[buffer].kind, "input output temporary"), buffer);
  return fmt::format("{} {}: {}{} strides {} offset {}", access.is_written ? "writes" : "reads", home,
                     name(dtype), to_string(layout.shape), to_string(layout.strides),
                     layout.offset.to_string());
}

std::string text_of(const kernel::Body& body, int32_t first_operand) {
  std::string text;
  for (size_t i = 0; i < body.instructions.size(); ++i) {
    const kernel::Instruction& instruction = body.instructions[i];
    text += fmt::format("    v{} = {} {}", i, name(instruction.dtype), word_of(instruction.opcode, kOpcodes));
    if (instruction.opcode == kernel::Opcode::constant)
      text += " " + number_of(instruction.immediate, instruction.dtype);
    if (reads_operand(instruction.opcode)) text += fmt::format(" #{}", first_operand + instruction.immediate);
    for (const int32_t argument : {instruction.a, instruction.b, instruction.c})
      text += argument < 0 ? "" : fmt::format(" v{}", argument);
    text += '\n';
  }
  for (const kernel::Store& store : body.stores)
    text += fmt::format("    #{} {} v{}\n", first_operand + store.operand, word_of(store.kind, kStores),
                        store.value);
  return text;
}

}  // namespace

std::string listing(const Graph& graph) {
  std::string text;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    text += fmt::format("%{}: {}{} = {}", id, name(node.dtype), to_string(node.shape), operation_of(node));
    for (const NodeId argument : node.arguments) text += fmt::format(" %{}", argument);
    text += node.computes() ? fmt::format("  # {}\n", node.label) : "\n";
  }
  for (const NodeId output : graph.outputs) text += fmt::format("output %{}\n", output);
  for (const WriteBack& write : graph.write_backs)
    text += fmt::format("write %{} to input {}\n", write.value, write.input);
  return text;
}

std::string listing(const Program& program) {
  std::string text;
  for (const Step& step : program.steps) {
    text += fmt::format("launch {}{}\n", step.name,
                        step.body.stores.empty() ? "" : " over " + to_string(step.space));
    for (size_t i = 0; i < step.operands.size(); ++i)
      text += fmt::format("  #{} {}\n", i, text_of(program, step.operands[i]));
    text += text_of(step.body, step.routine_operands);
  }
  return text;
}

std::string listing(const ArenaPlan& plan) {
  std::string text = fmt::format("arena of {} bytes\n", plan.bytes);
  for (size_t buffer = 0; buffer < plan.sizes.size(); ++buffer) {
    if (plan.sizes[buffer] != 0)
      text += fmt::format("b{}: {} bytes at {}\n", buffer, plan.sizes[buffer], plan.offsets[buffer]);
  }
  return text;
}

}  // namespace glassine::graph
