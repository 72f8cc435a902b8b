/* The routines behind papi.region() and its kin. */
#ifndef PBDPAPI_ENTRY_REGIONS_H
#define PBDPAPI_ENTRY_REGIONS_H

#include <Rinternals.h>

/* Empties the books, and counts from now on with the event set `pointer`
 * (NULL: none yet). One that is running is borrowed, and left running. */
SEXP regions_use(SEXP pointer);
/* Keeps the set although options(pbdPAPI.events) has changed. */
SEXP regions_accept_option(void);

/* A token for region_leave() if `scoped`, else NULL; or a word for the trouble.
 */
SEXP region_enter(SEXP name, SEXP steps, SEXP scoped);
SEXP region_leave(SEXP token);
/* NULL, or a word for the trouble. */
SEXP region_end(SEXP name);

/* The names of the open regions, outermost first. */
SEXP regions_open(void);
/* The books as a list, or NULL if no region has been entered. */
SEXP regions_report(SEXP reset);

#define REGION_ROUTINES(X)                                                     \
  X(regions_use, 1)                                                            \
  X(regions_accept_option, 0)                                                  \
  X(region_enter, 3)                                                           \
  X(region_leave, 1)                                                           \
  X(region_end, 1)                                                             \
  X(regions_open, 0)                                                           \
  X(regions_report, 1)

#endif
