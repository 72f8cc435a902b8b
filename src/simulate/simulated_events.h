/* The events of the simulated machine, as sums over its tallies. */
#ifndef PBDPAPI_SIMULATED_EVENTS_H
#define PBDPAPI_SIMULATED_EVENTS_H

#include "simulate/callgrind_tally.h"

/* The parts of the simulator that can be left off. */
enum {
  MODEL_CACHES = 1,
  MODEL_PREDICTOR = 2,
  MODEL_JUMPS = 4,
  MODEL_ADDRESSES = 8,
  MODEL_WRITE_BACKS = 16
};

typedef struct {
  const char *name;
  int8_t weights[N_TALLIES];
} simulated_event;

/* Ends with a NULL name. */
extern const simulated_event simulated_events[];

const simulated_event *find_simulated_event(const char *name);
int models_needed(const simulated_event *event);
decoding decoding_needed(const simulated_event *event);
int64_t event_total(const simulated_event *event,
                    const int64_t totals[N_TALLIES]);

#endif
