#include "runtime/ops/op.h"

#include "base/fail.h"
#include "base/limits.h"

namespace glassine {

void Call::reject_shape(size_t input, const std::string& wanted) const {
  fail({op.name, op.argument_name(input), "shape " + to_string(inputs[input].shape), wanted});
}

void Call::reject_dtype(size_t input, const std::string& wanted) const {
  fail({op.name, op.argument_name(input), std::string(name(inputs[input].dtype)), wanted, ErrorKind::type});
}

Dims Call::broadcast_shape() const {
  Dims shape = inputs[0].shape;
  for (size_t i = 1; i < inputs.size(); ++i) {
    std::optional<Dims> both = graph::broadcast_shapes(shape, inputs[i].shape);
    if (!both) reject_shape(i, "a shape that broadcasts with " + to_string(shape));
    shape = *std::move(both);
  }
  return shape;
}

DType Call::promoted_dtype(size_t first) const {
  const auto rank = [](const Spec& spec) {
    return 3 * kind_of(spec.dtype) + !spec.is_number + !spec.shape.empty();
  };
  const Spec* leader = &inputs[first];
  DType dtype = leader->dtype;
  for (size_t i = first + 1; i < inputs.size(); ++i) {
    if (rank(inputs[i]) > rank(*leader)) {
      leader = &inputs[i];
      dtype = leader->dtype;
    } else if (rank(inputs[i]) == rank(*leader)) {
      const std::optional<DType> both = promote(dtype, inputs[i].dtype);
      if (!both)
        reject_dtype(i, fmt::format("a dtype that can be combined with {}; cast one of them", name(dtype)));
      dtype = *both;
    }
  }
  const auto is_double = [](const Spec& spec) { return spec.dtype == DType::float64 && !spec.is_number; };
  if (is_complex(dtype) && std::ranges::any_of(inputs.subspan(first), is_double)) return DType::complex128;
  return leader->is_number ? default_for(dtype) : dtype;
}

Specs infer(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const DType dtype = call.inputs[i].dtype;
    if (is_complex(dtype) && call.op.takes == Takes::real)
      call.reject_dtype(i, "real numbers; take the real and imag parts");
    if (dtype == DType::qint4x2 && call.op.takes != Takes::anything)
      call.reject_dtype(i, "plain numbers; unpack_int4 gives them");
  }
  Specs results = call.op.infer(call);
  for (const Spec& result : results) {
    if (std::ssize(result.shape) > limit(Limit::axes)) {
      fail(ErrorKind::value, fmt::format("{}: the result would have {} axes, more than {}", call.op.name,
                                         result.shape.size(), describe_limit(Limit::axes)));
    }
    // An empty result takes no memory, but its strides must still fit. The product throws if they do not.
    if (std::ranges::find(result.shape, 0, &Dim::bits) == result.shape.end()) continue;
    Dim extent = item_size(result.dtype);
    for (const Dim size : result.shape) extent = size.is_symbolic() || size == 0 ? extent : extent * size;
  }
  return results;
}

Specs infer(const Op& op, Inputs inputs, const Attributes& attributes) {
  SmallVector<Spec, kMaxArguments> specs;
  for (const Tensor& input : inputs) {
    const TensorImpl& tensor = input.impl();
    Spec& spec = specs.emplace_back();
    spec.shape.append(tensor.layout.shape.begin(), tensor.layout.shape.end());
    spec.dtype = tensor.dtype;
    spec.is_number = tensor.is_number;
  }
  return infer({op, specs, attributes});
}

const std::vector<const Op*>& all_ops() {
  static const std::vector<const Op*> records = [] {
    using namespace ops;
    std::vector<const Op*> all;
    for (const Family family :
         {copy_family(),        creation_family(),       random_family(),        unary_family(),
          binary_family(),      comparison_family(),     reduction_family(),     view_family(),
          gather_family(),      matmul_family(),         softmax_family(),       loss_family(),
          optimizer_family(),   transcendental_family(), integer_family(),       complex_family(),
          activation_family(),  concat_family(),         scatter_family(),       scan_family(),
          convolution_family(), pooling_family(),        normalization_family(), attention_family(),
          finite_family(),      quantized_family(),      lstm_family()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return records;
}

}  // namespace glassine
