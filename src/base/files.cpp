#include "base/files.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/fail.h"
#include "base/permissions.h"

namespace glassine {
namespace {

constexpr size_t kDraftLetters = 16;
constexpr std::string_view kDraftEnding = ".part";

std::atomic<const char*> open_draft = nullptr;
constinit thread_local Replacement* replacement = nullptr;

// Before the file exists, so that there is no moment at which a signal would leave it behind.
int open_as_draft(const std::filesystem::path& draft) {
  open_draft = draft.c_str();
  const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode);
  if (file < 0) open_draft = nullptr;
  return file;
}

}  // namespace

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

void write_file_atomically(const std::filesystem::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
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

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      draft_(path_.parent_path() / fmt::format(".{}{}", random_letters(kDraftLetters), kDraftEnding)),
      file_(open_as_draft(draft_)) {
  if (file_.get() < 0) fail_to_write();
}

AtomicFile::~AtomicFile() {
  if (!committed_) ::unlink(draft_.c_str());
  const char* ours = draft_.c_str();
  open_draft.compare_exchange_strong(ours, nullptr);
}

void remove_open_draft() noexcept {
  if (const char* draft = open_draft) ::unlink(draft);
  if (replacement == nullptr) return;
  for (const Replacement::Draft& draft : replacement->drafts_) ::unlink(draft.from.c_str());
}

bool is_draft(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.size() == 1 + kDraftLetters + kDraftEnding.size() && name.starts_with('.') &&
         name.ends_with(kDraftEnding);
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to_write();
    if (count > 0) bytes.remove_prefix(count);
  }
}

void AtomicFile::commit() {
  // Network file systems report a failed write only on closing.
  if (::close(file_.release()) != 0) fail_to_write();
  if (replacement != nullptr) {
    replacement->drafts_.push_front({draft_, path_});
  } else if (::rename(draft_.c_str(), path_.c_str()) != 0) {
    fail_to_write();
  }
  committed_ = true;
}

void AtomicFile::fail_to_write() const { fail_on_path("write", path_, Access::change, errno); }

Replacement::Replacement() : outermost_(replacement != nullptr ? replacement : this) {
  replacement = outermost_;
}

Replacement::~Replacement() {
  if (outermost_ != this) return;
  for (const Draft& draft : drafts_) ::unlink(draft.from.c_str());
  replacement = nullptr;
}

void Replacement::remove(const std::filesystem::path& path) { outermost_->unwanted_.insert(path); }

void Replacement::commit() {
  if (outermost_ != this) return;
  for (const Draft& draft : drafts_) unwanted_.erase(draft.to);
  for (const std::filesystem::path& path : unwanted_) ::unlink(path.c_str());
  drafts_.reverse();
  for (const Draft& draft : drafts_) {
    if (::rename(draft.from.c_str(), draft.to.c_str()) != 0)
      fail_on_path("write", draft.to, Access::change, errno);
  }
  replacement = nullptr;
  drafts_.clear();
}

}  // namespace glassine
