// Appends chunks to one capture file. The caller serialises all calls.
#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "recorder/format.h"

namespace glassine::recorder {

struct Unmap {
  size_t offset_in_page = 0, size = 0;
  void operator()(char* data) const noexcept;
};
// Bytes of the file in memory. What is stored there survives the process.
using Mapping = std::unique_ptr<char, Unmap>;

// Puts scratch memory in its place, which frees a deleted file's space while a thread may still store there.
void detach_from_file(const Mapping& mapping) noexcept;

class CaptureFile {
 public:
  // Throws if the file cannot be made.
  CaptureFile(std::string path, int64_t started_ns);
  ~CaptureFile();
  CaptureFile(const CaptureFile&) = delete;
  CaptureFile& operator=(const CaptureFile&) = delete;

  // Appends the whole chunk, or nothing and returns false with `errno` set.
  bool append(format::ChunkType type, std::string_view payload) noexcept;

  // The same for many chunks, in one write.
  bool append_all(format::ChunkType type, std::span<const std::string> payloads) noexcept;

  // Appends a ring chunk of zeros and maps its payload. Null where there is no room.
  Mapping append_ring(uint32_t size) noexcept;

  format::FileHeader& header() noexcept { return *reinterpret_cast<format::FileHeader*>(header_.get()); }
  // Lets the header outlive this object, which is then of no more use.
  Mapping take_header() noexcept { return std::move(header_); }
  const std::string& path() const noexcept { return path_; }
  uint64_t length() const noexcept { return length_; }

  // If the file has been deleted, copies it back to its path. False if it is lost.
  bool restore_if_deleted() const noexcept;

 private:
  bool is_our_file(int descriptor) const noexcept;
  bool can_grow_to(uint64_t length) noexcept;
  bool write_at(uint64_t offset, std::string_view bytes) const noexcept;
  bool write_chunk_header(format::ChunkType type, size_t size, uint32_t payload_checksum) const noexcept;
  Mapping reserve_and_map(uint64_t offset, size_t size) const noexcept;
  bool settle(bool written, uint64_t length) noexcept;

  std::string path_;
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  uint64_t length_ = sizeof(format::FileHeader);
  Mapping header_;
};

}  // namespace glassine::recorder
