#include "sources/papi_library.h"

#ifdef USE_PAPI

#include "platform/descriptors.h"
#include "platform/fork_guard.h"
#include "sources/generic_events.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A forked child must shut PAPI down: a mere restart keeps the parent's numbers
 * for native events, so that one event would be counted in the name of another.
 * But it must restart first, which forgets the parent's event sets, or else the
 * shutdown would stop the counters that it shares with the parent. */
static void forget_parent(void) {
  if (PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT)
    PAPI_shutdown();
}

status papi_library_ready(failure *why) {
  static unsigned generation;
  static int result;
  if (generation != fork_generation()) {
    /* Short of descriptors, PAPI would disable itself for good. */
    if (generic_event_trial("perf::TASK-CLOCK") == EMFILE)
      return fail_out_of_descriptors(why);
    const free_descriptors before = note_free_descriptors(MOST_NOTED);
    if (result == PAPI_VER_CURRENT)
      forget_parent();
    generation = fork_generation();
    result = PAPI_library_init(PAPI_VER_CURRENT);
    close_on_exec_since(&before);
  }
  if (result == PAPI_VER_CURRENT)
    return STATUS_OK;
  return fail(why, STATUS_UNKNOWN, NO_EVENT,
              "libpapi did not start (error %d); if it was upgraded, install "
              "pbdPAPI again",
              result);
}

status papi_failure(failure *why, int code) {
  if (errno == EMFILE || errno == ENFILE)
    return fail_out_of_descriptors(why);
  if (errno == ESRCH || code == PAPI_EPERM)
    return generic_event_failure(why, NO_EVENT,
                                 errno == ESRCH ? ESRCH : EACCES);
  switch (code) {
  case PAPI_ENOMEM:
    return fail_out_of_memory(why);
  case PAPI_EISRUN:
    return fail(why, STATUS_BUSY, NO_EVENT,
                "PAPI is already counting something else on this thread");
  case PAPI_ECNFLCT:
  case PAPI_ECOUNT:
    return fail(why, STATUS_CONFLICT, NO_EVENT, "no counter is left for it");
  case PAPI_ENOEVNT:
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT,
                "PAPI cannot count it on this CPU");
  default: {
    const char *const text = PAPI_strerror(code);
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "PAPI refused it (%s)",
                text == NULL ? "unknown error" : text);
  }
  }
}

/* The difference between two temperatures or power levels is no count. Most
 * components do not declare their gauges, hence the list. */
static bool is_gauge(const PAPI_event_info_t *info, const char *component) {
  static const char *const gauges[] = {"coretemp", "lmsensors", "nvml",
                                       "rocm_smi", "amd_smi",   "micpower"};
  for (size_t i = 0; i < sizeof gauges / sizeof *gauges; i++) {
    if (strcmp(component, gauges[i]) == 0)
      return true;
  }
  return info->data_type == PAPI_DATATYPE_FP64 ||
         info->timescope == PAPI_TIMESCOPE_POINT;
}

/* In PAPI's default user domain, what happens in the kernel reads 0. */
static status count_in_kernel(const char *name, papi_event *found,
                              failure *why) {
  if (strstr(name, ":k=1") != NULL || strstr(name, ":k:") != NULL ||
      strcmp(strrchr(name, ':'), ":k") == 0)
    return STATUS_OK;
  char qualified[PAPI_HUGE_STR_LEN];
  (void)snprintf(qualified, sizeof qualified, "%s:u=1:k=1", name);
  if (strstr(name, ":u") != NULL || strstr(name, ":k=") != NULL ||
      PAPI_event_name_to_code(qualified, &found->code) != PAPI_OK)
    return fail(why, STATUS_UNSUITABLE, NO_EVENT,
                "it happens in the kernel, so these qualifiers would always "
                "read 0: leave them out");
  return STATUS_OK;
}

status papi_find_event(const char *name, papi_event *found, failure *why) {
  PAPI_event_info_t info;
  if (PAPI_event_name_to_code(name, &found->code) != PAPI_OK ||
      PAPI_get_event_info(found->code, &info) != PAPI_OK)
    return fail(why, STATUS_UNKNOWN, NO_EVENT, "PAPI has no such event");
  if (IS_PRESET(found->code) && info.count == 0)
    return papi_failure(why, PAPI_ENOEVNT);
  found->component = PAPI_get_event_component(found->code);
  const PAPI_component_info_t *const component =
      PAPI_get_component_info(found->component);
  if (component == NULL)
    return papi_failure(why, PAPI_ENOCMP);
  found->on_cpu = strcmp(component->name, "perf_event") == 0;
  if (!found->on_cpu && is_gauge(&info, component->name))
    return fail(why, STATUS_UNSUITABLE, NO_EVENT,
                "it is a level or a fraction, not a running count");

  if (found->on_cpu && strcasestr(name, ":cpu=") != NULL)
    return fail(why, STATUS_UNSUITABLE, NO_EVENT,
                "cpu= would miss what the thread does elsewhere: leave it out");
  /* Nothing would handle the overflow signal, and it would kill R. */
  if (strcasestr(name, ":period") != NULL || strcasestr(name, ":freq=") != NULL)
    return fail(why, STATUS_UNSUITABLE, NO_EVENT,
                "period= and freq= are for sampling: use papi.profile()");

  const generic_event *const generic = find_generic_event(name, true);
  const bool in_kernel =
      found->on_cpu && strchr(name, ':') != NULL &&
      ((generic != NULL && generic->in_kernel) ||
       strstr(name, "CGROUP") != NULL ||
       strncmp(info.long_descr, "tracepoint", strlen("tracepoint")) == 0);
  found->hardware = found->on_cpu && !in_kernel && !is_software_event(name);
  return in_kernel ? count_in_kernel(name, found, why) : STATUS_OK;
}

#endif
