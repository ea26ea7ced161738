#include <cstring>

#include "base/fail.h"
#include "profiler/export/cluster_tables.h"
#include "profiler/export/json_writer.h"
#include "profiler/export/page.h"
#include "profiler/export/rank_folder.h"
#include "profiler/export/summary_formats.h"
#include "profiler/import/json/document.h"
#include "profiler/session.h"
#include "readers.h"
#include "recorder/format.h"

namespace glassine::fuzz {

using namespace profiler;

// As `glassine summary` and `analyze` do. The size picks the variant, so that every byte stays the file's.
void read_trace(const std::filesystem::path& file) {
  const uintmax_t size = std::filesystem::file_size(file);
  const bool is_full = size % 4 != 0, writes_tables = size % 4 == 1;
  Request request{.path = file};
  request.options.depth = is_full ? Depth::full : Depth::summary;
  if (size % 3 == 0) request.options.chunk_bytes = 256;
  Warnings warnings;
  Session session(request, warnings);
  Summary summary{.path = session.path()};
  ClusterTables cluster;
  const std::filesystem::path output = file.parent_path() / "out";
  session.for_each_rank([&](const Trace& trace) {
    summary.add(trace, {is_full ? Scope::report : Scope::findings});
    if (!writes_tables) return;
    cluster.add(trace);
    write_rank_folder(trace, output / rank_folder_name(0), {.database = size % 16 == 1},
                      [](std::string_view) {});
  });
  summary.finish(warnings);
  summary_text(summary);
  if (writes_tables && session.rank_count() > 1) cluster.write(summary.diagnosis, output);
  if (is_full)
    text_of([&](TextBuffer& out) { write_report_page(summary.diagnosis, "", summary.warnings, out); });
  const std::string text = text_of([&](TextBuffer& out) { write_summary_json(summary, out); });
  try {
    json::parse_repaired(text);
  } catch (const Error&) {
    throw std::logic_error("the summary is not JSON: " + text);
  }
}

void seal_capture(std::string& bytes) {
  namespace format = recorder::format;
  for (size_t at = sizeof(format::FileHeader); at + sizeof(format::ChunkHeader) <= bytes.size();) {
    auto chunk = format::FieldReader(std::string_view(bytes).substr(at)).number<format::ChunkHeader>();
    chunk.payload_checksum = checksum(std::string_view(bytes).substr(at + sizeof chunk, chunk.size));
    chunk.header_checksum = format::checksum_of(chunk);
    std::memcpy(&bytes[at], &chunk, sizeof chunk);
    at += sizeof chunk + format::padded(chunk.size);
  }
}

}  // namespace glassine::fuzz
