/* The `papi` source: a group is one lane for each component it has events of.
 * The CPU's hardware events have a lane to themselves, so that its software
 * events go on counting when those lose their counters. */
#include "sources/papi_lane.h"
#include "sources/source.h"

#ifdef USE_PAPI

#include "platform/process_tree.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int n_events;
  int n;
  lane *lanes[];
} papi_group;

static void papi_close(void *opened, bool inherited) {
  papi_group *const group = opened;
  for (int i = 0; i < group->n; i++)
    lane_close(group->lanes[i], inherited);
  free(group);
}

/* Sorts events by lane, keeping their order within each. */
static status find_events(const request *wanted, papi_event *events,
                          int *positions, failure *why) {
  for (int i = 0; i < wanted->n; i++) {
    papi_event found;
    const status result = papi_find_event(wanted->events[i], &found, why);
    if (result != STATUS_OK) {
      why->event = i;
      return result;
    }
    int at = i;
    for (; at > 0 && lane_rank(&events[at - 1]) > lane_rank(&found); at--) {
      events[at] = events[at - 1];
      positions[at] = positions[at - 1];
    }
    events[at] = found;
    positions[at] = i;
  }
  return STATUS_OK;
}

static status open_lanes(papi_group *group, const request *wanted,
                         const papi_event *events, const int *positions,
                         failure *why) {
  for (int first = 0, end = 0; first < wanted->n; first = end) {
    while (end < wanted->n &&
           lane_rank(&events[end]) == lane_rank(&events[first]))
      end++;
    /* Other components count a socket or a device: once, not per thread. */
    const bool on_cpu = events[first].on_cpu;
    if (!on_cpu && wanted->all_threads && wanted->thread != calling_thread())
      continue;
    lane *const opened =
        lane_open(events + first, positions + first, end - first,
                  on_cpu ? wanted->thread : 0, wanted->multiplex, why);
    if (opened == NULL)
      return why->code;
    group->lanes[group->n++] = opened;
  }
  return STATUS_OK;
}

static status papi_open(const request *wanted, void **opened, failure *why) {
  status result = papi_library_ready(why);
  if (result != STATUS_OK)
    return result;
  const size_t n = (size_t)wanted->n;
  papi_group *const group = calloc(1, sizeof *group + n * sizeof(lane *));
  papi_event *const events = calloc(n, sizeof *events);
  int *const positions = calloc(n, sizeof *positions);
  if (group == NULL || events == NULL || positions == NULL) {
    result = fail_out_of_memory(why);
  } else {
    group->n_events = wanted->n;
    result = find_events(wanted, events, positions, why);
    if (result == STATUS_OK)
      result = open_lanes(group, wanted, events, positions, why);
  }
  free(events);
  free(positions);
  if (result == STATUS_OK)
    *opened = group;
  else if (group != NULL)
    papi_close(group, false);
  return result;
}

/* The hardware lane is the first, so it starts last and stops first. */
static status papi_start(void *opened, reading *out, failure *why) {
  const papi_group *const group = opened;
  memset(out, 0, (size_t)group->n_events * sizeof *out);
  for (int i = group->n - 1; i >= 0; i--) {
    const status result = lane_start(group->lanes[i], out, why);
    if (result != STATUS_OK) {
      for (int started = i + 1; started < group->n; started++)
        lane_stop(group->lanes[started], out);
      return result;
    }
  }
  return STATUS_OK;
}

static void papi_read(void *opened, edge side, reading *out) {
  const papi_group *const group = opened;
  for (int i = 0; i < group->n; i++)
    lane_read(group->lanes[side == EDGE_CLOSING ? i : group->n - 1 - i], side,
              out);
}

static void papi_stop(void *opened, reading *out) {
  const papi_group *const group = opened;
  for (int i = 0; i < group->n; i++)
    lane_stop(group->lanes[i], out);
}

const source papi_source = {.name = "papi",
                            .per_thread = true,
                            .open = papi_open,
                            .start = papi_start,
                            .read = papi_read,
                            .stop = papi_stop,
                            .close = papi_close,
                            .can_attach = carrier_can_attach};

#else

static status papi_open(const request *wanted, void **opened, failure *why) {
  (void)wanted;
  (void)opened;
  return fail(why, STATUS_UNKNOWN, 0, "pbdPAPI was built without PAPI");
}

const source papi_source = {.name = "papi", .open = papi_open};

#endif
