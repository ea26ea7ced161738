// Sizes that may be symbolic.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "glassine/tensor.h"

namespace glassine {

// A number, or a polynomial in numbered symbols that stand for sizes. Polynomials are interned in a
// canonical form, so two Dims are equal for every value of the symbols exactly when their bits are equal.
class Dim {
 public:
  static constexpr int64_t kLimit = int64_t{1} << 60;  // On the magnitude of a number.

  constexpr Dim(int64_t value = 0) : bits_(value) {}
  static Dim symbol(int index);

  constexpr bool is_symbolic() const { return bits_ < -kLimit; }
  constexpr int64_t bits() const { return bits_; }
  // Of a Dim that is no polynomial.
  int64_t value() const { return is_symbolic() ? evaluate_polynomial({}) : bits_; }
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return is_symbolic() ? evaluate_polynomial(symbols) : bits_;
  }
  std::string to_string() const;

  friend constexpr bool operator==(Dim, Dim) = default;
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

  int64_t bits_;
};

using Dims = SmallVector<Dim, 5>;

inline Dims to_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }
Shape evaluate(const Dims& dims, std::span<const int64_t> symbols = {});
std::string to_string(const Dims& dims);

inline Dim product(const Dims& dims) {
  Dim result = 1;
  for (const Dim size : dims) result = result * size;
  return result;
}

}  // namespace glassine
