/* The `r` source: the bytes of the vectors that R allocates.
 *
 * R gets each vector of more than 128 bytes from malloc(), in one function.
 * While a group runs, that function's calls go through here. Rprofmem() logs
 * the same allocations, but writes a call stack to a file for each. */
#ifndef PBDPAPI_ALLOCATIONS_H
#define PBDPAPI_ALLOCATIONS_H

#include <stddef.h>

/* Has `listener` told of each allocation while a group runs, on R's thread and
 * before R has the memory. NULL ends that. A forked child has no listener. */
void allocations_listen(void (*listener)(size_t bytes));

#endif
