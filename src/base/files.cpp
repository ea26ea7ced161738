#include "base/files.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/fail.h"
#include "base/permissions.h"

namespace glassine {

std::string read_file(const std::filesystem::path& path, size_t most_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) fail_on_path("read", path, Access::read, errno);

  // The size is only a hint: files in /proc report none, and others may be growing.
  constexpr size_t kSlack = 4096;
  std::string content(std::min(static_cast<size_t>(status.st_size) + kSlack, most_bytes), '\0');
  size_t filled = 0;
  while (filled < most_bytes) {
    if (filled == content.size()) content.resize(std::min(2 * filled, most_bytes));
    const ssize_t count = ::read(file.get(), content.data() + filled, content.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_on_path("read", path, Access::read, errno);
    if (count > 0) filled += count;
  }
  content.resize(filled);
  return content;
}

std::string read_if_present(const std::filesystem::path& path, size_t most_bytes) {
  try {
    return read_file(path, most_bytes);
  } catch (const Error&) {
    return {};
  }
}

void make_folders(const std::filesystem::path& path) {
  std::filesystem::path folder;
  for (const std::filesystem::path& part : path) {
    folder /= part;
    if (::mkdir(folder.c_str(), kFolderMode) == 0) continue;
    const int error_number = errno;
    std::error_code ignored;
    if (std::filesystem::is_directory(folder, ignored)) continue;
    fail_on_path("make the folder", folder, Access::change, error_number == EEXIST ? ENOTDIR : error_number);
  }
}

std::string random_letters(size_t count) {
  std::string letters(count, '\0');
  if (::getentropy(letters.data(), count) != 0) fail_system("cannot draw a random name", errno);
  for (char& letter : letters) letter = static_cast<char>('A' + static_cast<unsigned char>(letter) % 26);
  return letters;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

int Descriptor::release() noexcept { return std::exchange(number_, -1); }

}  // namespace glassine
