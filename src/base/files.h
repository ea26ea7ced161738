// File operations that leave nothing half done. Failures throw an Error of kind `io` that names the path,
// and the `chmod` or `chown` that mends a refusal. output_folders.h has those that follow no link.
#pragma once

#include <cstdint>
#include <filesystem>
#include <forward_list>
#include <set>
#include <string>
#include <string_view>

namespace glassine {

// Of what we make. A stricter umask narrows them.
constexpr unsigned kFolderMode = 0750, kFileMode = 0640;

// Reads to the end of the file or to `most_bytes`, whichever comes first.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

// The same, and empty if it cannot be read.
std::string read_if_present(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

// Writes a uniquely named neighbour and renames it, so that readers see the old file or the new one.
void write_file_atomically(const std::filesystem::path& path, std::string_view content);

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

// A file of mode 0640, written piece by piece, that takes its name only on `commit`. A link of that name is
// replaced, never written through.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  // Unbuffered: pass large pieces.
  void write(std::string_view bytes);
  void commit();

  // For a library that writes by name.
  const std::filesystem::path& draft() const { return draft_; }

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_, draft_;
  Descriptor file_;
  bool committed_ = false;
};

// Makes the files that this thread commits in a scope take their names together, so that a failure leaves all
// of the old ones. Within another, it joins that one.
class Replacement {
 public:
  Replacement();
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  // An old file that is to go, unless a new one takes its name.
  void remove(const std::filesystem::path& path);
  void commit();

 private:
  friend class AtomicFile;
  friend void remove_open_draft() noexcept;
  struct Draft {
    std::filesystem::path from, to;
  };

  Replacement* const outermost_;
  std::forward_list<Draft> drafts_;
  std::set<std::filesystem::path> unwanted_;
};

// Whether it is an AtomicFile's draft, such as a killed process leaves behind.
bool is_draft(const std::filesystem::path& path);

// Removes the draft of the newest AtomicFile that is still open, and those of this thread's Replacement. A
// signal handler may call it on the thread that writes the files.
void remove_open_draft() noexcept;

}  // namespace glassine
