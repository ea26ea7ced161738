// A float32 matrix product that follows a kernel's cube tile shapes.
#pragma once

#include "runtime/tile/program.h"

namespace glassine::tiles {

// Of operands whose shapes suit a product. The attributes are the inner and the outer tile of m, k and n, and
// whether threads share out k.
extern const Op kTiledProduct;

}  // namespace glassine::tiles
