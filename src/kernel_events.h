/* Linux's generic events, and the system call that opens them. */
#ifndef PBDPAPI_KERNEL_EVENTS_H
#define PBDPAPI_KERNEL_EVENTS_H

#ifdef __linux__

#include "source.h"

#include <linux/perf_event.h>

typedef struct {
  const char *name;
  uint64_t config;
  uint32_t type;
  bool in_kernel; /* it happens in the kernel, so user mode alone reads 0 */
} kernel_event;

/* The event at a position in the table, or NULL past its end. */
const kernel_event *kernel_event_at(int position);

/* NULL if there is none. With `qualified`, ":qualifiers" may follow. */
const kernel_event *find_kernel_event(const char *name, bool qualified);

/* The settings for a disabled counter of user-mode work. */
struct perf_event_attr kernel_event_attr(const kernel_event *event,
                                         bool inherit);

/* A descriptor, or -1 with errno set. `leader` is -1 to start a group. */
int kernel_event_open(struct perf_event_attr *attr, pid_t thread, int leader);

reading kernel_event_read(int fd);

/* Turns an errno from kernel_event_open() into a failure. */
status kernel_event_failure(failure *why, int event, int error);

/* 0 if the named event opens for the calling thread, else the errno. */
int kernel_event_trial(const char *name);

#endif

#endif
