/* Linux's generic events, and the system call that opens them. */
#ifndef PBDPAPI_GENERIC_EVENTS_H
#define PBDPAPI_GENERIC_EVENTS_H

#include "sources/source.h"

/* Is it one of the kernel's own, which take no counter of the CPU? */
bool is_software_event(const char *name);

#ifdef __linux__

#include <linux/perf_event.h>

typedef struct {
  const char *name;
  uint64_t config;
  uint32_t type;
  bool in_kernel; /* it happens in the kernel, so user mode alone reads 0 */
} generic_event;

/* The event at a position in the table, or NULL past its end. */
const generic_event *generic_event_at(int position);

/* Makes `name` stand for a raw code of this CPU, even if it is in the table.
 * False if there is no room for it. */
bool define_raw_event(const char *name, uint64_t code);

/* NULL if there is none. With `qualified`, ":qualifiers" may follow. */
const generic_event *find_generic_event(const char *name, bool qualified);

/* The settings for a disabled counter of user-mode work. */
struct perf_event_attr generic_event_attr(const generic_event *event,
                                          bool inherit);

/* A descriptor, or -1 with errno set. `leader` is -1 to start a group. */
int generic_event_open(struct perf_event_attr *attr, pid_t thread, int leader);

reading generic_event_read(int fd);

/* Turns an errno from generic_event_open() into a failure. */
status generic_event_failure(failure *why, int event, int error);

/* 0 if the named event opens for the calling thread, else the errno. */
int generic_event_trial(const char *name);

#endif

#endif
