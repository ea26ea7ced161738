#include "runtime/kernel/kernel_cache.h"

#include <gnu/lib-names.h>
#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/LLJIT.h>
#include <llvm/Config/llvm-config.h>
#include <pthread.h>

#include <mutex>
#include <unordered_map>

#include "base/fail.h"
#include "glassine/runtime.h"
#include "runtime/kernel/codegen.h"
#include "runtime/kernel/disk_cache.h"
#include "runtime/process/counters.h"
#include "runtime/process/threads.h"
#include "runtime/profiling/spans.h"

namespace glassine::kernel {
namespace {

void check(LLVMErrorRef error) {
  if (!error) return;
  char* message = LLVMGetErrorMessage(error);
  const std::string text = message;
  LLVMDisposeErrorMessage(message);
  fail(ErrorKind::state, "LLVM cannot load a kernel: " + text);
}

class KernelCache {
 public:
  KernelCache() {
    initialize_llvm();
    check(LLVMOrcCreateLLJIT(&jit_, nullptr));
    // pow and the trigonometric functions are libm's.
    LLVMOrcDefinitionGeneratorRef libm = nullptr;
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&libm, LIBM_SO, LLVMOrcLLJITGetGlobalPrefix(jit_),
                                                            nullptr, nullptr));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit_), libm);
  }

  Function find(const std::string& description) const {
    const auto found = functions_.find(description);
    return found == functions_.end() ? nullptr : found->second;
  }

  void load(const std::map<std::string, std::pair<Body, Loops>>& kernels) {
    struct Job {
      const std::string& description;
      const std::pair<Body, Loops>& kernel;
      std::string key, object;
    };
    std::vector<Job> jobs;
    for (const auto& [description, kernel] : kernels) {
      if (!find(description)) jobs.push_back({description, kernel, digest(toolchain_ + description)});
    }
    if (jobs.empty()) return;
    std::atomic<size_t> next{0};
    parallel_for_throwing(std::min<int>(std::ssize(jobs), runtime::get_num_threads()), [&](int) {
      for (size_t i = next++; i < jobs.size(); i = next++)
        jobs[i].object = object_for(jobs[i].kernel.first, jobs[i].kernel.second, jobs[i].key);
    });
    for (const Job& job : jobs) functions_.emplace(job.description, link(job.object, symbol_for(job.key)));
  }

 private:
  static std::string symbol_for(const std::string& key) { return "kernel_" + key; }

  std::string object_for(const Body& body, const Loops& loops, const std::string& key) const {
    profiling::CompileSpan span("kernel");
    std::optional<std::string> object = disk_.load(key);
    ++(object ? live_counters.kernels_loaded : live_counters.kernels_compiled);
    span.set_reason(object ? "loaded from the cache on disk" : "not in the cache on disk");
    if (!object) {
      object = compile_object(body, loops, host_target(), symbol_for(key));
      disk_.store(key, *object);
    }
    return *std::move(object);
  }

  Function link(const std::string& object, const std::string& symbol) {
    check(LLVMOrcLLJITAddObjectFile(
        jit_, LLVMOrcLLJITGetMainJITDylib(jit_),
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), symbol.c_str())));
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit_, &address, symbol.c_str()));
    return reinterpret_cast<Function>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  // Everything besides the kernel that decides its code. The build hashes the generator's own source.
  const std::string toolchain_ =
      fmt::format("{} {} {} {} {}", GLASSINE_GENERATOR_HASH, LLVM_VERSION_STRING, host_target().lanes(),
                  host_target().cpu, host_target().features);
  const DiskCache disk_ = DiskCache::from_environment();
  LLVMOrcLLJITRef jit_ = nullptr;
  std::unordered_map<std::string, Function> functions_;
};

constinit std::mutex mutex;

[[gnu::constructor]] void hold_cache_across_fork() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

// Under `mutex`. Its code outlives the threads that run it at exit.
KernelCache& cache() {
  static auto* instance = new KernelCache;
  return *instance;
}

}  // namespace

Function KernelBatch::find(const Body& body, const Loops& loops) {
  std::string description = serialize(body, loops);
  const std::lock_guard guard(mutex);
  if (const Function function = cache().find(description)) return function;
  wanted_.try_emplace(std::move(description), body, loops);
  ++misses_;
  return nullptr;
}

void KernelBatch::load() {
  if (wanted_.empty()) return;
  const std::lock_guard guard(mutex);
  cache().load(std::exchange(wanted_, {}));
}

Function get_function(const Body& body, const Loops& loops) {
  KernelBatch batch;
  if (const Function function = batch.find(body, loops)) return function;
  batch.load();
  return batch.find(body, loops);
}

}  // namespace glassine::kernel
