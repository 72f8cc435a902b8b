/* Runs 2,000,000 instructions, and a handful to get in and out. */
#include <Rinternals.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

SEXP loop(void);
SEXP nothing(void);
SEXP rival(SEXP on);

SEXP nothing(void) {
  return R_NilValue;
}

SEXP loop(void) {
#ifdef __aarch64__
  long left = 1000000;
  __asm__ volatile("1: subs %0, %0, #1\nb.ne 1b" : "+r"(left) : : "cc");
#endif
  return R_NilValue;
}

/* Switches on or off a pinned event for each general counter. The first call
 * opens them, and the kernel prefers them to all that are opened later. */
SEXP rival(SEXP on) {
  enum { COUNTERS = 6 };
  static int fds[COUNTERS];
  const struct perf_event_attr attr = {.type = PERF_TYPE_HARDWARE,
                                       .size = sizeof attr,
                                       .config = PERF_COUNT_HW_INSTRUCTIONS,
                                       .disabled = 1,
                                       .pinned = 1,
                                       .exclude_kernel = 1};
  for (int i = 0; i < COUNTERS; i++) {
    if (fds[i] == 0)
      fds[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    (void)ioctl(
        fds[i],
        Rf_asLogical(on) ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
  return R_NilValue;
}
