#include "profiler/export/indented_json.h"

#include <utility>

namespace glassine::profiler {
namespace {

// It sees the text piece by piece, since a timeline need not fit in memory.
class Indenter {
 public:
  explicit Indenter(TextBuffer& out) : out_(out) {}

  void add(char c) {
    if (is_in_string_) {
      is_in_string_ = is_escaped_ || c != '"';
      is_escaped_ = !is_escaped_ && c == '\\';
      out_.add({&c, 1});
      return;
    }
    if (c == ' ' || c == '\n') return;
    const bool opens = c == '{' || c == '[', closes = c == '}' || c == ']';
    depth_ -= closes ? 1 : 0;
    if (std::exchange(has_just_opened_, opens) != closes) begin_line();
    out_.add({&c, 1});
    depth_ += opens ? 1 : 0;
    is_in_string_ = c == '"';
    if (c == ':') out_.add(" ");
    if (c == ',') begin_line();
  }

 private:
  void begin_line() {
    out_.add("\n");
    for (int level = 0; level < depth_; ++level) out_.add("  ");
  }

  TextBuffer& out_;
  int depth_ = 0;
  bool is_in_string_ = false, is_escaped_ = false, has_just_opened_ = false;
};

}  // namespace

void write_indented(TextBuffer& out, const std::function<void(TextBuffer&)>& write) {
  Indenter indenter(out);
  TextBuffer compact([&](std::string_view text) {
    for (const char c : text) indenter.add(c);
    out.spill();
  });
  write(compact);
  compact.flush();
  out.add("\n");
}

}  // namespace glassine::profiler
