// Decides which files may run as code in this process.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace glassine {

// Empty if the file or folder belongs to this user or root, nobody else can write it, and no folder above it
// lets everybody replace it. Else why not, and the command that mends it. Links are followed, and what does
// not exist yet is judged by the folders above it.
std::string reason_to_distrust(const std::filesystem::path& path);

// A shared library that has passed that test. It is never unloaded, since its memory and threads may outlive
// any owner.
class TrustedLibrary {
 public:
  // `purpose` opens the messages: "the allocator library". Throws ErrorKind::io.
  TrustedLibrary(const std::filesystem::path& path, std::string_view purpose);

  // Throws ErrorKind::value if there is no such symbol.
  void* symbol(const std::string& name) const;

 private:
  std::string description_;
  void* handle_;
};

}  // namespace glassine
