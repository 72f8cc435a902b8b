#include "sampling/memory_watch.h"

#ifdef __linux__

#include "platform/allocator.h"
#include "platform/clocks.h"
#include "platform/hash.h"
#include "platform/process_facts.h"
#include "rstack/own_heap.h"
#include "rstack/own_process.h"
#include "sampling/holdings.h"
#include "sampling/malloc_hooks.h"
#include "sampling/sample_signal.h"
#include "sampling/stacks.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { LEAST_PERIOD = 1 << 14, BLOCKS_PER_ROUND = 1 << 13, BATCH = 32 };
enum { LEVELS_PER_ROUND = 2048, FIRST_CENSUSES = 5 };
static const double FIRST_COST = 0.15, FIRST_GROWTH = 1.08;
/* Shares of the time, for the stacks of allocations and for walking cells. */
static const double STACKS_COST = 0.015, CELLS_COST = 0.012;
static const int64_t GRACE_NS = 300000000, FOREIGN_GAP_NS = 500000,
                     ASLEEP_NS = 10000000;

typedef enum { RISING, LEVEL, FALLING } trend;

/* A census is due if the memory has grown by that factor beyond the highest so
 * far, and all of them then take no more than that share of the time. */
static const struct {
  trend from;
  bool near_limit;
  double growth, cost;
} RULES[] = {{RISING, false, 1.1, 0.025},  {RISING, false, 1.3, 0.035},
             {RISING, false, 4, INFINITY}, {LEVEL, false, 1.015, 0.04},
             {FALLING, false, 1.05, 0.06}, {FALLING, false, 1.3, 0.1},
             {RISING, true, 1.02, 0.2},    {RISING, true, 1.1, INFINITY}};
static const double IDLE_WEIGHT = 0.5, ROUTINE_COST = 0.02, THOROUGH_COST = 0.9,
                    NEAR_LIMIT = 0.7, FORK_GROWTH = 2e7;

typedef struct {
  double addresses, resident, files;
  double in_use; /* less what the allocator keeps, which may be used again */
} footprint;

static struct {
  memory_limits limits;
  bool is_fork;
  pid_t process;
  pthread_t r_thread;
  int statm;
  int64_t start_ns, start_cpu_ns;
  double stack; /* the latest that was seen */
  int64_t foreign_ns, tick_ns;
  /* Sampling blocks. */
  int64_t period, batch_ns, stacks_ns;
  int n_in_batch;
  bool has_lost;
  double followed,
      unfollowed;     /* the bytes of blocks, and of all else at the start */
  double beyond_heap; /* the bytes of blocks that lie outside the main heap */
  uint64_t refused;   /* the size of the latest request, if it was */
  /* Sampling cells. */
  uint64_t epoch;
  cell_cursor cursor;
  int n_ticks, n_pages;
  int64_t next_walk_ns, cell_gap, cells_left, cell_bytes;
  uint16_t cell_site;
  /* Levels and censuses. */
  double peak, recorded, at_tick, census_pages, largest_block;
  int n_levels, n_censuses;
  int64_t census_ns, spent_ns, data_cost_ns, code_cost_ns, code_ns;
  footprint at_census, highest; /* the first is with its newest block */
} self = {.statm = -1};

static atomic_bool watching;
static atomic_int n_inside;
static volatile sig_atomic_t r_is_inside;

static bool on_r_thread(void) {
  return pthread_equal(pthread_self(), self.r_thread);
}

static void leave(void) {
  if (on_r_thread())
    r_is_inside = false;
  n_inside--;
}

static bool enter(void) {
  /* A child may have inherited a lock, and allocate before it has been told. */
  if (!watching || (on_r_thread() && r_is_inside) || getpid() != self.process)
    return false;
  if (on_r_thread())
    r_is_inside = true;
  n_inside++;
  const bool entered = watching;
  if (!entered)
    leave();
  return entered;
}

static int64_t now_ns(void) {
  return clock_ns(CLOCK_MONOTONIC);
}

static double seconds_now(void) {
  return seconds_at(stacks_writer(), now_ns());
}

static footprint footprint_now(void) {
  int64_t pages[3] = {0};
  (void)read_numbers(self.statm, pages, 3);
  const double size = getpagesize();
  return (footprint){size * (double)pages[0], size * (double)pages[1],
                     size * (double)pages[2],
                     self.unfollowed + self.followed + own_heap_page_bytes()};
}

static double private_bytes(void) {
  char text[2048];
  return read_proc(0, 0, "smaps_rollup", text, sizeof text) != 0
             ? NAN
             : 1024 * (double)number_after(text, "Private_Dirty:");
}

/* The reader and the blocks, for R's thread alone. */
static stack_reader *claim(void) {
  stack_reader *const reader = stacks_claim();
  own_process_begin((uintptr_t)__builtin_frame_address(0));
  reader_heap(reader)->reads_left = INT64_MAX;
  blocks_lock();
  return reader;
}

static void release(void) {
  blocks_unlock();
  stacks_release();
}

static void count_block(const heap_block *one, int sign) {
  self.followed += one->kind <= BLOCK_NATIVE ? sign * bytes_of(one) : 0;
  if (one->kind <= BLOCK_NATIVE && one->address > (uintptr_t)sbrk(0))
    self.beyond_heap += sign * bytes_of(one);
}

static void follow(heap_block one) {
  self.has_lost |= !blocks_add(one);
  self.n_pages += one.kind == BLOCK_PAGE;
  count_block(&one, 1);
}

/* R frees no cell through the C library. But what survives a collection stays
 * marked, and what is made in its place is not until the next one. */
static void review_cells(r_heap *heap, bool needs_pages) {
  const uint64_t epoch = own_heap_epoch();
  const bool collected = epoch != self.epoch && !own_process_is_collecting();
  if (!collected && !(needs_pages && self.n_pages > 0))
    return;
  int n;
  heap_block *const all = blocks_all(&n);
  for (int i = n - 1; i >= 0; i--) {
    heap_block one = all[i];
    if (one.kind == BLOCK_PAGE) {
      one.address = first_cell_of(heap, one.address);
      one.kind = BLOCK_CELL;
    }
    const bool is_dead =
        one.kind >= BLOCK_CELL && collected && !has_survived(heap, one.address);
    if (!is_dead && one.kind == all[i].kind)
      continue;
    blocks_remove(&all[i]);
    if (!is_dead && one.address != 0 && blocks_find(one.address) == NULL)
      (void)blocks_add(one);
  }
  self.n_pages = 0;
  if (collected)
    self.epoch = epoch;
}

/* Samples thin out as the table fills. */
static int64_t least_period(void) {
  int n;
  (void)blocks_all(&n);
  return (int64_t)LEAST_PERIOD << n / BLOCKS_PER_ROUND;
}

static void visit_cell(r_address cell, int bytes) {
  self.cell_bytes += bytes;
  if ((self.cells_left -= bytes) > 0)
    return;
  self.cells_left += self.cell_gap / 2 +
                     (int64_t)(hash_word(1, cell) % (uint64_t)self.cell_gap);
  if (blocks_find(cell) == NULL)
    (void)blocks_add(
        (heap_block){.address = cell,
                     .weight = (float)(self.cell_gap * self.n_ticks),
                     .site = self.cell_site,
                     .kind = BLOCK_TIMED_CELL});
}

/* Most cells are used again without any call that could be heard. So those of
 * one tick are walked, and stand for the ticks that were passed over too. */
static void sample_cells(r_heap *heap) {
  const int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  self.n_ticks++;
  self.cell_site = holdings_site(self.stack, seconds_now(), 0);
  self.cell_gap = 2 * least_period() / self.n_ticks + 1024;
  self.cell_bytes = 0;
  if (start_ns >= self.next_walk_ns &&
      each_cell_since(heap, &self.cursor, visit_cell)) {
    (void)holdings_site(self.stack, seconds_now(),
                        (double)(self.cell_bytes * self.n_ticks));
    self.n_ticks = 0;
    self.next_walk_ns =
        start_ns +
        (int64_t)((double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) /
                  CELLS_COST);
  }
  self.cursor = own_heap_cursor(heap);
}

/* Its `size` is what the C library's allocator can account for. */
static void record_level(footprint now) {
  sample one = {.kind = SAMPLE_level,
                .thread = 1,
                .time = seconds_now(),
                .at.r = self.stack,
                .size =
                    (double)(uintptr_t)sbrk(0) + self.beyond_heap + now.files,
                .resident = now.resident};
  record_sample(stacks_writer(), &one, 0);
  self.recorded = now.resident;
  self.peak = fmax(self.peak, now.resident);
  self.n_levels++;
}

static bool is_new_level(footprint now) {
  const double step = ldexp(0.01, self.n_levels / LEVELS_PER_ROUND);
  return now.resident > 1.002 * self.peak ||
         fabs(now.resident - self.recorded) > step * self.peak;
}

/* As it will be once a new block, or NULL, has been filled. */
static footprint with_block(footprint now, const heap_block *newest) {
  if (newest != NULL) {
    now.resident += absent_bytes(newest);
    now.in_use += bytes_of(newest);
  }
  return now;
}

/* Code is much to read and seldom changes. Without it, what code shares with
 * data counts as data, which a gate would take for growth. */
static bool wants_code(census_occasion why, int64_t start_ns) {
  return why != OCCASION_routine || self.limits.is_thorough ||
         self.code_cost_ns < self.data_cost_ns / 4 ||
         (double)self.code_cost_ns < 0.01 * (double)(start_ns - self.code_ns);
}

static void take_stock(census_occasion why, const heap_block *newest) {
  const int64_t start_ns = now_ns();
  const int64_t start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const footprint now = footprint_now();
  const bool with_code = !self.is_fork && wants_code(why, start_ns);
  const double id = (double)as_record_id(hash_word(
      (uint64_t)stacks_writer()->process, (uint64_t)++self.n_censuses));
  const double coming = newest == NULL ? 0 : absent_bytes(newest);
  record_level(now);
  const double time = seconds_now();
  stack_reader *const reader = claim();
  review_cells(reader_heap(reader), true);
  reader_look(reader);
  const heap_totals found = holdings_record(
      reader, &(stocktaking){id, fmax(5e4, now.resident / 5000), with_code,
                             why == OCCASION_start, newest});
  release();
  const double fields[] = {id,
                           stacks_writer()->process,
                           time,
                           why,
                           self.stack,
                           why == OCCASION_refusal ? (double)self.refused : 0,
                           now.addresses,
                           now.resident,
                           now.files,
                           self.is_fork ? private_bytes() : NAN,
                           coming,
                           newest != NULL && newest->kind == BLOCK_NATIVE,
                           own_heap_page_bytes(),
                           fdim(allocator_spare_bytes(), found.untouched_spare),
                           found.live,
                           found.small,
                           found.code,
                           found.small_code,
                           found.garbage,
                           found.native,
                           found.is_whole && !self.has_lost};
  record(stacks_writer()->out, RECORD_census, fields,
         sizeof fields / sizeof *fields);
  self.census_ns = now_ns();
  const int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
  const double code_share = found.small_code / (found.small_code + found.small);
  if (with_code) {
    self.code_cost_ns = (int64_t)((double)cost_ns * code_share);
    self.code_ns = start_ns;
  }
  self.data_cost_ns = cost_ns - (with_code ? self.code_cost_ns : 0);
  self.spent_ns += why == OCCASION_start ? 0 : cost_ns;
  self.at_census = with_block(now, newest);
  self.census_pages = own_heap_page_bytes();
  self.highest.resident = fmax(self.highest.resident, now.resident);
  self.highest.in_use = fmax(self.highest.in_use, now.in_use);
}

/* A block that is still being filled has been counted already. */
static double growth_of(footprint now, trend going) {
  const footprint known = going == RISING ? self.at_census : self.highest;
  return fmax(now.resident / fmax(self.highest.resident, known.resident),
              now.in_use / fmax(self.highest.in_use, known.in_use));
}

/* The share of the time that censuses will have taken after the next. That
 * takes its time over small objects, and none over large ones. */
static double census_cost(double idle_weight) {
  const double next_ns =
      (double)self.data_cost_ns * own_heap_page_bytes() / self.census_pages;
  const double cpu_ns =
      (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - self.start_cpu_ns);
  const double idle_ns = (double)(now_ns() - self.start_ns) - cpu_ns;
  return ((double)self.spent_ns + next_ns) /
         (cpu_ns + idle_weight * idle_ns + (double)GRACE_NS);
}

static bool is_due(footprint now, trend going) {
  const double level = now.resident;
  const int64_t time_ns = now_ns();
  const double cost = census_cost(IDLE_WEIGHT);
  if (self.limits.is_thorough && census_cost(0) < THOROUGH_COST / 3)
    return true;
  const bool near_limit = level > NEAR_LIMIT * self.limits.resident ||
                          now.addresses > NEAR_LIMIT * self.limits.addresses;
  for (size_t i = 0; i < sizeof RULES / sizeof *RULES; i++)
    if (going >= RULES[i].from && near_limit >= RULES[i].near_limit &&
        growth_of(now, going) > RULES[i].growth && cost <= RULES[i].cost)
      return true;
  /* It takes a few to tell growth, also in a short run with a large heap. */
  if (self.n_censuses < FIRST_CENSUSES && cost <= FIRST_COST &&
      growth_of(now, RISING) > FIRST_GROWTH)
    return true;
  const int64_t gap_ns = 20000000 + (time_ns - self.start_ns) / 40;
  return cost <= ROUTINE_COST && time_ns - self.census_ns > gap_ns;
}

void memory_watch_pause(bool pauses) {
  r_is_inside = pauses;
}

/* One of R's own handlers may have interrupted it in turn. */
static bool may_be_in_allocator(const ucontext_t *context) {
  return allocator_may_be_at(signal_program_counter(context)) ||
         sigismember(&context->uc_sigmask, SIGPROF) == 1 ||
         sigismember(&context->uc_sigmask, SIGCHLD) == 1;
}

void memory_watch_tick(const void *context) {
  if (!enter())
    return;
  self.tick_ns = now_ns();
  self.stack = take_own_stacks(context, false).r;
  if (!own_process_is_collecting()) {
    r_heap *const heap = reader_heap(claim());
    review_cells(heap, false);
    sample_cells(heap);
    release();
  }
  const footprint now = footprint_now();
  const trend going = now.resident > 1.0002 * self.at_tick ? RISING : LEVEL;
  self.at_tick = now.resident;
  if (is_new_level(now))
    record_level(now);
  if (!own_process_is_collecting() && !may_be_in_allocator(context) &&
      is_due(now, going))
    take_stock(OCCASION_routine, NULL);
  leave();
}

static bool always(void) {
  return true;
}

void memory_watch_glance(void) {
  if (!enter())
    return;
  const footprint now = footprint_now();
  if (!r_is_inside && now_ns() - self.tick_ns > ASLEEP_NS &&
      is_new_level(now)) {
    const double stack = take_sleeping_stacks(0, 0, always).r;
    self.stack = stack != 0 ? stack : self.stack;
    record_level(now);
  }
  leave();
}

void memory_watch_census(census_occasion why) {
  if (!enter())
    return;
  self.stack = take_own_stacks(NULL, false).r;
  /* There may be thousands of brief forks, each with all its parent's data. */
  if (!self.is_fork ||
      footprint_now().resident > self.highest.resident + FORK_GROWTH)
    take_stock(why, NULL);
  leave();
}

/* Keeps the cost of taking stacks near its share. */
static void adjust_period(int64_t start_ns) {
  const int64_t end_ns = now_ns();
  self.stacks_ns += end_ns - start_ns;
  if (++self.n_in_batch < BATCH && end_ns - self.batch_ns < GRACE_NS / 10)
    return;
  const double cost = (double)self.stacks_ns / (double)(end_ns - self.batch_ns);
  const double wanted =
      (double)self.period * fmin(fmax(cost / STACKS_COST, 0.25), 4);
  self.period =
      (int64_t)fmin(fmax(wanted, (double)least_period()), LARGE_BLOCK);
  malloc_hooks_set_period(self.period);
  self.batch_ns = end_ns;
  self.stacks_ns = self.n_in_batch = 0;
}

/* R collects garbage and asks again before it gives up a vector. */
static void note_refusal(const heap_block *one) {
  const bool is_final = one->kind == BLOCK_NATIVE || self.refused == one->size;
  self.refused = one->size;
  if (is_final && 2 * self.spent_ns < now_ns() - self.start_ns + GRACE_NS)
    take_stock(OCCASION_refusal, NULL);
}

/* However long a census takes, the largest block so far has one. */
static bool is_due_for_gate(const heap_block *newest) {
  const bool is_largest = bytes_of(newest) > 1.05 * self.largest_block;
  self.largest_block = is_largest ? bytes_of(newest) : self.largest_block;
  return self.limits.is_thorough &&
         (is_largest || census_cost(0) < THOROUGH_COST);
}

static void r_allocated(heap_block one) {
  const int64_t start_ns = now_ns();
  self.stack = take_own_stacks(NULL, false).r;
  if (one.address == 0) {
    note_refusal(&one);
    return;
  }
  self.refused = 0;
  review_cells(reader_heap(claim()), false);
  one.site = holdings_site(self.stack, seconds_now(),
                           one.kind == BLOCK_PAGE ? 0 : bytes_of(&one));
  adjust_period(start_ns);
  release();
  if (one.size >= LARGE_BLOCK) {
    const footprint now = footprint_now();
    if (is_new_level(now))
      record_level(now);
    footprint most = now; /* spares a look at the block's pages */
    most.resident += bytes_of(&one);
    most.in_use += bytes_of(&one);
    if (is_due_for_gate(&one) ||
        (is_due(most, RISING) && is_due(with_block(now, &one), RISING)))
      take_stock(OCCASION_routine, &one);
  }
  blocks_lock();
  follow(one);
  blocks_unlock();
}

/* R's thread is most likely in the call that this one works for. */
static void other_thread_allocated(heap_block one) {
  const int64_t start_ns = now_ns();
  const double stack = start_ns - self.foreign_ns > FOREIGN_GAP_NS
                           ? take_sleeping_stacks(0, 0, always).r
                           : 0;
  blocks_lock();
  if (stack != 0) {
    self.stack = stack;
    self.foreign_ns = start_ns;
  }
  one.kind = BLOCK_NATIVE;
  one.site = holdings_site(self.stack, seconds_now(), bytes_of(&one));
  follow(one);
  adjust_period(start_ns);
  blocks_unlock();
}

/* Does `work` as a signal handler would. */
static void uninterrupted(void (*work)(heap_block), heap_block one) {
  const int saved_errno = errno;
  const uint64_t before = signals_block();
  int cancelling;
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  if (enter()) {
    work(one);
    leave();
  }
  (void)pthread_setcancelstate(cancelling, NULL);
  signals_restore(before);
  errno = saved_errno;
}

static void allocated(heap_block one) {
  if (on_r_thread())
    uninterrupted(r_allocated, one);
  else if (one.address != 0)
    uninterrupted(other_thread_allocated, one);
}

/* Each peak comes just before a large block is freed. */
static void before_fall(heap_block unused) {
  (void)unused;
  const footprint now = footprint_now();
  const bool wants_census = growth_of(now, FALLING) > 1 && is_due(now, FALLING);
  if (wants_census)
    self.stack = take_own_stacks(NULL, false).r;
  if (wants_census)
    take_stock(OCCASION_routine, NULL);
  else if (is_new_level(now))
    record_level(now);
}

static heap_block look_up(uint64_t address, bool removes) {
  heap_block found = {0};
  if (!enter())
    return found;
  blocks_lock();
  heap_block *const one = blocks_find(address);
  if (one != NULL && one->kind <= BLOCK_NATIVE) {
    found = *one;
    if (removes || one->size < LARGE_BLOCK) {
      count_block(one, -1);
      blocks_remove(one);
    }
  }
  blocks_unlock();
  leave();
  return found;
}

static heap_block freeing(uint64_t address) {
  const heap_block found = look_up(address, !on_r_thread());
  if (found.size >= LARGE_BLOCK && on_r_thread()) {
    uninterrupted(before_fall, found);
    (void)look_up(address, true);
  }
  return found;
}

static void follow_again(heap_block one) {
  blocks_lock();
  follow(one);
  blocks_unlock();
}

static void not_freed(heap_block one) {
  uninterrupted(follow_again, one);
}

bool memory_watch_start(const memory_limits *limits, bool is_fork) {
  static const malloc_listener listener = {allocated, freeing, not_freed};
  watching = false;
  n_inside = r_is_inside = 0;
  if (self.statm >= 0)
    close(self.statm);
  memset(&self, 0, sizeof self);
  self.limits = *limits;
  self.is_fork = is_fork;
  self.process = getpid();
  self.r_thread = pthread_self();
  self.statm = open_proc(0, 0, "statm");
  self.period = self.cells_left = LEAST_PERIOD;
  malloc_hooks_set_period(self.period);
  if (!is_fork)
    allocator_locate();
  if (self.statm < 0 || !own_heap_is_known() || !blocks_open() ||
      !holdings_open(stacks_writer()->out,
                     fmin(limits->resident, limits->addresses)) ||
      (!is_fork && !malloc_hooks_install(&listener)))
    return false;
  self.epoch = own_heap_epoch();
  self.unfollowed = fmax(footprint_now().resident - own_heap_page_bytes() -
                             allocator_spare_bytes(),
                         0);
  self.highest = self.at_census = footprint_now();
  self.census_pages = own_heap_page_bytes();
  self.census_ns = now_ns();
  if (!is_fork)
    take_stock(OCCASION_start, NULL);
  self.cursor = own_heap_cursor(reader_heap(claim()));
  release();
  self.start_ns = self.batch_ns = now_ns();
  self.start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  watching = true;
  return true;
}

void memory_watch_stop(bool inherited) {
  static const struct timespec moment = {0, 20000};
  watching = false;
  while (!inherited && n_inside > 0)
    (void)nanosleep(&moment, NULL);
  malloc_hooks_remove(inherited);
  blocks_close();
  holdings_close();
  if (self.statm >= 0)
    close(self.statm);
  self.statm = -1;
}

#endif
