#pragma once

#include "runtime/kernel/ir.h"

namespace glassine::kernel {

// The kernel's code for this host: from memory, from the disk cache or newly compiled. It stays loaded.
Function get_function(const Body& body, const Loops& loops);

}  // namespace glassine::kernel
