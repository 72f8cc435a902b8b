/* A census of R's heap: how many bytes each variable holds, and by which path.
 * It only reads, so it forces no promise, runs no binding and expands no
 * vector. An object counts once, for the first variable that reaches it: those
 * of the workspace, of the running functions, and then of packages. */
#ifndef PBDPAPI_RSTACK_HOLDERS_H
#define PBDPAPI_RSTACK_HOLDERS_H

#include "rstack/contexts.h"
#include "rstack/units.h"

enum { N_SYMBOL_BUCKETS = 49157 };

/* What else keeps objects alive: so many words at an address. */
typedef struct {
  const char *name;
  r_address words;
  int64_t n;
} other_root;

/* The caller may ask to hear of some objects. */
typedef struct {
  /* Calls `mark` with the address of each. */
  void (*list)(void (*mark)(void *census, r_address object), void *census);
  void (*reached)(r_address object, bool is_code);
  void (*met_large)(r_address object, double bytes); /* may be NULL */
  /* Gives the native bytes that an external pointer holds. `is_new` marks
   * an address as met. */
  double (*points_to)(uint64_t address,
                      bool (*is_new)(void *census, r_address at), void *census);
  /* All since the last call were one variable's. It has that `number` in its
   * record, or has none and 0. */
  void (*variable_ended)(double number);
} census_listener;

typedef struct {
  double number;      /* the field `census` of its records */
  double least_bytes; /* of a variable that gets one */
  double large_bytes; /* objects below this are its `lesser` bytes */
  bool with_code; /* of packages, which is much to read and seldom changes */
  r_address symbol_table; /* if symbols are wanted, which are never freed */
  int64_t most_reads;
  address_range direct; /* what this process may read without any check */
  void *room;           /* to work in: some 1 MB, and 1% of the heap */
  size_t room_size;
  const other_root *roots;
  int n_roots;
  const census_listener *listener;
} census_request;

typedef struct {
  double bytes, code_bytes;             /* the second are not among the first */
  double small_bytes, small_code_bytes; /* their parts in R's pages */
  double symbol_bytes;                  /* among the first */
  bool is_whole;
} census_result;

/* Without a snapshot, it leaves out the running functions. For a listener, it
 * also records the `sharing` of what another variable reaches too. */
census_result take_census(unit_store *store, const r_snapshot *snapshot,
                          const census_request *wanted);

#endif
