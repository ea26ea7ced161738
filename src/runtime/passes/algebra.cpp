// Constant folding and algebraic simplification. A rule stands here only if it holds for every value, signed
// zeros and NaN included: x + 0 and x * 0 are not simplified for floats.
#include <bit>
#include <cmath>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"
#include "runtime/tensor/promotion.h"

namespace glassine::graph {
namespace {

using kernel::Opcode;

// Every dtype holds the integers up to this exactly, or is known not to.
constexpr double kLargestFolded = 1 << 24;

bool is_map(const Node& node, Opcode opcode) { return node.kind == NodeKind::map && node.opcode == opcode; }

// The number that every element of a node holds.
std::optional<double> constant_in(const Rewriter& graph, NodeId id) {
  while (graph[id].kind == NodeKind::view || is_map(graph[id], Opcode::copy)) id = graph[id].arguments[0];
  const Node& node = graph[id];
  if (node.kind != NodeKind::constant || is_half(node.dtype)) return std::nullopt;
  if (node.dtype == DType::float64) return std::bit_cast<double>(node.immediate);
  if (node.dtype == DType::float32) return static_cast<float>(std::bit_cast<double>(node.immediate));
  const auto value = static_cast<double>(node.immediate);
  const bool is_plain =
      node.dtype == DType::bool_ ? value == 0 || value == 1 : holds(node.dtype, node.immediate);
  return is_plain && std::abs(value) <= kLargestFolded ? std::optional(value) : std::nullopt;
}

// A float32 result is rounded twice, which for these operations gives what rounding once does.
std::optional<double> evaluate(const Node& node, double a, double b) {
  const bool is_real = is_floating(node.dtype);
  switch (node.opcode) {
    case Opcode::cast:
      return node.dtype == DType::bool_ ? a != 0 : a;
    case Opcode::equal:
      return a == b;
    case Opcode::not_equal:
      return a != b;
    case Opcode::less:
      return a < b;
    case Opcode::less_equal:
      return a <= b;
    case Opcode::neg:
      return -a;
    case Opcode::abs:
      return std::abs(a);
    case Opcode::add:
      return a + b;
    case Opcode::sub:
      return a - b;
    case Opcode::mul:
      return a * b;
    case Opcode::div:
      return is_real ? std::optional(a / b) : std::nullopt;
    case Opcode::sqrt:
      return std::sqrt(a);
    default:
      return std::nullopt;
  }
}

// As Node::immediate; nothing where the kernel might round or wrap it otherwise.
std::optional<int64_t> bits_of(double value, DType dtype) {
  if (!(std::abs(value) <= kLargestFolded)) return std::nullopt;
  if (dtype == DType::float32 || dtype == DType::float64) return std::bit_cast<int64_t>(value);
  const auto whole = static_cast<int64_t>(value);
  const bool fits =
      dtype == DType::bool_ ? whole == 0 || whole == 1 : is_integer(dtype) && holds(dtype, whole);
  return fits && static_cast<double>(whole) == value ? std::optional(whole) : std::nullopt;
}

std::optional<int64_t> folded(const Rewriter& graph, const Node& node) {
  if (node.kind != NodeKind::map || node.arguments.size() > 2) return std::nullopt;
  const std::optional<double> a = constant_in(graph, node.arguments[0]);
  const std::optional<double> b = a ? constant_in(graph, node.arguments.back()) : std::nullopt;
  const std::optional<double> value = b ? evaluate(node, *a, *b) : std::nullopt;
  return value ? bits_of(*value, node.dtype) : std::nullopt;
}

bool widens(DType from, DType to) {
  return is_floating(from) && is_floating(to) && item_size(from) < item_size(to);
}

// The argument, or an argument's argument, that a map gives unchanged; or -1.
NodeId identity_of(const Rewriter& graph, const Node& node) {
  const NodeId a = node.arguments[0], last = node.arguments.back();
  const auto is = [&](NodeId id, double number) {
    const std::optional<double> value = constant_in(graph, id);
    return value == number && std::signbit(*value) == std::signbit(number);
  };
  const double neutral_addend = is_floating(node.dtype) ? -0.0 : 0.0;
  switch (node.opcode) {
    case Opcode::copy:
      return a;
    case Opcode::mul:
      return is(last, 1) ? a : is(a, 1) ? last : -1;
    case Opcode::add:
      return is(last, neutral_addend) ? a : is(a, neutral_addend) ? last : -1;
    case Opcode::sub:
      return is(last, 0) ? a : -1;
    case Opcode::div:
      return is(last, 1) ? a : -1;
    case Opcode::max:
    case Opcode::min:
    case Opcode::bit_and:
    case Opcode::bit_or:
      return a == last ? a : -1;
    case Opcode::select:
      return is(a, 1) || node.arguments[1] == last ? node.arguments[1] : is(a, 0) ? last : -1;
    case Opcode::neg:
      return is_map(graph[a], Opcode::neg) ? graph[a].arguments[0] : -1;
    case Opcode::abs:
      return is_map(graph[a], Opcode::abs) ? a : -1;
    case Opcode::cast: {
      const bool returns = is_map(graph[a], Opcode::cast) && graph[graph[a].arguments[0]].dtype == node.dtype;
      return returns && widens(node.dtype, graph[a].dtype) ? graph[a].arguments[0] : -1;
    }
    default:
      return -1;
  }
}

}  // namespace

Graph fold_constants(Graph graph) {
  Rewriter result(std::move(graph));
  return result.run([&](Node& node, const Uses&) {
    const std::optional<int64_t> bits = folded(result, node);
    if (!bits) return result.keep(node);
    return result.replace(
        node, result.add({.kind = NodeKind::constant, .dtype = node.dtype, .immediate = *bits}, {1}));
  });
}

Graph simplify(Graph graph) {
  Rewriter result(std::move(graph));
  return result.run([&](Node& node, const Uses&) {
    if (node.kind != NodeKind::map) return result.keep(node);
    // A map repeats a value of rank 0 by itself, so no tensor need be filled with it.
    for (NodeId& argument : node.arguments) {
      const Node& filled = result[result.graph().root_of(argument)];
      if (!is_map(filled, Opcode::copy)) continue;
      const NodeId value = filled.arguments[0];
      if (result[value].shape.empty() && !result.uses(value).changes) argument = value;
    }
    const NodeId same = identity_of(result, node);
    const bool reads_later = same >= 0 && result.uses(same).changes && same != node.arguments[0];
    return same < 0 || reads_later ? result.keep(node) : result.replace(node, same);
  });
}

}  // namespace glassine::graph
