#include "profiler/import/json/event_tokens.h"

#include <bit>
#include <cstring>

#include "base/numbers.h"
#include "base/text.h"

namespace glassine::profiler::json {
namespace {

constexpr WarningKind kBadDuration{"bad_duration", Severity::loss,
                                   "Events have no duration, or an impossible one. They are kept with none."};

[[gnu::always_inline]] inline int64_t integer_of(Token token) {
  return token.empty() ? kUnknown : parse_scaled(token, 0).value_or(kUnknown);
}

int64_t nanoseconds_of(Token token) {
  if (const std::optional<int64_t> ns = parse_scaled(token, 3)) return *ns;
  return parse_scaled(trim(token), 3).value_or(kUnknown);
}

StringId intern_lane(Token pid, Token tid, Strings& lanes) {
  std::array<char, 64> key;
  if (pid.size() + tid.size() >= key.size())
    return lanes.intern(std::string(pid).append(1, '\0').append(tid));
  char* end = std::ranges::copy(pid, key.data()).out;
  *end++ = '\0';
  return lanes.intern({key.data(), std::ranges::copy(tid, end).out});
}

DetailId intern_detail(const EventTokens& tokens, Pools& pools) {
  constexpr uint64_t kConstants = uint64_t{1} << EventTokens::slot(Field::constants);
  uint64_t fields = tokens.present & ((uint64_t{1} << kKeyedFieldCount) - 1);
  // Those of other operators, such as an optimizer's step size, can differ at every call.
  if ((fields & kConstants) != 0 && !contains_any(tokens[Member::name], {"convolution", "attention"}))
    fields &= ~kConstants;
  if (fields == 0) return DetailId::none;
  Detail detail;
  for (uint64_t rest = fields; rest != 0; rest &= rest - 1) {
    const int slot = std::countr_zero(rest);
    detail.set(static_cast<Field>(slot), pools.strings.intern(tokens.slots[slot]));
  }
  return pools.details.intern(detail);
}

// Kineto's flows from a launch to its kernel only repeat the correlation.
bool is_launch_flow(const EventTokens& tokens) {
  return tokens[Member::category] == "ac2g" || tokens[Member::category] == "async_cpu_to_gpu" ||
         (tokens[Member::category] == "async" && tokens[Member::name] == "launch");
}

// By PyTorch's numbers for the types of device. Our own traces give the name.
StringId device_name(const EventTokens& tokens, Strings& strings) {
  const Token type = tokens[Extra::device_type];
  if (type.empty() || type == "0") return strings.intern("CPU");
  if (!is_digit(type.front())) return strings.intern(type);
  const char* kind = type == "1" || type == "6" ? "GPU:" : type == "12" ? "XPU:" : "Device:";
  return strings.intern(std::string(kind).append(tokens[Extra::device]));
}

MemoryEvent memory_event(const EventTokens& tokens, Strings& strings) {
  constexpr int64_t kLargest = int64_t{1} << 56;
  return {.bytes = std::clamp(integer_of(tokens[Field::bytes]), -kLargest, kLargest),
          .address = integer_of(tokens[Extra::address]),
          .allocated = integer_of(tokens[Extra::allocated]),
          .reserved = integer_of(tokens[Extra::reserved]),
          .device = device_name(tokens, strings)};
}

// A local id is unique only within its process.
int64_t hash_of_id(const EventTokens& tokens) {
  const std::hash<Token> hash;
  if (const Token local = tokens[Member::local_id]; !local.empty())
    return static_cast<int64_t>((hash(local) * 31 + hash(tokens[Member::pid])) >> 1);
  return tokens[Member::id].empty() ? kUnknown : static_cast<int64_t>(hash(tokens[Member::id]) >> 1);
}

void describe_span(const EventTokens& tokens, Event& event, Pools& pools, Batch& batch) {
  event.detail = intern_detail(tokens, pools);
  if (event.key == kUnknown) event.key = integer_of(tokens[Extra::correlation]);
  event.sequence = integer_of(tokens[Extra::sequence]);
  event.is_backward = integer_of(tokens[Extra::forward_thread]) > 0;
  if (!tokens[Member::role].empty()) {
    const auto role = std::ranges::find(kRoleNames, tokens[Member::role]);
    if (role != kRoleNames.end()) event.role = static_cast<Role>(role - kRoleNames.begin());
    event.kind = kind_named(tokens[Member::kind]);
  }
  if (tokens.pattern.size() <= std::strlen("{}")) return;
  event.pattern = pools.patterns.intern(tokens.pattern);
  event.extras = batch.integers.size();
  event.extra_count = tokens.integers.size();
  batch.integers.insert(batch.integers.end(), tokens.integers.begin(), tokens.integers.end());
}

}  // namespace

void add_event(const EventTokens& tokens, size_t offset, const char* end, bool reads_everything, Pools& pools,
               Batch& batch) {
  const char phase =
      tokens[Member::phase].size() == 1 && tokens[Member::phase][0] > ' ' ? tokens[Member::phase][0] : '\0';
  const bool is_flow = phase == 's' || phase == 't' || phase == 'f';
  if (is_flow && is_launch_flow(tokens)) {
    ++batch.whole_events;
    return;
  }
  Event event{
      .start_ns = phase == 'M' ? 0 : nanoseconds_of(tokens[Member::start]), .offset = offset, .phase = phase};
  if (phase == '\0' || !is_plausible(event.start_ns)) return batch.defects.push_back({&kBadEvent, offset});
  ++batch.whole_events;
  if (phase == 'C' && !reads_everything) return;

  event.lane = intern_lane(tokens[Member::pid], tokens[Member::tid], pools.lanes);
  event.name = pools.strings.intern(tokens[Member::name]);
  event.category = pools.strings.intern(tokens[Member::category]);
  if (phase != 'X') event.key = hash_of_id(tokens);
  if (phase == 'X') {
    event.duration_ns = nanoseconds_of(tokens[Member::duration]);
    if (!is_plausible(event.start_ns, event.duration_ns)) {
      batch.defects.push_back({&kBadDuration, offset});
      event.duration_ns = 0;
    }
    describe_span(tokens, event, pools, batch);
  } else if (is_flow) {
    event.binds_to_enclosing = tokens[Member::binding] == "e";
  } else if (phase == 'M') {
    event.extras = batch.metadata.size();
    batch.metadata.push_back(
        tokens.arguments_start == nullptr ? "{}" : repair_value({tokens.arguments_start, end}).value);
  } else if (phase == 'C') {
    if (!tokens[Member::id].empty())
      event.name = pools.strings.intern(
          std::string(tokens[Member::name]).append("[").append(tokens[Member::id]).append("]"));
    event.extras = batch.series.size();
    for (const auto& [key, token] : tokens.scalars) {
      if (const std::optional<double> value = parse_real(token))
        batch.series.push_back({pools.strings.intern(key), *value});
    }
    event.extra_count = batch.series.size() - event.extras;
  } else if (tokens[Member::name] == "[memory]" && integer_of(tokens[Field::bytes]) != kUnknown) {
    event.phase = kMemoryPhase;
    event.extras = batch.memory.size();
    batch.memory.push_back(memory_event(tokens, pools.strings));
  } else {
    describe_span(tokens, event, pools, batch);
  }
  batch.events.push_back(event);
}

}  // namespace glassine::profiler::json
