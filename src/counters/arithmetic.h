/* From readings to reported numbers. Pure: no counter and no R. */
#ifndef PBDPAPI_ARITHMETIC_H
#define PBDPAPI_ARITHMETIC_H

#include "sources/source.h"

typedef enum {
  TALLY_COUNTED,
  TALLY_SCALED,      /* on a counter for part of the time, and extrapolated */
  TALLY_UNSCHEDULED, /* never on a counter, or too briefly to count */
  TALLY_LOST         /* unreadable, or it ran backwards */
} tally_kind;

/* What one event did in one window. NaN stands for "not known". */
typedef struct {
  tally_kind kind;
  double count;
  double share; /* of the time, in which it was counted */
} tally;

/* Adds what happened between two readings to `sum`. */
void reading_accumulate(reading *sum, const reading *opening,
                        const reading *closing);

tally tally_of(const reading *difference);

/* The smaller of the overhead so far (NaN: none yet) and an empty window. */
double least_overhead(double so_far, const tally *empty_window);

/* Never below 0. */
double subtract_overhead(double count, double overhead);

/* 0 for no events; NaN if events were seen in no cycles. */
double events_per_cycle(double events, double cycles);

#endif
