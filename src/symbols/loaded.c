#include "symbols/loaded.h"

#include <stddef.h>

#ifdef CAN_UNWIND

#include "platform/clocks.h"
#include "platform/hash.h"
#include "platform/memory_map.h"
#include "platform/pages.h"
#include "platform/process_facts.h"

#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_OBJECTS = 4096, MOST_MAPPINGS = 8192, PATHS_SIZE = 1 << 19 };
enum { FINGERPRINT_SIZE = 1024, MOST_LOADS = 4, MOST_OWN = 4 };
static const int64_t PAUSE_AFTER_MISS_NS = 20000000;

/* Both tables only grow, so readers need no lock. Whoever finds `searching`
 * set goes without an answer. */
struct loaded_code {
  const memory_source *memory;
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
};

loaded_code *loaded_open(const memory_source *memory) {
  loaded_code *const self = pages_open(sizeof *self);
  struct rlimit descriptors;
  if (self != NULL && getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
    self->most_files = descriptors.rlim_cur / 4;
  if (self != NULL)
    self->memory = memory;
  return self;
}

void loaded_close(loaded_code *self) {
  for (int i = 0; i < loaded_count(self); i++)
    if (self->objects[i].file >= 0)
      close(self->objects[i].file);
  pages_close(self, sizeof *self);
}

void loaded_unlock(loaded_code *self) {
  self->searching = false;
}

static uint64_t fingerprint_of(const mapping *one) {
  uint8_t bytes[FINGERPRINT_SIZE];
  return memory_read(one->memory, one->header, bytes, sizeof bytes)
             ? hash_bytes(bytes, sizeof bytes) >> 11
             : 0;
}

uint64_t file_fingerprint(int file) {
  uint8_t bytes[FINGERPRINT_SIZE] = {0};
  return pread(file, bytes, sizeof bytes, 0) > 0
             ? hash_bytes(bytes, sizeof bytes) >> 11
             : 0;
}

static bool is_current(const loaded_code *self, const mapping *one) {
  return one->permanent ||
         fingerprint_of(one) == self->objects[one->object].fingerprint;
}

static pid_t process_of(const loaded_code *self) {
  return self->memory == NULL ? 0 : self->memory->process;
}

static bool find_region(loaded_code *self, uint64_t address,
                        map_region *found) {
  if (!memory_map_open(&self->reader, process_of(self)))
    return false;
  bool listed = false;
  while (!listed && memory_map_next(&self->reader, found))
    listed = found->end > address;
  memory_map_close(&self->reader);
  return listed && found->start <= address;
}

/* Every profile asks for the same few of this process, and reading its map
 * takes a third of a millisecond. */
static bool find_own_region(loaded_code *self, uint64_t address,
                            map_region *found) {
  static struct {
    map_region region;
    char path[MAP_LINE_SIZE];
  } known[MOST_OWN];
  static int n_known;
  for (int i = 0; i < n_known; i++)
    if (address >= known[i].region.start && address < known[i].region.end) {
      *found = known[i].region;
      return true;
    }
  if (!find_region(self, address, found))
    return false;
  if (n_known < MOST_OWN) {
    known[n_known].region = *found;
    known[n_known].region.path =
        memcpy(known[n_known].path, found->path, strlen(found->path) + 1);
    n_known++;
  }
  return true;
}

/* The process may be in a container. */
static int open_object(const loaded_code *self, const char *path) {
  const int root = open_proc(process_of(self), 0, "root");
  const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  const int file = openat(root, path + 1, flags);
  if (root >= 0)
    close(root);
  return file >= 0 ? file : open(path, flags);
}

static bool read_segments(mapping *one) {
  Elf64_Ehdr header;
  if (!memory_read(one->memory, one->header, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  bool has_bias = false;
  Elf64_Phdr loads[MOST_LOADS];
  int n_loads = 0;
  for (size_t i = 0; i < header.e_phnum; i++) {
    Elf64_Phdr segment;
    if (!memory_read(one->memory,
                     one->header + header.e_phoff + i * sizeof segment,
                     &segment, sizeof segment))
      return false;
    if (segment.p_type == PT_LOAD && !has_bias) {
      one->bias = one->header + segment.p_offset - segment.p_vaddr;
      has_bias = true;
    }
    if (segment.p_type == PT_LOAD && n_loads < MOST_LOADS)
      loads[n_loads++] = segment;
    if (segment.p_type == PT_GNU_EH_FRAME)
      one->frame_index = segment.p_vaddr;
  }
  for (int i = 0; i < n_loads && one->permanent && one->memory == NULL; i++)
    if (one->frame_index - loads[i].p_vaddr < loads[i].p_filesz &&
        (loads[i].p_flags & PF_R)) {
      one->plain_start = one->bias + loads[i].p_vaddr;
      one->plain_end = one->plain_start + loads[i].p_filesz;
    }
  if (one->frame_index != 0)
    one->frame_index += one->bias;
  return has_bias;
}

static int object_for(loaded_code *self, const map_region *region,
                      uint64_t fingerprint) {
  for (int i = 0; i < self->n_objects; i++)
    if (self->objects[i].fingerprint == fingerprint &&
        strcmp(self->objects[i].path, region->path) == 0)
      return i;
  const size_t size = strlen(region->path) + 1;
  if (self->n_objects == MOST_OBJECTS || size > PATHS_SIZE - self->paths_used)
    return -1;
  const bool held = region->path[0] == '/' && !region->deleted &&
                    (rlim_t)self->n_objects < self->most_files;
  self->objects[self->n_objects] = (object_file){
      memcpy(self->paths + self->paths_used, region->path, size), fingerprint,
      (uint32_t)(hash_word(fingerprint, hash_bytes(region->path, size)) >> 34) +
          1,
      held ? open_object(self, region->path) : -1};
  self->paths_used += size;
  return self->n_objects++;
}

typedef enum { FLEETING, PERMANENT, PART_OF_R } lifetime;

static const mapping *add_mapping(loaded_code *self, uint64_t address,
                                  lifetime lasts) {
  map_region found;
  const bool is_listed = lasts == PART_OF_R && self->memory == NULL
                             ? find_own_region(self, address, &found)
                             : find_region(self, address, &found);
  if (!is_listed || !found.executable || found.path[0] == '\0' ||
      self->n_mappings == MOST_MAPPINGS)
    return NULL;
  mapping one = {.header = found.header,
                 .permanent = lasts != FLEETING,
                 .memory = self->memory};
  if (!read_segments(&one))
    return NULL;
  one.start = found.start;
  one.end = found.end;
  one.object = object_for(self, &found, fingerprint_of(&one));
  if (one.object < 0)
    return NULL;
  self->mappings[self->n_mappings] = one;
  return &self->mappings[self->n_mappings++];
}

/* Code without a file, or a stack that was unwound wrongly, must not cause a
 * search at every sample. */
static const mapping *find(loaded_code *self, uint64_t address,
                           lifetime lasts) {
  for (int i = self->n_mappings - 1; i >= 0; i--) {
    const mapping *const one = &self->mappings[i];
    if (address >= one->start && address < one->end && is_current(self, one))
      return one;
  }
  if (atomic_exchange(&self->searching, true))
    return NULL;
  const mapping *added = NULL;
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (now_ns - self->missed_ns > PAUSE_AFTER_MISS_NS) {
    added = add_mapping(self, address, lasts);
    if (added == NULL)
      self->missed_ns = now_ns;
  }
  self->searching = false;
  return added;
}

const mapping *loaded_find(loaded_code *self, uint64_t address) {
  return find(self, address, FLEETING);
}

const mapping *loaded_find_permanent(loaded_code *self, uint64_t address) {
  return find(self, address, PERMANENT);
}

const mapping *loaded_find_part_of_r(loaded_code *self, uint64_t address) {
  return find(self, address, PART_OF_R);
}

int loaded_count(const loaded_code *self) {
  return self == NULL ? 0 : self->n_objects;
}

const object_file *loaded_object(const loaded_code *self, int object) {
  return &self->objects[object];
}

#else

loaded_code *loaded_open(const memory_source *memory) {
  (void)memory;
  return NULL;
}

void loaded_close(loaded_code *self) {
  (void)self;
}

void loaded_unlock(loaded_code *self) {
  (void)self;
}

const mapping *loaded_find_permanent(loaded_code *self, uint64_t address) {
  (void)self;
  (void)address;
  return NULL;
}

const mapping *loaded_find_part_of_r(loaded_code *self, uint64_t address) {
  return loaded_find_permanent(self, address);
}

int loaded_count(const loaded_code *self) {
  (void)self;
  return 0;
}

const object_file *loaded_object(const loaded_code *self, int object) {
  (void)self;
  (void)object;
  return NULL;
}

uint64_t file_fingerprint(int file) {
  (void)file;
  return 0;
}

#endif
