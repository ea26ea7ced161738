#include "runtime/tensor/promotion.h"

namespace glassine {

std::string_view name(DType dtype) {
  constexpr std::string_view names[] = {"bool",     "int8",    "int16",  "int32",  "int64",
                                        "uint8",    "uint16",  "uint32", "uint64", "float16",
                                        "bfloat16", "float32", "float64"};
  return names[static_cast<size_t>(dtype)];
}

std::optional<DType> promote(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_half(a) && is_half(b)) return DType::float32;
  if (is_signed_integer(a) == is_signed_integer(b)) return item_size(a) > item_size(b) ? a : b;
  const DType with_sign = is_signed_integer(a) ? a : b;
  const DType without_sign = is_signed_integer(a) ? b : a;
  for (const DType wider : {DType::int16, DType::int32, DType::int64}) {
    if (item_size(wider) > item_size(without_sign) && item_size(wider) >= item_size(with_sign)) return wider;
  }
  return std::nullopt;
}

bool holds(DType integer_dtype, int64_t value) {
  const int64_t bits = 8 * item_size(integer_dtype);
  if (is_signed_integer(integer_dtype)) return value >> (bits - 1) == value >> 63;
  return value >= 0 && value >> (bits - 1) <= 1;
}

}  // namespace glassine
