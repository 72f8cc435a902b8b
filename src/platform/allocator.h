#ifndef PBDPAPI_ALLOCATOR_H
#define PBDPAPI_ALLOCATOR_H

#include <stdbool.h>
#include <stdint.h>

/* The C library files freed blocks away during the next large request. After a
 * garbage collection, that would be charged to the code that is measured, so
 * this makes such requests. */
void settle_allocator(void);

/* The bytes that have been freed, and that the C library keeps; or NaN. This
 * takes its locks. */
double allocator_spare_bytes(void);

/* Could a thread that was interrupted at that address hold one of them? It says
 * so of all until allocator_locate() has been called. */
bool allocator_may_be_at(uint64_t address);
void allocator_locate(void);

#endif
