// The processor that kernels are generated for.
#pragma once

#include <string>

#include "base/instruction_sets.h"

namespace glassine::kernel {

struct Target {
  Isa isa = Isa::baseline;
  std::string cpu;  // In LLVM's spelling, like the features.
  std::string features;
  bool is_lowered = false;  // The host can do more.

  // Whether the processor multiplies bfloat16 itself.
  bool has_bfloat16() const { return features.find("+avx512bf16") != std::string::npos; }
  // Of 32 bits each.
  int lanes() const { return 4 << static_cast<int>(isa); }
};

// Any processor of that level.
Target generic_target(Isa isa);

// The host, unless GLASSINE_ISA asks for less.
const Target& host_target();

}  // namespace glassine::kernel
