#include "runtime/process/long_call.h"

namespace glassine {

LongCallHooks long_call_hooks;

}  // namespace glassine
