#include "base/permissions.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace glassine {
namespace {

namespace fs = std::filesystem;

std::string user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  ::getpwuid_r(::geteuid(), &entry, storage.data(), storage.size(), &found);
  return found != nullptr ? shell_quoted(entry.pw_name) : std::to_string(::geteuid());
}

// `rights` and the result are sets of R_OK, W_OK and X_OK, which are also a mode's bits.
int missing_rights(const fs::path& path, int rights) {
  int missing = 0;
  for (const int right : {R_OK, W_OK, X_OK}) {
    if ((rights & right) != 0 && ::faccessat(AT_FDCWD, path.c_str(), right, AT_EACCESS) != 0 &&
        errno == EACCES)
      missing |= right;
  }
  return missing;
}

std::string chmod_command(char whom, int rights, const fs::path& path) {
  return fmt::format("chmod {}+{}{}{} {}", whom, (rights & R_OK) != 0 ? "r" : "",
                     (rights & W_OK) != 0 ? "w" : "", (rights & X_OK) != 0 ? "x" : "",
                     shell_quoted(path.native()));
}

std::string chown_command(const fs::path& path) {
  return fmt::format("sudo chown {} {}", user_name(), shell_quoted(path.native()));
}

std::string command_that_grants(const fs::path& path, int rights) {
  struct stat status{};
  const int missing = missing_rights(path, rights);
  if (missing == 0 || ::stat(path.c_str(), &status) != 0) return "";
  if (status.st_uid == ::geteuid()) return chmod_command('u', missing, path);
  if ((missing & W_OK) == 0) {
    const bool is_member = status.st_gid == ::getegid() || ::group_member(status.st_gid) != 0;
    return "sudo " + chmod_command(is_member ? 'g' : 'o', missing, path);
  }
  // Letting everyone write would be worse than changing the owner.
  const int owner_lacks = rights & ~static_cast<int>(status.st_mode >> 6);
  return chown_command(path) + (owner_lacks == 0 ? "" : " && " + chmod_command('u', owner_lacks, path));
}

}  // namespace

std::string shell_quoted(std::string_view text) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,/:@";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  return word + '\'';
}

std::string mending_command(const fs::path& path, Access access) {
  // Absolute, so that the command works from any folder and no name is taken for an option.
  std::error_code error;
  fs::path target = fs::absolute(path, error).lexically_normal();
  if (!target.has_filename()) target = target.parent_path();
  const fs::path parent = target.parent_path();
  fs::path folder;
  for (const fs::path& part : parent) {
    folder /= part;
    std::string command =
        command_that_grants(folder, folder == parent && access == Access::change ? W_OK | X_OK : X_OK);
    if (!command.empty()) return command;
  }
  if (access == Access::read)
    return command_that_grants(target, fs::is_directory(target, error) ? R_OK | X_OK : R_OK);
  // In a sticky folder such as /tmp, only a file's owner may replace it.
  struct stat above{}, status{};
  const bool is_guarded = ::stat(parent.c_str(), &above) == 0 && (above.st_mode & S_ISVTX) != 0 &&
                          ::lstat(target.c_str(), &status) == 0 && !S_ISLNK(status.st_mode) &&
                          status.st_uid != ::geteuid();
  return is_guarded ? chown_command(target) : "";
}

void fail_on_path(std::string_view action, const fs::path& path, Access access, int error_number) {
  const std::string command =
      error_number == EACCES || error_number == EPERM ? mending_command(path, access) : "";
  fail(ErrorKind::io, fmt::format("cannot {} '{}': {}{}{}", action, path.native(),
                                  std::generic_category().message(error_number),
                                  command.empty() ? "" : "; to allow it, run:\n", command));
}

}  // namespace glassine
