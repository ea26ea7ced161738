// MindSpore's format: a run of protobuf records, and perhaps a CRC. docs/checkpoints.md has the layout.
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <unordered_set>

#include "base/fail.h"
#include "base/limits.h"
#include "base/text.h"
#include "runtime/checkpoint/formats.h"
#include "runtime/tensor/promotion.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::checkpoint {
namespace {

using protozero::pbf_wire_type;

constexpr size_t kMostPerRecord = size_t{512} << 20;
constexpr std::string_view kTrailerMark = "crc_num";
constexpr size_t kTrailerBytes = 17;
constexpr std::string_view kStringType = "str";

constexpr uint32_t kRecord = 1;                             // Fields of the file,
constexpr uint32_t kName = 1, kTensor = 2, kMapTensor = 3;  // of a record,
constexpr uint32_t kDims = 1, kType = 2, kContent = 3;      // and of a tensor.

constexpr uint32_t bytes_key(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

// Begins a field of which `head` is the start, and `more` bytes will follow.
std::string open_field(uint32_t field, std::string_view head, size_t more) {
  std::string bytes(1, static_cast<char>(bytes_key(field)));
  protozero::add_varint_to_buffer(&bytes, head.size() + more);
  return bytes.append(head);
}

// The format has no count, so a file cut between two tensors would seem whole. A record that another will
// follow therefore gives its name's length a last byte of zero, which changes nothing for a protobuf reader.
std::string name_field(std::string_view name, bool has_next) {
  std::string bytes = open_field(kName, "", name.size());
  if (has_next) {
    bytes.back() |= '\x80';
    bytes += '\0';
  }
  return bytes.append(name);
}

std::string to_utf32(std::string_view text) {
  std::string wide;
  while (!text.empty()) {
    const Character next = first_character(text);
    wide.append(reinterpret_cast<const char*>(&next.code), sizeof next.code);
    text.remove_prefix(next.bytes);
  }
  return wide;
}

std::optional<std::string> to_utf8(std::string_view wide) {
  if (wide.size() % sizeof(char32_t) != 0) return std::nullopt;
  std::string text;
  for (; !wide.empty(); wide.remove_prefix(sizeof(char32_t))) {
    char32_t code = 0;
    std::memcpy(&code, wide.data(), sizeof code);
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return std::nullopt;
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text += static_cast<char>(more == 0 ? code : (0xFF80 >> more & 0xFF) | code >> (6 * more));
    for (int i = more; i-- > 0;) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
  text.erase(text.find_last_not_of('\0') + 1);  // NumPy's padding.
  return text;
}

struct Record {
  std::string name, type;
  Shape dims;
  std::string_view content;
  bool is_map = false, has_next = false;
};

// Fills in as much as it can before it throws.
void parse(std::string_view bytes, Record& record) {
  for (protozero::pbf_reader fields(bytes.data(), bytes.size()); fields.next();) {
    record.is_map |= fields.tag() == kMapTensor;
    if (fields.tag_and_type() == bytes_key(kName)) {
      const protozero::data_view name = fields.get_view();
      record.name = name.to_string();
      record.has_next = !name.empty() && name.data()[-1] == '\0';
    } else if (fields.tag_and_type() != bytes_key(kTensor)) {
      fields.skip();
    } else {
      for (protozero::pbf_reader tensor = fields.get_message();
           tensor.next() && std::ssize(record.dims) <= limit(Limit::axes);) {
        if (tensor.tag_and_type() == protozero::tag_and_type(kDims, pbf_wire_type::varint)) {
          record.dims.push_back(tensor.get_int64());
        } else if (tensor.tag_and_type() == bytes_key(kDims)) {
          for (const int64_t size : tensor.get_packed_int64()) {
            if (std::ssize(record.dims) <= limit(Limit::axes)) record.dims.push_back(size);
          }
        } else if (tensor.tag_and_type() == bytes_key(kType)) {
          record.type = tensor.get_string();
        } else if (tensor.tag_and_type() == bytes_key(kContent)) {
          const protozero::data_view content = tensor.get_view();
          record.content = {content.data(), content.size()};
        } else {
          tensor.skip();
        }
      }
    }
  }
}

class CkptReader {
 public:
  explicit CkptReader(const Source& source) : source_(source) {}

  Entries read() && {
    std::optional<uint64_t> stored;
    while (offset_ < source_.size && !stored) {
      constexpr size_t kHeadBytes = 512;  // Enough for a record's length and, nearly always, its name.
      const std::string head = source_.read(offset_, kHeadBytes);
      if (head.size() == kTrailerBytes && head.starts_with(kTrailerMark)) {
        stored = 0;
        for (const char byte : head.substr(kTrailerMark.size()))
          stored = std::min<uint64_t>(*stored, UINT32_MAX) << 8 | static_cast<uint8_t>(byte);
      } else {
        add(next_record(head));
      }
    }
    finish_tensor();
    if (last_.has_next) reject_after("is the last, though more were saved, so the file is cut short");
    source_.check_crc(stored, stored == crc_);
    return std::move(entries_);
  }

 private:
  Record next_record(const std::string& head) {
    Record record;
    const std::string place = fmt::format("at byte {}", offset_);
    if (head[0] != static_cast<char>(bytes_key(kRecord)))
      reject_after("is followed by bytes that are no record " + place);
    try {
      const char* body = head.data() + 1;
      const uint64_t length = protozero::decode_varint(&body, head.data() + head.size());
      const auto header = static_cast<size_t>(body - head.data());
      const bool is_whole = length <= source_.size - offset_ - header;
      if (!is_whole) parse(std::string_view(head).substr(header), record);
      if (!is_whole) throw protozero::end_of_buffer_exception();
      buffer_.resize(header + length);
      source_.reader.read(offset_, buffer_);
      parse(std::string_view(buffer_).substr(header), record);
    } catch (const protozero::exception&) {
      if (record.name.empty()) reject_after("is followed by a record that is cut short or damaged " + place);
      source_.reject(record.name, "is cut short or damaged " + place);
    }
    crc_ = extend_crc(crc_, buffer_);
    offset_ += buffer_.size();
    return record;
  }

  [[noreturn]] void reject_after(const std::string& why) const {
    if (!last_.name.empty()) source_.reject(last_.name, why);
    source_.reject("it does not begin with a whole record, so it is cut short, encrypted or no checkpoint");
  }

  void add(const Record& record) {
    // Parsing stops at too many axes, which this tells of.
    if (std::ssize(record.dims) > limit(Limit::axes))
      source_.bytes_for(record.name, record.dims, DType::uint8, 0);
    if (record.name.empty() || (record.type.empty() && !record.is_map))
      reject_after("is followed by a record that holds no tensor");
    const bool continues = record.name == last_.name && (!unfilled_.empty() || is_skipped_);
    if (continues && !is_skipped_ && (record.type != last_.type || record.dims != last_.dims))
      source_.reject(record.name, "has parts that disagree");
    if (!continues) {
      finish_tensor();
      begin_tensor(last_ = record);
    }
    if (is_skipped_ || record.type == kStringType) return;
    if (record.content.size() > unfilled_.size())
      source_.reject(record.name, "has more bytes than its shape " + to_string(record.dims));
    std::ranges::copy(record.content, unfilled_.begin());
    unfilled_ = unfilled_.subspan(record.content.size());
  }

  void begin_tensor(const Record& record) {
    if (to_utf8(to_utf32(record.name)) != record.name) source_.reject(record.name, "has a damaged name");
    if (!names_.insert(record.name).second) source_.reject(record.name, "appears twice");
    is_skipped_ = !source_.wants(record.name);
    if (is_skipped_) return;
    if (record.is_map)
      source_.reject(
          fmt::format("'{}' is a hash table, which is not supported; leave it out with choice_func",
                      printable(record.name)));
    if (record.type == kStringType) {
      std::optional<std::string> text = to_utf8(record.content);
      if (!text) source_.reject(record.name, "is a damaged string");
      entries_.push_back({record.name, *std::move(text)});
      return;
    }
    int number = 0;
    while (number < kDTypeCount && display_name(static_cast<DType>(number)) != record.type) ++number;
    if (number == kDTypeCount)
      source_.reject(record.name, fmt::format("has the unknown type '{}'", shorten(record.type, 40)));
    const auto dtype = static_cast<DType>(number);
    // Older files give a scalar the dims [0].
    const Shape shape = record.dims == Shape{0} && !record.content.empty() ? Shape() : record.dims;
    source_.bytes_for(record.name, shape, dtype, record.content.size() + source_.size - offset_);
    const Tensor tensor = allocate_tensor(shape, dtype);
    unfilled_ = bytes_of(tensor);
    entries_.push_back({record.name, tensor});
  }

  void finish_tensor() const {
    if (!unfilled_.empty())
      source_.reject(last_.name, fmt::format("is cut short by {} bytes", unfilled_.size()));
  }

  const Source& source_;
  uint64_t offset_ = 0;
  uint32_t crc_ = 0;
  std::string buffer_;
  Entries entries_;
  std::unordered_set<std::string> names_;
  Record last_;  // The first of the records of the tensor being read.
  std::span<char> unfilled_;
  bool is_skipped_ = false;
};

}  // namespace

void write_ckpt(FileSystem::Writer& file, const Entries& entries, bool has_crc) {
  uint32_t crc = 0;
  const auto put = [&](std::string_view bytes) {
    if (has_crc) crc = extend_crc(crc, bytes);
    file.write(bytes);
  };
  for (const Entry& entry : entries) {
    const Tensor* tensor = std::get_if<Tensor>(&entry.value);
    const std::string wide = tensor ? "" : to_utf32(std::get<std::string>(entry.value));
    std::string description;
    protozero::pbf_writer fields(description);
    for (const int64_t size : tensor ? tensor->shape() : Shape{0}) fields.add_int64(kDims, size);
    fields.add_string(kType, tensor ? display_name(tensor->dtype()) : std::string(kStringType));
    std::string_view rest = tensor ? as_text(bytes_of(*tensor)) : wide;
    do {
      const std::string_view part = rest.substr(0, kMostPerRecord);
      const std::string body =
          open_field(kTensor, description + open_field(kContent, "", part.size()), part.size());
      put(open_field(kRecord, name_field(entry.name, &entry != &entries.back()) + body, part.size()));
      put(part);
      rest.remove_prefix(part.size());
    } while (!rest.empty());
  }
  if (!has_crc) return;
  std::string trailer(kTrailerMark);
  trailer.resize(kTrailerBytes);
  for (size_t i = 0; i < sizeof crc; ++i) trailer[kTrailerBytes - 1 - i] = static_cast<char>(crc >> (8 * i));
  file.write(trailer);
}

Entries read_ckpt(const Source& source) { return CkptReader(source).read(); }

}  // namespace glassine::checkpoint
