// Preloaded, it hides AVX-512 from its process. JAX's matrix library asks the processor itself, and has no
// setting that holds it to AVX2. Linux can make that instruction fault, and the handler then answers it.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdio>

namespace {

bool allow_cpuid(bool is_allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed ? 1 : 0) == 0; }

void answer_cpuid(int number, siginfo_t* cause, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* instruction = std::bit_cast<const unsigned char*>(registers[REG_RIP]);
  if (cause->si_code != SI_KERNEL || instruction[0] != 0x0F || instruction[1] != 0xA2) {
    std::signal(number, SIG_DFL);  // A real fault, which will come again.
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]),
             part = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, part, a, b, c, d);
  allow_cpuid(false);
  if (leaf == 7 && part == 0) {
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
    c &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
    d &= ~(0xFU << 22);  // AMX, and AVX-512 for float16.
  }
  if (leaf == 7 && part == 1) a &= ~bit_AVX512BF16;
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

[[gnu::constructor]] void hide_avx512() {
  struct sigaction action{};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  if (!allow_cpuid(false))
    std::fputs("This processor cannot hide AVX-512, so JAX's products still use it.\n", stderr);
}

}  // namespace
