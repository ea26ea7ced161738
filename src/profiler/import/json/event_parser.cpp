#include "profiler/import/json/event_parser.h"

#include <simdjson.h>

#include <cstring>
#include <deque>

#include "base/fail.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "profiler/import/json/event_tokens.h"

namespace glassine::profiler::json {
namespace {

// `key` points behind its opening quote, into text with padding.
template <size_t kSize>
bool is_key(const char* key, const char (&word)[kSize]) {
  return std::memcmp(key, word, kSize - 1) == 0 && key[kSize - 1] == '"';
}

// -1 for a key that is not read.
[[gnu::always_inline]] inline int member_slot(const char* key) {
  const auto slot = [](Member member) { return static_cast<int>(EventTokens::slot(member)); };
  switch (key[0]) {
    case 'p':
      return is_key(key, "ph") ? slot(Member::phase) : is_key(key, "pid") ? slot(Member::pid) : -1;
    case 't':
      return is_key(key, "ts") ? slot(Member::start) : is_key(key, "tid") ? slot(Member::tid) : -1;
    case 'n':
      return is_key(key, "name") ? slot(Member::name) : -1;
    case 'c':
      return is_key(key, "cat") ? slot(Member::category) : -1;
    case 'd':
      return is_key(key, "dur") ? slot(Member::duration) : -1;
    case 'i':
      return is_key(key, "id") ? slot(Member::id) : -1;
    case 'b':
      return is_key(key, "bp") ? slot(Member::binding) : -1;
    default:
      return is_key(key, "role") ? slot(Member::role) : is_key(key, "kind") ? slot(Member::kind) : -1;
  }
}

// Finds an argument's slot without measuring its key.
class ArgumentKeys {
 public:
  explicit ArgumentKeys(bool reads_everything) {
    for (const FieldKey& entry : kFieldKeys) {
      if (reads_everything || is_in_summary(entry.field)) add(entry.key, EventTokens::slot(entry.field));
    }
    const auto add_extra = [this](std::string_view key, Extra extra) { add(key, EventTokens::slot(extra)); };
    for (const char* key : {"correlation", "correlation_id", "connection_id"})
      add_extra(key, Extra::correlation);
    add_extra("Addr", Extra::address);
    add_extra("Total Allocated", Extra::allocated);
    add_extra("Total Reserved", Extra::reserved);
    add_extra("Device Type", Extra::device_type);
    add_extra("Device Id", Extra::device);
    if (!reads_everything) return;
    add_extra("Sequence number", Extra::sequence);
    add_extra("Fwd thread id", Extra::forward_thread);
  }

  // -1 for a key that is not read.
  [[gnu::always_inline]] int slot_of(const char* key) const {
    for (const Entry& entry : buckets_[bucket(key)]) {
      if (((word_at(key) ^ entry.words[0]) & entry.masks[0]) == 0 &&
          ((word_at(key + 8) ^ entry.words[1]) & entry.masks[1]) == 0 &&
          ((word_at(key + 16) ^ entry.words[2]) & entry.masks[2]) == 0) {
        return entry.slot;
      }
    }
    return -1;
  }

 private:
  struct Entry {
    std::array<uint64_t, 3> words{}, masks{};  // Of the key and its closing quote.
    int slot;
  };

  static uint64_t word_at(const char* text) {
    uint64_t word = 0;
    std::memcpy(&word, text, sizeof(word));
    return word;
  }

  static uint8_t bucket(const char* key) { return static_cast<uint8_t>(key[0] * 61 + key[1] * 13 + key[2]); }

  void add(std::string_view key, size_t slot) {
    const std::string quoted = std::string(key) + '"';
    Entry& entry = buckets_[bucket(quoted.c_str())].emplace_back(Entry{.slot = static_cast<int>(slot)});
    GLASSINE_ASSERT(quoted.size() <= sizeof(entry.words));
    std::memcpy(entry.words.data(), quoted.data(), quoted.size());
    std::memset(entry.masks.data(), 0xFF, quoted.size());
  }

  std::array<std::vector<Entry>, 256> buckets_;
};

}  // namespace

// simdjson finds the tokens, and checks the encoding and the quotes. This walks its index and checks the
// rest, twice as fast as its On-Demand reader, which besides would check nothing that it skips.
//
// Each method takes the first token of what it reads and returns the one behind, or null for any defect.
class EventParser::Walker {
 public:
  Walker(bool reads_everything, Pools& pools, Batch& batch)
      : reads_everything_(reads_everything), keys_(reads_everything), pools_(pools), batch_(batch) {}

  // A zero byte and the padding follow `array`. `offsets` are those of a repaired array's events.
  bool read_array(std::string_view array, const std::vector<size_t>* offsets) {
    batch_.events.clear();
    batch_.integers.clear();
    batch_.memory.clear();
    batch_.series.clear();
    batch_.metadata.clear();
    batch_.defects.clear();
    batch_.whole_events = 0;
    text_ = array.data();
    has_escapes_ = array.find('\\') != std::string_view::npos;
    if (indexer_.capacity() < array.size() &&
        indexer_.allocate(array.size() + array.size() / 4) != simdjson::SUCCESS)
      throw std::bad_alloc();
    auto& index = *indexer_.implementation;
    if (index.stage1(reinterpret_cast<const uint8_t*>(text_), array.size(), simdjson::stage1_mode::regular) !=
        simdjson::SUCCESS)
      return false;

    size_t count = 0;
    const Cursor first = index.structural_indexes.get();
    const Cursor end = for_each_element(first, [&](Cursor event) -> Cursor {
      if (text_[*event] != '{') return nullptr;
      const size_t offset = offsets != nullptr ? (*offsets)[count++] : *event - 1;
      const Cursor next = reads_everything_ ? read_event<true>(event) : read_event<false>(event);
      if (next != nullptr && next != event + 2)
        add_event(tokens_, offset, array.end(), reads_everything_, pools_, batch_);
      return next;
    });
    // The array of events may have ended inside the chunk.
    return end == first + index.n_structural_indexes;
  }

 private:
  // Points at a token's offset. The last is that of the zero byte, which every method refuses.
  using Cursor = const uint32_t*;

  template <class Visit>
  [[gnu::always_inline]] Cursor for_each_element(Cursor at, Visit visit) {
    const char* const text = text_;
    if (text[*++at] == ']') return at + 1;
    for (; (at = visit(at)) != nullptr; ++at) {
      if (text[*at] != ',') return text[*at] == ']' ? at + 1 : nullptr;
    }
    return nullptr;
  }

  // `visit` gets the text behind the key's opening quote, and the value.
  template <class Visit>
  [[gnu::always_inline]] Cursor for_each_member(Cursor at, Visit visit) {
    const char* const text = text_;
    if (text[*++at] == '}') return at + 1;
    for (;; ++at) {
      if (text[at[0]] != '"' || text[at[1]] != ':' || (has_escapes_ && !has_sound_escapes(raw(at))))
        return nullptr;
      at = visit(text + at[0] + 1, at + 2);
      if (at == nullptr) return nullptr;
      if (text[*at] != ',') return text[*at] == '}' ? at + 1 : nullptr;
    }
  }

  // With the white space behind it.
  std::string_view raw(Cursor at) const { return {text_ + at[0], at[1] - at[0]}; }

  std::string_view trimmed(Cursor at) const {
    std::string_view token = raw(at);
    while (!token.empty() && is_space(token.back())) token.remove_suffix(1);
    return token;
  }

  template <bool kEverything>
  Cursor read_event(Cursor at) {
    tokens_.present = 0;
    tokens_.arguments_start = nullptr;
    made_count_ = 0;
    if constexpr (kEverything) {
      tokens_.pattern.clear();
      tokens_.integers.clear();
      tokens_.scalars.clear();
    }
    return for_each_member(at, [this](const char* key, Cursor value) __attribute__((always_inline)) {
      if (text_[*value] == '{' && is_key(key, "args")) return read_arguments<kEverything>(value);
      if (text_[*value] == '{' && is_key(key, "id2")) return read_scoped_id(value);
      const int slot = member_slot(key);
      return slot < 0 ? skip(value, 1) : keep(value, 1, slot);
    });
  }

  [[gnu::noinline]] Cursor read_scoped_id(Cursor at) {
    return for_each_member(at, [this](const char* scope, Cursor id) {
      return keep(id, 2, EventTokens::slot(is_key(scope, "local") ? Member::local_id : Member::id));
    });
  }

  template <bool kEverything>
  Cursor read_arguments(Cursor at) {
    tokens_.arguments_start = text_ + *at;
    if constexpr (kEverything) {
      tokens_.pattern = "{";
      tokens_.integers.clear();
    }
    at = for_each_member(at, [this](const char* key, Cursor value) __attribute__((always_inline)) {
      const int slot = keys_.slot_of(key);
      if constexpr (kEverything) return copy_argument(value, slot);
      if (slot < 0) return skip(value, 2);
      return text_[*value] == '[' ? keep_array(value, slot) : keep(value, 2, slot);
    });
    if constexpr (kEverything) {
      if (tokens_.pattern.back() == ',') tokens_.pattern.pop_back();
      tokens_.pattern += '}';
    }
    return at;
  }

  // With its white space.
  Cursor keep_array(Cursor at, int slot) {
    const Cursor next = skip_other(at, 2);
    if (next != nullptr) tokens_.set(slot, {text_ + *at, next[-1] + 1 - *at});
    return next;
  }

  // Appends the member to the pattern, without white space.
  Cursor copy_argument(Cursor value, int slot) {
    const Cursor end = slot < 0 ? skip(value, 2) : keep(value, 2, slot);
    if (end == nullptr) return nullptr;
    std::string& pattern = tokens_.pattern;
    const std::string_view key = trimmed(value - 2), first = trimmed(value);
    pattern.append(key) += ':';
    const size_t start = pattern.size();
    const std::optional<int64_t> integer = first == "-0" ? std::nullopt : parse_integer(first);
    if (integer) {
      tokens_.integers.push_back(*integer);
      pattern += Arguments::kHole;
    } else {
      for (Cursor token = value; token != end; ++token) pattern += trimmed(token);
    }
    if (end == value + 1) {
      tokens_.scalars.emplace_back(key.substr(1, key.size() - 2),
                                   first.front() == '"' ? first.substr(1, first.size() - 2) : first);
    } else if (slot >= 0) {
      tokens_.set(slot, make(std::string_view(pattern).substr(start)));
    }
    pattern += ',';
    return end;
  }

  [[gnu::always_inline]] Cursor skip(Cursor at, int depth) {
    const char* const start = text_ + *at;
    if (*start == '"') return !has_escapes_ || has_sound_escapes(raw(at)) ? at + 1 : nullptr;
    const size_t length = number_length(start);
    if (length == 0) return skip_other(at, depth);
    return at[0] + length == at[1] || is_space(start[length]) ? at + 1 : nullptr;
  }

  [[gnu::noinline]] Cursor skip_other(Cursor at, int depth) {
    const char first = text_[*at];
    if (first != '{' && first != '[') {
      const std::string_view word = first == '\0' ? "" : trimmed(at);
      return word == "null" || word == "true" || word == "false" ? at + 1 : nullptr;
    }
    if (depth >= limit(Limit::nesting)) return nullptr;
    if (first == '[') return for_each_element(at, [&](Cursor element) { return skip(element, depth + 1); });
    return for_each_member(at, [&](const char* /*key*/, Cursor value) { return skip(value, depth + 1); });
  }

  // Gives the slot a string's or a number's text.
  [[gnu::always_inline]] Cursor keep(Cursor at, int depth, int slot) {
    const Cursor next = skip(at, depth);
    if (next != at + 1) return next;
    const std::string_view token = trimmed(at);
    if (token.front() != '"') {
      if (token.front() <= '9') tokens_.set(slot, token);
    } else {
      const bool is_escaped = has_escapes_ && token.find('\\') != std::string_view::npos;
      tokens_.set(slot, is_escaped ? unescape(token) : std::string_view(token.data() + 1, token.size() - 2));
    }
    return next;
  }

  [[gnu::noinline]] Token unescape(std::string_view quoted) {
    std::string_view text;
    if (strings_.parse(quoted.data(), quoted.size(), false).get(text) != simdjson::SUCCESS)
      throw std::bad_alloc();
    return make(text);
  }

  // A copy that lasts as long as the event.
  Token make(std::string_view text) {
    if (made_count_ == made_.size()) made_.emplace_back();
    return made_[made_count_++] = text;
  }

  bool reads_everything_, has_escapes_ = false;
  const char* text_ = nullptr;
  ArgumentKeys keys_;
  Pools& pools_;
  Batch& batch_;
  simdjson::dom::parser indexer_, strings_;
  EventTokens tokens_;
  std::deque<std::string> made_;
  size_t made_count_ = 0;
};

char* Chunk::resize(size_t size) {
  size_ = size;
  if (const size_t needed = 1 + size + simdjson::SIMDJSON_PADDING; buffer_.size() < needed)
    buffer_.resize(needed);
  return &buffer_[1];
}

EventParser::EventParser(bool reads_everything)
    : walker_(std::make_unique<Walker>(reads_everything, pools, batch_)) {}
EventParser::~EventParser() = default;

void EventParser::parse(Chunk& chunk) {
  const std::string_view text = chunk.text();
  // If the chunk is an array once its last comma is a bracket, it has no defect and was cut between events.
  if (!chunk.is_final && text.ends_with(',')) {
    chunk.buffer_[text.size()] = ']';
    chunk.buffer_[text.size() + 1] = '\0';
    const bool is_sound = walker_->read_array({chunk.buffer_.data(), text.size() + 1}, nullptr);
    chunk.buffer_[text.size()] = ',';
    batch_.ending = Ending::open;
    batch_.consumed = text.size();
    if (is_sound) return;
  }
  RepairedEvents repaired = repair_events(text, chunk.is_final);
  const size_t size = repaired.array.size();
  repaired.array.resize(size + simdjson::SIMDJSON_PADDING);
  GLASSINE_ASSERT(walker_->read_array({repaired.array.data(), size}, &repaired.offsets));
  batch_.ending = repaired.ending;
  batch_.consumed = repaired.consumed;
  batch_.defects.insert(batch_.defects.end(), repaired.defects.begin(), repaired.defects.end());
  std::ranges::sort(batch_.defects, {}, &Defect::offset);
}

}  // namespace glassine::profiler::json
