/* Tells a forked child that the counters it sees are its parent's. */
#ifndef PBDPAPI_FORK_GUARD_H
#define PBDPAPI_FORK_GUARD_H

void fork_guard_install(void);

/* Positive, and greater in a child than in its parent. Unlike getpid(), it
 * costs no system call. */
unsigned fork_generation(void);

#endif
