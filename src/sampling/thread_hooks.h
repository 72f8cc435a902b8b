/* Tells the sampler of threads that start, which may be gone again before any
 * search could find them, by standing between the loaded libraries and
 * pthread_create(). */
#ifndef PBDPAPI_THREAD_HOOKS_H
#define PBDPAPI_THREAD_HOOKS_H

/* These are called on whichever thread it concerns, perhaps in a forked child,
 * and also after the hooks are gone. They keep errno. */
typedef struct {
  void (*thread_is_made)(void); /* on the thread that makes it */
  void (*thread_begins)(void);
  void (*thread_ends)(void);
  void (*library_loaded)(void);
} thread_listener;

/* The listener must last for good. `r_code` is an address in R, whose loading
 * of libraries is followed. */
void thread_hooks_install(const thread_listener *listener, const void *r_code);
void thread_hooks_remove(void);

#endif
