// In each round a rank swaps half of what it holds with a partner and merges the half that it keeps, so that
// no rank sends more than twice its tensors' size, whatever the number of servers.
#include <bit>
#include <numeric>

#include "base/fail.h"
#include "glassine/amp.h"
#include "glassine/autograd.h"
#include "glassine/communication.h"

namespace glassine::communication {
namespace {

std::string make_group(int first, int count, int stride) {
  std::vector<int> ranks(count);
  for (int i = 0; i < count; ++i) ranks[i] = first + i * stride;
  std::string name = fmt::format("adasum_{}_from_{}_by_{}", count, first, stride);
  create_group(name, ranks);
  return name;
}

int64_t elements_in(std::span<const Tensor> tensors) {
  return std::transform_reduce(tensors.begin(), tensors.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&Tensor::numel));
}

void unpack(const Tensor& packed, std::span<const Tensor> like, Tensors& results) {
  int64_t start = 0;
  for (const Tensor& model : like) {
    results.push_back(reshape(slice(packed, 0, start, start + model.numel()), model.shape()));
    start += model.numel();
  }
}

// All pieces travel as one message.
Tensors swap_with(int partner, const std::string& group, const Tensors& given, const Tensors& like) {
  send(concat(given), partner, 0, group);
  Tensors taken;
  unpack(receive({elements_in(like)}, like[0].dtype(), partner, 0, group), like, taken);
  return taken;
}

}  // namespace

AdaSum::AdaSum(int device_number) {
  const int rank = get_rank(), ranks = get_group_size();
  if (device_number < 1 || ranks % device_number != 0 ||
      !std::has_single_bit(static_cast<unsigned>(ranks / device_number))) {
    fail({"AdaSum", "device_number", std::to_string(device_number),
          fmt::format("a number that splits the {} ranks into a power of two of servers", ranks)});
  }
  const int server = rank / device_number, local = rank % device_number;
  server_ = make_group(server * device_number, device_number, 1);
  for (int servers = 2; servers <= ranks / device_number; servers *= 2)
    rounds_.push_back(make_group(server / servers * servers * device_number + local, servers, device_number));
}

Tensors AdaSum::merge_from(size_t round, const Tensors& pieces) const {
  if (round == rounds_.size()) return pieces;
  const std::string& group = rounds_[round];
  const int own = get_rank(group), partner = own ^ 1 << round;
  const bool is_lower = own < partner;
  Tensors kept, given;
  for (const Tensor& piece : pieces) {
    const int64_t half = piece.numel() / 2;
    (is_lower ? given : kept).push_back(slice(piece, 0, 0, half));
    (is_lower ? kept : given).push_back(slice(piece, 0, half, piece.numel()));
  }
  const Tensors taken = swap_with(partner, group, given, kept);
  const Tensors &a = is_lower ? kept : taken, &b = is_lower ? taken : kept;

  Tensors sums;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Tensor x = cast(a[i], DType::float64), y = cast(b[i], DType::float64);
    sums.insert(sums.end(), {sum(x * y), sum(x * x), sum(y * y)});
  }
  // Over the group they cover whole tensors.
  const Tensor whole =
      reshape(all_reduce(stack(sums), ReduceOp::sum, group), {std::ssize(pieces), 3}) + 1e-12;
  const Tensor weights = cast(1.0 - slice(whole, 1, 0, 1) / (slice(whole, 1, 1, 3) * 2.0), pieces[0].dtype());
  Tensors merged;
  for (int64_t i = 0; i < std::ssize(pieces); ++i) {
    const Tensor pair = select(weights, 0, i);
    merged.push_back(select(pair, 0, 0) * a[i] + select(pair, 0, 1) * b[i]);
  }

  merged = merge_from(round + 1, merged);
  const Tensors others = swap_with(partner, group, merged, given);
  for (size_t i = 0; i < merged.size(); ++i)
    merged[i] = is_lower ? concat({others[i], merged[i]}) : concat({merged[i], others[i]});
  return merged;
}

Tensors AdaSum::merge(const Tensors& changes) const {
  const NoGrad constant;
  const amp::Scope plain({});
  DType dtype = DType::float32;
  for (const Tensor& change : changes) {
    if (!is_floating(change.dtype()))
      fail({"AdaSum", "changes", std::string(name(change.dtype())), "floats", ErrorKind::type});
    if (change.dtype() == DType::float64) dtype = DType::float64;
  }
  // Local rank i merges run i. The last takes the rest.
  const int ranks = get_group_size(server_), own = get_rank(server_);
  const auto run = [&](int i) {
    const size_t each = changes.size() / ranks;
    return std::span(changes).subspan(i * each, i + 1 < ranks ? each : std::dynamic_extent);
  };
  Tensors pieces, merged;
  for (const Tensor& change : run(own)) pieces.push_back(cast(reshape(change, {change.numel()}), dtype));
  if (!pieces.empty()) pieces = merge_from(0, pieces);
  for (int i = 0; i < ranks; ++i) {
    if (run(i).empty()) continue;
    unpack(broadcast(i == own ? concat(pieces) : zeros({elements_in(run(i))}, dtype), i, server_), run(i),
           merged);
  }
  for (size_t i = 0; i < merged.size(); ++i) merged[i] = cast(merged[i], changes[i].dtype());
  return merged;
}

}  // namespace glassine::communication
