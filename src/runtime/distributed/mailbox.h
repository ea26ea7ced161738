// Before a rank calls MPI, it tells its peers what it is about to do and waits to hear the same of them. So a
// disagreement is an error and not a hang, a late rank has a name, and waiting leaves the core to other work.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <vector>

#include "runtime/distributed/mpi_calls.h"
#include "runtime/distributed/watchdog.h"
#include "runtime/memory/allocator.h"

namespace glassine::distributed {

// One thread at a time may use it.
class Mailbox {
 public:
  Mailbox(const MpiCalls& mpi, const MpiCalls::Start& start, std::vector<Peer> peers, Watchdog& watchdog);

  // Returns once all `ranks` are in the same call. The sizes are per rank, where they differ between ranks.
  void agree(std::string_view call, uint64_t key, std::span<const int> ranks, std::span<const int> sent = {},
             std::span<const int> expected = {});

  // Messages of one `channel` arrive in order. `key` stands for what both ends must agree on.
  struct Message {
    std::string_view call;
    uint64_t channel, key;
    int peer;
    std::span<std::byte> data;
  };
  // Both return the message's number, which is above 0.
  int send(const Message& message);
  int receive(const Message& message);

  // Moves sends along. True while some are unfinished.
  bool advance();
  // This rank has had to skip a call. Its next one must not be taken for that.
  void break_off(std::string_view call, std::string_view cause);
  // Waits for all ranks to leave too.
  void leave();

  // Throws for an error code of MPI's.
  void check(int code, std::string_view call);
  // After a rank was lost, nothing more can be agreed.
  bool is_broken() const { return !breakage_.empty(); }

 private:
  struct Notice {
    enum class Kind : uint32_t { collective, message, farewell, failure };
    Kind kind;
    int tag = 0;  // Of the message's data.
    int sent = 0, expected = 0;
    uint64_t channel = 0, key = 0;
    std::array<char, 216> call{};
  };
  struct Outgoing {
    std::vector<std::byte> small;
    memory::Block large;
    Handle request = 0;
  };
  using Inbox = std::deque<Notice>;

  void post(int peer, int tag, std::span<const std::byte> data);
  void notify(int peer, Notice notice, std::string_view call);
  void collect();
  void await(std::string_view call, std::span<const int> ranks, const std::function<bool(int)>& is_ready,
             bool is_timed = true);
  void fetch(int peer, const Notice& notice, std::byte* target);
  std::string disagreement(std::string_view call, int peer, const Notice& theirs) const;
  [[noreturn]] void give_up(const std::string& reason);

  const MpiCalls& mpi_;
  MpiCalls::Start start_;
  std::vector<Peer> peers_;
  Watchdog& watchdog_;
  std::vector<Inbox> inboxes_;  // By sender, in the order of sending.
  std::list<Outgoing> outgoing_;
  int last_tag_ = 0;
  std::string breakage_;
};

}  // namespace glassine::distributed
