#include "sources/generic_events.h"

#include "sources/source.h"

#ifdef __linux__

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOFTWARE(name, id, in_kernel)                                          \
  { name, PERF_COUNT_SW_##id, PERF_TYPE_SOFTWARE, in_kernel }
#define HARDWARE(name, id)                                                     \
  { name, PERF_COUNT_HW_##id, PERF_TYPE_HARDWARE, false }
#define CACHE(name, cache, operation, result)                                  \
  {                                                                            \
    name,                                                                      \
        PERF_COUNT_HW_CACHE_##cache |                                          \
            PERF_COUNT_HW_CACHE_OP_##operation << 8 |                          \
            PERF_COUNT_HW_CACHE_RESULT_##result << 16,                         \
        PERF_TYPE_HW_CACHE, false                                              \
  }

/* A preset is here only if the generic event means the same on every CPU.
 * "cache-misses" does not: it is L3 on Intel, L2 on AMD and L1 on Arm. */
static const generic_event events[] = {
    SOFTWARE("perf::PAGE-FAULTS", PAGE_FAULTS, false),
    SOFTWARE("perf::MINOR-FAULTS", PAGE_FAULTS_MIN, false),
    SOFTWARE("perf::MAJOR-FAULTS", PAGE_FAULTS_MAJ, false),
    SOFTWARE("perf::TASK-CLOCK", TASK_CLOCK, false),
    SOFTWARE("perf::CPU-CLOCK", CPU_CLOCK, false),
    SOFTWARE("perf::CONTEXT-SWITCHES", CONTEXT_SWITCHES, true),
    SOFTWARE("perf::CPU-MIGRATIONS", CPU_MIGRATIONS, true),
    HARDWARE("PAPI_TOT_CYC", CPU_CYCLES),
    HARDWARE("PAPI_TOT_INS", INSTRUCTIONS),
    HARDWARE("PAPI_REF_CYC", REF_CPU_CYCLES),
    HARDWARE("PAPI_BR_INS", BRANCH_INSTRUCTIONS),
    HARDWARE("PAPI_BR_MSP", BRANCH_MISSES),
/* These "read misses" are all refills of the cache on Arm and on most of x86.
 * R/event-cpus.R has better codes where they are not. */
#if defined(__x86_64__) || defined(__aarch64__)
    CACHE("PAPI_L1_DCM", L1D, READ, MISS),
    CACHE("PAPI_L1_ICM", L1I, READ, MISS),
#endif
    HARDWARE("perf::CYCLES", CPU_CYCLES),
    HARDWARE("perf::INSTRUCTIONS", INSTRUCTIONS),
    HARDWARE("perf::BRANCHES", BRANCH_INSTRUCTIONS),
    HARDWARE("perf::BRANCH-MISSES", BRANCH_MISSES),
    HARDWARE("perf::CACHE-REFERENCES", CACHE_REFERENCES),
    HARDWARE("perf::CACHE-MISSES", CACHE_MISSES),
    HARDWARE("perf::STALLED-CYCLES-FRONTEND", STALLED_CYCLES_FRONTEND),
    HARDWARE("perf::STALLED-CYCLES-BACKEND", STALLED_CYCLES_BACKEND),
    CACHE("perf::L1-DCACHE-LOADS", L1D, READ, ACCESS),
    CACHE("perf::L1-DCACHE-LOAD-MISSES", L1D, READ, MISS),
    CACHE("perf::LLC-LOADS", LL, READ, ACCESS),
    CACHE("perf::LLC-LOAD-MISSES", LL, READ, MISS),
    CACHE("perf::DTLB-LOAD-MISSES", DTLB, READ, MISS),
    CACHE("perf::ITLB-LOAD-MISSES", ITLB, READ, MISS)};

const generic_event *generic_event_at(int position) {
  return (size_t)position < sizeof events / sizeof *events ? &events[position]
                                                           : NULL;
}

enum { MAX_RAW_EVENTS = 32, MAX_RAW_NAME = 64 };
static generic_event raw_events[MAX_RAW_EVENTS];
static size_t n_raw_events;

static const generic_event *find_among(const generic_event *table, size_t n,
                                       const char *name, bool qualified) {
  for (size_t i = 0; i < n; i++) {
    const size_t length = strlen(table[i].name);
    if (strncmp(table[i].name, name, length) == 0 &&
        (name[length] == '\0' || (qualified && name[length] == ':')))
      return &table[i];
  }
  return NULL;
}

bool define_raw_event(const char *name, uint64_t code) {
  static char names[MAX_RAW_EVENTS][MAX_RAW_NAME];
  if (find_among(raw_events, n_raw_events, name, false) != NULL)
    return true;
  if (n_raw_events == MAX_RAW_EVENTS || strlen(name) >= MAX_RAW_NAME)
    return false;
  memcpy(names[n_raw_events], name, strlen(name) + 1);
  raw_events[n_raw_events] =
      (generic_event){names[n_raw_events], code, PERF_TYPE_RAW, false};
  n_raw_events++;
  return true;
}

const generic_event *find_generic_event(const char *name, bool qualified) {
  const generic_event *const raw =
      find_among(raw_events, n_raw_events, name, qualified);
  return raw != NULL ? raw
                     : find_among(events, sizeof events / sizeof *events, name,
                                  qualified);
}

bool is_software_event(const char *name) {
  const generic_event *const event = find_generic_event(name, true);
  return event != NULL && event->type == PERF_TYPE_SOFTWARE;
}

struct perf_event_attr generic_event_attr(const generic_event *event,
                                          bool inherit) {
  struct perf_event_attr attr;
  memset(&attr, 0, sizeof attr);
  attr.size = sizeof attr;
  attr.type = event->type;
  attr.config = event->config;
  attr.read_format =
      PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attr.disabled = 1;
  attr.inherit = inherit;
  attr.exclude_kernel = !event->in_kernel;
  attr.exclude_hv = 1;
  return attr;
}

int generic_event_open(struct perf_event_attr *attr, pid_t thread, int leader) {
  return (int)syscall(SYS_perf_event_open, attr, thread, -1, leader,
                      PERF_FLAG_FD_CLOEXEC);
}

reading generic_event_read(int fd) {
  int64_t values[3];
  if (read(fd, values, sizeof values) != (ssize_t)sizeof values)
    return (reading){.lost = true};
  return (reading){
      .count = values[0], .enabled_ns = values[1], .running_ns = values[2]};
}

status generic_event_failure(failure *why, int event, int error) {
  switch (error) {
  case EMFILE:
  case ENFILE:
    return fail_out_of_descriptors(why);
  case ENOMEM:
    return fail_out_of_memory(why);
  case ESRCH:
    return fail(why, STATUS_GONE, event, "the thread has exited");
  case EACCES:
  case EPERM:
    return fail(why, STATUS_UNAVAILABLE, event,
                "the kernel denies this user access to it (see "
                "kernel.perf_event_paranoid)");
  case ENOENT:
  case ENODEV:
  case EOPNOTSUPP:
  case EINVAL:
    return fail(why, STATUS_UNAVAILABLE, event,
                "the kernel has no such counter on this CPU");
  default:
    return fail(why, STATUS_UNAVAILABLE, event, "the kernel refused it (%s)",
                strerror(error));
  }
}

int generic_event_trial(const char *name) {
  const generic_event *const event = find_generic_event(name, false);
  if (event == NULL)
    return ENOENT;
  struct perf_event_attr attr = generic_event_attr(event, false);
  const int fd = generic_event_open(&attr, 0, -1);
  if (fd < 0)
    return errno;
  close(fd);
  return 0;
}

#else

bool is_software_event(const char *name) {
  (void)name;
  return true;
}

#endif
