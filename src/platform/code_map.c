#include "platform/code_map.h"

#if defined(__linux__) && defined(__LP64__)

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAPS_SIZE = 1 << 21, MAX_REGIONS = 4096 };

typedef struct {
  uint64_t start, end;
  const char *path; /* points into `maps` */
} region;

typedef struct {
  int n;
  region at[MAX_REGIONS];
} regions;

/* What does not fit is not found, which callers must handle anyway. */
static char maps[MAPS_SIZE];
static regions code;        /* in order of address */
static regions file_starts; /* where a file's first page is mapped */

static const void *memory_at(uint64_t address) {
  return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

static void keep(regions *list, region found) {
  if (list->n < MAX_REGIONS)
    list->at[list->n++] = found;
}

/* "start-end rwxp offset device inode path" */
static void read_region(char *line) {
  region found = {0};
  char *at = line;
  found.start = strtoull(at, &at, 16);
  found.end = strtoull(at + 1, &at, 16);
  const bool readable = at[1] == 'r';
  const bool executable = at[3] == 'x';
  const uint64_t offset = strtoull(at + 5, &at, 16);
  char *const path = strchr(at, '/');
  found.path = path;
  if (readable && executable)
    keep(&code, found);
  if (readable && offset == 0 && path) {
    char *const deleted = strstr(path, " (deleted)");
    if (deleted)
      *deleted = '\0';
    keep(&file_starts, found);
  }
}

void code_map_refresh(void) {
  code.n = file_starts.n = 0;
  const int descriptor = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return;
  size_t held = 0;
  for (ssize_t got;
       (got = read(descriptor, maps + held, MAPS_SIZE - 1 - held)) > 0;)
    held += (size_t)got;
  close(descriptor);
  maps[held] = '\0';
  for (char *line = maps, *end; (end = strchr(line, '\n')); line = end + 1) {
    *end = '\0';
    read_region(line);
  }
}

static int64_t bias_of(const region *start) {
  const Elf64_Ehdr *const header = memory_at(start->start);
  if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) >
          start->end - start->start)
    return NOT_LOADED;
  const Elf64_Phdr *const segments = memory_at(start->start + header->e_phoff);
  for (int i = 0; i < header->e_phnum; i++)
    if (segments[i].p_type == PT_LOAD)
      return (int64_t)(start->start + segments[i].p_offset -
                       segments[i].p_vaddr);
  return NOT_LOADED;
}

/* A small file can have its first page mapped once for each segment; the first
 * of them is where it starts. */
int64_t code_map_bias(const char *path) {
  for (int i = 0; i < file_starts.n; i++)
    if (strcmp(file_starts.at[i].path, path) == 0)
      return bias_of(&file_starts.at[i]);
  return NOT_LOADED;
}

const uint8_t *code_map_find(uint64_t address, size_t *readable) {
  int low = 0;
  for (int high = code.n; low < high;) {
    const int middle = (low + high) / 2;
    if (code.at[middle].end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == code.n || address < code.at[low].start)
    return NULL;
  *readable = code.at[low].end - address;
  return memory_at(address);
}

#else

void code_map_refresh(void) {}

int64_t code_map_bias(const char *path) {
  (void)path;
  return NOT_LOADED;
}

const uint8_t *code_map_find(uint64_t address, size_t *readable) {
  (void)address;
  *readable = 0;
  return NULL;
}

#endif
