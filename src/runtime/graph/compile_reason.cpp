#include "runtime/graph/compile_reason.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/ops/op.h"

namespace glassine::graph {
namespace {

using Item = Record::Item;
using Tag = Record::Tag;
using Items = std::span<const Item>;

bool is_call(const Item& item) { return item.tag == Tag::call; }
std::string_view op_name(const Item& call) { return call.op().name; }
std::string_view dtype_name(const Item& input) { return name(input.spec().dtype); }
std::string text_of(RecordWords sizes) { return to_string(dims_of(sizes)); }
std::string shape_of(const Item& input) { return text_of(input.sizes()); }
std::string strides_of(const Item& input) { return text_of(input.strides()); }

bool are_equal(const Item& a, const Item& b) {
  return a.tag == b.tag && a.small == b.small && a.large == b.large && std::ranges::equal(a.body, b.body);
}

// An input comes just before the first op that reads it.
const Item* next_call(Items items, size_t position) {
  const auto found = std::ranges::find_if(items.subspan(position), is_call);
  return found == items.subspan(position).end() ? nullptr : &*found;
}

std::string input_change(const Item& was, const Item& is) {
  if (dtype_name(was) != dtype_name(is))
    return fmt::format("changed dtype from {} to {}", dtype_name(was), dtype_name(is));
  if (shape_of(was) != shape_of(is))
    return fmt::format("changed shape from {} to {}", shape_of(was), shape_of(is));
  if (strides_of(was) != strides_of(is))
    return fmt::format("changed strides from {} to {}", strides_of(was), strides_of(is));
  return was.small != is.small ? "changed between a number and a tensor"
                               : "shares memory with other inputs than before";
}

}  // namespace

std::string describe_record(RecordWords words) {
  const std::vector<Item> items = Record::items_of(words);
  const int64_t calls = std::ranges::count_if(items, is_call);
  if (calls == 0) return "no ops";
  const std::string_view first = op_name(*next_call(items, 0));
  if (calls > 1) {
    return fmt::format("{} ops, from {} to {}", calls, first,
                       op_name(*std::find_if(items.rbegin(), items.rend(), is_call)));
  }
  std::string text(first);
  for (const Item& item : items) {
    if (item.tag == Tag::input)
      text += fmt::format("{} {} {}", &item == items.data() ? " of" : ",", dtype_name(item), shape_of(item));
  }
  return text;
}

std::string describe_change(RecordWords earlier, RecordWords words) {
  const std::vector<Item> before = Record::items_of(earlier), items = Record::items_of(words);
  const auto [was, is] = std::ranges::mismatch(before, items, are_equal);
  if (was == before.end() && is == items.end()) return {};
  const size_t position = is - items.begin();
  const Item *old_call = next_call(before, position), *call = next_call(items, position);
  const int64_t number = std::count_if(items.begin(), is, is_call) + 1;
  if (!old_call && !call) return "other results are kept than before";
  if (!call)
    return fmt::format("it ends after {} ops, where {} followed before", number - 1, op_name(*old_call));
  if (!old_call) return fmt::format("op {}, {}, follows where it ended before", number, op_name(*call));
  if (op_name(*old_call) != op_name(*call))
    return fmt::format("op {} is {} where it was {}", number, op_name(*call), op_name(*old_call));
  const std::string op = fmt::format("op {}, {},", number, op_name(*call));
  if (was->tag == Tag::input && is->tag == Tag::input)
    return fmt::format("an input of {} {}", op, input_change(*was, *is));
  const auto constants = [](const Item& item) { return text_of(item.attributes()); };
  if (is_call(*was) && is_call(*is) && constants(*was) != constants(*is))
    return fmt::format("{} changed its constant arguments from {} to {}", op, constants(*was),
                       constants(*is));
  return fmt::format("{} reads other tensors than before", op);
}

}  // namespace glassine::graph
