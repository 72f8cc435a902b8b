#include "platform/memory_map.h"

#include "platform/process_facts.h"

#include <string.h>
#include <unistd.h>

bool memory_map_open(map_reader *self, pid_t process) {
  self->used = self->held = 0;
  self->header = self->inode = 0;
  self->file = open_proc(process, 0, "maps");
  return self->file >= 0;
}

void memory_map_close(const map_reader *self) {
  close(self->file);
}

/* A line that is too long is cut. */
static bool read_line(map_reader *self) {
  for (size_t length = 0;;) {
    if (self->used == self->held) {
      const ssize_t got = read(self->file, self->chunk, sizeof self->chunk);
      if (got <= 0)
        return false;
      self->used = 0;
      self->held = (size_t)got;
    }
    self->line[length] = self->chunk[self->used++];
    if (self->line[length] == '\n') {
      self->line[length] = '\0';
      return true;
    }
    length += length < sizeof self->line - 1;
  }
}

/* strtoull() is not promised to be safe in a signal handler. */
static uint64_t take_hex(char **at) {
  uint64_t value = 0;
  for (; (**at >= '0' && **at <= '9') || (**at >= 'a' && **at <= 'f'); ++*at)
    value = 16 * value + (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
  *at += **at != '\0';
  return value;
}

static bool cut_ending(char *text, const char *ending) {
  const size_t length = strlen(text);
  const size_t cut = strlen(ending);
  if (length <= cut || strcmp(text + length - cut, ending) != 0)
    return false;
  text[length - cut] = '\0';
  return true;
}

/* "start-end rwxp offset major:minor inode path" */
bool memory_map_next(map_reader *self, map_region *region) {
  if (!read_line(self))
    return false;
  char *at = self->line;
  region->start = take_hex(&at);
  region->end = take_hex(&at);
  if (strlen(at) < sizeof "rwxp")
    return false;
  region->readable = at[0] == 'r';
  region->executable = at[2] == 'x';
  at += sizeof "rwxp";
  region->offset = take_hex(&at);
  (void)take_hex(&at);
  (void)take_hex(&at);
  const uint64_t inode = take_hex(&at); /* decimal, but only compared */
  at += strspn(at, " ");
  region->deleted = cut_ending(at, " (deleted)");
  region->path = at;
  if (*at != '\0') {
    /* A small file has its first page mapped once for each segment. */
    if (region->offset == 0 && (inode == 0 || inode != self->inode))
      self->header = region->start;
    self->inode = inode;
  }
  region->header = self->header;
  return true;
}
