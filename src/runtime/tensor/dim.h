// Sizes that may be symbolic.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "glassine/tensor.h"

namespace glassine {

// A number, or a polynomial in numbered symbols that stand for sizes. Polynomials are interned in a
// canonical form, so two Dims are equal for every value of the symbols exactly when their bits are equal.
// Under `Assumptions`, comparisons also hold where the sizes seen so far bear them out.
class Dim {
 public:
  static constexpr int64_t kLimit = int64_t{1} << 60;  // On the magnitude of a number.

  constexpr Dim(int64_t value = 0) : bits_(value) {}
  static Dim symbol(int index);

  constexpr bool is_symbolic() const { return bits_ < -kLimit; }
  constexpr int64_t bits() const { return bits_; }
  // A polynomial has one only by assumption.
  int64_t value() const { return is_symbolic() ? assumed_value() : bits_; }
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return is_symbolic() ? evaluate_polynomial(symbols) : bits_;
  }
  std::string to_string() const;

  // False only says that they are not known to be equal, so what follows from it must hold if they are.
  friend constexpr bool operator==(Dim a, Dim b) {
    return a.bits_ == b.bits_ || (std::min(a.bits_, b.bits_) < -kLimit && assumed_equal(a, b));
  }
  // Either answer can be relied on.
  friend bool is_less(Dim a, Dim b) {
    return a.is_symbolic() || b.is_symbolic() ? assumed_less(a, b) : a.bits_ < b.bits_;
  }
  friend Dim operator+(Dim a, Dim b) {
    return a.is_symbolic() || b.is_symbolic() ? add_polynomials(a, b) : checked(a.bits_ + b.bits_);
  }
  friend Dim operator*(Dim a, Dim b) {
    if (a.is_symbolic() || b.is_symbolic()) return multiply_polynomials(a, b);
    int64_t product = 0;
    return checked(__builtin_mul_overflow(a.bits_, b.bits_, &product) ? INT64_MAX : product);
  }

 private:
  static Dim checked(int64_t value) {
    if (value > kLimit || value < -kLimit) overflow();
    return value;
  }
  [[noreturn]] static void overflow();
  static Dim add_polynomials(Dim a, Dim b);
  static Dim multiply_polynomials(Dim a, Dim b);
  int64_t evaluate_polynomial(std::span<const int64_t> symbols) const;
  int64_t assumed_value() const;
  static bool assumed_equal(Dim a, Dim b);
  static bool assumed_less(Dim a, Dim b);

  int64_t bits_;
};

using Dims = SmallVector<Dim, 5>;

inline Dims to_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }
// Equal with no assumption: for choices that are not worth one.
inline bool is_identical(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, {}, &Dim::bits, &Dim::bits);
}
Shape evaluate(const Dims& dims, std::span<const int64_t> symbols = {});
std::string to_string(const Dims& dims);

inline Dim product(const Dims& dims) {
  Dim result = 1;
  for (const Dim size : dims) result = result * size;
  return result;
}

}  // namespace glassine
