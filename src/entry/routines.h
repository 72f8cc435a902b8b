/* Each file of this folder ends in a table of its .Call routines, which init.c
 * registers. No routine raises an error: most give a failure_value(). */
#ifndef PBDPAPI_ROUTINES_H
#define PBDPAPI_ROUTINES_H

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

/* The cast through void (*)(void) tells the compiler that it is meant. */
#define ROUTINE(name, n_arguments)                                             \
  { #name, (DL_FUNC)(void (*)(void))(name), n_arguments }
#define END_OF_ROUTINES                                                        \
  { NULL, NULL, 0 }

#endif
