#include "runtime/onnx/export/prober.h"

#include "base/fail.h"
#include "base/text.h"

namespace glassine::onnx {
namespace {

// Small ones, every remainder of the usual strides, and the multiples that pyramids of images need.
const Ints kUsualSizes{1, 2, 3, 4, 5, 7, 8, 13, 16, 22, 27, 32, 46, 48, 64, 97, 128, 255, 384, 1021};
const Ints kFarSizes{4099, 8192, 131101, 131072};
// Two values decide a line, and the others confirm it.
constexpr size_t kLeastValues = 4;
constexpr size_t kMixedProbes = 16;

// The nearest value from `wanted` up that the size admits, or else its largest; 0 if it admits none.
int64_t admitted(const Size& size, int64_t wanted) {
  const int64_t least = std::max<int64_t>(size.min, 1);
  int64_t value = std::clamp(wanted, least, std::max(least, size.max));
  value += (size.remainder - value % size.divisor + size.divisor) % size.divisor;
  if (value > size.max) value -= size.divisor;
  return value >= least ? value : 0;
}

Ints candidates(const Size& size, int64_t base) {
  const int64_t least = admitted(size, 1);
  Ints values;
  for (const int64_t usual : kUsualSizes) values.push_back(usual);
  for (int64_t i = 1; i <= 5; ++i) values.insert(values.end(), {least + i * size.divisor, base * i});
  values.insert(values.end(), {base - size.divisor, base + size.divisor});
  if (size.max <= kUsualSizes.back()) values.insert(values.end(), {size.max - size.divisor, size.max});
  return values;
}

// Among the sizes of what is computed.
int64_t count_ones(const Recording& recording) {
  int64_t count = 0;
  for (const RecordedCall& call : recording.calls) {
    if (!call.op->view) count += std::ranges::count(recording.values[call.results[0]].shape, Measure(1));
  }
  return count;
}

}  // namespace

Prober::Prober(const Function& function, std::vector<Port> inputs)
    : function_(function), inputs_(std::move(inputs)) {
  find_symbols();
  find_base();
  enlarge_base();
  for (size_t symbol = 0; symbol < symbols_.size(); ++symbol) explore(symbol);
  if (groups_.size() > 1) mix();
  // Only a second call tells what outlives a call from what the function has made itself.
  if (probes_.size() == 1 && std::ranges::any_of(probes_[0].recording.values, &RecordedValue::is_state)) {
    tried_.clear();
    probe(base_);
  }
  for (Port& input : inputs_) {
    for (Size& size : input.sizes) {
      for (const Group& group : groups_) {
        if (std::ranges::any_of(group, [&](size_t i) { return symbols_[i].size.name == size.name; }))
          size.name = symbols_[group[0]].size.name;
      }
    }
  }
}

void Prober::find_symbols() {
  for (Port& input : inputs_) {
    for (size_t axis = 0; axis < input.sizes.size(); ++axis) {
      Size& size = input.sizes[axis];
      if (!size.is_dynamic()) {
        size.name.clear();
        continue;
      }
      if (size.name.empty()) size.name = fmt::format("{}_{}", input.name, axis);
      if (size.divisor < 1 || size.divisor > INT32_MAX || size.min > INT32_MAX || size.remainder < 0 ||
          size.remainder >= size.divisor || admitted(size, 1) == 0) {
        refuse(fmt::format("no size meets the limits of '{}'", size.name));
      }
      const auto known = std::ranges::find(symbols_, size.name, [](const Symbol& s) { return s.size.name; });
      if (known == symbols_.end()) symbols_.push_back({size, axis});
    }
  }
}

void Prober::find_base() {
  // A size of 1 hides what depends on it, so it comes second.
  for (const bool keeps_ones : {false, true}) {
    for (const int64_t otherwise : {8, 2, 32, 64, 224, 256, 512}) {
      base_.clear();
      for (const Symbol& symbol : symbols_) {
        const int64_t example = symbol.size.example;
        base_.push_back(admitted(symbol.size, example > (keeps_ones ? 0 : 1) ? example : otherwise));
      }
      if (probe(base_)) return;
    }
  }
  std::rethrow_exception(first_failure_);
}

// Where strides bring the base down to 1 inside the model, a larger one shows more.
void Prober::enlarge_base() {
  const Point small = base_;
  int64_t fewest = count_ones(probes_[0].recording);
  for (const int64_t factor : {2, 4, 8, 16, 32}) {
    Point point = small;
    for (size_t i = 0; i < point.size(); ++i) point[i] = admitted(symbols_[i].size, small[i] * factor);
    if (fewest == 0 || tried_.contains(point) || !probe(point)) continue;
    const int64_t ones = count_ones(probes_.back().recording);
    if (ones < fewest) base_ = point;
    fewest = std::min(fewest, ones);
  }
  if (probes_.size() == 1) return;
  forget_from(0);
  if (!probe(base_)) refuse("the model does not do the same at each call: " + last_failure_);
}

void Prober::forget_from(size_t probe) {
  for (size_t p = probe; p < points_.size(); ++p) tried_.erase(points_[p]);
  probes_.resize(probe);
  points_.resize(probe);
  for (size_t i = 0; i < symbols_.size(); ++i) {
    symbols_[i].works.clear();
    for (const Point& point : points_) symbols_[i].works.insert(point[i]);
  }
}

bool Prober::probe(const Point& point) {
  if (const auto known = tried_.find(point); known != tried_.end()) return known->second;
  tried_[point] = false;
  std::string label;
  std::map<std::string_view, int64_t> values;
  for (size_t i = 0; i < point.size(); ++i) {
    label += fmt::format("{}{}={}", i > 0 ? ", " : "", symbols_[i].size.name, point[i]);
    values[symbols_[i].size.name] = point[i];
  }
  std::vector<Shape> shapes;
  for (const Port& input : inputs_) {
    Shape& shape = shapes.emplace_back();
    for (const Size& size : input.sizes)
      shape.push_back(size.is_dynamic() ? values.at(size.name) : size.value);
  }
  Recording recording;
  try {
    recording = record(function_, inputs_, shapes);
  } catch (const Error& error) {
    // The sketch's own complaint, that a value was read, is no limit of the model.
    if (contains(error.what(), "graph break")) throw;
    if (!first_failure_) first_failure_ = std::current_exception();
    if (last_failure_.empty()) last_failure_ = fmt::format("at {} it fails with \"{}\"", label, error.what());
    return false;
  }
  recording.probes = {label.empty() ? "the given sizes" : label};
  if (!probes_.empty()) require_same_work(probes_[0].recording, recording);
  probes_.push_back({std::move(recording)});
  points_.push_back(point);
  for (size_t i = 0; i < point.size(); ++i) symbols_[i].works.insert(point[i]);
  return tried_[point] = true;
}

// Returns whether a new value worked. A 1 does not count, since it broadcasts with anything.
bool Prober::vary(const Group& group, const Ints& values) {
  bool has_moved = false;
  for (const int64_t wanted : values) {
    const int64_t value = admitted(symbols_[group[0]].size, wanted);
    if (!std::ranges::all_of(group, [&](size_t i) { return symbols_[i].size.admits(value); })) continue;
    if (value == 1 && values.size() > 1) continue;
    Point point = base_;
    for (const size_t i : group) point[i] = value;
    has_moved |= probe(point) && value != base_[group[0]];
  }
  return has_moved;
}

// Looks for the fewest others that the symbol can move with: two inputs' batches, each declared as None.
bool Prober::tie(size_t symbol) {
  const int64_t base = base_[symbol];
  const Ints trials{2 * base, base / 2, base + 1};
  Group equals{symbol}, same_axis{symbol};
  for (size_t other = symbol + 1; other < symbols_.size(); ++other) {
    if (base_[other] != base || symbols_[other].works.size() > 1) continue;
    equals.push_back(other);
    if (symbols_[other].axis == symbols_[symbol].axis) same_axis.push_back(other);
  }
  std::vector<Group> choices;
  for (size_t i = 1; i < equals.size(); ++i) choices.push_back({symbol, equals[i]});
  choices.insert(choices.end(), {same_axis, equals});
  for (Group& group : choices) {
    const size_t known = probes_.size();
    if (group.size() == 1 || !vary(group, trials)) continue;
    for (size_t i = group.size(); i-- > 1;) {
      Group fewer = group;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      if (vary(fewer, trials)) group = fewer;
    }
    // Those that were let go have yet to be explored.
    forget_from(known);
    groups_.back() = group;
    return true;
  }
  return false;
}

void Prober::explore(size_t symbol) {
  if (std::ranges::any_of(groups_, [&](const Group& g) { return std::ranges::count(g, symbol) > 0; })) return;
  const Size& size = symbols_[symbol].size;
  const Ints values = candidates(size, base_[symbol]);
  groups_.push_back({symbol});
  last_failure_.clear();
  if (!vary(groups_.back(), values) && tie(symbol)) vary(groups_.back(), values);
  vary(groups_.back(), {1});
  const auto possible = static_cast<size_t>((size.max - admitted(size, 1)) / size.divisor + 1);
  if (symbols_[symbol].works.size() >= std::min(kLeastValues, possible)) return;
  refuse(
      fmt::format("the size '{}' is declared dynamic, but the model takes too few values of it: {}; fix that "
                  "size, or say which values work with Symbol(min=..., max=..., divisor=...)",
                  size.name, last_failure_));
}

// Sums and products of sizes show only where several move at once.
void Prober::mix() {
  for (size_t round = 0; round < kMixedProbes; ++round) {
    Point point = base_;
    for (size_t g = 0; g < groups_.size(); ++g) {
      const std::set<int64_t>& works = symbols_[groups_[g][0]].works;
      // Often from the smaller half, so that their sum is likely to work too.
      Ints inner(works.upper_bound(1), works.end());
      if (round % 2 == 0) inner.resize((inner.size() + 1) / 2);
      if (inner.empty()) continue;
      for (const size_t i : groups_[g])
        point[i] = inner[(round * (2 * g + 1) + g + round * round * g) % inner.size()];
    }
    probe(point);
  }
}

bool Prober::probe_far() {
  const size_t known = probes_.size();
  for (const Group& group : groups_) vary(group, kFarSizes);
  return probes_.size() > known;
}

Recording Prober::merged() {
  // Strides can bring a size down to 1 deep inside a model.
  std::vector<int64_t> ones;
  ones.reserve(probes_.size());
  for (const Probe& probe : probes_) ones.push_back(count_ones(probe.recording));
  const int64_t fewest = std::ranges::min(ones);
  for (size_t p = 0; p < probes_.size(); ++p) {
    probes_[p].is_at_edge = ones[p] > fewest;
    for (size_t i = 0; i < symbols_.size(); ++i)
      probes_[p].is_at_edge |= points_[p][i] == 1 || points_[p][i] == *symbols_[i].works.rbegin();
  }
  Recording recording = merge(probes_);
  // The probes that were left out must not have been the ones in which a size varies.
  for (const RecordedValue& value : recording.values) {
    for (size_t axis = 0; value.argument >= 0 && axis < value.shape.size(); ++axis) {
      const auto symbol = std::ranges::find(symbols_, inputs_[value.argument].sizes[axis].name,
                                            [](const Symbol& s) { return s.size.name; });
      if (symbol == symbols_.end() ||
          value.shape[axis].distinct_values() >= std::min(symbol->works.size(), kLeastValues))
        continue;
      refuse(fmt::format(
          "the model arranges its values otherwise at nearly every value of '{}'; fix that size, or "
          "narrow it with Symbol(min=..., max=...)",
          symbol->size.name));
    }
  }
  return recording;
}

}  // namespace glassine::onnx
