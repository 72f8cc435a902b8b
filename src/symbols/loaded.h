/* The object files that a profile meets, found without asking the dynamic
 * linker, whose lock the interrupted code may hold. */
#ifndef PBDPAPI_LOADED_H
#define PBDPAPI_LOADED_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__linux__) && defined(__LP64__) &&                                 \
    (defined(__x86_64__) || defined(__AARCH64EL__))
#define CAN_UNWIND
#endif

/* Where the code of an object lies, or once lay. */
typedef struct {
  uint64_t start, end;
  uint64_t header;      /* the address of the file's first byte */
  uint64_t bias;        /* an address in memory, less that in the file */
  uint64_t frame_index; /* the address of .eh_frame_hdr, or 0 */
  int object;           /* from 0; a file that is loaded again keeps its own */
  bool permanent;
} mapping;

/* Needs safe_read_open(). */
bool loaded_open(void);
void loaded_close(void);

/* What is mapped at an address now, or NULL. Safe in a signal handler. */
const mapping *loaded_find(uint64_t address);
/* The same for code that is never unloaded, which then needs no checking. */
const mapping *loaded_find_permanent(uint64_t address);

int loaded_count(void);
const char *loaded_path(int object);
/* A descriptor of the very file that was loaded, even if it has been unloaded
 * or deleted since; -1 if that is lost. */
int loaded_file(int object);
/* The exported function at an address in the file, if it is still loaded. */
const char *loaded_export(int object, uint64_t offset);

#endif
