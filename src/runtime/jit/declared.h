#pragma once

#include "glassine/dynamic.h"

namespace glassine::graph {

// Checks arguments against their declarations. The compiled call that it lies in, or that lies in it, then
// makes symbols of their free sizes at once.
class DeclaredSizes {
 public:
  DeclaredSizes(std::string_view function, const std::vector<Placeholder>& declared, const Tensors& given);
  ~DeclaredSizes();
  DeclaredSizes(const DeclaredSizes&) = delete;
  DeclaredSizes& operator=(const DeclaredSizes&) = delete;
};

}  // namespace glassine::graph
