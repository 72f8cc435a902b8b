#include "platform/code_map.h"

#if defined(__linux__) && defined(__LP64__)

#include "platform/memory_map.h"

#include <elf.h>
#include <string.h>

enum { PATHS_SIZE = 1 << 20, MAX_REGIONS = 4096 };

typedef struct {
  uint64_t start, end;
  const char *path; /* points into `paths` */
} region;

typedef struct {
  int n;
  region at[MAX_REGIONS];
} regions;

/* What does not fit is not found, which callers must handle anyway. */
static char paths[PATHS_SIZE];
static regions code;        /* in order of address */
static regions file_starts; /* where a file's first page is mapped */

static const void *memory_at(uint64_t address) {
  return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

static void keep(regions *list, const map_region *found, const char *path) {
  if (list->n < MAX_REGIONS)
    list->at[list->n++] = (region){found->start, found->end, path};
}

void code_map_refresh(void) {
  static map_reader reader;
  code.n = file_starts.n = 0;
  if (!memory_map_open(&reader, 0))
    return;
  size_t used = 0;
  for (map_region found; memory_map_next(&reader, &found);) {
    const size_t size = strlen(found.path) + 1;
    if (found.readable && found.executable)
      keep(&code, &found, NULL);
    if (found.readable && found.offset == 0 && found.path[0] == '/' &&
        size <= sizeof paths - used) {
      keep(&file_starts, &found, memcpy(paths + used, found.path, size));
      used += size;
    }
  }
  memory_map_close(&reader);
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
