/* Profiles a simulated event. Callgrind counts it for each instruction, and
 * samples tell which stacks ran that instruction.
 *
 * One function may miss the cache when one line of R calls it, and not when
 * another does. So now and then callgrind is read before and after a short
 * turn, which gives the function's rate of events under that stack. */
#ifndef PBDPAPI_SIMULATED_SAMPLER_H
#define PBDPAPI_SIMULATED_SAMPLER_H

#include "counters/counter_set.h"

/* The stack sampler must have been started without a trigger of its own, and
 * must stay open until this one has stopped. `r_code` is an address in R. */
status simulated_sampler_start(const counter_set *set, const char *event,
                               uint64_t r_code, failure *why);
/* Records the samples. False if memory ran out. */
bool simulated_sampler_stop(void);
/* May be called in any state. */
void simulated_sampler_close(void);

#endif
