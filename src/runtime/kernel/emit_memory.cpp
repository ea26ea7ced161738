#include "runtime/kernel/emit_memory.h"

namespace glassine::kernel {
namespace {

Reg byte_alignment(Reg any) {
  return any.wrap(LLVMConstInt(LLVMInt32TypeInContext(any.context()), 1, false));
}

Reg mask_or_all(Reg mask, Reg address) {
  return mask ? mask : address.wrap(LLVMConstAllOnes(address.like_integer(1)));
}

}  // namespace

Reg emit_load(Reg address, DType dtype, int lanes, Reg mask) {
  LLVMTypeRef type = vector_of(memory_type(address.context(), dtype), lanes);
  Reg value;
  if (address.lanes() == 1 && (!mask || lanes == 1)) {
    value = address.wrap(LLVMBuildLoad2(address.builder(), type, address.get(), ""));
    LLVMSetAlignment(value.get(), 1);
  } else {
    const char* name = address.lanes() == 1 ? "llvm.masked.load" : "llvm.masked.gather";
    const Reg enabled = mask_or_all(mask, address);
    const Reg zeros = address.wrap(LLVMConstNull(type));
    value = call_intrinsic(name, {type, address.type()}, {address, byte_alignment(address), enabled, zeros});
  }
  return dtype == DType::bool_ ? value.compare(LLVMIntNE, value.integer(0)) : value;
}

void emit_store(Reg address, DType dtype, Reg value, Reg mask) {
  if (dtype == DType::bool_) value = value.resize(8);
  if (address.lanes() == 1 && (!mask || value.lanes() == 1)) {
    LLVMSetAlignment(LLVMBuildStore(address.builder(), value.get(), address.get()), 1);
    return;
  }
  const char* name = address.lanes() == 1 ? "llvm.masked.store" : "llvm.masked.scatter";
  call_intrinsic(name, {value.type(), address.type()},
                 {value, address, byte_alignment(address), mask_or_all(mask, address)});
}

Reg emit_offset(Reg address, Reg bytes) {
  LLVMValueRef index = bytes.get();
  return address.wrap(LLVMBuildGEP2(address.builder(), LLVMInt8TypeInContext(address.context()),
                                    address.get(), &index, 1, ""));
}

}  // namespace glassine::kernel
