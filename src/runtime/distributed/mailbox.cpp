#include "runtime/distributed/mailbox.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "runtime/process/queue.h"

namespace glassine::distributed {
namespace {

constexpr int kNoticeTag = 0;

}  // namespace

Mailbox::Mailbox(const MpiCalls& mpi, const MpiCalls::Start& start, std::vector<Peer> peers,
                 Watchdog& watchdog)
    : mpi_(mpi), start_(start), peers_(std::move(peers)), watchdog_(watchdog), inboxes_(start.size) {}

void Mailbox::give_up(const std::string& reason) { fail(ErrorKind::state, breakage_ = reason); }

void Mailbox::check(int code, std::string_view call) {
  if (code != 0)
    give_up(fmt::format("MPI failed on rank {} in {}: {}", start_.rank, call, mpi_.describe_error(code)));
}

void Mailbox::post(int peer, int tag, std::span<const std::byte> data) {
  if (is_broken()) fail(ErrorKind::state, "no collective can run after this failure: " + breakage_);
  Outgoing copy;
  // Notices must go out even when the pool is full.
  if (tag == kNoticeTag) copy.small.resize(data.size());
  if (tag != kNoticeTag) copy.large = memory::Block(data.size());
  std::byte* bytes = tag == kNoticeTag ? copy.small.data() : copy.large.data();
  std::ranges::copy(data, bytes);
  Outgoing& kept = outgoing_.emplace_back(std::move(copy));
  check(mpi_.start_send(start_.world, bytes, static_cast<int>(data.size()), peer, tag, &kept.request),
        "a send");
}

void Mailbox::notify(int peer, Notice notice, std::string_view call) {
  call.copy(notice.call.data(), notice.call.size() - 1);
  post(peer, kNoticeTag, std::as_bytes(std::span(&notice, 1)));
}

bool Mailbox::advance() {
  if (is_broken()) return false;
  outgoing_.remove_if([&](Outgoing& send) {
    bool is_done = false;
    check(mpi_.test(&send.request, &is_done), "a send");
    return is_done;
  });
  return !outgoing_.empty();
}

void Mailbox::collect() {
  advance();
  for (int peer = -1; check(mpi_.probe(start_.world, kNoticeTag, &peer), "a receive"), peer >= 0;)
    check(mpi_.receive(start_.world, &inboxes_[peer].emplace_back(), sizeof(Notice), peer, kNoticeTag),
          "a receive");
}

void Mailbox::await(std::string_view call, std::span<const int> ranks,
                    const std::function<bool(int)>& is_ready, bool is_timed) {
  using namespace std::chrono_literals;
  if (is_broken()) fail(ErrorKind::state, "no collective can run after this failure: " + breakage_);
  std::vector<int> missing(ranks.begin(), ranks.end());
  std::erase(missing, start_.rank);
  std::optional<int> ended;
  const Clock::time_point start = Clock::now();
  for (Clock::duration next_look = 20ms;;) {
    collect();
    std::erase_if(missing, is_ready);
    if (missing.empty()) return;
    // Only now, since it may have sent its last word just before.
    if (ended && std::ranges::count(missing, *ended) > 0) give_up(say_ended(start_.rank, call, *ended));
    if (Queue::is_process_failing()) give_up("this process has failed");
    const Clock::duration waited = Clock::now() - start;
    if (is_timed && waited > timeout()) give_up(say_late(start_.rank, call, name_ranks(missing)));
    if (waited > next_look) {
      next_look = waited + 20ms;
      for (const int rank : missing) {
        if (peers_[rank].has_ended(peers_[start_.rank])) ended = rank;
      }
    }
    // A sleep adds at most a sixteenth to the wait.
    waited < 100us ? std::this_thread::yield()
                   : std::this_thread::sleep_for(std::min<Clock::duration>(waited / 16, 2ms));
  }
}

std::string Mailbox::disagreement(std::string_view call, int peer, const Notice& theirs) const {
  if (theirs.kind == Notice::Kind::failure) {
    return fmt::format("rank {} is in {}, and rank {} has failed on its way there: {}", start_.rank, call,
                       peer, printable(theirs.call.data()));
  }
  return fmt::format(
      "ranks disagree: rank {} calls {}, but rank {} {}. A group's ranks must make the same calls in the "
      "same "
      "order, with the same shapes and dtypes",
      start_.rank, call, peer,
      theirs.kind == Notice::Kind::farewell ? "has left the job" : "calls " + printable(theirs.call.data()));
}

void Mailbox::agree(std::string_view call, uint64_t key, std::span<const int> ranks,
                    std::span<const int> sent, std::span<const int> expected) {
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (ranks[i] == start_.rank) continue;
    notify(ranks[i],
           {.kind = Notice::Kind::collective,
            .sent = sent.empty() ? 0 : sent[i],
            .expected = expected.empty() ? 0 : expected[i],
            .key = key},
           call);
  }
  const auto next_of = [&](int peer) {
    return std::ranges::find_if(inboxes_[peer],
                                [](const Notice& notice) { return notice.kind != Notice::Kind::message; });
  };
  // A rank that disagrees may be keeping others from ever arriving, so the first one ends the wait.
  await(call, ranks, [&](int peer) {
    const auto theirs = next_of(peer);
    if (theirs == inboxes_[peer].end()) return false;
    if (theirs->kind != Notice::Kind::collective || theirs->key != key)
      give_up(disagreement(call, peer, *theirs));
    const size_t place = std::ranges::find(ranks, peer) - ranks.begin();
    if (!sent.empty() && (theirs->sent != expected[place] || theirs->expected != sent[place])) {
      give_up(
          fmt::format("ranks disagree in {0}: rank {1} sends {3} bytes to rank {2} and expects {4}, but rank "
                      "{2} expects {6} "
                      "and sends {5}. Make their split sizes match",
                      call, start_.rank, peer, sent[place], expected[place], theirs->sent, theirs->expected));
    }
    inboxes_[peer].erase(theirs);
    return true;
  });
}

int Mailbox::send(const Message& message) {
  last_tag_ = last_tag_ % start_.largest_tag + 1;
  post(message.peer, last_tag_, message.data);
  notify(message.peer,
         {.kind = Notice::Kind::message,
          .tag = last_tag_,
          .sent = static_cast<int>(message.data.size()),
          .channel = message.channel,
          .key = message.key},
         message.call);
  if (advance()) watchdog_.wake();
  return last_tag_;
}

void Mailbox::fetch(int peer, const Notice& notice, std::byte* target) {
  const Watchdog::Watch watch(watchdog_, "a receive", {&peer, 1});
  check(mpi_.receive(start_.world, target, notice.sent, peer, notice.tag), "a receive");
}

int Mailbox::receive(const Message& message) {
  Inbox& inbox = inboxes_[message.peer];
  // A peer that has gone on to wait for this rank will never send it.
  const auto next = [&] {
    return std::ranges::find_if(inbox, [&](const Notice& notice) {
      return notice.kind != Notice::Kind::message || notice.channel == message.channel;
    });
  };
  await(message.call, {&message.peer, 1}, [&](int) { return next() != inbox.end(); });
  const Notice notice = *next();
  if (notice.kind != Notice::Kind::message || notice.key != message.key)
    give_up(disagreement(message.call, message.peer, notice));
  inbox.erase(next());
  fetch(message.peer, notice, message.data.data());
  return notice.tag;
}

void Mailbox::break_off(std::string_view call, std::string_view cause) {
  if (is_broken()) return;
  for (int peer = 0; peer < start_.size; ++peer) {
    if (peer != start_.rank) notify(peer, {.kind = Notice::Kind::failure}, cause);
  }
  advance();
  breakage_ = fmt::format("rank {} never came to {}: {}", start_.rank, call, cause);
}

void Mailbox::leave() {
  std::vector<int> ranks(start_.size);
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const int peer : ranks) {
    if (peer != start_.rank) notify(peer, {.kind = Notice::Kind::farewell}, {});
  }
  // Another rank may rightly work on alone for hours.
  await(
      "its exit", ranks,
      [&](int peer) {
        for (Inbox& inbox = inboxes_[peer]; !inbox.empty(); inbox.pop_front()) {
          const Notice& notice = inbox.front();
          if (notice.kind == Notice::Kind::farewell) return true;
          if (notice.kind == Notice::Kind::failure) give_up(disagreement("its exit", peer, notice));
          if (notice.kind != Notice::Kind::message) continue;
          fmt::print(stderr, "glassine: rank {} never received rank {}'s {}\n", start_.rank, peer,
                     printable(notice.call.data()));
          fetch(peer, notice, std::vector<std::byte>(notice.sent).data());
        }
        return false;
      },
      false);
  await("its exit", ranks, [&](int) { return outgoing_.empty(); });
}

}  // namespace glassine::distributed
