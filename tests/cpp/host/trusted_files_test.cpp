#include "base/trusted_files.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "../profiler/scratch.h"
#include "base/text.h"
#include "glassine/error.h"

namespace glassine {
namespace {

namespace fs = std::filesystem;

using TrustedFiles = ScratchTest;

constexpr uid_t kStranger = 54321;

// Expects a refusal for that reason, and that the command at its end mends it.
void expect_mended_refusal(const fs::path& path, std::string_view cause) {
  const std::string reason = reason_to_distrust(path);
  ASSERT_TRUE(contains(reason, cause)) << reason;
  std::string_view command = after_last(reason, "un: ");
  if (::geteuid() == 0) command = after_last(command, "sudo ");
  ASSERT_EQ(std::system(std::string(command).c_str()), 0);  // NOLINT(bugprone-command-processor)
  EXPECT_EQ(reason_to_distrust(path), "");
}

std::string failure_of_loading(const fs::path& path) {
  try {
    TrustedLibrary(path, "the library").symbol("question");
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_F(TrustedFiles, OursAndRootsPass) {
  EXPECT_EQ(reason_to_distrust(put("own", "")), "");
  EXPECT_EQ(reason_to_distrust(folder()), "");
  EXPECT_EQ(reason_to_distrust(folder() + "/not/yet"), "");
  EXPECT_EQ(reason_to_distrust("/bin/sh"), "");
}

TEST_F(TrustedFiles, WhatAnyoneCanWriteIsRefusedThroughALinkToo) {
  const std::string file = put("it's a $file", "");
  ::chmod(file.c_str(), 0646);
  fs::create_symlink(file, folder() + "/link");
  expect_mended_refusal(folder() + "/link", "other users can write it");
}

TEST_F(TrustedFiles, AFolderAboveMustBeClosedOrSticky) {
  const std::string file = put("open/inner/file", ""), open = folder() + "/open";
  for (const std::string& path : {file, open + "/not/yet"}) {
    ::chmod(open.c_str(), 0777);
    expect_mended_refusal(path, "through a folder above");
  }
}

TEST_F(TrustedFiles, OnlyAPrivateGroupMayWrite) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can give a file to any group";
  const std::string file = put("file", "");
  ::chmod(file.c_str(), 0664);
  EXPECT_EQ(reason_to_distrust(file), "");
  ASSERT_EQ(::chown(file.c_str(), 0, kStranger), 0);
  expect_mended_refusal(file, "other users can write it");
}

TEST_F(TrustedFiles, AnAccessControlListThatLetsOthersWriteIsRefused) {
  // As `setfacl -m u:54321:rw` writes it; the layout is in linux/posix_acl_xattr.h.
  struct Entry {
    uint16_t tag, rights;
    uint32_t id = UINT32_MAX;
  };
  const struct {
    uint32_t version = 2;
    std::array<Entry, 5> entries{{{0x01, 6}, {0x02, 6, kStranger}, {0x04, 4}, {0x10, 6}, {0x20, 0}}};
  } list;
  const std::string file = put("file", "");
  if (::setxattr(file.c_str(), "system.posix_acl_access", &list, sizeof list, 0) != 0)
    GTEST_SKIP() << "this file system has no access control lists";
  expect_mended_refusal(file, "other users can write it");
}

TEST_F(TrustedFiles, AStrangersFileIsRefused) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can give a file away";
  const std::string file = put("file", "");
  ASSERT_EQ(::chown(file.c_str(), kStranger, 0), 0);
  expect_mended_refusal(file, "belongs to user 54321");
}

TEST_F(TrustedFiles, ALibraryLoadsOnlyIfItPasses) {
  const std::string library = put("libanswer.so", read_file(ANSWER_LIBRARY));
  ::chmod(library.c_str(), 0666);
  EXPECT_TRUE(contains(failure_of_loading(library), "will not load the library"));
  EXPECT_FALSE(contains(read_file("/proc/self/maps"), library));
  ::chmod(library.c_str(), 0644);
  EXPECT_EQ(reinterpret_cast<int (*)()>(TrustedLibrary(library, "the library").symbol("answer"))(), 42);
  EXPECT_TRUE(contains(failure_of_loading(library), "has no function 'question'"));
}

TEST_F(TrustedFiles, WhatIsNoLibraryIsNamed) {
  // The loader would find this name in the system's folders.
  EXPECT_TRUE(contains(failure_of_loading("libm.so.6"), "No such file"));
  EXPECT_TRUE(contains(failure_of_loading(put("text", "no library")), "cannot load the library"));
  ASSERT_EQ(::mkfifo((folder() + "/pipe").c_str(), 0600), 0);
  EXPECT_TRUE(contains(failure_of_loading(folder() + "/pipe"), "it is no file"));
}

}  // namespace
}  // namespace glassine
