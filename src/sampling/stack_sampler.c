#include "sampling/stack_sampler.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "platform/fork_guard.h"
#include "sampling/sample_trigger.h"
#include "sources/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* Room that is never used is never paged in. */
enum { CAPACITY = 1 << 22, BATCH = 100, SHORT_BATCH = 10 };
static const int64_t SWAMPING_GAP_NS = 10000;
static const double SWAMPING_COST = 0.6;
static const int64_t LONGEST_PERIOD = INT64_C(1) << 50;

/* A run of signals, and the CPU time spent in handling them. Elapsed time would
 * take a busy machine for a costly sampler. */
typedef struct {
  int n;
  int64_t start_ns;
  int64_t cost_ns;
} batch;

static struct {
  counter_set *set; /* NULL while closed */
  unsigned generation;
  pthread_t thread;
  sampler_spec spec;
  trigger trigger;
  bool has_trigger;
  int file;
  void (*write_stack)(int); /* R's handler of SIGPROF */
  struct sigaction old_trigger_action;
  struct sigaction old_profiler_action;
  stack_sample *samples;
  sampler_report report;
  double last_count;
  batch recent, longer;
  int64_t last_end_ns;
} self;

static volatile sig_atomic_t sampling, forking;

static bool is_inherited(void) {
  return self.generation != fork_generation();
}

static bool rprof_timer_runs(void) {
  struct itimerval timer;
  return getitimer(ITIMER_PROF, &timer) == 0 &&
         (timer.it_interval.tv_sec != 0 || timer.it_interval.tv_usec != 0);
}

static bool is_displaced(void) {
  struct sigaction now;
  return sigaction(SIGPROF, NULL, &now) != 0 ||
         now.sa_handler != self.write_stack || rprof_timer_runs();
}

static double read_count(void) {
  if (sources_busy())
    return NAN;
  reading sum;
  sources_enter();
  counter_set_peek(self.set, &sum);
  sources_leave();
  return tally_of(&sum).count;
}

static void record(double advance) {
  self.write_stack(SIGPROF);
  self.samples[self.report.n++] =
      (stack_sample){advance, (double)lseek(self.file, 0, SEEK_END)};
}

/* An odd period is less likely to keep step with a loop. */
static void lengthen_period(void) {
  if (self.trigger.period < LONGEST_PERIOD)
    trigger_set_period(&self.trigger, 2 * self.trigger.period + 1);
  self.recent = self.longer = (batch){0};
}

static bool is_too_fast(batch *one, int size, int64_t start_ns, int64_t end_ns,
                        int64_t least_gap_ns, double most_cost) {
  if (one->n++ == 0)
    one->start_ns = start_ns;
  one->cost_ns += end_ns - start_ns;
  if (one->n < size)
    return false;
  const int64_t span_ns = end_ns - one->start_ns;
  const double cost = (double)one->cost_ns / (double)span_ns;
  *one = (batch){0};
  return span_ns < size * least_gap_ns || cost > most_cost;
}

/* Unless R is being swamped, a period lasts for a whole batch, so that it stays
 * a small part of the total. */
static void pace(int64_t start_ns) {
  const int64_t end_ns = self.last_end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  if (is_too_fast(&self.recent, SHORT_BATCH, start_ns, end_ns, SWAMPING_GAP_NS,
                  SWAMPING_COST) ||
      is_too_fast(&self.longer, BATCH, start_ns, end_ns, self.spec.least_gap_ns,
                  self.spec.most_cost))
    lengthen_period();
}

/* The counter is read again afterwards, which keeps the sampler's own events
 * out of the next sample. */
static void take_sample(bool is_backstop) {
  const double advance = read_count() - self.last_count;
  if (advance == 0 ||
      (is_backstop && !(advance > 4 * (double)self.trigger.period)))
    return;
  if (is_displaced()) {
    self.report.displaced = true;
    sampling = false;
    return;
  }
  record(advance < 0 ? 0 : advance);
  self.report.n_late += is_backstop;
  if (self.report.n % self.spec.most_samples == 0)
    lengthen_period();
  const double count = read_count();
  if (!isnan(count))
    self.last_count = count;
}

static void on_trigger(int number, siginfo_t *info, void *context) {
  (void)number;
  (void)context;
  if (!sampling || forking || is_inherited() ||
      !pthread_equal(pthread_self(), self.thread))
    return;
  const int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  /* A simulated sample may outlast the interval; the code must get its turn. */
  if (!self.trigger.on_overflow &&
      start_ns - self.last_end_ns < self.trigger.period / 2)
    return;
  const int saved_errno = errno;
  const bool is_backstop =
      self.trigger.on_overflow && info->si_code == SI_TIMER;
  if (counter_set_running(self.set) && self.report.n < CAPACITY)
    take_sample(is_backstop);
  if (!is_backstop)
    pace(start_ns);
  errno = saved_errno;
}

/* R 4.2 buffers its stacks, and a child might write them a second time. */
static void before_fork(void) {
  forking = true;
  if (sampling)
    (void)fflush(NULL);
}

static void after_fork(void) {
  forking = false;
}

bool sampler_is_taken(void) {
  return (self.set != NULL && !is_inherited()) || rprof_timer_runs();
}

status sampler_open(counter_set *set, const sampler_spec *spec, failure *why) {
  static bool knows_of_forks;
  if (!knows_of_forks)
    knows_of_forks = pthread_atfork(before_fork, after_fork, after_fork) == 0;
  sampler_close();
  memset(&self, 0, sizeof self);
  self.samples = malloc(CAPACITY * sizeof *self.samples);
  if (self.samples == NULL)
    return fail_out_of_memory(why);
  if (trigger_open(&self.trigger, spec->event, spec->from, spec->period,
                   spec->interval_ns, why) != STATUS_OK) {
    free(self.samples);
    return why->code;
  }
  self.has_trigger = true;
  self.set = set;
  self.spec = *spec;
  self.file = -1;
  self.generation = fork_generation();
  self.thread = pthread_self();
  struct sigaction action = {.sa_sigaction = on_trigger,
                             .sa_flags = SA_SIGINFO | SA_RESTART};
  /* R's handler of an interrupt may jump, and never come back to ours. */
  (void)sigfillset(&action.sa_mask);
  (void)sigdelset(&action.sa_mask, SIGSEGV);
  (void)sigaction(TRIGGER_SIGNAL, &action, &self.old_trigger_action);
  (void)sigaction(SIGPROF, NULL, &self.old_profiler_action);
  counter_set_watch(set, true);
  return STATUS_OK;
}

status sampler_start(const char *file, failure *why) {
  const struct itimerval never = {{0, 0}, {0, 0}};
  (void)setitimer(ITIMER_PROF, &never, NULL);
  struct sigaction profiler;
  (void)sigaction(SIGPROF, NULL, &profiler);
  self.write_stack = profiler.sa_handler;
  if (self.write_stack == SIG_DFL || self.write_stack == SIG_IGN)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "Rprof() did not start");
  self.file = open(file, O_RDONLY | O_CLOEXEC);
  if (self.file < 0)
    return fail_out_of_descriptors(why);
  record(0);
  sampling = true;
  trigger_start(&self.trigger);
  return STATUS_OK;
}

sampler_report sampler_stop(void) {
  sampling = false;
  if (self.has_trigger)
    trigger_close(&self.trigger, is_inherited());
  self.has_trigger = false;
  if (self.set == NULL || is_inherited())
    return (sampler_report){0};
  self.report.samples = self.samples;
  self.report.on_overflow = self.trigger.on_overflow;
  self.report.period = self.trigger.period;
  if (self.report.n > 0 && is_displaced())
    self.report.displaced = true;
  return self.report;
}

void sampler_close(void) {
  if (self.set == NULL)
    return;
  const bool displaced = self.report.displaced;
  (void)sampler_stop();
  (void)sigaction(TRIGGER_SIGNAL, &self.old_trigger_action, NULL);
  if (!displaced)
    (void)sigaction(SIGPROF, &self.old_profiler_action, NULL);
  if (self.file >= 0)
    close(self.file);
  if (!is_inherited())
    counter_set_watch(self.set, false);
  free(self.samples);
  self.set = NULL;
}

#else

bool sampler_is_taken(void) {
  return false;
}

status sampler_open(counter_set *set, const sampler_spec *spec, failure *why) {
  (void)set;
  (void)spec;
  return sampler_start("", why);
}

status sampler_start(const char *file, failure *why) {
  (void)file;
  return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "profiles need Linux");
}

sampler_report sampler_stop(void) {
  return (sampler_report){0};
}

void sampler_close(void) {}

#endif
