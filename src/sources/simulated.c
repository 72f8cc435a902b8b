/* Counts from callgrind, in a process that R/simulate-launch.R started. */
#include "sources/simulated.h"

#include "platform/allocator.h"
#include "simulate/callgrind_host.h"
#include "simulate/flop_decoder.h"
#include "simulate/simulated_events.h"
#include "sources/source.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  bool all_threads;
  bool trial; /* leaves callgrind off, as all that follows would be slower */
  decoding depth;
  bool running;
  int64_t faults_at_start[DECODE_FLOPS + 1];
  int n;
  const simulated_event *events[];
} simulated_group;

/* What the launcher says about this process, read once. */
static struct {
  bool known, hosted;
  int models;
  char dump_prefix[PATH_MAX];
} launch;

static tallies totals;
static int64_t unusable_dumps;
static int running_at_depth[DECODE_FLOPS + 1];
static bool keep_dumps;
static const instruction_listener *listener;

/* The reading being taken. `collect` can have no arguments. */
static struct {
  volatile sig_atomic_t busy;
  simulated_group *group;
  reading *out;
} pending;

static bool hosts_process(void) {
  if (launch.known)
    return launch.hosted;
  launch.known = true;
  const char *const models = getenv("PBDPAPI_SIMULATION_MODELS");
  const char *const prefix = getenv("PBDPAPI_SIMULATION_DUMPS");
  launch.hosted = models && prefix && callgrind_is_running();
  if (launch.hosted) {
    launch.models = (int)strtol(models, NULL, 10);
    (void)snprintf(launch.dump_prefix, sizeof launch.dump_prefix, "%s", prefix);
  }
  return launch.hosted;
}

static bool is_estimate(const char *event) {
  return strcmp(event, "PAPI_TOT_CYC") == 0;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static status refuse_missing(const char *name, int position, failure *why) {
  const char *reason = NULL;
  if (starts_with(name, "PAPI_L2_"))
    reason = "the simulated machine has no middle cache level, only a first "
             "(PAPI_L1_*) and a last (PAPI_L3_*)";
  else if (starts_with(name, "PAPI_TLB_"))
    reason = "the simulated machine has no TLB";
  else if (starts_with(name, "PAPI_"))
    reason = "the simulated machine does not model it";
  else if (starts_with(name, "perf::"))
    reason = "under simulation the kernel would count the simulator; measure "
             "it outside papi.simulate()";
  else
    return fail(why, STATUS_UNKNOWN, position,
                "the simulated machine has no such event");
  return fail(why, STATUS_UNAVAILABLE, position, "%s", reason);
}

static status check_event(const char *name, int position, failure *why) {
  if (!hosts_process())
    return starts_with(name, "sim::") && find_simulated_event(name)
               ? fail(why, STATUS_UNAVAILABLE, position,
                      "it is counted inside papi.simulate() only")
               : fail(why, STATUS_UNKNOWN, position,
                      "this process is not simulated");
  const simulated_event *const event = find_simulated_event(name);
  if (!event)
    return refuse_missing(name, position, why);
  const char *const obstacle =
      decoding_needed(event) == DECODE_FLOPS ? flop_decoder_open() : NULL;
  if (obstacle)
    return fail(why, STATUS_UNAVAILABLE, position, "%s", obstacle);
  if (models_needed(event) & ~launch.models)
    return fail(why, STATUS_UNAVAILABLE, position,
                "this simulation was started without the model for it; add it "
                "to the `events` of papi.simulate()");
  return STATUS_OK;
}

static status open_group(const request *wanted, void **group, failure *why) {
  for (int i = 0; i < wanted->n; i++) {
    const status code = check_event(wanted->events[i], i, why);
    if (code != STATUS_OK)
      return code;
  }
  simulated_group *const opened = calloc(
      1, sizeof *opened + (size_t)wanted->n * sizeof(const simulated_event *));
  if (!opened)
    return fail_out_of_memory(why);
  opened->all_threads = wanted->all_threads;
  opened->trial = wanted->trial;
  opened->n = wanted->n;
  for (int i = 0; i < wanted->n; i++) {
    opened->events[i] = find_simulated_event(wanted->events[i]);
    const decoding depth = decoding_needed(opened->events[i]);
    if (depth > opened->depth)
      opened->depth = depth;
  }
  keep_dumps = getenv("PBDPAPI_KEEP_DUMPS") != NULL;
  *group = opened;
  return STATUS_OK;
}

static int64_t total_of(const simulated_group *group, simulated_tally kind) {
  return totals.main_thread[kind] +
         (group->all_threads ? totals.other_threads[kind] : 0);
}

/* Grows whenever an event that needs this much decoding misses some work. */
static int64_t faults(const simulated_group *group, decoding depth) {
  return unusable_dumps +
         (depth >= DECODE_BRANCHES ? total_of(group, TALLY_UNREADABLE) : 0) +
         (depth >= DECODE_FLOPS ? total_of(group, TALLY_UNDECODED) : 0);
}

static void report(simulated_group *group, reading *out) {
  if (!group->running)
    for (int depth = DECODE_NOTHING; depth <= DECODE_FLOPS; depth++)
      group->faults_at_start[depth] = faults(group, (decoding)depth);
  for (int i = 0; i < group->n; i++) {
    const simulated_event *const event = group->events[i];
    const decoding depth = decoding_needed(event);
    const int64_t others = event_total(event, totals.other_threads);
    out[i] = (reading){.count = event_total(event, totals.main_thread) +
                                (group->all_threads ? others : 0),
                       .left_out = group->all_threads ? 0 : others,
                       .lost = faults(group, depth) !=
                               group->faults_at_start[depth]};
  }
}

static decoding deepest_running(void) {
  if (running_at_depth[DECODE_FLOPS] > 0)
    return DECODE_FLOPS;
  return running_at_depth[DECODE_BRANCHES] > 0 ? DECODE_BRANCHES
                                               : DECODE_NOTHING;
}

/* Callgrind appends to the file if it is still there. */
static void put_away(const char *path) {
  static int n_kept;
  char kept[PATH_MAX + 64];
  (void)snprintf(kept, sizeof kept, "%s.%06d", path, ++n_kept);
  if (!keep_dumps || rename(path, kept) != 0)
    unlink(path);
}

/* Runs on the real processor: see callgrind_dump(). */
static void collect(void) {
  const int saved_errno = errno;
  char path[PATH_MAX + 32];
  (void)snprintf(path, sizeof path, "%s.%ld", launch.dump_prefix,
                 (long)getpid());
  failure why;
  if (tally_dump(path, deepest_running(), listener, &totals, &why) != STATUS_OK)
    unusable_dumps++;
  put_away(path);
  if (pending.group != NULL)
    report(pending.group, pending.out);
  errno = saved_errno;
}

static bool take_reading(simulated_group *group, reading *out) {
  if (pending.busy)
    return false;
  pending.busy = 1;
  pending.group = group;
  pending.out = out;
  callgrind_dump(collect);
  pending.busy = 0;
  return true;
}

/* May be called from a signal handler, which gets the totals of the last dump
 * if it interrupts another reading. */
static void read_group(void *group, edge side, reading *out) {
  (void)side;
  if (((const simulated_group *)group)->trial || !take_reading(group, out))
    report(group, out);
}

static bool is_idle(void) {
  return deepest_running() == DECODE_NOTHING &&
         running_at_depth[DECODE_NOTHING] == 0;
}

void simulated_listen(const instruction_listener *new_listener) {
  listener = new_listener;
}

bool simulated_collect(void) {
  return take_reading(NULL, NULL);
}

void simulated_rest(void) {
  if (is_idle())
    callgrind_stop();
}

static void set_running(simulated_group *group, bool running) {
  running_at_depth[group->depth] += (int)running - (int)group->running;
  group->running = running;
}

static status start_group(void *group, reading *out, failure *why) {
  (void)why;
  if (((const simulated_group *)group)->trial) {
    report(group, out);
    return STATUS_OK;
  }
  const bool alone = is_idle();
  if (alone)
    report(group, out);
  else
    read_group(group, EDGE_OPENING, out);
  set_running(group, true);
  if (alone) {
    settle_allocator();
    callgrind_restart();
  }
  return STATUS_OK;
}

static void stop_group(void *group, reading *out) {
  read_group(group, EDGE_CLOSING, out);
  set_running(group, false);
}

static void close_group(void *group, bool inherited) {
  (void)inherited;
  set_running(group, false);
  free(group);
}

const source simulated_source = {.name = "simulated",
                                 .misses_children = true,
                                 .open = open_group,
                                 .start = start_group,
                                 .read = read_group,
                                 .stop = stop_group,
                                 .close = close_group,
                                 .hosts_process = hosts_process,
                                 .is_estimate = is_estimate};
