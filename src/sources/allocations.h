/* The `r` source: the bytes of the vectors that R allocates.
 *
 * R gets each vector of more than 128 bytes from malloc(), in one function.
 * While a group runs, that function's calls go through here. Rprofmem() logs
 * the same allocations, but writes a call stack to a file for each. */
#ifndef PBDPAPI_ALLOCATIONS_H
#define PBDPAPI_ALLOCATIONS_H

#include "sources/source.h"

#include <stddef.h>

extern const source allocations_source;

/* Where R calls malloc() depends on how it was built, so the source opens only
 * once it has counted a trial. `allocate` has R allocate a few vectors, and
 * gives the size of their data. Calls after the first do nothing. */
void allocations_try(size_t (*allocate)(void));

/* A call for each vector would be a large part of its cost. So a listener says
 * what it need not be told of next: those below a size, up to so many bytes. */
typedef struct {
  int64_t size, bytes;
} untold_limits;
/* `untold` are the bytes since it was last told. */
typedef untold_limits allocation_listener(size_t bytes, int64_t untold);

/* Has `listener` told of allocations, on R's thread and before R has the
 * memory. NULL ends that. A forked child has no listener. */
void allocations_listen(allocation_listener *listener);

/* The bytes that it has not been told of yet, nor will be. */
int64_t allocations_take_untold(void);

/* Tells of every malloc() of R's, on any thread, also if it fails and in a
 * forked child. False if they cannot be followed. */
typedef void malloc_follower(void *memory, size_t bytes, bool is_vector);
bool allocations_follow(malloc_follower *follower);

#endif
