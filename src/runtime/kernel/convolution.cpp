#include "runtime/kernel/convolution.h"

#include <cstring>

#include "runtime/kernel/convolution_geometry.h"
#include "runtime/kernel/target.h"

namespace glassine::kernel {
namespace {

// For float64, which serves to check results, and for empty arrays of any dtype.
class PlainConvolution final : public Routine {
 public:
  explicit PlainConvolution(Geometry geometry) : g_(std::move(geometry)) {}

  void run(Addresses addresses) const override {
    std::memset(addresses.back(), 0, product(g_.shapes[g_.unknown]) * item_size(g_.dtype));
    if (flops() == 0) return;
    std::array<double*, 3> data{};
    for (size_t role = 0; role < 3; ++role)
      data[role] = reinterpret_cast<double*>(addresses[g_.places[role]]);
    const int64_t outs = g_.shapes[kWeight][0], ins = g_.shapes[kWeight][1];
    const int64_t taps = g_.taps();
    for (int64_t point = 0; point < product(g_.shapes[kDestination]) / outs; ++point) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t origin = source_point(point, tap);
        for (int64_t out = 0; out < outs && origin >= 0; ++out) {
          double& y = data[kDestination][point * outs + out];
          double* x = data[kSource] + (origin * g_.groups + out / (outs / g_.groups)) * ins;
          double* w = data[kWeight] + out * ins * taps + tap;
          for (int64_t in = 0; in < ins; ++in) {
            if (g_.unknown == kDestination) y += x[in] * w[in * taps];
            if (g_.unknown == kSource) x[in] += y * w[in * taps];
            if (g_.unknown == kWeight) w[in * taps] += y * x[in];
          }
        }
      }
    }
  }
  int threads() const override { return 1; }
  int64_t flops() const override { return g_.flops(); }

 private:
  // The point of the source that a tap reads for a point of the destination; -1 in the padding.
  int64_t source_point(int64_t point, int64_t tap) const {
    int64_t result = 0, stride = 1;
    for (size_t axis = g_.strides.size(); axis-- > 0;) {
      const int64_t size = g_.shapes[kSource][axis + 1], count = g_.shapes[kDestination][axis + 1];
      const int64_t taps = g_.shapes[kWeight][axis + 2];
      const int64_t position =
          point % count * g_.strides[axis] + tap % taps * (g_.gaps[axis] + 1) - g_.before[axis];
      if (position < 0 || position >= size) return -1;
      result += position * stride;
      stride *= size;
      point /= count;
      tap /= taps;
    }
    return result + point * stride;
  }

  Geometry g_;
};

// With AVX-512, oneDNN has a tenth to a fifth on us for a weight's gradient over many points and channels, at
// stride 1, since it needs no padded copy.
bool suits_library(const Geometry& g) {
  constexpr int64_t kLeastPoints = 4096, kLeastChannels = 16;
  const Shape& weight = g.shapes[kWeight];
  return g.unknown == kWeight && host_target().isa == Isa::avx512 && g.taps() > 1 &&
         product(g.strides) == 1 && std::min(weight[0], weight[1]) >= kLeastChannels &&
         product(g.shapes[kDestination]) >= kLeastPoints * weight[0];
}

template <Role unknown>
std::unique_ptr<const Routine> bind(Arrays operands, const Shape& attributes) {
  const Geometry geometry(operands, attributes, unknown);
  if (geometry.dtype == DType::float64 || geometry.flops() == 0)
    return std::make_unique<PlainConvolution>(geometry);
  std::unique_ptr<const Routine> direct =
      suits_library(geometry) ? nullptr : bind_direct_convolution(geometry);
  return direct ? std::move(direct) : bind_library_convolution(geometry);
}

}  // namespace

constexpr RoutineKind kConvolution{
    "convolution", recorder::Engine::matrix, row_major_only, bind<kDestination>, nullptr, Parts::images};
constexpr RoutineKind kConvolutionTranspose{
    "convolution", recorder::Engine::matrix, row_major_only, bind<kSource>, nullptr, Parts::images};
constexpr RoutineKind kConvolutionWeight{"convolution", recorder::Engine::matrix, row_major_only,
                                         bind<kWeight>};

}  // namespace glassine::kernel
