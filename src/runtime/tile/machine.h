// Runs a tile program on parameters of given layouts.
#pragma once

#include "runtime/kernel/routine.h"
#include "runtime/tile/program.h"

namespace glassine::tiles {

// `operands` are the parameters, and then a result for each one that is written.
std::unique_ptr<const kernel::Routine> bind_program(const Program& program, kernel::Arrays operands);

}  // namespace glassine::tiles
