/* The object files that a profile meets, found without asking the dynamic
 * linker, whose lock the interrupted code may hold. */
#ifndef PBDPAPI_LOADED_H
#define PBDPAPI_LOADED_H

#include "platform/safe_read.h"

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
  /* The segment of the index, if it is this process's for good; or empty. */
  uint64_t plain_start, plain_end;
  const memory_source *memory;
} mapping;

typedef struct {
  const char *path;
  /* Of the start of the file, which has its build id or else its sizes. */
  uint64_t fingerprint;
  uint32_t id; /* the same in every process */
  /* A descriptor of the very file that was loaded, even if it has been unloaded
   * or deleted since; -1 if that is lost. */
  int file;
} object_file;

typedef struct loaded_code loaded_code;

/* The memory must stay open. NULL is this process's. */
loaded_code *loaded_open(const memory_source *memory);
void loaded_close(loaded_code *self);
/* For a forked child, whose other threads are gone. */
void loaded_unlock(loaded_code *self);

/* What is mapped at an address now, or NULL. Safe in a signal handler. */
const mapping *loaded_find(loaded_code *self, uint64_t address);
/* The same for code that is never unloaded, which then needs no checking. */
const mapping *loaded_find_permanent(loaded_code *self, uint64_t address);
/* The same for code that stays as long as this package does. For R's thread. */
const mapping *loaded_find_part_of_r(loaded_code *self, uint64_t address);

int loaded_count(const loaded_code *self);
const object_file *loaded_object(const loaded_code *self, int object);

/* 0 if the file cannot be read. It has 53 bits. */
uint64_t file_fingerprint(int file);

#endif
