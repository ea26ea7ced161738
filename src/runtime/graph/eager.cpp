#include "runtime/graph/eager.h"

#include "runtime/graph/submission.h"

namespace glassine::graph {
namespace {

using Addresses = SmallVector<std::byte*, kMaxArguments + 4>;
using ValueIds = SmallVector<ValueId, kMaxArguments>;

Record& empty_record() {
  thread_local Record record;
  record.clear();
  return record;
}

// The first byte and the one past the last.
std::pair<const std::byte*, const std::byte*> extent(const TensorImpl& tensor) {
  int64_t low = 0, high = 1;
  for (size_t i = 0; i < tensor.layout.shape.size(); ++i) {
    const int64_t reach = tensor.layout.strides[i] * std::max<int64_t>(tensor.layout.shape[i] - 1, 0);
    (reach < 0 ? low : high) += reach;
  }
  return {tensor.data() + low * item_size(tensor.dtype), tensor.data() + high * item_size(tensor.dtype)};
}

// By address, because two storages can wrap the same outside memory.
bool may_overlap(const TensorImpl& a, const TensorImpl& b) {
  const auto [a_first, a_end] = extent(a);
  const auto [b_first, b_end] = extent(b);
  return std::less()(a_first, b_end) && std::less()(b_first, a_end);
}

}  // namespace

Results run_now(const Op& op, Inputs inputs, const Attributes& attributes) {
  for (const Tensor& input : inputs) input.impl().storage->complete_writer();
  Submission submission(stream::current, op.communicates, memory::Role::op_result, op.name);
  for (const Tensor& input : inputs) submission.read(input.impl().storage);
  Record& record = empty_record();
  Addresses addresses;
  ValueIds values;
  for (const Tensor& input : inputs) {
    const TensorImpl& tensor = input.impl();
    values.push_back(record.add_input(tensor.dtype, tensor.is_number, tensor.layout, 0));
    addresses.push_back(tensor.data());
  }
  record.add_call(op, values, attributes, 0);
  record.add_last_results();

  const SharedRunnable& runnable = runnable_for(record, {.queue = submission.choose_queue()});
  Results results;
  for (const Executable::Result& result : runnable->executable.results()) {
    Ref<Storage> storage = submission.make_result(result);
    addresses.push_back(storage->data());
    results.push_back(Tensor(Ref<TensorImpl>::make(std::move(storage), result.layout, result.dtype)));
  }
  submission.run(runnable, addresses, {});
  return results;
}

void run_now_in_place(const Op& op, Inputs inputs, const Attributes& attributes,
                      std::span<const int> destinations) {
  for (const Tensor& input : inputs) input.impl().storage->complete_writer();
  for (const int destination : destinations) inputs[destination].impl().storage->complete_users();
  Submission submission(stream::current, op.communicates, memory::Role::op_result, op.name);
  for (const Tensor& input : inputs) submission.read(input.impl().storage);
  for (const int destination : destinations) submission.write(inputs[destination].impl().storage);
  Record& record = empty_record();
  Addresses addresses;
  ValueIds values;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const TensorImpl& tensor = inputs[i].impl();
    const auto overlapped =
        std::ranges::find_if(destinations, [&](int d) { return may_overlap(tensor, inputs[d].impl()); });
    const int alias_class = overlapped == destinations.end() ? i : *overlapped;
    values.push_back(record.add_input(tensor.dtype, tensor.is_number, tensor.layout, alias_class));
    addresses.push_back(tensor.data());
  }
  ValueId result = record.add_call(op, values, attributes, destinations.size());
  for (const int destination : destinations) record.add_write_back(values[destination], result++);
  submission.run(runnable_for(record, {.queue = submission.choose_queue()}), addresses, {});
}

}  // namespace glassine::graph
