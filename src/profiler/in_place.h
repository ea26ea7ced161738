// Writes the tables of our own captures beside them.
#pragma once

#include "profiler/export/rank_folder.h"
#include "profiler/session.h"

namespace glassine::profiler {

// What is null is the capture's to choose.
struct InPlaceChoices {
  std::optional<ExportTypes> types;
  std::optional<bool> simplifies;
  bool is_pretty = false;
  bool counts_steps_from_one = false;  // The request's steps are places in each capture, and not numbers.
};

// Null for none. Throws for a name other than "text" and "db".
std::optional<ExportTypes> export_types_named(const std::vector<std::string>& names);

// Takes every run at or below the request's path, and returns the folders of their tables.
std::vector<std::string> analyse_in_place(const Request& request, const InPlaceChoices& choices,
                                          Warnings& warnings);

}  // namespace glassine::profiler
