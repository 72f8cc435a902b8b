/* The routines behind profiles and traces. */
#ifndef PBDPAPI_ENTRY_PROFILE_H
#define PBDPAPI_ENTRY_PROFILE_H

#include <Rinternals.h>

SEXP profile_is_taken(void);
SEXP profile_open(SEXP pointer, SEXP settings);
SEXP profile_start(SEXP file);
SEXP profile_stop(void);
SEXP profile_close(void);
SEXP watched_counts(SEXP pointer);
SEXP trace_start(SEXP pointer, SEXP interval);
SEXP trace_stop(SEXP pointer);

#define PROFILE_ROUTINES(X)                                                    \
  X(profile_is_taken, 0)                                                       \
  X(profile_open, 2)                                                           \
  X(profile_start, 1)                                                          \
  X(profile_stop, 0)                                                           \
  X(profile_close, 0)                                                          \
  X(watched_counts, 1)                                                         \
  X(trace_start, 2)                                                            \
  X(trace_stop, 1)

#endif
