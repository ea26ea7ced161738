#pragma once

#include "glassine/random.h"

namespace glassine::ops {

// One draw's state, as the inputs of an op.
struct RandomState {
  // The generator's next.
  explicit RandomState(Generator& generator);
  explicit RandomState(Generator::State state)
      : seed(Operand(static_cast<int64_t>(state.seed)).tensor()),
        offset(Operand(static_cast<int64_t>(state.offset)).tensor()) {}
  RandomState(Tensor seed, Tensor offset) : seed(std::move(seed)), offset(std::move(offset)) {}

  Tensor seed, offset;
};

// What `rand` gives in float32 for that state.
Tensor rand_from(const Shape& shape, const RandomState& state);

}  // namespace glassine::ops
