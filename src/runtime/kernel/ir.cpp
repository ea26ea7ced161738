#include "runtime/kernel/ir.h"

#include <algorithm>

namespace glassine::kernel {

const Store* Body::reduction() const {
  for (const Store& store : stores) {
    if (is_reduction(store.kind)) return &store;
  }
  return nullptr;
}

const Store* Body::scatter() const {
  for (const Store& store : stores) {
    if (store.kind == StoreKind::scatter || store.kind == StoreKind::scatter_add) return &store;
  }
  return nullptr;
}

DType Body::accumulator_dtype(const Store& store) const {
  const DType dtype = instructions[store.value].dtype;
  return store.kind == StoreKind::sum && is_floating(dtype) ? DType::float64 : dtype;
}

int64_t Body::flops() const {
  int64_t count = std::ranges::count_if(stores, is_reduction, &Store::kind) + (scatter() != nullptr);
  for (const Instruction& instruction : instructions) {
    const bool is_arithmetic = instruction.opcode >= Opcode::neg && instruction.opcode <= Opcode::min;
    count += is_arithmetic && is_floating(instruction.dtype);
  }
  return count;
}

std::vector<Level> levels_of(const Body& body, const Loops& loops) {
  std::vector<Level> levels;
  for (const Instruction& instruction : body.instructions) {
    Level level =
        reads_operand(instruction.opcode) ? level_of(loops.strides[instruction.immediate]) : Level::invariant;
    for (const int32_t input : {instruction.a, instruction.b, instruction.c}) {
      if (input >= 0) level = std::max(level, levels[input]);
    }
    levels.push_back(level);
  }
  return levels;
}

int64_t weight_of(const Body& body, const Loops& loops) {
  const std::vector<Level> levels = levels_of(body, loops);
  auto total = static_cast<int64_t>(2 * body.stores.size());
  for (size_t i = 0; i < levels.size(); ++i) {
    if (levels[i] != Level::varying) continue;
    switch (body.instructions[i].opcode) {
      case Opcode::copy:
        break;
      case Opcode::div:
      case Opcode::sqrt:
      case Opcode::gather:
        total += 8;
        break;
      case Opcode::exp:
      case Opcode::log:
      case Opcode::tanh:
      case Opcode::erf:
        total += 24;
        break;
      case Opcode::sin:
      case Opcode::cos:
        total += body.instructions[i].dtype == DType::float32 ? 32 : 128;
        break;
      case Opcode::libm:
      case Opcode::remainder:
      case Opcode::pow:
      case Opcode::philox:
        total += 128;
        break;
      default:
        ++total;
    }
  }
  return total;
}

std::string serialize(const Body& body, const Loops& loops) {
  std::string bytes;
  const auto put = [&](auto... fields) {
    (bytes.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
  };
  put(body.instructions.size(), body.stores.size(), loops.rank, loops.first_reduced, loops.vector_axis,
      loops.sums_in_memory);
  for (const Instruction& i : body.instructions) put(i.opcode, i.dtype, i.a, i.b, i.c, i.immediate);
  for (const Store& store : body.stores)
    put(store.kind, store.operand, store.value, store.index, body.stored_dtype(store));
  for (const Stride stride : loops.strides) put(stride);
  return bytes;
}

}  // namespace glassine::kernel
