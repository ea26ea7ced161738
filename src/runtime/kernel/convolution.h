// Convolution over 1 to 3 axes, and its two adjoints.
#pragma once

#include "runtime/kernel/routine.h"

namespace glassine::kernel {

// Images are [batch, positions..., channels] and weights [out, in / groups, taps...]. The attributes are the
// groups and then, per axis, the stride, the dilation and the padding before and after.
inline constexpr size_t kAttributesPerConvolvedAxis = 4;

extern const RoutineKind kConvolution;           // (source, weight) or (source, weight, bias) to destination.
extern const RoutineKind kConvolutionTranspose;  // (destination, weight) to source.
extern const RoutineKind kConvolutionWeight;     // (source, destination) to weight.

}  // namespace glassine::kernel
