// Decides what a compiled function's new record needs: a program that exists, a more general one, or its own.
#pragma once

#include "base/recent.h"
#include "runtime/graph/function.h"
#include "runtime/graph/generalise.h"
#include "runtime/graph/graph_cache.h"

namespace glassine::graph {

// What an entry of a cache of graphs weighs besides its record.
constexpr size_t kWordsPerEntry = 200;

// For one thread.
class GraphCompiler {
 public:
  Runnable compile(const SharedWords& words, const Origin& origin, const LaunchMode* mode);

 private:
  // The records that one graph was compiled for.
  struct Member {
    std::vector<SharedWords> samples;
    std::shared_ptr<const GeneralProgram> general;  // Null where it serves its one sample alone.
    std::shared_ptr<const Explanation::Graph> graph;
  };
  // A function's graphs of one structure, the latest last.
  using Family = std::vector<Member>;

  static Member generalise(Family& family, const SharedWords& words, const Origin& origin, Dumps* dumps);
  std::string reason_to_compile(const Family& family, const SharedWords& words, const Origin& origin);

  static constexpr size_t kMostWords = size_t{1} << 18;
  Recent<Family> families_{kMostWords};
  Recent<std::vector<SharedWords>> latest_{kMostWords};  // Per function and part, the newest first.
};

}  // namespace glassine::graph
