/* The type, size and identity of R's values. It only reads, so it forces no
 * promise, runs no binding and expands no vector. */
#ifndef PBDPAPI_RSTACK_VALUES_H
#define PBDPAPI_RSTACK_VALUES_H

#include "rstack/objects.h"

/* As r_fetch(), but also of the compact and wrapped vectors of base R. One
 * whose elements do not lie in memory has no `address`. A promise stands for
 * its value, and is R_UNREADABLE until it has one. */
r_object value_at(r_heap *heap, r_address at);

/* What code in `env` would find, as far out as the workspace. R_NULL if there
 * is no such variable. */
r_object value_of(r_heap *heap, r_address env, r_address symbol);

/* The same by name, in that one environment; else R_UNREADABLE. */
r_object local_value(r_heap *heap, r_address env, const char *name);

/* Both give -1 if the value has none. Rows are a matrix's or a data frame's. */
int64_t value_length(const r_object *value);
int64_t value_rows(r_heap *heap, const r_object *value);

/* Differs for another object, and for most changes of one. */
uint64_t value_identity(r_heap *heap, const r_object *value);

/* An estimate of how many distinct elements a long vector has, or -1. */
double distinct_elements(r_heap *heap, const r_object *value);

#endif
