// Memory from the system: mapped regions, in which a block takes the smallest hole that fits and freed
// neighbours merge.
#pragma once

#include <map>
#include <set>

#include "runtime/memory/source.h"

namespace glassine::memory {

inline constexpr size_t kHugePage = size_t{2} << 20;

class Regions final : public Source {
 public:
  using Ranges = std::map<std::byte*, size_t>;

  std::byte* take(size_t bytes, size_t room) override;
  void give(std::byte* data, size_t bytes) override;
  void trim() override;
  size_t reserved() const override { return reserved_; }
  std::string refusal() const override { return "the system has no more to give"; }

  void set_growth(size_t next, size_t later) { next_ = next, step_ = later; }
  size_t step() const { return step_ ? step_ : kHugePage; }
  // Maps the next region now, and touches its first `bytes`. False if the system refuses.
  bool prefault(size_t bytes, size_t room);
  const Ranges& mapped() const { return mapped_; }

 private:
  std::byte* grow(size_t bytes, size_t room);
  void add_hole(std::byte* data, size_t bytes);
  void remove_hole(Ranges::iterator hole);

  Ranges mapped_, holes_;  // No hole crosses a region's border.
  std::set<std::pair<size_t, std::byte*>> holes_by_size_;
  size_t reserved_ = 0, in_holes_ = 0;
  size_t next_ = 0, step_ = 0;  // 0 until the user sets them.
};

}  // namespace glassine::memory
