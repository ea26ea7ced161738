// Lends a job's Python interpreters the code in hook/, which turns on other frameworks' profilers.
#pragma once

#include "cli/run_folder.h"

namespace glassine::cli {

class PythonHook {
 public:
  // Writes the hook's files, and puts their folder on this process's PYTHONPATH.
  explicit PythonHook(const RunFolder& run);
  // Deletes them, and the hook's drafts.
  ~PythonHook();
  PythonHook(const PythonHook&) = delete;
  PythonHook& operator=(const PythonHook&) = delete;

  // After the job. A process that never ran a model may be a launcher or a data loader, so its recording
  // joins the run only if there is no other. Returns whether one did.
  bool collect() const;

 private:
  const RunFolder& run_;
  std::filesystem::path folder_, link_;
};

}  // namespace glassine::cli
