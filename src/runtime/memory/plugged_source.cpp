// Memory from the user's own allocator.
#include <bit>
#include <unordered_map>

#include "base/fail.h"
#include "base/trusted_files.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/source.h"

namespace glassine::memory {
namespace {

class PluggedSource final : public Source {
 public:
  explicit PluggedSource(runtime::PluggableAllocator allocator) : allocator_(std::move(allocator)) {}

  std::byte* take(size_t bytes, size_t room) override {
    const size_t asked = bytes + padding_;
    void* given = asked <= room ? allocator_.alloc(asked, 0, nullptr) : nullptr;
    if (!given) return nullptr;
    const auto address = std::bit_cast<uintptr_t>(given);
    const size_t gap = -address % kAlignment;
    if (address % kLeastAlignment != 0) {
      allocator_.free(given, asked, nullptr);
      fail(ErrorKind::state, fmt::format("the allocator {} returned misaligned memory at {:#x}; return a "
                                         "multiple of {} as malloc does, or better of {}",
                                         allocator_.name, address, kLeastAlignment, kAlignment));
    }
    if (gap > padding_) {
      allocator_.free(given, asked, nullptr);
      padding_ = kAlignment - kLeastAlignment;
      return take(bytes, room);
    }
    std::byte* data = static_cast<std::byte*>(given) + gap;
    taken_[data] = {given, asked};
    reserved_ += asked;
    return data;
  }

  void give(std::byte* data, size_t) override {
    const auto [given, asked] = taken_.extract(data).mapped();
    reserved_ -= asked;
    allocator_.free(given, asked, nullptr);
  }

  size_t reserved() const override { return reserved_; }
  std::string refusal() const override {
    return fmt::format("the allocator {} returned null", allocator_.name);
  }

 private:
  static constexpr size_t kLeastAlignment = 16;

  runtime::PluggableAllocator allocator_;
  std::unordered_map<std::byte*, std::pair<void*, size_t>> taken_;
  size_t padding_ = 0;  // Asked for once the allocator has shown that it aligns less than kernels need.
  size_t reserved_ = 0;
};

}  // namespace

std::unique_ptr<Source> plugged_source(runtime::PluggableAllocator allocator) {
  if (!allocator.alloc || !allocator.free) fail({"MemPool", "allocator", "a null function", "two functions"});
  return std::make_unique<PluggedSource>(std::move(allocator));
}

}  // namespace glassine::memory

namespace glassine::runtime {

PluggableAllocator PluggableAllocator::load(const std::filesystem::path& library,
                                            const std::string& alloc_name, const std::string& free_name) {
  const TrustedLibrary code(library, "the allocator library");
  return {reinterpret_cast<Alloc>(code.symbol(alloc_name)), reinterpret_cast<Free>(code.symbol(free_name)),
          fmt::format("'{}' of '{}'", alloc_name, library.native())};
}

}  // namespace glassine::runtime
