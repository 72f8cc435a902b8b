/* Native stacks as R objects. */
#ifndef PBDPAPI_ENTRY_SYMBOLS_H
#define PBDPAPI_ENTRY_SYMBOLS_H

#include "sampling/intern.h"

#include <Rinternals.h>

/* An address in the object that holds R's evaluator. */
const void *r_code_address(void);

/* A list of `stack`, `object` (from 1), `flags`, `address` and `start`, with an
 * element for each frame of the table's stacks, which may be NULL. */
SEXP native_frames_value(const intern_table *stacks);

#endif
