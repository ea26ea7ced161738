#include "runtime/distributed/routines.h"

#include <xxhash.h>

#include <cstring>
#include <numeric>

#include "base/fail.h"
#include "recorder/events.h"
#include "runtime/distributed/world.h"

namespace glassine::distributed {
namespace {

using communication::ReduceOp;
using kernel::Addresses;
using kernel::Arrays;

constexpr std::array<std::string_view, 11> kExchangeNames{
    "all_reduce", "reduce",     "reduce_scatter", "broadcast", "all_gather", "gather",
    "scatter",    "all_to_all", "barrier",        "send",      "receive"};
constexpr std::array<std::string_view, 4> kReduceOpNames{"sum", "prod", "max", "min"};

// MPI counts in ints, so larger tensors go in pieces.
constexpr int64_t kPieceBytes = int64_t{1} << 30;
// Below this, copying tensors into one message costs less than a call for each.
constexpr int64_t kLeastUnpackedBytes = int64_t{64} << 10;

uint64_t key_of(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }
int64_t bytes_in(const kernel::Array& array) { return product(array.layout.shape) * item_size(array.dtype); }

class Collective final : public kernel::Routine {
 public:
  Collective(Arrays operands, const Shape& attributes, Exchange exchange)
      : exchange_(exchange),
        group_(group_numbered(attributes[kGroup])),
        root_(static_cast<int>(attributes[kRoot])),
        op_(static_cast<ReduceOp>(attributes[kReduceOp])),
        is_gradient_(is_message() && operands.size() == 4) {
    const Arrays results = operands.last(is_message() ? 2 : operands.size() / 2);
    const Arrays inputs =
        exchange == Exchange::receive ? results.first(1) : operands.first(is_message() ? 1 : results.size());
    dtype_ = inputs[0].dtype;
    result_bytes_ = bytes_in(results[0]);
    for (const kernel::Array& input : inputs)
      bytes_.push_back(exchange == Exchange::barrier ? 0 : bytes_in(input));
    const Shape& shape = inputs[0].layout.shape;
    const Shape row(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
    for (size_t i = kRest; exchange == Exchange::all_to_all && i < attributes.size(); ++i) {
      (std::ssize(sent_) < group_.size() ? sent_ : received_)
          .push_back(static_cast<int>(attributes[i] * product(row) * item_size(dtype_)));
    }
    describe(inputs, row, attributes[kTag]);
  }

  void run(Addresses addresses) const override {
    const Line line;
    if (group_.is_destroyed)
      fail(ErrorKind::state,
           fmt::format("{}: group '{}' has been destroyed; create it again", name(), group_.name));
    const int64_t sequence = ++(is_message() ? group_.messages : group_.collectives);
    const Recorded recorded(*this, sequence);
    if (is_message()) return pass_message(line, addresses);
    if (group_.size() == 1) {
      for (size_t i = 0; i < bytes_.size(); ++i)
        std::memmove(addresses[bytes_.size() + i], addresses[i], bytes_[i]);
      return;
    }
    const std::string call = fmt::format("{}, collective {} of group '{}'", text_, sequence, group_.name);
    line.mailbox().agree(call, key_ + sequence, group_.ranks, sent_, received_);
    const Watchdog::Watch watch(line.watchdog(), call, group_.ranks);
    line.mailbox().check(transfer(line.mpi(), addresses), call);
  }

  void break_off(std::string_view cause) const override {
    if (group_.size() > 1 && communication::is_initialized()) Line().mailbox().break_off(text_, cause);
  }

  int threads() const override { return 1; }
  int64_t flops() const override { return 0; }

 private:
  // The span includes the wait for other ranks, by which the slowest is told.
  class Recorded {
   public:
    Recorded(const Collective& collective, int64_t sequence)
        : sequence_(recorder::argument(recorder::Key::sequence, sequence)) {
      if (!recorder::enabled(recorder::Feature::kernels)) return;
      site_ = collective.site();
      start_ = recorder::now();
      // All that a capture will show if this one never ends.
      recorder::record_span(site_, start_, start_,
                            std::array{sequence_, recorder::argument(recorder::Key::begins, 1)});
    }
    ~Recorded() {
      if (start_ == 0) return;
      const uint64_t op = recorder::whereabouts.op;
      const std::array arguments{sequence_, recorder::argument(recorder::Key::op, op)};
      recorder::record_span(site_, start_, recorder::now(), std::span(arguments).first(op != 0 ? 2 : 1));
    }
    Recorded(const Recorded&) = delete;
    Recorded& operator=(const Recorded&) = delete;

   private:
    recorder::Argument sequence_;
    recorder::SiteId site_{};
    uint64_t start_ = 0;
  };

  std::string_view name() const { return kExchangeNames[static_cast<size_t>(exchange_)]; }
  bool is_message() const { return exchange_ >= Exchange::send; }
  int64_t input_bytes() const { return std::reduce(bytes_.begin(), bytes_.end()); }

  recorder::SiteId site() const noexcept {
    if (site_ != recorder::SiteId::none) return site_;
    const bool is_same = exchange_ == Exchange::all_reduce || exchange_ >= Exchange::barrier;
    const int64_t size = item_size(dtype_);
    return site_ = recorder::collective_site(name(), group_.name, group_.size(), glassine::name(dtype_),
                                             input_bytes() / size,
                                             (is_same ? input_bytes() : result_bytes_) / size);
  }

  void describe(Arrays inputs, const Shape& row, int64_t tag) {
    std::string tensors = fmt::format("{} {}", glassine::name(dtype_), to_string(inputs[0].layout.shape));
    if (exchange_ == Exchange::all_to_all)
      tensors = fmt::format("{} rows of {}", glassine::name(dtype_), to_string(row));
    if (inputs.size() > 1)
      tensors += fmt::format(" and {} more, {} bytes in all", inputs.size() - 1, input_bytes());
    const int peer = group_.ranks[root_];
    if (is_message()) {
      text_ = fmt::format("{} of {}{} {} rank {} with tag {} in group '{}'", name(),
                          is_gradient_ ? "a gradient of " : "", tensors,
                          exchange_ == Exchange::send ? "to" : "from", peer, tag, group_.name);
      key_ = key_of(tensors);
      channel_ = key_of(group_.name) + tag;
      return;
    }
    text_ = name();
    if (exchange_ <= Exchange::reduce_scatter)
      text_ += fmt::format("({})", kReduceOpNames[static_cast<size_t>(op_)]);
    if (exchange_ != Exchange::barrier) text_ += " of " + tensors;
    if (exchange_ == Exchange::reduce || exchange_ == Exchange::gather)
      text_ += fmt::format(" to rank {}", peer);
    if (exchange_ == Exchange::broadcast || exchange_ == Exchange::scatter)
      text_ += fmt::format(" from rank {}", peer);
    std::string all = text_ + group_.name;
    for (const kernel::Array& input : inputs.subspan(1)) all += to_string(input.layout.shape);
    key_ = key_of(all);
  }

  void pass_message(const Line& line, Addresses addresses) const {
    const bool sends = exchange_ == Exchange::send;
    const Addresses results = addresses.last(2);
    const auto number_at = [](std::byte* address) -> int64_t& {
      return *reinterpret_cast<int64_t*>(address);
    };
    // Backward passes need not run in the order of the messages, so each gradient has a channel of its own.
    const uint64_t channel =
        channel_ + (is_gradient_ ? static_cast<uint64_t>(number_at(addresses[1])) << 32 : 0);
    const Mailbox::Message message{text_,
                                   channel,
                                   key_,
                                   group_.ranks[root_],
                                   {sends ? addresses[0] : results[0], static_cast<size_t>(bytes_[0])}};
    number_at(results[1]) = sends ? line.mailbox().send(message) : line.mailbox().receive(message);
    if (sends) std::memset(results[0], 0, result_bytes_);
  }

  // Calls `pass(offset, bytes)` until it fails.
  template <class Pass>
  static int in_pieces(int64_t bytes, const Pass& pass) {
    int code = 0;
    for (int64_t at = 0; at < bytes && code == 0; at += kPieceBytes)
      code = pass(at, static_cast<int>(std::min(kPieceBytes, bytes - at)));
    return code;
  }

  int count_in(int64_t bytes) const { return static_cast<int>(bytes / item_size(dtype_)); }

  int all_reduce(const MpiCalls& mpi, const std::byte* source, std::byte* target, int64_t bytes) const {
    return in_pieces(bytes, [&](int64_t at, int piece) {
      return mpi.all_reduce(group_.communicator, source + at, target + at, count_in(piece), dtype_, op_);
    });
  }

  int all_reduce_each(const MpiCalls& mpi, Addresses sources, Addresses targets) const {
    std::vector<std::byte> packed;
    const auto is_packed = [&](size_t i) { return bytes_.size() > 1 && bytes_[i] < kLeastUnpackedBytes; };
    for (size_t i = 0; i < bytes_.size(); ++i) {
      if (is_packed(i)) {
        packed.insert(packed.end(), sources[i], sources[i] + bytes_[i]);
      } else if (const int code = all_reduce(mpi, sources[i], targets[i], bytes_[i])) {
        return code;
      }
    }
    const int code = all_reduce(mpi, packed.data(), packed.data(), std::ssize(packed));
    const std::byte* next = packed.data();
    for (size_t i = 0; i < bytes_.size(); ++i) {
      if (is_packed(i)) std::copy_n(std::exchange(next, next + bytes_[i]), bytes_[i], targets[i]);
    }
    return code;
  }

  int transfer(const MpiCalls& mpi, Addresses addresses) const {
    const Handle group = group_.communicator;
    const std::byte* source = addresses[0];
    std::byte* target = addresses[1];
    const bool is_root = group_.own == root_;
    const auto input = static_cast<int>(bytes_[0]), result = static_cast<int>(result_bytes_);
    if (!is_root && (exchange_ == Exchange::reduce || exchange_ == Exchange::gather))
      std::memset(target, 0, result_bytes_);
    switch (exchange_) {
      case Exchange::all_reduce:
        return all_reduce_each(mpi, addresses.first(bytes_.size()), addresses.last(bytes_.size()));
      case Exchange::reduce:
        return in_pieces(bytes_[0], [&](int64_t at, int piece) {
          return mpi.reduce(group, source + at, is_root ? target + at : nullptr, count_in(piece), dtype_, op_,
                            root_);
        });
      case Exchange::reduce_scatter:
        return mpi.reduce_scatter(group, source, target, count_in(result), dtype_, op_);
      case Exchange::broadcast:
        if (is_root && source != target) std::memcpy(target, source, result_bytes_);
        return in_pieces(result_bytes_, [&](int64_t at, int piece) {
          return mpi.broadcast(group, target + at, piece, root_);
        });
      case Exchange::all_gather:
        return mpi.all_gather(group, source, target, input);
      case Exchange::gather:
        return mpi.gather(group, source, target, input, root_);
      case Exchange::scatter:
        return mpi.scatter(group, source, target, result, root_);
      case Exchange::all_to_all: {
        std::vector<int> sent_at(sent_.size()), received_at(sent_.size());
        std::exclusive_scan(sent_.begin(), sent_.end(), sent_at.begin(), 0);
        std::exclusive_scan(received_.begin(), received_.end(), received_at.begin(), 0);
        return mpi.all_to_all(group, source, sent_.data(), sent_at.data(), target, received_.data(),
                              received_at.data());
      }
      default:
        return 0;  // To have agreed on a barrier is to have passed it.
    }
  }

  Exchange exchange_;
  Group& group_;
  int root_;
  ReduceOp op_;
  bool is_gradient_;
  DType dtype_;
  std::vector<int64_t> bytes_;  // Of each input.
  int64_t result_bytes_;
  std::vector<int> sent_, received_;  // Bytes for each rank, where they may differ.
  std::string text_;
  uint64_t key_ = 0, channel_ = 0;
  mutable recorder::SiteId site_ = recorder::SiteId::none;
};

template <Exchange exchange>
constexpr kernel::RoutineKind kind_for(kernel::Communicates communicates = kernel::Communicates::in_order) {
  constexpr bool kIsInPlace = exchange == Exchange::all_reduce || exchange == Exchange::broadcast;
  constexpr bool kReadsNothing = exchange == Exchange::barrier || exchange == Exchange::receive;
  return {.type = kExchangeNames[static_cast<size_t>(exchange)],
          .engine = recorder::Engine::vector,
          .accepts = kReadsNothing ? kernel::any_strides : kernel::row_major_only,
          .bind = kernel::bind_as<Collective, exchange>,
          .overwrites = [](size_t result,
                           const Attributes&) { return kIsInPlace ? static_cast<int>(result) : -1; },
          .communicates = communicates};
}

}  // namespace

const kernel::RoutineKind& routine_for(Exchange exchange) {
  static constexpr auto kKinds = []<size_t... numbers>(std::index_sequence<numbers...>) {
    return std::array{kind_for<static_cast<Exchange>(numbers)>()...};
  }(std::make_index_sequence<kExchangeNames.size()>());
  return kKinds[static_cast<size_t>(exchange)];
}

constinit const kernel::RoutineKind kBucket = kind_for<Exchange::all_reduce>(kernel::Communicates::early);

}  // namespace glassine::distributed
