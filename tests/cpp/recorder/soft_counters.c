/* Preloaded, it gives a machine without hardware counters some: each counts the thread's nanoseconds. With
   SOFT_COUNTERS_DENY set, it refuses them as a container does. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(arguments, long);
  va_end(arguments);

  struct perf_event_attr attributes;
  if (number == SYS_perf_event_open) {
    if (getenv("SOFT_COUNTERS_DENY")) {
      errno = EACCES;
      return -1;
    }
    attributes = *(struct perf_event_attr*)words[0]; /* NOLINT(performance-no-int-to-ptr) */
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    words[0] = (long)&attributes;
  }
  long (*const real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
