/* Shares out the simulator's exact count for each instruction among the stacks
 * that were sampled at that instruction, or just before it in its function. */
#ifndef PBDPAPI_SIMULATED_COSTS_H
#define PBDPAPI_SIMULATED_COSTS_H

#include "sampling/intern.h"
#include "symbols/unwind.h"

/* For code that belongs to no file. */
static const uint32_t NO_OBJECT = UINT32_MAX;

typedef struct {
  native_frame place;
  int r, native; /* its stacks */
  int stretch;   /* changes whenever R's stack does */
  double time;
  /* In proportion to the events that it stands for, among the samples in its
   * function. */
  double weight;
} place_sample;

typedef struct {
  native_frame place; /* `function` is 0 if the code has been unloaded */
  int thread;
  int sample; /* for another thread: the one that tells what R was doing */
  int64_t count, instructions;
} instruction_cost;

typedef struct {
  int thread, r, native;
  double time, count;
} profile_row;

typedef struct {
  const place_sample *samples; /* the first shows where sampling began */
  int n_samples;
  const instruction_cost *costs;
  int n_costs;
  intern_table *r_stacks;      /* each an array of the ids of frames */
  intern_table *native_stacks; /* NULL if they are not wanted */
} simulated_costs;

/* Gives `n` rows, to be freed, or NULL if there is no memory. */
profile_row *share_costs(const simulated_costs *costs, size_t *n);

#endif
