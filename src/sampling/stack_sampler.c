#include "sampling/stack_sampler.h"

#ifdef __linux__

#include "platform/clocks.h"
#include "rstack/own_process.h"
#include "sampling/last_words.h"
#include "sampling/malloc_hooks.h"
#include "sampling/program_hooks.h"
#include "sampling/sample_signal.h"
#include "sampling/sampled_threads.h"
#include "sampling/stacks.h"
#include "sampling/time_ledger.h"
#include "sampling/watcher.h"
#include "sources/allocations.h"
#include "sources/guard.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const int64_t LONGEST_PERIOD = INT64_C(1) << 50;
static const int64_t PLACE_GAP_NS = 1000000, USAGE_GAP_NS = 200000000,
                     BUSY_GAP_NS = 50000000;
/* Where waits are timed, none of 20 ms may pass unseen. */
static const watcher_gaps CLOSE_GAPS = {4000000, 12000000},
                          EVEN_GAPS = {12000000, 12000000},
                          WIDE_GAPS = {12000000, 36000000};

static struct {
  bool is_open, is_inherited, is_forking;
  counter_set *set;
  process_role role;
  pthread_t r_thread;
  orders given;
  process_facts facts;
  int64_t usage_ns;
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

static family relatives;
/* The watcher of a worker may close the sampler. */
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool sampling;
static atomic_int n_inside; /* threads that are using the tables */
static volatile sig_atomic_t r_is_inside;

static bool on_r_thread(void) {
  return pthread_equal(pthread_self(), self.r_thread);
}

static bool watches_memory(void) {
  return self.given.spec.weights == BY_MEMORY;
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
  return (sample){.kind = kind,
                  .thread = thread,
                  .time =
                      seconds_at(stacks_writer(), clock_ns(CLOCK_MONOTONIC)),
                  .at = at,
                  .count = count,
                  .resident = NAN};
}

static void add_sample(sample_kind kind, int thread, stacks at, double count) {
  sample one = new_sample(kind, thread, at, count);
  record_sample(stacks_writer(), &one, 0);
}

static bool is_counting(void) {
  return self.set == NULL || counter_set_running(self.set);
}

static bool read_counters(void) {
  if (self.set == NULL || sources_busy() || !is_counting())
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
  one.resident = resident_bytes(kind == SAMPLE_rest);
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
  recording_begin_batch(stacks_writer()->out);
  sample one =
      elapsed_sample(balance, SAMPLE_running, take_own_stacks(context, true),
                     balance->faulting > 0 && !follows_system_call(context));
  for (int i = 0; i < n; i++) {
    one.advances[i] = advance_of(i);
    if (one.advances[i] > 0)
      self.last_counts[i] += one.advances[i];
  }
  record_sample(stacks_writer(), &one, n);
  recording_end_batch(stacks_writer()->out);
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
  if (trigger_is_timed(due) && own->last_end_ns > 0 &&
      start_ns - own->last_end_ns < due->period / 2)
    return;
  const bool is_backstop = !trigger_is_timed(due) && by_timer;
  if (watches_memory())
    memory_watch_tick(context);
  else if (own == self.main && self.given.spec.weights == BY_ELAPSED_TIME)
    sample_elapsed_time(context);
  else if (self.given.spec.all_threads)
    sample_thread(own, context, is_backstop);
  else
    sample_counter(context, is_backstop);
  if (is_backstop)
    return;
  own->last_end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  if (watches_memory())
    return;
  /* An odd period is less likely to keep step with a loop. */
  if (is_too_fast(&own->pace, &self.given.spec.limits, start_ns,
                  own->last_end_ns, self.n_paced, stacks_frames_taken()) &&
      due->period < LONGEST_PERIOD)
    trigger_set_period(due, 2 * due->period + 1);
}

/* A thread that is cancelled here would never leave. */
static void on_trigger(bool by_timer, const void *context) {
  int cancelling;
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  if (enter()) {
    sampled_thread *const own = on_r_thread() ? self.main : own_thread();
    if (own != NULL && is_counting())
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
static void follow_threads(double only_own) {
  if (self.given.spec.weights == WITHOUT_TRIGGER || watches_memory())
    return;
  if (only_own != 0)
    threads_follow_own();
  else
    threads_follow_all(watcher_thread());
  if (threads_count() > 1)
    watcher_set_gaps(CLOSE_GAPS);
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
  malloc_hooks_extend();
  uninterrupted(follow_threads, false);
}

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
  recording_begin_batch(stacks_writer()->out);
  sample one = new_sample(
      SAMPLE_allocation, 1,
      take_own_stacks(NULL, self.given.spec.weights == WITHOUT_TRIGGER),
      weight);
  one.size = allocated_bytes;
  record_sample(stacks_writer(), &one, 0);
  recording_end_batch(stacks_writer()->out);
  if (weight > allocated_bytes)
    self.last_pooled = one;
}

static void sample_leftover(double weight) {
  self.last_pooled.count = weight;
  record_sample(stacks_writer(), &self.last_pooled, 0);
}

static untold_limits on_allocation(size_t bytes, int64_t untold) {
  if (!self.is_open)
    allocations_listen(NULL);
  allocation_pace *const pace = &self.given.spec.allocations;
  pool_untimed(pace, (double)untold, (double)bytes);
  if (!sampling || !on_r_thread() || !is_counting())
    return (untold_limits){0};
  allocated_bytes = (double)bytes;
  const int64_t now_ns = recent_cpu_ns();
  const double leftover =
      self.last_pooled.count > 0 ? take_leftover(pace, now_ns) : 0;
  if (leftover > 0)
    uninterrupted(sample_leftover, leftover);
  const double weight =
      weigh_allocation(pace, allocated_bytes, now_ns, stacks_frames_taken());
  if (weight > 0)
    uninterrupted(sample_allocation, weight);
  return untimed_limits(pace);
}

bool sampler_is_open(void) {
  return self.is_open;
}

static void note_usage(void) {
  self.usage_ns = clock_ns(CLOCK_MONOTONIC);
  self.facts.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  process_usage used = usage_of(stacks_writer(), &self.facts);
  used.own_cpu = (double)clock_ns(thread_clock(self.main->id));
  used.sent = (double)program_traffic.sent;
  used.received = (double)program_traffic.received;
  used.messages = (double)program_traffic.messages;
  record_usage(stacks_writer(), &used);
}

static void close_now(void);

/* A busy R is waiting for no command. */
static bool do_chores(bool r_is_busy) {
  memory_watch_glance();
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (self.given.spec.all_threads &&
      (!r_is_busy || now_ns > relatives.next_ns + BUSY_GAP_NS))
    family_look(&relatives, stacks_writer());
  if (now_ns - self.usage_ns >
      USAGE_GAP_NS + (now_ns - self.given.start_ns) / 200)
    note_usage();
  if (self.given.owner == self.facts.id ||
      !orders_have_ended(&self.given, stacks_writer()->out) ||
      pthread_mutex_trylock(&closing) != 0)
    return true;
  close_now();
  (void)pthread_mutex_unlock(&closing);
  return false;
}

/* The part of starting that each process of a job does for itself. */
static bool begin(void) {
  const sampler_spec *const spec = &self.given.spec;
  const bool by_time = spec->weights == BY_ELAPSED_TIME;
  sample_writer *const writer = stacks_writer();
  writer->start_ns = self.report.start_ns = self.given.start_ns;
  (void)read_process(0, &self.facts);
  writer->process = record_process(writer, &self.facts, self.role);
  relatives.n = 0;
  relatives.next_ns = 0;
  relatives.has_looked = false;
  if (spec->all_threads)
    family_look(&relatives, writer);
  program_traffic = (traffic){0};
  self.usage_ns = clock_ns(CLOCK_MONOTONIC);
  if (self.role != ROLE_fork)
    note_usage();
  if (by_time)
    ledger_open();
  const watcher_gaps gaps = !by_time                 ? WIDE_GAPS
                            : self.role == ROLE_main ? CLOSE_GAPS
                                                     : EVEN_GAPS;
  if ((by_time || spec->all_threads) &&
      !watcher_start(self.main->id, gaps, (int64_t)spec->limits.most_samples,
                     do_chores))
    return false;
  if (spec->all_threads && self.role != ROLE_fork)
    follow_threads(false);
  (void)thread_advance(self.main);
  allocation_pace *const pace = &self.given.spec.allocations;
  pace->batch_start_ns = recent_cpu_ns();
  if (self.role != ROLE_main && pace->least_gap_ns < pace->settled_gap_ns / 4)
    pace->least_gap_ns = pace->settled_gap_ns / 4;
  add_sample(SAMPLE_start, 1, self.first, 0);
  if (watches_memory() &&
      !memory_watch_start(&spec->memory, self.role == ROLE_fork))
    return false;
  sampling = true;
  if (spec->allocations.period > 0)
    allocations_listen(on_allocation);
  if (spec->weights != WITHOUT_TRIGGER)
    trigger_start(&self.main->trigger, self.role == ROLE_fork);
  return true;
}

static bool adopt_trigger(const trigger *first) {
  self.main = threads_open(first, self.given.spec.event, self.given.spec.timed);
  if (self.main == NULL)
    trigger_close(first, false);
  return self.main != NULL;
}

static bool copy_trigger(void) {
  trigger first;
  return trigger_copy(&first, &self.given.model, calling_thread()) &&
         adopt_trigger(&first);
}

/* What is left to tell as a process ends. */
static void record_rest(double unused) {
  (void)unused;
  const stacks first = {self.first.r, 0};
  if (watches_memory())
    memory_watch_census(OCCASION_end);
  if (self.given.spec.weights == BY_ELAPSED_TIME) {
    sample rest = elapsed_sample(ledger_update(), SAMPLE_rest, first, false);
    record_sample(stacks_writer(), &rest, 0);
  } else if (self.role != ROLE_main && self.given.spec.weights == BY_COUNTER) {
    add_sample(SAMPLE_rest, 1, first, thread_advance(self.main));
  }
  allocation_pace *const pace = &self.given.spec.allocations;
  pace->pooled += (double)allocations_take_untold();
  if (self.role != ROLE_main && pace->pooled > 0 && self.last_pooled.count > 0)
    sample_leftover(pace->pooled);
  note_usage();
}

static void worker_exits(void) {
  if (on_r_thread() && self.role != ROLE_main) {
    uninterrupted(record_rest, 0);
    sampling = false;
  }
}

static void say_last_words(const void *context) {
  const uint64_t before = signals_block();
  if (on_r_thread() && self.role == ROLE_main && enter()) {
    add_sample(SAMPLE_ending, 1, take_own_stacks(context, true), 0);
    leave();
  }
  signals_restore(before);
  if (context == NULL)
    worker_exits();
}

static void go_on_in_child(void) {
  sampling = false;
  n_inside = r_is_inside = 0;
  stacks_inherit();
  (void)watcher_stop(true);
  threads_stop(true);
  threads_close();
  self.set = NULL;
  self.role = ROLE_fork;
  self.n_paced = 0;
  self.last_pooled.count = self.given.spec.allocations.pooled = 0;
  self.last_tick_ns = 0;
  if (!copy_trigger() || !begin()) {
    self.is_inherited = true;
    sampler_close();
  }
}

static pid_t fork_worker(void) {
  const uint64_t before = signals_block();
  const bool follows = on_r_thread() && enter();
  if (follows) {
    (void)stacks_claim();
    memory_watch_pause(true);
  }
  self.is_forking = follows;
  const pid_t child = fork();
  const int saved_errno = errno;
  self.is_forking = false;
  if (follows) {
    memory_watch_pause(false);
    stacks_release();
    leave();
  }
  if (follows && child == 0)
    go_on_in_child();
  signals_restore(before);
  errno = saved_errno;
  return child;
}

static void hold_closing(void) {
  if (!self.is_forking)
    (void)pthread_mutex_lock(&closing);
}

static void allow_closing(void) {
  if (!self.is_forking)
    (void)pthread_mutex_unlock(&closing);
}

/* Any other child is to hold no descriptor of ours. */
static void close_in_child(void) {
  closing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  if (self.is_forking)
    return;
  self.is_inherited = true;
  n_inside = r_is_inside = 0;
  sampler_close();
}

static status open_parts(const char *path, failure *why) {
  static bool knows_of_forks;
  if (!knows_of_forks)
    knows_of_forks =
        pthread_atfork(hold_closing, allow_closing, close_in_child) == 0;
  self.is_open = true;
  self.r_thread = pthread_self();
  if (stacks_open(path, &self.given.spec.stacks, why) != STATUS_OK)
    return why->code;
  self.report.unwound = stacks_are_unwound();
  if (!sample_signal_claim(on_trigger))
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
                "the system refused a signal to sample it with");
  return self.given.spec.all_threads && !sample_signal_expect_threads()
             ? fail_out_of_memory(why)
             : STATUS_OK;
}

static uint64_t r_fingerprint(void) {
  loaded_code *const code = safe_read_open() ? loaded_open(NULL) : NULL;
  const mapping *const in =
      code == NULL ? NULL : loaded_find_part_of_r(code, own_r_code());
  const uint64_t found =
      in == NULL ? 0 : loaded_object(code, in->object)->fingerprint;
  loaded_close(code);
  safe_read_close();
  return found;
}

void describe_own_r(orders *given) {
  static uint64_t fingerprint;
  if (own_process() == NULL)
    return;
  if (fingerprint == 0)
    fingerprint = r_fingerprint();
  given->r_fingerprint = fingerprint;
  given->contexts_keep_pc = own_process()->contexts_keep_pc;
  given->secrets = own_process_secrets();
}

status sampler_open(const sampler_setting *setting, const sampler_spec *spec,
                    failure *why) {
  sampler_close();
  memset(&self, 0, sizeof self);
  self.n_events = setting->set == NULL ? 0 : counter_set_size(setting->set);
  if (self.n_events > MOST_ADVANCES)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "they are too many");
  self.set = setting->set;
  self.role = setting->role;
  orders *const given = &self.given;
  given->spec = *spec;
  if (self.set != NULL)
    counter_set_watch(self.set, true);
  if (open_parts(setting->path, why) != STATUS_OK ||
      trigger_open(&given->model, spec->event,
                   spec->weights == BY_COUNTER ? setting->from : NULL,
                   spec->period, spec->interval_ns, why) != STATUS_OK ||
      (!adopt_trigger(&given->model) && fail_out_of_memory(why))) {
    sampler_close();
    return why->code;
  }
  given->spec.all_threads &=
      spec->weights >= WITHOUT_TRIGGER || threads_have_counts();
  /* Workers come in twos or more, so each needs fewer samples. */
  if (spec->weights == BY_ELAPSED_TIME && spec->limits.least_gap_ns > 0)
    given->model.period *= 2;
  given->owner = getpid();
  describe_own_r(given);
  if (setting->hears_end)
    last_words_listen(say_last_words, true);
  return STATUS_OK;
}

static void prepare_start(void) {
  static const program_listener listener = {thread_is_made, thread_begins,
                                            thread_ends,    library_loaded,
                                            fork_worker,    worker_exits};
  self.first = take_own_stacks(NULL, true);
  if (self.given.spec.all_threads)
    program_hooks_install(&listener, own_r_code());
}

status sampler_start(failure *why) {
  if (!self.is_open)
    return fail(why, STATUS_STATE, NO_EVENT, "closed");
  prepare_start();
  self.start_split = cpu_split_now();
  self.start_process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  self.given.start_ns = clock_ns(CLOCK_MONOTONIC);
  self.report.token = self.given.token =
      (double)(self.given.start_ns % (INT64_C(1) << 48));
  if (self.given.spec.all_threads)
    orders_write(stacks_writer()->out, &self.given);
  return begin() ? STATUS_OK
                 : fail(why, STATUS_RESOURCE, NO_EVENT,
                        "the system refused the thread or the memory for it");
}

bool sampler_join(const char *path, double token, bool (*search_heap)(void)) {
  failure why;
  if (self.is_open || hosting_source() != NULL ||
      !orders_read(path, token, &self.given) ||
      r_fingerprint() != self.given.r_fingerprint)
    return false;
  self.role = ROLE_started;
  own_process_adopt(self.given.contexts_keep_pc, &self.given.secrets);
  bool joined = (!watches_memory() || search_heap()) &&
                open_parts(path, &why) == STATUS_OK && copy_trigger();
  if (joined) {
    prepare_start();
    last_words_listen(say_last_words, false);
    joined = begin();
  }
  if (!joined)
    sampler_close();
  return joined;
}

static void set_statement(double number) {
  stacks_set_statement((uint64_t)number);
}

void sampler_set_statement(int number) {
  uninterrupted(set_statement, number);
}

static void note_error(double unused) {
  (void)unused;
  if (watches_memory() && on_r_thread())
    memory_watch_census(OCCASION_error);
}

void sampler_note_error(void) {
  uninterrupted(note_error, 0);
}

static void finish_report(void) {
  sampler_report *const report = &self.report;
  report->elapsed_ns =
      (double)(clock_ns(CLOCK_MONOTONIC) - self.report.start_ns);
  record_rest(0);
  const int64_t watching_ns = watcher_stop(false);
  relatives.next_ns = 0;
  if (relatives.n > 0)
    family_look(&relatives, stacks_writer());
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
  const bool by_bytes = self.given.spec.weights == WITHOUT_TRIGGER;
  report->on_overflow = by_bytes || self.main->trigger.on_overflow;
  report->period = by_bytes ? (int64_t)self.given.spec.allocations.period
                            : self.main->trigger.period;
  report->pooled_bytes = self.given.spec.allocations.pooled;
}

static void stop_now(void) {
  const bool was_sampling = atomic_exchange(&sampling, false);
  if (!self.is_open)
    return;
  const struct timespec moment = {0, 20000};
  while (n_inside > 0)
    (void)nanosleep(&moment, NULL);
  if (was_sampling && !self.is_inherited && on_r_thread())
    finish_report();
  (void)watcher_stop(self.is_inherited);
  if (watches_memory())
    memory_watch_stop(self.is_inherited);
  if (on_r_thread())
    allocations_listen(NULL);
  /* The linker's lock may have been held as the child was forked. */
  if (!self.is_inherited)
    program_hooks_remove();
  threads_stop(self.is_inherited);
}

static void close_now(void) {
  if (!self.is_open)
    return;
  stop_now();
  if (self.given.owner == getpid())
    recording_seal(stacks_writer()->out);
  ledger_close();
  threads_close();
  stacks_close();
  if (self.set != NULL && !self.is_inherited)
    counter_set_watch(self.set, false);
  self.is_open = false;
}

static void exclusively(void (*work)(void)) {
  (void)pthread_mutex_lock(&closing);
  work();
  (void)pthread_mutex_unlock(&closing);
}

void sampler_stop(void) {
  exclusively(stop_now);
}

void sampler_close(void) {
  exclusively(close_now);
}

sampler_report sampler_findings(void) {
  return self.is_open ? self.report : (sampler_report){0};
}

#else

void describe_own_r(orders *given) {
  (void)given;
}

bool sampler_is_open(void) {
  return false;
}

bool sampler_join(const char *path, double token, bool (*search_heap)(void)) {
  (void)search_heap;
  (void)path;
  (void)token;
  return false;
}

status sampler_open(const sampler_setting *setting, const sampler_spec *spec,
                    failure *why) {
  (void)setting;
  (void)spec;
  return sampler_start(why);
}

status sampler_start(failure *why) {
  return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "profiles need Linux");
}

void sampler_set_statement(int number) {
  (void)number;
}

void sampler_note_error(void) {}

void sampler_stop(void) {}

sampler_report sampler_findings(void) {
  return (sampler_report){0};
}

void sampler_close(void) {}

#endif
