/* The `perf` source: the kernel's generic events, with no library between. */
#include "sources/source.h"

#ifdef __linux__

#include "sources/core_types.h"
#include "sources/generic_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PMU_TYPE_SHIFT = 32 };

/* One event on one type of core. */
typedef struct {
  int fd;
  int event;
  bool leads; /* it switches itself and its group on and off */
  reading latest;
} counter;

typedef struct {
  int n_events;
  int n;
  bool software; /* all its events are */
  bool at_rest;  /* and have been off since their latest readings */
  counter counters[];
} perf_group;

static void perf_close(void *opened, bool inherited) {
  (void)inherited; /* closing a copy leaves the parent's descriptor open */
  perf_group *const group = opened;
  for (int i = group->n - 1; i >= 0; i--)
    close(group->counters[i].fd);
  free(group);
}

/* Hardware events share a leader, so that they count over the same time and
 * the kernel refuses more of them than fit. */
static status add_counter(perf_group *group, const request *wanted, int index,
                          uint64_t core_type, int *leader, failure *why) {
  const generic_event *const event =
      find_generic_event(wanted->events[index], false);
  const bool grouped = event->type != PERF_TYPE_SOFTWARE && !wanted->multiplex;
  const bool leads = !grouped || *leader < 0;
  struct perf_event_attr attr = generic_event_attr(event, wanted->all_threads);
  if (event->type != PERF_TYPE_RAW)
    attr.config |= core_type << PMU_TYPE_SHIFT;
  attr.disabled = leads;
  const int fd =
      generic_event_open(&attr, wanted->thread, leads ? -1 : *leader);
  if (fd < 0) {
    if (!leads && (errno == EINVAL || errno == ENOSPC))
      return fail(why, STATUS_CONFLICT, index, "no counter is left for it");
    return generic_event_failure(why, index, errno);
  }
  if (grouped && leads)
    *leader = fd;
  group->counters[group->n++] =
      (counter){.fd = fd, .event = index, .leads = leads};
  group->software = group->software && event->type == PERF_TYPE_SOFTWARE;
  return STATUS_OK;
}

/* A type of core that lacks the event is left out: the time spent there then
 * shows as a share that was not counted. */
static status add_event(perf_group *group, const request *wanted, int index,
                        int *leaders, failure *why) {
  const generic_event *const event =
      find_generic_event(wanted->events[index], false);
  if (event == NULL)
    return fail(why, STATUS_UNKNOWN, index, "the kernel has no generic event");
  if (event->type == PERF_TYPE_SOFTWARE)
    return add_counter(group, wanted, index, 0, leaders, why);
  const uint64_t *core_types = NULL;
  const int n_types = find_core_types(&core_types);
  if (n_types == 0)
    return fail_out_of_descriptors(why);
  const int n_before = group->n;
  /* The kernel takes a raw code to be one of the performance cores. */
  const int n_counting = event->type == PERF_TYPE_RAW ? 1 : n_types;
  for (int type = 0; type < n_counting; type++) {
    const status result = add_counter(group, wanted, index, core_types[type],
                                      &leaders[type], why);
    if (result != STATUS_OK && result != STATUS_UNAVAILABLE)
      return result;
  }
  return group->n > n_before ? STATUS_OK : STATUS_UNAVAILABLE;
}

static status perf_open(const request *wanted, void **opened, failure *why) {
  perf_group *const group = calloc(
      1, sizeof *group + (size_t)wanted->n * MAX_CORE_TYPES * sizeof(counter));
  if (group == NULL)
    return fail_out_of_memory(why);
  group->n_events = wanted->n;
  group->software = true;
  int leaders[MAX_CORE_TYPES] = {-1, -1, -1};
  for (int i = 0; i < wanted->n; i++) {
    const status result = add_event(group, wanted, i, leaders, why);
    if (result != STATUS_OK) {
      perf_close(group, false);
      return result;
    }
  }
  *opened = group;
  return STATUS_OK;
}

/* The first counter of an event opens last and closes first. Its enabled time
 * then lies within that of the other types of core, so that a delay between
 * them can never look like time off the counters. */
static counter *in_turn(perf_group *group, edge side, int turn) {
  return &group->counters[side == EDGE_CLOSING ? turn : group->n - 1 - turn];
}

static void perf_read(void *opened, edge side, reading *out) {
  perf_group *const group = opened;
  memset(out, 0, (size_t)group->n_events * sizeof *out);
  for (int i = 0; i < group->n; i++) {
    counter *const one = in_turn(group, side, i);
    if (!group->at_rest || one->latest.lost)
      one->latest = generic_event_read(one->fd);
    const reading value = one->latest;
    reading *const total = &out[one->event];
    total->count += value.count;
    total->running_ns += value.running_ns;
    total->lost = total->lost || value.lost;
    if (one == group->counters || one[-1].event != one->event)
      total->enabled_ns = value.enabled_ns;
  }
}

static bool switch_leaders(perf_group *group, bool on) {
  bool switched = true;
  for (int i = 0; i < group->n; i++) {
    const counter *const one =
        in_turn(group, on ? EDGE_OPENING : EDGE_CLOSING, i);
    if (one->leads &&
        ioctl(one->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0) != 0)
      switched = false;
  }
  return switched;
}

static status perf_start(void *opened, reading *out, failure *why) {
  perf_read(opened, EDGE_OPENING, out);
  ((perf_group *)opened)->at_rest = false;
  if (switch_leaders(opened, true))
    return STATUS_OK;
  const int error = errno;
  (void)switch_leaders(opened, false);
  return generic_event_failure(why, NO_EVENT, error);
}

static void perf_stop(void *opened, reading *out) {
  perf_group *const group = opened;
  const bool off = switch_leaders(group, false);
  perf_read(group, EDGE_CLOSING, out);
  group->at_rest = off && group->software;
}

const source perf_source = {.name = "perf",
                            .per_thread = true,
                            .open = perf_open,
                            .start = perf_start,
                            .read = perf_read,
                            .stop = perf_stop,
                            .close = perf_close};

#else

static status perf_open(const request *wanted, void **opened, failure *why) {
  (void)wanted;
  (void)opened;
  return fail(why, STATUS_UNKNOWN, 0, "perf events exist on Linux only");
}

const source perf_source = {.name = "perf", .open = perf_open};

#endif
