#include "profiler/diagnosis/cluster.h"

#include <cmath>
#include <set>
#include <span>

#include "base/text.h"
#include "profiler/diagnosis/statistics.h"

namespace glassine::profiler {
namespace {

// Its ranks end together, since each needs every other's data.
bool ends_together(std::string_view type) {
  return contains_any(
             type, {"allreduce", "allgather", "reducescatter", "alltoall", "barrier", "psum", "generic"}) ||
         type == "sendrecv";  // NCCL's all-to-all.
}

struct Guest {
  uint32_t rank, arrival;  // Indices.
};

class Matcher {
 public:
  explicit Matcher(const std::vector<RankDigest>& ranks) : ranks_(ranks) {
    cluster_.ranks.resize(ranks.size());
    for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
      cluster_.ranks[rank].step_wait_ns.resize(ranks[rank].steps.size());
      cluster_.ranks[rank].step_lateness_ns.resize(ranks[rank].steps.size());
      for (uint32_t index = 0; index < ranks[rank].arrivals.size(); ++index) guests_.push_back({rank, index});
    }
    std::ranges::sort(guests_, {}, [&](Guest guest) { return std::pair(arrival(guest).key, guest.rank); });
    for (auto first = guests_.begin(), last = first; first != guests_.end(); first = last) {
      last = std::find_if(first, guests_.end(),
                          [&](Guest guest) { return arrival(guest).key != arrival(*first).key; });
      meetings_.emplace_back(first, last);
    }
  }

  Cluster match() && {
    align_clocks();
    for (const Meeting meeting : meetings_) hold(meeting);
    for (auto& [key, sum] : sums_) {
      CollectiveRow& row = cluster_.collectives.emplace_back(std::move(sum.row));
      row.ranks.assign(sum.ranks.begin(), sum.ranks.end());
      row.transfer_ns /= static_cast<double>(row.calls);
      row.wait_ns /= static_cast<double>(row.calls);
      row.often_last =
          std::ranges::max_element(sum.last, {}, [](const auto& entry) { return entry.second; })->first;
      members_[row.message.group].insert(row.ranks.begin(), row.ranks.end());
    }
    std::ranges::sort(cluster_.collectives, {}, [](const CollectiveRow& row) {
      return std::pair(-(row.transfer_ns + row.wait_ns) * row.calls_per_step,
                       std::cref(row.message.group).get());
    });
    add_links();
    return std::move(cluster_);
  }

 private:
  using Meeting = std::span<const Guest>;
  struct Sum {
    CollectiveRow row;
    std::set<int32_t> ranks;
    std::map<int32_t, int64_t> last;
  };

  const Arrival& arrival(Guest guest) const { return ranks_[guest.rank].arrivals[guest.arrival]; }
  const Message& message(Guest guest) const { return ranks_[guest.rank].messages[arrival(guest).message]; }
  int64_t end_ns(Guest guest) const { return arrival(guest).start_ns + arrival(guest).duration_ns; }
  double steps_of(Guest guest) const { return std::max<double>(ranks_[guest.rank].steps_with_arrivals, 1); }

  // A rank's offset is the median distance of its ends from those of a rank that is already aligned. Ranks
  // that share no group are reached through others, round by round.
  void align_clocks() {
    std::vector<Meeting> unused = meetings_;
    std::erase_if(unused, [&](Meeting meeting) {
      return meeting.size() < 2 || !ends_together(message(meeting[0]).type);
    });
    for (size_t root = 0; root < ranks_.size(); ++root) {
      if (cluster_.ranks[root].clock_offset_ns != kUnknown || ranks_[root].arrivals.empty()) continue;
      cluster_.ranks[root].clock_offset_ns = 0;
      while (align_neighbours(unused)) {
      }
    }
  }

  bool align_neighbours(std::vector<Meeting>& unused) {
    const auto offset_ns = [&](Guest guest) { return cluster_.ranks[guest.rank].clock_offset_ns; };
    std::map<uint32_t, std::vector<int64_t>> distances_ns;
    std::erase_if(unused, [&](Meeting meeting) {
      const auto anchor =
          std::ranges::find_if(meeting, [&](Guest guest) { return offset_ns(guest) != kUnknown; });
      if (anchor == meeting.end()) return false;
      for (const Guest guest : meeting) {
        if (offset_ns(guest) == kUnknown)
          distances_ns[guest.rank].push_back(end_ns(guest) - (end_ns(*anchor) - offset_ns(*anchor)));
      }
      return true;
    });
    for (auto& [rank, distances] : distances_ns) {
      const auto middle = distances.begin() + std::ssize(distances) / 2;
      std::ranges::nth_element(distances, middle);
      cluster_.ranks[rank].clock_offset_ns = *middle;
    }
    return !distances_ns.empty();
  }

  // How long each guest waited for the last. Empty if they cannot have been in one collective.
  std::vector<double> waits_of(Meeting meeting) const {
    constexpr int64_t kToleranceNs = 1'000'000;
    const auto start_ns = [&](Guest guest) {
      return arrival(guest).start_ns - cluster_.ranks[guest.rank].clock_offset_ns;
    };
    int64_t last_start_ns = INT64_MIN, first_end_ns = INT64_MAX, shortest_ns = INT64_MAX;
    for (const Guest guest : meeting) {
      last_start_ns = std::max(last_start_ns, start_ns(guest));
      first_end_ns = std::min(first_end_ns, start_ns(guest) + arrival(guest).duration_ns);
      shortest_ns = std::min(shortest_ns, arrival(guest).duration_ns);
    }
    const bool is_joint = ends_together(message(meeting[0]).type);
    if (is_joint && last_start_ns > first_end_ns + kToleranceNs) return {};
    std::vector<double> waits_ns;
    // Where all end together, durations tell the waits, and no clock's drift comes in.
    for (const Guest guest : meeting) {
      const int64_t duration_ns = arrival(guest).duration_ns;
      waits_ns.push_back(static_cast<double>(
          is_joint ? duration_ns - shortest_ns : std::min(last_start_ns - start_ns(guest), duration_ns)));
    }
    return waits_ns;
  }

  void hold(Meeting meeting) {
    const std::vector<double> waits_ns = waits_of(meeting);
    if (meeting.size() > 1) ++(waits_ns.empty() ? cluster_.mismatched : cluster_.matched);
    if (waits_ns.empty()) return;
    const Message& sent = message(meeting[0]);
    Sum& sum = sums_.try_emplace(sent, Sum{{sent}}).first->second;
    const auto guests = static_cast<double>(meeting.size());
    std::map<int32_t, std::vector<std::pair<double, Guest>>> stages;
    for (size_t index = 0; index < meeting.size(); ++index) {
      const Guest guest = meeting[index];
      const double transfer_ns = static_cast<double>(arrival(guest).duration_ns) - waits_ns[index];
      RankInCluster& rank = cluster_.ranks[guest.rank];
      rank.wait_ns += waits_ns[index] / steps_of(guest);
      rank.transfer_ns += transfer_ns / steps_of(guest);
      rank.step_wait_ns[arrival(guest).step] += waits_ns[index];
      sum.row.wait_ns += waits_ns[index] / guests;
      sum.row.transfer_ns += transfer_ns / guests;
      sum.ranks.insert(ranks_[guest.rank].rank);
      stages[ranks_[guest.rank].stage].emplace_back(waits_ns[index], guest);
    }
    ++sum.row.calls;
    sum.row.calls_per_step += 1 / steps_of(meeting[0]);
    ++sum.last[ranks_[meeting[std::ranges::min_element(waits_ns) - waits_ns.begin()].rank].rank];
    // Between stages, and from a sender to a receiver, waiting is a part of the schedule.
    if (!ends_together(sent.type) || (sent.type == "sendrecv" && (stages.size() > 1 || meeting.size() < 3)))
      return;
    for (auto& [stage, peers] : stages) compare_peers(peers);
  }

  void compare_peers(std::vector<std::pair<double, Guest>>& peers) {
    // Several ranks can be last together, as those of a slow machine are.
    constexpr double kNearlyLast = 0.95;
    if (peers.size() < 2) return;
    std::ranges::sort(peers, {}, [](const auto& peer) { return std::pair(peer.first, peer.second.rank); });
    std::vector<double> waits_ns;
    waits_ns.reserve(peers.size());
    for (const auto& peer : peers) waits_ns.push_back(peer.first);
    const double most_ns = median_of_others(waits_ns, 0) - waits_ns[0];
    for (size_t index = 0; index < peers.size(); ++index) {
      const Guest guest = peers[index].second;
      const double lateness_ns = median_of_others(waits_ns, index) - waits_ns[index];
      RankInCluster& rank = cluster_.ranks[guest.rank];
      ++rank.meetings;
      rank.lateness_ns += lateness_ns / steps_of(guest);
      rank.step_lateness_ns[arrival(guest).step] += lateness_ns;
      if (most_ns <= 0 || lateness_ns < kNearlyLast * most_ns) continue;
      ++rank.times_last;
      rank.holding_ns += lateness_ns / steps_of(guest);
    }
  }

  // Both ends of a link can report it, and then the longer report is kept.
  void add_links() {
    std::map<std::string, int64_t> last_places;
    std::map<std::tuple<std::string, std::string, int64_t, int64_t>, LinkRow> links;
    for (const RankDigest& rank : ranks_) {
      for (const LinkTotal& link : rank.links) {
        members_[link.group].insert(rank.rank);
        last_places[link.group] = std::max({last_places[link.group], link.source, link.target});
        LinkRow& row = links[{link.group, link.transport, link.source, link.target}];
        if (link.traffic.bytes > row.traffic.bytes)
          row = {link.group, link.transport, link.source,           link.target,
                 false,      link.traffic,   std::ssize(rank.steps)};
      }
    }
    for (auto& [key, row] : links) {
      const std::set<int32_t>& members = members_[row.group];
      row.has_ranks = std::min(row.source, row.target) >= 0 && last_places[row.group] < std::ssize(members);
      if (row.has_ranks) {
        row.source = *std::next(members.begin(), row.source);
        row.target = *std::next(members.begin(), row.target);
      }
      cluster_.links.push_back(std::move(row));
    }
    // The links show how large a group is at least.
    cluster_.world_size = std::max<int64_t>(ranks_.front().origin.world_size.value_or(0), std::ssize(ranks_));
    for (CollectiveRow& row : cluster_.collectives) {
      if (const auto last = last_places.find(row.message.group);
          last != last_places.end() && last->second >= std::ssize(row.ranks))
        row.message.group_size =
            std::max(row.message.group_size, std::min<int64_t>(last->second, INT32_MAX) + 1);
      cluster_.world_size = std::max(cluster_.world_size, row.message.group_size);
    }
  }

  const std::vector<RankDigest>& ranks_;
  std::vector<Guest> guests_;
  std::vector<Meeting> meetings_;
  std::map<Message, Sum> sums_;
  std::map<std::string, std::set<int32_t>> members_;  // By group.
  Cluster cluster_;
};

}  // namespace

double CollectiveRow::bus_gigabytes_per_s() const {
  const auto size = static_cast<double>(message.group_size > 0 ? message.group_size : std::ssize(ranks));
  if (message.bytes <= 0 || transfer_ns <= 0 || size < 2) return NAN;
  const bool is_spread = contains_any(message.type, {"gather", "scatter", "alltoall"});
  const double factor = contains(message.type, "allreduce") ? 2 * (size - 1) / size
                        : is_spread                         ? (size - 1) / size
                                                            : 1;
  return factor * static_cast<double>(message.bytes) / transfer_ns;
}

Cluster match_collectives(const std::vector<RankDigest>& ranks) { return Matcher(ranks).match(); }

}  // namespace glassine::profiler
