#include "runtime/tensor/assumptions.h"

#include <utility>

#include "base/fail.h"

namespace glassine {
namespace {

using Relation = Guard::Relation;

constinit thread_local Assumptions* current = nullptr;

[[noreturn]] void fail_to_decide(Dim size) {
  fail(ErrorKind::state, fmt::format("the code depends on the value of the size {}", size.to_string()));
}

}  // namespace

bool Guard::holds(std::span<const int64_t> symbols) const {
  const int64_t a = Dim(left).evaluate(symbols), b = Dim(right).evaluate(symbols);
  return relation == Relation::equal ? a == b : (a < b) == (relation == Relation::less);
}

Assumptions::Assumptions(std::vector<std::vector<int64_t>> samples)
    : samples_(std::move(samples)), outer_(std::exchange(current, this)) {}

Assumptions::~Assumptions() { current = outer_; }

bool Assumptions::assume(const Guard& guard) {
  if (!std::ranges::all_of(samples_, [&](const auto& symbols) { return guard.holds(symbols); })) return false;
  guards_.insert(guard);
  return true;
}

bool Dim::assumed_equal(Dim a, Dim b) {
  // The code for any size serves a size of 1 too.
  if (!current || a.bits_ == 1 || b.bits_ == 1) return false;
  return current->assume({std::min(a.bits_, b.bits_), std::max(a.bits_, b.bits_), Relation::equal});
}

bool Dim::assumed_less(Dim a, Dim b) {
  if (a.bits_ == b.bits_) return false;
  if (current && current->assume({a.bits_, b.bits_, Relation::less})) return true;
  if (current && current->assume({a.bits_, b.bits_, Relation::not_less})) return false;
  fail_to_decide(a.is_symbolic() ? a : b);
}

int64_t Dim::assumed_value() const {
  if (!current) fail_to_decide(*this);
  const int64_t first = evaluate(current->samples_.front());
  if (!current->assume({bits_, first, Relation::equal})) fail_to_decide(*this);
  return first;
}

}  // namespace glassine
