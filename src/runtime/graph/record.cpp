#include "runtime/graph/record.h"

#include <bit>

#include "runtime/graph/builder.h"
#include "runtime/ops/op.h"

namespace glassine::graph {
namespace {

// Every value of a record, as a shape rule and as a lowering see it.
struct Lowered {
  Spec spec;
  Value value;
};

void lower_call(Builder& builder, const Graph& graph, const Op& op, std::span<const int64_t> inputs,
                const Attributes& attributes, std::vector<Lowered>& values) {
  std::vector<Spec> specs;
  Values arguments;
  for (const int64_t id : inputs) {
    specs.push_back(values[id].spec);
    arguments.push_back(values[id].value);
  }
  const Call call{op, specs, attributes};
  const Specs results = infer(call);
  const auto first_node = static_cast<NodeId>(graph.nodes.size());
  const auto is_fresh = [&](Value value) {
    const NodeId root = graph.root_of(value.id);
    return root >= first_node && graph.nodes[root].computes();
  };
  builder.set_label(op.name);
  builder.set_call(static_cast<ValueId>(values.size()));
  const Values lowered = op.lower({call, builder, arguments, results});
  for (size_t i = 0; i < results.size(); ++i) {
    Value value = cast(lowered[i], results[i].dtype);
    // Only a view may share its elements with another value.
    if (!op.view && (!is_fresh(value) || value.shape() != results[i].shape))
      value = expand(value, results[i].shape);
    values.push_back({results[i], value});
  }
}

}  // namespace

ValueId Record::add_call(const Op& op, std::span<const ValueId> inputs, const Attributes& attributes,
                         size_t results) {
  int64_t* word = extend(2 + inputs.size() + attributes.size());
  *word++ = header(Tag::call, inputs.size(), attributes.size());
  *word++ = std::bit_cast<int64_t>(&op);
  communicates_ |= op.communicates;
  for (const ValueId input : inputs) *word++ = input;
  for (const Dim attribute : attributes) *word++ = attribute.bits();
  return std::exchange(values_, values_ + static_cast<ValueId>(results));
}

void Record::add_write_back(ValueId input, ValueId value) {
  int64_t* word = extend(2);
  word[0] = header(Tag::write_back, 0, input);
  word[1] = value;
}

Spec Record::Item::spec() const {
  return {.shape = dims_of(sizes()), .dtype = static_cast<DType>(small >> 1), .is_number = (small & 1) != 0};
}

const Op& Record::Item::op() const { return *std::bit_cast<const Op*>(body[0]); }

std::vector<Record::Item> Record::items_of(RecordWords words) {
  std::vector<Item> items;
  while (!words.empty()) {
    const auto head = static_cast<size_t>(words[0]);
    Item item{static_cast<Tag>(head & 0xFF), head >> 8 & 0xFFFFFF, head >> 32};
    const size_t size = item.tag == Tag::input  ? 1 + 2 * item.large
                        : item.tag == Tag::call ? 1 + item.small + item.large
                                                : static_cast<size_t>(item.tag == Tag::write_back);
    item.body = words.subspan(1, size);
    words = words.subspan(1 + size);
    items.push_back(item);
  }
  return items;
}

Graph Record::lower() const {
  Graph graph;
  Builder builder(graph);
  std::vector<Lowered> values;
  size_t last_results = 0;
  for (const Item& item : items_of(words())) {
    const auto& [tag, small, large, body] = item;
    switch (tag) {
      case Tag::input: {
        const Spec spec = item.spec();
        const Value value =
            builder.add({NodeKind::input, spec.dtype, spec.shape, {}, std::ssize(graph.inputs)});
        graph.inputs.push_back({value.id,
                                {.shape = spec.shape, .strides = dims_of(item.strides())},
                                static_cast<int32_t>(body[0])});
        const int64_t fixed = (body[0] >> 32) - 1;
        values.push_back(
            {spec, fixed < 0 ? value : builder.constant(static_cast<double>(fixed), spec.dtype)});
        break;
      }
      case Tag::call:
        last_results = values.size();
        lower_call(builder, graph, item.op(), item.arguments(), dims_of(item.attributes()), values);
        break;
      case Tag::phase:
        builder.begin_stretch();
        break;
      case Tag::output:
        graph.outputs.push_back(values[large].value.id);
        break;
      case Tag::last_results:
        for (size_t i = last_results; i < values.size(); ++i) graph.outputs.push_back(values[i].value.id);
        break;
      case Tag::step_mark:
        graph.marks.push_back(
            {static_cast<NodeId>(graph.nodes.size()), static_cast<recorder::StepSource>(small)});
        break;
      case Tag::write_back: {
        const Lowered& input = values[large];
        const auto number = static_cast<int32_t>(builder.node(input.value).immediate);
        graph.write_backs.push_back({number, values[body[0]].value.id});
        break;
      }
    }
  }
  return graph;
}

}  // namespace glassine::graph
