// Properties of the JSON reader, on random traces whose events the generator knows.
#include <fmt/core.h>

#include <fstream>
#include <random>
#include <set>

#include "profiler/export/chrome_trace.h"
#include "profiler/export/compressed_file.h"
#include "profiler/import/load.h"
#include "profiler/import/runs.h"
#include "scratch.h"

namespace glassine::profiler {
namespace {

using Members = std::vector<std::pair<std::string, std::string>>;

struct Event {
  std::string name;  // As it should be read.
  int64_t start_ns, duration_ns;
  Members members, arguments;
};

// A text as a file spells it, what that means, and the warning that it earns.
struct Spelling {
  std::string_view written, meant, warning;
};

constexpr auto kNames = std::to_array<Spelling>({
    {"aten::mm", "aten::mm", ""},
    {"void k<float, 2>(int*)", "void k<float, 2>(int*)", ""},
    {R"(looks like a cut }, {\"ph\": \"X\"}], \"x\": [)", R"(looks like a cut }, {"ph": "X"}], "x": [)", ""},
    {R"(\u00e9\ud83d\ude00 \\ \n 算子)", "é😀 \\ \n 算子", ""},
    {R"(ends in a cut }, {)", "ends in a cut }, {", ""},
    {R"({"device": "cpu"}(12): run)", R"({"device": "cpu"}(12): run)", "stray_quote"},
    {R"({"a": "b", "id": 3}(7): f)", R"({"a": "b", "id": 3}(7): f)", "stray_quote"},
    {R"(one " quote)", R"(one " quote)", "stray_quote"},
    {"line\nbreak\x01", "line\nbreak\x01", "control_character"},
    {"bad \xff byte", "bad \xef\xbf\xbd byte", "invalid_text"},
    {R"(half \ud800 pair)", "half \xef\xbf\xbd pair", "invalid_text"},
    {R"(torch\nn\modules\conv.py(3): f)", R"(torch\nn\modules\conv.py(3): f)", "bad_escape"},
});

constexpr auto kValues = std::to_array<Spelling>({
    {"-12", "-12", ""},
    {"1.5e-3", "1.5e-3", ""},
    {"null", "null", ""},
    {R"([[1,2],[],["a"]])", R"([[1,2],[],["a"]])", ""},
    {R"([{"ph":"X"},{"ph":"X"}])", R"([{"ph":"X"},{"ph":"X"}])", ""},
    {"", "null", "missing_value"},
    {"N/A", "null", "not_a_number"},
    {"[-inf]", "[null]", "not_a_number"},
    {"ncclFloat32", R"("ncclFloat32")", "bare_word"},
    {"0x262ca50", R"("0x262ca50")", "bare_word"},
    {"[1,]", "[1]", "trailing_comma"},
});

class RandomTrace {
 public:
  RandomTrace(uint64_t seed, size_t size) : random_(seed) {
    const bool has_defects = seed % 3 != 0;
    for (size_t index = 0; index < size; ++index) {
      const Spelling name = pick(kNames, has_defects), value = pick(kValues, has_defects);
      Event event{std::string(name.meant), 1'712'195'495'519'689'047 + static_cast<int64_t>(index * 2001),
                  static_cast<int64_t>(1 + random_() % 2000)};
      const auto microseconds = [](int64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); };
      const bool is_kernel = index % 2 == 1;
      event.members = {{"ph", R"("X")"},
                       {"cat", is_kernel ? R"("kernel")" : R"("cuda_runtime")"},
                       {"name", fmt::format("\"{}\"", name.written)},
                       {"pid", is_kernel ? "0" : "9"},
                       {"tid", random_() % 2 == 0 ? "7" : R"("7")"},
                       {"ts", microseconds(event.start_ns)},
                       {"dur", microseconds(event.duration_ns)}};
      event.arguments = {{"correlation", std::to_string(index / 2)}, {"value", std::string(value.written)}};
      values.push_back(fmt::format(R"({{"correlation":{},"value":{}}})", index / 2, value.meant));
      for (const std::string_view code : {name.warning, value.warning}) {
        if (!code.empty()) ++warnings[code];
      }
      events.push_back(event);
    }
  }

  // A layout of 0 is compact and in Kineto's order. `ends` gets the offset behind each event.
  std::string text(uint64_t layout, std::vector<size_t>* ends = nullptr) {
    random_.seed(layout_ = layout);
    const std::string other = R"("deviceProperties":[{"id":0},{"id":1}],"distributedInfo":{"rank":3})";
    std::string file = space() + "{" + (layout % 2 == 0 ? other + "," : "") + space() + R"("traceEvents")" +
                       space() + ":" + space() + "[";
    for (const Event& event : events) {
      Members members = event.members;
      members.emplace_back("args", object(event.arguments));
      if (layout != 0) std::ranges::shuffle(members, random_);
      file += (&event == events.data() ? "" : space() + ",") + space() + object(members);
      if (ends != nullptr) ends->push_back(file.size());
    }
    return file + space() + "]" + (layout % 2 == 0 ? "" : "," + other) + space() + "}";
  }

  std::vector<Event> events;
  std::vector<std::string> values;
  std::map<std::string_view, int64_t> warnings;

 private:
  template <size_t kSize>
  Spelling pick(const std::array<Spelling, kSize>& spellings, bool has_defects) {
    return spellings[random_() % (has_defects && random_() % 4 == 0 ? kSize : 5)];
  }

  std::string space() { return layout_ == 0 ? "" : std::array{"", "", " ", "\n  ", "\r\n\t"}[random_() % 5]; }

  std::string object(const Members& members) {
    std::string text = "{";
    for (const auto& [key, value] : members)
      text.append(text.size() > 1 ? "," : "")
          .append(space())
          .append('"' + key + '"')
          .append(space())
          .append(":")
          .append(space())
          .append(value)
          .append(space());
    return text + "}";
  }

  std::mt19937_64 random_;
  uint64_t layout_ = 0;
};

class Json : public ScratchTest {
 protected:
  void read(const std::string& path, size_t chunk_bytes, int threads, Depth depth = Depth::full) {
    warnings_ = {};
    const LoadOptions options{depth, threads, chunk_bytes};
    trace_ = load(choose_run(path, "", options, warnings_).ranks.begin()->second, options, warnings_);
  }

  // Faster than an atomic write, for the tests that make thousands.
  std::string overwrite(std::string_view content) const {
    const std::string path = folder() + "/trace";
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << content;
    return path;
  }

  void expect_events(const RandomTrace& source, size_t count) const {
    ASSERT_EQ(trace_.spans.size(), count);
    EXPECT_EQ(trace_.events, count);
    for (Row span = 0; span < count; ++span) {
      const Event& event = source.events[span];
      ASSERT_EQ(std::tuple(trace_.name_of(span), trace_.spans.start_ns[span], trace_.spans.duration_ns[span]),
                std::tuple(std::string_view(event.name), event.start_ns, event.duration_ns));
      ASSERT_EQ(trace_.spans.cause[span], span % 2 == 1 ? span - 1 : kNoRow);
    }
  }

  std::map<std::string_view, int64_t> warned() const {
    std::map<std::string_view, int64_t> counts;
    for (const Warning& warning : warnings_.list()) counts[warning.code] = warning.count;
    return counts;
  }

  std::string everything() const {
    write_chrome_trace(trace_, folder() + "/out");
    std::string text = read_file(folder() + "/out");
    for (const Warning& warning : warnings_.list())
      text += fmt::format("{} {} {}\n", warning.code, warning.count, warning.where());
    return text;
  }

  Trace trace_;
  Warnings warnings_;
};

constexpr std::array<size_t, 5> kChunkSizes{1, 37, 300, 4096, 1 << 20};

TEST_F(Json, ChunksThreadsKeyOrderAndWhiteSpaceChangeNothing) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    RandomTrace source(seed, 150);
    for (uint64_t layout = 0; layout < 4; ++layout) {
      const std::string path = overwrite(source.text(layout));
      std::set<std::string> results;
      for (const size_t chunk_bytes : kChunkSizes) {
        for (const auto& [threads, depth] :
             {std::pair(1, Depth::full), std::pair(2, Depth::summary), std::pair(5, Depth::full)}) {
          SCOPED_TRACE(
              fmt::format("seed {}, layout {}, chunk {}, threads {}", seed, layout, chunk_bytes, threads));
          read(path, chunk_bytes, threads, depth);
          ASSERT_NO_FATAL_FAILURE(expect_events(source, source.events.size()));
          ASSERT_EQ(warned(), source.warnings);
          ASSERT_EQ(trace_.rank(), 3);
          if (depth == Depth::summary) continue;
          for (Row span = 0; span < trace_.spans.size(); ++span) {
            std::string arguments;
            trace_.arguments.append_to(arguments, trace_.spans.arguments_of(span));
            ASSERT_EQ(arguments, source.values[span]);
          }
          results.insert(everything());
        }
      }
      ASSERT_EQ(results.size(), 1U);
    }
  }
}

TEST_F(Json, AFileCutAtAnyByteGivesExactlyItsWholeEvents) {
  for (uint64_t seed = 0; seed < 9; ++seed) {
    RandomTrace source(seed, 14);
    std::vector<size_t> ends;
    const std::string text = source.text(seed, &ends);
    for (size_t size = text.find('[', text.find("traceEvents")) + 1; size < text.size(); ++size) {
      SCOPED_TRACE(fmt::format("seed {}, cut behind {}", seed,
                               text.substr(size - std::min<size_t>(size, 150), std::min<size_t>(size, 150))));
      read(overwrite(std::string_view(text).substr(0, size)), kChunkSizes[1 + size % 3],
           1 + static_cast<int>(size % 2));
      ASSERT_NO_FATAL_FAILURE(expect_events(source, std::ranges::upper_bound(ends, size) - ends.begin()));
      ASSERT_EQ(warned()["truncated"], 1);
    }
  }
}

TEST_F(Json, ACutGzipFileGivesMoreWholeEventsTheMoreThereIsOfIt) {
  RandomTrace source(1, 100);
  CompressedFile file(folder() + "/whole.gz");
  file.write(source.text(2));
  file.commit();
  const std::string bytes = read_file(folder() + "/whole.gz");
  size_t events = 0;
  for (size_t size = 400; size < bytes.size(); size += size + 40 < bytes.size() ? 7 : 1) {
    read(overwrite(std::string_view(bytes).substr(0, size)), 4096, 2);
    ASSERT_GE(trace_.spans.size(), events);
    ASSERT_NO_FATAL_FAILURE(expect_events(source, events = trace_.spans.size()));
    ASSERT_EQ(warned()["truncated"], 1) << size;
  }
  EXPECT_EQ(events, source.events.size());
}

TEST_F(Json, DamageCostsOnlyItsNeighboursAndTheSameAtAnyChunkSize) {
  std::mt19937_64 random(7);
  for (uint64_t seed = 0; seed < 600; ++seed) {
    RandomTrace source(seed, 40);
    std::vector<size_t> ends;
    std::string text = source.text(seed % 4, &ends);
    constexpr std::string_view kBytes("\"\\{}[],: x\0\xff", 12);
    const size_t place = ends[2] + random() % (ends[36] - ends[2]);
    const size_t removed = random() % 3, added = random() % 3;
    text.replace(place, removed, added, kBytes[random() % kBytes.size()]);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, text.substr(place - 100, 200)));
    const std::string path = overwrite(text);
    std::set<std::string> results;
    for (const size_t chunk_bytes : kChunkSizes) {
      read(path, chunk_bytes, 2);
      results.insert(everything());
    }
    ASSERT_EQ(results.size(), 1U);
    ASSERT_GE(trace_.spans.size(), source.events.size() - 2);
    if (trace_.spans.size() < source.events.size()) {
      ASSERT_EQ(warnings_.list().front().severity, Severity::loss);
    }
  }
}

}  // namespace
}  // namespace glassine::profiler
