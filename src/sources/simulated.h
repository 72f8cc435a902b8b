/* What the `simulated` source offers to a profile, beyond source.h. */
#ifndef PBDPAPI_SIMULATED_H
#define PBDPAPI_SIMULATED_H

#include "platform/code_map.h"
#include "simulate/callgrind_tally.h"

/* The listener, or NULL, hears of each instruction in every later reading. */
void simulated_listen(const instruction_listener *listener);

/* Takes a reading for the listener's sake. Safe in a signal handler; false if
 * that has interrupted another reading. */
bool simulated_collect(void);

/* Unless something is counting, turns the models off until something does. That
 * empties the caches, and R runs several times faster meanwhile. */
void simulated_rest(void);

#endif
