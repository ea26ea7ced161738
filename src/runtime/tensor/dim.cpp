#include "runtime/tensor/dim.h"

#include <map>
#include <mutex>
#include <vector>

#include "base/fail.h"

namespace glassine {
namespace {

using Monomial = std::vector<int>;               // Sorted symbols, repeated for powers.
using Polynomial = std::map<Monomial, int64_t>;  // Coefficients, none of them zero.

class Polynomials {
 public:
  Dim intern(Polynomial polynomial) {
    std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
    if (polynomial.empty()) return 0;
    if (polynomial.size() == 1 && polynomial.begin()->first.empty()) return polynomial.begin()->second;
    const std::lock_guard guard(mutex_);
    const auto [entry, is_new] = numbers_.emplace(std::move(polynomial), by_number_.size());
    if (is_new) by_number_.push_back(&entry->first);
    return INT64_MIN + entry->second;
  }

  Polynomial get(Dim dim) { return dim.is_symbolic() ? interned(dim) : Polynomial{{{}, dim.bits()}}; }

  const Polynomial& interned(Dim dim) {
    const std::lock_guard guard(mutex_);
    return *by_number_.at(dim.bits() - INT64_MIN);
  }

 private:
  std::mutex mutex_;
  std::map<Polynomial, int64_t> numbers_;
  std::vector<const Polynomial*> by_number_;
};

Polynomials& polynomials() {
  static auto* table = new Polynomials;  // Outlives the threads that use it at exit.
  return *table;
}

}  // namespace

Dim Dim::symbol(int index) { return polynomials().intern({{{index}, 1}}); }

void Dim::overflow() {
  fail(ErrorKind::memory, "cannot make a tensor of more than 2^60 elements or bytes; check its shape");
}

Dim Dim::add_polynomials(Dim a, Dim b) {
  if (a.bits_ == 0 || b.bits_ == 0) return a.bits_ == 0 ? b : a;
  Polynomial sum = polynomials().get(a);
  for (const auto& [monomial, coefficient] : polynomials().get(b)) sum[monomial] += coefficient;
  return polynomials().intern(std::move(sum));
}

Dim Dim::multiply_polynomials(Dim a, Dim b) {
  if (a.bits_ == 1 || b.bits_ == 1) return a.bits_ == 1 ? b : a;
  Polynomial result;
  const Polynomial right = polynomials().get(b);
  for (const auto& [x, x_coefficient] : polynomials().get(a)) {
    for (const auto& [y, y_coefficient] : right) {
      Monomial both(x.size() + y.size());
      std::merge(x.begin(), x.end(), y.begin(), y.end(), both.begin());
      result[both] += (Dim(x_coefficient) * y_coefficient).bits();
    }
  }
  return polynomials().intern(std::move(result));
}

int64_t Dim::evaluate_polynomial(std::span<const int64_t> symbols) const {
  Dim sum = 0;
  for (const auto& [monomial, coefficient] : polynomials().interned(*this)) {
    Dim term = coefficient;
    for (const int symbol : monomial) {
      GLASSINE_ASSERT(static_cast<size_t>(symbol) < symbols.size());
      term = term * symbols[symbol];
    }
    sum = sum + term;
  }
  return sum.bits();
}

std::string Dim::to_string() const {
  std::string text;
  for (const auto& [monomial, coefficient] : polynomials().get(*this)) {
    std::string term = coefficient == 1 && !monomial.empty() ? "" : std::to_string(coefficient);
    for (const int symbol : monomial) term += fmt::format("{}s{}", term.empty() ? "" : "*", symbol);
    text += text.empty() ? term : " + " + term;
  }
  return text;
}

Shape evaluate(const Dims& dims, std::span<const int64_t> symbols) {
  Shape shape;
  for (const Dim dim : dims) shape.push_back(dim.evaluate(symbols));
  return shape;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const Dim dim : dims) text += (text.empty() ? "" : ", ") + dim.to_string();
  return "[" + text + "]";
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace glassine
