// A cache that drops what was used longest ago once its entries weigh too much.
#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>

namespace glassine {

template <class T>
class Recent {
 public:
  explicit Recent(size_t most_weight) : most_weight_(most_weight) {}

  T* find(uint64_t key) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  // Replaces any entry of that key. The new one stays, whatever it weighs.
  T& insert(uint64_t key, T value, size_t weight) {
    if (const auto found = by_key_.find(key); found != by_key_.end()) erase(found->second);
    entries_.push_front({key, weight, std::move(value)});
    by_key_[key] = entries_.begin();
    weight_ += weight;
    while (weight_ > most_weight_ && entries_.size() > 1) erase(std::prev(entries_.end()));
    return entries_.front().value;
  }

 private:
  struct Entry {
    uint64_t key;
    size_t weight;
    T value;
  };
  using Position = typename std::list<Entry>::iterator;

  void erase(Position entry) {
    weight_ -= entry->weight;
    by_key_.erase(entry->key);
    entries_.erase(entry);
  }

  std::list<Entry> entries_;  // The one used last comes first.
  std::unordered_map<uint64_t, Position> by_key_;
  size_t weight_ = 0, most_weight_;
};

}  // namespace glassine
