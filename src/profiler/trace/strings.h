#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace glassine::profiler {

enum class StringId : uint32_t { empty = 0 };

// Holds each distinct text once. Views of it stay valid until the pool is destroyed, even across a move.
class Strings {
 public:
  Strings();
  ~Strings();
  Strings(Strings&&) noexcept;
  Strings& operator=(Strings&&) noexcept;

  StringId intern(std::string_view text);
  std::string_view operator[](StringId id) const { return texts_[static_cast<uint32_t>(id)]; }
  size_t size() const { return texts_.size(); }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, StringId> ids_;
};

}  // namespace glassine::profiler
