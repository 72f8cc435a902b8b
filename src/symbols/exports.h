/* The names that an object file exports, which need no libdw. The file need not
 * be loaded here, and is not trusted. */
#ifndef PBDPAPI_EXPORTS_H
#define PBDPAPI_EXPORTS_H

#include <stddef.h>
#include <stdint.h>

typedef struct export_table export_table;

/* NULL if it has none, which the others take for an empty table. */
export_table *exports_read(int file);
void exports_free(export_table *self);

/* Addresses are those in the file. 0 or NULL if there is no such export. */
uint64_t exported_address(const export_table *self, const char *name);
const char *exported_name(const export_table *self, uint64_t address);

#endif
