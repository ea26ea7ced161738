// What the routines need of oneDNN, the same for 2.6 and 3.x.
#pragma once

#include <oneapi/dnnl/dnnl.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "glassine/tensor.h"

namespace glassine::kernel::onednn {

void check(dnnl_status_t status);
dnnl_engine_t engine();

// How an array lies in memory.
class Format {
 public:
  using Handle = decltype(dnnl_primitive_desc_query_md(nullptr, dnnl_query_src_md, 0));

  static Format strided(DType dtype, const Shape& shape, const Strides& strides);
  // With dnnl_format_tag_any, the primitive chooses.
  static Format tagged(DType dtype, const Shape& shape, dnnl_format_tag_t tag);
  explicit Format(std::shared_ptr<std::remove_pointer_t<Handle>> handle) : handle_(std::move(handle)) {}

  Handle get() const { return handle_.get(); }
  size_t bytes() const { return dnnl_memory_desc_get_size(get()); }
  friend bool operator==(const Format& a, const Format& b) {
    return dnnl_memory_desc_equal(a.get(), b.get()) != 0;
  }

 private:
  std::shared_ptr<std::remove_pointer_t<Handle>> handle_;
};

using Describe =
    std::function<dnnl_status_t(dnnl_primitive_desc_t* description, dnnl_primitive_attr_t attributes)>;
using Description = std::shared_ptr<dnnl_primitive_desc>;

// Null where oneDNN has no implementation.
Description describe(const Describe& create, int threads);
// Whether it is missing, or the reference code, which is a thousand times slower than the rest.
bool is_reference(const Description& description);

// For one caller at a time. oneDNN shares the code of equal primitives between threads, which is safe only
// because each call brings its own scratchpad.
class Primitive {
 public:
  // `arguments` are DNNL_ARG_ numbers.
  Primitive(Description description, const std::vector<int>& arguments, int threads);
  Primitive(const Describe& create, const std::vector<int>& arguments, int threads)
      : Primitive(describe(create, threads), arguments, threads) {}
  static Primitive reorder(const Format& from, const Format& to, int threads);

  // The same work for another caller, at a fraction of the cost of describing it again.
  Primitive twin() const;

  std::string_view implementation() const;
  bool is_reference() const { return onednn::is_reference(description_); }
  int threads() const { return threads_; }
  Format format_of(int argument) const;

  // One address per argument.
  void run(SmallVector<std::byte*, 5> addresses) const;

 private:
  int threads_;
  Description description_;
  std::shared_ptr<dnnl_primitive> handle_;
  size_t scratch_bytes_ = 0;
  std::vector<std::shared_ptr<dnnl_memory>> memory_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

}  // namespace glassine::kernel::onednn
