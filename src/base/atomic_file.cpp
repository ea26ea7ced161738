#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/blocked_signals.h"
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

void write_file_atomically(const std::filesystem::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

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
  if (replacement == nullptr) return commit_at_once();
  if (::close(file_.release()) != 0) fail_to_write();
  // Now, since nothing may stand in the way once the first file has been replaced.
  if (struct stat status{}; ::lstat(path_.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    if (::rmdir(path_.c_str()) != 0) fail_on_path("write", path_, Access::change, EISDIR);
  }
  replacement->drafts_.push_front({draft_, path_});
  committed_ = true;
}

void AtomicFile::commit_at_once() {
  // Network file systems report a failed write only on closing.
  if (::close(file_.release()) != 0 || ::rename(draft_.c_str(), path_.c_str()) != 0) fail_to_write();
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
  const BlockedSignals blocked;
  // A folder's own files tell whose it is, so they come before those below them, in the order of writing.
  drafts_.reverse();
  drafts_.sort([](const Draft& a, const Draft& b) {
    return std::ranges::count(a.to.native(), '/') < std::ranges::count(b.to.native(), '/');
  });
  for (const Draft& draft : drafts_) {
    if (::rename(draft.from.c_str(), draft.to.c_str()) != 0)
      fail_on_path("write", draft.to, Access::change, errno);
    unwanted_.erase(draft.to);
  }
  for (const std::filesystem::path& path : unwanted_) ::unlink(path.c_str());
  replacement = nullptr;
  drafts_.clear();
}

}  // namespace glassine
