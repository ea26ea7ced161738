// libFuzzer's entry. Usage: glassine_fuzz --reader=NAME [libFuzzer's flags] FOLDER|FILE...
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/fail.h"
#include "base/files.h"
#include "base/text.h"
#include "readers.h"

namespace glassine::fuzz {
namespace {

struct Reader {
  std::string_view name, file;
  void (*read)(const std::filesystem::path&);
  void (*prepare)(std::string&) = nullptr;
};

// Formats are told by content, so the seeds decide which code a name reaches.
constexpr std::array kReaders{
    Reader{"json", "trace.json", read_trace},
    Reader{"csv", "kernel_details.csv", read_trace},
    Reader{"xspace", "host.xplane.pb", read_trace},
    Reader{"capture", "capture.gsc", read_trace, seal_capture},
    Reader{"sqlite", "trace.db", read_trace},
    Reader{"ckpt", "net.ckpt", read_checkpoint},
    Reader{"safetensors", "net.safetensors", read_checkpoint},
    Reader{"onnx", "net.onnx", read_graph},
    Reader{"idx", "images.idx", read_images},
};

const Reader* chosen = nullptr;

class Scratch {
 public:
  Scratch() { make_folders(path); }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() / ("fuzz-" + random_letters(16));
};

}  // namespace
}  // namespace glassine::fuzz

using namespace glassine;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  for (const std::string_view word : std::span(*words, *count)) {
    for (const fuzz::Reader& reader : fuzz::kReaders) {
      if (word == fmt::format("--reader={}", reader.name)) fuzz::chosen = &reader;
    }
  }
  if (fuzz::chosen != nullptr) return 0;
  for (const fuzz::Reader& reader : fuzz::kReaders) fmt::print(stderr, "Choose --reader={}\n", reader.name);
  _exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const fuzz::Scratch scratch;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  if (fuzz::chosen->prepare != nullptr) fuzz::chosen->prepare(bytes);
  const std::filesystem::path file = scratch.path / fuzz::chosen->file;
  write_file_atomically(file, bytes);
  try {
    fuzz::chosen->read(file);
  } catch (const Error& error) {
    if (contains(error.what(), "internal error at")) throw;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
