#include "runtime/process/spin_bound.h"

#include <cstdlib>

namespace glassine {
namespace {

constexpr const char* kVariable = "GOMP_SPINCOUNT";
// Long enough to bridge the Python between two compiled steps.
constexpr const char* kSpins = "5000";

bool set_by_us = false;

[[gnu::constructor]] void bound_spinning() {
  if (std::getenv(kVariable) || std::getenv("OMP_WAIT_POLICY")) return;
  set_by_us = setenv(kVariable, kSpins, 0) == 0;
}

}  // namespace

void forget_spin_bound() {
  if (set_by_us) unsetenv(kVariable);
}

}  // namespace glassine
