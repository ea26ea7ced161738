// The PROF_* folders of one job.
#pragma once

#include <filesystem>
#include <vector>

namespace glassine::cli {

// Makes the folder in which all of a job's processes record. It is removed again if it stays empty.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path parent);
  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  std::filesystem::path path() const { return path_of(name_); }
  // Makes a folder within, if it is missing. Throws if the job has put a link in its way.
  std::filesystem::path subfolder(const std::filesystem::path& inner) const;

  // Moves each rank but the lowest to a new PROF_* folder, and so too each further recording that another
  // framework made of a rank. Returns the folders that hold a recording, by rank.
  std::vector<std::filesystem::path> separate_ranks() const;

 private:
  std::filesystem::path path_of(const std::filesystem::path& name) const {
    return parent_ == "." ? name : parent_ / name;
  }
  std::filesystem::path make_run() const;

  std::filesystem::path parent_, name_;
};

}  // namespace glassine::cli
