/* Tells the sampler of the calls in which a thread may wait, and of threads
 * that start, by standing between the loaded libraries and the C library.
 *
 * A signal sent into a wait would cut it short. So the stack of a wait is taken
 * as the call returns, which the waiting code cannot notice. */
#ifndef PBDPAPI_CALL_HOOKS_H
#define PBDPAPI_CALL_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

/* These are called on whichever thread it concerns, perhaps in a forked child
 * or a signal handler, and also after the hooks are gone. They keep errno. */
typedef struct {
  /* R leaves select() by a jump when the user interrupts it: `may_jump`. Gives
   * a value for wait_ends(), or 0 if that need not be called. */
  int64_t (*wait_begins)(bool may_jump);
  void (*wait_ends)(int64_t begun);
  void (*thread_is_made)(void); /* on the thread that makes it */
  void (*thread_begins)(void);
  void (*thread_ends)(void);
  void (*library_loaded)(void);
} call_listener;

/* The listener must last for good. It hears of threads only if `threads`.
 * `r_code` is an address in R, whose loading of libraries is followed. */
void call_hooks_install(const call_listener *listener, bool threads,
                        const void *r_code);
void call_hooks_remove(void);

#endif
