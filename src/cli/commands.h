// The subcommands. Each returns its exit status, and throws for unusable input.
#pragma once

#include <string>
#include <vector>

namespace glassine::cli {

struct RecordOptions {
  std::string output = ".";
  std::vector<std::string> command;
};
int record(const RecordOptions& options);

struct SummaryOptions {
  std::string path;
  bool json = false;
};
int summary(const SummaryOptions& options);

}  // namespace glassine::cli
