/* Decides how often to sample, so that neither the cost nor the number of
 * samples grows out of bounds. All of it is safe in a signal handler. */
#ifndef PBDPAPI_PACING_H
#define PBDPAPI_PACING_H

#include "sources/allocations.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A period is doubled while samples come closer than `least_gap_ns`, or take
 * more than `most_cost` of the time, after every `most_samples`, and after
 * every `most_frames` of new stacks, as those are what an analysis costs. */
typedef struct {
  int64_t least_gap_ns;
  double most_cost;
  size_t most_samples, most_frames;
} pace_limits;

/* A run of signals, and the CPU time spent in handling them. Elapsed time would
 * take a busy machine for a costly sampler. */
typedef struct {
  int n;
  int64_t start_ns;
  int64_t cost_ns;
} batch;

typedef struct {
  batch recent, longer;
  size_t
      rounds; /* of samples or frames, for which the period has been doubled */
} signal_pace;

/* Takes note of a signal, and tells whether to double the period. `n_samples`
 * and `n_frames` are those of all threads. */
bool is_too_fast(signal_pace *self, const pace_limits *limits, int64_t start_ns,
                 int64_t end_ns, size_t n_samples, size_t n_frames);

/* Picks the allocations whose stacks are taken: each of at least the period,
 * a few that stand out from those before them, and among the others about one
 * in every period's worth of bytes. */
typedef struct {
  double period, least_period;
  /* On average. It doubles after every 256 samples until it has
   * settled, and then as in pace_limits. */
  int64_t least_gap_ns, settled_gap_ns;
  size_t most_samples, most_frames;
  double pooled, threshold;
  double usual_bytes;
  int n_outstanding;
  int64_t outstanding_ns, emptied_ns;
  uint64_t random;
  size_t n, rounds;
  int64_t batch_start_ns;
} allocation_pace;

/* Allocations that neither stand out nor fill the pool go into it without a
 * look at the clock: so many `bytes` have before one of `next_bytes`, and these
 * may. */
void pool_untimed(allocation_pace *self, double bytes, double next_bytes);
untold_limits untimed_limits(const allocation_pace *self);

/* The bytes that this allocation is to stand for, or 0 to pass it over. The
 * time is CPU time. */
double weigh_allocation(allocation_pace *self, double bytes, int64_t now_ns,
                        size_t n_frames);

/* What a burst of allocations has left in the pool, once it is over. That
 * belongs with the burst's last sample, and not with whatever comes next. */
double take_leftover(allocation_pace *self, int64_t now_ns);

#endif
