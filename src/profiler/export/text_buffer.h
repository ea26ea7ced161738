// Builds the text of large files quickly.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace glassine {
class AtomicFile;
}

namespace glassine::profiler {

class TextBuffer {
 public:
  TextBuffer& add(std::string_view text) {
    if (!text.empty()) std::memcpy(room_for(text.size()), text.data(), text.size());
    size_ += text.size();
    return *this;
  }
  TextBuffer& add_integer(int64_t value);
  // With three decimals, made from the digits: a double cannot hold a time since the epoch.
  TextBuffer& add_microseconds(int64_t ns);

  std::string_view text() const { return {storage_.data(), size_}; }

  // Both move the text to the file; `spill` does so only once there is enough for an efficient write.
  void spill(AtomicFile& file);
  void commit(AtomicFile& file);

 private:
  char* room_for(size_t bytes) {
    if (storage_.size() - size_ < bytes) storage_.resize(2 * (size_ + bytes));
    return storage_.data() + size_;
  }

  std::string storage_;
  size_t size_ = 0;
};

// With its quotes. Bytes that are not UTF-8 become U+FFFD, so the result is always valid JSON.
std::string json_string(std::string_view text);

}  // namespace glassine::profiler
