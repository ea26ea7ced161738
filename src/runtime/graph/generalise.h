// One program for many sizes. Each size that varies becomes a symbol, the record is compiled as it is, and
// what the compiler had to assume about the symbols becomes the condition for using the result.
#pragma once

#include "runtime/passes/passes.h"
#include "runtime/tensor/assumptions.h"

namespace glassine::graph {

// Equal for records that differ in sizes, strides and attributes alone.
uint64_t structure_of(RecordWords words);

// The shape of an argument, and a bit for each axis that is declared to vary.
struct DeclaredAxes {
  Shape shape;
  uint32_t varying;
};

// What is known beforehand about the sizes that will vary. Any that may follow from them is a symbol from the
// start.
struct Foresight {
  std::vector<DeclaredAxes> arguments;
  std::vector<bool> derived_inputs;  // Per input of the record, whether the function itself chose its sizes.
};

class GeneralProgram {
 public:
  // The samples are records of one structure. Throws an Error where no one program serves them all.
  GeneralProgram(std::span<const RecordWords> samples, const Foresight* foresight, PassSet passes,
                 Dumps* dumps);

  const Program& program() const { return program_; }
  // The symbols' values, if the program serves a record of its structure.
  std::optional<std::vector<int64_t>> match(RecordWords words) const;

 private:
  std::optional<std::vector<int64_t>> read_symbols(RecordWords words) const;

  static constexpr int32_t kFixed = -1, kRowMajor = -2;

  std::vector<int64_t> words_;
  std::vector<int32_t> symbols_;                      // Per word: its symbol, or one of the two above.
  std::vector<std::pair<size_t, size_t>> row_major_;  // Where those inputs' sizes begin, and their ranks.
  std::vector<Guard> guards_;
  Program program_;
};

}  // namespace glassine::graph
