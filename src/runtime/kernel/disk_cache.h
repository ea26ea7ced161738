// Compiled kernels on disk. A cache that is missing, damaged or unwritable costs time and nothing else.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace glassine::kernel {

// 32 hexadecimal digits.
std::string digest(std::string_view bytes);

class DiskCache {
 public:
  // An empty path turns the cache off.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}
  // Under GLASSINE_CACHE_DIR, XDG_CACHE_HOME or HOME.
  static DiskCache from_environment();

  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, std::string_view object) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace glassine::kernel
