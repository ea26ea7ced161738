#include "profiler/import/importers.h"

#include <array>

#include "base/files.h"
#include "profiler/import/capture.h"

namespace glassine::profiler {
namespace {

constexpr std::array kImporters{
    Importer{sniff_capture, read_capture},
};

}  // namespace

std::optional<Source> identify(const std::string& path) {
  const std::string head = read_file(path, kSniffedBytes);
  for (const Importer& importer : kImporters) {
    if (const std::optional<Identity> identity = importer.sniff(head))
      return Source{path, &importer, *identity};
  }
  return std::nullopt;
}

}  // namespace glassine::profiler
