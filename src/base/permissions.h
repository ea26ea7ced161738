// Turns the system's refusals into commands that mend them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace glassine {

// As one word of a POSIX shell.
std::string shell_quoted(std::string_view text);

enum class Access : uint8_t {
  read,    // The file or folder itself.
  change,  // Making, replacing or deleting it, which its parent must allow.
};

// The `chmod` or `chown` that removes the first obstacle to that access; empty if modes and owners pose none.
std::string mending_command(const std::filesystem::path& path, Access access);

// Throws "cannot <action> '<path>': <the system's words>", and that command if permission was denied.
[[noreturn, gnu::cold]] void fail_on_path(std::string_view action, const std::filesystem::path& path,
                                          Access access, int error_number);

}  // namespace glassine
