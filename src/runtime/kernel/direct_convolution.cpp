// Convolutions as contractions that read the image's windows where they lie, and the weight as it is stored.
//
// Near an edge, fewer taps fall on the image. So the result is cut into pieces whose positions share their
// taps; and where those would be too small, the image is copied with its padding instead.
#include <cstring>
#include <numeric>

#include "runtime/kernel/convolution_geometry.h"
#include "runtime/kernel/product/blocked_product.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

constexpr int64_t kChannelsInLine = kLineBytes / sizeof(float);

struct Progression {
  int64_t first, count, step;
  int64_t last() const { return first + (count - 1) * step; }
};

// Along one axis: places of the result that use the same taps, and the places that those read.
struct Stretch {
  Progression places, taps;
  int64_t first_read, read_per_place, read_per_tap;

  int64_t least_read() const { return first_read + std::min<int64_t>(0, (taps.count - 1) * read_per_tap); }
  int64_t most_read() const {
    return least_read() + (places.count - 1) * read_per_place + (taps.count - 1) * std::abs(read_per_tap);
  }
};

// Keeps the taps that fall on an image of that size, at the stretch's first place.
void keep_taps_within(Stretch& s, int64_t size) {
  const auto is_inside = [&](int64_t tap) {
    const int64_t read = s.first_read + tap * s.read_per_tap;
    return read >= 0 && read < size;
  };
  for (; s.taps.count > 0 && !is_inside(0); --s.taps.count) {
    s.taps.first += s.taps.step;
    s.first_read += s.read_per_tap;
  }
  while (s.taps.count > 0 && !is_inside(s.taps.count - 1)) --s.taps.count;
}

// As if the image had no edges. A transposed convolution has one for each remainder by the stride.
std::vector<Stretch> whole_stretches(const Geometry& g, size_t axis) {
  const int64_t stride = g.strides[axis], dilation = g.gaps[axis] + 1, before = g.before[axis];
  const int64_t taps = g.shapes[kWeight][axis + 2];
  if (g.unknown != kSource)
    return {{{0, g.shapes[kDestination][axis + 1], 1}, {0, taps, 1}, -before, stride, dilation}};
  const int64_t size = g.shapes[kSource][axis + 1], tap_step = stride / std::gcd(stride, dilation);
  std::vector<Stretch> stretches;
  for (int64_t place = 0; place < std::min(stride, size); ++place) {
    int64_t tap = 0;
    while (tap < taps && (place + before - tap * dilation) % stride != 0) ++tap;
    stretches.push_back({{place, divide_up(size - place, stride), stride},
                         {tap, divide_up(taps - tap, tap_step), tap_step},
                         (place + before - tap * dilation) / stride,
                         1,
                         -tap_step * dilation / stride});
  }
  return stretches;
}

std::vector<Stretch> cut_at_edges(const std::vector<Stretch>& wholes, int64_t size) {
  std::vector<Stretch> stretches;
  for (const Stretch& whole : wholes) {
    for (int64_t i = 0; i < whole.places.count; ++i) {
      Stretch own = whole;
      own.places = {whole.places.first + i * whole.places.step, 1, whole.places.step};
      own.first_read += i * whole.read_per_place;
      keep_taps_within(own, size);
      if (i > 0 && own.taps.first == stretches.back().taps.first &&
          own.taps.count == stretches.back().taps.count) {
        ++stretches.back().places.count;
      } else {
        stretches.push_back(own);
      }
    }
  }
  return stretches;
}

using Cuts = std::vector<std::vector<Stretch>>;  // For each axis.

// The image that the windows slide over, or its copy with zeros around it.
class WindowedImage {
 public:
  explicit WindowedImage(const Shape& shape) : shape_(shape), layout_(Layout::row_major(shape)) {}

  // With room for all that the stretches read.
  void pad_for(const Cuts& cuts) {
    before_ = Shape(shape_.size(), 0);
    Shape padded = shape_;
    for (size_t axis = 1; axis <= cuts.size(); ++axis) {
      for (const Stretch& stretch : cuts[axis - 1]) {
        if (stretch.taps.count == 0) continue;
        before_[axis] = std::max(before_[axis], -stretch.least_read());
        padded[axis] = std::max(padded[axis], stretch.most_read() + 1);
      }
      padded[axis] += before_[axis];
    }
    is_copied_ = padded != shape_;
    if (is_copied_ && padded.back() >= 4 * kChannelsInLine)
      padded.back() = spaced(padded.back(), sizeof(float));
    layout_ = Layout::row_major(padded);
    for (size_t axis = 0; axis < padded.size(); ++axis)
      layout_.offset += before_[axis] * layout_.strides[axis];
    const int64_t lines = product(padded) / line_length();
    lines_ = {lines, 1, static_cast<int>(std::min<int64_t>(lines, threads_for(product(padded), 1 << 14)))};
  }

  const Layout& layout() const { return layout_; }

  // The start of the array that layout() describes.
  const float* prepare(const std::byte* image, memory::Block& copy) const {
    const auto* from = reinterpret_cast<const float*>(image);
    if (!is_copied_) return from;
    copy = memory::Block(product(layout_.shape) * sizeof(float));
    auto* const to = reinterpret_cast<float*>(copy.data());
    parallel_for(lines_.parts, [&](int thread) {
      const Range own = lines_.part(thread);
      for (int64_t line = own.first; line < own.end(); ++line)
        copy_line(from, line, to + line * line_length());
    });
    return to;
  }

 private:
  // A line runs along the last axis of positions.
  size_t line_axis() const { return shape_.size() - 2; }
  int64_t line_length() const { return layout_.strides[line_axis() - 1]; }

  void copy_line(const float* from, int64_t line, float* to) const {
    const int64_t channels = shape_.back(), points = shape_[line_axis()], step = layout_.shape.back();
    int64_t stride = points * channels;
    for (size_t axis = line_axis(); axis-- > 0; stride *= shape_[axis], line /= layout_.shape[axis]) {
      const int64_t place = line % layout_.shape[axis] - before_[axis];
      if (place < 0 || place >= shape_[axis]) return void(std::fill_n(to, line_length(), 0));
      from += place * stride;
    }
    float* const first = to + before_[line_axis()] * step;
    std::fill(to, first, 0);
    if (step == channels) std::copy_n(from, points * channels, first);
    for (int64_t i = 0; i < points && step != channels; ++i)
      std::copy_n(from + i * channels, channels, first + i * step);
    std::fill(first + points * step, to + line_length(), 0);
  }

  Shape shape_, before_;
  Layout layout_;
  bool is_copied_ = false;
  Split lines_;
};

class DirectConvolution final : public Routine {
 public:
  explicit DirectConvolution(const Geometry& geometry)
      : g_(geometry), read_(g_.unknown == kSource ? kDestination : kSource), image_(g_.shapes[read_]) {
    Cuts wholes, cuts;
    for (size_t axis = 0; axis < g_.strides.size(); ++axis) {
      wholes.push_back(whole_stretches(g_, axis));
      cuts.push_back(cut_at_edges(wholes.back(), g_.shapes[read_][axis + 1]));
    }
    // In multiply-adds of vectors, of which copying an element takes about one.
    const auto copying = static_cast<double>(product(g_.shapes[read_]));
    if (g_.unknown == kWeight || cost_of(wholes) + copying < cost_of(cuts)) image_.pad_for(cuts = wholes);
    std::vector<Stretch> chosen;
    add_pieces(cuts, chosen);
  }

  void run(Addresses addresses) const override {
    const auto array = [&](Role role) { return reinterpret_cast<float*>(addresses[g_.places[role]]); };
    memory::Block copy;
    const float* const image = image_.prepare(addresses[g_.places[read_]], copy);
    const float* const other = array(g_.unknown == kWeight ? kDestination : kWeight);
    const float* const bias = g_.has_bias ? reinterpret_cast<const float*>(addresses[2]) : nullptr;
    float* const result = array(g_.unknown);
    if (has_gaps_) fill_with(bias, result);
    for (const Piece& piece : pieces_)
      piece.product.run({image + piece.image, other + piece.other, result + piece.result, bias});
  }
  int threads() const override { return threads_; }
  int64_t flops() const override { return g_.flops(); }

 private:
  struct Piece {
    BlockedProduct<float> product;
    int64_t image, other, result;  // Its offsets in them.
  };

  // Each piece packs the weight anew, which takes as long as some rows do.
  double cost_of(const Cuts& cuts) const {
    constexpr double kRowsForPacking = 16, kCostOfPiece = 4000;
    double rows = static_cast<double>(g_.shapes[kSource][0]), pieces = 1;
    for (const std::vector<Stretch>& stretches : cuts) {
      int64_t own_rows = 0;
      for (const Stretch& stretch : stretches) own_rows += stretch.places.count * stretch.taps.count;
      rows *= static_cast<double>(own_rows);
      pieces *= static_cast<double>(stretches.size());
    }
    const int64_t per_tap =
        g_.shapes[read_].back() * divide_up(g_.shapes[g_.unknown].back(), kChannelsInLine);
    const auto packing = kRowsForPacking * static_cast<double>(g_.taps() * per_tap);
    return rows * static_cast<double>(per_tap) + (packing + kCostOfPiece) * pieces;
  }

  void add_pieces(const Cuts& cuts, std::vector<Stretch>& chosen) {
    if (chosen.size() == cuts.size()) return add_piece(chosen);
    for (const Stretch& stretch : cuts[chosen.size()]) {
      has_gaps_ |= stretch.taps.count == 0;
      if (stretch.taps.count == 0) continue;
      chosen.push_back(stretch);
      add_pieces(cuts, chosen);
      chosen.pop_back();
    }
  }

  void add_piece(const std::vector<Stretch>& stretches) {
    const Layout& image = image_.layout();
    const Layout weight = Layout::row_major(g_.shapes[kWeight]);
    const Layout other = Layout::row_major(g_.shapes[read_ == kSource ? kDestination : kSource]);
    const size_t read_axis = read_ == kSource ? 1 : 0;  // Of the weight.
    const int64_t channels = weight.shape[read_axis];

    // A sum takes a cache line's channels at each tap, and then the next line's.
    const bool goes_by_lines = g_.unknown != kWeight && channels % kChannelsInLine == 0 &&
                               weight.strides[1] * kChannelsInLine <= kMostBlockDepth;
    const int64_t inner = goes_by_lines ? kChannelsInLine : 1;
    IndexMap image_points(image.shape[0], image.strides[0]), other_points(other.shape[0], other.strides[0]);
    IndexMap image_window(channels / inner, inner),
        weight_window(channels / inner, inner * weight.strides[read_axis]);
    int64_t in_image = image.offset, in_weight = 0, in_other = 0;
    for (size_t axis = 0; axis < stretches.size(); ++axis) {
      const Stretch& s = stretches[axis];
      image_points.add(s.places.count, s.read_per_place * image.strides[axis + 1]);
      other_points.add(s.places.count, s.places.step * other.strides[axis + 1]);
      image_window.add(s.taps.count, s.read_per_tap * image.strides[axis + 1]);
      weight_window.add(s.taps.count, s.taps.step * weight.strides[axis + 2]);
      in_image += s.first_read * image.strides[axis + 1];
      in_weight += s.taps.first * weight.strides[axis + 2];
      in_other += s.places.first * other.strides[axis + 1];
    }
    image_window.add(inner, 1);
    weight_window.add(inner, weight.strides[read_axis]);
    const IndexMap other_channels(other.shape.back(), 1);
    const IndexMap weight_channels(other.shape.back(), weight.strides[1 - read_axis]);

    const bool gives_weight = g_.unknown == kWeight;
    const Contraction contraction =
        gives_weight ? Contraction{image_window,   image_points,  other_points,
                                   other_channels, weight_window, weight_channels}
                     : Contraction{image_points, image_window,   weight_window, weight_channels,
                                   other_points, other_channels, g_.has_bias};
    pieces_.push_back({{contraction, threads_worth(contraction)},
                       in_image,
                       gives_weight ? in_other : in_weight,
                       gives_weight ? in_weight : in_other});
    threads_ = std::max(threads_, pieces_.back().product.threads());
  }

  // For the places that no tap reaches.
  void fill_with(const float* bias, float* result) const {
    const int64_t channels = g_.shapes[g_.unknown].back();
    const Split points{product(g_.shapes[g_.unknown]) / channels, 1, threads_};
    parallel_for(threads_, [&](int thread) {
      const Range own = points.part(thread);
      if (!bias) std::fill_n(result + own.first * channels, own.count * channels, 0);
      for (int64_t i = own.first; bias && i < own.end(); ++i)
        std::copy_n(bias, channels, result + i * channels);
    });
  }

  Geometry g_;
  Role read_;  // The one that has the windows.
  WindowedImage image_;
  std::vector<Piece> pieces_;
  bool has_gaps_ = false;
  int threads_ = 1;
};

// A copy with it would dwarf the arrays themselves.
bool has_vast_padding(const Geometry& g) {
  constexpr double kMostGrowth = 8, kHarmless = 1 << 16;
  const Shape &source = g.shapes[kSource], &destination = g.shapes[kDestination];
  double padded = static_cast<double>(source[0]) * static_cast<double>(source.back());
  for (size_t axis = 0; axis < g.strides.size(); ++axis)
    padded *= static_cast<double>(source[axis + 1] + g.before[axis] + g.after[axis]);
  return padded > kHarmless + kMostGrowth * static_cast<double>(product(source) + product(destination));
}

}  // namespace

std::unique_ptr<const Routine> bind_direct_convolution(const Geometry& g) {
  if (g.dtype != DType::float32 || g.groups != 1 || g.taps() > kMostBlockDepth ||
      product(g.shapes[kSource]) == 0 || has_vast_padding(g))
    return nullptr;
  return std::make_unique<DirectConvolution>(g);
}

}  // namespace glassine::kernel
