// The one path that every op call takes: trace or run, and note what its gradient needs.
#pragma once

#include "runtime/ops/op.h"

namespace glassine::ops {

Results call_all(const Op& op, Inputs inputs, const Attributes& attributes = {});

inline Tensor call(const Op& op, std::initializer_list<Tensor> inputs, const Attributes& attributes = {}) {
  return std::move(call_all(op, inputs, attributes)[0]);
}

// Writes result i to input destinations[i], outside the sight of gradients. The caller has made sure that
// the inputs suit the op, and that each result has its destination's shape and dtype.
void call_in_place(const Op& op, Inputs inputs, std::span<const int> destinations,
                   const Attributes& attributes = {});

// input = op(input, other), in place, with a gradient where one is due.
void modify(const Op& op, const Tensor& input, const Tensor& other);

// input = op(input, ...) for an op whose gradient does not read `input`, and whose result is like it.
void modify_parts(const Op& op, Inputs inputs, const Attributes& attributes);

// The tensor's values now, in memory that nothing outside the runtime can reach.
Tensor snapshot(const Tensor& tensor);

// The same for a gradient to read. Where calls are captured for replay, the copy is one of them.
Tensor copy_to_save(const Tensor& tensor);

// An integer number that `dtype` cannot hold would wrap silently.
void check_number_fits(std::string_view op, std::string_view arg, const Tensor& tensor, DType dtype);

}  // namespace glassine::ops
