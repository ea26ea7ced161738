#include "base/trusted_files.h"

#include <dlfcn.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/fail.h"
#include "base/permissions.h"

namespace glassine {
namespace {

// Many systems give each user a group of the same name, and a umask that lets it write.
bool is_private_group(gid_t number, uid_t owner) {
  std::array<char, 4096> user_text{}, group_text{};
  passwd user{}, *found_user = nullptr;
  group members{}, *found_group = nullptr;
  getpwuid_r(owner, &user, user_text.data(), user_text.size(), &found_user);
  getgrgid_r(number, &members, group_text.data(), group_text.size(), &found_group);
  return found_user && found_group && user.pw_gid == number &&
         std::string_view(user.pw_name) == members.gr_name && members.gr_mem[0] == nullptr;
}

bool others_can_write(const std::filesystem::path& path, const struct stat& status) {
  if (status.st_mode & S_IWOTH) return true;
  if (!(status.st_mode & S_IWGRP)) return false;
  // With an access control list, the group's bits are the most that anyone on the list may do.
  return getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0 ||
         !is_private_group(status.st_gid, status.st_uid);
}

std::string chmod_remedy(std::string_view change, const std::filesystem::path& path, uid_t owner) {
  return fmt::format("Run: {}chmod {} {}", owner == geteuid() || geteuid() == 0 ? "" : "sudo ", change,
                     shell_quoted(path.native()));
}

}  // namespace

std::string reason_to_distrust(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) return {};
  struct stat status{};
  if (stat(real.c_str(), &status) == 0) {
    if (status.st_uid != geteuid() && status.st_uid != 0) {
      return fmt::format(
          "it belongs to user {}, who is neither you nor root. Use one of your own, or run: "
          "sudo chown {} {}",
          status.st_uid, geteuid(), shell_quoted(real.native()));
    }
    if (others_can_write(real, status))
      return "other users can write it. " + chmod_remedy("go-w", real, status.st_uid);
  }
  for (std::filesystem::path folder = real; folder.has_relative_path();) {
    folder = folder.parent_path();
    // The sticky bit mends a folder such as /scratch without taking it from those who share it.
    if (stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) && !(status.st_mode & S_ISVTX))
      return "any user can replace it through a folder above. " + chmod_remedy("+t", folder, status.st_uid);
  }
  return {};
}

TrustedLibrary::TrustedLibrary(const std::filesystem::path& path, std::string_view purpose)
    : description_(fmt::format("{} '{}'", purpose, path.native())) {
  // A full path, or else the loader would search for another file than the one that was checked.
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) fail_on_path("load " + std::string(purpose), path, Access::read, error.value());
  // The loader would wait for ever on a pipe.
  if (!std::filesystem::is_regular_file(real, error))
    fail(ErrorKind::io, fmt::format("cannot load {}: it is no file; name a shared library", description_));
  if (const std::string reason = reason_to_distrust(real); !reason.empty())
    fail(ErrorKind::io, fmt::format("will not load {}, because {}", description_, reason));
  handle_ = dlopen(real.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle_) fail(ErrorKind::io, fmt::format("cannot load {}: {}", description_, dlerror()));
}

void* TrustedLibrary::symbol(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (!address) {
    fail(ErrorKind::value, fmt::format("{} has no function '{}'; `nm -D` lists those it has, and C++ needs "
                                       "`extern \"C\"` to keep the name",
                                       description_, name));
  }
  return address;
}

}  // namespace glassine
