#include "runtime/checkpoint/formats.h"

#include <zlib.h>

#include "base/fail.h"
#include "base/limits.h"
#include "base/text.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::checkpoint {
namespace {

constexpr size_t kLongestName = 200;

}  // namespace

std::string Source::read(uint64_t offset, uint64_t count) const {
  std::string bytes(std::min(count, size - offset), '\0');
  reader.read(offset, bytes);
  return bytes;
}

void Source::reject(const std::string& why) const {
  fail(ErrorKind::value, fmt::format("cannot load the checkpoint '{}': {}", path.native(), why));
}

void Source::reject(std::string_view tensor, const std::string& why) const {
  reject(fmt::format("tensor '{}' {}; copy the file again, or use an earlier one",
                     shorten(tensor, kLongestName), why));
}

uint64_t Source::bytes_for(std::string_view tensor, const Shape& shape, DType dtype, uint64_t room) const {
  double extent = 1;
  for (const int64_t length : shape)
    extent *= length < 0 ? 0x1p60 : static_cast<double>(std::max<int64_t>(length, 1));
  if (std::ssize(shape) > limit(Limit::axes))
    reject(fmt::format("tensor '{}' has more axes than {}", shorten(tensor, kLongestName),
                       describe_limit(Limit::axes)));
  if (extent > 0x1p56) reject(tensor, "has an impossible shape");
  const auto bytes = static_cast<uint64_t>(product(shape) * item_size(dtype));
  if (bytes > room) {
    reject(tensor, fmt::format("is cut short: its shape {} needs {} bytes, and {} are left", to_string(shape),
                               bytes, room));
  }
  return bytes;
}

void Source::check_crc(std::optional<uint64_t> stored, bool matches) const {
  if (stored && !matches)
    reject("its content does not match its CRC, so it is damaged; copy it again, or use an earlier one");
  if (!stored && options.requires_crc) {
    reject(
        "it has no CRC, so it was cut short or saved without one; load it without crc_check if you trust it");
  }
}

std::span<char> bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<char*>(tensor.impl().data()),
          static_cast<size_t>(tensor.numel() * item_size(tensor.dtype()))};
}

uint32_t extend_crc(uint32_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace glassine::checkpoint
