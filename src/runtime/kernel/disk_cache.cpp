#include "runtime/kernel/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>

#include "base/fail.h"
#include "base/files.h"

namespace glassine::kernel {
namespace {

// A file is this, the digest of its key and object, and the object.
constexpr std::string_view kMagic = "glassine kernel 1\n";
constexpr size_t kHeaderBytes = kMagic.size() + 32;
constexpr off_t kLargestFile = 16 << 20;

std::string header_for(const std::string& key, std::string_view object) {
  return std::string(kMagic) + digest(key + std::string(object));
}

std::filesystem::path folder_in(const char* variable, const char* below) {
  const char* value = std::getenv(variable);
  return value && *value ? std::filesystem::path(value) / below : std::filesystem::path();
}

// The file will run as code, so nobody else may have been able to write it.
bool is_trustworthy(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= kLargestFile &&
         (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

DiskCache DiskCache::from_environment() {
  std::filesystem::path folder = folder_in("GLASSINE_CACHE_DIR", "kernels");
  if (folder.empty()) folder = folder_in("XDG_CACHE_HOME", "glassine/kernels");
  if (folder.empty()) folder = folder_in("HOME", ".cache/glassine/kernels");
  return DiskCache(folder);
}

std::optional<std::string> DiskCache::load(const std::string& key) const {
  if (folder_.empty() || !is_trustworthy(folder_ / key)) return std::nullopt;
  try {
    const std::string file = read_file(folder_ / key);
    std::string object = file.substr(std::min(kHeaderBytes, file.size()));
    if (!file.starts_with(header_for(key, object))) return std::nullopt;
    return object;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string& key, std::string_view object) const {
  if (folder_.empty()) return;
  try {
    make_folders(folder_);
    write_file_atomically(folder_ / key, header_for(key, object) + std::string(object));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next process compiles the kernel again.
  }
}

}  // namespace glassine::kernel
