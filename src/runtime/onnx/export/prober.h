// Chooses the sizes at which a function is recorded. Python sees plain numbers, so only varying them can show
// what depends on them.
#pragma once

#include <set>

#include "runtime/onnx/export/recording.h"

namespace glassine::onnx {

class Prober {
 public:
  // Sizes at which the function throws are taken to be none that it supports.
  Prober(const Function& function, std::vector<Port> inputs);

  // Dynamic sizes that can only vary together have come to share a name.
  const std::vector<Port>& inputs() const { return inputs_; }
  Recording merged();
  // Adds very large sizes, and returns whether any worked. A function that builds tables by size would be
  // costly there, so this is for one that has been found to translate.
  bool probe_far();

 private:
  struct Symbol {
    Size size;
    size_t axis;              // Of its first use.
    std::set<int64_t> works;  // The values at which it did.
  };
  using Point = Ints;  // A value per symbol.
  using Group = std::vector<size_t>;

  void find_symbols();
  void find_base();
  void enlarge_base();
  void forget_from(size_t probe);
  bool probe(const Point& point);
  bool vary(const Group& group, const Ints& values);
  void explore(size_t symbol);
  bool tie(size_t symbol);
  void mix();

  const Function& function_;
  std::vector<Port> inputs_;
  std::vector<Symbol> symbols_;
  std::vector<Group> groups_;
  Point base_;
  std::map<Point, bool> tried_;
  std::vector<Point> points_;  // Of the probes.
  std::vector<Probe> probes_;
  std::exception_ptr first_failure_;
  std::string last_failure_;
};

}  // namespace glassine::onnx
