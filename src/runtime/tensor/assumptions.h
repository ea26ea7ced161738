// Answers questions about symbolic sizes from the values seen so far, and notes what the answers relied on.
#pragma once

#include <set>
#include <vector>

#include "runtime/tensor/dim.h"

namespace glassine {

struct Guard {
  enum class Relation : uint8_t { equal, less, not_less };
  int64_t left, right;  // The bits of Dims.
  Relation relation;

  bool holds(std::span<const int64_t> symbols) const;
  friend auto operator<=>(const Guard&, const Guard&) = default;
};

// While one exists, this thread's comparisons of Dims consult it. A question that the samples answer
// differently, other than that of equality, throws an Error.
class Assumptions {
 public:
  // Each sample has a value per symbol.
  explicit Assumptions(std::vector<std::vector<int64_t>> samples);
  ~Assumptions();
  Assumptions(const Assumptions&) = delete;
  Assumptions& operator=(const Assumptions&) = delete;

  std::vector<Guard> guards() const { return {guards_.begin(), guards_.end()}; }

 private:
  friend class Dim;

  // Whether it holds in every sample, and is now relied on.
  bool assume(const Guard& guard);

  std::vector<std::vector<int64_t>> samples_;
  std::set<Guard> guards_;
  Assumptions* outer_;
};

}  // namespace glassine
