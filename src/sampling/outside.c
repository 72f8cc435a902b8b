#include "sampling/outside.h"

#ifdef CAN_UNWIND

#include "platform/clocks.h"
#include "platform/hash.h"
#include "platform/pages.h"
#include "sampling/brief_stop.h"
#include "sampling/remote_r.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { COPIED_WORDS = 1024, MOST_SEARCHES = 50, CENSUS_ROOM = 1 << 28 };
enum { SYSTEM_CALL, SCHEDULER, MEMORY, N_FILES };
static const int64_t USAGE_GAP_NS = 250000000, LONGEST_PAUSE_NS = 80000000;

struct target {
  process_facts facts;
  remote_r r;
  sample_writer writer;
  stack_reader *reader;
  unwinder *unwinding;
  int files[N_FILES];
  bool is_there, was_refused, by_cpu;
  int n_searches;
  int64_t last_ns, usage_ns, cpu_ns, turns, queued_ns;
  sample pending; /* the latest, which equal ones join */
  family relatives;
};

/* Its time on a CPU, its time in the queue for one, and its turns there. */
typedef struct {
  int64_t cpu_ns, queued_ns, turns;
} schedule;

static schedule schedule_of(const target *self) {
  int64_t numbers[3] = {0};
  (void)read_numbers(self->files[SCHEDULER], numbers, 3);
  return (schedule){numbers[0], numbers[1], numbers[2]};
}

static void note_usage(target *self) {
  process_facts now;
  self->is_there = read_process(self->facts.id, &now) && !now.has_ended &&
                   now.birth == self->facts.birth;
  if (self->is_there) {
    process_usage used = usage_of(&self->writer, &now);
    used.own_cpu = (double)schedule_of(self).cpu_ns;
    record_usage(&self->writer, &used);
  }
}

/* No look is to stand for a stretch in which there was none. */
static void count_from_now(target *self) {
  const schedule now = schedule_of(self);
  self->cpu_ns = now.cpu_ns;
  self->queued_ns = now.queued_ns;
  self->last_ns = clock_ns(CLOCK_MONOTONIC);
}

static refusal find_r(target *self, const orders *given) {
  static const char *const names[N_FILES] = {"syscall", "schedstat", "statm"};
  const pid_t process = self->facts.id;
  const r_search found = remote_r_open(&self->r, process, given);
  if (found != R_FOUND)
    return found == R_ABSENT ? REFUSAL_not_r : REFUSAL_forbidden;
  for (int i = 0; i < N_FILES; i++)
    self->files[i] = open_proc(process, process, names[i]);
  const r_process *const r = &self->r.process;
  self->writer.code = self->r.code;
  self->reader = reader_open(r, self->writer.out);
  if (self->reader == NULL)
    return REFUSAL_memory;
  if (given->spec.stacks.unwinds)
    self->unwinding = unwind_open(&(unwind_spec){
        self->r.code, self->r.r_code, &self->r.known,
        given->spec.stacks.whole_stack, r->stack_start, r->stack_end});
  r_heap *const heap = reader_heap(self->reader);
  heap->reads_left = 1;
  return r_fetch(heap, r->global_env).type == R_ENVIRONMENT ? REFUSAL_none
                                                            : REFUSAL_unknown_r;
}

target *target_open(pid_t process, process_role role, const orders *given,
                    recording *out, refusal *why) {
  target *const self = calloc(1, sizeof *self);
  *why = REFUSAL_memory;
  if (self == NULL)
    return NULL;
  memset(self->files, -1, sizeof self->files);
  self->r.memory.file = -1;
  self->writer = (sample_writer){.out = out, .start_ns = given->start_ns};
  *why = read_process(process, &self->facts) && !self->facts.has_ended
             ? find_r(self, given)
             : REFUSAL_gone;
  if (*why != REFUSAL_none) {
    target_close(self);
    return NULL;
  }
  self->writer.process = record_process(&self->writer, &self->facts, role);
  self->by_cpu = given->spec.weights != BY_ELAPSED_TIME;
  self->relatives.root = process;
  count_from_now(self);
  note_usage(self);
  return self;
}

void target_close(target *self) {
  for (int i = 0; i < N_FILES; i++)
    if (self->files[i] >= 0)
      close(self->files[i]);
  unwind_close(self->unwinding);
  reader_close(self->reader);
  remote_r_close(&self->r);
  free(self);
}

static void copy_state(target *self, bool *collecting) {
  r_heap *const heap = reader_heap(self->reader);
  remote_r_refresh(&self->r);
  if (heap->process.pc == 0 && self->n_searches++ % MOST_SEARCHES == 0)
    remote_r_search(&self->r, heap);
  reader_look(self->reader);
  *collecting = (int32_t)r_word(heap, heap->process.collecting) != 0;
}

static stacks record_stacks(target *self, walk_start *from, bool collecting) {
  native_frame natives[MOST_NATIVE_FRAMES];
  const r_stack r = reader_frames(self->reader, collecting);
  from->r_frames = r.on_stack;
  from->n_r_frames = r.n - collecting;
  const int n = r.n > 0 && (from->context != NULL || from->pc != 0)
                    ? unwind(self->unwinding, from, natives)
                    : 0;
  return (stacks){record_r_stack(&self->writer, r.frames, r.n),
                  record_native_stack(&self->writer, natives, n)};
}

/* Gives none if it has woken meanwhile. */
static stacks read_sleeping(target *self, walk_start *from, int64_t turns) {
  bool collecting;
  if (turns == self->turns && turns != 0 && self->pending.waiting > 0)
    return self->pending.at;
  copy_state(self, &collecting);
  uint64_t pc;
  uint64_t sp;
  return is_blocked(self->files[SYSTEM_CALL], &pc, &sp) &&
                 schedule_of(self).turns == turns
             ? record_stacks(self, from, collecting)
             : (stacks){0};
}

static stop_outcome read_running(target *self, stacks *at) {
  brief_stop stop;
  uint64_t copy[COPIED_WORDS];
  walk_start from = {0};
  bool collecting;
  const stop_outcome outcome = stop_begin(&stop, self->facts.id);
  if (outcome == STOP_PENDING)
    return outcome;
  copy_state(self, &collecting);
  if (outcome == STOPPED) {
    from = (walk_start){.context = &stop.registers, .copy = copy};
    if (self->unwinding != NULL &&
        memory_read(&self->r.memory, signal_stack_pointer(from.context), copy,
                    sizeof copy))
      from.copy_size = sizeof copy;
    stop_end(&stop);
  }
  self->was_refused |= outcome == STOP_REFUSED && kill(self->facts.id, 0) == 0;
  *at = record_stacks(self, &from, collecting);
  return outcome;
}

static void flush(target *self) {
  if (self->pending.size > 0)
    record_sample(&self->writer, &self->pending, 0);
  self->pending.size = 0;
}

/* Each look stands for the time since the one before. */
static void add_look(target *self, stacks at, bool is_asleep, schedule now) {
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  const int64_t span = now_ns - self->last_ns;
  const int64_t queued = now.queued_ns - self->queued_ns;
  const int64_t starved = is_asleep || self->by_cpu ? 0
                          : queued < span           ? queued
                                                    : span;
  const int64_t running = is_asleep      ? 0
                          : self->by_cpu ? now.cpu_ns - self->cpu_ns
                                         : span - starved;
  sample *const one = &self->pending;
  if (!is_asleep || one->waiting == 0 || one->at.r != at.r ||
      one->at.native != at.native)
    flush(self);
  if (one->size == 0) {
    int64_t pages[2] = {0};
    (void)read_numbers(self->files[MEMORY], pages, 2);
    *one = (sample){.kind = SAMPLE_seen,
                    .thread = 1,
                    .at = at,
                    .resident = (double)(pages[1] * sysconf(_SC_PAGESIZE))};
  }
  one->size++;
  one->time = seconds_at(&self->writer, now_ns);
  one->count += (double)running;
  one->starved += (double)starved;
  one->waiting += is_asleep ? (double)span : 0;
  self->last_ns = now_ns;
  self->turns = now.turns;
  self->queued_ns += starved;
  self->cpu_ns += running;
}

/* False if the tracing thread must end. */
static bool look(target *self) {
  walk_start from = {0};
  const schedule now = schedule_of(self);
  stacks at = {0};
  bool is_asleep = true;
  /* It may wake and sleep again quickly, and is not to be stopped in a wait. */
  for (int tries = 0; tries < 4 && is_asleep && at.r == 0; tries++) {
    is_asleep = is_blocked(self->files[SYSTEM_CALL], &from.pc, &from.sp);
    if (is_asleep)
      at = read_sleeping(self, &from,
                         tries == 0 ? now.turns : schedule_of(self).turns);
  }
  if (!is_asleep && read_running(self, &at) == STOP_PENDING)
    return false;
  if (at.r != 0)
    add_look(self, at, is_asleep, now);
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (at.r == 0 || now_ns - self->usage_ns >
                       USAGE_GAP_NS + (now_ns - self->writer.start_ns) / 200) {
    self->usage_ns = now_ns;
    note_usage(self);
  }
  family_look(&self->relatives, &self->writer);
  return true;
}

typedef struct {
  target *const *targets;
  int n;
  int64_t gap_ns, end_ns;
} watch;

/* Uneven gaps keep step with no loop. */
static void *watch_all(void *data) {
  const watch *const self = data;
  for (int64_t due_ns = clock_ns(CLOCK_MONOTONIC);;) {
    const uint64_t gap = (uint64_t)self->gap_ns;
    due_ns += (int64_t)(gap / 2 + hash_word(1, (uint64_t)due_ns) % (gap + 1));
    const struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
    (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    for (int i = 0; i < self->n; i++)
      if (self->targets[i]->is_there && !look(self->targets[i]))
        return NULL;
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= self->end_ns)
      return NULL;
    due_ns = now_ns - due_ns > self->gap_ns / 4 ? now_ns : due_ns;
  }
}

/* A handler of SIGCHLD might take a stop for its child's end, and Ctrl-Z would
 * leave a target stopped. */
int targets_watch(target *const targets[], int n, int64_t gap_ns,
                  int64_t span_ns) {
  for (int i = 0; i < n; i++)
    if (clock_ns(CLOCK_MONOTONIC) - targets[i]->last_ns > LONGEST_PAUSE_NS)
      count_from_now(targets[i]);
  watch all = {targets, n, gap_ns, clock_ns(CLOCK_MONOTONIC) + span_ns};
  sigset_t signals;
  sigset_t before;
  pthread_t thread;
  (void)sigfillset(&signals);
  (void)pthread_sigmask(SIG_SETMASK, &signals, &before);
  if (pthread_create(&thread, NULL, watch_all, &all) == 0)
    (void)pthread_join(thread, NULL);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  int n_there = 0;
  for (int i = 0; i < n; i++) {
    flush(targets[i]);
    n_there += targets[i]->is_there;
  }
  return n_there;
}

void target_census(target *self, int64_t most_reads) {
  void *const room = pages_open(CENSUS_ROOM);
  if (room == NULL)
    return;
  remote_r_refresh(&self->r);
  (void)reader_census(self->reader,
                      &(census_request){.number = self->writer.process,
                                        .least_bytes = 1e5,
                                        .most_reads = most_reads,
                                        .room = room,
                                        .room_size = CENSUS_ROOM});
  pages_close(room, CENSUS_ROOM);
}

target_state target_state_of(const target *self) {
  return (target_state){self->is_there, self->r.is_charted, self->was_refused,
                        self->r.code, self->r.folder};
}

#else

target *target_open(pid_t process, process_role role, const orders *given,
                    recording *out, refusal *why) {
  (void)process;
  (void)role;
  (void)given;
  (void)out;
  *why = REFUSAL_system;
  return NULL;
}

void target_close(target *self) {
  (void)self;
}

int targets_watch(target *const targets[], int n, int64_t gap_ns,
                  int64_t span_ns) {
  (void)targets;
  (void)gap_ns;
  (void)span_ns;
  (void)n;
  return 0;
}

void target_census(target *self, int64_t most_reads) {
  (void)self;
  (void)most_reads;
}

target_state target_state_of(const target *self) {
  (void)self;
  return (target_state){0};
}

#endif
