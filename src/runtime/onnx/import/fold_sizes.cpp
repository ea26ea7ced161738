// The arithmetic that exporters do on shapes.
#include "runtime/onnx/import/operator.h"

namespace glassine::onnx {
namespace {

constexpr int64_t kMostSizes = 64;

// Nothing leaves the case, and its error, to the kernels.
std::optional<int64_t> arithmetic(std::string_view op, int64_t a, int64_t b) {
  int64_t result = 0;
  if (op == "Add" && !__builtin_add_overflow(a, b, &result)) return result;
  if (op == "Sub" && !__builtin_sub_overflow(a, b, &result)) return result;
  if (op == "Mul" && !__builtin_mul_overflow(a, b, &result)) return result;
  if (op == "Div" && b > 0) return a / b;
  if (op == "Mod" && a >= 0 && b > 0) return a % b;
  if (op == "Min") return std::min(a, b);
  if (op == "Max") return std::max(a, b);
  if (op == "Equal") return a == b;
  return std::nullopt;
}

Tensor shaped(const Ints& values, bool is_list, DType dtype = DType::int64) {
  const Shape shape = is_list ? Shape{std::ssize(values)} : Shape{};
  if (dtype == DType::int64) return Tensor::from_vector(values, shape);
  const std::vector<uint8_t> flags(values.begin(), values.end());
  return Tensor::from_bytes(std::as_bytes(std::span(flags)), dtype, shape);
}

Tensor elementwise(const Invocation& call, const std::vector<Ints>& lists) {
  const std::string& op = call.node.op;
  if (lists.size() != (op == "Where" ? 3U : 2U) || call[lists.size() - 1].dtype() != DType::int64) return {};
  const size_t count = std::ranges::max(lists, {}, &Ints::size).size();
  if (std::ranges::any_of(lists, [&](const Ints& list) { return list.size() != count && list.size() != 1; }))
    return {};
  Ints results;
  for (size_t i = 0; i < count; ++i) {
    const auto at = [&](size_t input) { return lists[input][i % lists[input].size()]; };
    const std::optional<int64_t> result =
        op == "Where" ? at(at(0) != 0 ? 1 : 2) : arithmetic(op, at(0), at(1));
    if (!result) return {};
    results.push_back(*result);
  }
  if (results.empty()) return {};
  const bool is_list =
      std::ranges::any_of(call.inputs, [](const Tensor& input) { return input.ndim() == 1; });
  return shaped(results, is_list, op == "Equal" ? DType::bool_ : DType::int64);
}

Tensor gathered(const Invocation& call, const Ints& source, const Ints& indices) {
  Ints results;
  for (const int64_t index : indices) {
    if (index < -std::ssize(source) || index >= std::ssize(source)) return {};
    results.push_back(source[index < 0 ? index + std::ssize(source) : index]);
  }
  return shaped(results, call[1].ndim() == 1);
}

}  // namespace

bool is_like_sizes(const Tensor& tensor) {
  return (tensor.dtype() == DType::int64 || tensor.dtype() == DType::bool_) && tensor.numel() <= kMostSizes;
}

Tensor fold_sizes(const Invocation& call) {
  const std::string& op = call.node.op;
  if (call.inputs.empty()) return {};
  std::vector<Ints> lists;
  for (const Tensor& input : call.inputs) {
    if (!input.defined()) return {};
    lists.push_back(known_values<int64_t>(input));
  }
  // Lists of padding are reordered as matrices, and a reshape of their transpose would copy.
  if (op == "Transpose" && call[0].ndim() == 2 && call[0].dtype() == DType::int64 &&
      call.list("perm", {1, 0}) == Shape{1, 0}) {
    return Tensor::from_vector(known_values<int64_t>(swapaxes(call[0], 0, 1)),
                               {call[0].dim(1), call[0].dim(0)});
  }
  if (std::ranges::any_of(call.inputs, [](const Tensor& input) { return input.ndim() > 1; })) return {};
  const bool is_along_list = call[0].ndim() == 1 && call[0].dtype() == DType::int64;
  if (op == "Gather" && is_along_list && lists.size() == 2 && call.axis_or(0) == 0)
    return gathered(call, lists[0], lists[1]);
  if (op == "Concat" && is_along_list && call.axis_or(0) == 0) {
    Ints joined;
    for (const Ints& list : lists) joined.insert(joined.end(), list.begin(), list.end());
    return shaped(joined, true);
  }
  if (op == "ConstantOfShape" && lists[0].size() == 1 && lists[0][0] >= 0 && lists[0][0] <= kMostSizes) {
    const auto* value = call.find<Tensor>("value");
    if (!value || value->dtype() != DType::int64 || value->numel() != 1) return {};
    return shaped(Ints(lists[0][0], known_values<int64_t>(*value)[0]), true);
  }
  return elementwise(call, lists);
}

}  // namespace glassine::onnx
