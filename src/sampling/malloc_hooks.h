/* Stands between all loaded libraries and the C library's allocator. C++'s
 * `new` and `delete` lead there too. */
#ifndef PBDPAPI_MALLOC_HOOKS_H
#define PBDPAPI_MALLOC_HOOKS_H

#include "sampling/blocks.h"

/* These are called on any thread, also after the hooks are gone. */
typedef struct {
  /* For each large block, and a sample of the others. Its address is 0 if it
   * was refused. */
  void (*allocated)(heap_block one);
  /* Before a block that may be followed is freed. Gives what it was. */
  heap_block (*freeing)(uint64_t address);
  void (*not_freed)(heap_block one);
} malloc_listener;

/* The listener must last for good. False if R's own calls cannot be followed.
 */
bool malloc_hooks_install(const malloc_listener *listener);
/* After more libraries have been loaded. */
void malloc_hooks_extend(void);
/* A forked child may only stop listening, for fear of the linker's lock. */
void malloc_hooks_remove(bool inherited);

/* The mean number of bytes between two samples, up to LARGE_BLOCK. */
void malloc_hooks_set_period(int64_t bytes);

#endif
