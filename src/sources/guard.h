/* Keeps a signal handler or another thread from reading counters while R's
 * thread is in the middle of a call to a source, which may be swapping them. */
#ifndef PBDPAPI_SOURCE_GUARD_H
#define PBDPAPI_SOURCE_GUARD_H

#include <stdbool.h>

/* R's thread brackets its calls with these. They nest, and take no lock unless
 * the sources are shared. */
void sources_enter(void);
void sources_leave(void);

/* For a signal handler on R's thread: did it interrupt such a call? */
bool sources_busy(void);

/* R's thread announces each other thread, and takes that back after it ends. */
void sources_share(bool shared);

/* The other thread brackets its reads with these. */
void sources_lock(void);
void sources_unlock(void);

#endif
