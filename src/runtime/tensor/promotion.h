// Which dtype an op computes in.
#pragma once

#include <optional>

#include "glassine/dtype.h"

namespace glassine {

// bool < integer < floating.
constexpr int kind_of(DType dtype) { return is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

// 16-bit floats are a storage format: arithmetic on them happens in float32.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::float32 : dtype; }

// The result of a real-valued function such as exp.
constexpr DType as_floating(DType dtype) { return is_floating(dtype) ? dtype : DType::float32; }

// What a plain number of this dtype becomes when nothing else decides.
constexpr DType default_for(DType dtype) { return is_floating(dtype) ? DType::float32 : dtype; }

// The higher kind wins; within a kind, the smallest dtype that holds both. Nothing holds both uint64 and
// a signed integer.
std::optional<DType> promote(DType a, DType b);

bool holds(DType integer_dtype, int64_t value);

}  // namespace glassine
