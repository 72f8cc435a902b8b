/* Finds the machine code behind an address in an object file that this process
 * has loaded. Allocates nothing (see callgrind_host.h). */
#ifndef PBDPAPI_CODE_MAP_H
#define PBDPAPI_CODE_MAP_H

#include <stddef.h>
#include <stdint.h>

enum { NOT_LOADED = -1 };

/* Looks at what is loaded now. The other two answer from that look. */
void code_map_refresh(void);

/* What to add to an address in the file to get one in memory, or NOT_LOADED. */
int64_t code_map_bias(const char *path);

/* The code at `address` and how many bytes of it can be read, or NULL. */
const uint8_t *code_map_find(uint64_t address, size_t *readable);

#endif
