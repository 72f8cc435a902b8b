#include "symbols/loaded.h"

#include <stddef.h>

#ifdef CAN_UNWIND

#include "platform/clocks.h"
#include "platform/hash.h"
#include "platform/memory_map.h"
#include "platform/safe_read.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_OBJECTS = 4096, MOST_MAPPINGS = 8192, PATHS_SIZE = 1 << 19 };
/* This much of a file holds its build id, or else its sizes and symbols. */
enum { FINGERPRINT_SIZE = 1024 };
static const int64_t PAUSE_AFTER_MISS_NS = 20000000;

typedef struct {
  const char *path; /* points into `paths` */
  uint64_t fingerprint;
  int file;
} object_file;

/* Both tables only grow, so readers need no lock. Whoever finds `searching`
 * set goes without an answer. */
static struct tables {
  _Atomic int n_mappings;
  int n_objects;
  atomic_bool searching;
  int64_t missed_ns;
  mapping mappings[MOST_MAPPINGS];
  object_file objects[MOST_OBJECTS];
  rlim_t most_files; /* the program needs the other descriptors */
  size_t paths_used;
  char paths[PATHS_SIZE];
  map_reader reader;
} * known;

bool loaded_open(void) {
  loaded_close();
  known = calloc(1, sizeof *known);
  struct rlimit descriptors;
  if (known != NULL && getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
    known->most_files = descriptors.rlim_cur / 4;
  return known != NULL;
}

void loaded_close(void) {
  for (int i = 0; i < loaded_count(); i++)
    if (known->objects[i].file >= 0)
      close(known->objects[i].file);
  free(known);
  known = NULL;
}

static uint64_t fingerprint_at(uint64_t header) {
  uint8_t bytes[FINGERPRINT_SIZE];
  return safe_read(header, bytes, sizeof bytes)
             ? hash_bytes(bytes, sizeof bytes)
             : 0;
}

static bool is_current(const mapping *one) {
  return one->permanent ||
         fingerprint_at(one->header) == known->objects[one->object].fingerprint;
}

static bool find_region(uint64_t address, map_region *found) {
  if (!memory_map_open(&known->reader))
    return false;
  bool listed = false;
  while (!listed && memory_map_next(&known->reader, found))
    listed = found->end > address;
  memory_map_close(&known->reader);
  return listed && found->start <= address;
}

static bool read_segments(mapping *one) {
  Elf64_Ehdr header;
  if (!safe_read(one->header, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  bool has_bias = false;
  for (size_t i = 0; i < header.e_phnum; i++) {
    Elf64_Phdr segment;
    if (!safe_read(one->header + header.e_phoff + i * sizeof segment, &segment,
                   sizeof segment))
      return false;
    if (segment.p_type == PT_LOAD && !has_bias) {
      one->bias = one->header + segment.p_offset - segment.p_vaddr;
      has_bias = true;
    }
    if (segment.p_type == PT_GNU_EH_FRAME)
      one->frame_index = segment.p_vaddr;
  }
  if (one->frame_index != 0)
    one->frame_index += one->bias;
  return has_bias;
}

static int object_for(const map_region *region, uint64_t fingerprint) {
  for (int i = 0; i < known->n_objects; i++)
    if (known->objects[i].fingerprint == fingerprint &&
        strcmp(known->objects[i].path, region->path) == 0)
      return i;
  const size_t size = strlen(region->path) + 1;
  if (known->n_objects == MOST_OBJECTS || size > PATHS_SIZE - known->paths_used)
    return -1;
  const bool held = region->path[0] == '/' && !region->deleted &&
                    (rlim_t)known->n_objects < known->most_files;
  known->objects[known->n_objects] = (object_file){
      memcpy(known->paths + known->paths_used, region->path, size), fingerprint,
      held ? open(region->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1};
  known->paths_used += size;
  return known->n_objects++;
}

static const mapping *add_mapping(uint64_t address, bool permanent) {
  map_region found;
  if (!find_region(address, &found) || !found.executable ||
      found.path[0] == '\0' || known->n_mappings == MOST_MAPPINGS)
    return NULL;
  mapping one = {.header = found.header, .permanent = permanent};
  if (!read_segments(&one))
    return NULL;
  one.start = found.start;
  one.end = found.end;
  one.object = object_for(&found, fingerprint_at(one.header));
  if (one.object < 0)
    return NULL;
  known->mappings[known->n_mappings] = one;
  return &known->mappings[known->n_mappings++];
}

/* Code without a file, or a stack that was unwound wrongly, must not cause a
 * search at every sample. */
static const mapping *find(uint64_t address, bool permanent) {
  for (int i = known->n_mappings - 1; i >= 0; i--) {
    const mapping *const one = &known->mappings[i];
    if (address >= one->start && address < one->end && is_current(one))
      return one;
  }
  if (atomic_exchange(&known->searching, true))
    return NULL;
  const mapping *added = NULL;
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (now_ns - known->missed_ns > PAUSE_AFTER_MISS_NS) {
    added = add_mapping(address, permanent);
    if (added == NULL)
      known->missed_ns = now_ns;
  }
  known->searching = false;
  return added;
}

const mapping *loaded_find(uint64_t address) {
  return find(address, false);
}

const mapping *loaded_find_permanent(uint64_t address) {
  return find(address, true);
}

int loaded_count(void) {
  return known == NULL ? 0 : known->n_objects;
}

const char *loaded_path(int object) {
  return known->objects[object].path;
}

int loaded_file(int object) {
  const object_file *const one = &known->objects[object];
  uint8_t bytes[FINGERPRINT_SIZE] = {0};
  return pread(one->file, bytes, sizeof bytes, 0) > 0 &&
                 hash_bytes(bytes, sizeof bytes) == one->fingerprint
             ? one->file
             : -1;
}

const char *loaded_export(int object, uint64_t offset) {
  for (int i = 0; i < known->n_mappings; i++) {
    const mapping *const one = &known->mappings[i];
    Dl_info found;
    if (one->object == object && is_current(one) &&
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        dladdr((const void *)(one->bias + offset), &found) != 0)
      return found.dli_sname;
  }
  return NULL;
}

#else

int loaded_count(void) {
  return 0;
}

const char *loaded_path(int object) {
  (void)object;
  return "";
}

int loaded_file(int object) {
  (void)object;
  return -1;
}

const char *loaded_export(int object, uint64_t offset) {
  (void)object;
  (void)offset;
  return NULL;
}

#endif
