// A tile program as an op, which eager calls, compiled graphs and profiles all treat like any other.
#pragma once

#include "glassine/autograd.h"
#include "runtime/tile/program.h"

namespace glassine::tiles {

// An op that a block can call, or null.
const Op* find_op(std::string_view name);

// Of a call on operands of these dtypes and ranks, with -1 for a plain number.
DType result_dtype(const Op& op, const std::vector<DType>& dtypes, const std::vector<int64_t>& ranks,
                   const Shape& attributes);

// It is never destroyed, since recorded graphs know an op by its address.
class Kernel;
const Kernel& make_kernel(const std::string& name, std::vector<std::string> parameters, Program program);

const Program& program_of(const Kernel& kernel);

// The arguments must have the dtypes and the static sizes that the program was traced for. Where one needs a
// gradient, `make_gradient` gives that of the written arguments by those that are only read.
void call(const Kernel& kernel, const Tensors& arguments,
          const std::function<CustomGradient()>& make_gradient);

}  // namespace glassine::tiles
