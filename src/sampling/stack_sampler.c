#include "sampling/stack_sampler.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "sampling/sample_signal.h"
#include "sampling/sampled_threads.h"
#include "sampling/stacks.h"
#include "sampling/thread_hooks.h"
#include "sampling/time_ledger.h"
#include "sampling/watcher.h"
#include "sources/allocations.h"
#include "sources/guard.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

static const int64_t LONGEST_PERIOD = INT64_C(1) << 50;
static const int64_t PLACE_GAP_NS = 1000000;

static struct {
  counter_set *set; /* NULL while closed */
  bool is_inherited;
  pthread_t r_thread;
  sampler_spec spec;
  sampled_thread *main;
  _Atomic size_t n_paced;
  int n_events;
  reading readings[MOST_ADVANCES];
  double last_counts[MOST_ADVANCES];
  sampler_report report;
  int64_t last_place_ns, last_tick_ns, last_cpu_ns;
  cpu_split start_split;
  int64_t start_process_ns;
  stacks first;
  sample last_pooled; /* the latest that stood for other allocations too */
} self;

static atomic_bool sampling;
static atomic_int n_inside; /* threads that are using the tables */
static volatile sig_atomic_t r_is_inside;

static bool on_r_thread(void) {
  return pthread_equal(pthread_self(), self.r_thread);
}

/* Whoever enters must leave, and must not be interrupted in between. */
static bool enter(void) {
  if (!sampling)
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

/* Does `work` as a signal handler would. */
static void uninterrupted(void (*work)(double), double argument) {
  if (!sampling)
    return;
  const int saved_errno = errno;
  const uint64_t before = signals_block();
  int cancelling;
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  if (enter()) {
    work(argument);
    leave();
  }
  (void)pthread_setcancelstate(cancelling, NULL);
  signals_restore(before);
  errno = saved_errno;
}

static sample new_sample(sample_kind kind, int thread, stacks at,
                         double count) {
  self.n_paced += kind != SAMPLE_allocation;
  return (sample){
      .kind = kind,
      .thread = thread,
      .time = 1e-9 * (double)(clock_ns(CLOCK_MONOTONIC) - self.report.start_ns),
      .at = at,
      .count = count,
      .resident = NAN};
}

static void add_sample(sample_kind kind, int thread, stacks at, double count) {
  const sample one = new_sample(kind, thread, at, count);
  record_sample(&one, 0);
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
  const int n = read_counters() ? self.n_events : 0;
  for (int i = 0; i < n; i++) {
    const double count = tally_of(&self.readings[i]).count;
    if (!isnan(count))
      self.last_counts[i] = count;
  }
}

/* The time that R's thread slept meanwhile is not this stack's, but is shared
 * out later among those at which it was seen asleep. */
static sample elapsed_sample(time_balance *balance, sample_kind kind, stacks at,
                             bool may_be_fault) {
  const int64_t faulting = may_be_fault ? balance->faulting : 0;
  sample one = new_sample(kind, 1, at, (double)(balance->running - faulting));
  one.faulting = (double)(faulting + balance->paging);
  one.waiting = (double)balance->waiting;
  one.resident = resident_bytes();
  /* Nearly every sample has lost some microseconds; those are left to add up.
   */
  if (kind == SAMPLE_rest || balance->starved > self.main->trigger.period / 4)
    one.starved = (double)balance->starved;
  *balance = (time_balance){.starved = one.starved > 0 ? 0 : balance->starved};
  return one;
}

static void sample_elapsed_time(const void *context) {
  const int n = read_counters() ? self.n_events : 0;
  time_balance *const balance = ledger_update();
  sample one =
      elapsed_sample(balance, SAMPLE_running, take_own_stacks(context, true),
                     balance->faulting > 0 && !follows_system_call(context));
  for (int i = 0; i < n; i++) {
    one.advances[i] = advance_of(i);
    if (one.advances[i] > 0)
      self.last_counts[i] += one.advances[i];
  }
  record_sample(&one, n);
}

static void sample_counter(const void *context, bool is_backstop) {
  const double advance = read_counters() ? advance_of(0) : NAN;
  if (advance == 0 ||
      (is_backstop && !(advance > 4 * (double)self.main->trigger.period)))
    return;
  add_sample(SAMPLE_running, 1, take_own_stacks(context, true), advance);
  self.report.n_late += is_backstop;
  start_counting_anew();
}

static void sample_thread(sampled_thread *own, const void *context,
                          bool is_backstop) {
  double advance = thread_advance(own);
  const bool is_late = advance > 4 * (double)own->trigger.period;
  if (is_backstop && !is_late) {
    own->last_count -= advance;
    advance = 0;
  }
  self.report.n_late += is_backstop && is_late && own == self.main;
  if (own == self.main && (advance > 0 || threads_count() > 1)) {
    add_sample(advance > 0 ? SAMPLE_running : SAMPLE_place, 1,
               take_own_stacks(context, true), advance);
  } else if (advance > 0) {
    own->last_stack = take_native_stack(context);
    add_sample(SAMPLE_running, own->number, (stacks){0, own->last_stack},
               advance);
  }
}

static void answer_trigger(sampled_thread *own, bool by_timer,
                           const void *context) {
  trigger *const due = &own->trigger;
  const int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  /* The timer and a finer clock may both fire; and the code must get its turn
   * after a sample that outlasts the interval. */
  if (trigger_is_timed(due) && start_ns - own->last_end_ns < due->period / 2)
    return;
  const bool is_backstop = !trigger_is_timed(due) && by_timer;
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
static void on_trigger(bool by_timer, const void *context) {
  int cancelling;
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  if (enter()) {
    sampled_thread *const own = on_r_thread() ? self.main : own_thread();
    if (own != NULL && counter_set_running(self.set))
      answer_trigger(own, by_timer, context);
    leave();
  }
  (void)pthread_setcancelstate(cancelling, NULL);
}

static void sample_place(double unused) {
  (void)unused;
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (!on_r_thread() || now_ns - self.last_place_ns < PLACE_GAP_NS)
    return;
  self.last_place_ns = now_ns;
  add_sample(SAMPLE_place, 1, take_own_stacks(NULL, true), 0);
}

/* Where R's thread waits for the others tells what they work for. */
static bool watch_r_thread(void) {
  return watcher_start(self.main->id, self.report.start_ns,
                       (int64_t)self.spec.limits.most_samples);
}

static void follow_threads(double only_own) {
  if (only_own != 0)
    threads_follow_own();
  else
    threads_follow_all(watcher_thread());
  if (threads_count() > 1)
    (void)watch_r_thread();
}

/* Many threads live for less than a period. */
static void sample_last_work(double unused) {
  (void)unused;
  sampled_thread *const own = own_thread();
  if (own == NULL)
    return;
  add_sample(SAMPLE_running, own->number, (stacks){0, own->last_stack},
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

static const thread_listener listener = {thread_is_made, thread_begins,
                                         thread_ends, library_loaded};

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
  sample one = new_sample(
      SAMPLE_allocation, 1,
      take_own_stacks(NULL, self.spec.weights == WITHOUT_TRIGGER), weight);
  one.size = allocated_bytes;
  record_sample(&one, 0);
  if (weight > allocated_bytes)
    self.last_pooled = one;
}

static void sample_leftover(double weight) {
  self.last_pooled.count = weight;
  record_sample(&self.last_pooled, 0);
}

static void on_allocation(size_t bytes) {
  if (!on_r_thread() || !counter_set_running(self.set) ||
      pool_untimed(&self.spec.allocations, (double)bytes))
    return;
  allocated_bytes = (double)bytes;
  const int64_t now_ns = recent_cpu_ns();
  const double leftover = self.last_pooled.count > 0
                              ? take_leftover(&self.spec.allocations, now_ns)
                              : 0;
  if (leftover > 0)
    uninterrupted(sample_leftover, leftover);
  const double weight =
      weigh_allocation(&self.spec.allocations, allocated_bytes, now_ns);
  if (weight > 0)
    uninterrupted(sample_allocation, weight);
}

bool sampler_is_open(void) {
  return self.set != NULL;
}

static status open_trigger(const sampler_spec *spec, failure *why) {
  if (!sample_signal_claim(on_trigger))
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
                "the system refused a signal to sample it with");
  if (spec->all_threads && !sample_signal_expect_threads())
    return fail_out_of_memory(why);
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
  self.spec.all_threads &= threads_have_counts();
  return STATUS_OK;
}

static void set_statement(double number) {
  stacks_set_statement((uint64_t)number);
}

/* A child is to hold no descriptor of ours. */
static void close_in_child(void) {
  self.is_inherited = true;
  n_inside = r_is_inside = 0;
  sampler_close();
}

status sampler_open(counter_set *set, const sampler_spec *spec, failure *why) {
  static bool knows_of_forks;
  if (!knows_of_forks)
    knows_of_forks = pthread_atfork(NULL, NULL, close_in_child) == 0;
  sampler_close();
  memset(&self, 0, sizeof self);
  self.n_events = counter_set_size(set);
  if (self.n_events > MOST_ADVANCES)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "they are too many");
  self.set = set;
  self.spec = *spec;
  self.r_thread = pthread_self();
  counter_set_watch(set, true);
  if (stacks_open(spec->unwinds ? &spec->unwinding : NULL, why) != STATUS_OK ||
      open_trigger(spec, why) != STATUS_OK) {
    sampler_close();
    return why->code;
  }
  self.report.unwound = stacks_are_unwound();
  return STATUS_OK;
}

status sampler_start(failure *why) {
  if (self.set == NULL)
    return fail(why, STATUS_STATE, NO_EVENT, "closed");
  const sampler_spec *const spec = &self.spec;
  self.first = take_own_stacks(NULL, true);
  if (spec->all_threads)
    thread_hooks_install(&listener, spec->unwinding.r_code);
  self.start_split = cpu_split_now();
  self.start_process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  self.report.start_ns = clock_ns(CLOCK_MONOTONIC);
  if (spec->weights == BY_ELAPSED_TIME) {
    ledger_open();
    if (!watch_r_thread())
      return fail(why, STATUS_RESOURCE, NO_EVENT,
                  "the system refused a thread to watch its waits");
  }
  if (spec->all_threads) {
    follow_threads(false);
    (void)thread_advance(self.main);
  }
  self.spec.allocations.batch_start_ns = recent_cpu_ns();
  add_sample(SAMPLE_start, 1, self.first, 0);
  sampling = true;
  if (spec->allocations.period > 0)
    allocations_listen(on_allocation);
  if (spec->weights != WITHOUT_TRIGGER)
    trigger_start(&self.main->trigger);
  return STATUS_OK;
}

void sampler_set_statement(int number) {
  uninterrupted(set_statement, number);
}

static void finish_report(void) {
  sampler_report *const report = &self.report;
  report->elapsed_ns =
      (double)(clock_ns(CLOCK_MONOTONIC) - self.report.start_ns);
  if (self.spec.weights == BY_ELAPSED_TIME) {
    const sample rest = elapsed_sample(ledger_update(), SAMPLE_rest,
                                       (stacks){self.first.r, 0}, false);
    record_sample(&rest, 0);
  }
  const int64_t watching_ns = watcher_stop(false);
  const cpu_split split = cpu_split_now();
  report->own_ns = (double)(split.own_ns - self.start_split.own_ns);
  const double threads_ns = (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) -
                                     self.start_process_ns - watching_ns) -
                            report->own_ns;
  report->threads_ns = threads_ns > 0 ? threads_ns : 0;
  const double children_ns =
      (double)(split.others_ns - self.start_split.others_ns - watching_ns) -
      report->threads_ns;
  report->children_ns = split.partial || self.start_split.partial ? NAN
                        : children_ns > 0                         ? children_ns
                                                                  : 0;
  report->displaced = sample_signal_is_lost();
  const bool by_bytes = self.spec.weights == WITHOUT_TRIGGER;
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
  while (n_inside > 0)
    (void)nanosleep(&moment, NULL);
  if (was_sampling && !self.is_inherited)
    finish_report();
  (void)watcher_stop(self.is_inherited);
  allocations_listen(NULL);
  /* The linker's lock may have been held as the child was forked. */
  if (!self.is_inherited)
    thread_hooks_remove();
  threads_stop(self.is_inherited);
}

sampler_report sampler_findings(void) {
  return self.set == NULL ? (sampler_report){0} : self.report;
}

void sampler_close(void) {
  if (self.set == NULL)
    return;
  sampler_stop();
  ledger_close();
  threads_close();
  stacks_close();
  if (!self.is_inherited)
    counter_set_watch(self.set, false);
  self.set = NULL;
}

#else

bool sampler_is_open(void) {
  return false;
}

status sampler_open(counter_set *set, const sampler_spec *spec, failure *why) {
  (void)set;
  (void)spec;
  return sampler_start(why);
}

status sampler_start(failure *why) {
  return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "profiles need Linux");
}

void sampler_set_statement(int number) {
  (void)number;
}

void sampler_stop(void) {}

sampler_report sampler_findings(void) {
  return (sampler_report){0};
}

void sampler_close(void) {}

#endif
