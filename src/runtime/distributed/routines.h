// The routines that collectives lower to.
#pragma once

#include "runtime/kernel/routine.h"

namespace glassine::distributed {

enum class Exchange : uint8_t {
  all_reduce,  // Of any number of tensors of one dtype.
  reduce,
  reduce_scatter,
  broadcast,
  all_gather,
  gather,
  scatter,
  all_to_all,
  barrier,
  // The second result of these is the message's number. With such a second input, they pass its gradient.
  send,
  receive,
};

// The places of their attributes. The rest are all_to_all's rows, sent and then received.
enum Attribute : uint8_t { kGroup, kGroupSize, kRoot, kReduceOp, kTag = kReduceOp, kRest };

const kernel::RoutineKind& routine_for(Exchange exchange);
// An all-reduce that a compiled graph starts as early as it can.
extern const kernel::RoutineKind kBucket;

}  // namespace glassine::distributed
