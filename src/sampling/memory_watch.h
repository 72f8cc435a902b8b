/* Follows what a process allocates and frees, and decides when to record a
 * census of what it holds: as the memory nears each new peak, and as seldom as
 * that allows. Each is complete in itself, so a killed run has its answer. */
#ifndef PBDPAPI_MEMORY_WATCH_H
#define PBDPAPI_MEMORY_WATCH_H

#include <stdbool.h>

// clang-format off
#define CENSUS_OCCASIONS(X)                                                    \
  X(start)                                                                     \
  X(routine)                                                                   \
  X(refusal) /* of a `request` for memory */                                   \
  X(error)                                                                     \
  X(end)
// clang-format on
#define OCCASION_MEMBER(name) OCCASION_##name,
typedef enum { CENSUS_OCCASIONS(OCCASION_MEMBER) } census_occasion;

/* The bytes that a process can have, in memory and in its address space. */
typedef struct {
  double resident, addresses;
  bool is_thorough; /* takes a census at nearly every chance */
} memory_limits;

/* On R's thread, with the stacks open. A fork starts anew, and counts only what
 * it does not share. False if there is no memory for it, or no way. */
bool memory_watch_start(const memory_limits *limits, bool is_fork);
void memory_watch_stop(bool inherited);

/* For the watcher, as other threads may take memory while R's sleeps. */
void memory_watch_glance(void);

/* For R's thread, with signals blocked. */
void memory_watch_tick(const void *context);
void memory_watch_pause(bool pauses); /* while it holds the reader */
void memory_watch_census(census_occasion why);

#endif
