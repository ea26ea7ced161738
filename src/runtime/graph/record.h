// A sequence of op calls as a flat list of words. It is both the key under which a compiled graph is
// found and all that compiling it needs, so a match can never run the wrong graph.
#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace glassine {
struct Op;
struct Spec;
}  // namespace glassine

namespace glassine::graph {

// Inputs and results are numbered together, in the order in which they are added.
using ValueId = int32_t;

using RecordWords = std::span<const int64_t>;

// What the calls that follow are for.
enum class Phase : uint8_t { forward, backward, recompute };

class Record {
 public:
  Record() = default;
  // To be read, not added to.
  explicit Record(RecordWords words) : words_(words.begin(), words.end()), size_(words.size()) {}

  // `Size` is int64_t or Dim. The layout's offset is left out: an input's address includes it.
  template <class Size>
  ValueId add_input(DType dtype, bool is_number, const BasicLayout<Size>& layout, int32_t alias_class) {
    const size_t rank = layout.shape.size();
    int64_t* word = extend(2 + 2 * rank);
    *word++ = header(Tag::input, static_cast<size_t>(dtype) << 1 | is_number, rank);
    *word++ = alias_class;
    for (const Dim size : layout.shape) *word++ = size.bits();
    for (const Dim stride : layout.strides) *word++ = stride.bits();
    return values_++;
  }

  // The last input is this number, 0 or 1, at every run.
  void fix_last_input(int64_t value) { words_[size_ - 1] |= (value + 1) << 32; }

  // Returns the first of the call's results.
  ValueId add_call(const Op& op, std::span<const ValueId> inputs, const Attributes& attributes,
                   size_t results);
  // Each result of the last call becomes an output.
  void add_last_results() { *extend(1) = header(Tag::last_results); }
  void add_output(ValueId value) { *extend(1) = header(Tag::output, 0, value); }
  // Once the graph has run, the memory of `input` holds `value`.
  void add_write_back(ValueId input, ValueId value);

  void add_step_mark(recorder::StepSource source) {
    *extend(1) = header(Tag::step_mark, static_cast<size_t>(source));
  }
  void add_phase(Phase phase) { *extend(1) = header(Tag::phase, static_cast<size_t>(phase)); }

  RecordWords words() const { return {words_.data(), size_}; }
  // Whether a call that was added is a collective.
  bool communicates() const { return communicates_; }
  void clear() {
    size_ = values_ = 0;
    communicates_ = false;
  }

  // Applies each op's shape rule, which may throw, and its lowering.
  Graph lower() const;

  enum class Tag : uint8_t { input, call, output, last_results, write_back, step_mark, phase };
  // What one `add_` function wrote: the three parts of its header, and the words after it.
  struct Item {
    Tag tag;
    size_t small, large;
    RecordWords body;

    // Of an input.
    Spec spec() const;
    RecordWords sizes() const { return body.subspan(1, large); }
    RecordWords strides() const { return body.last(large); }
    // Of a call.
    const Op& op() const;
    RecordWords arguments() const { return body.subspan(1, small); }
    RecordWords attributes() const { return body.last(large); }
  };
  static std::vector<Item> items_of(RecordWords words);

 private:
  static int64_t header(Tag tag, size_t small = 0, size_t large = 0) {
    return static_cast<int64_t>(static_cast<size_t>(tag) | small << 8 | large << 32);
  }
  int64_t* extend(size_t count) {
    if (size_ + count > words_.size()) words_.resize(2 * (size_ + count));
    return words_.data() + std::exchange(size_, size_ + count);
  }

  std::vector<int64_t> words_;
  size_t size_ = 0;
  ValueId values_ = 0;
  bool communicates_ = false;
};

inline Dims dims_of(RecordWords bits) { return {bits.begin(), bits.end()}; }

}  // namespace glassine::graph
