#include "runtime/onnx/model.h"

#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"

namespace glassine::onnx {
namespace {

// In the order of DType. Complex numbers have codes, but no operator computes with them.
constexpr std::array<int64_t, 13> kTypeCodes{9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};

}  // namespace

std::optional<int64_t> type_code(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kTypeCodes.size() ? std::optional(kTypeCodes[index]) : std::nullopt;
}

DType dtype_of_code(int64_t code) {
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (found != kTypeCodes.end()) return static_cast<DType>(found - kTypeCodes.begin());
  fail(ErrorKind::type,
       fmt::format("it uses ONNX's element type {}{}, and Glassine reads only bools, integers "
                   "of 8 to 64 bits and floats of 16 to 64",
                   code, code == 8 ? " (strings)" : ""));
}

std::string to_string(const std::vector<Size>& sizes) {
  std::string text;
  for (const Size& size : sizes) {
    if (!text.empty()) text += ", ";
    text += !size.is_dynamic() ? std::to_string(size.value) : size.name.empty() ? "?" : printable(size.name);
  }
  return "[" + text + "]";
}

double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

Port port_like(std::string name, const Tensor& example) {
  return {std::move(name), example.dtype(), {example.shape().begin(), example.shape().end()}};
}

}  // namespace glassine::onnx
