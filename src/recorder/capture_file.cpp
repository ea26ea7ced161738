#include "recorder/capture_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/fail.h"
#include "base/files.h"

namespace glassine::recorder {
namespace {

// Stays clear of the standard streams: if the job has closed one, its prints must not land in the capture.
int open_capture(const std::string& path, int flags) noexcept {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0640));
  if (file.get() < 0 || file.get() > STDERR_FILENO) return file.release();
  return ::fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

format::ChunkHeader chunk_header(format::ChunkType type, size_t size, uint32_t payload_checksum) noexcept {
  format::ChunkHeader chunk{type, static_cast<uint32_t>(size), payload_checksum, 0};
  chunk.header_checksum = format::checksum_of(chunk);
  return chunk;
}

}  // namespace

void detach_from_file(const Mapping& mapping) noexcept {
  const Unmap& extent = mapping.get_deleter();
  // If it fails, the space is freed when the thread next records.
  [[maybe_unused]] const void* pages =
      ::mmap(mapping.get() - extent.offset_in_page, extent.offset_in_page + extent.size,
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void Unmap::operator()(char* data) const noexcept { ::munmap(data - offset_in_page, offset_in_page + size); }

CaptureFile::CaptureFile(std::string path, int64_t started_ns) : path_(std::move(path)) {
  Descriptor file(open_capture(path_, O_CREAT | O_EXCL));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) {
    const int error_number = errno;
    fail_system(fmt::format("cannot create '{}'", path_), error_number);
  }
  descriptor_ = file.get();
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (can_grow_to(length_)) header_ = reserve_and_map(0, length_);
  if (!header_) {
    const int error_number = errno;
    ::unlink(path_.c_str());
    fail_system(fmt::format("cannot write '{}'", path_), error_number);
  }
  header() = {.started_ns = started_ns, .length = length_};
  file.release();
}

CaptureFile::~CaptureFile() {
  if (is_our_file(descriptor_)) ::close(descriptor_);
}

bool CaptureFile::append(format::ChunkType type, std::string_view payload) noexcept {
  const uint64_t start = length_ + sizeof(format::ChunkHeader), end = start + format::padded(payload.size());
  if (payload.size() > UINT32_MAX || !can_grow_to(end)) return false;
  static constexpr std::array<char, format::kAlignment> kZeros{};
  const std::string_view padding(kZeros.data(), end - start - payload.size());
  return settle(write_chunk_header(type, payload.size(), checksum(payload)) && write_at(start, payload) &&
                    write_at(start + payload.size(), padding),
                end);
}

bool CaptureFile::append_all(format::ChunkType type, std::span<const std::string> payloads) noexcept {
  std::string chunks;
  try {
    for (const std::string& payload : payloads) {
      chunks += format::bytes_of(chunk_header(type, payload.size(), checksum(payload)));
      chunks += payload;
      chunks.resize(format::padded(chunks.size()));
    }
  } catch (const std::bad_alloc&) {
    return false;
  }
  const uint64_t end = length_ + chunks.size();
  return can_grow_to(end) && settle(write_at(length_, chunks), end);
}

bool CaptureFile::restore_if_deleted() const noexcept {
  struct stat status{};
  if (!is_our_file(descriptor_) || ::fstat(descriptor_, &status) != 0)
    return ::access(path_.c_str(), F_OK) == 0;
  if (status.st_nlink > 0) return true;
  const Descriptor copy(open_capture(path_, O_CREAT | O_EXCL));
  if (copy.get() < 0) return false;
  for (off_t offset = 0; static_cast<uint64_t>(offset) < length_;) {
    const ssize_t count = ::sendfile(copy.get(), descriptor_, &offset, length_ - offset);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
  }
  return true;
}

Mapping CaptureFile::append_ring(uint32_t size) noexcept {
  const uint64_t start = length_ + sizeof(format::ChunkHeader);
  if (!can_grow_to(start + size)) return nullptr;
  Mapping ring;
  if (write_chunk_header(format::ChunkType::ring, size, 0)) ring = reserve_and_map(start, size);
#ifdef MADV_POPULATE_WRITE
  // At once, the faults cost less, and fall into no span. Older systems refuse, and fault as they go.
  if (ring) ::madvise(ring.get() - ring.get_deleter().offset_in_page, size, MADV_POPULATE_WRITE);
#endif
  settle(ring != nullptr, start + size);
  return ring;
}

bool CaptureFile::is_our_file(int descriptor) const noexcept {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

bool CaptureFile::can_grow_to(uint64_t length) noexcept {
  // Writing past this limit would raise SIGXFSZ in the job.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  // A job that closes every descriptor may since have opened a file of its own under our number.
  if (is_our_file(descriptor_)) return true;
  Descriptor reopened(open_capture(path_, 0));
  descriptor_ = is_our_file(reopened.get()) ? reopened.release() : -1;
  return descriptor_ >= 0;
}

bool CaptureFile::write_at(uint64_t offset, std::string_view bytes) const noexcept {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(count);
    offset += count;
  }
  return true;
}

bool CaptureFile::write_chunk_header(format::ChunkType type, size_t size,
                                     uint32_t payload_checksum) const noexcept {
  return write_at(length_, format::bytes_of(chunk_header(type, size, payload_checksum)));
}

Mapping CaptureFile::reserve_and_map(uint64_t offset, size_t size) const noexcept {
  // A store to a mapped page that has no disk space behind it would raise SIGBUS.
  do {
    errno = ::posix_fallocate(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size));
  } while (errno == EINTR);
  if (errno != 0) return nullptr;
  const size_t offset_in_page = offset % ::sysconf(_SC_PAGESIZE);
  void* pages = ::mmap(nullptr, offset_in_page + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_,
                       static_cast<off_t>(offset - offset_in_page));
  if (pages == MAP_FAILED) return nullptr;
  return {static_cast<char*>(pages) + offset_in_page, Unmap{offset_in_page, size}};
}

// Accepts the chunk that ends at `length`, or takes back what was written of it.
bool CaptureFile::settle(bool written, uint64_t length) noexcept {
  if (written) {
    header().length = length_ = length;
  } else {
    // If this fails as well, the next chunk overwrites the remains.
    const int error_number = errno;
    [[maybe_unused]] const int status = ::ftruncate(descriptor_, static_cast<off_t>(length_));
    errno = error_number;
  }
  return written;
}

}  // namespace glassine::recorder
