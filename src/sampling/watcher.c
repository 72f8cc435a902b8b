#include "sampling/watcher.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "platform/hash.h"
#include "platform/process_facts.h"
#include "platform/process_tree.h"
#include "sampling/sample_trigger.h"
#include "sampling/stacks.h"

#include <linux/futex.h>
#include <math.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The thread-local data of all libraries comes out of a thread's stack. */
enum {
  STACK_SIZE = 1 << 19,
  LONGEST_ROUND = 7,
  PRECISION = 100,
  PATIENCE = 30
};
static const int64_t RECORD_GAP_NS = 80000000, LONGEST_GAP_NS = 40000000;

static struct {
  atomic_bool is_running;
  _Atomic int must_stop;
  _Atomic pid_t id;
  pthread_t thread;
  clockid_t r_clock;
  int system_call; /* the file that tells where R's thread is blocked, or -1 */
  bool (*chore)(bool r_is_busy);
  _Atomic int64_t gap_ns, busy_gap_ns;
  int64_t most_samples, n_samples, cpu_ns;
  int64_t slept_ns;      /* without a break */
  int64_t spoiled_ns;    /* of the latest looks, if it woke during them */
  int64_t r_cpu_ns;      /* at the latest look */
  sample sleep;          /* that has not been recorded yet, if it has a size */
  int n_looks;           /* that went into it */
  int64_t n_looks_awake; /* in a row */
} self;

/* A thread's CPU clock moves as soon as it runs at all. */
static bool stood_still(void) {
  return clock_ns(self.r_clock) == self.r_cpu_ns;
}

static int64_t thinned(int64_t ns) {
  const int64_t round = self.n_samples / self.most_samples;
  return ns << (round < LONGEST_ROUND ? round : LONGEST_ROUND);
}

static void record_sleep(void) {
  if (self.n_looks > 0) {
    self.sleep.count = self.n_looks;
    record_sample(stacks_writer(), &self.sleep, 0);
    self.n_samples++;
  }
  self.sleep.size = 0;
  self.n_looks = 0;
}

static void look(int64_t now_ns, int64_t span_ns) {
  if (self.sleep.at.r == 0 || !stood_still()) {
    uint64_t pc = 0;
    uint64_t sp = 0;
    self.slept_ns = 0;
    self.r_cpu_ns = clock_ns(self.r_clock);
    const bool sleeps = stood_still() && is_blocked(self.system_call, &pc, &sp);
    const stacks at =
        sleeps ? take_sleeping_stacks(pc, sp, stood_still) : (stacks){0};
    /* Only short waits end as they are read, and must not count less for it. */
    span_ns += self.spoiled_ns;
    self.spoiled_ns = sleeps && at.r == 0 ? span_ns : 0;
    if (at.r != self.sleep.at.r || at.native != self.sleep.at.native)
      record_sleep();
    self.sleep.at = at;
    self.n_looks_awake = sleeps ? 0 : self.n_looks_awake + 1;
    if (at.r == 0)
      return;
  }
  self.sleep.time = seconds_at(stacks_writer(), now_ns);
  self.sleep.size += 1e-9 * (double)span_ns;
  self.slept_ns += span_ns;
  self.n_looks++;
  if (1e9 * self.sleep.size >= (double)thinned(RECORD_GAP_NS))
    record_sleep();
}

/* Uneven gaps keep step with no loop. A long sleep needs few looks, and so does
 * long work without one. */
static void rest(int64_t seed) {
  int64_t mean_ns = self.slept_ns / PRECISION;
  mean_ns = mean_ns < LONGEST_GAP_NS ? mean_ns : LONGEST_GAP_NS;
  mean_ns = self.n_looks_awake > PATIENCE ? self.busy_gap_ns : mean_ns;
  mean_ns = mean_ns > thinned(self.gap_ns) ? mean_ns : thinned(self.gap_ns);
  const int64_t ns =
      mean_ns / 2 + (int64_t)(hash_word(1, (uint64_t)seed) % (uint64_t)mean_ns);
  const struct timespec gap = {ns / 1000000000, ns % 1000000000};
  (void)syscall(SYS_futex, &self.must_stop, FUTEX_WAIT_PRIVATE, 0, &gap);
}

static void *watch(void *unused) {
  self.id = calling_thread();
  (void)prctl(PR_SET_NAME, "pbdPAPI");
  int64_t last_ns = clock_ns(CLOCK_MONOTONIC);
  for (rest(last_ns); !self.must_stop; rest(last_ns)) {
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    look(now_ns, now_ns - last_ns);
    last_ns = now_ns;
    if (!self.chore(self.n_looks_awake > 2))
      return unused;
  }
  record_sleep();
  self.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  return unused;
}

void watcher_set_gaps(watcher_gaps gaps) {
  self.gap_ns = gaps.usual_ns;
  self.busy_gap_ns = gaps.busy_ns;
}

bool watcher_start(pid_t r_thread, watcher_gaps gaps, int64_t most_samples,
                   bool (*chore)(bool r_is_busy)) {
  self.is_running = true;
  self.system_call = open_proc(0, r_thread, "syscall");
  self.r_clock = thread_clock(r_thread);
  watcher_set_gaps(gaps);
  self.chore = chore;
  self.most_samples = most_samples;
  self.sleep = (sample){.kind = SAMPLE_asleep, .thread = 1, .resident = NAN};
  /* It must take none of the program's signals. */
  sigset_t all;
  sigset_t before;
  pthread_attr_t attributes;
  (void)sigfillset(&all);
  (void)pthread_attr_init(&attributes);
  (void)pthread_attr_setstacksize(&attributes, STACK_SIZE);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool started =
      pthread_create(&self.thread, &attributes, watch, NULL) == 0 ||
      pthread_create(&self.thread, NULL, watch, NULL) == 0;
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  (void)pthread_attr_destroy(&attributes);
  if (!started)
    (void)watcher_stop(true);
  return started;
}

pid_t watcher_thread(void) {
  while (self.is_running && self.id == 0)
    (void)sched_yield();
  return self.id;
}

int64_t watcher_stop(bool inherited) {
  if (!self.is_running)
    return 0;
  self.must_stop = true;
  if (!inherited && calling_thread() == self.id) {
    (void)pthread_detach(self.thread);
  } else if (!inherited) {
    (void)syscall(SYS_futex, &self.must_stop, FUTEX_WAKE_PRIVATE, 1);
    (void)pthread_join(self.thread, NULL);
  }
  if (self.system_call >= 0)
    close(self.system_call);
  const int64_t cpu_ns = self.cpu_ns;
  memset(&self, 0, sizeof self);
  return cpu_ns;
}

#endif
