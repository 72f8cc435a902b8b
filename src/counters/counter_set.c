#include "counters/counter_set.h"

#include "platform/fork_guard.h"
#include "sources/core_types.h"
#include "sources/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The events of one source. It has a group for each thread that it follows
 * (NULL if the thread could not be), or else a single group. */
typedef struct {
  const source *source;
  int n;
  const char **events;
  int *positions; /* in the set */
  int n_groups;
  void **groups;
  reading *opening; /* n_groups rows of n */
  reading *closing;
  reading *scratch; /* two rows */
} block;

typedef struct {
  char *name;
  const block *block;
  int column;
} member;

struct counter_set {
  int n;
  member *members;
  int n_blocks;
  block *blocks;
  thread_info *threads;
  int n_threads;
  int n_refused;
  bool all_threads;
  bool multiplex;
  bool trial;
  bool running;
  bool watched;
  unsigned generation;
  uint32_t serial;
  counter_set *next_running;
};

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
  return set->all_threads;
}

bool counter_set_inherited(const counter_set *set) {
  return set->generation != fork_generation();
}

bool counter_set_running(const counter_set *set) {
  return set->running;
}

const thread_info *counter_set_threads(const counter_set *set, int *n) {
  *n = set->n_threads;
  return set->threads;
}

int counter_set_refused(const counter_set *set) {
  return set->n_refused;
}

static reading *row(const block *one, reading *rows, int group) {
  return rows + (size_t)group * (size_t)one->n;
}

static bool follows_threads(const counter_set *set, const block *one) {
  return set->all_threads && one->source->per_thread;
}

static void close_group(block *one, int group, bool inherited) {
  if (one->groups[group] != NULL)
    one->source->close(one->groups[group], inherited);
  one->groups[group] = NULL;
}

static void close_groups(counter_set *set) {
  for (int b = 0; b < set->n_blocks; b++) {
    for (int group = 0; group < set->blocks[b].n_groups; group++)
      close_group(&set->blocks[b], group, counter_set_inherited(set));
  }
}

static void free_rows(block *one) {
  free(one->groups);
  free(one->opening);
  free(one->closing);
  one->n_groups = 0;
}

/* A thread may exit at any time, and another user's child may be off limits.
 * Neither is a reason to fail. */
static status excuse(counter_set *set, const block *one, int group,
                     status result, failure *why) {
  if (result == STATUS_OK || (group > 0 && result == STATUS_GONE))
    return STATUS_OK;
  if (group > 0 && result == STATUS_UNAVAILABLE &&
      set->threads[group].process != getpid()) {
    set->n_refused++;
    set->threads[group].off_limits = true;
    return STATUS_OK;
  }
  if (why->event != NO_EVENT)
    why->event = one->positions[why->event];
  return result;
}

static status open_block(counter_set *set, block *one, failure *why) {
  const bool follows = follows_threads(set, one);
  const size_t n_groups = follows ? (size_t)set->n_threads : 1;
  free_rows(one);
  one->groups = calloc(n_groups, sizeof *one->groups);
  one->opening = calloc(n_groups * (size_t)one->n, sizeof(reading));
  one->closing = calloc(n_groups * (size_t)one->n, sizeof(reading));
  if (one->groups == NULL || one->opening == NULL || one->closing == NULL)
    return fail_out_of_memory(why);
  one->n_groups = (int)n_groups;

  status result = STATUS_OK;
  for (int group = 0; group < one->n_groups && result == STATUS_OK; group++) {
    const request wanted = {.events = one->events,
                            .n = one->n,
                            .multiplex = set->multiplex,
                            .all_threads = set->all_threads,
                            .trial = set->trial,
                            .thread = follows ? set->threads[group].id : 0};
    result = one->source->open(&wanted, &one->groups[group], why);
    result = excuse(set, one, group, result, why);
  }
  return result;
}

static status find_threads(counter_set *set, failure *why) {
  free(set->threads);
  set->n_threads = set->n_refused = 0;
  set->threads = list_threads(&set->n_threads);
  if (set->threads != NULL)
    return STATUS_OK;
  if (errno == EMFILE || errno == ENFILE)
    return fail_out_of_descriptors(why);
  if (errno == ENOMEM)
    return fail_out_of_memory(why);
  return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
              "the threads cannot be listed from /proc (%s)", strerror(errno));
}

/* The time of children is read from /proc, which takes a descriptor. */
static status require_spare_descriptor(failure *why) {
  const int fd = open("/", O_RDONLY | O_CLOEXEC);
  if (fd < 0 && (errno == EMFILE || errno == ENFILE))
    return fail_out_of_descriptors(why);
  if (fd >= 0)
    close(fd);
  return STATUS_OK;
}

static status open_groups(counter_set *set, failure *why) {
  bool needs_threads = false;
  for (int b = 0; b < set->n_blocks; b++)
    needs_threads = needs_threads || follows_threads(set, &set->blocks[b]);
  status result = needs_threads ? find_threads(set, why) : STATUS_OK;
  for (int b = 0; b < set->n_blocks && result == STATUS_OK; b++)
    result = open_block(set, &set->blocks[b], why);
  if (result == STATUS_OK && needs_threads)
    result = require_spare_descriptor(why);
  if (result != STATUS_OK)
    close_groups(set);
  return result;
}

static bool add_block(counter_set *set, const set_spec *spec,
                      const source *from) {
  size_t n = 0;
  for (int i = 0; i < spec->n; i++)
    n += spec->sources[i] == from;
  if (n == 0)
    return true;
  block *const one = &set->blocks[set->n_blocks++];
  *one = (block){.source = from,
                 .events = calloc(n, sizeof *one->events),
                 .positions = calloc(n, sizeof *one->positions),
                 .scratch = calloc(2 * n, sizeof(reading))};
  if (one->events == NULL || one->positions == NULL || one->scratch == NULL)
    return false;
  for (int i = 0; i < spec->n; i++) {
    if (spec->sources[i] != from)
      continue;
    set->members[i] = (member){strdup(spec->events[i]), one, one->n};
    if (set->members[i].name == NULL)
      return false;
    one->events[one->n] = set->members[i].name;
    one->positions[one->n++] = i;
  }
  return true;
}

static bool lay_out(counter_set *set, const set_spec *spec) {
  set->members = calloc((size_t)spec->n + 1, sizeof *set->members);
  set->blocks = calloc((size_t)spec->n + 1, sizeof *set->blocks);
  if (set->members == NULL || set->blocks == NULL)
    return false;
  set->n = spec->n;
  for (const source *const *from = sources; *from != NULL; from++) {
    if (!add_block(set, spec, *from))
      return false;
  }
  return true;
}

/* Threads come and go, so a set for all of them opens at each start. */
counter_set *counter_set_open(const set_spec *spec, failure *why) {
  counter_set *const set = calloc(1, sizeof *set);
  if (set == NULL) {
    (void)fail_out_of_memory(why);
    return NULL;
  }
  set->all_threads = spec->all_threads;
  set->multiplex = spec->multiplex;
  set->trial = spec->trial;
  set->generation = fork_generation();
  static uint32_t n_opened;
  set->serial = ++n_opened;
  status result = lay_out(set, spec) ? STATUS_OK : fail_out_of_memory(why);
  sources_enter();
  if (result == STATUS_OK && !set->all_threads)
    result = open_groups(set, why);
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
  close_groups(set);
  sources_leave();
  for (int b = 0; b < set->n_blocks; b++) {
    free_rows(&set->blocks[b]);
    free(set->blocks[b].events);
    free(set->blocks[b].positions);
    free(set->blocks[b].scratch);
  }
  for (int i = 0; i < set->n; i++)
    free(set->members[i].name);
  free(set->members);
  free(set->blocks);
  free(set->threads);
  free(set);
}

static void stop_groups(block *one, int first, bool keep) {
  for (int group = first; group < one->n_groups; group++) {
    if (one->groups[group] != NULL)
      one->source->stop(one->groups[group],
                        keep ? row(one, one->closing, group) : one->scratch);
  }
}

static status start_groups(counter_set *set, block *one, failure *why) {
  for (int group = one->n_groups - 1; group >= 0; group--) {
    if (one->groups[group] == NULL)
      continue;
    reading *const opening = row(one, one->opening, group);
    const status result = one->source->start(one->groups[group], opening, why);
    if (result == STATUS_OK)
      continue;
    if (excuse(set, one, group, result, why) != STATUS_OK) {
      stop_groups(one, group + 1, false);
      return result;
    }
    close_group(one, group, false);
    memset(opening, 0, (size_t)one->n * sizeof *opening);
  }
  return STATUS_OK;
}

/* The calling thread's group of the preferred source starts last and stops
 * first, so that it sees the least of the others' work. */
static status start_blocks(counter_set *set, failure *why) {
  for (int b = set->n_blocks - 1; b >= 0; b--) {
    const status result = start_groups(set, &set->blocks[b], why);
    if (result != STATUS_OK) {
      for (int started = b + 1; started < set->n_blocks; started++)
        stop_groups(&set->blocks[started], 0, false);
      return result;
    }
  }
  return STATUS_OK;
}

static bool is_starved(const block *one) {
  reading *const later = row(one, one->scratch, 1);
  one->source->read(one->groups[0], EDGE_OPENING, one->scratch);
  one->source->read(one->groups[0], EDGE_CLOSING, later);
  for (int i = 0; i < one->n; i++) {
    if (later[i].enabled_ns > one->scratch[i].enabled_ns &&
        later[i].running_ns == one->scratch[i].running_ns)
      return true;
  }
  return false;
}

/* Groups that were opened apart compete for the CPU's counters unseen. */
static int count_starved(void) {
  int n = 0;
  for (const counter_set *set = *running_sets(); set != NULL;
       set = set->next_running) {
    for (int b = 0; b < set->n_blocks && !set->multiplex; b++)
      n += set->blocks[b].source->per_thread && is_starved(&set->blocks[b]);
  }
  return n;
}

/* On an efficiency core, a group may be off the counters with no rival. */
static bool has_rivals(const counter_set *set) {
  int n = 0;
  for (int b = 0; b < set->n_blocks; b++)
    n += set->blocks[b].source->per_thread;
  return (n > 1 || (n == 1 && *running_sets() != NULL)) &&
         !on_efficiency_core();
}

static status start_set(counter_set *set, failure *why) {
  const bool contested = has_rivals(set);
  const int starved_before = contested ? count_starved() : 0;
  status result = set->all_threads ? open_groups(set, why) : STATUS_OK;
  if (result == STATUS_OK)
    result = start_blocks(set, why);
  if (result != STATUS_OK) {
    if (set->all_threads)
      close_groups(set);
    return result;
  }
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

void counter_set_read(counter_set *set, edge side) {
  const bool closing = side == EDGE_CLOSING;
  sources_enter();
  for (int b = 0; b < set->n_blocks; b++) {
    const block *const one = &set->blocks[closing ? b : set->n_blocks - 1 - b];
    for (int g = 0; g < one->n_groups; g++) {
      const int group = closing ? g : one->n_groups - 1 - g;
      if (one->groups[group] != NULL)
        one->source->read(
            one->groups[group], side,
            row(one, closing ? one->closing : one->opening, group));
    }
  }
  sources_leave();
}

void counter_set_watch(counter_set *set, bool watched) {
  set->watched = watched;
}

void counter_set_peek(const counter_set *set, reading *sums) {
  memset(sums, 0, (size_t)set->n * sizeof *sums);
  for (int b = 0; b < set->n_blocks; b++) {
    const block *const one = &set->blocks[b];
    for (int group = 0; group < one->n_groups; group++) {
      if (one->groups[group] == NULL)
        continue;
      /* A group leaves out events that belong to no thread. */
      const reading *const opening = row(one, one->opening, group);
      memcpy(one->scratch, opening, (size_t)one->n * sizeof *opening);
      one->source->read(one->groups[group], EDGE_CLOSING, one->scratch);
      for (int i = 0; i < one->n; i++)
        reading_accumulate(&sums[one->positions[i]], &opening[i],
                           &one->scratch[i]);
    }
  }
}

static void stop_blocks(counter_set *set, bool keep) {
  sources_enter();
  for (int b = 0; b < set->n_blocks; b++)
    stop_groups(&set->blocks[b], 0, keep);
  set->running = false;
  counter_set **link = running_sets();
  while (*link != NULL && *link != set)
    link = &(*link)->next_running;
  *link = set->next_running;
  if (set->all_threads)
    close_groups(set);
  sources_leave();
}

void counter_set_stop(counter_set *set) {
  stop_blocks(set, true);
}

void counter_set_discard(counter_set *set) {
  stop_blocks(set, set->watched);
}

tally counter_set_tally(const counter_set *set, int event, int thread) {
  const block *const one = set->members[event].block;
  const int column = set->members[event].column;
  const bool every = thread == EVERY_THREAD;
  reading sum = {.lost = !every && (!follows_threads(set, one) ||
                                    set->threads[thread].off_limits)};
  const int end = every ? one->n_groups : thread + 1;
  for (int group = every ? 0 : thread; group < end && !sum.lost; group++)
    reading_accumulate(&sum, row(one, one->opening, group) + column,
                       row(one, one->closing, group) + column);
  return tally_of(&sum);
}

double counter_set_left_out(const counter_set *set) {
  double most = 0;
  for (int event = 0; event < set->n; event++) {
    const member *const one = &set->members[event];
    const reading *const from = &one->block->opening[one->column];
    const reading *const to = &one->block->closing[one->column];
    const double others = (double)(to->left_out - from->left_out);
    const double all = others + (double)(to->count - from->count);
    if (others > 0 && others / all > most)
      most = others / all;
  }
  return most;
}
