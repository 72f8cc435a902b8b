#ifndef PBDPAPI_ENTRY_PROFILE_H
#define PBDPAPI_ENTRY_PROFILE_H

#include "sampling/orders.h"

#include <Rinternals.h>

/* From sampler_settings() in R/profile-session.R. */
sampler_spec spec_of(SEXP settings);

#endif
