// Finds the formula behind a number that varies with the dynamic sizes. Two or three probes decide a
// formula's coefficients, and all the others must confirm it.
#include <cmath>
#include <set>

#include "base/fail.h"
#include "runtime/onnx/export/emitter.h"

namespace glassine::onnx {

// (scale * the product of some noted sizes + shift) / divisor, rounded down, and at most `cap`.
struct Emitter::Term {
  Measure value;
  SmallVector<size_t, 4> factors;
  int64_t scale = 1, shift = 0, divisor = 1, cap = INT64_MAX;
};

namespace {

// Products are tried among the first few sizes, which are the inputs'.
constexpr size_t kMostFactors = 4, kMostMultiplied = 6, kMostPaired = 32;
constexpr int64_t kMostDivisor = 64, kMostScale = 9;
// A quotient that takes fewer values is a step, whose place the probes do not pin down.
constexpr size_t kLeastQuotients = 4;

struct Line {
  int64_t first = 0, second = 0, offset = 0;
};

// y = first * a + second * b + offset, in integers. With a fixed `b`, that term is left out.
std::optional<Line> solve(const Measure& y, const Measure& a, const Measure& b) {
  const auto step = [](const Measure& m, size_t p) { return static_cast<long double>(m.at(p)) - m.at(0); };
  size_t p = 1, q = 1;
  while (p < y.probes() && step(a, p) == 0) ++p;
  if (p == y.probes()) return std::nullopt;
  long double second = 0;
  if (!b.is_fixed()) {
    const auto determinant = [&] { return step(a, p) * step(b, q) - step(a, q) * step(b, p); };
    while (q < y.probes() && determinant() == 0) ++q;
    if (q == y.probes()) return std::nullopt;
    second = (step(a, p) * step(y, q) - step(a, q) * step(y, p)) / determinant();
  }
  const long double first = (step(y, p) - second * step(b, p)) / step(a, p);
  if (first != std::round(first) || second != std::round(second) ||
      std::abs(first) + std::abs(second) > 0x1p50)
    return std::nullopt;
  Line line{static_cast<int64_t>(first), static_cast<int64_t>(second)};
  const Measure rest = y - a * line.first - b * line.second;
  line.offset = rest.at(0);
  return rest.is_fixed() ? std::optional(line) : std::nullopt;
}

}  // namespace

void Emitter::note_shape(const Wire& x, const Measures& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].is_fixed() && std::ranges::count(noted_, shape[axis], &NotedSize::value) == 0)
      noted_.push_back({shape[axis], x, axis});
  }
}

std::vector<Emitter::Term> Emitter::products() const {
  std::vector<Term> terms;
  terms.reserve(noted_.size());
  for (size_t i = 0; i < noted_.size(); ++i) terms.push_back({noted_[i].value, {i}});
  for (size_t next = 0; next < terms.size() && terms[next].factors.size() < kMostFactors; ++next) {
    const size_t most =
        std::min(noted_.size(), terms[next].factors.size() == 1 ? kMostPaired : kMostMultiplied);
    for (size_t i = terms[next].factors.back(); i < most; ++i) {
      Term longer{terms[next].value * noted_[i].value, terms[next].factors};
      longer.factors.push_back(i);
      terms.push_back(std::move(longer));
    }
  }
  return terms;
}

std::vector<Emitter::Term> Emitter::quotients(size_t noted) const {
  std::vector<Term> terms;
  const auto add = [&](int64_t scale, int64_t shift, int64_t divisor) {
    Measure value = (noted_[noted].value * scale + shift).with(divisor, std::divides());
    if (value.distinct_values() >= kLeastQuotients)
      terms.push_back({std::move(value), {noted}, scale, shift, divisor});
  };
  for (int64_t divisor = 2; divisor <= kMostDivisor; ++divisor) {
    // The probes meet every remainder of a small divisor. Of a larger one they tell only floor from ceiling.
    for (int64_t shift = 0; shift < divisor; shift += divisor <= 4 ? 1 : divisor - 1) add(1, shift, divisor);
    for (int64_t scale = 2; scale <= kMostScale && divisor <= 10; ++scale) add(scale, 0, divisor);
  }
  return terms;
}

// The caps that would make `wanted` min(size, cap), max(size, cap) or max(size - cap, 0).
std::vector<Emitter::Term> Emitter::minima(size_t noted, const Measure& wanted) const {
  const Measure& size = noted_[noted].value;
  size_t least = 0, most = 0;
  for (size_t p = 0; p < size.probes(); ++p) {
    least = size.at(p) < size.at(least) ? p : least;
    most = size.at(p) > size.at(most) ? p : most;
  }
  std::vector<Term> terms;
  for (const int64_t cap : {wanted.at(most), wanted.at(least), size.at(most) - wanted.at(most)}) {
    Measure value = size.with(cap, [](int64_t a, int64_t b) { return std::min(a, b); });
    // The probes must show a line on each side of it.
    if (value.distinct_values() > 2 && (size - value).distinct_values() > 2)
      terms.push_back({.value = std::move(value), .factors = {noted}, .cap = cap});
  }
  return terms;
}

Wire Emitter::emit(const Term& term) {
  Wire result;
  for (const size_t factor : term.factors) {
    const auto& [value, owner, axis] = noted_[factor];
    const Wire size = op("Shape", {owner}, {{"start", axis}, {"end", axis + 1}}, DType::int64);
    result = result.name.empty() ? size : op("Mul", {result, size});
  }
  if (term.cap != INT64_MAX) result = op("Min", {result, ints({term.cap})});
  if (term.scale != 1) result = op("Mul", {result, ints({term.scale})});
  if (term.shift != 0) result = op("Add", {result, ints({term.shift})});
  return term.divisor == 1 ? result : op("Div", {result, ints({term.divisor})});
}

Wire Emitter::fitted(const Measure& value) {
  for (const auto& [known, wire] : fitted_) {
    if (known == value) return wire;
  }
  const auto combine = [&](const Term& a, const Term& b, const Line& line) {
    const auto scaled = [&](const Term& term, int64_t factor) {
      return factor == 1 ? emit(term) : op("Mul", {emit(term), ints({factor})});
    };
    Wire result = scaled(a, line.first);
    if (line.second != 0) result = op("Add", {result, scaled(b, line.second)});
    if (line.offset != 0) result = op("Add", {result, ints({line.offset})});
    return fitted_.emplace_back(value, result).second;
  };
  const std::vector<Term> terms = products();
  const Term none;
  for (size_t i = 0; i < noted_.size(); ++i) {
    if (terms[i].value == value) return combine(terms[i], none, {1});
  }
  for (const Term& term : terms) {
    if (const std::optional<Line> line = solve(value, term.value, 0)) return combine(term, none, *line);
  }
  for (size_t i = 0; i < noted_.size(); ++i) {
    for (const std::vector<Term>& others : {quotients(i), minima(i, value)}) {
      for (const Term& term : others) {
        if (const std::optional<Line> line = solve(value, term.value, 0)) return combine(term, none, *line);
      }
    }
  }
  // Sums, such as two lengths, and remainders, such as the padding up to a multiple.
  for (size_t i = 0; i < noted_.size(); ++i) {
    for (const std::vector<Term>& others : {terms, quotients(i), minima(i, value)}) {
      for (const Term& other : others) {
        if (const auto line = solve(value, terms[i].value, other.value))
          return combine(terms[i], other, *line);
      }
    }
  }
  std::vector<double> values(value.probes());
  for (size_t p = 0; p < values.size(); ++p) values[p] = static_cast<double>(value.at(p));
  refuse_values(values);
}

Wire Emitter::sizes(const Measures& values) {
  std::vector<Wire> parts;
  Ints run;
  for (const Measure& value : values) {
    if (value.is_fixed()) {
      run.push_back(value.fixed());
      continue;
    }
    if (!run.empty()) parts.push_back(ints(std::exchange(run, {})));
    parts.push_back(fitted(value));
  }
  if (!run.empty() || parts.empty()) parts.push_back(ints(run));
  return parts.size() == 1 ? parts[0] : op("Concat", parts, {{"axis", int64_t{0}}});
}

Wire Emitter::size(const Measure& value) {
  return value.is_fixed() ? constant(Operand(value.fixed()).tensor())
                          : op("Squeeze", {fitted(value), ints({0})});
}

// A line in a product of sizes, or its root, or the reciprocal of either.
Wire Emitter::real(const std::vector<double>& values, double tolerance) {
  const std::vector<Term> terms = products();
  for (const double power : {1.0, -1.0, 2.0, -2.0}) {
    const auto raised = [&](size_t p) { return std::pow(values[p], power); };
    for (const Term& term : terms) {
      const auto x = [&](size_t p) { return static_cast<double>(term.value.at(p)); };
      size_t low = 0, high = 0;
      for (size_t p = 0; p < values.size(); ++p) {
        low = x(p) < x(low) ? p : low;
        high = x(p) > x(high) ? p : high;
      }
      const double slope = (raised(high) - raised(low)) / (x(high) - x(low));
      double offset = raised(low) - slope * x(low);
      if (std::abs(offset) <= tolerance * std::abs(raised(low))) offset = 0;
      const double sign = std::abs(power) == 2 && values[high] < 0 ? -1 : 1;
      const auto holds = [&](size_t p) {
        const double found = sign * std::pow(slope * x(p) + offset, 1 / power);
        return int64_t{found == values[p] || std::abs(found - values[p]) <= tolerance * std::abs(values[p])};
      };
      if (Measure::over(values.size(), holds) != 1) continue;
      Wire result = op("Mul", {cast(size(term.value), DType::float64), number(slope, DType::float64)});
      if (offset != 0) result = op("Add", {result, number(offset, DType::float64)});
      if (std::abs(power) == 2) result = op("Sqrt", {result});
      if (power < 0) result = op("Div", {number(1, DType::float64), result});
      return sign < 0 ? op("Neg", {result}) : result;
    }
  }
  refuse_values(values);
}

void Emitter::refuse_values(const std::vector<double>& values) const {
  std::string examples;
  std::set<std::string> shown;
  for (size_t p = 0; p < values.size() && shown.size() < 3; ++p) {
    if (shown.insert(fmt::format("{}", values[p])).second)
      examples += fmt::format("{}{} at {}", p > 0 ? "; " : "", values[p], probes_[p]);
  }
  refuse(fmt::format(
      "one of its numbers follows a dynamic size by no formula that Glassine can find ({}); compute "
      "it with ops, fix the size, or narrow it with Symbol(min=..., max=...)",
      examples));
}

}  // namespace glassine::onnx
