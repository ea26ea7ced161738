// Text for people: users' names made safe for a terminal, and numbers that are easy to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace glassine {

// Keeps empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

struct Character {
  char32_t code;
  size_t bytes;
};
constexpr char32_t kReplacementCharacter = 0xFFFD;

// Decodes the start of non-empty UTF-8. A byte that begins no valid sequence gives the replacement character.
Character first_character(std::string_view text);

// Turns control characters and invalid bytes into '?'.
std::string printable(std::string_view text);

// The terminal columns that printable text takes.
size_t display_width(std::string_view text);

// `printable(text)`, ending in "..." if it had to be cut to `width` columns.
std::string shorten(std::string_view text, size_t width);

// "1,234,567".
std::string format_count(int64_t count);

// Three significant digits in the nearest unit: "152 us", "2.31 s".
std::string format_duration(int64_t ns);

}  // namespace glassine
