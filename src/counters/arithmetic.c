#include "counters/arithmetic.h"

#include <math.h>

/* Two clocks read a moment apart may differ by this much with nothing lost. */
static const double FULL_SHARE = 0.999;
static const int64_t JITTER_NS = 2000;
/* Below this share, a count of 0 says nothing about the rest of the time. */
static const double TELLING_SHARE = 0.1;

void reading_accumulate(reading *sum, const reading *opening,
                        const reading *closing) {
  sum->count += closing->count - opening->count;
  sum->enabled_ns += closing->enabled_ns - opening->enabled_ns;
  sum->running_ns += closing->running_ns - opening->running_ns;
  sum->left_out += closing->left_out - opening->left_out;
  sum->prescaled = sum->prescaled || closing->prescaled;
  sum->lost = sum->lost || opening->lost || closing->lost;
}

tally tally_of(const reading *difference) {
  const double count = (double)difference->count;
  if (difference->lost || count < 0)
    return (tally){TALLY_LOST, NAN, NAN};
  /* With the share unknown, 0 cannot be told from never having had a turn. */
  if (difference->prescaled)
    return count == 0 ? (tally){TALLY_UNSCHEDULED, NAN, NAN}
                      : (tally){TALLY_SCALED, count, NAN};
  if (difference->enabled_ns <= 0)
    return (tally){TALLY_COUNTED, count, 1};
  if (difference->running_ns <= 0)
    return (tally){TALLY_UNSCHEDULED, NAN, 0};
  const double share =
      (double)difference->running_ns / (double)difference->enabled_ns;
  if (share >= FULL_SHARE ||
      difference->enabled_ns - difference->running_ns <= JITTER_NS)
    return (tally){TALLY_COUNTED, count, 1};
  if (count == 0 && share < TELLING_SHARE)
    return (tally){TALLY_UNSCHEDULED, NAN, share};
  return (tally){TALLY_SCALED, round(count / share), share};
}

double least_overhead(double so_far, const tally *empty_window) {
  return empty_window->kind == TALLY_COUNTED ? fmin(so_far, empty_window->count)
                                             : so_far;
}

double subtract_overhead(double count, double overhead) {
  if (isnan(count) || isnan(overhead))
    return count;
  return fmax(count - overhead, 0);
}

double events_per_cycle(double events, double cycles) {
  if (events == 0)
    return 0;
  return cycles > 0 ? events / cycles : NAN;
}
