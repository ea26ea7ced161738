#include "profiler/import/json/event_stream.h"

#include <atomic>
#include <filesystem>

#include "base/fail.h"
#include "base/ordered_pipeline.h"
#include "base/text.h"
#include "profiler/import/input.h"
#include "profiler/import/json/value_repair.h"

namespace glassine::profiler::json {
namespace {

constexpr WarningKind kUnclosedArray{
    "unclosed_array", Severity::loss,
    "A trace lacks its closing bracket. Its events are whole, but its writer may have stopped early."};
constexpr WarningKind kOversized{"oversized_event", Severity::loss,
                                 "No event ends within the limit, so the rest of a file was left out; it is "
                                 "probably damaged. The limit is "
                                 "64MB unless raised, up to --limits text=1GB or GLASSINE_LIMITS=text=1GB."};
constexpr WarningKind kTrailingData{
    "trailing_data", Severity::loss,
    "What follows the end of a trace was left out; keep one trace in a file."};

constexpr size_t kNowhere = std::string_view::npos;

// The last place where an event seems to start. It can be inside a string or an event's arguments.
size_t last_cut(std::string_view text) {
  for (size_t open = text.rfind('{'); open != kNowhere && open > 0; open = text.rfind('{', open - 1)) {
    const size_t key = after_space(text, open + 1), before = text.find_last_not_of(" \t\r\n", open - 1);
    if (key == text.size() || text[key] != '"' || before == kNowhere || before == 0) continue;
    if (text[before] == '}') return before + 1;
    const size_t close = text.find_last_not_of(" \t\r\n", before - 1);
    if (text[before] == ',' && close != kNowhere && text[close] == '}') return before + 1;
  }
  return kNowhere;
}

class EventStream {
 public:
  EventStream(const std::string& path, const LoadOptions& options, Warnings& warnings,
              const SinkFactory& make_sink)
      : path_(path), options_(options), warnings_(warnings), make_sink_(make_sink), input_(path) {}

  Value run() {
    read_opening();
    std::error_code unknown_size;
    const uint64_t bytes =
        std::filesystem::file_size(path_, unknown_size) * (input_.state().compression.empty() ? 1 : 16);
    // More threads would only wait for the one that reads or adds.
    constexpr int kMostThreads = 16;
    const auto threads = std::min<uint64_t>(
        {1 + bytes / options_.chunk_bytes, kMostThreads, static_cast<uint64_t>(options_.threads)});
    workspaces_.resize(OrderedPipeline::slots(static_cast<int>(threads)));
    OrderedPipeline{.take = [this](size_t slot) { return take_chunk(workspace(slot).chunk); },
                    .work = [this](size_t slot) { workspace(slot).parser.parse(workspace(slot).chunk); },
                    .finish = [this](size_t slot) { return add(workspace(slot)); },
                    .between_items = [this] { report_progress(); }}
        .run(static_cast<int>(threads));
    report_progress();
    read_closing();
    return std::move(members_);
  }

 private:
  enum class Form : uint8_t { array, object, lines };

  struct Workspace {
    explicit Workspace(bool reads_everything) : parser(reads_everything) {}

    Chunk chunk;
    EventParser parser;
    std::unique_ptr<BatchSink> sink;
  };

  void read_opening() {
    for (bool has_more = true; has_more && unread_.size() < largest_event();) {
      has_more = input_.append_to(unread_, std::max<size_t>(unread_.size(), 4096));
      if (const size_t start = find_events(); start != kNowhere) {
        unread_.erase(0, start);
        unread_offset_ = start;
        return;
      }
    }
    if (unread_.size() >= largest_event()) {
      fail(ErrorKind::value, fmt::format("'{}' has more text before its first event than {}", path_,
                                         describe_limit(Limit::text)));
    }
    fail(ErrorKind::value,
         fmt::format("'{}' is a trace that is cut off or damaged before its first event; copy it "
                     "again from its source, or record it again",
                     path_));
  }

  size_t find_events() {
    size_t at = after_space(unread_, 0);
    if (at == unread_.size()) return kNowhere;
    form_ = unread_[at] == '[' ? Form::array : starts_with_event(unread_) ? Form::lines : Form::object;
    if (form_ != Form::object) return form_ == Form::array ? at + 1 : at;

    const RepairedMembers opening = repair_members(std::string_view(unread_).substr(++at));
    size_t start = at + opening.consumed;
    if (opening.ending != Ending::events) {
      const size_t key =
          opening.ending == Ending::incomplete ? kNowhere : unread_.find(R"("traceEvents")", start);
      const size_t bracket = unread_.find('[', key);
      if (bracket == kNowhere) return kNowhere;
      warnings_.raise_at(kDamagedFile, path_, start);
      start = bracket + 1;
    }
    keep(opening, at);
    return start;
  }

  void keep(const RepairedMembers& members, uint64_t offset) {
    raise(members.defects, offset);
    members_.kind = Value::Kind::object;
    Value object = parse_repaired(members.object);
    for (Value& member : object.items) members_.items.push_back(std::move(member));
  }

  void raise(const std::vector<Defect>& defects, uint64_t offset) {
    for (const Defect defect : defects) warnings_.raise_at(*defect.kind, path_, offset + defect.offset);
  }

  Workspace& workspace(size_t slot) {
    if (!workspaces_[slot]) workspaces_[slot] = std::make_unique<Workspace>(options_.depth == Depth::full);
    return *workspaces_[slot];
  }

  bool take_chunk(Chunk& chunk) {
    if (is_exhausted_) return false;
    size_t size = unread_.copy(chunk.resize(unread_.size()), unread_.size()), cut = kNowhere;
    for (bool has_more = true; cut == kNowhere && has_more;) {
      const size_t wanted = std::max(options_.chunk_bytes, size / 2);
      const size_t count = input_.read(chunk.resize(size + wanted) + size, wanted);
      chunk.resize(size += count);
      cut = last_cut(chunk.text());
      is_oversized_ = cut == kNowhere && count == wanted && size > largest_event();
      has_more = count == wanted && !is_oversized_;
    }
    chunk.is_final = is_exhausted_ = cut == kNowhere;
    chunk.offset = unread_offset_;
    cut = std::min(cut, size);
    unread_ = chunk.text().substr(cut);
    unread_offset_ += cut;
    chunk.resize(cut);
    file_bytes_ = input_.state().file_bytes;
    return true;
  }

  // A chunk's batch holds only if the chunk before ended between events. If not, the two are parsed as one.
  bool add(Workspace& work) {
    Chunk& chunk = work.chunk;
    if (ending_ == Ending::closed || !rest_.empty()) {
      rest_ += chunk.text();
      // Waiting until the text has doubled keeps an event with many false cuts from taking quadratic time.
      if (ending_ == Ending::closed || (!chunk.is_final && rest_.size() < retry_size_))
        return rest_.size() <= 2 * largest_event();
      rest_.copy(chunk.resize(rest_.size()), rest_.size());
      chunk.offset = rest_offset_;
      work.parser.parse(chunk);
    }
    const Batch& batch = work.parser.batch();
    if (!work.sink) work.sink = make_sink_(work.parser.pools);
    work.sink->add(batch, chunk.offset);
    raise(batch.defects, chunk.offset);
    ending_ = batch.ending;
    rest_ = chunk.text().substr(batch.consumed);
    rest_offset_ = chunk.offset + batch.consumed;
    retry_size_ = 2 * rest_.size();

    // Unique names would otherwise be held by every workspace.
    constexpr size_t kLargestPools = size_t{2} << 20;
    if (Pools& pools = work.parser.pools; pools.strings.bytes() + pools.patterns.bytes() > kLargestPools) {
      work.sink.reset();
      pools = {};
    }
    return rest_.size() <= largest_event();
  }

  void report_progress() {
    const uint64_t bytes = file_bytes_;
    options_.advance(static_cast<int64_t>(bytes - std::exchange(reported_bytes_, bytes)));
  }

  // At most one warning says why the events end where they do.
  void read_closing() {
    const WarningKind* problem = nullptr;
    uint64_t offset = rest_offset_;
    if (ending_ != Ending::closed) {
      if (ending_ == Ending::incomplete || form_ == Form::object) problem = &kCutFile;
      if (ending_ == Ending::open && form_ == Form::array) problem = &kUnclosedArray;
    } else if (form_ == Form::object) {
      const RepairedMembers closing = repair_members(rest_);
      keep(closing, offset);
      offset += closing.consumed;
      if (closing.ending != Ending::closed)
        problem = closing.ending == Ending::incomplete ? &kCutFile : &kDamagedFile;
      rest_.erase(0, closing.consumed);
    }
    constexpr std::string_view kPadding(" \t\r\n\0\x1a", 6);
    if (problem == nullptr && rest_.find_first_not_of(kPadding) != kNowhere) problem = &kTrailingData;
    if (input_.state().damage != nullptr) problem = input_.state().damage;
    if (ending_ != Ending::closed && (is_oversized_ || rest_.size() > largest_event())) problem = &kOversized;
    if (problem != nullptr) warnings_.raise_at(*problem, path_, offset);
  }

  const std::string& path_;
  const LoadOptions& options_;
  Warnings& warnings_;
  const SinkFactory& make_sink_;
  Form form_ = Form::array;
  Value members_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;
  std::atomic<uint64_t> file_bytes_ = 0;
  uint64_t reported_bytes_ = 0;

  // This group belongs to whoever takes a chunk.
  Input input_;
  std::string unread_;
  uint64_t unread_offset_ = 0;
  bool is_exhausted_ = false, is_oversized_ = false;

  // This group belongs to whoever adds a batch.
  Ending ending_ = Ending::open;
  std::string rest_;  // What the batches so far have not consumed.
  uint64_t rest_offset_ = 0;
  size_t retry_size_ = 0;
};

}  // namespace

bool starts_with_event(std::string_view text) {
  text = trim(text);
  const std::string_view line = text.substr(0, text.find('\n'));
  return line.starts_with('{') && contains(line, R"("ph")") && !contains(line, R"("traceEvents")") &&
         parse_leniently(line)["ph"].kind == Value::Kind::string;
}

Value stream_events(const std::string& path, const LoadOptions& options, Warnings& warnings,
                    const SinkFactory& make_sink) {
  return EventStream(path, options, warnings, make_sink).run();
}

}  // namespace glassine::profiler::json
