#include "sampling/time_ledger.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "platform/process_facts.h"

#include <fcntl.h>
#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

/* The calling thread's clocks that advance by whole ticks: always, and in user
 * mode. getrusage() smooths these, and so cannot tell of the latest tick. */
static const clockid_t ALL_TICKS = -4, USER_TICKS = -3;

typedef struct {
  int64_t elapsed, running, queued, all_ticks, user_ticks;
  int64_t switches, sleeps, minor_faults, major_faults;
} totals;

static struct {
  bool is_open;
  int scheduler_file, memory_file;
  double page_size;
  totals last;
  int64_t faults_at_reading; /* of the resident memory */
  int n_skipped;
  int64_t off_cpu; /* not yet sorted; below 0 where the clocks disagree */
  time_balance balance;
} self;

/* Both files begin with two numbers. -1 if there is no second. */
static int64_t second_number(int file) {
  int64_t numbers[2];
  return read_numbers(file, numbers, 2) == 2 ? numbers[1] : -1;
}

/* Being preempted between these readings would look like sleep, and reading the
 * CPU clock invites it. So they are taken again until the thread has kept its
 * CPU. Only by losing that can it have queued. */
static totals read_totals(void) {
  enum { MOST_TRIES = 4 };
  totals now = self.last;
  struct rusage used = {0};
  for (int tries = 0; tries < MOST_TRIES; tries++) {
    now.running = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    now.elapsed = clock_ns(CLOCK_MONOTONIC);
    (void)getrusage(RUSAGE_THREAD, &used);
    if (used.ru_nvcsw + used.ru_nivcsw == now.switches)
      break;
    now.switches = used.ru_nvcsw + used.ru_nivcsw;
    now.queued = second_number(self.scheduler_file);
  }
  now.sleeps = used.ru_nvcsw;
  now.minor_faults = used.ru_minflt;
  now.major_faults = used.ru_majflt;
  now.all_ticks = clock_ns(ALL_TICKS);
  now.user_ticks = clock_ns(USER_TICKS);
  return now;
}

void ledger_open(void) {
  ledger_close();
  self.is_open = true;
  self.scheduler_file =
      open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  self.memory_file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  self.page_size = (double)sysconf(_SC_PAGESIZE);
  self.off_cpu = 0;
  self.balance = (time_balance){0};
  self.last.switches = self.faults_at_reading = -1;
  self.last = read_totals();
}

void ledger_close(void) {
  if (self.is_open && self.scheduler_file >= 0)
    close(self.scheduler_file);
  if (self.is_open && self.memory_file >= 0)
    close(self.memory_file);
  self.is_open = false;
}

static int64_t within(int64_t value, int64_t most) {
  return value < 0 || most < 0 ? 0 : value < most ? value : most;
}

static int64_t time_in_faults(const totals *now, int64_t running) {
  const int64_t all = now->all_ticks - self.last.all_ticks;
  const int64_t user = now->user_ticks - self.last.user_ticks;
  if (all <= 0 || now->minor_faults == self.last.minor_faults)
    return 0;
  return within((int64_t)((double)running * (double)(all - user) / (double)all),
                running);
}

/* A thread that never went to sleep has not waited: what the run queue does not
 * explain was taken by the hypervisor or a container's quota. */
time_balance *ledger_update(void) {
  const totals now = read_totals();
  time_balance *const balance = &self.balance;
  const int64_t running = now.running - self.last.running;
  balance->running += running;
  balance->faulting += time_in_faults(&now, running);
  self.off_cpu += now.elapsed - self.last.elapsed - running;
  const int64_t off_cpu = within(self.off_cpu, INT64_MAX);
  const int64_t sleeps = now.sleeps - self.last.sleeps;
  const int64_t starved =
      sleeps == 0 ? off_cpu : within(now.queued - self.last.queued, off_cpu);
  balance->starved += starved;
  if (now.major_faults - self.last.major_faults >= sleeps)
    balance->paging += off_cpu - starved;
  else
    balance->waiting += off_cpu - starved;
  self.off_cpu -= off_cpu;
  self.last = now;
  return balance;
}

double resident_bytes(bool always) {
  enum { MOST_SKIPPED = 3 };
  const int64_t faults = self.last.minor_faults + self.last.major_faults;
  if (!always && faults == self.faults_at_reading &&
      self.n_skipped++ < MOST_SKIPPED)
    return NAN;
  self.faults_at_reading = faults;
  self.n_skipped = 0;
  const int64_t pages = second_number(self.memory_file);
  return pages < 0 ? NAN : (double)pages * self.page_size;
}

#endif
