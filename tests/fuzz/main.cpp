// libFuzzer's entry. Usage: glassine_fuzz --reader=NAME [libFuzzer's flags] FOLDER|FILE...
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "mutators.h"
#include "readers.h"

namespace glassine::fuzz {
namespace {

struct Reader {
  std::string_view name, file;
  void (*read)(const std::filesystem::path&);
  void (*mutate)(std::string&, Random&) = nullptr;
  void (*prepare)(std::string&) = nullptr;
};

// Formats are told by content, so the seeds decide which code a name reaches.
constexpr std::array kReaders{
    Reader{"json", "trace.json", read_trace, mutate_text},
    Reader{"csv", "kernel_details.csv", read_trace, mutate_text},
    Reader{"xspace", "host.xplane.pb", read_trace, mutate_protobuf},
    Reader{"capture", "capture.gsc", read_trace, nullptr, seal_capture},
    Reader{"sqlite", "trace.db", read_trace, mutate_database},
    Reader{"ckpt", "net.ckpt", read_checkpoint, mutate_protobuf},
    Reader{"safetensors", "net.safetensors", read_checkpoint, mutate_safetensors},
    Reader{"onnx", "net.onnx", read_graph, mutate_protobuf},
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

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_size, unsigned seed) {
  fuzz::Random random(seed);
  if (fuzz::chosen->mutate == nullptr || random() % 3 == 0) return LLVMFuzzerMutate(data, size, most_size);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  fuzz::chosen->mutate(bytes, random);
  return bytes.copy(reinterpret_cast<char*>(data), most_size);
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
    if (error.kind() == ErrorKind::state && std::string_view(error.what()).ends_with("please report this"))
      throw;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
