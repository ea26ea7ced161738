#include "mutators.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <array>
#include <cstring>
#include <memory>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>
#include <vector>

namespace glassine::fuzz {
namespace {

template <class Items>
const auto& pick(const Items& items, Random& random) {
  return items[random() % items.size()];
}

// Small, or next to a power of two.
int64_t edge_number(Random& random) {
  constexpr std::array kPowers{0, 0, 1, 2, 3, 16, 31, 32, 42, 52, 53, 56, 62, 63};
  const uint64_t size = (uint64_t{1} << pick(kPowers, random)) + random() % 3 - 1;
  return static_cast<int64_t>(random() % 4 == 0 ? 0 - size : size);
}

std::string edge_text(Random& random) {
  constexpr std::array kOthers{"1e308", "1e-300", "9e15", "9223372036854775.807", "0.0001", "1e19"};
  return random() % 5 == 0 ? pick(kOthers, random) : std::to_string(edge_number(random));
}

// The fields with their keys; none if it is no message.
std::vector<std::string> split_message(const std::string& message) {
  std::vector<std::string> fields;
  try {
    protozero::pbf_reader reader(message);
    for (size_t start = 0; reader.next(); start += fields.back().size()) {
      reader.skip();
      fields.push_back(message.substr(start, message.size() - reader.length() - start));
    }
  } catch (const protozero::exception&) {
    fields.clear();
  }
  return fields;
}

void mutate_field(std::string& field, Random& random) {
  const std::string old = std::exchange(field, {});
  protozero::pbf_reader reader(old);
  protozero::pbf_writer writer(field);
  reader.next();
  const protozero::pbf_tag_type tag = reader.tag();
  if (reader.wire_type() != protozero::pbf_wire_type::length_delimited)
    return writer.add_int64(tag, edge_number(random));
  std::string content = reader.get_string();
  mutate_protobuf(content, random);
  writer.add_bytes(tag, content);
}

std::vector<std::string> first_column(sqlite3* database, const std::string& sql) {
  std::vector<std::string> cells;
  const auto add = [](void* list, int /*count*/, char** row, char** /*names*/) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(row[0] != nullptr ? row[0] : "");
    return 0;
  };
  sqlite3_exec(database, sql.c_str(), add, &cells, nullptr);
  return cells;
}

}  // namespace

void mutate_text(std::string& bytes, Random& random) {
  if (bytes.empty()) return;
  if (random() % 3 != 0) {
    const size_t digit = bytes.find_first_of("0123456789", random() % bytes.size());
    if (digit == std::string::npos) return;
    const size_t start = bytes.find_last_not_of("0123456789.-", digit) + 1;
    bytes.replace(start, bytes.find_first_not_of("0123456789.", digit) - start, edge_text(random));
    return;
  }
  // Repeats an event or a row.
  const std::string_view border = bytes.find("}, {") != std::string::npos ? "}, {" : "\n";
  const size_t start = bytes.find(border, random() % bytes.size());
  const size_t end = start == std::string::npos ? start : bytes.find(border, start + 1);
  if (end != std::string::npos) bytes.insert(end, bytes.substr(start, end - start));
}

void mutate_protobuf(std::string& bytes, Random& random) {
  std::vector<std::string> fields = split_message(bytes);
  if (fields.empty()) {
    // Perhaps a tensor's raw integers.
    const int64_t number = edge_number(random);
    if (!bytes.empty() && bytes.size() % sizeof number == 0)
      std::memcpy(&bytes[random() % bytes.size() / sizeof number * sizeof number], &number, sizeof number);
    return;
  }
  // By size, so that the large field with all the content is the likely one.
  auto field = fields.begin();
  for (size_t at = random() % bytes.size(); at >= field->size(); ++field) at -= field->size();
  if (const uint64_t choice = random() % 16; choice < 2) {
    *field = choice == 0 ? "" : *field + pick(fields, random);
  } else {
    mutate_field(*field, random);
  }
  bytes.clear();
  for (const std::string& part : fields) bytes += part;
}

void mutate_database(std::string& bytes, Random& random) {
  sqlite3* database = nullptr;
  sqlite3_open(":memory:", &database);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(database, sqlite3_close);
  auto* content = reinterpret_cast<unsigned char*>(bytes.data());
  sqlite3_deserialize(database, "main", content, std::ssize(bytes), std::ssize(bytes), 0);
  const auto tables = first_column(database, "SELECT name FROM sqlite_master WHERE type = 'table'");
  if (tables.empty()) return;
  const std::string& table = pick(tables, random);
  const auto columns = first_column(database, fmt::format("SELECT name FROM pragma_table_info('{}')", table));
  if (columns.empty()) return;
  const std::array values{edge_text(random), edge_text(random), pick(columns, random), std::string("NULL")};
  first_column(database, fmt::format(R"(UPDATE "{}" SET "{}" = {} WHERE rowid % {} = 0)", table,
                                     pick(columns, random), pick(values, random), 1 + random() % 4));
}

void mutate_safetensors(std::string& bytes, Random& random) {
  uint64_t length = 0;
  if (bytes.size() < sizeof length) return;
  std::memcpy(&length, bytes.data(), sizeof length);
  std::string header = bytes.substr(sizeof length, length);
  mutate_text(header, random);
  bytes.replace(sizeof length, length, header);
  length = header.size();
  std::memcpy(bytes.data(), &length, sizeof length);
}

}  // namespace glassine::fuzz
