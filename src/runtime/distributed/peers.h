// Where the other ranks run, and whether they still do.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

namespace glassine::distributed {

// Ranks swap these as bytes.
struct Peer {
  uint64_t machine = 0;
  uint64_t processes = 0;  // Equal for ranks that see the same process ids.
  uint64_t cpus = 0;       // Equal for ranks that may use the same ones.
  int64_t process = 0;

  static Peer self();
  // Only a process of this machine can be seen to have ended.
  bool has_ended(const Peer& observer) const;
};

// Gives this rank its share of the cores that other ranks may use too.
void split_cores(std::span<const Peer> peers, int rank);

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

Seconds timeout();

// "rank 3" or "ranks 1, 2".
std::string name_ranks(std::span<const int> ranks);
// Why this rank stops waiting in `call`.
std::string say_ended(int rank, std::string_view call, int ended_rank);
std::string say_late(int rank, std::string_view call, std::string_view awaited);

}  // namespace glassine::distributed
