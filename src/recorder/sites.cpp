#include "recorder/sites.h"

#include "recorder/format.h"

namespace glassine::recorder {
namespace {

void encode_tensors(format::FieldWriter& fields, const std::vector<TensorInfo>& tensors) {
  fields.number(static_cast<uint32_t>(tensors.size()));
  for (const TensorInfo& tensor : tensors) {
    fields.text(tensor.dtype);
    fields.number(static_cast<uint32_t>(tensor.shape.size()));
    for (const int64_t size : tensor.shape) fields.number(size);
  }
}

}  // namespace

std::string encode_kernel_site(const KernelSite& site) {
  format::FieldWriter fields;
  fields.number(format::SiteKind::kernel);
  fields.text(site.name);
  fields.text(site.type);
  fields.number(site.engine == Engine::matrix ? format::EngineCode::matrix : format::EngineCode::vector);
  fields.number(site.graph);
  fields.number(site.threads);
  fields.number(site.flops);
  fields.number(site.bytes);
  encode_tensors(fields, site.inputs);
  encode_tensors(fields, site.outputs);
  return fields.bytes();
}

std::string encode_host_site(const std::string& category, const std::string& name) {
  format::FieldWriter fields;
  fields.number(format::SiteKind::host);
  fields.text(name);
  fields.text(category);
  return fields.bytes();
}

std::string encode_op_site(std::string_view name, const std::vector<TensorInfo>& inputs) {
  format::FieldWriter fields;
  fields.number(format::SiteKind::op);
  fields.text(name);
  encode_tensors(fields, inputs);
  return fields.bytes();
}

Sites::Sites() {
  using enum format::SiteKind;
  for (const format::SiteKind kind : {program_step, optimizer_step, profiler_step, allocation, release})
    intern(std::string(format::bytes_of(kind)));
}

bool Sites::is_work(uint32_t id) const {
  if (id == format::kArgumentSite || id > count()) return false;
  using enum format::SiteKind;
  format::FieldReader fields(encoded(id));
  const auto kind = fields.number<format::SiteKind>();
  if (kind != host)
    return kind == kernel || kind == op || kind == cell || kind == marker || kind == collective;
  fields.text();
  return fields.text() == "annotation";
}

SiteId Sites::intern(std::string encoded) {
  // Growing first keeps the two containers in step if memory runs out.
  if (by_id_.size() == by_id_.capacity()) by_id_.reserve(2 * by_id_.size() + 16);
  const auto [entry, is_new] = ids_.try_emplace(std::move(encoded), SiteId{count() + 1});
  if (is_new) by_id_.push_back(&entry->first);
  return entry->second;
}

}  // namespace glassine::recorder
