#include "runtime/ops/op.h"

#include "base/fail.h"

namespace glassine {

void Call::reject_shape(size_t input, const std::string& wanted) const {
  fail({op.name, op.arguments[input].name, "shape " + to_string(inputs[input].shape), wanted});
}

void Call::reject_dtype(size_t input, const std::string& wanted) const {
  fail({op.name, op.arguments[input].name, std::string(name(inputs[input].dtype)), wanted, ErrorKind::type});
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
  return leader->is_number ? default_for(dtype) : dtype;
}

Specs infer(const Call& call) {
  Specs results = call.op.infer(call);
  for (const Spec& result : results) {
    if (result.shape.size() > kMaxRank) {
      fail(ErrorKind::value, fmt::format("{}: the result would have {} axes, and {} is the most",
                                         call.op.name, result.shape.size(), kMaxRank));
    }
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
         {copy_family(), creation_family(), random_family(), unary_family(), binary_family(),
          comparison_family(), reduction_family(), view_family(), gather_family(), matmul_family(),
          softmax_family(), loss_family(), optimizer_family()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return records;
}

}  // namespace glassine
