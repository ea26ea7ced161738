#include "profiler/import/recordings.h"

#include <filesystem>
#include <set>

#include "base/run_names.h"
#include "base/text.h"
#include "profiler/import/vendor_folder.h"
#include "recorder/format.h"

namespace glassine::profiler {
namespace {

namespace fs = std::filesystem;

std::string folder_of(const std::string& path) {
  const fs::path parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

void sort_best_first(std::vector<Source>& sources) {
  std::ranges::sort(sources, {}, [](const Source& source) {
    return std::tie(source.importer, source.identity.started_ns, source.path);
  });
}

class Grouping {
 public:
  void add(Source source) {
    const Family family = source.identity.family;
    const bool has_parts = !source.identity.parts.empty();
    if (family == Family::vendor ||
        (family == Family::single && !has_parts && is_vendor_timeline(source.path))) {
      vendor_[vendor_place(source.path)].push_back(std::move(source));
    } else if (family == Family::single) {
      add_recording(source.path, family, {source});
    } else {
      by_folder_[{family, folder_of(source.path)}].push_back(std::move(source));
    }
  }

  std::vector<Recording> finish() && {
    std::set<std::string> our_runs;
    for (auto& [key, sources] : by_folder_) {
      const auto& [family, folder] = key;
      if (family == Family::xla) {
        add_xla(std::move(sources));
      } else if (family == Family::cluster) {
        add_recording(folder, family, std::move(sources));
      } else {
        const CaptureFolders around = capture_folders(folder);
        const std::string run = around.outermost().empty() ? folder : around.outermost();
        our_runs.insert(fs::weakly_canonical(run));
        add_captures(sources.size() == 1 && run == folder ? sources.front().path : run, std::move(sources));
      }
    }
    for (auto& [place, sources] : vendor_) {
      // The tables beside our captures were made from them.
      const fs::path root = our_runs.empty() ? fs::path() : fs::weakly_canonical(place.root);
      const bool is_further_rank = root.filename().native().starts_with("rank_") &&
                                   root.parent_path().filename().native().starts_with("PROF_");
      if (!our_runs.contains(is_further_rank ? root.parent_path() : root))
        add_vendor(place, std::move(sources));
    }
    drop_digests();
    adopt_other_frameworks();
    return std::move(recordings_);
  }

 private:
  Recording* add_recording(const std::string& path, Family family, std::vector<Source> sources) {
    sort_best_first(sources);
    Recording recording{.path = path, .family = family, .folder = folder_of(path)};
    std::set<int32_t> parts;
    for (Source& source : sources) {
      if (!recording.rank) recording.rank = source.identity.rank;
      recording.is_derived |= source.identity.is_derived;
      if (!recording.world_size) recording.world_size = source.identity.world_size;
      for (const int32_t part : std::exchange(source.identity.parts, {})) parts.insert(part);
    }
    recording.sources = std::move(sources);
    if (parts.empty())
      return family == Family::cluster ? nullptr : &recordings_.emplace_back(std::move(recording));
    recording.documents = std::make_shared<SharedDocuments>();
    for (const int32_t part : parts) {
      recording.rank = recording.part = part;
      recordings_.push_back(recording);
    }
    return nullptr;
  }

  // A process that names no rank, such as the launcher, goes with the lowest.
  void add_captures(const std::string& path, std::vector<Source> sources) {
    std::map<std::optional<int32_t>, std::vector<Source>> ranks;
    for (Source& source : sources) ranks[source.identity.rank].push_back(std::move(source));
    if (ranks.size() > 1 && ranks.contains(std::nullopt)) {
      std::ranges::move(ranks.begin()->second, std::back_inserter(std::next(ranks.begin())->second));
      ranks.erase(ranks.begin());
    }
    for (auto& [rank, files] : ranks) add_recording(path, Family::capture, std::move(files));
  }

  // JAX writes each host's capture as <host>.xplane.pb and <host>.trace.json.gz, and may add a third form.
  void add_xla(std::vector<Source> sources) {
    sort_best_first(sources);
    const auto host_of = [](const Source& source) {
      const std::string_view name = after_last(source.path, "/");
      return std::string(name.substr(0, std::min(name.find(".xplane"), name.find(".trace."))));
    };
    std::map<std::string, std::vector<Source>> hosts;
    for (Source& source : sources) {
      if (sources.size() > 1 && host_of(source).starts_with("perfetto_trace")) continue;
      std::vector<Source>& forms = hosts[host_of(source)];
      if (forms.empty() || forms.back().importer != source.importer) forms.push_back(source);
    }
    for (auto& [host, forms] : hosts) add_recording(forms.front().path, Family::xla, forms);
  }

  void add_vendor(const VendorPlace& place, std::vector<Source> sources) {
    std::map<const Importer*, std::vector<Source>> kinds;
    for (Source& source : sources) kinds[source.importer].push_back(std::move(source));
    std::vector<Source> chosen;
    for (auto& [importer, files] : kinds) {
      for (const Source& stranger : keep_one_export(files)) {
        // Inside a profiler's folder it is a copy; elsewhere it may be another run's table.
        if (fs::weakly_canonical(folder_of(stranger.path)) == fs::weakly_canonical(place.root))
          add_recording(stranger.path, Family::vendor, {stranger});
      }
      chosen.insert(chosen.end(), files.begin(), files.end());
    }
    const std::string path = chosen.size() == 1 ? chosen.front().path : place.root;
    if (Recording* recording = add_recording(path, Family::vendor, std::move(chosen))) {
      describe_vendor_recording(place, *recording);
      if (place.flat_id) digests_.emplace(recordings_.size() - 1, place.root);
    }
  }

  // `record` names their ranks, and made the tables beside them from them.
  void adopt_other_frameworks() {
    const std::string marker = '/' + std::string(recorder::format::kCaptureSubfolder) + '/';
    std::set<std::string> outputs;
    for (Recording& recording : recordings_) {
      if (recording.family == Family::capture) continue;
      const std::string path = fs::weakly_canonical(recording.sources.front().path);
      const size_t at = path.rfind(marker);
      if (at == std::string::npos) continue;
      const std::optional<RecordingName> name =
          parse_recording_name(split(std::string_view(path).substr(at + marker.size()), '/').front());
      if (!name) continue;
      if (name->rank) recording.rank = name->rank;
      recording.device = name->device.value_or(recording.device);
      outputs.insert(path.substr(0, at) + "/mindstudio_profiler_output");
    }
    std::erase_if(recordings_, [&](const Recording& recording) {
      return !outputs.empty() &&
             outputs.contains(fs::weakly_canonical(folder_of(recording.sources.front().path)));
    });
  }

  // Cluster tables and the flat layout digest the rank folders that lie beside them.
  void drop_digests() {
    std::multimap<int32_t, std::string> folders;
    for (size_t index = 0; index < recordings_.size(); ++index) {
      const Recording& recording = recordings_[index];
      if (recording.family == Family::cluster)
        digests_.emplace(index, fs::weakly_canonical(recording.path).parent_path());
    }
    for (size_t index = 0; !digests_.empty() && index < recordings_.size(); ++index) {
      const Recording& recording = recordings_[index];
      if (recording.rank && recording.family == Family::vendor && !digests_.contains(index))
        folders.emplace(*recording.rank, fs::weakly_canonical(recording.path));
    }
    for (const auto& [index, folder] : digests_) {
      const std::string prefix = fs::weakly_canonical(folder) / "";
      for (auto [other, last] = folders.equal_range(*recordings_[index].rank); other != last; ++other) {
        const std::string_view rest =
            std::string_view(other->second).substr(std::min(prefix.size(), other->second.size()));
        const bool is_beside = !contains(rest.substr(0, rest.find("/ASCEND_PROFILER_OUTPUT")), "/");
        if (other->second.starts_with(prefix) && is_beside) recordings_[index].sources.clear();
      }
    }
    std::erase_if(recordings_, [](const Recording& recording) { return recording.sources.empty(); });
  }

  std::vector<Recording> recordings_;
  std::map<VendorPlace, std::vector<Source>> vendor_;
  std::map<std::pair<Family, std::string>, std::vector<Source>> by_folder_;
  std::map<size_t, std::string> digests_;  // From a recording to the folder in which its originals would be.
};

}  // namespace

CaptureFolders capture_folders(const std::string& folder) {
  // The path as it was given serves as long as it names the folder above.
  const auto parent_of = [](const fs::path& path) {
    const fs::path parent = path.parent_path();
    std::error_code ignored;
    return is_any_of(parent.filename().native(), {"", ".", ".."})
               ? fs::weakly_canonical(fs::absolute(path), ignored).parent_path()
               : parent;
  };
  const fs::path data = parent_of(fs::path(folder) / "file"), host = parent_of(data);
  if (host.filename() / data.filename() != recorder::format::kCaptureSubfolder) return {};
  const fs::path run = parent_of(host), rank = parent_of(run);
  std::error_code ignored;
  const bool is_rank = rank.filename().native().ends_with("_ascend_ms") ||
                       fs::exists(rank / "ASCEND_PROFILER_OUTPUT", ignored);
  return {run, is_rank ? rank : fs::path()};
}

int64_t file_bytes(std::span<const Recording> recordings) {
  int64_t bytes = 0;
  for (const Recording& recording : recordings) {
    for (const Source& source : recording.sources) {
      std::error_code vanished;
      const uintmax_t size = fs::file_size(source.path, vanished);
      bytes += vanished ? 0 : static_cast<int64_t>(size);
    }
  }
  return bytes;
}

std::vector<Recording> group_recordings(std::vector<Source> sources) {
  Grouping grouping;
  for (Source& source : sources) grouping.add(std::move(source));
  return std::move(grouping).finish();
}

}  // namespace glassine::profiler
