/* Has R's own profiler describe R's call stack on demand.
 *
 * It writes into a pipe that is emptied at once, so no file grows, fills a disk
 * or can be deleted. There is one profiler in a process. */
#ifndef PBDPAPI_R_STACKS_H
#define PBDPAPI_R_STACKS_H

#include "platform/failure.h"
#include "sampling/intern.h"

#include <stdbool.h>

/* Is Rprof() running, set off by its own timer or thread? */
bool rprof_is_running(void);

/* The order is: open, Rprof(path) with memory profiling, start, take and take
 * again, Rprof(NULL) unless it was displaced, close. NULL on failure. */
const char *r_stacks_open(failure *why);
status r_stacks_start(failure *why);
void r_stacks_close(void);

/* The number of the present stack's text, or 0 if it is lost. For R's thread,
 * with signals blocked; safe in a handler. */
int r_stacks_take(void);
/* The stack of the calls that two have in common, with `leaf` inside it. */
int r_stacks_common(int first, int second, const char *leaf);

/* Has the code called Rprof() itself? Then no more can be taken. */
bool r_stacks_displaced(void);

/* Stacks as Rprof() writes them, and the files that they number. */
const intern_table *r_stacks_texts(void);
const intern_table *r_stacks_files(void);

#endif
