/* The `os` source: what getrusage() and the CPU clocks tell any process. */
#include "platform/clocks.h"
#include "platform/process_tree.h"
#include "sources/source.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FAULTS, MINOR, MAJOR, SWITCHES, CPU_TIME, N_FIELDS } field;

static const char *const field_names[N_FIELDS] = {
    "perf::PAGE-FAULTS", "perf::MINOR-FAULTS", "perf::MAJOR-FAULTS",
    "perf::CONTEXT-SWITCHES", "perf::TASK-CLOCK"};

#ifdef RUSAGE_THREAD
static const int ONE_THREAD = RUSAGE_THREAD;
#else
static const int ONE_THREAD = RUSAGE_SELF;
#endif

typedef struct {
  bool all_threads;
  bool needs_rusage;
  bool needs_clock;
  pthread_t owner;
  pid_t owner_id;
  int n;
  field fields[];
} os_group;

static field find_field(const char *event) {
  field found = FAULTS;
  while (found < N_FIELDS && strcmp(field_names[found], event) != 0)
    found++;
  return found;
}

static status os_open(const request *wanted, void **opened, failure *why) {
  for (int i = 0; i < wanted->n; i++) {
    const field found = find_field(wanted->events[i]);
    if (found == N_FIELDS)
      return fail(why, STATUS_UNKNOWN, i, "the system keeps no such count");
    if (found != CPU_TIME && !wanted->all_threads && ONE_THREAD == RUSAGE_SELF)
      return fail(why, STATUS_UNAVAILABLE, i,
                  "this system counts it for whole processes only: use "
                  "threads = \"all\"");
  }
  os_group *const group =
      calloc(1, sizeof *group + (size_t)wanted->n * sizeof(field));
  if (group == NULL)
    return fail_out_of_memory(why);
  group->all_threads = wanted->all_threads;
  group->owner = pthread_self();
  group->owner_id = calling_thread();
  group->n = wanted->n;
  for (int i = 0; i < wanted->n; i++) {
    group->fields[i] = find_field(wanted->events[i]);
    if (group->fields[i] == CPU_TIME)
      group->needs_clock = true;
    else
      group->needs_rusage = true;
  }
  *opened = group;
  return STATUS_OK;
}

static void report(const os_group *group, const usage *used, bool lost,
                   reading *out) {
  const int64_t values[N_FIELDS] = {used->minor_faults + used->major_faults,
                                    used->minor_faults, used->major_faults,
                                    used->switches, used->cpu_ns};
  for (int i = 0; i < group->n; i++) {
    const int64_t count = values[group->fields[i]];
    out[i] = (reading){.count = count, .lost = lost || count < 0};
  }
}

static void os_read(void *opened, edge side, reading *out) {
  const os_group *const group = opened;
  const bool all = group->all_threads;
  /* A trace reads from its own thread, to which getrusage() would refer. */
  if (!all && !pthread_equal(pthread_self(), group->owner)) {
    usage used = {0};
    const bool known = thread_usage(group->owner, group->owner_id, &used);
    report(group, &used, !known, out);
    return;
  }
  usage children = {0};
  if (all && side == EDGE_OPENING)
    children = descendants_usage(group->needs_rusage);
  const usage ours = all ? service_threads_usage() : (usage){0};
  struct rusage raw = {0};
  const bool lost = group->needs_rusage &&
                    getrusage(all ? RUSAGE_SELF : ONE_THREAD, &raw) != 0;
  const int64_t cpu_ns =
      group->needs_clock
          ? clock_ns(all ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID)
          : 0;
  if (all && side == EDGE_CLOSING)
    children = descendants_usage(group->needs_rusage);

  usage total = children;
  usage_add(&total, &raw);
  total.cpu_ns = cpu_ns + children.cpu_ns - ours.cpu_ns;
  total.minor_faults -= ours.minor_faults;
  total.major_faults -= ours.major_faults;
  total.switches -= ours.switches;
  report(group, &total, lost || children.error != 0 || ours.error != 0, out);
}

static status os_start(void *opened, reading *out, failure *why) {
  (void)why;
  os_read(opened, EDGE_OPENING, out);
  return STATUS_OK;
}

static void os_stop(void *opened, reading *out) {
  os_read(opened, EDGE_CLOSING, out);
}

static void os_close(void *opened, bool inherited) {
  (void)inherited;
  free(opened);
}

const source os_source = {.name = "os",
                          .open = os_open,
                          .start = os_start,
                          .read = os_read,
                          .stop = os_stop,
                          .close = os_close};
