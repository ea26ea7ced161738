#include "runtime/graph/generalise.h"

#include <xxhash.h>

#include <map>

#include "base/fail.h"

namespace glassine::graph {
namespace {

using Item = Record::Item;
using Tag = Record::Tag;

// The words of an item that may differ between the records of one structure. They come last in it.
RecordWords free_words(const Item& item) {
  return item.tag == Tag::input  ? item.body.last(2 * item.large)
         : item.tag == Tag::call ? item.attributes()
                                 : RecordWords();
}

bool is_row_major(RecordWords words, size_t first, size_t rank) {
  const auto sizes = words.begin() + static_cast<int64_t>(first),
             strides = sizes + static_cast<int64_t>(rank);
  return Layout{{sizes, strides}, {strides, strides + static_cast<int64_t>(rank)}}.is_row_major();
}

// Numbers the symbols.
class Symbols {
 public:
  explicit Symbols(std::span<const RecordWords> samples) : samples_(samples), values_(samples.size()) {}

  // For the word at that position; -1 where it stays a number. Words that have varied alike share one, unless
  // they are foreseen to vary: a few samples then say too little.
  int32_t choose(size_t position, bool is_foreseen) {
    std::vector<int64_t> history;
    history.reserve(samples_.size());
    for (const RecordWords sample : samples_) history.push_back(sample[position]);
    const bool has_varied = std::ranges::count(history, history[0]) != std::ssize(history);
    if (!has_varied && !is_foreseen) return -1;
    const auto next = static_cast<int32_t>(values_[0].size());
    const int32_t symbol = is_foreseen ? next : by_history_.try_emplace(history, next).first->second;
    for (size_t i = 0; symbol == next && i < history.size(); ++i) values_[i].push_back(history[i]);
    return symbol;
  }

  // Per sample, a value per symbol.
  const std::vector<std::vector<int64_t>>& values() const { return values_; }

 private:
  std::span<const RecordWords> samples_;
  std::vector<std::vector<int64_t>> values_;
  std::map<std::vector<int64_t>, int32_t> by_history_;
};

uint32_t declared_axes(const Foresight& foresight, RecordWords sizes) {
  uint32_t axes = 0;
  for (const DeclaredAxes& argument : foresight.arguments) {
    if (std::ranges::equal(argument.shape, sizes)) axes |= argument.varying;
  }
  return axes;
}

}  // namespace

uint64_t structure_of(RecordWords words) {
  std::vector<int64_t> fixed(words.begin(), words.end());
  for (const Item& item : Record::items_of(words)) {
    const RecordWords free = free_words(item);
    if (!free.empty()) std::fill_n(fixed.begin() + (free.data() - words.data()), free.size(), 0);
  }
  return XXH3_64bits(fixed.data(), fixed.size() * sizeof(int64_t));
}

GeneralProgram::GeneralProgram(std::span<const RecordWords> samples, const Foresight* foresight,
                               PassSet passes, Dumps* dumps)
    : words_(samples.back().begin(), samples.back().end()), symbols_(words_.size(), kFixed) {
  const RecordWords last = samples.back();
  GLASSINE_ASSERT(
      std::ranges::all_of(samples, [&](RecordWords sample) { return sample.size() == last.size(); }));
  Symbols symbols(samples);
  size_t inputs = 0;
  for (const Item& item : Record::items_of(last)) {
    const RecordWords free = free_words(item);
    const bool is_input = item.tag == Tag::input;
    const bool is_derived = foresight && (!is_input || foresight->derived_inputs[inputs]);
    inputs += is_input;
    if (free.empty()) continue;
    const size_t first = free.data() - last.data(), rank = item.large;
    const uint32_t declared = foresight && is_input ? declared_axes(*foresight, item.sizes()) : 0;
    const bool derives_strides = is_input && std::ranges::all_of(samples, [&](RecordWords sample) {
                                   return is_row_major(sample, first, rank);
                                 });
    for (size_t i = 0; i < (derives_strides ? rank : free.size()); ++i) {
      const bool may_follow = is_derived || (declared != 0 && i >= rank);
      const bool is_declared = is_input && i < rank && (declared >> i & 1) != 0;
      const int32_t symbol = symbols.choose(first + i, is_declared || (may_follow && free[i] > 1));
      if (symbol < 0) continue;
      symbols_[first + i] = symbol;
      words_[first + i] = Dim::symbol(symbol).bits();
    }
    if (!derives_strides) continue;
    row_major_.emplace_back(first, rank);
    const Dims strides = SymbolicLayout::row_major(dims_of(RecordWords(words_).subspan(first, rank))).strides;
    for (size_t i = 0; i < rank; ++i) {
      symbols_[first + rank + i] = kRowMajor;
      words_[first + rank + i] = strides[i].bits();
    }
  }
  Assumptions assumptions(symbols.values());
  program_ = compile_program(Record(words_), passes, dumps);
  guards_ = assumptions.guards();
}

std::optional<std::vector<int64_t>> GeneralProgram::read_symbols(RecordWords words) const {
  if (words.size() != words_.size()) return std::nullopt;
  std::vector<int64_t> values;  // Symbols are numbered in the order of their first words.
  for (size_t i = 0; i < words.size(); ++i) {
    const int32_t symbol = symbols_[i];
    if (symbol == std::ssize(values)) values.push_back(words[i]);
    if (symbol != kRowMajor && words[i] != (symbol == kFixed ? words_[i] : values[symbol]))
      return std::nullopt;
  }
  return values;
}

std::optional<std::vector<int64_t>> GeneralProgram::match(RecordWords words) const {
  std::optional<std::vector<int64_t>> values = read_symbols(words);
  const bool fits =
      values &&
      std::ranges::all_of(
          row_major_, [&](const auto& input) { return is_row_major(words, input.first, input.second); }) &&
      std::ranges::all_of(guards_, [&](const Guard& guard) { return guard.holds(*values); });
  return fits ? values : std::nullopt;
}

}  // namespace glassine::graph
