// This process's part in the job: its groups, and its one line to the other ranks.
#pragma once

#include <optional>

#include "runtime/distributed/mailbox.h"

namespace glassine::distributed {

// Never destroyed, since compiled graphs know it by its number.
struct Group {
  int64_t number;
  std::string name;
  std::vector<int> ranks;  // In the world.
  int own = -1;            // This rank's place among them.
  // These three belong to whoever holds the line.
  Handle communicator = 0;
  int64_t collectives = 0, messages = 0;
  std::atomic<bool> is_destroyed{false};

  int size() const { return static_cast<int>(ranks.size()); }
};

// These throw unless the job has begun. The first wants this rank to be a member; `op` opens its errors.
Group& group_named(std::string_view op, std::string_view name);
Group& group_numbered(int64_t number);

// The right to talk to other ranks, which comes after all collectives that have been queued.
class Line {
 public:
  Line();
  ~Line();
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  // Only a job of several ranks has these.
  const MpiCalls& mpi() const;
  Mailbox& mailbox() const;
  Watchdog& watchdog() const;
};

}  // namespace glassine::distributed
