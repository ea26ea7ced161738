// What the routines of a convolution know of it.
#pragma once

#include <array>

#include "runtime/kernel/convolution.h"

namespace glassine::kernel {

// The three arrays of a convolution. Each routine computes one from the other two.
enum Role : uint8_t { kSource, kWeight, kDestination };

struct Geometry {
  Geometry(Arrays operands, const Shape& attributes, Role unknown)
      : unknown(unknown), dtype(operands[0].dtype), has_bias(operands.size() > 3), groups(attributes[0]) {
    places = unknown == kSource   ? std::array<size_t, 3>{2, 1, 0}
             : unknown == kWeight ? std::array<size_t, 3>{0, 2, 1}
                                  : std::array<size_t, 3>{0, 1, operands.size() - 1};
    for (size_t role = 0; role < 3; ++role) shapes[role] = operands[places[role]].layout.shape;
    for (size_t i = 1; i < attributes.size(); i += kAttributesPerConvolvedAxis) {
      strides.push_back(attributes[i]);
      gaps.push_back(attributes[i + 1] - 1);
      before.push_back(attributes[i + 2]);
      after.push_back(attributes[i + 3]);
    }
  }

  int64_t taps() const { return product(Shape(shapes[kWeight].begin() + 2, shapes[kWeight].end())); }
  int64_t flops() const {
    const Shape& weight = shapes[kWeight];
    return 2 * product(shapes[kDestination]) * product(Shape(weight.begin() + 1, weight.end()));
  }

  Role unknown;
  DType dtype;
  bool has_bias;
  int64_t groups;
  std::array<size_t, 3> places{};  // Of each role among the operands.
  std::array<Shape, 3> shapes;
  Shape strides, gaps, before, after;
};

// For float32 and bfloat16.
std::unique_ptr<const Routine> bind_library_convolution(const Geometry& geometry);
// For float32 in one group, unless its taps or its padding are very many. Null otherwise.
std::unique_ptr<const Routine> bind_direct_convolution(const Geometry& geometry);

}  // namespace glassine::kernel
