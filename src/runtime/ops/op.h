// The one record of an op. Eager mode, the tracer, the gradient engine, the tests and the docs all read it.
// FLOPs and bytes follow from its lowering.
#pragma once

#include <array>
#include <span>

#include "runtime/graph/builder.h"
#include "runtime/tensor/promotion.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine {

namespace autograd {
class Backward;
}

inline constexpr size_t kMaxArguments = 12;

using Inputs = std::span<const Tensor>;
using Results = SmallVector<Tensor, 2>;
using Specs = SmallVector<Spec, 2>;

struct Op;

// A call as its shape rule sees it.
struct Call {
  const Op& op;
  std::span<const Spec> inputs;
  const Attributes& attributes;

  int64_t attribute(size_t i) const { return attributes[i].value(); }

  [[noreturn]] void reject_shape(size_t input, const std::string& wanted) const;
  [[noreturn]] void reject_dtype(size_t input, const std::string& wanted) const;
  // The shape that all inputs broadcast to.
  Dims broadcast_shape() const;
  // The dtype that the inputs from `first` on promote to. Within a kind, a tensor with axes outranks one
  // without, which outranks a number.
  DType promoted_dtype(size_t first = 0) const;
};

// A call as its lowering sees it. Results are afterwards cast to the dtypes that the shape rule gave.
struct Lowering : Call {
  graph::Builder& builder;
  const graph::Values& values;
  const Specs& results;

  // An input in the dtype that the first result is computed in.
  graph::Value operand(size_t i) const { return cast(values[i], widened(results[0].dtype)); }
};

// The values that tests give an argument.
enum class Domain : uint8_t {
  real,
  positive,
  unit,  // Between -1 and 1.
  above_one,
  fraction,  // A number between 0 and 1.
  truth,
  index,  // 0, 1 or 2.
  count,  // An integer number, from 1.
};

struct Argument {
  std::string_view name;
  Domain domain = Domain::real;
};

// The precision that an op needs when a model runs in 16-bit floats.
enum class Precision : uint8_t { any, low, full };

// Bits of Op::saves.
constexpr uint32_t saved_input(size_t i) { return 1U << i; }
constexpr uint32_t saved_result(size_t i) { return 1U << (kMaxArguments + i); }
inline constexpr uint32_t kSavedResult = saved_result(0);

// The dtypes that an op takes, each including those before it.
enum class Takes : uint8_t {
  real,
  complex,
  anything,  // It only moves elements, so autocast leaves it alone too.
};

// The FLOPs of an op's matrix products, by which utilisation is reckoned.
struct Products {
  int64_t needed = 0;
  int64_t repeated = 0;  // Beyond those, in place of results that it did not keep.
};

struct Op {
  std::string_view name;
  mutable uint32_t site = 0;  // In profiles without shapes; filled in when it is first recorded.
  std::array<Argument, kMaxArguments> arguments;  // Its tensor inputs; a call may leave out the last ones.
  std::optional<ViewKind> view;                   // Set where the result shares the input's memory.

  Specs (*infer)(const Call&);
  graph::Values (*lower)(const Lowering&);

  // The gradient of the first result, written in ops, and the tensors that it reads; or why there is none.
  void (*gradient)(autograd::Backward&) = nullptr;
  uint32_t saves = 0;
  std::string_view no_gradient;

  Precision precision = Precision::any;
  Takes takes = Takes::real;
  bool is_elementwise = false;  // Over inputs that broadcast, so the order of the axes means nothing to it.
  bool checks_values = false;   // It can fail as it runs, so a trace notes the line that called it.
  bool communicates = false;    // It lowers to a routine that does.
  Products (*products)(const Call&, const Specs& results) = nullptr;
  // Calls for the tests, split by ';': each input's shape, then '|' and the attributes.
  std::string_view samples;

  // An op that takes any number of tensors names only the first.
  std::string_view argument_name(size_t i) const {
    return arguments[i < kMaxArguments && !arguments[i].name.empty() ? i : 0].name;
  }
};

// Applies the op's shape rule, and checks that the results can exist.
Specs infer(const Call& call);
Specs infer(const Op& op, Inputs inputs, const Attributes& attributes);

// Every op, family by family.
const std::vector<const Op*>& all_ops();

namespace ops {

inline Dim as_attribute(DType dtype) { return static_cast<int64_t>(dtype); }

// Each family lists its own records.
using Family = std::span<const Op* const>;
Family copy_family();
Family creation_family();
Family random_family();
Family unary_family();
Family binary_family();
Family comparison_family();
Family reduction_family();
Family view_family();
Family gather_family();
Family matmul_family();
Family softmax_family();
Family loss_family();
Family optimizer_family();
Family transcendental_family();
Family integer_family();
Family complex_family();
Family activation_family();
Family concat_family();
Family scatter_family();
Family scan_family();
Family convolution_family();
Family pooling_family();
Family normalization_family();
Family attention_family();
Family finite_family();
Family quantized_family();
Family lstm_family();

}  // namespace ops
}  // namespace glassine
