#include "profiler/trace/arguments.h"

#include <array>
#include <charconv>
#include <iterator>
#include <protozero/varint.hpp>

namespace glassine::profiler {

void Arguments::add_varint(uint64_t value) {
  std::array<char, protozero::max_varint_length> encoded;
  const int length = protozero::add_varint_to_buffer(encoded.data(), value);
  for (int index = 0; index < length; ++index) bytes_.push_back(encoded[index]);
}

ArgumentsId Arguments::add(StringId pattern, std::span<const int64_t> integers) {
  if (pattern == StringId::empty) return ArgumentsId::none;
  const auto id = static_cast<ArgumentsId>(bytes_.size());
  add_varint(static_cast<uint32_t>(pattern));
  for (const int64_t integer : integers) add_varint(protozero::encode_zigzag64(integer));
  return id;
}

ArgumentsId Arguments::joined(ArgumentsId first, ArgumentsId second) {
  if (first == ArgumentsId::none || second == ArgumentsId::none) return std::max(first, second);
  std::string text;
  append_to(text, first);
  const size_t seam = text.size() - 1;
  append_to(text, second);
  return add(intern_pattern(text.replace(seam, 2, ",")), {});
}

void Arguments::append_to(std::string& text, ArgumentsId id) const {
  const char* next = &bytes_[static_cast<size_t>(id)];
  std::string_view pattern = patterns_[static_cast<StringId>(protozero::decode_varint(&next, bytes_.end()))];
  for (size_t hole = pattern.find(kHole); hole != std::string_view::npos; hole = pattern.find(kHole)) {
    const int64_t integer = protozero::decode_zigzag64(protozero::decode_varint(&next, bytes_.end()));
    std::array<char, 20> digits;
    text.append(pattern, 0, hole)
        .append(digits.data(), std::to_chars(digits.begin(), digits.end(), integer).ptr);
    pattern.remove_prefix(hole + 1);
  }
  text += pattern;
}

std::optional<int64_t> Arguments::integer(ArgumentsId id, std::string_view key) const {
  const char* next = &bytes_[static_cast<size_t>(id)];
  std::string_view pattern = patterns_[static_cast<StringId>(protozero::decode_varint(&next, bytes_.end()))];
  for (size_t hole = pattern.find(kHole); hole != std::string_view::npos; hole = pattern.find(kHole)) {
    const int64_t value = protozero::decode_zigzag64(protozero::decode_varint(&next, bytes_.end()));
    std::string_view before = pattern.substr(0, hole);
    before = before.substr(0, before.rfind('"'));
    if (before.substr(before.rfind('"') + 1) == key) return value;
    pattern.remove_prefix(hole + 1);
  }
  return std::nullopt;
}

}  // namespace glassine::profiler
