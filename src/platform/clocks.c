#include "platform/clocks.h"

#include "platform/fork_guard.h"
#include "platform/process_tree.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

int64_t clock_ns(clockid_t clock) {
  struct timespec now = {0};
  (void)clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static cpu_split read_split(bool with_own) {
  const usage children = descendants_usage(false);
  cpu_split split = {0, children.cpu_ns, children.cpu_ns, children.error != 0};
  const bool threaded = !never_had_threads();
  if (with_own || threaded)
    split.own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  if (threaded)
    split.others_ns += clock_ns(CLOCK_PROCESS_CPUTIME_ID) - split.own_ns;
  return split;
}

cpu_split cpu_split_now(void) {
  return read_split(true);
}

cpu_split cpu_split_others(void) {
  return read_split(false);
}

cpu_split cpu_split_recent(int64_t now_ns) {
  static cpu_split split;
  static int64_t taken_ns;
  static unsigned generation;
  if (now_ns - taken_ns > CPU_SPLIT_AGE_NS || generation != fork_generation()) {
    split = cpu_split_now();
    taken_ns = clock_ns(CLOCK_MONOTONIC);
    generation = fork_generation();
  }
  return split;
}

/* The file has the time on a CPU, the time on its queue, and the number of
 * turns. A kernel that keeps no such statistics has had no turn. */
double starved_seconds(void) {
  char text[96] = "";
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return NAN;
  const bool was_read = read(file, text, sizeof text - 1) > 0;
  close(file);
  char *rest = text;
  (void)strtoll(rest, &rest, 10);
  const long long queued_ns = strtoll(rest, &rest, 10);
  return was_read && strtoll(rest, NULL, 10) > 0 ? 1e-9 * (double)queued_ns
                                                 : NAN;
}

enum { TRIALS = 7 };

#if defined(__x86_64__)

typedef struct {
  int64_t ns;
  uint64_t ticks;
} instant;

/* The pair read closest together, so that preemption cannot skew it. */
static instant read_instant(void) {
  instant best = {0};
  int64_t least_gap = INT64_MAX;
  for (int trial = 0; trial < TRIALS; trial++) {
    const int64_t before = clock_ns(CLOCK_MONOTONIC);
    const uint64_t ticks = __builtin_ia32_rdtsc();
    const int64_t gap = clock_ns(CLOCK_MONOTONIC) - before;
    if (gap < least_gap) {
      least_gap = gap;
      best = (instant){before + gap / 2, ticks};
    }
  }
  return best;
}

/* Reference cycles tick at the rate of the time-stamp counter. */
static double measure_hz(void) {
  const instant first = read_instant();
  instant last = first;
  while (last.ns - first.ns < 1000000)
    last = read_instant();
  return 1e9 * (double)(last.ticks - first.ticks) /
         (double)(last.ns - first.ns);
}

#elif defined(__aarch64__)

/* No register gives the rate, but dependent operations take a cycle each. */
static double measure_hz(void) {
  enum { ROUNDS = 4000, CHAIN = 100 };
  int64_t least_ns = INT64_MAX;
  for (int trial = 0; trial < TRIALS; trial++) {
    uint64_t value = 1;
    const int64_t before = clock_ns(CLOCK_MONOTONIC);
    for (int round = 0; round < ROUNDS; round++)
      __asm__ volatile(".rept 100\n add %0, %0, %0\n .endr" : "+r"(value));
    const int64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - before;
    if (elapsed_ns < least_ns)
      least_ns = elapsed_ns;
  }
  return 1e9 * ROUNDS * CHAIN / (double)least_ns;
}

#else

static double measure_hz(void) {
  return NAN;
}

#endif

double reference_hz(void) {
  static double hz;
  if (hz == 0)
    hz = 1e6 * round(measure_hz() / 1e6);
  return hz;
}
