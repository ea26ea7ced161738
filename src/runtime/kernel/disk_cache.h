// Compiled kernels on disk. A cache that is missing, damaged, unwritable or distrusted costs only time.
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
  // In `kernel_cache_folder()`. If that may not hold code, it says so and is off.
  static DiskCache from_environment();

  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, std::string_view object) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace glassine::kernel
