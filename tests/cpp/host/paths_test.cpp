#include <sys/stat.h>

#include "../profiler/scratch.h"
#include "base/output_folders.h"
#include "base/permissions.h"
#include "base/run_names.h"
#include "glassine/error.h"

namespace glassine {
namespace {

namespace fs = std::filesystem;

using OutputFolders = ScratchTest;

unsigned mode_of(const fs::path& path) { return static_cast<unsigned>(fs::status(path).permissions()); }

TEST_F(OutputFolders, OnlyTheRootMayBeALink) {
  const fs::path real = folder() + "/real", root = folder() + "/root", outside = folder() + "/outside";
  const std::string kept = put("outside/table.csv", "theirs");
  make_folders(real);
  fs::create_directory_symlink(real, root);
  EXPECT_EQ(make_folders_within(root, "a/b"), root / "a/b");
  EXPECT_TRUE(fs::is_directory(real / "a/b"));

  fs::create_directory_symlink(outside, real / "a/link");
  EXPECT_THROW(make_folders_within(root, "a/link"), Error);
  EXPECT_THROW(make_folders_within(root, "a/link/c"), Error);
  EXPECT_FALSE(fs::exists(outside / "c"));
  EXPECT_FALSE(remove_within(root, "a/link/table.csv"));
  EXPECT_FALSE(remove_within(root, "a/link"));
  EXPECT_FALSE(remove_within(root, "../outside/table.csv"));

  fs::create_symlink(kept, real / "table.csv");
  write_file_atomically(root / "table.csv", "ours");
  EXPECT_EQ(read_file(kept), "theirs");
}

TEST_F(OutputFolders, RemovesFilesAndEmptyFolders) {
  put("a/file", "");
  EXPECT_FALSE(remove_within(folder(), "a"));
  EXPECT_TRUE(remove_within(folder(), "a/file"));
  EXPECT_TRUE(remove_within(folder(), "a"));
  EXPECT_FALSE(remove_within(folder(), "a"));
}

TEST_F(OutputFolders, ANewFolderHasOneMaker) {
  EXPECT_TRUE(make_new_folder(folder() + "/a/b"));
  EXPECT_FALSE(make_new_folder(folder() + "/a/b"));
}

TEST_F(OutputFolders, ModesChangeOnlyInside) {
  const std::string open = put("run/a/open", ""), closed = put("run/closed", ""),
                    outside = put("outside", "");
  for (const std::string& path : {open, outside, folder() + "/run/a"}) ::chmod(path.c_str(), 0777);
  ::chmod(closed.c_str(), 0400);
  ::chmod((folder() + "/run").c_str(), 0750);
  fs::create_symlink(outside, folder() + "/run/soft");
  fs::create_hard_link(outside, folder() + "/run/hard");
  match_modes(folder() + "/run");
  EXPECT_EQ(mode_of(folder() + "/run/a"), 0750);
  EXPECT_EQ(mode_of(open), 0640);
  EXPECT_EQ(mode_of(closed), 0640);
  EXPECT_EQ(mode_of(outside), 0777);
}

TEST(RecordingName, GivesRankAndDevice) {
  const auto parts = [](std::string_view text) {
    const RecordingName name = parse_recording_name(text).value();
    return std::tuple(name.is_capture(), name.rank.value_or(-1), name.device.value_or(-1));
  };
  EXPECT_EQ(parts("capture_12_ABCDEFGH.gsc"), std::tuple(true, -1, -1));
  EXPECT_EQ(parts("capture_12_ABCDEFGH_rank_10_device_2.3.gsc"), std::tuple(true, 10, 2));
  EXPECT_EQ(parts("jax_12_RANKRANK_device_2.xplane.pb"), std::tuple(false, -1, 2));
  for (const char* other : {"", "notes.txt", "jax_12", "jax_x_ABCDEFGH", "jax_1_ABC", "jax_1_ABCDEFGH_rank",
                            "jax_1_ABCDEFGH_rank_-1", "jax_1_ABCDEFGH_rank_99999999999"})
    EXPECT_FALSE(parse_recording_name(other)) << other;
}

TEST(ShellQuoted, LeavesOneWord) {
  EXPECT_EQ(shell_quoted("/a/b-1.csv"), "/a/b-1.csv");
  EXPECT_EQ(shell_quoted(""), "''");
  EXPECT_EQ(shell_quoted("it's $HOME; *"), R"('it'\''s $HOME; *')");
}

}  // namespace
}  // namespace glassine
