#include "runtime/kernel/matmul.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <cstring>
#include <mutex>

#include "base/fail.h"
#include "glassine/runtime.h"
#include "runtime/kernel/target.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

constexpr double kFlopsPerThread = 5e5;
constexpr int64_t kFloatBytes = sizeof(float);

void check(dnnl_status_t status) {
  if (status == dnnl_success) return;
  fail(status == dnnl_out_of_memory ? ErrorKind::memory : ErrorKind::state,
       fmt::format("matmul: oneDNN failed with status '{}'", dnnl_status2str(status)));
}

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { destroy(handle); }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

// Calls a C constructor, whose first argument receives the handle.
template <class Holder, class... Args>
Holder create(auto constructor, Args... args) {
  typename Holder::pointer handle = nullptr;
  check(constructor(&handle, args...));
  return Holder(handle);
}

using Stream = Owned<dnnl_stream_t, dnnl_stream_destroy>;
using Memory = Owned<dnnl_memory_t, dnnl_memory_destroy>;
using PrimitiveAttributes = Owned<dnnl_primitive_attr_t, dnnl_primitive_attr_destroy>;
using PrimitiveDescription = Owned<dnnl_primitive_desc_t, dnnl_primitive_desc_destroy>;
using PrimitiveHandle = Owned<dnnl_primitive_t, dnnl_primitive_destroy>;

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

dnnl_stream_t stream() {
  thread_local const auto handle = create<Stream>(dnnl_stream_create, engine(), dnnl_stream_default_flags);
  return handle.get();
}

// The last two axes of a layout.
struct Matrix {
  explicit Matrix(const Layout& layout) {
    std::copy(layout.shape.end() - 2, layout.shape.end(), sizes);
    std::copy(layout.strides.end() - 2, layout.strides.end(), strides);
    // The stride of a single row or column means nothing, but oneDNN looks at it.
    if (sizes[1] == 1) strides[1] = 1;
    if (sizes[0] == 1) strides[0] = strides[1] == 1 ? sizes[1] : 1;
  }
  bool has_dense_rows_or_columns() const {
    return (strides[1] == 1 && strides[0] >= sizes[1]) || (strides[0] == 1 && strides[1] >= sizes[0]);
  }
  dnnl_dims_t sizes{}, strides{};
};

// oneDNN's gemm generates its code on first use, which a profile would charge to that one product.
void warm_up_gemm(const Matrix& left, const Matrix& right) {
  static std::array<std::once_flag, 4> done;
  const bool left_by_columns = left.strides[1] != 1, right_by_columns = right.strides[1] != 1;
  std::call_once(done[2 * left_by_columns + right_by_columns], [&] {
    constexpr int64_t kSize = 64;
    std::vector<float> factor(kSize * kSize), product(kSize * kSize);
    check(dnnl_sgemm(left_by_columns ? 'T' : 'N', right_by_columns ? 'T' : 'N', kSize, kSize, kSize, 1,
                     factor.data(), kSize, factor.data(), kSize, 0, product.data(), kSize));
  });
}

#if DNNL_VERSION_MAJOR >= 3
PrimitiveDescription describe_product(const std::array<Matrix, 3>& matrices,
                                      dnnl_primitive_attr_t attributes) {
  std::array<Owned<dnnl_memory_desc_t, dnnl_memory_desc_destroy>, 3> memory;
  for (size_t i = 0; i < 3; ++i) {
    memory[i] = create<decltype(memory)::value_type>(dnnl_memory_desc_create_with_strides, 2,
                                                     matrices[i].sizes, dnnl_f32, matrices[i].strides);
  }
  return create<PrimitiveDescription>(dnnl_matmul_primitive_desc_create, engine(), memory[0].get(),
                                      memory[1].get(), nullptr, memory[2].get(), attributes);
}
#else
PrimitiveDescription describe_product(const std::array<Matrix, 3>& matrices,
                                      dnnl_primitive_attr_t attributes) {
  std::array<dnnl_memory_desc_t, 3> memory{};
  for (size_t i = 0; i < 3; ++i) {
    check(dnnl_memory_desc_init_by_strides(&memory[i], 2, matrices[i].sizes, dnnl_f32, matrices[i].strides));
  }
  dnnl_matmul_desc_t operation{};
  check(dnnl_matmul_desc_init(&operation, &memory[0], &memory[1], nullptr, &memory[2]));
  return create<PrimitiveDescription>(dnnl_primitive_desc_create, &operation, attributes, engine(), nullptr);
}
#endif

}  // namespace

// One product of two matrices, for one caller at a time. oneDNN shares the code of equal products between
// threads, which is safe only because each call brings its own scratchpad.
class Matmul::Primitive {
 public:
  Primitive(const Layout& left, const Layout& right, const Layout& result, int threads) : threads_(threads) {
    const LibraryThreads scope(threads_);
    const auto attributes = create<PrimitiveAttributes>(dnnl_primitive_attr_create);
    check(dnnl_primitive_attr_set_scratchpad_mode(attributes.get(), dnnl_scratchpad_mode_user));
    description_ = describe_product({Matrix(left), Matrix(right), Matrix(result)}, attributes.get());
    handle_ = create<PrimitiveHandle>(dnnl_primitive_create, description_.get());
    if (implementation().starts_with("gemm")) warm_up_gemm(Matrix(left), Matrix(right));
    scratch_bytes_ = dnnl_memory_desc_get_size(memory_of(dnnl_query_scratchpad_md));
    add_argument(DNNL_ARG_SRC, dnnl_query_src_md);
    add_argument(DNNL_ARG_WEIGHTS, dnnl_query_weights_md);
    add_argument(DNNL_ARG_DST, dnnl_query_dst_md);
    if (scratch_bytes_) add_argument(DNNL_ARG_SCRATCHPAD, dnnl_query_scratchpad_md);
  }

  std::string_view implementation() const {
    const char* name = nullptr;
    check(dnnl_primitive_desc_query(description_.get(), dnnl_query_impl_info_str, 0,
                                    static_cast<void*>(&name)));
    return name;
  }

  int threads() const { return threads_; }

  void run(std::byte* left, std::byte* right, std::byte* result) const {
    const LibraryThreads scope(threads_);
    const memory::Block scratch = scratch_bytes_ ? memory::Block(scratch_bytes_) : memory::Block();
    const std::array data{left, right, result, scratch.data()};
    for (size_t i = 0; i < arguments_.size(); ++i)
      check(dnnl_memory_set_data_handle(arguments_[i].memory, data[i]));
    check(dnnl_primitive_execute(handle_.get(), stream(), static_cast<int>(arguments_.size()),
                                 arguments_.data()));
    check(dnnl_stream_wait(stream()));
  }

 private:
  auto memory_of(dnnl_query_t role) const -> decltype(dnnl_primitive_desc_query_md(nullptr, role, 0)) {
    return dnnl_primitive_desc_query_md(description_.get(), role, 0);
  }
  void add_argument(int argument, dnnl_query_t role) {
    memory_.push_back(create<Memory>(dnnl_memory_create, memory_of(role), engine(), nullptr));
    arguments_.push_back({argument, memory_.back().get()});
  }

  int threads_;
  PrimitiveDescription description_;
  PrimitiveHandle handle_;
  size_t scratch_bytes_ = 0;
  std::vector<Memory> memory_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

void Matmul::Factor::pack() {
  if (packing) return;
  // A matrix that the batch repeats is copied once.
  Shape distinct = layout.shape;
  for (size_t i = 0; i + 2 < distinct.size(); ++i) {
    if (layout.strides[i] == 0) distinct[i] = 1;
  }
  packing = packing_launch(DType::float32, distinct, layout.strides);
  layout = *Layout::row_major(distinct).after({ViewKind::broadcast, to_dims(layout.shape)});
}

int64_t Matmul::Factor::offset_of(int64_t matrix) const {
  int64_t offset = 0;
  for (size_t i = layout.shape.size() - 2; i-- > 0; matrix /= layout.shape[i]) {
    offset += matrix % layout.shape[i] * layout.strides[i];
  }
  return offset * kFloatBytes;
}

Matmul::Matmul(const Layout& left, const Layout& right)
    : factors_{{{left}, {right}}},
      batch_(left.shape.begin(), left.shape.end() - 2),
      m_(left.shape[batch_.size()]),
      n_(right.shape.back()),
      k_(left.shape.back()) {
  if (product(batch_) == 0 || m_ == 0 || n_ == 0 || k_ == 0) return;
  for (Factor& factor : factors_) {
    if (!Matrix(factor.layout).has_dense_rows_or_columns()) factor.pack();
  }
  const int wanted = threads_for(static_cast<double>(flops()), kFlopsPerThread);
  const int chunks = product(batch_) >= wanted ? wanted : 1;
  const int threads = wanted > chunks ? runtime::get_num_threads() : 1;
  const auto make_primitive = [&] {
    return std::make_shared<Primitive>(factors_[0].layout, factors_[1].layout, Layout::row_major({m_, n_}),
                                       threads);
  };
  std::shared_ptr<Primitive> first = make_primitive();
  // The reference implementation is a thousand times slower than the others.
  if (first->implementation().starts_with("ref")) {
    for (Factor& factor : factors_) factor.pack();
    first = make_primitive();
  }
  primitives_.push_back(std::move(first));
  while (std::ssize(primitives_) < chunks) primitives_.push_back(make_primitive());
}

int Matmul::threads() const {
  return primitives_.empty() ? 1 : static_cast<int>(primitives_.size()) * primitives_[0]->threads();
}

void Matmul::run(std::byte* left, std::byte* right, std::byte* result) const {
  const int64_t count = product(batch_);
  const int64_t result_bytes = m_ * n_ * kFloatBytes;
  if (primitives_.empty()) {
    std::memset(result, 0, count * result_bytes);
    return;
  }
  std::array data{left, right};
  std::array<memory::Block, 2> copies;
  for (size_t i = 0; i < 2; ++i) {
    const Factor& factor = factors_[i];
    if (!factor.packing) continue;
    copies[i] = memory::Block(factor.offset_of(count - 1) + k_ * (i == 0 ? m_ : n_) * kFloatBytes);
    factor.packing->run(std::array{data[i], copies[i].data()});
    data[i] = copies[i].data();
  }
  const auto chunks = static_cast<int>(primitives_.size());
  SmallVector<std::exception_ptr, 16> failures(chunks);
  parallel_for(chunks, [&](int chunk) {
    try {
      for (int64_t i = count * chunk / chunks; i < count * (chunk + 1) / chunks; ++i) {
        primitives_[chunk]->run(data[0] + factors_[0].offset_of(i), data[1] + factors_[1].offset_of(i),
                                result + i * result_bytes);
      }
    } catch (...) {
      failures[chunk] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace glassine::kernel
