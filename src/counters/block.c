#include "counters/block.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static reading *row(const block *self, reading *rows, int group) {
  return rows + (size_t)group * (size_t)self->n;
}

bool block_init(block *self, const source *from, int most) {
  self->source = from;
  self->events = calloc((size_t)most, sizeof *self->events);
  self->positions = calloc((size_t)most, sizeof *self->positions);
  self->scratch = calloc(2 * (size_t)most, sizeof *self->scratch);
  return self->events != NULL && self->positions != NULL &&
         self->scratch != NULL;
}

static void free_rows(block *self) {
  free(self->groups);
  free(self->threads);
  free(self->opening);
  free(self->closing);
  self->n_groups = 0;
}

static bool make_rows(block *self, int n_groups) {
  const size_t n = (size_t)n_groups;
  free_rows(self);
  self->groups = calloc(n, sizeof *self->groups);
  self->threads = calloc(n, sizeof *self->threads);
  self->opening = calloc(n * (size_t)self->n, sizeof(reading));
  self->closing = calloc(n * (size_t)self->n, sizeof(reading));
  if (self->groups != NULL && self->threads != NULL && self->opening != NULL &&
      self->closing != NULL)
    self->n_groups = n_groups;
  return self->n_groups > 0;
}

bool block_borrow(block *self, const block *lender) {
  self->n = lender->n;
  self->follows = self->borrowed = true;
  if (!block_init(self, lender->source, lender->n) ||
      !make_rows(self, lender->n_groups))
    return false;
  for (int group = 0; group < self->n_groups; group++) {
    self->groups[group] = lender->groups[group];
    self->threads[group] = lender->threads[group];
  }
  return true;
}

void block_free(block *self) {
  free_rows(self);
  free(self->events);
  free(self->positions);
  free(self->scratch);
  *self = (block){0};
}

/* A thread may exit at any time, and another user's child may be off limits.
 * Neither is a reason to fail. */
static status excuse(const block *self, thread_table threads, int group,
                     status result, failure *why) {
  if (result == STATUS_OK || (group > 0 && result == STATUS_GONE))
    return STATUS_OK;
  if (group > 0 && result == STATUS_UNAVAILABLE &&
      threads.items[group].process != getpid()) {
    threads.items[group].off_limits = true;
    return STATUS_OK;
  }
  if (why->event != NO_EVENT)
    why->event = self->positions[why->event];
  return result;
}

status block_open(block *self, request wanted, thread_table threads,
                  failure *why) {
  if (self->borrowed)
    return STATUS_OK;
  if (!make_rows(self, self->follows ? threads.n : 1))
    return fail_out_of_memory(why);
  wanted.events = self->events;
  wanted.n = self->n;
  if (self->source->per_thread)
    wanted.all_threads = self->follows;
  status result = STATUS_OK;
  for (int group = 0; group < self->n_groups && result == STATUS_OK; group++) {
    if (self->follows)
      wanted.thread = self->threads[group] = threads.items[group].id;
    result = self->source->open(&wanted, &self->groups[group], why);
    result = excuse(self, threads, group, result, why);
  }
  return result;
}

static void close_group(block *self, int group, bool inherited) {
  if (self->groups[group] != NULL && !self->borrowed)
    self->source->close(self->groups[group], inherited);
  self->groups[group] = NULL;
}

void block_close(block *self, bool inherited) {
  for (int group = 0; group < self->n_groups; group++)
    close_group(self, group, inherited);
}

static void stop_from(const block *self, int first, bool keep) {
  for (int group = first; group < self->n_groups; group++) {
    if (self->groups[group] != NULL)
      self->source->stop(self->groups[group],
                         keep ? row(self, self->closing, group)
                              : self->scratch);
  }
}

status block_start(block *self, thread_table threads, failure *why) {
  if (self->borrowed) {
    block_read(self, EDGE_OPENING);
    return STATUS_OK;
  }
  for (int group = self->n_groups - 1; group >= 0; group--) {
    if (self->groups[group] == NULL)
      continue;
    reading *const opening = row(self, self->opening, group);
    const status result =
        self->source->start(self->groups[group], opening, why);
    if (result == STATUS_OK)
      continue;
    if (excuse(self, threads, group, result, why) != STATUS_OK) {
      stop_from(self, group + 1, false);
      return result;
    }
    close_group(self, group, false);
    memset(opening, 0, (size_t)self->n * sizeof *opening);
    memset(row(self, self->closing, group), 0,
           (size_t)self->n * sizeof *opening);
  }
  return STATUS_OK;
}

static void read_group(const block *self, int group, edge side) {
  if (group < self->n_groups && self->groups[group] != NULL)
    self->source->read(
        self->groups[group], side,
        row(self, side == EDGE_CLOSING ? self->closing : self->opening, group));
}

void block_read_own(const block *self, edge side) {
  read_group(self, 0, side);
}

bool block_read_others(const block *self, edge side) {
  bool ran = false;
  for (int group = 1; group < self->n_groups; group++) {
    const reading *const from = row(self, self->opening, group);
    reading *const to = row(self, self->closing, group);
    read_group(self, group, side);
    for (int i = 0; i < self->n; i++) {
      if (side == EDGE_OPENING)
        to[i] = from[i];
      ran |= to[i].count != from[i].count ||
             to[i].enabled_ns != from[i].enabled_ns;
    }
  }
  return ran;
}

void block_read(const block *self, edge side) {
  if (side == EDGE_CLOSING)
    block_read_own(self, side);
  (void)block_read_others(self, side);
  if (side == EDGE_OPENING)
    block_read_own(self, side);
}

void block_stop(const block *self, bool keep) {
  if (!self->borrowed)
    stop_from(self, 0, keep);
  else if (keep)
    block_read(self, EDGE_CLOSING);
}

void block_accumulate(const block *self, int group, int column, reading *sum) {
  reading_accumulate(sum, row(self, self->opening, group) + column,
                     row(self, self->closing, group) + column);
}

void block_peek(const block *self, int group) {
  const size_t size = (size_t)self->n * sizeof(reading);
  const reading *const opening = row(self, self->opening, group);
  reading *const now = row(self, self->scratch, 1);
  /* A group leaves out events that belong to no thread. */
  memcpy(now, opening, size);
  if (self->groups[group] != NULL)
    self->source->read(self->groups[group], EDGE_CLOSING, now);
  memset(self->scratch, 0, size);
  for (int i = 0; i < self->n; i++)
    reading_accumulate(&self->scratch[i], &opening[i], &now[i]);
}

bool block_is_starved(const block *self) {
  if (!self->source->per_thread || self->borrowed || self->n_groups == 0 ||
      self->groups[0] == NULL)
    return false;
  reading *const later = row(self, self->scratch, 1);
  self->source->read(self->groups[0], EDGE_OPENING, self->scratch);
  self->source->read(self->groups[0], EDGE_CLOSING, later);
  for (int i = 0; i < self->n; i++) {
    if (later[i].enabled_ns > self->scratch[i].enabled_ns &&
        later[i].running_ns == self->scratch[i].running_ns)
      return true;
  }
  return false;
}
