// Functions that we compose of several ops and that ONNX has one operator for. A pattern counts only if it
// means the same as the operator, whoever wrote it.
#include <cmath>
#include <map>

#include "runtime/onnx/export/translator.h"

namespace glassine::onnx {
namespace {

using T = Translator&;

// A value and the calls behind it. Asking about one that is not there gives another such.
struct Match {
  const Recording* recording = nullptr;
  ValueId id = -1;

  explicit operator bool() const { return id >= 0; }
  const RecordedValue& value() const { return recording->values[id]; }
  const RecordedCall* call(std::string_view op) const {
    if (id < 0 || value().producer < 0) return nullptr;
    const RecordedCall& producer = recording->calls[value().producer];
    return producer.op->name == op && producer.results[0] == id ? &producer : nullptr;
  }
  // Input i of the call, if it is one of that op.
  Match in(std::string_view op, size_t i) const { return {recording, call(op) ? call(op)->inputs[i] : -1}; }
  Match without(std::string_view op) const { return call(op) ? in(op, 0) : *this; }
  std::optional<double> number() const { return id < 0 ? std::nullopt : fixed_number(value()); }
  bool is_float32() const { return id >= 0 && value().dtype == DType::float32; }

  // A view is recorded anew for each use.
  bool operator==(const Match& other) const {
    if (id < 0 || other.id < 0) return false;
    if (id == other.id || value().producer < 0) return id == other.id;
    const RecordedCall& own = recording->calls[value().producer];
    const RecordedCall* others = other.call(own.op->name);
    return own.op->view && others && own.attributes == others->attributes &&
           in(own.op->name, 0) == other.in(own.op->name, 0);
  }
};

std::optional<Rewrite> clip(const Match& y) {
  const Match inner = y.in("where", 2), x = inner.in("where", 2);
  const Match is_low = y.in("where", 0), is_high = inner.in("where", 0);
  const std::optional<double> low = y.in("where", 1).number(), high = inner.in("where", 1).number();
  if (!x.is_float32() || !low || !high || !(*low <= *high) || is_low.in("less_equal", 0) != x ||
      is_high.in("greater_equal", 0) != x || is_low.in("less_equal", 1).number() != low ||
      is_high.in("greater_equal", 1).number() != high) {
    return std::nullopt;
  }
  return Rewrite{{x.id}, [=](T t) -> Arranged {
                   const auto& [wire, order] = t.get(x.id);
                   return {t.op("Clip", {wire, t.number(*low, wire.dtype), t.number(*high, wire.dtype)}),
                           order};
                 }};
}

std::optional<Rewrite> leaky_relu(const Match& y) {
  const Match x = y.in("where", 1), is_positive = y.in("where", 0), scaled = y.in("where", 2);
  const std::optional<double> slope = scaled.in("mul", 1).number();
  if (!x.is_float32() || !slope || scaled.in("mul", 0) != x || is_positive.in("greater", 0) != x ||
      is_positive.in("greater", 1).number() != 0) {
    return std::nullopt;
  }
  return Rewrite{{x.id}, [=](T t) -> Arranged {
                   const auto& [wire, order] = t.get(x.id);
                   return {t.op("LeakyRelu", {wire}, {{"alpha", static_cast<float>(*slope)}}), order};
                 }};
}

// (x - mean) * (rsqrt(variance + eps) * weight) + bias, with a value per channel.
std::optional<Rewrite> batch_norm(const Match& y) {
  const Match centered = y.in("add", 0).in("mul", 0), factor = y.in("add", 0).in("mul", 1);
  const Match x = centered.in("sub", 0), shifted = factor.in("mul", 0).in("rsqrt", 0);
  const std::optional<double> eps = shifted.in("add", 1).number();
  if (!x.is_float32() || !eps) return std::nullopt;
  const Match mean = centered.in("sub", 1);
  const Measures &shape = x.value().shape, &channels = mean.value().shape;
  const int64_t rank = std::ssize(shape), axis = rank - std::ssize(channels);
  if (channels.empty() || axis < 1 || channels[0] != shape[axis] || product(channels) != shape[axis])
    return std::nullopt;
  std::vector<ValueId> inputs{x.id};
  for (const Match& part : {factor.in("mul", 1), y.in("add", 1), mean, shifted.in("add", 0)}) {
    const Match line = part.without("reshape");
    if (!line.is_float32() || part.value().shape != channels || line.value().shape.size() != 1)
      return std::nullopt;
    inputs.push_back(line.id);
  }
  return Rewrite{inputs, [=](T t) -> Arranged {
                   Ints order(rank);
                   for (int64_t i = 1; i < rank; ++i) order[i] = i == axis ? 1 : i + (i < axis);
                   std::vector<Wire> wires{t.in_order(inputs[0], order)};
                   for (size_t i = 1; i < inputs.size(); ++i) wires.push_back(t.in_order(inputs[i]));
                   return {t.op("BatchNormalization", wires, {{"epsilon", static_cast<float>(*eps)}}), order};
                 }};
}

// Averaging and interpolation are sums of taps along one axis after another, from tables made for the size.
class Taps {
 public:
  using Weights = std::map<int64_t, double>;  // By position.

  static std::optional<Taps> of(const Match& y) {
    const Match weighted = y.in("sum", 0), masked = weighted.in("mul", 0), weights = weighted.in("mul", 1);
    const bool is_sum = static_cast<bool>(weighted);
    const Match read = is_sum ? masked.in("where", 2) : y.in("reshape", 0);
    Taps taps{read.in("gather", 0), read.in("gather", 1), weights.without("cast")};
    if (!taps.source.is_float32() || !y.is_float32() || taps.positions.value().constants.empty() ||
        taps.positions.value().shape.size() != 2) {
      return std::nullopt;
    }
    taps.axis = read.call("gather")->attributes[0].fixed();
    Measures shape = taps.source.value().shape, table = taps.positions.value().shape;
    taps.size = shape[taps.axis];
    taps.count = shape[taps.axis] = table[1];
    if (y.value().shape != shape) return std::nullopt;
    if (!is_sum) return table[0] == 1 ? std::optional(taps) : std::nullopt;
    table.resize(shape.size() - taps.axis + 1, 1);
    const Match is_unused = masked.in("where", 0);
    const bool holds = y.call("sum")->attributes[0] == int64_t{1} << taps.axis &&
                       is_unused.in("equal", 0) == weights && is_unused.in("equal", 1).number() == 0 &&
                       masked.in("where", 1).number() == 0 && !taps.weights.value().constants.empty() &&
                       weights.value().shape == table;
    return holds ? std::optional(taps) : std::nullopt;
  }

  // Whether every position of the result has the weights that expected(size, count, position) gives.
  template <class Expected>
  bool are(const Expected& expected) const {
    for (size_t p = 0; p < source.recording->probes.size(); ++p) {
      const Ints places = positions.value().constant(p).to_vector<int64_t>();
      const std::vector<double> factors =
          weights ? weights.value().constant(p).to_vector<double>() : std::vector<double>(places.size(), 1);
      for (int64_t i = 0; i < count.at(p); ++i) {
        Weights left = expected(size.at(p), count.at(p), i);
        for (size_t tap = i; tap < places.size(); tap += count.at(p)) left[places[tap]] -= factors[tap];
        if (std::ranges::any_of(left, [](const auto& rest) { return !(std::abs(rest.second) <= 1e-7); }))
          return false;
      }
    }
    return true;
  }

  Match source, positions, weights;
  int64_t axis = 0;
  Measure size, count;
};

struct Averaged {
  int64_t taps = 1, stride = 1, before = 0, after = 0;
};

std::optional<Averaged> as_average(const Taps& found, bool counts_padding) {
  constexpr int64_t kMost = 64;
  const Measure& rows = found.positions.value().shape[0];
  Averaged a;
  for (size_t p = 0; p < rows.probes(); ++p) a.taps = std::max(a.taps, rows.at(p));
  if (!found.weights || a.taps > kMost) return std::nullopt;
  const auto gives_count = [&](int64_t size, int64_t count) {
    return int64_t{size + a.before + a.after >= a.taps &&
                   (size + a.before + a.after - a.taps) / a.stride + 1 == count};
  };
  const auto window = [&](int64_t size, int64_t, int64_t i) {
    const int64_t start = i * a.stride - a.before, first = std::max<int64_t>(start, 0),
                  end = std::min(start + a.taps, size);
    Taps::Weights weights;
    for (int64_t place = first; place < end; ++place)
      weights[place] = 1 / static_cast<double>(counts_padding ? a.taps : end - first);
    return weights;
  };
  for (a.before = 0; a.before <= a.taps / 2; ++a.before) {
    for (a.stride = 1; a.stride <= kMost; ++a.stride) {
      for (a.after = a.before; a.after < a.taps; ++a.after) {
        if (found.size.with(found.count, gives_count) != 1) continue;
        if (found.are(window)) return a;
        break;
      }
    }
  }
  return std::nullopt;
}

// The trailing axes of a chain of taps that `accepts` takes, by axis, and what they read.
template <class Accepts>
std::pair<Match, Ints> chain_of(Match y, const Accepts& accepts) {
  Ints axes;
  for (std::optional<Taps> taps = Taps::of(y); taps; taps = Taps::of(y)) {
    if (axes.size() + 2 >= y.value().shape.size() || axes.size() == 3 ||
        std::ranges::count(axes, taps->axis) > 0 || !accepts(*taps)) {
      break;
    }
    axes.insert(axes.begin(), taps->axis);
    y = taps->source;
  }
  return {y, axes};
}

// An order that stores those axes last.
Ints with_last(const Ints& axes, int64_t rank) {
  Ints order(rank, -1);
  for (size_t i = 0; i < axes.size(); ++i) order[axes[i]] = rank - static_cast<int64_t>(axes.size() - i);
  int64_t next = 0;
  for (int64_t& place : order) place = place < 0 ? next++ : place;
  return order;
}

// The chain that covers the most axes among those that `find(variant)` gives.
template <class Find>
auto longest_of(size_t variants, const Find& find) {
  auto best = std::pair(find(size_t{0}), size_t{0});
  for (size_t variant = 1; variant < variants; ++variant) {
    if (auto other = find(variant); other.second.size() > best.first.second.size()) best = {other, variant};
  }
  return best;
}

std::optional<Rewrite> average_pool(const Match& y) {
  std::array<std::map<int64_t, Averaged>, 2> windows;
  const auto [chain, counts_padding] = longest_of(2, [&](size_t counts) {
    return chain_of(y, [&](const Taps& taps) {
      const std::optional<Averaged> window = as_average(taps, counts != 0);
      if (window) windows[counts][taps.axis] = *window;
      return window.has_value();
    });
  });
  const int64_t rank = std::ssize(y.value().shape);
  if (chain.second.empty() || rank > 5) return std::nullopt;
  const Ints order = with_last(chain.second, rank);
  Ints taps(rank - 2, 1), strides = taps, pads(2 * taps.size());
  for (const int64_t axis : chain.second) {
    const Averaged& a = windows[counts_padding][axis];
    const int64_t i = order[axis] - 2;
    taps[i] = a.taps;
    strides[i] = a.stride;
    pads[i] = a.before;
    pads[taps.size() + i] = a.after;
  }
  const std::vector<Attribute> attributes{{"kernel_shape", taps},
                                          {"strides", strides},
                                          {"pads", pads},
                                          {"count_include_pad", static_cast<int64_t>(counts_padding)}};
  const ValueId x = chain.first.id;
  return Rewrite{
      {x}, [=](T t) -> Arranged { return {t.op("AveragePool", {t.in_order(x, order)}, attributes), order}; }};
}

struct Resizing {
  const char *mode, *coordinates, *rounding;
};
constexpr Resizing kResizings[] = {
    {"nearest", "asymmetric", "floor"}, {"nearest", "half_pixel", "round_prefer_ceil"},
    {"linear", "half_pixel", "floor"},  {"linear", "align_corners", "floor"},
    {"cubic", "half_pixel", "floor"},   {"cubic", "align_corners", "floor"}};

// As ONNX defines it.
Taps::Weights resized(const Resizing& how, int64_t size, int64_t count, int64_t i) {
  const std::string_view mode = how.mode, coordinates = how.coordinates;
  const auto at = static_cast<double>(i), from = static_cast<double>(size), to = static_cast<double>(count);
  const auto inside = [&](double place) {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, size - 1);
  };
  if (mode == "nearest") {
    const float scale = static_cast<float>(to) / static_cast<float>(from);
    return {{inside(static_cast<float>(at + (coordinates == "asymmetric" ? 0 : 0.5)) / scale), 1}};
  }
  const double place =
      coordinates == "half_pixel" ? (at + 0.5) * from / to - 0.5 : at * (from - 1) / std::max(to - 1, 1.0);
  const int reach = mode == "cubic" ? 2 : 1;
  Taps::Weights weights;
  for (int offset = 1 - reach; offset <= reach; ++offset) {
    const double tap = std::floor(place) + offset;
    weights[inside(tap)] += reach == 2 ? cubic_weight(place - tap, -0.75) : 1 - std::abs(place - tap);
  }
  return weights;
}

std::optional<Rewrite> resize(const Match& y) {
  const auto [chain, variant] = longest_of(std::size(kResizings), [&](size_t i) {
    return chain_of(y, [&](const Taps& taps) {
      return taps.are(
          [&](int64_t size, int64_t count, int64_t at) { return resized(kResizings[i], size, count, at); });
    });
  });
  const Resizing how = kResizings[variant];
  const int64_t rank = std::ssize(y.value().shape);
  if (chain.second.empty() || rank > 5 || (how.mode == std::string_view("cubic") && rank != 4))
    return std::nullopt;
  const Ints order = with_last(chain.second, rank);
  const ValueId x = chain.first.id;
  return Rewrite{{x}, [=](T t) -> Arranged {
                   const Wire sizes = t.sizes(stored_shape(y.value().shape, order));
                   return {t.op("Resize", {t.in_order(x, order), {}, {}, sizes},
                                {{"mode", std::string(how.mode)},
                                 {"coordinate_transformation_mode", std::string(how.coordinates)},
                                 {"nearest_mode", std::string(how.rounding)}}),
                           order};
                 }};
}

}  // namespace

std::optional<Rewrite> find_rewrite(const Recording& recording, ValueId result) {
  for (const auto find : {clip, leaky_relu, batch_norm, average_pool, resize}) {
    if (std::optional<Rewrite> rewrite = find({&recording, result})) return rewrite;
  }
  return std::nullopt;
}

}  // namespace glassine::onnx
