add_library(glassine_profiler STATIC
  analysis/device_times.cpp
  analysis/host_work.cpp
  analysis/intervals.cpp
  analysis/kernels.cpp
  analysis/steps.cpp
  analysis/summary.cpp
  export/chrome_trace.cpp
  export/csv.cpp
  export/msprof_folder.cpp
  export/summary_json.cpp
  export/summary_text.cpp
  export/text_buffer.cpp
  export/vendor_tables.cpp
  import/capture.cpp
  import/capture_chunks.cpp
  import/importers.cpp
  import/runs.cpp
  trace/trace.cpp
  trace/warnings.cpp)
glassine_layer(glassine_profiler profiler)
# The recorder's headers give the capture format; its library would start recording in the command itself.
target_link_libraries(glassine_profiler PRIVATE glassine_base glassine_base_headers glassine_recorder_headers)
