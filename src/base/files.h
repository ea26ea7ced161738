// Reading files and making folders. Failures throw an Error of kind `io` that names the path,
// and the `chmod` or `chown` that mends a refusal. output_folders.h has those that follow no link.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace glassine {

// Of what we make. A stricter umask narrows them.
constexpr unsigned kFolderMode = 0750, kFileMode = 0640;

// Reads to the end of the file or to `most_bytes`, whichever comes first.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

// The same, and empty if it cannot be read.
std::string read_if_present(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

// Makes the folder and its missing parents with mode 0750.
void make_folders(const std::filesystem::path& path);

// Capital letters that make a name unique among processes and machines that share a folder.
std::string random_letters(size_t count);

// Closes a file descriptor when it goes out of scope.
class Descriptor {
 public:
  explicit Descriptor(int number) noexcept : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const noexcept { return number_; }
  int release() noexcept;

 private:
  int number_;
};

}  // namespace glassine
