#include "sampling/stack_sampler.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "platform/fork_guard.h"
#include "sampling/call_hooks.h"
#include "sampling/r_stacks.h"
#include "sampling/sampled_threads.h"
#include "sampling/time_ledger.h"
#include "sources/allocations.h"
#include "sources/guard.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Periods double with each round of samples, so these outlast any run. Room
 * that is never used is never paged in. */
enum { MOST_ROUNDS = 32, MOST_ROWS = 1 << 21, NATIVE_ROOM = 32 << 20 };
/* Short waits add up until one of them spans a tick, and takes them all. More
 * than this many periods must have been spent in a call that has no hook. */
enum { MOST_PERIODS_OWED = 8 };
static const int64_t LONGEST_PERIOD = INT64_C(1) << 50;
static const int64_t PLACE_GAP_NS = 1000000;
static const char UNPLACED_WAIT[] = "\"<unplaced wait>\" ";

typedef struct {
  int r, native;
} stacks;

static struct {
  counter_set *set; /* NULL while closed */
  unsigned generation;
  pthread_t r_thread;
  sampler_spec spec;
  sampled_thread *main;
  struct sigaction old_action;
  intern_table *native_stacks;
  double *rows, *last_pooled_row;
  size_t capacity;
  _Atomic size_t n_rows, n_paced;
  reading *readings;
  double *last_counts;
  sampler_report report;
  int64_t last_place_ns, last_tick_ns, last_cpu_ns;
  cpu_split start_split;
  int64_t start_process_ns;
  int last_r_stack;
  /* Of the calls that have hooks, on R's thread. */
  volatile bool is_in_call, has_called;
  stacks before_jump;
} self;

static atomic_bool sampling;
static atomic_int n_inside; /* threads that are using the tables */
static volatile sig_atomic_t r_is_inside;

static bool is_inherited(void) {
  return self.generation != fork_generation();
}

static bool on_r_thread(void) {
  return pthread_equal(pthread_self(), self.r_thread);
}

/* Whoever enters must leave, and must not be interrupted in between. */
static bool enter(void) {
  if (!sampling || is_inherited())
    return false;
  n_inside++;
  const bool entered = sampling && !(on_r_thread() && r_is_inside);
  if (!entered)
    n_inside--;
  else if (on_r_thread())
    r_is_inside = true;
  return entered;
}

static void leave(void) {
  if (on_r_thread())
    r_is_inside = false;
  n_inside--;
}

/* R's handler of an interrupt may jump, and never come back to us. */
static void fill_with_signals(sigset_t *signals) {
  (void)sigfillset(signals);
  (void)sigdelset(signals, SIGSEGV);
}

/* Does `work` as a signal handler would. */
static void uninterrupted(void (*work)(double), double argument) {
  if (!sampling)
    return;
  const int saved_errno = errno;
  sigset_t all;
  sigset_t before;
  int cancelling;
  fill_with_signals(&all);
  (void)pthread_sigmask(SIG_BLOCK, &all, &before);
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  if (enter()) {
    work(argument);
    leave();
  }
  (void)pthread_setcancelstate(cancelling, NULL);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  errno = saved_errno;
}

static int take_native_stack(const void *context) {
  native_frame frames[MOST_NATIVE_FRAMES];
  const int n = self.report.unwound ? unwind(context, frames) : 0;
  return n == 0
             ? 0
             : intern(self.native_stacks, frames, (size_t)n * sizeof *frames);
}

static stacks take_stacks(const void *context) {
  self.last_r_stack = r_stacks_take();
  return (stacks){self.last_r_stack, take_native_stack(context)};
}

/* Rows that find no room all go to a spare one, and are lost. */
static double *add_row(sample_kind kind, int thread, stacks at, double count) {
  const size_t position = self.n_rows++;
  double *const row =
      self.rows +
      self.report.width * (position < self.capacity ? position : self.capacity);
  memset(row, 0, self.report.width * sizeof *row);
  row[KIND] = kind;
  row[THREAD] = thread;
  row[TIME] = 1e-9 * (double)(clock_ns(CLOCK_MONOTONIC) - self.report.start_ns);
  row[R_STACK] = at.r;
  row[NATIVE_STACK] = at.native;
  row[COUNT] = count;
  if (self.report.width > RESIDENT)
    row[RESIDENT] = kind == SAMPLE_ALLOCATION ? NAN : resident_bytes();
  self.n_paced += kind != SAMPLE_ALLOCATION;
  return row;
}

static bool read_counters(void) {
  if (sources_busy() || !counter_set_running(self.set))
    return false;
  sources_enter();
  counter_set_peek(self.set, self.readings);
  sources_leave();
  return true;
}

static double advance_of(int event) {
  const double advance =
      tally_of(&self.readings[event]).count - self.last_counts[event];
  return advance < 0 ? 0 : advance;
}

/* Reading again after a sample keeps its own events out of the next. */
static void start_counting_anew(void) {
  const int n = read_counters() ? counter_set_size(self.set) : 0;
  for (int i = 0; i < n; i++) {
    const double count = tally_of(&self.readings[i]).count;
    if (!isnan(count))
      self.last_counts[i] = count;
  }
}

static double withdraw(int64_t *balance, int64_t most) {
  const int64_t amount = *balance < most ? *balance : most;
  *balance -= amount;
  return (double)amount;
}

static double *add_wait(time_balance *balance, stacks at, int64_t most_ns) {
  double *const row = add_row(SAMPLE_WAIT, 1, at, 0);
  row[WAITING] = withdraw(&balance->waiting, most_ns);
  row[STARVED] = withdraw(&balance->starved, INT64_MAX);
  row[SIZE] = 1e-9 * row[WAITING];
  self.has_called = false;
  return row;
}

static void settle_jump(time_balance *balance) {
  if (self.before_jump.r != 0 && balance->waiting > 0)
    (void)add_wait(balance, self.before_jump, INT64_MAX);
  self.before_jump.r = 0;
}

/* Of a wait that no hook saw, we know only the stacks before and after it. */
static void settle_unseen_wait(time_balance *balance, int before, stacks now) {
  const int64_t owed =
      self.main->trigger.period * (self.has_called ? MOST_PERIODS_OWED : 1);
  if (self.is_in_call && balance->waiting > 0)
    (void)add_wait(balance, now, INT64_MAX);
  else if (balance->waiting > owed)
    (void)add_wait(balance,
                   (stacks){r_stacks_common(before, now.r, UNPLACED_WAIT), 0},
                   INT64_MAX);
  self.is_in_call = false;
}

static double *add_running_time(time_balance *balance, sample_kind kind,
                                stacks at, bool may_be_fault) {
  double *const row = add_row(kind, 1, at, 0);
  const int64_t faulting = may_be_fault ? balance->faulting : 0;
  row[COUNT] = (double)(balance->running - faulting);
  row[FAULTING] = (double)(faulting + balance->paging);
  *balance =
      (time_balance){.waiting = balance->waiting, .starved = balance->starved};
  /* Nearly every sample has lost some microseconds; those are left to add up.
   */
  if (kind == SAMPLE_REST || balance->starved > self.main->trigger.period / 4)
    row[STARVED] = withdraw(&balance->starved, INT64_MAX);
  return row;
}

static void sample_elapsed_time(const void *context) {
  const bool was_read = read_counters();
  time_balance *const balance = ledger_update();
  const int before = self.last_r_stack;
  const stacks now = take_stacks(context);
  settle_jump(balance);
  settle_unseen_wait(balance, before, now);
  double *const row =
      add_running_time(balance, SAMPLE_RUNNING, now,
                       balance->faulting > 0 && !follows_system_call(context));
  for (int i = 0; was_read && i < counter_set_size(self.set); i++) {
    row[ADVANCES + i] = advance_of(i);
    if (row[ADVANCES + i] > 0)
      self.last_counts[i] += row[ADVANCES + i];
  }
}

static void sample_counter(const void *context, bool is_backstop) {
  const double advance = read_counters() ? advance_of(0) : NAN;
  if (advance == 0 ||
      (is_backstop && !(advance > 4 * (double)self.main->trigger.period)))
    return;
  (void)add_row(SAMPLE_RUNNING, 1, take_stacks(context), advance);
  self.report.n_late += is_backstop;
  start_counting_anew();
}

static void sample_thread(sampled_thread *own, const void *context,
                          bool is_backstop) {
  const double advance = is_backstop ? 0 : thread_advance(own);
  if (own == self.main) {
    (void)add_row(advance > 0 ? SAMPLE_RUNNING : SAMPLE_PLACE, 1,
                  take_stacks(context), advance);
  } else if (advance > 0) {
    own->last_stack = take_native_stack(context);
    (void)add_row(SAMPLE_RUNNING, own->number, (stacks){0, own->last_stack},
                  advance);
  }
}

static void answer_trigger(sampled_thread *own, const siginfo_t *info,
                           const void *context) {
  trigger *const due = &own->trigger;
  const int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  /* A simulated sample may outlast the interval; the code must get its turn. */
  if (!due->on_overflow && start_ns - own->last_end_ns < due->period / 2)
    return;
  const bool is_backstop = due->on_overflow && info->si_code == SI_TIMER;
  if (own == self.main && self.spec.weights == BY_ELAPSED_TIME)
    sample_elapsed_time(context);
  else if (self.spec.all_threads)
    sample_thread(own, context, is_backstop);
  else
    sample_counter(context, is_backstop);
  if (is_backstop)
    return;
  own->last_end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  /* An odd period is less likely to keep step with a loop. */
  if (is_too_fast(&own->pace, &self.spec.limits, start_ns, own->last_end_ns,
                  self.n_paced) &&
      due->period < LONGEST_PERIOD)
    trigger_set_period(due, 2 * due->period + 1);
}

/* A thread that is cancelled here would never leave. */
static void on_trigger(int number, siginfo_t *info, void *context) {
  (void)number;
  const int saved_errno = errno;
  int cancelling;
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  if (enter()) {
    sampled_thread *const own = on_r_thread() ? self.main : own_thread();
    if (own != NULL && counter_set_running(self.set))
      answer_trigger(own, info, context);
    leave();
  }
  (void)pthread_setcancelstate(cancelling, NULL);
  errno = saved_errno;
}

static void prepare_for_wait(double may_jump) {
  if (self.before_jump.r != 0)
    settle_jump(ledger_update());
  if (may_jump != 0)
    self.before_jump = take_stacks(NULL);
}

/* The coarse clock costs next to nothing, and only a call that spans one of its
 * ticks is looked at. That picks calls in proportion to their length. */
static int64_t wait_begins(bool may_jump) {
  if (!sampling || !on_r_thread() || r_is_inside || is_inherited())
    return 0;
  if (self.spec.weights == BY_ELAPSED_TIME &&
      (may_jump || self.before_jump.r != 0))
    uninterrupted(prepare_for_wait, may_jump);
  self.is_in_call = self.has_called = true;
  return clock_ns(CLOCK_MONOTONIC_COARSE);
}

static void sample_wait(double span_ns) {
  if (self.spec.weights != BY_ELAPSED_TIME) {
    add_row(SAMPLE_WAIT, 1, take_stacks(NULL), 0)[SIZE] = 1e-9 * span_ns;
    return;
  }
  time_balance *const balance = ledger_update();
  if (balance->waiting > 0)
    (void)add_wait(balance, take_stacks(NULL),
                   (int64_t)span_ns +
                       MOST_PERIODS_OWED * self.main->trigger.period);
}

static void wait_ends(int64_t begun_ns) {
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
  if (now_ns != begun_ns && sampling) {
    const size_t rounds = self.n_paced / self.spec.limits.most_samples;
    const int64_t gap_ns = PLACE_GAP_NS << (rounds < 30 ? rounds : 30);
    if (now_ns / gap_ns != begun_ns / gap_ns)
      uninterrupted(sample_wait, (double)(now_ns - begun_ns));
  }
  self.is_in_call = false;
  self.before_jump.r = 0;
}

static void sample_place(double unused) {
  (void)unused;
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (!on_r_thread() || now_ns - self.last_place_ns < PLACE_GAP_NS)
    return;
  self.last_place_ns = now_ns;
  (void)add_row(SAMPLE_PLACE, 1, take_stacks(NULL), 0);
}

static void follow_threads(double only_own) {
  if (self.spec.all_threads && only_own != 0)
    threads_follow_own();
  else if (self.spec.all_threads)
    threads_follow_all();
}

/* Many threads live for less than a period. */
static void sample_last_work(double unused) {
  (void)unused;
  sampled_thread *const own = own_thread();
  if (own == NULL)
    return;
  (void)add_row(SAMPLE_RUNNING, own->number, (stacks){0, own->last_stack},
                thread_advance(own));
  threads_forget(own);
}

static void thread_is_made(void) {
  uninterrupted(sample_place, 0);
}

static void thread_begins(void) {
  uninterrupted(follow_threads, true);
}

static void thread_ends(void) {
  uninterrupted(sample_last_work, 0);
}

static void library_loaded(void) {
  uninterrupted(follow_threads, false);
}

static const call_listener listener = {wait_begins,    wait_ends,
                                       thread_is_made, thread_begins,
                                       thread_ends,    library_loaded};

static double allocated_bytes;

/* To within a tick, which spares nearly all allocations a system call. */
static int64_t recent_cpu_ns(void) {
  const int64_t tick_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
  if (tick_ns != self.last_tick_ns)
    self.last_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  self.last_tick_ns = tick_ns;
  return self.last_cpu_ns;
}

static void sample_allocation(double weight) {
  const stacks at = {r_stacks_take(), self.spec.weights == BY_ALLOCATIONS
                                          ? take_native_stack(NULL)
                                          : 0};
  double *const row = add_row(SAMPLE_ALLOCATION, 1, at, weight);
  row[SIZE] = allocated_bytes;
  if (weight > allocated_bytes)
    self.last_pooled_row = row;
}

static void on_allocation(size_t bytes) {
  if (!on_r_thread() || !counter_set_running(self.set) ||
      pool_untimed(&self.spec.allocations, (double)bytes))
    return;
  allocated_bytes = (double)bytes;
  const int64_t now_ns = recent_cpu_ns();
  if (self.last_pooled_row != NULL)
    self.last_pooled_row[COUNT] +=
        take_leftover(&self.spec.allocations, now_ns);
  const double weight =
      weigh_allocation(&self.spec.allocations, allocated_bytes, now_ns);
  if (weight > 0)
    uninterrupted(sample_allocation, weight);
}

bool sampler_is_taken(void) {
  return (self.set != NULL && !is_inherited()) || rprof_is_running();
}

static status open_tables(const sampler_spec *spec, failure *why) {
  const size_t n_events = (size_t)counter_set_size(self.set);
  self.report.width =
      spec->weights == BY_ELAPSED_TIME ? ADVANCES + n_events : FAULTING;
  const size_t wanted = MOST_ROUNDS * spec->limits.most_samples;
  self.capacity = wanted < MOST_ROWS ? wanted : MOST_ROWS;
  self.rows = malloc((self.capacity + 1) * self.report.width * sizeof(double));
  self.readings = calloc(n_events, sizeof *self.readings);
  self.last_counts = calloc(n_events, sizeof *self.last_counts);
  self.report.unwound = spec->unwinds && unwind_open(&spec->unwinding);
  if (self.report.unwound)
    self.native_stacks = intern_open(NATIVE_ROOM);
  if (self.rows == NULL || self.readings == NULL || self.last_counts == NULL ||
      (self.report.unwound && self.native_stacks == NULL))
    return fail_out_of_memory(why);
  return STATUS_OK;
}

static status open_trigger(const sampler_spec *spec, failure *why) {
  trigger first = {0};
  if (trigger_open(&first, spec->event,
                   spec->weights == BY_COUNTER ? spec->from : NULL,
                   spec->period, spec->interval_ns, why) != STATUS_OK)
    return why->code;
  self.main = threads_open(&first, spec->event, spec->timed);
  if (self.main == NULL) {
    trigger_close(&first, false);
    return fail_out_of_memory(why);
  }
  if (spec->all_threads && !threads_have_counts())
    return fail(why, STATUS_UNAVAILABLE, 0,
                "it cannot set off samples here, and so can be profiled on "
                "R's own thread only");
  return STATUS_OK;
}

const char *sampler_open(counter_set *set, const sampler_spec *spec,
                         failure *why) {
  sampler_close();
  if (is_inherited())
    n_inside = r_is_inside = 0;
  memset(&self, 0, sizeof self);
  self.set = set;
  self.spec = *spec;
  self.generation = fork_generation();
  self.r_thread = pthread_self();
  struct sigaction action = {.sa_sigaction = on_trigger,
                             .sa_flags = SA_SIGINFO | SA_RESTART};
  fill_with_signals(&action.sa_mask);
  (void)sigaction(TRIGGER_SIGNAL, &action, &self.old_action);
  counter_set_watch(set, true);
  const char *const path = open_tables(spec, why) == STATUS_OK &&
                                   open_trigger(spec, why) == STATUS_OK
                               ? r_stacks_open(why)
                               : NULL;
  if (path == NULL)
    sampler_close();
  return path;
}

status sampler_start(failure *why) {
  if (self.set == NULL)
    return fail(why, STATUS_STATE, NO_EVENT, "closed");
  if (r_stacks_start(why) != STATUS_OK)
    return why->code;
  const sampler_spec *const spec = &self.spec;
  if (spec->weights == BY_ELAPSED_TIME || spec->all_threads)
    call_hooks_install(&listener, spec->all_threads, spec->unwinding.r_code);
  const stacks first = take_stacks(NULL);
  if (spec->all_threads) {
    threads_follow_all();
    (void)thread_advance(self.main);
  }
  self.start_split = cpu_split_now();
  self.start_process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  if (spec->weights == BY_ELAPSED_TIME)
    ledger_open();
  self.report.start_ns = clock_ns(CLOCK_MONOTONIC);
  self.spec.allocations.batch_start_ns = recent_cpu_ns();
  (void)add_row(SAMPLE_START, 1, first, 0);
  sampling = true;
  if (spec->allocations.period > 0)
    allocations_listen(on_allocation);
  if (spec->weights != BY_ALLOCATIONS)
    trigger_start(&self.main->trigger);
  return STATUS_OK;
}

static void close_ledger(void) {
  time_balance *const balance = ledger_update();
  settle_jump(balance);
  const stacks first = {(int)self.rows[R_STACK], 0};
  settle_unseen_wait(balance, self.last_r_stack, first);
  add_running_time(balance, SAMPLE_REST, first, false)[WAITING] =
      (double)balance->waiting;
}

static void finish_report(void) {
  sampler_report *const report = &self.report;
  report->elapsed_ns =
      (double)(clock_ns(CLOCK_MONOTONIC) - self.report.start_ns);
  self.is_in_call = false;
  if (self.spec.weights == BY_ELAPSED_TIME)
    close_ledger();
  const cpu_split split = cpu_split_now();
  report->own_ns = (double)(split.own_ns - self.start_split.own_ns);
  const double threads_ns =
      (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - self.start_process_ns) -
      report->own_ns;
  report->threads_ns = threads_ns > 0 ? threads_ns : 0;
  const double children_ns =
      (double)(split.others_ns - self.start_split.others_ns) -
      report->threads_ns;
  report->children_ns = split.partial || self.start_split.partial ? NAN
                        : children_ns > 0                         ? children_ns
                                                                  : 0;
  report->displaced = r_stacks_displaced();
  report->samples = self.rows;
  report->n = self.n_rows < self.capacity ? self.n_rows : self.capacity;
  report->native_stacks = self.native_stacks;
  const bool by_bytes = self.spec.weights == BY_ALLOCATIONS;
  report->on_overflow = by_bytes || self.main->trigger.on_overflow;
  report->period = by_bytes ? (int64_t)self.spec.allocations.period
                            : self.main->trigger.period;
  report->pooled_bytes = self.spec.allocations.pooled;
}

void sampler_stop(void) {
  const bool was_sampling = atomic_exchange(&sampling, false);
  if (self.set == NULL)
    return;
  const struct timespec moment = {0, 20000};
  while (!is_inherited() && n_inside > 0)
    (void)nanosleep(&moment, NULL);
  if (was_sampling && !is_inherited())
    finish_report();
  allocations_listen(NULL);
  call_hooks_remove();
  threads_stop(is_inherited());
}

sampler_report sampler_findings(void) {
  return self.set == NULL || is_inherited() ? (sampler_report){0} : self.report;
}

void sampler_close(void) {
  if (self.set == NULL)
    return;
  sampler_stop();
  (void)sigaction(TRIGGER_SIGNAL, &self.old_action, NULL);
  r_stacks_close();
  ledger_close();
  threads_close();
  unwind_close();
  intern_close(self.native_stacks);
  if (!is_inherited())
    counter_set_watch(self.set, false);
  free(self.rows);
  free(self.readings);
  free(self.last_counts);
  self.set = NULL;
}

#else

bool sampler_is_taken(void) {
  return false;
}

const char *sampler_open(counter_set *set, const sampler_spec *spec,
                         failure *why) {
  (void)set;
  (void)spec;
  (void)sampler_start(why);
  return NULL;
}

status sampler_start(failure *why) {
  return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "profiles need Linux");
}

void sampler_stop(void) {}

sampler_report sampler_findings(void) {
  return (sampler_report){0};
}

void sampler_close(void) {}

#endif
