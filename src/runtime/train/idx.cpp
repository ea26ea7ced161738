// An IDX file is two zero bytes, a type code, a rank, big-endian 32-bit sizes, and big-endian values.
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "base/fail.h"
#include "base/limits.h"
#include "glassine/dataset.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::dataset {
namespace {

// zlib reads plain files too.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : path_(path.string()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) fail_system(fmt::format("read_idx: cannot open '{}'", path_), errno);
    if (struct stat status{}; ::stat(path.c_str(), &status) == 0) file_size_ = status.st_size;
  }

  // The result grows as data arrives, so a header that lies costs no memory.
  std::vector<std::byte> read(size_t count, std::string_view what) {
    std::vector<std::byte> bytes;
    while (bytes.size() < count) {
      const size_t piece = std::min(count - bytes.size(), size_t{16} << 20);
      bytes.resize(bytes.size() + piece);
      if (read_some(bytes.data() + bytes.size() - piece, piece) != piece)
        reject(fmt::format("it ends within its {}", what));
      check_expansion(path_, std::max<int64_t>(file_size_, gzoffset(file_.get())), bytes.size());
    }
    return bytes;
  }

  // Reading on to the end also verifies gzip's checksum.
  void expect_end() {
    std::byte extra{};
    if (read_some(&extra, 1) != 0) reject("it is longer than its header says");
  }

  [[noreturn]] void reject(std::string_view why) const {
    fail(ErrorKind::value,
         fmt::format("read_idx: '{}' is not a whole IDX file: {}; fetch it again", path_, why));
  }

 private:
  size_t read_some(std::byte* destination, size_t count) {
    const int got = gzread(file_.get(), destination, static_cast<unsigned>(count));
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail_system(fmt::format("read_idx: cannot read '{}'", path_), errno);
    if (status != Z_OK)
      reject(status == Z_BUF_ERROR ? "its compressed data is cut short" : "its compressed data is damaged");
    return static_cast<size_t>(got);
  }

  std::string path_;
  int64_t file_size_ = 0;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

Tensor read_idx(const std::filesystem::path& path) {
  const std::map<int, DType> dtypes{{0x08, DType::uint8}, {0x09, DType::int8},    {0x0B, DType::int16},
                                    {0x0C, DType::int32}, {0x0D, DType::float32}, {0x0E, DType::float64}};
  Reader reader(path);
  const std::vector<std::byte> magic = reader.read(4, "header");
  const auto dtype = dtypes.find(std::to_integer<int>(magic[2]));
  if (magic[0] != std::byte{0} || magic[1] != std::byte{0} || dtype == dtypes.end()) {
    reader.reject("it does not begin like one");
  }
  Shape shape(std::to_integer<size_t>(magic[3]));
  for (int64_t& size : shape) {
    for (const std::byte byte : reader.read(4, "header")) size = size << 8 | std::to_integer<int64_t>(byte);
  }
  check_shape("read_idx", "path", shape);
  const int64_t width = item_size(dtype->second);
  std::vector<std::byte> values =
      reader.read(product(shape) * width, fmt::format("{} values", to_string(shape)));
  reader.expect_end();
  for (auto value = values.begin(); width > 1 && value != values.end(); value += width)
    std::reverse(value, value + width);
  return Tensor::from_bytes(values, dtype->second, shape);
}

}  // namespace glassine::dataset
