#include "symbols/loaded.h"

#include <stddef.h>

#ifdef CAN_UNWIND

#include "platform/clocks.h"
#include "platform/hash.h"
#include "platform/safe_read.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_OBJECTS = 256, MOST_MAPPINGS = 2048, LINE_SIZE = 4352 };
/* This much of a file holds its build id, or else its sizes and symbols. */
enum { FINGERPRINT_SIZE = 1024 };
static const int64_t PAUSE_AFTER_MISS_NS = 20000000;

typedef struct {
  char path[LINE_SIZE];
  uint64_t fingerprint;
  int file;
} object_file;

/* A line of /proc/self/maps. */
typedef struct {
  uint64_t start, end, offset, inode;
  bool executable;
  const char *path;
} region;

/* Both tables only grow, so readers need no lock. Whoever finds `searching`
 * set goes without an answer. */
static struct tables {
  _Atomic int n_mappings;
  int n_objects;
  atomic_bool searching;
  int64_t missed_ns;
  mapping mappings[MOST_MAPPINGS];
  object_file objects[MOST_OBJECTS];
  char line[LINE_SIZE];
  char chunk[4096];
} * known;

bool loaded_open(void) {
  loaded_close();
  known = calloc(1, sizeof *known);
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

/* strtoull() is not promised to be safe in a signal handler. */
static uint64_t take_hex(const char **at) {
  uint64_t value = 0;
  for (; (**at >= '0' && **at <= '9') || (**at >= 'a' && **at <= 'f'); ++*at)
    value = 16 * value + (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
  *at += **at != '\0';
  return value;
}

/* "start-end rwxp offset major:minor inode path" */
static region parse_region(const char *at) {
  region one = {0};
  one.start = take_hex(&at);
  one.end = take_hex(&at);
  if (strlen(at) > 5) {
    one.executable = at[2] == 'x';
    at += 5;
  }
  one.offset = take_hex(&at);
  (void)take_hex(&at);
  (void)take_hex(&at);
  one.inode = take_hex(&at); /* decimal, but only compared */
  one.path = at + strspn(at, " ");
  return one;
}

/* Gives the first region that ends above `address`, and where its file's first
 * page is mapped. A small file has that page once for each segment. */
static bool find_region(int maps, uint64_t address, region *found,
                        uint64_t *header) {
  size_t length = 0;
  region previous = {0};
  for (ssize_t n; (n = read(maps, known->chunk, sizeof known->chunk)) > 0;) {
    for (ssize_t i = 0; i < n; i++) {
      if (known->chunk[i] != '\n') {
        known->line[length] = known->chunk[i];
        length += length < LINE_SIZE - 1;
        continue;
      }
      known->line[length] = '\0';
      length = 0;
      *found = parse_region(known->line);
      if (found->offset == 0 && found->path[0] != '\0' &&
          (found->inode == 0 || found->inode != previous.inode))
        *header = found->start;
      if (found->end > address)
        return true;
      if (found->path[0] != '\0')
        previous = *found;
    }
  }
  return false;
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

static int object_for(const char *path, uint64_t fingerprint) {
  static const char deleted[] = " (deleted)";
  size_t length = strlen(path);
  if (length >= sizeof deleted &&
      strcmp(path + length - strlen(deleted), deleted) == 0)
    length -= strlen(deleted);
  for (int i = 0; i < known->n_objects; i++)
    if (known->objects[i].fingerprint == fingerprint &&
        strncmp(known->objects[i].path, path, length) == 0)
      return i;
  if (known->n_objects == MOST_OBJECTS)
    return -1;
  object_file *const added = &known->objects[known->n_objects];
  memcpy(added->path, path, length);
  added->fingerprint = fingerprint;
  added->file =
      path[0] == '/' ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  return known->n_objects++;
}

static const mapping *add_mapping(uint64_t address, bool permanent) {
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0)
    return NULL;
  region found;
  mapping one = {.permanent = permanent};
  const bool listed = find_region(maps, address, &found, &one.header);
  close(maps);
  if (!listed || address < found.start || !found.executable ||
      found.path[0] == '\0' || known->n_mappings == MOST_MAPPINGS ||
      !read_segments(&one))
    return NULL;
  one.start = found.start;
  one.end = found.end;
  one.object = object_for(found.path, fingerprint_at(one.header));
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
