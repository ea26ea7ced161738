#include "profiler/export/page.h"

#include "base/fail.h"
#include "base/files.h"
#include "profiler/export/comparison_formats.h"
#include "profiler/export/report_data.h"
#include "web_files.inc"

namespace glassine::profiler {
namespace {

constexpr std::string_view kOpening = "<!DOCTYPE html>\n<!-- Glassine's page, format ";

void write_page(std::string_view kind, TextBuffer& out, const std::function<void(TextBuffer&)>& write_data) {
  out.add(kOpening).add(R"(1 -->
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>Glassine</title>
<style>
)");
  out.add(kWebStyle).add("</style>\n</head>\n<body>\n<noscript>This page needs JavaScript.</noscript>\n");
  out.add(R"(<script type="application/json" id="data" data-kind=")").add(kind).add("\">");
  // JSON has the sign only inside strings, where its escape keeps any name from ending the element.
  TextBuffer data([&out](std::string_view text) {
    for (size_t sign = text.find('<'); sign != std::string_view::npos; sign = text.find('<')) {
      out.add(text.substr(0, sign)).add("\\u003c");
      text.remove_prefix(sign + 1);
    }
    out.add(text).spill();
  });
  write_data(data);
  data.flush();
  out.add("</script>\n<script>\n\"use strict\";\n").add(kWebScript).add("</script>\n</body>\n</html>\n");
}

}  // namespace

void write_report_page(const Diagnosis& diagnosis, std::string_view path,
                       const std::vector<Warning>& warnings, TextBuffer& out) {
  write_page("report", out, [&](TextBuffer& data) { write_report_data(diagnosis, path, warnings, data); });
}

void write_comparison_page(const Comparison& comparison, TextBuffer& out) {
  write_page("comparison", out, [&](TextBuffer& data) { write_comparison_json(comparison, data); });
}

void check_page_is_ours(const std::string& file) {
  namespace fs = std::filesystem;
  std::error_code absent;
  if (fs::exists(file, absent) &&
      (!fs::is_regular_file(file, absent) || !read_file(file, kOpening.size()).starts_with(kOpening)))
    fail(ErrorKind::io,
         fmt::format("'{}' is not a page of Glassine's, and would be overwritten; choose another place",
                     file));
}

}  // namespace glassine::profiler
