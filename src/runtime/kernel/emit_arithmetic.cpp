#include "runtime/kernel/emit_arithmetic.h"

#include "base/fail.h"
#include "runtime/kernel/emit_math.h"

namespace glassine::kernel {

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
      return call_intrinsic("llvm.sin", {a});
    case Opcode::cos:
      return call_intrinsic("llvm.cos", {a});
    case Opcode::add:
      return dtype == DType::bool_ ? a | b : a + b;
    case Opcode::sub:
      return a - b;
    case Opcode::mul:
      return dtype == DType::bool_ ? a & b : a * b;
    case Opcode::div:
      return a / b;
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
