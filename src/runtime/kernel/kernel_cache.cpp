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
#include "runtime/kernel/codegen.h"
#include "runtime/kernel/disk_cache.h"
#include "runtime/process/counters.h"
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

  Function get(const Body& body, const Loops& loops) {
    std::string description = serialize(body, loops);
    if (const auto found = functions_.find(description); found != functions_.end()) return found->second;

    profiling::CompileSpan span("kernel");
    const std::string key = digest(toolchain_ + description);
    const std::string symbol = "kernel_" + key;
    std::optional<std::string> object = disk_.load(key);
    ++(object ? live_counters.kernels_loaded : live_counters.kernels_compiled);
    span.set_reason(object ? "loaded from the cache on disk" : "not in the cache on disk");
    if (!object) {
      object = compile_object(body, loops, host_target(), symbol);
      disk_.store(key, *object);
    }
    return functions_.emplace(std::move(description), link(*object, symbol)).first->second;
  }

 private:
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

}  // namespace

Function get_function(const Body& body, const Loops& loops) {
  const std::lock_guard guard(mutex);
  static auto* cache = new KernelCache;  // Its code outlives the threads that run it at exit.
  return cache->get(body, loops);
}

}  // namespace glassine::kernel
