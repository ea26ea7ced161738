#include "runtime/memory/tracker.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <array>

#include "base/atomic_file.h"
#include "base/fail.h"

#include "base/text.h"
#include "recorder/launcher.h"

namespace glassine::memory {
namespace {

constexpr size_t kMostRows = 1'000'000, kMostUsers = 32;
constexpr std::array<std::string_view, 4> kRoleNames{"WorkSpace", "PyNativeInput", "PyNativeOutput",
                                                     "GraphOutput"};

struct TrackedTask {
  int64_t number = 0, stream = 0;
};
constinit thread_local TrackedTask tracked_task;

// A spreadsheet must not take it for a formula.
std::string csv_cell(std::string_view text) {
  if (text.empty()) return {};
  std::string cell = contains("=+-@", text.substr(0, 1)) ? "\"'" : "\"";
  for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

// From "file:line in function".
std::pair<std::string_view, std::string_view> file_and_number(std::string_view line) {
  line = line.substr(0, line.rfind(" in "));
  const size_t colon = line.rfind(':');
  return colon == std::string_view::npos ? std::pair(line, std::string_view())
                                         : std::pair(line.substr(0, colon), line.substr(colon + 1));
}

[[gnu::constructor]] void start_tracker() { Tracker::start_if_asked(); }

}  // namespace

constinit Tracker* Tracker::active_ = nullptr;

void Tracker::start_if_asked() {
  const char* settings = std::getenv("MS_ALLOC_CONF");
  bool is_asked = false;
  std::filesystem::path folder = ".";
  for (const std::string_view setting : split(settings ? settings : "", ',')) {
    const size_t colon = std::min(setting.find(':'), setting.size());
    const std::string_view key = trim(setting.substr(0, colon));
    const std::string_view value = trim(setting.substr(std::min(colon + 1, setting.size())));
    if (key == "memory_tracker" && is_any_of(lower_case(value), {"true", "false"})) {
      is_asked = lower_case(value) == "true";
    } else if (key == "memory_tracker_path" && !value.empty()) {
      folder = value;
    } else if (!trim(setting).empty()) {
      fmt::print(stderr,
                 "glassine: '{}' in MS_ALLOC_CONF has no effect; the settings are memory_tracker:true or "
                 "false, and memory_tracker_path:FOLDER\n",
                 printable(setting));
    }
  }
  if (!is_asked) return;
  if (const std::optional<int64_t> rank = recorder::launch_from_environment().rank)
    folder /= fmt::format("rank_{}", *rank);
  std::error_code ignored;
  active_ = new Tracker;
  active_->path_ = std::filesystem::absolute(folder, ignored).lexically_normal() / "memory_block.csv";
  active_->process_ = getpid();
  least_labelled_bytes = 0;
  constexpr auto unlock = [] { active_->mutex_.unlock(); };
  pthread_atfork([] { active_->mutex_.lock(); }, unlock, unlock);
  std::atexit([] {
    try {
      if (getpid() == active_->process_) active_->write();
    } catch (const std::exception& error) {
      fmt::print(stderr, "glassine: the block tracker's file is lost: {}\n", error.what());
    }
  });
}

void Tracker::begin_task(int64_t stream) {
  const std::lock_guard guard(mutex_);
  tracked_task = {++clock_, stream};
}

int64_t Tracker::open(const std::byte* data, size_t bytes, bool is_plugged) {
  const std::lock_guard guard(mutex_);
  if (rows_.size() == kMostRows) {
    ++untracked_;
    return -1;
  }
  peak_ = std::max(peak_, held_ += bytes);
  rows_.push_back(
      {++clock_, INT64_MAX, data, bytes, peak_, tracked_task.stream, tracked_task.number, is_plugged});
  return std::ssize(rows_) - 1;
}

void Tracker::describe(int64_t row, const Purpose& purpose) {
  const std::lock_guard guard(mutex_);
  Row& block = rows_[row];
  block.role = purpose.role;
  block.maker = purpose.maker;
  block.line = purpose.line;
  if (purpose.role == Role::given) block.producer = block.stream = 0;
}

void Tracker::note_use(int64_t row) {
  const std::lock_guard guard(mutex_);
  Row& block = rows_[row];
  if (std::exchange(block.last_user, tracked_task.number) != tracked_task.number &&
      block.users.size() < kMostUsers)
    block.users.push_back(tracked_task.number);
}

void Tracker::close(int64_t row) {
  const std::lock_guard guard(mutex_);
  rows_[row].end = ++clock_;
  held_ -= rows_[row].bytes;
}

void Tracker::write() {
  const std::lock_guard guard(mutex_);
  make_folders(path_.parent_path());
  AtomicFile file(path_);
  std::string text =
      "start_time_stamp,end_time_stamp,device_addr,stream_id,pool_type,size,actual_peak_memory,file_name,"
      "line_num,type,producer_task,task_name,node_name,graph_name,user_tasks,last_user_task,python_stack\n";
  const auto task = [](int64_t number) { return number == 0 ? "" : std::to_string(number); };
  for (const Row& row : rows_) {
    const std::string_view line = row.line ? std::string_view(*row.line) : "";
    const auto [file_name, line_number] = file_and_number(line);
    const bool is_graph = row.role == Role::graph_result, is_op = row.role == Role::op_result;
    fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{{{}}},{},{}\n",
                   row.start, row.end, fmt::ptr(row.data), row.stream, row.is_plugged ? "MemPool" : "CPU",
                   row.bytes, row.peak, csv_cell(file_name), line_number,
                   kRoleNames[static_cast<size_t>(row.role)], task(row.producer),
                   is_graph ? "Graph"
                   : is_op  ? "PyNative"
                            : "",
                   csv_cell(is_op ? row.maker : ""), csv_cell(is_graph ? row.maker : ""),
                   fmt::join(row.users, "-"), task(row.last_user), csv_cell(line));
    if (text.size() > size_t{1} << 20) file.write(std::exchange(text, {}));
  }
  file.write(text);
  file.commit();
  if (untracked_ != 0) {
    fmt::print(stderr, "glassine: {} holds the first {} blocks, and lacks {}; track a shorter run\n",
               path_.native(), format_count(kMostRows), format_count(static_cast<int64_t>(untracked_)));
  }
}

}  // namespace glassine::memory
