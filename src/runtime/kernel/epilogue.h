// A routine and the elementwise kernel that alone reads its result, run part by part so that the result
// never leaves the cache.
#pragma once

#include "runtime/kernel/launch.h"
#include "runtime/kernel/routine.h"

namespace glassine::kernel {

struct Epilogue {
  const Body& body;
  Nest nest;
  int32_t result_operand;  // The one that reads the routine's result: all of it, in order.
};

// Its addresses are the routine's and then the kernel's. The result's serves as scratch memory.
std::unique_ptr<const Routine> bind_with_epilogue(const RoutineKind& kind, Arrays operands,
                                                  const Shape& attributes, const Epilogue& epilogue,
                                                  KernelBatch* batch);

}  // namespace glassine::kernel
