/* The heap of the R that this library is loaded into: the pages of its small
 * objects, and what keeps objects alive besides variables. It only reads. */
#ifndef PBDPAPI_RSTACK_OWN_HEAP_H
#define PBDPAPI_RSTACK_OWN_HEAP_H

#include "rstack/holders.h"

enum { R_PAGE_BYTES = 7960, N_CELL_SIZES = 6, MOST_ROOTS = 8 };

typedef struct {
  r_address preserved;           /* by the latest R_PreserveObject() */
  r_address options, last_value; /* symbols */
} heap_hints;

/* For R's thread, once own_process() is known. False if R's lists of cells are
 * not as expected. */
bool own_heap_search(const heap_hints *hints);
bool own_heap_is_known(void);

/* All that follows is safe in a signal handler on R's thread. */

/* Changes with each garbage collection that anything new survives. */
uint64_t own_heap_epoch(void);
double own_heap_page_bytes(void);
/* R's table of all strings, which is a vector that no variable holds. */
r_address own_heap_strings(void);
/* Fills in the roots of a request. They last until the next call. */
void own_heap_roots(r_heap *heap, census_request *wanted);

/* The cell of a new page that R used first, once it has set the page up. */
r_address first_cell_of(r_heap *heap, r_address page);
/* Could this be the first word of a vector that has a block of its own? */
bool is_large_vector(uint64_t first);
/* Was it there at the latest collection, and in use? */
bool has_survived(r_heap *heap, r_address cell);

/* How far R has got in its free cells of each size. */
typedef struct {
  uint64_t epoch;
  r_address latest[N_CELL_SIZES];
} cell_cursor;

cell_cursor own_heap_cursor(r_heap *heap);
/* Visits the cells that R has used since then. False if it has
 * collected garbage meanwhile. */
bool each_cell_since(r_heap *heap, const cell_cursor *then,
                     void (*visit)(r_address cell, int bytes));

#endif
