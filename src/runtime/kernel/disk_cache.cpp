#include "runtime/kernel/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <atomic>
#include <cstdio>

#include "base/atomic_file.h"
#include "base/cache_folder.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/trusted_files.h"

namespace glassine::kernel {
namespace {

// A file is this, the digest of its key and object, and the object.
constexpr std::string_view kMagic = "glassine kernel 1\n";
constexpr size_t kHeaderBytes = kMagic.size() + 32;
constexpr off_t kLargestFile = 16 << 20;

std::string header_for(const std::string& key, std::string_view object) {
  return std::string(kMagic) + digest(key + std::string(object));
}

// The file will run as code. Asked of the open file, so that it cannot be swapped after the test; the folders
// above have been tested once for all.
bool is_trustworthy(const struct stat& status) {
  return S_ISREG(status.st_mode) && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// Whether `path` is refused. Only the first refusal of a process is told.
bool tell_if_distrusted(std::string_view what, const std::filesystem::path& path) {
  static std::atomic_flag has_told;
  const std::string reason = reason_to_distrust(path);
  if (!reason.empty() && !has_told.test_and_set()) {
    const std::string refusal = fmt::format("will not use {} '{}', because {}", what, path.native(), reason);
    std::fprintf(
        stderr,
        "glassine: %s\n  Or set GLASSINE_CACHE_DIR to a folder of your own. Until then every process "
        "compiles its kernels anew.\n",
        printable(refusal).c_str());
  }
  return !reason.empty();
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

DiskCache DiskCache::from_environment() {
  const std::filesystem::path folder = kernel_cache_folder();
  return DiskCache(folder.empty() || tell_if_distrusted("the kernel cache", folder) ? "" : folder);
}

std::optional<std::string> DiskCache::load(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  // Opening a pipe would otherwise wait for a writer.
  const Descriptor file(::open((folder_ / key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0 || !is_trustworthy(status) ||
      status.st_size > kLargestFile)
    return std::nullopt;
  std::string content(status.st_size, '\0');
  if (::read(file.get(), content.data(), content.size()) != status.st_size) return std::nullopt;
  std::string object = content.substr(std::min(kHeaderBytes, content.size()));
  if (!content.starts_with(header_for(key, object))) return std::nullopt;
  return object;
}

void DiskCache::store(const std::string& key, std::string_view object) const {
  if (folder_.empty()) return;
  try {
    make_folders(folder_);
    write_file_atomically(folder_ / key, header_for(key, object) + std::string(object));
  } catch (const Error&) {
    // Replacing a distrusted file mends it, so only one that stays needs the user.
    tell_if_distrusted("the cached kernel", folder_ / key);
  }
}

}  // namespace glassine::kernel
