// Describes sites, and lays out the events that have arguments.
#include "recorder/events.h"

#include <bit>

#include "glassine/recorder.h"
#include "recorder/process.h"

namespace glassine::recorder {
namespace {

constexpr std::string_view kDefaultDomain = "default";

template <class Encode>
SiteId intern_site(const Encode& encode) noexcept {
  try {
    std::string encoded = encode();
    return Locked()->intern(std::move(encoded));
  } catch (const std::exception&) {
    return SiteId::none;
  }
}

void add_field(format::FieldWriter& fields, std::string_view text) { fields.text(text); }
void add_field(format::FieldWriter& fields, uint32_t number) { fields.number(number); }
void add_field(format::FieldWriter& fields, int64_t number) { fields.number(number); }

template <class... Fields>
SiteId site_of(format::SiteKind kind, Fields... values) noexcept {
  return intern_site([&] {
    format::FieldWriter fields;
    fields.number(kind);
    (add_field(fields, values), ...);
    return fields.bytes();
  });
}

SiteId marker_site(std::string_view domain, format::MarkerForm form) noexcept {
  return site_of(format::SiteKind::marker, domain, static_cast<uint32_t>(form));
}

bool is_domain_wanted(std::string_view domain) noexcept {
  if (!enabled(Feature::markers)) return false;
  const Locked process;
  return process->active() != nullptr && keeps_domain(process->active()->settings().contents, domain);
}

void record_memory(SiteId site, const MemoryChange& change) noexcept {
  const std::array arguments{argument(Key::address, reinterpret_cast<uintptr_t>(change.address)),
                             argument(Key::allocated, change.allocated),
                             argument(Key::reserved, change.reserved)};
  record_moment(site, change.bytes, arguments);
}

std::string_view text_or(const char* text, std::string_view otherwise) {
  return text != nullptr ? text : otherwise;
}

}  // namespace

constinit thread_local Whereabouts whereabouts;

TextArguments::TextArguments(std::string_view text) noexcept {
  size_t size = std::min(text.size(), kMostBytes);
  const auto continues_a_character = [&] { return (static_cast<unsigned char>(text[size]) & 0xC0) == 0x80; };
  while (size > 0 && size < text.size() && continues_a_character()) --size;
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + offset, std::min(sizeof word, size - offset));
    slots_[count_++] = argument(Key::text, word);
  }
}

SiteId kernel_site(const KernelSite& site) noexcept {
  return intern_site([&] { return encode_kernel_site(site); });
}

SiteId host_site(const std::string& category, const std::string& name) noexcept {
  return intern_site([&] { return encode_host_site(category, name); });
}

SiteId op_site(std::string_view name, const std::vector<TensorInfo>& inputs) noexcept {
  return intern_site([&] { return encode_op_site(name, inputs); });
}

SiteId cell_site(std::string_view path, std::string_view class_name) noexcept {
  return site_of(format::SiteKind::cell, path, class_name);
}

SiteId frame_site(SiteId caller, std::string_view file, uint32_t line, std::string_view function) noexcept {
  return site_of(format::SiteKind::frame, static_cast<uint32_t>(caller), file, line, function);
}

SiteId counter_site(std::string_view group, std::string_view name, std::string_view unit) noexcept {
  return site_of(format::SiteKind::counter, group, name, unit);
}

SiteId collective_site(std::string_view name, std::string_view group, uint32_t group_size,
                       std::string_view dtype, int64_t elements, int64_t output_elements) noexcept {
  return site_of(format::SiteKind::collective, name, group, group_size, dtype, elements, output_elements);
}

void record_count(SiteId counter, double value) noexcept {
  record_moment(counter, 0, std::array{argument(Key::value, std::bit_cast<uint64_t>(value))});
}

void record_allocation(const MemoryChange& change) noexcept { record_memory(kAllocationSite, change); }

void record_release(const MemoryChange& change) noexcept { record_memory(kReleaseSite, change); }

void mark(std::string_view message, std::string_view domain) noexcept {
  if (is_domain_wanted(domain))
    record_moment(marker_site(domain, format::MarkerForm::mark), 0, TextArguments(message).get());
}

uint32_t start_range(std::string_view message, std::string_view domain) noexcept {
  if (!is_domain_wanted(domain)) return 0;
  static std::atomic<uint64_t> started{0};
  // Never 0, nor the value that stands for an overflow.
  const auto id =
      static_cast<uint32_t>(started.fetch_add(1, std::memory_order_relaxed) % (UINT32_MAX - 1) + 1);
  const SiteId site = marker_site(domain, format::MarkerForm::range_start);
  return record_moment(site, id, TextArguments(message).get()) ? id : 0;
}

void end_range(uint32_t id) noexcept {
  // Its start has the range's domain.
  if (id != 0 && enabled(Feature::markers))
    record_moment(marker_site(kDefaultDomain, format::MarkerForm::range_end), id, {});
}

void note(const std::string& key, const std::string& value) noexcept {
  try {
    Locked()->note(key, value);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): readers say what a capture lacks.
  }
}

}  // namespace glassine::recorder

void glassine_mark(const char* message, const char* domain) {
  using namespace glassine::recorder;
  mark(text_or(message, ""), text_or(domain, kDefaultDomain));
}

uint32_t glassine_range_start(const char* message, const char* domain) {
  using namespace glassine::recorder;
  return start_range(text_or(message, ""), text_or(domain, kDefaultDomain));
}

void glassine_range_end(uint32_t id) { glassine::recorder::end_range(id); }
