#include "sources/papi_lane.h"

#ifdef USE_PAPI

#include "platform/fork_guard.h"

#include <stdlib.h>

enum { MAX_RANKS = 64 };

typedef struct {
  unsigned generation;
  lane *members;
  carrier *running;
  carrier *combined; /* `running`, if it was made for the union */
} crowd;

typedef struct {
  papi_event event;
  int position;
  int slot;       /* in the running carrier */
  reading banked; /* from the carriers before it */
} rider;

struct lane {
  carrier *own;
  crowd *crowd;
  crowd alone; /* attached sets do not exclude each other */
  lane *next;
  int n;
  rider riders[];
};

int lane_rank(const papi_event *event) {
  return event->hardware ? 0 : 1 + event->component;
}

static crowd *crowd_of_rank(int rank) {
  static crowd crowds[MAX_RANKS];
  crowd *const found = &crowds[rank % MAX_RANKS];
  if (found->generation != fork_generation())
    *found = (crowd){.generation = fork_generation()};
  return found;
}

static reading current_total(const rider *one, const carrier *running) {
  return (reading){.count = one->banked.count + running->values[one->slot],
                   .enabled_ns = one->banked.enabled_ns + running->enabled_ns,
                   .running_ns = one->banked.running_ns + running->running_ns,
                   .prescaled = running->multiplex,
                   .lost = one->banked.lost || running->lost};
}

static void report(const lane *self, reading *out) {
  for (int i = 0; i < self->n; i++) {
    const rider *const one = &self->riders[i];
    out[one->position] = current_total(one, self->crowd->running);
  }
}

static void seat(lane *self, const carrier *running) {
  for (int i = 0; i < self->n; i++)
    self->riders[i].slot = carrier_find(running, self->riders[i].event.code);
}

static void pause_crowd(const crowd *all) {
  carrier_stop(all->running);
  for (lane *member = all->members; member != NULL; member = member->next) {
    for (int i = 0; i < member->n; i++) {
      rider *const one = &member->riders[i];
      one->banked = current_total(one, all->running);
    }
  }
}

/* If this fails, the carrier is marked lost and its readings say so. */
static status resume_crowd(crowd *all, carrier *on, failure *why) {
  all->running = on;
  for (lane *member = all->members; member != NULL; member = member->next)
    seat(member, on);
  return carrier_start(on, why);
}

static bool carries(const carrier *candidate, const lane *members) {
  for (const lane *member = members; member != NULL; member = member->next) {
    for (int i = 0; i < member->n; i++) {
      if (carrier_find(candidate, member->riders[i].event.code) < 0)
        return false;
    }
  }
  return true;
}

static carrier *open_union(const lane *members, failure *why) {
  int n = 0;
  for (const lane *member = members; member != NULL; member = member->next)
    n += member->n;
  papi_event *const events = calloc((size_t)n + 1, sizeof *events);
  if (events == NULL) {
    (void)fail_out_of_memory(why);
    return NULL;
  }
  n = 0;
  for (const lane *member = members; member != NULL; member = member->next) {
    for (int i = 0; i < member->n; i++)
      events[n++] = member->riders[i].event;
  }
  carrier *const combined = carrier_open(events, n, 0, false, why);
  free(events);
  return combined;
}

/* Moves a paused crowd to the carrier that suits its members now. */
static status reseat_crowd(crowd *all, failure *why) {
  carrier *chosen = NULL;
  for (const lane *member = all->members; member != NULL && chosen == NULL;
       member = member->next) {
    if (carries(member->own, all->members))
      chosen = member->own;
  }
  carrier *const combined =
      chosen == NULL ? open_union(all->members, why) : NULL;
  if (chosen == NULL && combined == NULL)
    return why->code;
  const status result = resume_crowd(all, chosen ? chosen : combined, why);
  carrier_close(all->combined, false);
  all->combined = combined;
  return result;
}

/* With no carrier for all, each lane's own one stands in, marked as lost. */
static void recover_crowd(crowd *all) {
  failure ignored;
  if (reseat_crowd(all, &ignored) == STATUS_OK)
    return;
  all->running = all->members->own;
  for (lane *member = all->members; member != NULL; member = member->next) {
    for (int i = 0; i < member->n; i++) {
      member->riders[i].slot = 0;
      member->riders[i].banked.lost = true;
    }
  }
}

static void leave_crowd(lane *self) {
  lane **link = &self->crowd->members;
  while (*link != NULL && *link != self)
    link = &(*link)->next;
  *link = self->next;
  self->next = NULL;
}

lane *lane_open(const papi_event *events, const int *positions, int n,
                pid_t thread, bool multiplex, failure *why) {
  lane *const self = calloc(1, sizeof *self + (size_t)n * sizeof(rider));
  if (self == NULL) {
    (void)fail_out_of_memory(why);
    return NULL;
  }
  self->n = n;
  self->crowd =
      thread != 0 ? &self->alone : crowd_of_rank(lane_rank(&events[0]));
  for (int i = 0; i < n; i++)
    self->riders[i] = (rider){.event = events[i], .position = positions[i]};

  /* PAPI tries each event on the counters, which the crowd may be filling. */
  const bool in_the_way = events[0].hardware && self->crowd->members != NULL;
  if (in_the_way)
    pause_crowd(self->crowd);
  self->own = carrier_open(events, n, thread, multiplex, why);
  failure ignored;
  if (in_the_way)
    (void)resume_crowd(self->crowd, self->crowd->running, &ignored);
  if (self->own != NULL)
    return self;
  if (why->event != NO_EVENT)
    why->event = positions[why->event];
  free(self);
  return NULL;
}

void lane_close(lane *self, bool inherited) {
  carrier_close(self->own, inherited);
  free(self);
}

static status join_crowd(lane *self, failure *why) {
  crowd *const all = self->crowd;
  if (self->own->multiplex || all->running->multiplex)
    return fail(why, STATUS_BUSY, NO_EVENT,
                "PAPI cannot run a multiplexed set beside another");
  /* A carrier that has lost its counters needs a new start. */
  carrier_read(all->running, EDGE_OPENING);
  const bool has_seats = !all->running->lost && carries(all->running, self);
  if (has_seats)
    seat(self, all->running);
  else
    pause_crowd(all);
  self->next = all->members;
  all->members = self;
  const status result = has_seats ? STATUS_OK : reseat_crowd(all, why);
  if (result != STATUS_OK) {
    leave_crowd(self);
    recover_crowd(all);
    why->event = NO_EVENT;
  }
  return result;
}

status lane_start(lane *self, reading *out, failure *why) {
  crowd *const all = self->crowd;
  for (int i = 0; i < self->n; i++)
    self->riders[i].banked = (reading){0};
  status result = STATUS_OK;
  if (all->members != NULL) {
    result = join_crowd(self, why);
  } else {
    all->members = self;
    result = resume_crowd(all, self->own, why);
    if (result != STATUS_OK)
      all->members = NULL;
  }
  if (result == STATUS_OK)
    report(self, out);
  return result;
}

void lane_read(const lane *self, edge side, reading *out) {
  carrier_read(self->crowd->running, side);
  report(self, out);
}

void lane_stop(lane *self, reading *out) {
  crowd *const all = self->crowd;
  if (all->running != self->own && all->running != all->combined) {
    lane_read(self, EDGE_CLOSING, out);
    leave_crowd(self);
    return;
  }
  pause_crowd(all);
  for (int i = 0; i < self->n; i++)
    out[self->riders[i].position] = self->riders[i].banked;
  leave_crowd(self);
  if (all->members != NULL) {
    recover_crowd(all);
  } else {
    carrier_close(all->combined, false);
    all->combined = NULL;
  }
}

#endif
