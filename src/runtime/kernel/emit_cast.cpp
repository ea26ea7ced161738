// 16-bit floats convert by integer operations, because the routines that LLVM would call are missing from
// older libgcc.
#include "runtime/kernel/emit_cast.h"

#include <cmath>

#include "runtime/tensor/promotion.h"

namespace glassine::kernel {
namespace {

Reg widen_float16(Reg half, bool has_f16c) {
  if (has_f16c) return half.as_float().convert(LLVMFPExt, half.like_float(32));
  const Reg bits = half.resize(32);
  const Reg magnitude = bits & 0x7FFF;
  // The multiplication moves the exponent's bias, and normalises subnormal numbers.
  const Reg unbiased = (magnitude << 13).as_float();
  const Reg finite = (unbiased * unbiased.real(0x1p112)).as_integer();
  const Reg special = select(magnitude > bits.integer(0x7BFF), bits.integer(0x7F800000), bits.integer(0));
  return (finite | special | ((bits & 0x8000) << 16)).as_float();
}

Reg narrow_to_float16(Reg x, bool has_f16c) {
  if (has_f16c) return x.convert(LLVMFPTrunc, x.like_float(16)).as_integer();
  const Reg bits = x.as_integer();
  const Reg magnitude = bits & 0x7FFFFFFF;
  // Adding one half leaves the rounded subnormal in the low bits.
  const Reg subnormal = (magnitude.as_float() + x.real(0.5)).as_integer() - x.real(0.5).as_integer();
  const Reg normal = (magnitude - bits.integer(0x38000000 - 0xFFF) + ((magnitude >> 13) & 1)) >> 13;
  const Reg special = select(x.is_nan(), bits.integer(0x7E00), bits.integer(0x7C00));
  const Reg finite = select(magnitude < bits.integer(0x38800000), subnormal, normal);
  return (select(magnitude < bits.integer(0x47800000), finite, special) | ((bits >> 16) & 0x8000)).resize(16);
}

Reg narrow_to_bfloat16(Reg x) {
  const Reg bits = x.as_integer();
  const Reg rounded = (bits + bits.integer(0x7FFF) + ((bits >> 16) & 1)) >> 16;
  return select(x.is_nan(), bits.integer(0x7FC0), rounded).resize(16);
}

// float64 to float32 with an inexact result made odd, so that rounding it further gives what rounding the
// original would.
Reg narrow_to_odd(Reg x) {
  const Reg nearest = x.convert(LLVMFPTrunc, x.like_float(32));
  const Reg back = nearest.convert(LLVMFPExt, x.type());
  const Reg overshot = call_intrinsic("llvm.fabs", {back}) > call_intrinsic("llvm.fabs", {x});
  return ((nearest.as_integer() - overshot.resize(32)) | back.compare(LLVMRealONE, x).resize(32)).as_float();
}

Reg truncate(Reg x, DType to) {
  const int bits = static_cast<int>(8 * item_size(to));
  const bool is_signed = is_signed_integer(to);
  const int value_bits = is_signed ? bits - 1 : bits;
  const Reg above = x.real(std::ldexp(1.0, value_bits));
  const Reg lowest = is_signed ? -above : x.real(0);
  const Reg clamped = select(x < above, select(x < lowest, lowest, x), x.real(0));
  const Reg result = clamped.convert(is_signed ? LLVMFPToSI : LLVMFPToUI, x.like_integer(bits));
  return select(x.compare(LLVMRealOGE, above), result.integer(~uint64_t{0} >> (64 - value_bits)), result);
}

}  // namespace

Reg emit_cast(Reg x, DType from, DType to, bool has_f16c) {
  if (from == to) return x;
  if (is_half(from)) {
    x = from == DType::float16 ? widen_float16(x, has_f16c) : (x.resize(32) << 16).as_float();
    return emit_cast(x, DType::float32, to, has_f16c);
  }
  if (is_half(to)) {
    const bool fits_float32 = from == DType::float32 || item_size(from) < 4;
    x = fits_float32 ? emit_cast(x, from, DType::float32, has_f16c)
                     : narrow_to_odd(emit_cast(x, from, DType::float64, has_f16c));
    return to == DType::float16 ? narrow_to_float16(x, has_f16c) : narrow_to_bfloat16(x);
  }
  if (to == DType::bool_) {
    return is_floating(from) ? x.compare(LLVMRealUNE, x.real(0)) : x.compare(LLVMIntNE, x.integer(0));
  }
  const int bits = static_cast<int>(8 * item_size(to));
  if (!is_floating(to)) return is_floating(from) ? truncate(x, to) : x.resize(bits, is_signed_integer(from));
  if (is_floating(from)) return x.convert(bits == 64 ? LLVMFPExt : LLVMFPTrunc, x.like_float(bits));
  return x.convert(is_signed_integer(from) ? LLVMSIToFP : LLVMUIToFP, x.like_float(bits));
}

}  // namespace glassine::kernel
