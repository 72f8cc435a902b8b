#ifndef PBDPAPI_ENTRY_SYMBOLS_H
#define PBDPAPI_ENTRY_SYMBOLS_H

#include "symbols/loaded.h"

#include <Rinternals.h>

/* The `id` of each object that has been met, and a `descriptor` of it or -1. */
SEXP held_files(const loaded_code *code);

#endif
