// The runtime's one way to use several cores. The threads are OpenMP's, shared with oneDNN.
#pragma once

#include <cstdint>

namespace glassine {

namespace detail {
void run_parallel(int chunks, void (*run)(const void* body, int chunk), const void* body);
}

// Calls body(0) to body(chunks - 1), each on a thread of its own where OpenMP grants that many. Results
// depend on `chunks` alone. `body` must not throw.
template <class Body>
void parallel_for(int chunks, const Body& body) {
  if (chunks == 1) return body(0);
  detail::run_parallel(
      chunks, [](const void* erased, int chunk) { (*static_cast<const Body*>(erased))(chunk); }, &body);
}

// How many threads `work` deserves when each should get at least `grain` of it.
int threads_for(double work, double grain);

// Tells oneDNN how many threads to use for a scope. The setting is restored because another library in
// the process may share it.
class LibraryThreads {
 public:
  explicit LibraryThreads(int count);
  ~LibraryThreads();
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;

 private:
  int previous_;
};

}  // namespace glassine
