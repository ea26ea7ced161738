#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "glassine/autograd.h"
#include "recorder/recorder.h"
#include "runtime/checkpoint/formats.h"
#include "runtime/checkpoint/pool.h"
#include "runtime/ops/dispatch.h"
#include "runtime/process/long_call.h"

namespace glassine::checkpoint {
namespace {

namespace fs = std::filesystem;

// Sets it if given one, and returns the one before.
std::shared_ptr<FileSystem> file_system(std::shared_ptr<FileSystem> replacement = nullptr) {
  static std::mutex mutex;
  static auto* current = new std::shared_ptr<FileSystem>(local_file_system());
  const std::lock_guard guard(mutex);
  return replacement ? std::exchange(*current, std::move(replacement)) : *current;
}

// Gives a reservation back unless it has been handed on.
class Room {
 public:
  explicit Room(uint64_t bytes) {
    const LongCall long_call;
    is_granted_ = bytes == 0 || Pool::instance().reserve(bytes);
    bytes_ = is_granted_ ? bytes : 0;
  }
  ~Room() { Pool::instance().release(bytes_); }
  Room(const Room&) = delete;
  Room& operator=(const Room&) = delete;

  bool is_granted() const { return is_granted_; }
  uint64_t hand_on() { return std::exchange(bytes_, 0); }

 private:
  bool is_granted_;
  uint64_t bytes_;
};

class MemoryReader final : public FileSystem::Reader {
 public:
  explicit MemoryReader(std::string content) : content_(std::move(content)) {}
  uint64_t size() override { return content_.size(); }
  void read(uint64_t offset, std::span<char> bytes) override {
    content_.copy(bytes.data(), bytes.size(), offset);
  }

 private:
  std::string content_;
};

// Returns the bytes of the tensors.
uint64_t check_entries(const Entries& entries) {
  if (entries.empty()) fail({"save_checkpoint", "save_obj", "nothing to save", "at least one tensor"});
  std::unordered_set<std::string_view> names;
  uint64_t bytes = 0;
  for (const auto& [name, value] : entries) {
    if (name.empty() || !names.insert(name).second) {
      fail({"save_checkpoint", "save_obj",
            name.empty() ? "an empty name" : fmt::format("two tensors named '{}'", name),
            "a name of its own for each"});
    }
    if (const Tensor* tensor = std::get_if<Tensor>(&value))
      bytes += tensor->numel() * item_size(tensor->dtype());
  }
  return bytes;
}

Entries with_ready_values(Entries entries, bool copies) {
  for (Entry& entry : entries) {
    Tensor* tensor = std::get_if<Tensor>(&entry.value);
    if (!tensor) continue;
    tensor->impl().storage->prepare_read();
    if (copies || !tensor->is_contiguous()) *tensor = ops::snapshot(*tensor);
    tensor->impl().storage->prepare_read();  // The copy may be on a stream.
  }
  return entries;
}

void write(FileSystem& system, const fs::path& path, const Entries& entries, const SaveOptions& options) {
  static const recorder::SiteId site = recorder::host_site("checkpoint", "save");
  const recorder::Span span(site);
  const std::unique_ptr<FileSystem::Writer> file = system.create(path);
  (options.format == Format::ckpt ? write_ckpt : write_safetensors)(*file, entries, options.has_crc);
  file->commit();
}

Format format_of(const Source& source) {
  const std::string head = source.read(0, 64);
  // A header's length, of which the high half is zero, and then its JSON.
  if (head.size() > 8 && head.substr(4, 5) == std::string_view("\0\0\0\0{", 5)) return Format::safetensors;
  if (head.empty()) source.reject("it is empty; copy it again, or use an earlier one");
  if (head.starts_with("PK") || head.starts_with('\x80'))
    source.reject("it looks like PyTorch's or NumPy's; convert it to safetensors");
  if (head.starts_with("version "))
    source.reject("it is a Git LFS pointer; fetch the file with 'git lfs pull'");
  return Format::ckpt;
}

std::string key_of(const fs::path& path) {
  return path.empty() ? "" : fs::absolute(path).lexically_normal().native();
}

}  // namespace

void set_file_system(std::shared_ptr<FileSystem> replacement) {
  if (!replacement) fail({"set_file_system", "file_system", "null", "a file system"});
  file_system(std::move(replacement));
}

void set_pool_capacity(uint64_t bytes) { Pool::instance().set_capacity(bytes); }
bool is_saving() { return Pool::instance().is_busy(); }

void wait() {
  const LongCall long_call;
  Pool::instance().wait();
  Pool::instance().report_failures();
}

void save(const fs::path& path, const Entries& entries, const SaveOptions& options) {
  if (path.empty()) fail({"save_checkpoint", "ckpt_file_name", "''", "a path"});
  const uint64_t bytes = check_entries(entries);
  Pool& pool = Pool::instance();
  pool.take(key_of(path));
  const std::shared_ptr<FileSystem> system = file_system();
  Room room(options.is_asynchronous ? bytes : 0);
  const bool is_deferred = options.is_asynchronous && room.is_granted();
  Entries values = with_ready_values(entries, is_deferred);
  if (is_deferred) {
    // The working folder may change before the thread gets to it.
    const fs::path fixed = system == local_file_system() ? fs::absolute(path) : path;
    pool.submit([=, values = std::move(values)] { write(*system, fixed, values, options); }, room.hand_on());
  } else {
    const LongCall long_call;
    pool.wait();
    write(*system, path, values, options);
  }
  // Last, so that an earlier failure does not cost this save too.
  pool.report_failures();
}

bool preload(const fs::path& path) {
  wait();
  const std::unique_ptr<FileSystem::Reader> reader = file_system()->open(path);
  Room room(reader->size());
  if (!room.is_granted()) return false;
  const LongCall long_call;
  Pool::Preloaded file{reader->version(), std::string(reader->size(), '\0')};
  reader->read(0, file.content);
  Pool::instance().keep(key_of(path), std::move(file));
  room.hand_on();
  return true;
}

Entries load(const fs::path& path, const LoadOptions& options) {
  wait();
  static const recorder::SiteId site = recorder::host_site("checkpoint", "load");
  const recorder::Span span(site);
  const LongCall long_call;
  std::unique_ptr<FileSystem::Reader> reader = file_system()->open(path);
  if (auto kept = Pool::instance().take(key_of(path)); kept && kept->version == reader->version()) {
    reader = std::make_unique<MemoryReader>(std::move(kept->content));
  }
  const Source source{path, *reader, options};
  const Format format = format_of(source);
  if (options.format.value_or(format) != format) {
    source.reject(
        fmt::format("it is {} safetensors file; leave the format out", format == Format::ckpt ? "no" : "a"));
  }
  return format == Format::ckpt ? read_ckpt(source) : read_safetensors(source);
}

Entries entries_of(const nn::Cell& cell) {
  Entries entries;
  for (const auto& [name, tensor] : cell.parameters_and_names()) entries.push_back({name, tensor});
  return entries;
}

void load_into(const nn::Cell& cell, const Entries& entries) {
  std::unordered_map<std::string_view, const Tensor*> by_name;
  for (const Entry& entry : entries) by_name[entry.name] = std::get_if<Tensor>(&entry.value);
  const std::vector<nn::NamedParameter> parameters = cell.parameters_and_names();
  for (const auto& [name, parameter] : parameters) {
    const Tensor* value = by_name[name];
    if (value && value->shape() == parameter.shape() && value->dtype() == parameter.dtype()) continue;
    fail({"load_into", "entries", fmt::format("{} for '{}'", value ? describe(*value) : "no tensor", name),
          describe(parameter)});
  }
  const NoGrad no_grad;
  for (const auto& [name, parameter] : parameters) assign(parameter, *by_name[name]);
}

}  // namespace glassine::checkpoint
