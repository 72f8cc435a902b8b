/* Tells the sampler what no search could find in time, by standing between the
 * loaded libraries and a few functions of the C library: that a thread starts,
 * that R forks a worker, and how much it sends to its workers. */
#ifndef PBDPAPI_PROGRAM_HOOKS_H
#define PBDPAPI_PROGRAM_HOOKS_H

#include <stdint.h>
#include <sys/types.h>

/* These are called on whichever thread it concerns, perhaps in a forked child,
 * and also after the hooks are gone. They keep errno. */
typedef struct {
  void (*thread_is_made)(void); /* on the thread that makes it */
  void (*thread_begins)(void);
  void (*thread_ends)(void);
  void (*library_loaded)(void);
  pid_t (*fork_worker)(void); /* in the place of fork() */
  void (*worker_exits)(void);
} program_listener;

/* The listener must last for good. `r_code` is an address in R, whose loading
 * of libraries is followed. */
void program_hooks_install(const program_listener *listener, uint64_t r_code);
void program_hooks_remove(void);

/* Through R's sockets, and the pipes of its forks. A message is a turn from
 * receiving to sending. */
typedef struct {
  _Atomic int64_t sent, received, messages;
} traffic;

extern traffic program_traffic;

#endif
