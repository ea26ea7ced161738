// A thin layer over LLVM's C API, so that generated arithmetic reads as arithmetic.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "glassine/dtype.h"

namespace glassine::kernel {

// A scalar or vector in the function being built. Integer operators treat it as unsigned; a number on the
// right takes its type.
class Reg {
 public:
  Reg() = default;
  Reg(LLVMBuilderRef builder, LLVMValueRef value) : builder_(builder), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  LLVMValueRef get() const { return value_; }
  LLVMBuilderRef builder() const { return builder_; }
  LLVMTypeRef type() const { return LLVMTypeOf(value_); }
  LLVMContextRef context() const { return LLVMGetTypeContext(type()); }
  int lanes() const;
  int bits() const;  // Of one lane.
  bool is_float() const;

  Reg wrap(LLVMValueRef value) const { return {builder_, value}; }
  // Types with this register's number of lanes.
  LLVMTypeRef like(LLVMTypeRef element) const;
  LLVMTypeRef like_integer(int bits) const { return like(LLVMIntTypeInContext(context(), bits)); }
  LLVMTypeRef like_float(int bits) const;
  // Constants of this register's type.
  Reg real(double value) const;
  Reg integer(uint64_t value) const;

  Reg convert(LLVMOpcode opcode, LLVMTypeRef to) const;
  Reg as_integer() const { return convert(LLVMBitCast, like_integer(bits())); }
  Reg as_float() const { return convert(LLVMBitCast, like_float(bits())); }
  Reg resize(int bits, bool is_signed = false) const;
  Reg splat(int lanes) const;

  Reg binary(LLVMOpcode opcode, Reg other) const;
  Reg compare(LLVMIntPredicate predicate, Reg other) const;
  Reg compare(LLVMRealPredicate predicate, Reg other) const;
  Reg is_nan() const { return compare(LLVMRealUNO, *this); }

 private:
  LLVMTypeRef element_type() const;

  LLVMBuilderRef builder_ = nullptr;
  LLVMValueRef value_ = nullptr;
};

inline Reg operator+(Reg a, Reg b) { return a.binary(a.is_float() ? LLVMFAdd : LLVMAdd, b); }
inline Reg operator-(Reg a, Reg b) { return a.binary(a.is_float() ? LLVMFSub : LLVMSub, b); }
inline Reg operator*(Reg a, Reg b) { return a.binary(a.is_float() ? LLVMFMul : LLVMMul, b); }
inline Reg operator/(Reg a, Reg b) { return a.binary(LLVMFDiv, b); }
inline Reg operator&(Reg a, Reg b) { return a.binary(LLVMAnd, b); }
inline Reg operator|(Reg a, Reg b) { return a.binary(LLVMOr, b); }
inline Reg operator^(Reg a, Reg b) { return a.binary(LLVMXor, b); }
inline Reg operator&(Reg a, uint64_t b) { return a & a.integer(b); }
inline Reg operator<<(Reg a, int b) { return a.binary(LLVMShl, a.integer(b)); }
inline Reg operator>>(Reg a, int b) { return a.binary(LLVMLShr, a.integer(b)); }
// False where either side is NaN.
inline Reg operator<(Reg a, Reg b) {
  return a.is_float() ? a.compare(LLVMRealOLT, b) : a.compare(LLVMIntULT, b);
}
inline Reg operator>(Reg a, Reg b) { return b < a; }
Reg operator-(Reg a);
Reg operator~(Reg a);

Reg select(Reg condition, Reg a, Reg b);
Reg call_intrinsic(std::string_view name, std::initializer_list<LLVMTypeRef> overloads,
                   std::initializer_list<Reg> arguments);
// For the intrinsics that are overloaded on their first argument alone.
inline Reg call_intrinsic(std::string_view name, std::initializer_list<Reg> arguments) {
  return call_intrinsic(name, {arguments.begin()->type()}, arguments);
}

LLVMTypeRef vector_of(LLVMTypeRef element, int lanes);
// A bool is one bit in a register and a byte in memory. 16-bit floats are integers in both.
LLVMTypeRef register_type(LLVMContextRef context, DType dtype);
LLVMTypeRef memory_type(LLVMContextRef context, DType dtype);

}  // namespace glassine::kernel
