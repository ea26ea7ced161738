#include "runtime/distributed/world.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/trusted_files.h"
#include "recorder/launcher.h"
#include "runtime/graph/trace.h"
#include "runtime/process/long_call.h"
#include "runtime/process/queue.h"

namespace glassine::distributed {
namespace {

enum class Stage : uint8_t { before, joined, left, forked };

struct World {
  std::atomic<Stage> stage{Stage::before};
  std::mutex line;  // Taken before `names`.
  const MpiCalls* mpi = nullptr;
  MpiCalls::Start start{.size = 1};
  std::vector<Peer> peers;
  std::optional<Watchdog> watchdog;
  std::optional<Mailbox> mailbox;
  std::mutex names;
  std::deque<Group> groups;  // The world's first.
};

World& world() {
  static auto* instance = new World;
  return *instance;
}

void check_joined(std::string_view op) {
  constexpr std::array<std::string_view, 4> kProblems{
      "this process has not joined a job; call communication.init() first", "",
      "this process has left its job, by communication.release()",
      "a forked process is no rank of the job; communicate from its parent"};
  if (const Stage stage = world().stage; stage != Stage::joined)
    fail(ErrorKind::state, fmt::format("{}: {}", op, kProblems[static_cast<size_t>(stage)]));
}

const MpiCalls& load_module() {
  Dl_info runtime{};
  dladdr(reinterpret_cast<void*>(&load_module), &runtime);
  const std::filesystem::path path =
      std::filesystem::path(runtime.dli_fname).replace_filename("libglassine_mpi.so");
  constexpr std::string_view kRemedy =
      "Install Open MPI (on Debian: apt-get install libopenmpi-dev openmpi-bin)";
  if (std::error_code unknown; !std::filesystem::exists(path, unknown)) {
    fail(ErrorKind::state,
         fmt::format("communication.init: this Glassine was built without MPI. {}, and build it again",
                     kRemedy));
  }
  try {
    const TrustedLibrary module(path, "the MPI module");
    const MpiCalls* calls = reinterpret_cast<const MpiCalls* (*)()>(module.symbol("glassine_mpi_calls"))();
    if (calls->version == MpiCalls::kVersion) return *calls;
  } catch (const Error& error) {
    fail(ErrorKind::state, fmt::format("communication.init: {}{}", error.what(),
                                       reason_to_distrust(path).empty() ? fmt::format(". {}", kRemedy) : ""));
  }
  fail(ErrorKind::state,
       fmt::format("communication.init: '{}' is of another release; install Glassine again", path.native()));
}

// Whether MPI can reach the other ranks. Left alone, it would make each of them a job of its own.
bool has_launcher() {
  if (std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}, std::getenv))
    return true;
  for (const char* name : {"RANK_SIZE", "WORLD_SIZE", "MS_WORKER_NUM", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* text = std::getenv(name); text && parse_integer(text).value_or(1) > 1) {
      fail(ErrorKind::state,
           fmt::format("communication.init: {} is {}, but no MPI launcher started this process. "
                       "Start the job with `mpirun -n {}` or `srun --mpi=pmix`",
                       name, text, text));
    }
  }
  return false;
}

void join_ranks(World& job) {
  const auto check = [&](int code) {
    if (code != 0)
      fail(ErrorKind::state,
           fmt::format("communication.init: MPI failed: {}", job.mpi->describe_error(code)));
  };
  if (job.mpi->has_ended()) {
    fail(ErrorKind::state,
         "communication.init: another library has finalised MPI, which cannot start twice; call init() "
         "before that");
  }
  job.watchdog.emplace(static_cast<int>(recorder::launch_from_environment().rank.value_or(0)), [&job] {
    const std::unique_lock guard(job.line, std::try_to_lock);
    try {
      return guard && job.mailbox && job.mailbox->advance();
    } catch (const Error&) {
      return false;  // The next collective tells of it.
    }
  });
  const Watchdog::Watch watch(*job.watchdog, "communication.init", {});
  check(job.mpi->start(&job.start));
  if (!job.start.allows_threads) {
    fail(ErrorKind::state,
         "communication.init: MPI was started for one thread; start it with MPI_THREAD_SERIALIZED or more");
  }
  const Peer self = job.peers.front();
  job.peers.resize(job.start.size);
  check(job.mpi->all_gather(job.start.world, &self, job.peers.data(), sizeof self));
  job.watchdog->set_peers(job.start.rank, job.peers);
  job.mailbox.emplace(*job.mpi, job.start, job.peers, *job.watchdog);
  split_cores(job.peers, job.start.rank);
}

// A rank that fails does not say farewell, so that the launcher ends the job at once.
void leave_at_exit(int status, void*) {
  try {
    if (status == 0) communication::release();
  } catch (const std::exception& error) {
    fmt::print(stderr, "glassine: {}\n", error.what());
  }
}

Group* find_group(std::string_view name) {
  World& job = world();
  const std::lock_guard guard(job.names);
  if (is_any_of(name, {communication::kWorld, "hccl_world_group", "nccl_world_group"}))
    return &job.groups.front();
  const auto found = std::ranges::find_if(
      job.groups, [&](const Group& group) { return group.name == name && !group.is_destroyed; });
  return found == job.groups.end() ? nullptr : &*found;
}

Group& known_group(std::string_view op, std::string_view name) {
  check_joined(op);
  Group* group = find_group(name);
  if (!group)
    fail({op, "group", fmt::format("'{}'", name), "the world's name, or one given to create_group"});
  return *group;
}

void add_group(std::string name, std::vector<int> ranks, Handle communicator) {
  World& job = world();
  const auto own = std::ranges::find(ranks, job.start.rank);
  const int place = own == ranks.end() ? -1 : static_cast<int>(own - ranks.begin());
  const std::lock_guard guard(job.names);
  job.groups.emplace_back(std::ssize(job.groups), std::move(name), std::move(ranks), place, communicator);
}

int count_local(std::span<const int> ranks) {
  const World& job = world();
  return static_cast<int>(std::ranges::count(ranks, job.peers[job.start.rank].machine,
                                             [&](int rank) { return job.peers[rank].machine; }));
}

}  // namespace

Group& group_named(std::string_view op, std::string_view name) {
  Group& group = known_group(op, name);
  if (group.own < 0) {
    fail({op, "group", fmt::format("'{}', of {}", name, name_ranks(group.ranks)),
          fmt::format("a group that rank {} is in", world().start.rank)});
  }
  return group;
}

Group& group_numbered(int64_t number) {
  check_joined("a collective");
  const std::lock_guard guard(world().names);
  return world().groups[number];
}

Line::Line() {
  check_joined("a collective");
  if (!Queue::running()) Queue::communication().last().wait_quietly();
  std::unique_lock guard(world().line);
  check_joined("a collective");
  guard.release();
}

Line::~Line() { world().line.unlock(); }

const MpiCalls& Line::mpi() const { return *world().mpi; }
Mailbox& Line::mailbox() const { return *world().mailbox; }
Watchdog& Line::watchdog() const { return *world().watchdog; }

}  // namespace glassine::distributed

namespace glassine::communication {

using namespace distributed;

void init() {
  const LongCall long_call;
  World& job = world();
  if (job.stage != Stage::before) return check_joined("communication.init");
  const std::lock_guard guard(job.line);
  if (job.stage != Stage::before) return;
  timeout();  // A bad setting is refused now.
  job.mpi = &load_module();
  job.peers = {Peer::self()};
  if (has_launcher()) join_ranks(job);
  std::vector<int> ranks(job.start.size);
  std::iota(ranks.begin(), ranks.end(), 0);
  add_group(std::string(kWorld), std::move(ranks), job.start.world);
  pthread_atfork(nullptr, nullptr, [] { world().stage = Stage::forked; });
  on_exit(leave_at_exit, nullptr);
  job.stage = Stage::joined;
}

void release() {
  if (!is_initialized()) return;
  const LongCall long_call;
  Queue::let_all_finish();
  const Line line;
  World& job = world();
  job.stage = Stage::left;
  const bool can_leave = job.mailbox && !job.mailbox->is_broken() && !job.mpi->has_ended();
  if (can_leave) job.mailbox->leave();
  job.mailbox.reset();
  if (can_leave) {
    const Watchdog::Watch watch(*job.watchdog, "its exit", {});
    job.mpi->end();
  }
  job.watchdog.reset();
}

bool is_initialized() {
  const World& job = world();
  // In a forked child, other handlers may ask before ours has run.
  return job.stage == Stage::joined && job.peers[job.start.rank].process == getpid();
}

int get_rank(std::string_view group) { return group_named("get_rank", group).own; }

int get_group_size(std::string_view group) { return known_group("get_group_size", group).size(); }

int get_local_rank(std::string_view group) {
  const Group& found = group_named("get_local_rank", group);
  return count_local(std::span(found.ranks).first(found.own));
}

int get_local_rank_size(std::string_view group) {
  return count_local(known_group("get_local_rank_size", group).ranks);
}

std::vector<int> get_process_group_ranks(std::string_view group) {
  return known_group("get_process_group_ranks", group).ranks;
}

void create_group(const std::string& group, const std::vector<int>& rank_ids) {
  constexpr std::string_view kOp = "create_group";
  check_joined(kOp);
  const MpiCalls::Start& start = world().start;
  const std::string listed = fmt::format("[{}]", fmt::join(rank_ids, ", "));
  const std::set<int> distinct(rank_ids.begin(), rank_ids.end());
  if (distinct.empty() || distinct.size() != rank_ids.size() || *distinct.begin() < 0 ||
      *distinct.rbegin() >= start.size)
    fail({kOp, "rank_ids", listed, fmt::format("one or more different ranks from 0 to {}", start.size - 1)});
  if (group.empty()) fail({kOp, "group", "''", "a name"});
  if (const Group* known = find_group(group)) {
    if (known->ranks == rank_ids) return;
    fail({kOp, "group", fmt::format("'{}', which is of {}", group, name_ranks(known->ranks)), "a new name"});
  }
  Handle communicator = 0;
  if (distinct.size() > 1 && distinct.contains(start.rank)) {
    graph::Trace::cut();
    const LongCall long_call;
    const Line line;
    const std::string call = fmt::format("create_group('{}', {})", group, listed);
    line.mailbox().agree(call, XXH3_64bits(call.data(), call.size()), rank_ids);
    const Watchdog::Watch watch(line.watchdog(), call, rank_ids);
    line.mailbox().check(
        line.mpi().make_group(rank_ids.data(), static_cast<int>(rank_ids.size()), &communicator), call);
  }
  add_group(group, rank_ids, communicator);
}

void destroy_group(std::string_view group) {
  Group& found = known_group("destroy_group", group);
  if (found.number == 0) fail({"destroy_group", "group", "the world", "a group made by create_group"});
  graph::Trace::cut();
  const LongCall long_call;
  const Line line;
  found.is_destroyed = true;
  graph::outdate_replays();
  if (found.size() == 1 || found.own < 0) return;
  const Watchdog::Watch watch(line.watchdog(), "destroy_group", {});
  line.mailbox().check(line.mpi().free_group(found.communicator), "destroy_group");
}

}  // namespace glassine::communication
