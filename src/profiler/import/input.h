#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "profiler/trace/warnings.h"

namespace glassine::profiler {

inline constexpr WarningKind kCutFile{
    "truncated", Severity::loss,
    "A file ends early, as when its writer dies. Its whole events are kept; device events often come last."};
inline constexpr WarningKind kDamagedFile{
    "damaged", Severity::loss, "Damaged parts of a file were skipped; copy it again from its source."};

// A file's content, whether it is plain, gzip or zstd. UTF-16 becomes UTF-8, and UTF-8's byte-order mark
// becomes spaces, so that offsets hold.
class Input {
 public:
  class Stream;
  struct State {
    uint64_t file_bytes = 0;              // Read so far.
    const WarningKind* damage = nullptr;  // Why the content ended early, if it did.
    std::string compression;
  };

  explicit Input(const std::string& path);
  ~Input();
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  // Gives fewer bytes than were asked for only at the end. Throws past the limit on expansion.
  size_t read(char* target, size_t bytes);
  // Appends to `text`, and returns whether there may be more.
  bool append_to(std::string& text, size_t bytes);

  const State& state() const { return state_; }

 private:
  std::string path_;
  uint64_t given_bytes_ = 0, file_size_ = 0;
  State state_;
  std::unique_ptr<Stream> stream_;
};

// Text in a legacy encoding as UTF-8: Chinese if it can be, else Western. UTF-8 stays as it is.
std::string to_utf8(std::string_view text);

}  // namespace glassine::profiler
