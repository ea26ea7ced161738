#pragma once

#include <map>

#include "runtime/kernel/ir.h"

namespace glassine::kernel {

// Kernels that are wanted together, so that they can be compiled side by side.
class KernelBatch {
 public:
  // The kernel's code if it is in memory; otherwise null, and the kernel joins the batch.
  Function find(const Body& body, const Loops& loops);
  // How often `find` has given null.
  size_t misses() const { return misses_; }
  // Brings all into memory: from the disk cache, or newly compiled.
  void load();

 private:
  std::map<std::string, std::pair<Body, Loops>> wanted_;
  size_t misses_ = 0;
};

// The kernel's code for this host, loaded at once if need be. It stays loaded.
Function get_function(const Body& body, const Loops& loops);

}  // namespace glassine::kernel
