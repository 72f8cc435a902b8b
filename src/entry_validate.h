/* The .Call routines behind papi.validate(). */
#ifndef PBDPAPI_ENTRY_VALIDATE_H
#define PBDPAPI_ENTRY_VALIDATE_H

#include <Rinternals.h>

/* The names of the kernels that this processor can run. */
SEXP kernel_names(void);
/* Runs one of them; FALSE if it could not. `buffer` is a raw vector of zeros
 * for "cache_walk", with `line_size` bytes to a cache line. */
SEXP kernel_run(SEXP name, SEXP rounds, SEXP buffer, SEXP line_size);

#define VALIDATE_ROUTINES(X) X(kernel_names, 0) X(kernel_run, 4)

#endif
