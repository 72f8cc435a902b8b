/* The one reader of /proc/PID/maps. It allocates nothing, and is safe in a
 * signal handler. */
#ifndef PBDPAPI_MEMORY_MAP_H
#define PBDPAPI_MEMORY_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
  uint64_t start, end;
  uint64_t offset; /* of `start`, in the file */
  uint64_t header; /* where the file's first page is mapped */
  bool readable, executable;
  bool deleted;     /* the file has been removed or replaced */
  const char *path; /* or "[vdso]" and the like, or ""; until the next region */
} map_region;

enum { MAP_CHUNK_SIZE = 4096, MAP_LINE_SIZE = 4352 };

/* Too large for the stack of a signal handler. */
typedef struct {
  int file;
  size_t used, held; /* of `chunk` */
  uint64_t header, inode;
  char chunk[MAP_CHUNK_SIZE];
  char line[MAP_LINE_SIZE];
} map_reader;

/* 0 is this process. False if the system has no such map. There is then nothing
 * to close. */
bool memory_map_open(map_reader *self, pid_t process);
/* The regions come in order of address. False after the last. */
bool memory_map_next(map_reader *self, map_region *region);
void memory_map_close(const map_reader *self);

#endif
