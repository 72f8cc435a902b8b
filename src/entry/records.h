/* A recording as R objects. */
#ifndef PBDPAPI_ENTRY_RECORDS_H
#define PBDPAPI_ENTRY_RECORDS_H

#include "recording/recording.h"

#include <Rinternals.h>

/* For each type of record, the `sizes` of those records in numbers and all
 * their `numbers`; and for texts the `strings`. NULL if it cannot be read. */
SEXP records_value(int file);

/* NULL for NULL. */
const char *path_of(SEXP path);

#endif
