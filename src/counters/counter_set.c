#include "counters/counter_set.h"

#include "platform/descriptor_room.h"
#include "platform/fork_guard.h"
#include "sources/core_types.h"
#include "sources/generic_events.h"
#include "sources/guard.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  char *name;
  const source *source;
  const block *block; /* NULL until the set is laid out */
  int column;
  reading banked; /* counted before the set moved to other counters */
} member;

struct counter_set {
  int n;
  member *members;
  int n_blocks;
  block *blocks;
  thread_table threads;
  family_mark listed; /* when the threads were */
  request wanted;
  bool one_thread;
  bool open;
  bool crowds; /* its descriptors are in the program's way */
  bool borrows;
  bool moved;
  bool running;
  bool watched;
  unsigned generation;
  uint32_t serial;
  counter_set *next_running; /* started earlier */
};

/* The one stopped set that stays attached to more than one thread. */
static counter_set *kept_wide;

static counter_set **running_sets(void) {
  static counter_set *first;
  static unsigned generation;
  if (generation != fork_generation()) {
    generation = fork_generation();
    first = NULL;
  }
  return &first;
}

uint32_t running_sets_signature(void) {
  uint32_t signature = 0;
  for (const counter_set *set = *running_sets(); set != NULL;
       set = set->next_running)
    signature = (signature * 1000003U + 2 * set->serial) | 1U;
  return signature;
}

int counter_set_size(const counter_set *set) {
  return set->n;
}

bool counter_set_all_threads(const counter_set *set) {
  return set->wanted.all_threads;
}

bool counter_set_misses_threads(const counter_set *set) {
  bool misses = !set->wanted.all_threads;
  for (int b = 0; b < set->n_blocks; b++)
    misses |= set->blocks[b].source->per_thread && !set->blocks[b].follows;
  return misses;
}

bool counter_set_misses_children(const counter_set *set) {
  bool misses = false;
  for (int i = 0; i < set->n; i++)
    misses |= set->members[i].source->misses_children;
  return misses;
}

bool counter_set_inherited(const counter_set *set) {
  return set->generation != fork_generation();
}

bool counter_set_running(const counter_set *set) {
  return set->running;
}

thread_table counter_set_threads(const counter_set *set) {
  return set->threads;
}

bool counter_set_was_refused(const counter_set *set) {
  bool refused = false;
  for (int i = 0; i < set->threads.n; i++)
    refused |= set->threads.items[i].off_limits;
  return refused;
}

/* Laying out: which block counts each event. */

/* A group that another program has driven off the counters may stay off. */
static bool can_lend(const counter_set *set, const member *one) {
  return one->block->follows && !one->block->borrowed &&
         !set->wanted.multiplex && !is_software_event(one->name) &&
         (!block_is_starved(one->block) || on_efficiency_core());
}

/* A CPU has few counters, so a set for all threads reads those that an earlier
 * one is running. A watcher's own thread must stay out of its counts. */
static const member *find_lender(const counter_set *set, const member *one,
                                 const counter_set *earlier) {
  if (!set->wanted.all_threads || set->wanted.multiplex || set->watched)
    return NULL;
  for (; earlier != NULL; earlier = earlier->next_running) {
    for (int i = 0; i < earlier->n && earlier->open; i++) {
      const member *const theirs = &earlier->members[i];
      if (theirs->source == one->source &&
          strcmp(theirs->name, one->name) == 0 && can_lend(earlier, theirs))
        return theirs;
    }
  }
  return NULL;
}

static bool seat_borrower(counter_set *set, member *one, const member *lender) {
  block *seat = set->blocks;
  while (seat < set->blocks + set->n_blocks &&
         seat->groups[0] != lender->block->groups[0])
    seat++;
  if (seat == set->blocks + set->n_blocks &&
      !block_borrow(&set->blocks[set->n_blocks++], lender->block))
    return false;
  one->block = seat;
  one->column = lender->column;
  set->borrows = true;
  return true;
}

static bool seat_own(counter_set *set, const source *from) {
  block *seat = NULL;
  for (int i = 0; i < set->n; i++) {
    member *const one = &set->members[i];
    if (one->source != from || one->block != NULL)
      continue;
    if (seat == NULL) {
      seat = &set->blocks[set->n_blocks++];
      seat->follows = set->wanted.all_threads && from->per_thread &&
                      source_follows_threads(from);
      if (!block_init(seat, from, set->n))
        return false;
    }
    one->block = seat;
    one->column = seat->n++;
    seat->events[one->column] = one->name;
    seat->positions[one->column] = i;
  }
  return true;
}

static void close_groups(counter_set *set) {
  for (int b = 0; b < set->n_blocks; b++)
    block_close(&set->blocks[b], counter_set_inherited(set));
  set->open = false;
  if (kept_wide == set)
    kept_wide = NULL;
}

static void free_blocks(counter_set *set) {
  close_groups(set);
  while (set->n_blocks > 0)
    block_free(&set->blocks[--set->n_blocks]);
  for (int i = 0; i < set->n; i++)
    set->members[i].block = NULL;
  set->borrows = false;
}

static bool lay_out(counter_set *set, const counter_set *earlier) {
  free_blocks(set);
  bool done = true;
  for (int i = 0; i < set->n && done; i++) {
    const member *const lender = find_lender(set, &set->members[i], earlier);
    done = lender == NULL || seat_borrower(set, &set->members[i], lender);
  }
  for (const source *const *from = sources; *from != NULL && done; from++)
    done = seat_own(set, *from);
  if (!done)
    free_blocks(set);
  return done;
}

/* Opening, and keeping open. */

static status find_threads(counter_set *set, failure *why) {
  set->listed = family_mark_now();
  set->threads.items = list_threads(&set->threads.n);
  if (set->threads.items != NULL) {
    if (set->one_thread)
      set->threads.n = 1;
    return STATUS_OK;
  }
  if (errno == EMFILE || errno == ENFILE)
    return fail_out_of_descriptors(why);
  if (errno == ENOMEM)
    return fail_out_of_memory(why);
  return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
              "the threads cannot be listed from /proc (%s)", strerror(errno));
}

static status open_blocks(counter_set *set, failure *why) {
  /* A preset may take several descriptors, and a witness takes two. */
  const rlim_t needed = (rlim_t)set->threads.n * (2 * (rlim_t)set->n + 4);
  if (set->threads.n > 1 && kept_wide != NULL)
    close_groups(kept_wide);
  descriptor_room room;
  set->crowds = !descriptors_make_room(&room, set->threads.n > 1 ? needed : 0);
  status result = STATUS_OK;
  for (int b = 0; b < set->n_blocks && result == STATUS_OK; b++)
    result = block_open(&set->blocks[b], set->wanted, set->threads, why);
  descriptors_restore(&room);
  return result;
}

static status open_groups(counter_set *set, const counter_set *earlier,
                          failure *why) {
  free(set->threads.items);
  set->threads = (thread_table){0};
  if (!lay_out(set, earlier))
    return fail_out_of_memory(why);
  bool follows = false;
  for (int b = 0; b < set->n_blocks; b++)
    follows |= set->blocks[b].follows;
  status result = follows ? find_threads(set, why) : STATUS_OK;
  if (result == STATUS_OK)
    result = open_blocks(set, why);
  /* The time of children is read from /proc, which takes a descriptor. */
  if (result == STATUS_OK && follows && !has_spare_descriptor())
    result = fail_out_of_descriptors(why);
  set->open = result == STATUS_OK;
  if (!set->open)
    close_groups(set);
  return result;
}

/* Open counters pass to every thread and process that is made later, also to
 * one that leaves the family. So they serve only while nothing has changed. */
static bool is_ready(const counter_set *set, const counter_set *earlier) {
  if (!set->open || set->threads.n == 0)
    return set->open;
  for (int i = 0; i < set->n; i++) {
    if (find_lender(set, &set->members[i], earlier) != NULL)
      return false;
  }
  return family_is_unchanged(set->listed, set->threads.items, set->threads.n);
}

bool counter_set_starts_quickly(const counter_set *set) {
  return set->threads.n <= 1 && is_ready(set, *running_sets());
}

static void keep_or_close(counter_set *set) {
  if (set->threads.n == 0)
    return;
  if (set->borrows || set->crowds || set->wanted.multiplex ||
      set->listed.has_children) {
    close_groups(set);
  } else if (set->threads.n > 1 && kept_wide != set) {
    if (kept_wide != NULL)
      close_groups(kept_wide);
    kept_wide = set;
  }
}

static bool copy_spec(counter_set *set, const set_spec *spec) {
  static uint32_t n_opened;
  set->serial = ++n_opened;
  set->generation = fork_generation();
  set->wanted = (request){.all_threads = spec->all_threads,
                          .multiplex = spec->multiplex,
                          .trial = spec->trial};
  set->one_thread = spec->one_thread;
  set->members = calloc((size_t)spec->n + 1, sizeof *set->members);
  set->blocks = calloc((size_t)spec->n + 1, sizeof *set->blocks);
  if (set->members == NULL || set->blocks == NULL)
    return false;
  for (; set->n < spec->n; set->n++) {
    set->members[set->n] = (member){.name = strdup(spec->events[set->n]),
                                    .source = spec->sources[set->n]};
    if (set->members[set->n].name == NULL)
      return false;
  }
  return true;
}

static bool may_attach(const set_spec *spec) {
  bool per_thread = false;
  for (int i = 0; i < spec->n; i++)
    per_thread |= spec->sources[i]->per_thread;
  return spec->all_threads && per_thread;
}

counter_set *counter_set_open(const set_spec *spec, failure *why) {
  counter_set *const set = calloc(1, sizeof *set);
  status result = STATUS_OK;
  sources_enter();
  if (set == NULL || !copy_spec(set, spec))
    result = fail_out_of_memory(why);
  else if (!may_attach(spec))
    result = open_groups(set, NULL, why);
  sources_leave();
  if (result == STATUS_OK)
    return set;
  counter_set_close(set);
  return NULL;
}

void counter_set_close(counter_set *set) {
  if (set == NULL)
    return;
  if (set->running && !counter_set_inherited(set))
    counter_set_stop(set);
  sources_enter();
  free_blocks(set);
  sources_leave();
  for (int i = 0; i < set->n; i++)
    free(set->members[i].name);
  free(set->members);
  free(set->blocks);
  free(set->threads.items);
  free(set);
}

/* Counting. The preferred source starts last and stops first. */

static void stop_blocks(const counter_set *set, int first, bool keep) {
  for (int b = first; b < set->n_blocks; b++)
    block_stop(&set->blocks[b], keep);
}

static status start_blocks(counter_set *set, const counter_set *earlier,
                           failure *why) {
  if (kept_wide == set)
    kept_wide = NULL;
  status result =
      is_ready(set, earlier) ? STATUS_OK : open_groups(set, earlier, why);
  for (int b = set->n_blocks - 1; b >= 0 && result == STATUS_OK; b--) {
    result = block_start(&set->blocks[b], set->threads, why);
    if (result != STATUS_OK)
      stop_blocks(set, b + 1, false);
  }
  if (result != STATUS_OK && set->wanted.all_threads)
    close_groups(set);
  return result;
}

/* Groups that were opened apart compete for the CPU's counters unseen. */
static int count_starved(void) {
  int n = 0;
  for (const counter_set *set = *running_sets(); set != NULL;
       set = set->next_running) {
    for (int b = 0; b < set->n_blocks && !set->wanted.multiplex; b++)
      n += block_is_starved(&set->blocks[b]);
  }
  return n;
}

/* On an efficiency core, a group may be off the counters with no rival. */
static bool has_rivals(const counter_set *set) {
  const source *first = NULL;
  for (int i = 0; i < set->n; i++) {
    const source *const from = set->members[i].source;
    if (!from->per_thread)
      continue;
    if (*running_sets() != NULL || (first != NULL && from != first))
      return !on_efficiency_core();
    first = from;
  }
  return false;
}

static void forget_banked(counter_set *set) {
  if (!set->moved)
    return;
  set->moved = false;
  for (int i = 0; i < set->n; i++)
    set->members[i].banked = (reading){0};
}

static status start_set(counter_set *set, failure *why) {
  const bool contested = has_rivals(set);
  const int starved_before = contested ? count_starved() : 0;
  forget_banked(set);
  const status result = start_blocks(set, *running_sets(), why);
  if (result != STATUS_OK)
    return result;
  set->running = true;
  set->next_running = *running_sets();
  *running_sets() = set;
  if (contested) {
    if (count_starved() > starved_before && !on_efficiency_core()) {
      counter_set_stop(set);
      return fail(why, STATUS_CONFLICT, NO_EVENT, "no counter is left");
    }
    counter_set_read(set, EDGE_OPENING);
  }
  return STATUS_OK;
}

status counter_set_start(counter_set *set, failure *why) {
  sources_enter();
  const status result = start_set(set, why);
  sources_leave();
  return result;
}

void counter_set_read_own(counter_set *set, edge side) {
  const bool closing = side == EDGE_CLOSING;
  sources_enter();
  if (!closing && set->open)
    forget_banked(set);
  for (int b = 0; b < set->n_blocks; b++)
    block_read_own(&set->blocks[closing ? b : set->n_blocks - 1 - b], side);
  sources_leave();
}

bool counter_set_read_others(counter_set *set, edge side) {
  bool ran = false;
  sources_enter();
  for (int b = 0; b < set->n_blocks; b++)
    ran |= block_read_others(&set->blocks[b], side);
  sources_leave();
  return ran;
}

void counter_set_read(counter_set *set, edge side) {
  if (side == EDGE_CLOSING)
    counter_set_read_own(set, side);
  if (set->threads.n > 1 || set->borrows)
    (void)counter_set_read_others(set, side);
  if (side == EDGE_OPENING)
    counter_set_read_own(set, side);
}

void counter_set_watch(counter_set *set, bool watched) {
  set->watched = watched;
}

void counter_set_peek(const counter_set *set, reading *sums) {
  static const reading zero;
  for (int i = 0; i < set->n; i++)
    sums[i] = set->members[i].banked;
  for (const block *one = set->blocks; one < set->blocks + set->n_blocks;
       one++) {
    for (int group = 0; group < one->n_groups; group++) {
      block_peek(one, group);
      for (int i = 0; i < set->n; i++) {
        if (set->members[i].block == one)
          reading_accumulate(&sums[i], &zero,
                             &one->scratch[set->members[i].column]);
      }
    }
  }
}

static reading total_of(const member *one) {
  reading sum = one->banked;
  for (int group = 0; one->block != NULL && group < one->block->n_groups;
       group++)
    block_accumulate(one->block, group, one->column, &sum);
  return sum;
}

static void leave_counters(counter_set *set) {
  stop_blocks(set, 0, true);
  for (int i = 0; i < set->n; i++)
    set->members[i].banked = total_of(&set->members[i]);
  set->moved = true;
  free_blocks(set);
}

static void return_to_counters(counter_set *set) {
  failure ignored;
  const bool lost = start_blocks(set, set->next_running, &ignored) != STATUS_OK;
  for (int i = 0; i < set->n; i++)
    set->members[i].banked.lost |= lost;
}

/* Sets stop in any order, so those that started later and may have borrowed
 * from this one move to other counters. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as measurements nest
static void stop_beneath(counter_set **link, counter_set *set, bool keep) {
  counter_set *const later = *link;
  if (later == set) {
    stop_blocks(set, 0, keep);
    set->running = false;
    *link = set->next_running;
    keep_or_close(set);
  } else if (later != NULL) {
    const bool moves = later->borrows && set->threads.n > 0;
    if (moves)
      leave_counters(later);
    stop_beneath(&later->next_running, set, keep);
    if (moves)
      return_to_counters(later);
  }
}

static void stop_set(counter_set *set, bool keep) {
  sources_enter();
  stop_beneath(running_sets(), set, keep);
  sources_leave();
}

void counter_set_stop(counter_set *set) {
  stop_set(set, true);
}

void counter_set_discard(counter_set *set) {
  stop_set(set, set->watched);
}

/* Borrowed groups may lack a thread, whose work is then its creator's. */
static reading part_of(const counter_set *set, const member *one, int thread) {
  const thread_info *const wanted = &set->threads.items[thread];
  reading sum = {0};
  if (set->moved || one->block == NULL || wanted->off_limits)
    return (reading){.lost = true};
  for (int turn = 0; turn < one->block->n_groups; turn++) {
    const int group = (thread + turn) % one->block->n_groups;
    if (one->block->threads[group] == wanted->id) {
      block_accumulate(one->block, group, one->column, &sum);
      return sum;
    }
  }
  return (reading){.lost = true};
}

tally counter_set_tally(const counter_set *set, int event, int thread) {
  const member *const one = &set->members[event];
  const reading sum =
      thread == EVERY_THREAD ? total_of(one) : part_of(set, one, thread);
  return tally_of(&sum);
}

double counter_set_left_out(const counter_set *set) {
  double most = 0;
  for (int event = 0; event < set->n; event++) {
    const reading sum = total_of(&set->members[event]);
    const double others = (double)sum.left_out;
    const double all = others + (double)sum.count;
    if (others > 0 && others / all > most)
      most = others / all;
  }
  return most;
}
