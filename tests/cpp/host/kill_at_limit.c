/* Preloaded, it kills the process at the write that meets the limit on a file's size. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static ssize_t unless_at_limit(long written) {
  if (written < 0 && errno == EFBIG) raise(SIGKILL);
  return written;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int file, const void* data, size_t size) {
  return unless_at_limit(syscall(SYS_write, file, data, size));
}

ssize_t pwrite64(int file, const void* data, size_t size, off_t offset) {
  return unless_at_limit(syscall(SYS_pwrite64, file, data, size, offset));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
