// The subcommands. Each returns its exit status, and throws for unusable input.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace glassine::cli {

// As the user wrote them.
struct RecordOptions {
  std::optional<std::string> output, application, types, steps, delay, duration, keep_last, storage_limit,
      level, host_kinds, markers, include_domains, exclude_domains;
  bool record_shapes = false, with_stack = false, profile_memory = false;
  std::vector<std::string> command;
};
int record(const RecordOptions& options);

// What every command that reads traces takes.
struct InputOptions {
  std::string path, capture, ranks, steps, limits;
  int threads = 0;                                   // 0 for every usable CPU.
  double peak_tflops = 0, peak_gigabytes_per_s = 0;  // Of one device; 0 for what is known of it.
};

struct SummaryOptions : InputOptions {
  bool json = false;
};
int summary(const SummaryOptions& options);

struct AnalyzeOptions : InputOptions {
  std::string output;
  std::vector<std::string> types;  // Empty for the default.
  bool in_place = false, pretty = false, without_tables = false;
  std::string simplification;  // "on", "off", or empty for the capture's choice.
};
int analyze(const AnalyzeOptions& options);

// `path` and `capture` are BASE's.
struct CompareOptions : InputOptions {
  std::string new_path, new_capture, format = "text", page, same_within = "5%", fail_over;
};
int compare(const CompareOptions& options);

struct QueryOptions : InputOptions {
  std::string sql, format = "table";
};
int query(const QueryOptions& options);
// The tables and their columns, for the help.
std::string describe_tables();

struct ConvertOptions : InputOptions {
  std::string output, from, to;
  bool without_frames = false;
};
int convert(const ConvertOptions& options);

struct DoctorOptions {
  std::string python;  // Empty to look for one.
  double timeout_seconds = 60;
  bool json = false;
};
int doctor(const DoctorOptions& options);

}  // namespace glassine::cli
