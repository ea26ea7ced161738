#include "runtime/kernel/emit_arithmetic.h"

#include "base/fail.h"
#include "runtime/kernel/emit_math.h"

namespace glassine::kernel {
namespace {

// The processor traps on a divisor of 0, and on the lowest integer over -1.
Reg divide_integers(bool wants_remainder, bool is_signed, Reg a, Reg b) {
  const Reg zero = b.integer(0);
  const Reg is_zero = b.compare(LLVMIntEQ, zero);
  const Reg negates = is_signed ? b.compare(LLVMIntEQ, ~zero) : is_zero;
  const Reg safe = select(is_zero | negates, b.integer(1), b);
  if (wants_remainder) return a.binary(is_signed ? LLVMSRem : LLVMURem, safe);
  return select(is_zero, zero, select(negates, -a, a.binary(is_signed ? LLVMSDiv : LLVMUDiv, safe)));
}

}  // namespace

Reg emit_arithmetic(Opcode opcode, DType dtype, Reg a, Reg b, Reg c, int64_t immediate) {
  const bool is_float = is_floating(dtype);
  const bool is_signed = is_signed_integer(dtype);
  const auto less = [&](Reg x, Reg y) { return is_signed ? x.compare(LLVMIntSLT, y) : x < y; };
  // The inner select is one max or min instruction, which gives b where either is NaN.
  const auto extreme = [&](Reg a_wins) {
    return is_float ? select(a.is_nan(), a, select(a_wins, a, b)) : select(a_wins, a, b);
  };
  switch (opcode) {
    case Opcode::neg:
      return -a;
    case Opcode::abs:
      return is_float ? call_intrinsic("llvm.fabs", {a}) : select(less(a, a.integer(0)), -a, a);
    case Opcode::sqrt:
      return call_intrinsic("llvm.sqrt", {a});
    case Opcode::exp:
      return emit_exp(a);
    case Opcode::log:
      return emit_log(a);
    case Opcode::tanh:
      return emit_tanh(a);
    case Opcode::erf:
      return emit_erf(a);
    case Opcode::sin:
      return emit_sin(a);
    case Opcode::cos:
      return emit_cos(a);
    case Opcode::floor:
      return call_intrinsic("llvm.floor", {a});
    case Opcode::round:
      return call_intrinsic("llvm.rint", {a});
    case Opcode::libm:
      return emit_libm(static_cast<Libm>(immediate), a, b);
    case Opcode::add:
      return dtype == DType::bool_ ? a | b : a + b;
    case Opcode::sub:
      return a - b;
    case Opcode::mul:
      return dtype == DType::bool_ ? a & b : a * b;
    case Opcode::div:
      return is_float ? a / b : divide_integers(false, is_signed, a, b);
    case Opcode::remainder:
      return is_float ? a.binary(LLVMFRem, b) : divide_integers(true, is_signed, a, b);
    case Opcode::pow:
      return is_float ? call_intrinsic("llvm.pow", {a, b}) : emit_integer_pow(a, b, is_signed);
    case Opcode::max:
      return extreme(less(b, a));
    case Opcode::min:
      return extreme(less(a, b));
    case Opcode::equal:
      return is_float ? a.compare(LLVMRealOEQ, b) : a.compare(LLVMIntEQ, b);
    case Opcode::not_equal:
      return is_float ? a.compare(LLVMRealUNE, b) : a.compare(LLVMIntNE, b);
    case Opcode::less:
      return less(a, b);
    case Opcode::less_equal:
      return is_float ? a.compare(LLVMRealOLE, b) : ~less(b, a);
    case Opcode::bit_and:
      return a & b;
    case Opcode::bit_or:
      return a | b;
    case Opcode::bit_xor:
      return a ^ b;
    case Opcode::real:
      return a.resize(a.bits() / 2).as_float();
    case Opcode::imaginary:
      return (a >> (a.bits() / 2)).resize(a.bits() / 2).as_float();
    case Opcode::complex:
      return a.as_integer().resize(2 * a.bits()) | (b.as_integer().resize(2 * a.bits()) << a.bits());
    case Opcode::shift_left:
      return a.binary(LLVMShl, b);
    case Opcode::shift_right:
      return a.binary(is_signed ? LLVMAShr : LLVMLShr, b);
    case Opcode::select:
      return select(a, b, c);
    case Opcode::philox:
      return emit_philox(a, b, c, static_cast<int>(immediate));
    default:
      fail_invariant("an arithmetic opcode", __FILE_NAME__, __LINE__);
  }
}

}  // namespace glassine::kernel
