// The op records, for the tests and the docs' table. Not part of the API.
#include "bindings/bindings.h"
#include "runtime/ops/dispatch.h"

namespace glassine::python {
namespace {

nb::dict as_dict(const Op& op) {
  constexpr const char* kDomains[] = {"real",     "positive", "unit",  "above_one",
                                      "fraction", "truth",    "index", "count"};
  constexpr const char* kPrecisions[] = {"any", "low", "full"};
  nb::dict arguments;
  for (const auto& argument : op.arguments) {
    if (!argument.name.empty())
      arguments[nb::cast(argument.name)] = kDomains[static_cast<size_t>(argument.domain)];
  }
  nb::dict record;
  record["name"] = op.name;
  record["arguments"] = arguments;
  record["is_view"] = op.view.has_value();
  record["has_gradient"] = op.gradient != nullptr;
  record["no_gradient"] = op.no_gradient;
  record["precision"] = kPrecisions[static_cast<size_t>(op.precision)];
  record["samples"] = op.samples;
  return record;
}

}  // namespace

void bind_op_records(nb::module_& module) {
  module.def(
      "_op_records",
      [] {
        nb::list records;
        for (const Op* op : all_ops()) records.append(as_dict(*op));
        return records;
      },
      nb::sig("def _op_records() -> list[dict[str, Any]]"));
  // Attributes are not checked: the public functions do that.
  module.def(
      "_call_op",
      [](std::string_view name, const Tensors& inputs, const Shape& attributes) {
        const auto op = std::ranges::find(all_ops(), name, &Op::name);
        if (op == all_ops().end()) fail({"_call_op", "name", std::string(name), "the name of an op"});
        const Results results = ops::call_all(**op, inputs, to_dims(attributes));
        return Tensors(results.begin(), results.end());
      },
      "name"_a, "inputs"_a, "attributes"_a);
}

}  // namespace glassine::python
