#ifndef PBDPAPI_ALLOCATOR_H
#define PBDPAPI_ALLOCATOR_H

/* The C library files freed blocks away during the next large request. After a
 * garbage collection, that would be charged to the code that is measured, so
 * this makes such requests. */
void settle_allocator(void);

#endif
