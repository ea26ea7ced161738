// The levels of x86-64 that kernels are generated for.
#pragma once

#include <cstdint>
#include <string_view>

namespace glassine {

enum class Isa : uint8_t { baseline, avx2, avx512 };

std::string_view isa_name(Isa isa);

// The most that both the processor and the operating system support; `baseline` on other families.
Isa best_isa();

// That, unless GLASSINE_ISA asks for less. Throws if it asks for more, or names no level.
Isa chosen_isa();

}  // namespace glassine
