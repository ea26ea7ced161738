#include "runtime/kernel/onednn.h"

#include <oneapi/dnnl/dnnl_debug.h>

#include "base/fail.h"
#include "runtime/kernel/target.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/threads.h"

namespace glassine::kernel::onednn {
namespace {

// Calls a C constructor, whose first argument receives the handle.
template <class T, class... Parameters, class... Args>
std::shared_ptr<T> create(dnnl_status_t (*destroy)(T*), dnnl_status_t (*constructor)(T**, Parameters...),
                          Args... args) {
  T* handle = nullptr;
  check(constructor(&handle, args...));
  return {handle, destroy};
}

dnnl_stream_t stream() {
  thread_local const auto handle =
      create(dnnl_stream_destroy, dnnl_stream_create, engine(), dnnl_stream_default_flags);
  return handle.get();
}

dnnl_data_type_t type_of(DType dtype) {
  GLASSINE_ASSERT(dtype == DType::float32 || dtype == DType::bfloat16);
  return dtype == DType::float32 ? dnnl_f32 : dnnl_bf16;
}

std::string_view implementation_of(const Description& description) {
  const char* name = nullptr;
  check(dnnl_primitive_desc_query(description.get(), dnnl_query_impl_info_str, 0, static_cast<void*>(&name)));
  return name;
}

}  // namespace

void check(dnnl_status_t status) {
  if (status == dnnl_success) return;
  fail(status == dnnl_out_of_memory ? ErrorKind::memory : ErrorKind::state,
       fmt::format("oneDNN failed with status '{}'", dnnl_status2str(status)));
}

dnnl_engine_t engine() {
  static dnnl_engine_t const handle = [] {
    // It is refused, harmlessly, where another library in the process has used oneDNN already.
    const Target& target = host_target();
    if (target.is_lowered)
      dnnl_set_max_cpu_isa(target.isa == Isa::avx2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
    dnnl_engine_t created = nullptr;
    check(dnnl_engine_create(&created, dnnl_cpu, 0));
    return created;
  }();
  return handle;
}

#if DNNL_VERSION_MAJOR >= 3
Format Format::strided(DType dtype, const Shape& shape, const Strides& strides) {
  return Format(create(dnnl_memory_desc_destroy, dnnl_memory_desc_create_with_strides,
                       static_cast<int>(shape.size()), shape.data(), type_of(dtype), strides.data()));
}

Format Format::tagged(DType dtype, const Shape& shape, dnnl_format_tag_t tag) {
  return Format(create(dnnl_memory_desc_destroy, dnnl_memory_desc_create_with_tag,
                       static_cast<int>(shape.size()), shape.data(), type_of(dtype), tag));
}
#else
Format Format::strided(DType dtype, const Shape& shape, const Strides& strides) {
  auto format = std::make_shared<dnnl_memory_desc_t>();
  check(dnnl_memory_desc_init_by_strides(format.get(), static_cast<int>(shape.size()), shape.data(),
                                         type_of(dtype), strides.data()));
  return Format(format);
}

Format Format::tagged(DType dtype, const Shape& shape, dnnl_format_tag_t tag) {
  auto format = std::make_shared<dnnl_memory_desc_t>();
  check(dnnl_memory_desc_init_by_tag(format.get(), static_cast<int>(shape.size()), shape.data(),
                                     type_of(dtype), tag));
  return Format(format);
}
#endif

Description describe(const Describe& create_description, int threads) {
  const LibraryThreads scope(threads);
  const auto attributes = create(dnnl_primitive_attr_destroy, dnnl_primitive_attr_create);
  check(dnnl_primitive_attr_set_scratchpad_mode(attributes.get(), dnnl_scratchpad_mode_user));
  dnnl_primitive_desc_t description = nullptr;
  const dnnl_status_t status = create_description(&description, attributes.get());
  if (status == dnnl_unimplemented) return nullptr;
  check(status);
  return {description, dnnl_primitive_desc_destroy};
}

bool is_reference(const Description& description) {
  return !description || implementation_of(description).starts_with("ref");
}

Primitive::Primitive(Description description, const std::vector<int>& arguments, int threads)
    : threads_(threads), description_(std::move(description)) {
  if (!description_) check(dnnl_unimplemented);
  const LibraryThreads scope(threads_);
  handle_ = create(dnnl_primitive_destroy, dnnl_primitive_create, description_.get());
  const auto add_argument = [&](int argument) {
    memory_.push_back(
        create(dnnl_memory_destroy, dnnl_memory_create, format_of(argument).get(), engine(), nullptr));
    arguments_.push_back({argument, memory_.back().get()});
  };
  for (const int argument : arguments) add_argument(argument);
  scratch_bytes_ = format_of(DNNL_ARG_SCRATCHPAD).bytes();
  if (scratch_bytes_) add_argument(DNNL_ARG_SCRATCHPAD);
}

Primitive Primitive::reorder(const Format& from, const Format& to, int threads) {
  const auto describe_reorder = [&](dnnl_primitive_desc_t* description, dnnl_primitive_attr_t attributes) {
    return dnnl_reorder_primitive_desc_create(description, from.get(), engine(), to.get(), engine(),
                                              attributes);
  };
  return {describe_reorder, {DNNL_ARG_FROM, DNNL_ARG_TO}, threads};
}

Primitive Primitive::twin() const {
  Primitive other = *this;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    other.memory_[i] = create(dnnl_memory_destroy, dnnl_memory_create, format_of(arguments_[i].arg).get(),
                              engine(), nullptr);
    other.arguments_[i].memory = other.memory_[i].get();
  }
  return other;
}

std::string_view Primitive::implementation() const { return implementation_of(description_); }

Format Primitive::format_of(int argument) const {
  return Format(
      {description_, dnnl_primitive_desc_query_md(description_.get(), dnnl_query_exec_arg_md, argument)});
}

void Primitive::run(SmallVector<std::byte*, 5> addresses) const {
  const LibraryThreads scope(threads_);
  const memory::Block scratch = scratch_bytes_ ? memory::Block(scratch_bytes_) : memory::Block();
  addresses.push_back(scratch.data());
  for (size_t i = 0; i < arguments_.size(); ++i)
    check(dnnl_memory_set_data_handle(arguments_[i].memory, addresses[i]));
  check(dnnl_primitive_execute(handle_.get(), stream(), static_cast<int>(arguments_.size()),
                               arguments_.data()));
  check(dnnl_stream_wait(stream()));
}

}  // namespace glassine::kernel::onednn
