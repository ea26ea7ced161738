#include "runtime/kernel/score_kernels.h"

#include <array>
#include <bit>
#include <cmath>

#include "runtime/kernel/kernel_cache.h"

namespace glassine::kernel {
namespace {

// All three kernels take these, and read those that they need.
enum Operand : uint8_t {
  kScores,
  kGrads,
  kMask,
  kLead,
  kCounter,
  kShift,
  kPerRow,
  kDropout,
  kSeed,
  kOffset,
  kOperands
};

class ScoreBody {
 public:
  ScoreBody(DType dtype, ScoreKernels::Options options, Stride mask_stride)
      : dtype_(dtype), options_(options), strides_(kOperands, Stride::fixed) {
    mask_stride_ = mask_stride;
  }

  Function maxima() && { return finish({{StoreKind::max, use(kPerRow, Stride::zero), masked_score()}}); }

  Function powers() && {
    const int32_t power = shifted_power();
    return finish(
        {{StoreKind::sum, use(kPerRow, Stride::zero), power}, {StoreKind::assign, kScores, dropped(power)}});
  }

  Function gradients() && {
    const int32_t weight = shifted_power();
    const int32_t excess =
        real(Opcode::sub, dropped(load(kGrads, Stride::unit, dtype_)), load(kPerRow, Stride::zero, dtype_));
    return finish({{StoreKind::assign, kScores, dropped(weight)},
                   {StoreKind::assign, kGrads, real(Opcode::mul, weight, excess)}});
  }

 private:
  int32_t add(const Instruction& instruction) {
    body_.instructions.push_back(instruction);
    return static_cast<int32_t>(body_.instructions.size() - 1);
  }
  int32_t use(Operand operand, Stride stride) {
    strides_[operand] = stride;
    return operand;
  }
  int32_t load(Operand operand, Stride stride, DType dtype, Opcode opcode = Opcode::load) {
    return add({.opcode = opcode, .dtype = dtype, .immediate = use(operand, stride)});
  }
  int32_t constant(double value, DType dtype) {
    return add(
        {.opcode = Opcode::constant,
         .dtype = dtype,
         .immediate = is_floating(dtype) ? std::bit_cast<int64_t>(value) : static_cast<int64_t>(value)});
  }
  int32_t real(Opcode opcode, int32_t a, int32_t b = -1, int32_t c = -1) {
    return add({opcode, dtype_, a, b, c});
  }

  int32_t masked_score() {
    int32_t score = load(kScores, Stride::unit, dtype_);
    if (options_.has_mask) score = real(Opcode::add, score, load(kMask, mask_stride_, dtype_));
    if (!options_.is_causal) return score;
    const int32_t lead = load(kLead, Stride::unit, DType::int64, Opcode::position);
    const int32_t is_seen = add({Opcode::less_equal, DType::bool_, lead, constant(0, DType::int64)});
    return real(Opcode::select, is_seen, score, constant(-INFINITY, dtype_));
  }

  int32_t shifted_power() {
    const int32_t score = masked_score();
    return real(Opcode::exp, real(Opcode::sub, score, load(kShift, Stride::zero, dtype_)));
  }

  // As the op `rand` draws a float32.
  int32_t dropped(int32_t value) {
    if (!options_.has_dropout) return value;
    if (factor_ < 0) {
      constexpr DType kWord = DType::uint64, kFloat = DType::float32;
      const int32_t word =
          add({Opcode::philox, kWord, load(kCounter, Stride::unit, DType::int64, Opcode::position),
               load(kSeed, Stride::fixed, kWord), load(kOffset, Stride::fixed, kWord)});
      const int32_t top =
          add({Opcode::cast, DType::int32, add({Opcode::shift_right, kWord, word, constant(40, kWord)})});
      const int32_t draw =
          add({Opcode::mul, kFloat, add({Opcode::cast, kFloat, top}), constant(0x1p-24, kFloat)});
      const int32_t rate = load(kDropout, Stride::fixed, DType::float64);
      const int32_t is_kept =
          add({Opcode::less_equal, DType::bool_, add({Opcode::cast, kFloat, rate}), draw});
      const int32_t one = constant(1, dtype_);
      const int32_t gain = real(Opcode::div, one, real(Opcode::sub, one, real(Opcode::cast, rate)));
      factor_ = real(Opcode::select, is_kept, gain, constant(0, dtype_));
    }
    return real(Opcode::mul, value, factor_);
  }

  Function finish(std::vector<Store> stores) {
    body_.stores = std::move(stores);
    return get_function(
        body_,
        {.rank = 2, .first_reduced = body_.reduction() ? 1 : 2, .vector_axis = 1, .strides = strides_});
  }

  DType dtype_;
  ScoreKernels::Options options_;
  std::vector<Stride> strides_;
  Stride mask_stride_;
  Body body_;
  int32_t factor_ = -1;
};

}  // namespace

ScoreKernels::ScoreKernels(DType dtype, Options options, int64_t mask_column_stride, bool is_backward)
    : element_bytes_(item_size(dtype)), mask_column_stride_(mask_column_stride) {
  const ScoreBody body(dtype, options,
                       mask_column_stride == 1   ? Stride::unit
                       : mask_column_stride == 0 ? Stride::zero
                                                 : Stride::other);
  first_ = is_backward ? ScoreBody(body).gradients() : ScoreBody(body).maxima();
  if (!is_backward) second_ = ScoreBody(body).powers();
}

void ScoreKernels::run(Function function, const ScoreBlock& block, void* shifts, void* per_row,
                       void* grads) const {
  // A position's "address" is its first value. The lead is the key's position less the query's.
  const std::array<void*, kOperands> operands{block.scores,
                                              grads,
                                              block.mask,
                                              std::bit_cast<void*>(-block.first_row),
                                              std::bit_cast<void*>(block.first_counter),
                                              shifts,
                                              per_row,
                                              block.dropout,
                                              block.seed,
                                              block.offset};
  const int64_t element = element_bytes_, row = block.row_stride * element;
  const int64_t strides[kOperands][3] = {{row, element},
                                         {row, element},
                                         {block.mask_row_stride * element, mask_column_stride_ * element},
                                         {-1, 1},
                                         {block.counters_per_row, 1},
                                         {element},
                                         {element}};
  const std::array sizes{block.rows, block.columns};
  int64_t fault = 0;
  function(reinterpret_cast<std::byte* const*>(operands.data()), sizes.data(), strides[0], &fault);
}

}  // namespace glassine::kernel
