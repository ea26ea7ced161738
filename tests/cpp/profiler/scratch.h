#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "base/atomic_file.h"

namespace glassine {

// A test with an empty folder of its own.
class ScratchTest : public testing::Test {
 protected:
  void SetUp() override { make_folders(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  const std::string& folder() const { return folder_; }

  std::string put(const std::string& name, std::string_view content) const {
    const std::filesystem::path path = folder_ + '/' + name;
    make_folders(path.parent_path());
    write_file_atomically(path, content);
    return path;
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / ("glassine-" + random_letters(12));
};

}  // namespace glassine
